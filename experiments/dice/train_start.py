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
from ni.learners.actor_critic import Networks
from ni.learners.names import LEARNERS
from ni.selfplay import agent as selfplay

NOT_HANDED_ON = "start", "moves", "seed"
_CRITIC = f"{selfplay.CRITIC}mix"  # one of its arrays


class Start(NamedTuple):
    """A finished run. Its `moves` include those of any that it went on from."""

    folder: Path
    settings: dict[str, str]
    moves: int

    @property
    def agent_file(self) -> storage.Archive | None:
        """The actor-critic's file. Any other learner leaves `learner.npz`."""
        path = self.folder / formats.AGENT.file
        return storage.Archive(path, formats.AGENT) if path.exists() else None

    @property
    def notes(self) -> list[str]:
        if (file := self.agent_file) and not file.has(_CRITIC):
            return ["The run that it went on from kept no critic, so that began afresh."]
        return []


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
        if (file := start.agent_file) is None:
            archive = storage.Archive(start.folder / formats.LEARNER.file, formats.LEARNER)
            return setup.going_on(fresh, archive, progress)
        critic = fresh.networks.critic
        if file.has(_CRITIC):
            critic = {n: file.weights(selfplay.CRITIC + n, x.shape) for n, x in critic.items()}
        return fresh._replace(networks=Networks(selfplay.load(start.folder).weights, critic))
