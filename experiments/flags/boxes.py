"""Help that the Dots and Boxes flags share."""

from qlearn.play.names import BUILT_IN

BOARD_HELP = "Rows x columns of boxes, up to 10x10."
PLAYER_HELP = (
    f"The folder of a boxes_train run, finished or not; one of {', '.join(BUILT_IN)}; or the "
    "import path of your own."
)
LINES_HELP = "The lines drawn so far, in order, as in 1,7,12 or 'h 0 1; a1-b1'."
POSITION_HELP = (
    "A file with a position: its moves, a drawing, OpenSpiel's bits, a .dbl or .pos file, or a "
    "record of Little Golem or of the Chinese competition."
)
FIRST_LINE_HELP = "The number that the position's list of moves gives to the first line."
SIMULATIONS_HELP = "Simulations of search a move, for a network; 200 by default, and 0 for none."
JUDGED_HELP = "Positions in which the solver judges its move, at each of several stages of a game."
MAX_JUDGED = 10_000
