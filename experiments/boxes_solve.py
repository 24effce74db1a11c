"""Finds the value of a Dots and Boxes position, and of every move in it, under perfect play.

Boards up to 3x4 and endgames of up to 26 free lines get a table of every position. The rest are
searched, which reaches the empty 4x4 and about 45 free lines of 5x5.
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

    board: str | None = setting(None, f"{boxes.BOARD_HELP} By default the position's own, or 2x2.")
    lines: str = setting("", boxes.LINES_HELP)
    position: str | None = setting(None, boxes.POSITION_HELP)
    first_line: int = boxes.first_line_setting(boxes.HAS_POSITION)
    seconds: float = setting(600.0, "A search's time, after which it reports its bounds.", 0)
    memory: float = setting(DEFAULT_GIGABYTES, "The most gigabytes for a table.", 0, role="speed")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
