"""Writes one self-contained HTML page with the settings, tables and plots of some runs."""

import dataclasses

from experiments import cli, commands
from experiments.flags import config
from experiments.flags.config import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command, positional = "report", "runs"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format", "tex"

    runs: str = setting(
        "",
        "The run folders. Give them as plain arguments, or separate them with semicolons.",
        joiner=";",
    )
    title: str = setting("bluffbox report", "The page's title.")
    game: int = setting(
        0, "The number of the game that the page replays, for each run that has a log.", 0
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
