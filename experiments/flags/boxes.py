"""Help that the Dots and Boxes flags share."""

BOARD_HELP = "Rows x columns of boxes, up to 10x10."
PLAYER_HELP = "The folder of a boxes_train run, or one of random, greedy, chains, perfect."
SIMULATIONS_HELP = "Simulations of search a move, for a network; 200 by default, and 0 for none."
