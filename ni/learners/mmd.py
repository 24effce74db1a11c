"""A variant of magnetic mirror descent (Sokota and others, 2023), built on PPO's training loop.

Each update moves the policy toward actions with high advantage, under two KL penalties. One is the
divergence from the policy that collected the data. The other is the divergence from a reference
policy, the magnet, which stops self-play from cycling.

In the published method for networks, the magnet is the uniform policy, and the final agent is the
latest policy. `trailing=0` gives that method. The default here differs in two ways. First, the
magnet is a second network, whose weights are a moving average of the policy's. Second, the final
agent is the magnet. With `magnet`, `proximity` and `trailing` at 0, the method is PPO.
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
    """Magnetic mirror descent, with one network that plays every seat.

    Attributes:
        games: The number of parallel games.
        turns: The number of moves in each game per `step`.
        width: The units in each of two hidden layers.
        epochs: The number of passes over a step's moves. Each pass is split into `minibatches`.
        learning_rate: Adam's initial learning rate, which decays linearly to zero.
        magnet: The weight of the KL divergence from the magnet.
        trailing: How fast the magnet follows the policy. Each step moves the magnet's weights a
            fraction of the way to the policy's, and `trailing` is the sum of these fractions over
            the run. At 0 the magnet is uniform, and the final agent is the policy.
        entropy: The weight of the entropy bonus.
        proximity: The weight of the KL divergence from the policy that collected the data.
        clip: PPO's clipping range for the probability ratio.
        trace: The λ of generalised advantage estimation.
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
            raise ni.InputError(
                f"games must be a multiple of minibatches, but games is {self.games} and "
                f"minibatches is {self.minibatches}"
            )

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
            outputs = parts.outputs(state.weights, games.observation)
            log_probs = parts.log_policy(outputs, games.legal_action_mask)
            magnet_log_probs = (
                parts.outputs(state.magnet, games.observation) if self.trailing else 0 * outputs
            )
            magnet_log_probs = parts.log_policy(magnet_log_probs, games.legal_action_mask)
            action = jax.random.categorical(key, log_probs)
            return action, (log_probs, outputs[:, -1], magnet_log_probs)

        def learn(state: State, minibatch: Any) -> tuple[State, dict[str, Array]]:
            gradient, metrics = jax.grad(self._loss, has_aux=True)(state.weights, *minibatch)
            updates, opt_state = optax.scale_by_adam().update(gradient, state.optimiser)
            weights = jax.tree.map(
                lambda w, change: w - learning_rate * change, state.weights, updates
            )
            return state._replace(weights=weights, optimiser=opt_state), metrics

        learning_rate = self.learning_rate * (1 - state.progress)
        games, turns = parts.play(env, state.games, choose, key, self.turns)
        # A minibatch has all the moves of a few games.
        minibatch_games = jnp.arange(self.games).reshape(self.minibatches, -1)
        batch = jax.tree.map(lambda x: x.swapaxes(0, 1), (turns, self._advantages(turns)))
        state, metrics = lax.scan(
            lambda state, indices: learn(state, jax.tree.map(lambda x: x[indices], batch)),
            state,
            jnp.tile(minibatch_games, (self.epochs, 1)),
        )
        fraction_of_run = self.moves_per_step / self.total_moves
        progress = jnp.minimum(state.progress + fraction_of_run, 1)
        magnet_rate = jnp.minimum(self.trailing * fraction_of_run, 1)
        magnet = optax.incremental_update(state.weights, state.magnet, magnet_rate)
        state = state._replace(magnet=magnet, games=games, progress=progress)
        return state, jax.tree.map(jnp.mean, metrics)

    def go_on(self, state: State, progress: float) -> State:
        return state._replace(progress=jnp.float32(progress))

    def agent(self, env: ni.Env, state: State) -> ni.Agent:
        return parts.Network(state.magnet if self.trailing else state.weights, env.rules)

    def _advantages(self, turns: parts.Turns) -> Array:
        """A = r + V′ - V + λ · A′, where ′ marks the same player's next turn in the round."""
        values, game = turns.notes[1], jnp.arange(self.games)
        td_error = turns.reward + ~turns.ended * values[turns.following, game] - values

        def backward_step(advantages: Array, time: Array) -> tuple[Array, None]:
            next_advantage = ~turns.ended[time] * advantages[turns.following[time], game]
            advantage = turns.known[time] * (td_error[time] + self.trace * next_advantage)
            return advantages.at[time].set(advantage), None

        return lax.scan(backward_step, 0 * values, jnp.arange(self.turns), reverse=True)[0]

    def _loss(
        self, weights: parts.Weights, turns: parts.Turns, advantage: Array
    ) -> tuple[Array, dict[str, Array]]:
        old_log_probs, old_value, magnet_log_probs = turns.notes
        outputs = parts.outputs(weights, turns.observation)
        log_probs = parts.log_policy(outputs, turns.legal)
        ratio = jnp.exp(parts.chosen(log_probs - old_log_probs, turns.action))
        clipped = jnp.clip(ratio, 1 - self.clip, 1 + self.clip)
        objective = jnp.minimum(ratio * advantage, clipped * advantage)
        entropy = -jnp.sum(jnp.exp(log_probs) * log_probs, -1)
        kl_penalty = self.proximity * _kl_divergence(log_probs, old_log_probs)
        kl_penalty += self.magnet * _kl_divergence(log_probs, magnet_log_probs)
        value_loss = (outputs[..., -1] - old_value - advantage) ** 2 / 2
        loss = value_loss - objective - self.entropy * entropy + kl_penalty
        metrics = {"entropy": entropy.mean(), "loss": value_loss.mean(where=turns.known)}
        return loss.mean(where=turns.known), metrics


def _kl_divergence(log_probs: Array, other_log_probs: Array) -> Array:
    """Returns the KL divergence between two policies that are given as log-probabilities."""
    return jnp.sum(jnp.exp(log_probs) * (log_probs - other_log_probs), -1)
