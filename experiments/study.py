"""Tests a claim about NI or Q-learning, with paired seeds and 95% intervals.

agents       NI > EI > ZI, and what inference and rollouts each add
power        phi = x^2 targets the leader, and what that does to the win rate
discount     discounting makes NI slightly better
rollouts     error against the number of rollouts, and the coverage of the bound
order        reverse-chronological updates learn faster than forward ones
learning     ways to explore, the updates, learning rate and discount
field        NI and EI against every bot
strangers    NI against kinds of player that were kept out of its fit
memory       remembering the opponents from one game to the next
rules        NI and EI at other tables and under other rules
options      reacting opponents, the two estimators, and the equilibrium endgame
calibration  NI's P(bid true) against the showdowns
"""

import dataclasses

from experiments import cli, commands
from experiments.flags.config import Simulation, setting
from experiments.flags.dice import NIConfig
from experiments.runs.stored import Finished

NAMES = (
    "agents",
    "power",
    "discount",
    "rollouts",
    "order",
    "learning",
    "field",
    "strangers",
    "memory",
    "rules",
    "options",
    "calibration",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(NIConfig, Simulation):
    command, positional = "study", "name"

    name: str | None = setting(None, "The study.", choices=NAMES)
    quick: bool = setting(False, "Use small games and few arms: a check, not evidence.")
    size: int | None = setting(
        None,
        "Games an arm; seeds for order and learning; 16,384s of draws for rollouts.",
        2,
        10_000,
    )


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
