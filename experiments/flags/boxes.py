"""What the Dots and Boxes flags share."""

from typing import Any

from bluffbox_common.conditions import Condition
from experiments.flags.config import setting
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
SIMULATIONS_HELP = "Simulations of search a move, for a network; 200 by default, and 0 for none."
JUDGED_HELP = "Positions in which the solver judges its move, at each of several stages of a game."
MAX_JUDGED = 10_000
HAS_POSITION = Condition("--position or --lines", lambda config: config.position or config.lines)


def first_line_setting(*needs: Condition) -> Any:
    help = "The number that the position's list of moves gives to the first line."
    return setting(1, help, 0, 1, needs=needs)
