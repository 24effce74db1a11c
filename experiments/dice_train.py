"""Runs a learner of Liar's Dice, by self-play or against fixed opponents.

The run's folder then names the agent, as in: dice_tournament --agents=runs/mine,ni. With lists for
--rules and --players, the actor-critic learns every pairing of them, in turn.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from bluffbox_common.specs import Spec
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import TENSORBOARD_HELP, Simulation, absolute_or_auto, listed, setting
from ni.game.options import MAX_WIDTH
from ni.game.rules import Rules
from ni.learners.names import LEARNERS

ACTOR_CRITIC_FLAGS = "batch_size", "width", "learning_rate", "entropy", "entropy_end"
_ACTOR_CRITIC = Condition(
    "--learner=actor_critic; another learner takes its options after colons, as in mmd:width=64",
    lambda config: Spec.parse(config.learner, LEARNERS).built_in == "actor_critic",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.TablesConfig, Simulation):
    command = "dice_train"

    learner: str = setting(
        "actor_critic",
        f"One of {', '.join(LEARNERS)}, or the import path of your own ni.Learner. Options follow "
        "colons, as in mmd:magnet=0.1.",
    )
    opponents: str = setting(
        "",
        "An agent for every other seat, in place of itself, or a pool as in zi+ei+runs/a, from "
        f"which one is drawn for each game. {agent_flags.AGENTS_HELP}",
        anchor=agent_flags.anchored_pools,
    )
    start: str | None = setting(
        None,
        "A finished run of dice_train, or of dice_fit --model=policy, to go on from for --moves "
        "more. It brings every setting that is not given, and its schedules go on as if all the "
        "training were one run.",
        anchor=absolute_or_auto,
    )
    moves: int = setting(5_000_000, "The learner's moves; on a GPU, 16 times as many.", 1, 10**12)
    batch_size: int = setting(
        256, "Actor-critic: its games side by side; more on a GPU.", 1, 2**16, needs=[_ACTOR_CRITIC]
    )
    width: int = setting(
        48, "Actor-critic: the policy's units for each face.", 1, MAX_WIDTH, needs=[_ACTOR_CRITIC]
    )
    learning_rate: float = setting(
        0.01, "Actor-critic: its first rate, which falls to 0.", 0, 1, needs=[_ACTOR_CRITIC]
    )
    entropy: float = setting(
        0.05, "Actor-critic: the weight of entropy at the start.", 0, 100, needs=[_ACTOR_CRITIC]
    )
    entropy_end: float = setting(
        0.01, "Actor-critic: the same at the end.", 0, 100, needs=[_ACTOR_CRITIC]
    )
    tensorboard: bool = setting(False, TENSORBOARD_HELP, role="speed")

    @property
    def sums_over_devices(self) -> bool:
        return True

    def games_played(self) -> list[Rules]:
        is_known = self.start is None or {"rules", "dice", "players"} <= self.given.keys()
        return super().games_played() if is_known else []

    def seat_counts(self) -> Sequence[int | None]:
        opponents = len(listed(self.opponents))
        return [opponents + 1] if opponents else super().seat_counts()


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
