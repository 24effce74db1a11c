"""`dice_train --start`: the settings and the state that a finished run hands on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bluffbox_common import formats, specs, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.pytrees import Tree
from experiments.dice_fit import Config as FitConfig
from experiments.dice_train import Config
from experiments.flags.config import about, settings_of
from experiments.flags.dice import TablesConfig
from experiments.runs import stored
from ni.learners.actor_critic import Networks
from ni.learners.names import LEARNERS
from ni.selfplay import agent as selfplay
from ni.selfplay.network import Weights

NOT_HANDED_ON = "start", "moves", "seed"


class Start(NamedTuple):
    """A finished run of `dice_train`, or of `dice_fit --model=policy`.

    Attributes:
        folder: Where it is.
        settings: Those of `dice_train` that it hands on.
        moves: Those of all the training that led to it.
        policy: The actor-critic's policy. Any other learner leaves `learner.npz`.
        critic: Its critic, if the run kept one.
    """

    folder: Path
    settings: dict[str, str]
    moves: int
    policy: Weights | None
    critic: Weights | None

    @property
    def notes(self) -> list[str]:
        if self.policy and not self.critic:
            return ["The run that it went on from kept no critic, so that began afresh."]
        return []


def opened(config: Config) -> Start | None:
    if config.start is None:
        return None
    with about("start"):
        is_fit = stored.command_of(Path(config.start).expanduser()) == FitConfig.command
        folder, settings, result = stored.finished_run(
            config.start, FitConfig if is_fit else Config
        )
        if not formats.found_at(folder, formats.AGENT):
            if is_fit:
                raise InputError(f"{folder} holds principles; a network needs --model=policy")
            return Start(folder, settings, moves_behind(result), None, None)
        policy = selfplay.load(folder)
        if is_fit:  # Its other flags, such as --learning_rate, mean something else here.
            of_game = settings_of(TablesConfig).keys() & settings.keys()
            settings = {name: settings[name] for name in of_game} | {"width": str(policy.width)}
        critic = selfplay.critic_in(folder, policy.width)
        return Start(folder, settings, moves_behind(result), policy.weights, critic)


def moves_behind(result: stored.Result) -> int:
    """Returns the moves of all the training that led to a run's network. A fit adds none."""
    if result.get("command") == FitConfig.command:
        counts = [result.get("start", {}).get("moves", 0)]
    else:
        counts = [result.get("moves"), result.get("moves_before", 0)]
    return sum(whole_number("its moves", count, 0, 2**62) for count in counts)


def inheriting(config: Config, start: Start | None, given: Collection[str]) -> Config:
    """Fills in the settings that were not `given`. The learner and its width may not change."""
    if start is None:
        return config
    own = {*NOT_HANDED_ON, *(["players"] if "opponents" in given else [])}
    decisive = (name for name, one in settings_of(Config).items() if one.role == "result")
    handed: dict[str, Any] = {n: start.settings[n] for n in decisive if n in start.settings}
    then = Config(**handed)
    now = Config(**{n: v for n, v in handed.items() if n not in own} | config.given)
    if _method(now) != _method(then) or now.width != then.width:
        flag = "width" if _method(now) == _method(then) else "learner"
        raise InputError(
            f"--{flag}={getattr(now, flag)} conflicts with --start, which has {getattr(then, flag)}"
        )
    return now


def _method(config: Config) -> str:
    spec = specs.Spec.parse(config.learner, LEARNERS)
    return spec.built_in or spec.name


def adapted(start: Start, setup: LearnerSetup, progress: float, fresh: Tree) -> Tree:
    """Returns the learner's state at the end of `start`, with the new games of a `fresh` one."""
    with about("start"):
        if start.policy is None:
            archive = storage.Archive(start.folder / formats.LEARNER.file, formats.LEARNER)
            return setup.going_on(fresh, archive, progress)
        return fresh._replace(
            networks=Networks(start.policy, start.critic or fresh.networks.critic)
        )
