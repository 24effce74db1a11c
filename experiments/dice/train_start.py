"""`dice_train --start`: reads the settings and the state to inherit from a finished run."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bluffbox_common import formats, specs, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.pytrees import Tree
from experiments.dice_fit import Config as FitConfig
from experiments.dice_train import Config
from experiments.flags.config import prefix_errors, settings_of
from experiments.flags.dice import MultiRulesConfig
from experiments.runs import stored
from ni.learners.actor_critic import Networks
from ni.learners.names import LEARNERS
from ni.selfplay import agent as selfplay
from ni.selfplay.network import Params

NOT_INHERITED = "start", "moves", "seed"


class WarmStart(NamedTuple):
    """The finished run from which training continues: a `dice_train` or `dice_fit --model=policy`.

    Attributes:
        folder: The run's folder.
        settings: The `dice_train` settings that can be inherited from the run.
        moves: The total number of training moves, including those of the runs that it continued.
        policy: The weights of the actor-critic's policy. It is None for any other learner, whose
            state is in `learner.npz`.
        critic: The weights of the critic, if the run saved them.
    """

    folder: Path
    settings: dict[str, str]
    moves: int
    policy: Params | None
    critic: Params | None

    @property
    def notes(self) -> list[str]:
        if self.policy and not self.critic:
            return ["The run in --start kept no critic, so a new critic was trained from scratch."]
        return []


def load(config: Config) -> WarmStart | None:
    if config.start is None:
        return None
    with prefix_errors("start"):
        is_fit = stored.command_of(Path(config.start).expanduser()) == FitConfig.command
        folder, settings, result = stored.finished_run(
            config.start, FitConfig if is_fit else Config
        )
        if not formats.find_file(folder, formats.AGENT):
            if is_fit:
                raise InputError(
                    f"{folder} holds fitted principles; to fit a network, dice_fit needs "
                    "--model=policy"
                )
            return WarmStart(folder, settings, total_training_moves(result), None, None)
        policy = selfplay.load(folder)
        if is_fit:  # A fit's other flags, such as --learning_rate, mean something else here.
            rule_flags = settings_of(MultiRulesConfig).keys() & settings.keys()
            settings = {name: settings[name] for name in rule_flags} | {"width": str(policy.width)}
        critic = selfplay.load_critic(folder, policy.width)
        return WarmStart(folder, settings, total_training_moves(result), policy.weights, critic)


def total_training_moves(result: stored.Result) -> int:
    """Returns the total number of training moves that produced a run's network. A fit adds none."""
    if result.get("command") == FitConfig.command:
        counts = [result.get("start", {}).get("moves", 0)]
    else:
        counts = [result.get("moves"), result.get("moves_before", 0)]
    return sum(
        whole_number("the number of moves in that run's result.json", count, 0, 2**62)
        for count in counts
    )


def inherit_settings(config: Config, start: WarmStart | None, given: Collection[str]) -> Config:
    """Returns `config`, with the settings that were not `given` taken from `start`.

    The learner and its width must be the same as in `start`.
    """
    if start is None:
        return config
    not_inherited = {*NOT_INHERITED, *(["players"] if "opponents" in given else [])}
    result_settings = (
        name for name, setting in settings_of(Config).items() if setting.role == "result"
    )
    inherited: dict[str, Any] = {
        n: start.settings[n] for n in result_settings if n in start.settings
    }
    earlier = Config(**inherited)
    merged = Config(**{n: v for n, v in inherited.items() if n not in not_inherited} | config.given)
    if _method(merged) != _method(earlier) or merged.width != earlier.width:
        flag = "width" if _method(merged) == _method(earlier) else "learner"
        raise InputError(
            f"--{flag}={getattr(merged, flag)} conflicts with --start, whose run has "
            f"--{flag}={getattr(earlier, flag)}; remove --{flag}"
        )
    return merged


def _method(config: Config) -> str:
    spec = specs.Spec.parse(config.learner, LEARNERS)
    return spec.built_in or spec.name


def restore_state(start: WarmStart, setup: LearnerSetup, progress: float, fresh: Tree) -> Tree:
    """Returns the learner's final state from `start`, with the new games of the `fresh` state."""
    with prefix_errors("start"):
        if start.policy is None:
            archive = storage.Archive(start.folder / formats.LEARNER.file, formats.LEARNER)
            return setup.warm_start_state(fresh, archive, progress)
        return fresh._replace(
            networks=Networks(start.policy, start.critic or fresh.networks.critic)
        )
