"""Help texts and flags that the Dots and Boxes commands share."""

from typing import Any

from bluffbox_common.conditions import Condition
from experiments.flags.config import setting
from qlearn.play.names import BUILT_IN

BOARD_HELP = "The board size as ROWSxCOLUMNS of boxes, up to 10x10."
PLAYER_HELP = (
    "Give the folder of a boxes_train run (finished or not), the import path of your own player, "
    f"or one of {', '.join(BUILT_IN)}."
)
LINES_HELP = "The lines drawn so far, in order, as in 1,7,12 or 'h 0 1; a1-b1'."
POSITION_HELP = (
    "A file that holds a position. It may be a list of moves, a drawing, OpenSpiel's string of "
    "bits, a .dbl or .pos file, or a game record from Little Golem or the Chinese competition."
)
SIMULATIONS_HELP = (
    "The number of search simulations for each move of a network player. The default is 200, and "
    "0 turns the search off."
)
JUDGED_HELP = (
    "The number of positions in which the solver checks the player's move, at each of several "
    "stages of the game."
)
MAX_JUDGED = 10_000
HAS_POSITION = Condition("--position or --lines", lambda config: config.position or config.lines)


def first_line_setting(*needs: Condition) -> Any:
    help = "Whether the position's list of moves numbers the board's lines from 0 or from 1."
    return setting(1, help, 0, 1, needs=needs)
