"""Help that the Dots and Boxes flags share."""

BOARD_HELP = "Rows x columns of boxes, up to 10x10."
PLAYER_HELP = (
    "The folder of a boxes_train run, finished or not; one of random, greedy, chains, perfect; "
    "or the import path of your own."
)
LINES_HELP = "The lines drawn so far, in order, as in 1,7,12 or 'h 0 1; a1-b1'."
SIMULATIONS_HELP = "Simulations of search a move, for a network; 200 by default, and 0 for none."
