"""The agent that plays a trained policy network, and how it is saved and loaded."""

import dataclasses
import functools
import os
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common import formats, pytrees, storage
from bluffbox_common.errors import whole_number
from bluffbox_common.trained import TrainedFile
from ni.agents.base import Memory, PolicyAgent
from ni.agents.ensemble import Ensemble
from ni.game.engine import Observation
from ni.game.options import MAX_WIDTH
from ni.game.rules import Rules
from ni.selfplay import features, network

SHIPPED = Path(__file__).with_name("selfplay.npz")
POPULATION = Path(__file__).with_name("networks")
CRITIC = "critic."  # The prefix of the critic's weights in a file.


@dataclasses.dataclass(frozen=True)
class SelfPlay(PolicyAgent):
    """An agent that samples from a policy network. With `greedy`, it takes the likeliest move."""

    weights: network.Params = dataclasses.field(repr=False)
    greedy: bool = False

    @property
    def width(self) -> int:
        return len(self.weights["mix"])

    def policy(self, rules: Rules, memory: Memory, observation: Observation) -> Array:
        inputs = features.inputs(rules, observation)
        log_probs = network.log_policy(self.weights, inputs)
        chances = (
            jax.nn.one_hot(log_probs.argmax(), len(log_probs))
            if self.greedy
            else jnp.exp(log_probs)
        )
        return features.over_actions(rules, inputs, chances * inputs.legal)

    def save(self, path: Path, critic: network.Params | None = None) -> None:
        """Saves the policy. If `critic` is given too, training can continue from the file."""
        arrays = self.weights | pytrees.named_leaves(critic, CRITIC)
        storage.save(path, formats.AGENT, {"width": self.width}, arrays)


@functools.cache
def shipped() -> SelfPlay:
    """Returns the shipped agent `selfplay`, with its weights on the host."""
    with jax.ensure_compile_time_eval():
        return SelfPlay(jax.device_get(load().weights))


def networks() -> Ensemble:
    """Loads the shipped population of networks, as an ensemble."""
    return Ensemble.of([load(file) for file in sorted(POPULATION.glob("*.npz"))])


def load_critic(run: Path, width: int) -> network.Params | None:
    """Returns the critic that a finished run saved with its policy of this `width`, or None."""
    if not (file := formats.find_file(run, formats.AGENT)):
        return None
    archive = storage.Archive(file, formats.AGENT)
    sizes = network.shapes(network.critic_width(width), critic=True)
    if not archive.has(f"{CRITIC}mix"):
        return None
    return {name: archive.weights(CRITIC + name, shape) for name, shape in sizes.items()}  # type: ignore[misc]


def load(run: str | os.PathLike[str] | None = None, greedy: bool = False) -> SelfPlay:
    """Loads the agent of a `dice_train` run, finished or not, or by default the shipped agent."""
    source = TrainedFile(formats.AGENT, "dice_train", "entropy").open(
        SHIPPED if run is None else run
    )
    with source.archive.reading():
        width = whole_number("its width", int(source.metadata["width"]), 1, MAX_WIDTH)
    sizes = network.shapes(width).items()
    return SelfPlay(
        {name: source.weights("networks.policy.", name, s) for name, s in sizes}, greedy
    )
