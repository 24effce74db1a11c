"""A trained policy as an agent, and its file."""

import dataclasses
import os
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common import storage
from bluffbox_common.errors import InputError, whole_number
from ni.agents.base import Memory, PolicyAgent
from ni.core.game import Observation
from ni.core.options import MAX_WIDTH
from ni.core.rules import Rules
from ni.selfplay import features, network

FILE_NAME, VERSION = "agent.npz", 1
SHIPPED = Path(__file__).with_name("selfplay.npz")


@dataclasses.dataclass(frozen=True)
class SelfPlay(PolicyAgent):
    """Plays a policy network's probabilities, or with `greedy` its likeliest move."""

    weights: network.Weights = dataclasses.field(repr=False)
    greedy: bool = False

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        seen = features.inputs(rules, observation)
        logs = network.log_policy(self.weights, seen)
        chances = jax.nn.one_hot(logs.argmax(), len(logs)) if self.greedy else jnp.exp(logs)
        is_action = seen.actions[:, None] == jnp.arange(rules.num_actions)
        return jnp.sum(jnp.where(is_action, (chances * seen.legal)[:, None], 0), 0)

    def save(self, path: Path) -> None:
        storage.save(path, "agent", VERSION, {"width": len(self.weights["mix"])}, self.weights)


def load(run: str | os.PathLike[str] | None = None, greedy: bool = False) -> SelfPlay:
    """Opens the shipped agent, or that of a `dice_train` run, finished or not."""
    path = SHIPPED if run is None else Path(run).expanduser()
    if path.is_dir():
        path = path / FILE_NAME if (path / FILE_NAME).exists() else path / storage.CHECKPOINT
    unfinished = path.name == storage.CHECKPOINT
    archive = storage.Archive(path, "checkpoint" if unfinished else "agent", VERSION)
    if unfinished and "entropy" not in archive.header.get("settings", ()):
        raise InputError(f"{path.parent} is not a dice_train run")
    with archive.reading():
        facts = archive.header["settings"] if unfinished else archive.header
        width = whole_number("its width", int(facts["width"]), 1, MAX_WIDTH)
    prefix = "state.learner.networks.policy." * unfinished
    sizes = network.shapes(width).items()
    return SelfPlay(
        {name: jnp.asarray(archive.weights(prefix + name, s)) for name, s in sizes}, greedy
    )
