"""Shows one game of a dice_tournament or boxes_evaluate run, move by move.

A game follows from its run's settings and its number, so it is played again and needs no log.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags import config
from experiments.flags.config import setting
from experiments.runs.stored import Finished


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command, positional = "replay", "run"

    run: str = setting("", "The folder of the run.")
    game: int = setting(0, "The game's number, from 0.", 0)


def run(config: Config) -> Finished:
    return commands.work(Config.command).run(config)


if __name__ == "__main__":
    cli.main(Config.command)
