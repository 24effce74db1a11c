"""Tests a claim about NI or Q-learning, with paired seeds and 95% confidence intervals."""

import dataclasses
from collections.abc import Callable
from typing import Any

from bluffbox_common.conditions import Condition
from bluffbox_common.registry import Registry
from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.config import MultiDeviceConfig, setting
from ni.game.options import FAMILY_NAMES

# Each study's function, under `experiments.studies`, and its claim.
_CATALOGUE = {
    "agents": (
        "strength:agents",
        "whether NI beats EI and EI beats ZI, and what inference and rollouts each add",
    ),
    "power": (
        "rewards:power",
        "whether phi = x^2 targets the leader, and how that changes the win rate",
    ),
    "discount": ("rewards:discount", "whether discounting makes NI slightly better"),
    "rollouts": (
        "sampling:rollouts",
        "the error for each number of rollouts, and the coverage of the sample-size bound",
    ),
    "order": (
        "q_learning:order",
        "whether updates in reverse order learn faster than forward ones",
    ),
    "learning": (
        "q_learning:learning",
        "the effects of exploration, update target, learning rate and discount",
    ),
    "field": ("strength:field", "NI and EI against every bot"),
    "strangers": ("strength:strangers", "NI against kinds of player that were held out of its fit"),
    "memory": ("memory:memory", "remembering and learning the opponents from one game to the next"),
    "rules": ("strength:rules", "NI and EI at tables of other sizes and under other rules"),
    "options": (
        "strength:options",
        "reacting opponents, the two estimators, and the equilibrium endgame",
    ),
    "calibration": (
        "calibration:calibration",
        "NI's probability that a bid is true, against the revealed dice",
    ),
}
STUDIES: Registry[Callable[..., Any]] = Registry(
    {name: f"experiments.studies.{path}" for name, (path, _) in _CATALOGUE.items()}
)
__doc__ = f"{__doc__}\n\n" + "\n".join(
    f"- {name}: {claim}" for name, (_, claim) in _CATALOGUE.items()
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(MultiDeviceConfig):
    command, positional = "study", "name"
    unused = ("allow",)

    name: str | None = setting(
        None, "The study to run. It may be given as a plain argument.", choices=tuple(STUDIES)
    )
    ni_principles: str = setting(
        "fitted",
        "The response principles (opponent models) of every ni agent that does not name its own.",
        choices=FAMILY_NAMES,
        needs=[Condition("a study of NI", lambda config: config.name not in ("order", "learning"))],
    )
    quick: bool = setting(
        False,
        "Use small games and few conditions. This checks that the study runs, and is not evidence.",
    )
    size: int | None = setting(
        None,
        "The sample size. For most studies it is the number of games in each condition. For order "
        "and learning it is the number of seeds. For rollouts it is the number of batches of "
        "16,384 draws.",
        2,
        10_000,
        guesses=[hints.GAMES],
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
