"""Tests a claim about NI or Q-learning, with paired seeds and 95% intervals."""

import dataclasses
from collections.abc import Callable
from typing import Any

from bluffbox_common.conditions import Condition
from bluffbox_common.registry import Registry
from experiments import cli, commands
from experiments.flags.config import Simulation, setting
from ni.game.options import FAMILY_NAMES

# Each study's function, under `experiments.studies`, and its claim.
_CATALOGUE = {
    "agents": ("strength:agents", "NI > EI > ZI, and what inference and rollouts each add"),
    "power": ("rewards:power", "phi = x^2 targets the leader, and what that does to the win rate"),
    "discount": ("rewards:discount", "discounting makes NI slightly better"),
    "rollouts": (
        "sampling:rollouts",
        "error against the number of rollouts, and the coverage of the bound",
    ),
    "order": ("q_learning:order", "reverse-chronological updates learn faster than forward ones"),
    "learning": ("q_learning:learning", "ways to explore, the updates, learning rate and discount"),
    "field": ("strength:field", "NI and EI against every bot"),
    "strangers": ("strength:strangers", "NI against kinds of player that were kept out of its fit"),
    "memory": ("memory:memory", "remembering and learning the opponents from one game to the next"),
    "rules": ("strength:rules", "NI and EI at other tables and under other rules"),
    "options": (
        "strength:options",
        "reacting opponents, the two estimators, and the equilibrium endgame",
    ),
    "calibration": ("calibration:calibration", "NI's P(bid true) against the showdowns"),
}
STUDIES: Registry[Callable[..., Any]] = Registry(
    {name: f"experiments.studies.{path}" for name, (path, _) in _CATALOGUE.items()}
)
__doc__ = f"{__doc__}\n\n" + "\n".join(
    f"{name:<13}{claim}" for name, (_, claim) in _CATALOGUE.items()
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command, positional = "study", "name"
    unused = ("allow",)

    name: str | None = setting(None, "The study.", choices=tuple(STUDIES))
    ni_principles: str = setting(
        "fitted",
        "The principles of every ni that names none.",
        choices=FAMILY_NAMES,
        needs=[Condition("a study of NI", lambda config: config.name not in ("order", "learning"))],
    )
    quick: bool = setting(False, "Use small games and few arms: a check, not evidence.")
    size: int | None = setting(
        None,
        "Games an arm; seeds for order and learning; 16,384s of draws for rollouts.",
        2,
        10_000,
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
