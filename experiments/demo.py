"""Shows NI winning a Liar's Dice tournament, and a Q-learner mastering Dots and Boxes.

NI (Naive Intelligence) is an agent that infers the hidden dice from the bids, and chooses its moves
by rollouts.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.config import MultiDeviceConfig, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(MultiDeviceConfig):
    command = "demo"
    unused = ("allow",)

    games: int = setting(
        128, "The number of games in the tournament.", 1, 1_000_000, guesses=[hints.GAMES]
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
