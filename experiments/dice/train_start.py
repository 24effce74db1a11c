"""`dice_train --start`: the settings and the state that a finished run hands on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bluffbox_common import formats, specs, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.learner import LearnerSetup
from bluffbox_common.pytrees import Tree
from experiments.dice_train import Config
from experiments.flags.config import about, settings_of
from experiments.runs import stored
from ni.learners.actor_critic import ActorCritic, Networks
from ni.play.names import LEARNERS
from ni.selfplay import agent as selfplay

NOT_HANDED_ON = "start", "moves", "seed"


class Start(NamedTuple):
    """A finished run. Its `moves` include those of any that it went on from."""

    folder: Path
    settings: dict[str, str]
    moves: int


def opened(config: Config) -> Start | None:
    if config.start is None:
        return None
    folder, settings, result = stored.finished_run(config.start, Config)
    with about("start"):
        counts = result.get("moves"), result.get("moves_before", 0)
        return Start(folder, settings, sum(whole_number("its moves", n, 0, 2**62) for n in counts))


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
        if not isinstance(setup.learner, ActorCritic):
            archive = storage.Archive(start.folder / formats.LEARNER.file, formats.LEARNER)
            return setup.going_on(fresh, archive, progress)
        critic = fresh.networks.critic
        if has_critic(start):
            read = _agent_file(start).weights
            critic = {name: read(selfplay.CRITIC + name, x.shape) for name, x in critic.items()}
        return fresh._replace(networks=Networks(selfplay.load(start.folder).weights, critic))


def has_critic(start: Start) -> bool:
    return _agent_file(start).has(f"{selfplay.CRITIC}mix")


def _agent_file(start: Start) -> storage.Archive:
    return storage.Archive(start.folder / formats.AGENT.file, formats.AGENT)
