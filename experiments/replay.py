"""Shows one game of a tournament, an evaluation, or a person, move by move.

It is read from the run's log. Without one it is played again, from the settings and its number.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags import config
from experiments.flags.config import setting
from experiments.runs.stored import Finished


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command, positional = "replay", "run"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format", "tex"

    run: str = setting("", "The folder of the run.")
    game: int = setting(0, "The game's number, from 0.", 0)
    review: bool = setting(False, "Also mark each mistake, with the better move and what it cost.")


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
