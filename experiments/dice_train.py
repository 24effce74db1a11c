"""Trains a Liar's Dice agent, by self-play or against fixed opponents.

To use the trained agent, give the run's folder as its name, as in: dice_tournament
--agents=runs/mine,ni. If --rules and --players are lists, the actor-critic trains on each
combination of them in turn.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from bluffbox_common.specs import Spec
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import (
    TENSORBOARD_HELP,
    MultiDeviceConfig,
    absolute_or_auto,
    setting,
    split_commas,
)
from ni.game.options import MAX_WIDTH
from ni.game.rules import Rules
from ni.learners.names import LEARNERS

ACTOR_CRITIC_FLAGS = "batch_size", "width", "learning_rate", "entropy", "entropy_end"
_ACTOR_CRITIC = Condition(
    "--learner=actor_critic; another learner takes its options after colons, as in mmd:width=64",
    lambda config: Spec.parse(config.learner, LEARNERS).built_in == "actor_critic",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.MultiRulesConfig, MultiDeviceConfig):
    command = "dice_train"

    learner: str = setting(
        "actor_critic",
        f"The learning algorithm. Give one of {', '.join(LEARNERS)}, or the import "
        "path of your own ni.Learner. "
        "Options follow colons, as in mmd:magnet=0.1.",
        guesses=[hints.AGENTS],
    )
    opponents: str = setting(
        "",
        "The fixed agents to train against, instead of self-play. List one for each of the other "
        "seats. A seat may have a pool such as zi+ei+runs/a, from which one agent is drawn for "
        f"each game. {agent_flags.AGENTS_HELP}",
        resolve_paths=agent_flags.resolve_pool_paths,
        guesses=[hints.OPPONENTS, hints.AGENTS],
    )
    start: str | None = setting(
        None,
        "A finished run to continue for --moves more, from dice_train or from dice_fit "
        "--model=policy. That run sets every flag that you do not give. The schedules continue as "
        "if all the training were one run.",
        resolve_paths=absolute_or_auto,
    )
    moves: int = setting(
        5_000_000,
        "The length of training, in moves of the learner. On a GPU, the default for self-play by "
        "the actor-critic is up to 16 times as large.",
        1,
        10**12,
        guesses=[hints.STEPS, hints.GAMES],
    )
    batch_size: int = setting(
        256,
        "For the actor-critic: the number of games played in parallel. On a GPU the default is "
        "larger.",
        1,
        2**16,
        needs=[_ACTOR_CRITIC],
    )
    width: int = setting(
        48,
        "For the actor-critic: the policy network's hidden units for each face.",
        1,
        MAX_WIDTH,
        needs=[_ACTOR_CRITIC],
    )
    learning_rate: float = setting(
        0.01,
        "For the actor-critic: the initial learning rate, which decays to 0.",
        0,
        1,
        needs=[_ACTOR_CRITIC],
    )
    entropy: float = setting(
        0.05,
        "For the actor-critic: the weight of the entropy bonus at the start of training.",
        0,
        100,
        needs=[_ACTOR_CRITIC],
    )
    entropy_end: float = setting(
        0.01,
        "For the actor-critic: the weight of the entropy bonus at the end of training.",
        0,
        100,
        needs=[_ACTOR_CRITIC],
    )
    tensorboard: bool = setting(False, TENSORBOARD_HELP, role="speed")

    @property
    def sums_over_devices(self) -> bool:
        return True

    def requested_rules(self) -> list[Rules]:
        is_known = self.start is None or {"rules", "dice", "players"} <= self.given.keys()
        return super().requested_rules() if is_known else []

    def seat_counts(self) -> Sequence[int | None]:
        opponents = len(split_commas(self.opponents))
        return [opponents + 1] if opponents else super().seat_counts()


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
