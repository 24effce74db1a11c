"""Finds the value of a Dots and Boxes position, and of every move in it, under perfect play.

For boards up to 3x4, and endgames with up to 26 free lines, the solver builds a table of every
position. For larger positions it searches. The search can solve the empty 4x4 board, and 5x5
positions with about 45 free lines.
"""

import dataclasses

from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags import boxes, config
from experiments.flags.config import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command = "boxes_solve"
    unused = "seed", "checkpoint_seconds", "allow"

    board: str | None = setting(
        None, f"{boxes.BOARD_HELP} By default it is the board of the position, or else 2x2."
    )
    lines: str = setting("", boxes.LINES_HELP)
    position: str | None = setting(None, boxes.POSITION_HELP)
    first_line: int = boxes.first_line_setting(boxes.HAS_POSITION)
    seconds: float = setting(
        600.0,
        "The time limit of a search. When the time is up, the search reports bounds on the value.",
        0,
    )
    memory: float = setting(
        DEFAULT_GIGABYTES,
        "The memory limit for a table of positions, in gigabytes.",
        0,
        role="speed",
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
