"""Shows NI winning a Liar's Dice tournament, and a Q-learner mastering Dots and Boxes."""

import dataclasses

from experiments import cli, commands
from experiments.flags.config import Simulation, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command = "demo"
    unused = ("allow",)

    games: int = setting(128, "Games in the tournament.", 1, 1_000_000)


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
