"""Solves one round of Liar's Dice between two players by counterfactual regret minimisation.

The payoff is 1 for winning the round and -1 for losing it.
"""

import dataclasses

from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags import dice as dice_flags
from experiments.flags.config import setting
from experiments.runs.stored import Finished
from ni.exact.options import ALGORITHMS, MAX_ITERATIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.DiceOnly):
    command = "dice_solve"

    iterations: int = setting(1024, "Updates of each player.", 1, MAX_ITERATIONS)
    algorithm: str = setting("discounted", "The variant of CFR.", choices=tuple(ALGORITHMS))
    memory: float = setting(DEFAULT_GIGABYTES, "The most gigabytes to use.", 0, role="speed")


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
