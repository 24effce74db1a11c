"""Finds the value of a Dots and Boxes position, and of every move in it, under perfect play.

It solves whole boards up to 3x4, and endgames of up to 26 free lines on larger ones.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags import config
from experiments.flags.boxes import BOARD_HELP, LINES_HELP
from experiments.flags.config import setting
from experiments.runs.stored import Finished


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command = "boxes_solve"

    board: str = setting("2x2", BOARD_HELP)
    lines: str = setting("", LINES_HELP)


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
