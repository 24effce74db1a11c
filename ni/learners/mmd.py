"""A variant of magnetic mirror descent (Sokota and others, 2023), on PPO's loop.

Each update moves the policy toward its advantages, while divergences hold it back: from the policy
that played, and from a magnet, which stops self-play from going round in circles.

In the published method for networks, the magnet is the uniform policy, and the latest policy is the
agent. That is `trailing=0`. By default this file differs in two ways: the magnet is a second
network, whose weights are a running average of the policy's, and the magnet is the agent. With
`magnet`, `proximity` and `trailing` at 0, it is PPO.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

import ni
from bluffbox_common.errors import check_number, whole_number
from ni.learners import parts


class State(NamedTuple):
    weights: parts.Weights  # Its outputs are the logits, and then the value.
    magnet: parts.Weights
    optimiser: optax.OptState
    games: ni.EnvState
    progress: Array  # from 0 to 1 over the run


@dataclasses.dataclass(frozen=True)
class MMD(ni.Learner):
    """One network plays every seat.

    Attributes:
        games: Those that run side by side.
        turns: The moves of each in a step.
        width: The units in each of two hidden layers.
        epochs: The passes over a step's moves, each in so many `minibatches`.
        learning_rate: Adam's first rate, which falls to zero.
        magnet: The weight of the divergence from it.
        trailing: Each step moves the magnet's weights some share of the way to the policy's, and
            this is their sum over the run. At 0 the magnet is uniform, and the policy is the agent.
        entropy: The weight of the policy's entropy.
        proximity: The weight of the divergence from the policy that played.
        clip: PPO's limit on the change in a move's probability, as a share.
        trace: λ, for the advantages.
    """

    games: int = 128
    turns: int = 32
    width: int = 128
    epochs: int = 1
    minibatches: int = 8
    learning_rate: float = 0.0015
    magnet: float = 0.1
    trailing: float = 5.0
    entropy: float = 0.03
    proximity: float = 0.2
    clip: float = 0.2
    trace: float = 0.7
    total_moves: int = 5_000_000

    def __post_init__(self) -> None:
        limits = {"games": (1, 2**16), "turns": (16, 256), "width": (1, 4096), "epochs": (1, 100)}
        for name, (low, high) in (limits | {"minibatches": (1, self.games)}).items():
            whole_number(name, getattr(self, name), low, high)
        for name in ("learning_rate", "magnet", "trailing", "entropy", "proximity", "clip"):
            check_number(name, getattr(self, name), 0, 1000)
        check_number("trace", self.trace, 0, 1)
        if self.games % self.minibatches:
            raise ni.InputError(f"games must be a multiple of minibatches, {self.minibatches}")

    @property
    def moves_per_step(self) -> int:
        return self.games * self.turns

    def init(self, env: ni.Env, key: Array) -> State:
        weights_key, deal_key = jax.random.split(key)
        sizes = *env.observation_shape, self.width, self.width, env.num_actions + 1
        weights, games = parts.perceptron(weights_key, sizes), parts.deal(env, deal_key, self.games)
        return State(weights, weights, optax.scale_by_adam().init(weights), games, jnp.float32(0))

    def step(self, env: ni.Env, state: State, key: Array) -> tuple[State, dict[str, Array]]:
        def choose(games: ni.EnvState, key: Array) -> tuple[Array, Any]:
            found = parts.outputs(state.weights, games.observation)
            logs = parts.log_policy(found, games.legal_action_mask)
            pull = parts.outputs(state.magnet, games.observation) if self.trailing else 0 * found
            pull = parts.log_policy(pull, games.legal_action_mask)
            return jax.random.categorical(key, logs), (logs, found[:, -1], pull)

        def learn(state: State, minibatch: Any) -> tuple[State, dict[str, Array]]:
            gradient, metrics = jax.grad(self._loss, has_aux=True)(state.weights, *minibatch)
            changes, moments = optax.scale_by_adam().update(gradient, state.optimiser)
            weights = jax.tree.map(lambda w, change: w - rate * change, state.weights, changes)
            return state._replace(weights=weights, optimiser=moments), metrics

        rate = self.learning_rate * (1 - state.progress)
        games, turns = parts.play(env, state.games, choose, key, self.turns)
        columns = jnp.arange(self.games).reshape(self.minibatches, -1)  # A few whole games each.
        batch = jax.tree.map(lambda x: x.swapaxes(0, 1), (turns, self._advantages(turns)))
        state, metrics = lax.scan(
            lambda state, some: learn(state, jax.tree.map(lambda x: x[some], batch)),
            state,
            jnp.tile(columns, (self.epochs, 1)),
        )
        share = self.moves_per_step / self.total_moves
        progress = jnp.minimum(state.progress + share, 1)
        pace = jnp.minimum(self.trailing * share, 1)
        magnet = optax.incremental_update(state.weights, state.magnet, pace)
        state = state._replace(magnet=magnet, games=games, progress=progress)
        return state, jax.tree.map(jnp.mean, metrics)

    def go_on(self, state: State, progress: float) -> State:
        return state._replace(progress=jnp.float32(progress))

    def agent(self, env: ni.Env, state: State) -> ni.Agent:
        return parts.Network(state.magnet if self.trailing else state.weights, env.rules)

    def _advantages(self, turns: parts.Turns) -> Array:
        """A = r + V′ - V + λ · A′, where ′ marks the same player's next turn in the round."""
        values, game = turns.notes[1], jnp.arange(self.games)
        surprise = turns.reward + ~turns.ended * values[turns.following, game] - values

        def back(advantages: Array, time: Array) -> tuple[Array, None]:
            later = ~turns.ended[time] * advantages[turns.following[time], game]
            found = turns.known[time] * (surprise[time] + self.trace * later)
            return advantages.at[time].set(found), None

        return lax.scan(back, 0 * values, jnp.arange(self.turns), reverse=True)[0]

    def _loss(
        self, weights: parts.Weights, turns: parts.Turns, advantage: Array
    ) -> tuple[Array, dict[str, Array]]:
        old_logs, old_value, magnet_logs = turns.notes
        found = parts.outputs(weights, turns.observation)
        logs = parts.log_policy(found, turns.legal)
        ratio = jnp.exp(parts.chosen(logs - old_logs, turns.action))
        clipped = jnp.clip(ratio, 1 - self.clip, 1 + self.clip)
        gain = jnp.minimum(ratio * advantage, clipped * advantage)
        entropy = -jnp.sum(jnp.exp(logs) * logs, -1)
        held_back = self.proximity * _divergence(logs, old_logs)
        held_back += self.magnet * _divergence(logs, magnet_logs)
        error = (found[..., -1] - old_value - advantage) ** 2 / 2
        loss = error - gain - self.entropy * entropy + held_back
        metrics = {"entropy": entropy.mean(), "loss": error.mean(where=turns.known)}
        return loss.mean(where=turns.known), metrics


def _divergence(logs: Array, other_logs: Array) -> Array:
    """Kullback and Leibler's, of two policies that are given as logarithms."""
    return jnp.sum(jnp.exp(logs) * (logs - other_logs), -1)
