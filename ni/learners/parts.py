"""Building blocks for learners: a multilayer perceptron, its agent, and self-play data collection.

Shapes use T for the moves of each game, G for the games and A for the actions.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import ni

Weights = list[tuple[Array, Array]]  # a matrix and a bias for each layer
ILLEGAL = -1e9


def perceptron(key: Array, sizes: Sequence[int]) -> Weights:
    """Returns the initial weights of a multilayer perceptron with layer `sizes`, the input first.

    The last layer has small weights, so the initial outputs are close to zero.
    """
    shapes, weights = list(itertools.pairwise(sizes)), []
    for layer, shape in enumerate(shapes, 1):
        spread = 0.01 if layer == len(shapes) else (2 / shape[0]) ** 0.5
        matrix = spread * jax.random.normal(jax.random.fold_in(key, layer), shape)
        weights.append((matrix, jnp.zeros(shape[1])))
    return weights


def outputs(weights: Weights, observation: Array) -> Array:
    """Returns the outputs [..., N] of a `perceptron` for an `observation` [..., inputs]."""
    units = 2 * observation
    for layer, (matrix, bias) in enumerate(weights):
        units = jnp.dot(jax.nn.relu(units) if layer else units, matrix, precision="highest") + bias
    return units


def log_policy(logits: Array, legal: Array) -> Array:
    """Returns the log-softmax [..., A] of the first A `logits`, masked by `legal` [..., A]."""
    return jax.nn.log_softmax(jnp.where(legal, logits[..., : legal.shape[-1]], ILLEGAL))


def chosen(by_action: Array, action: Array) -> Array:
    """Returns the entry [...] of `by_action` [..., A] for each `action` [...]."""
    return jnp.sum(by_action * jax.nn.one_hot(action, by_action.shape[-1]), -1)


@dataclasses.dataclass(frozen=True)
class Network(ni.PolicyAgent):
    """An agent that plays the policy of a `perceptron`. `rules` are the rules of its training."""

    weights: Weights = dataclasses.field(repr=False)
    rules: ni.Rules

    def policy(self, rules: ni.Rules, memory: object, observation: ni.Observation) -> Array:
        if (rules.dice, rules.faces) != (self.rules.dice, self.rules.faces):
            raise ni.InputError(
                f"this network was trained for the dice {list(self.rules.dice)} with "
                f"{self.rules.faces} faces, and not {list(rules.dice)} with {rules.faces}"
            )
        if not np.array_equal(ni.bid_ladder(rules).action, ni.bid_ladder(self.rules).action):
            raise ni.InputError(
                "this network was trained under rules that rank the bids in another order, so its "
                "actions would mean other bids here"
            )
        logits = outputs(self.weights, ni.observation_tensor(rules, observation))
        return jnp.exp(log_policy(logits, observation.legal_action_mask))


class Turns(NamedTuple):
    """A batch of transitions [T, G], each from a decision to the same player's next turn.

    T is the number of time steps. An episode is one round.

    Attributes:
        observation: [T, G, inputs] The observation of the player to move.
        legal: [T, G, A] The legal action mask.
        action: The action that was played.
        notes: The extra outputs of the `choose` function of `play`.
        reward: The player's total reward until its next turn. Losing a die costs about 1.
        ended: Whether the round ended before the player's next turn.
        following: The time index of the player's next turn, if the round did not end first.
        known: Whether the transition is valid. It is false for the last few moves, whose outcome
            may come after the end of the batch.
    """

    observation: Array
    legal: Array
    action: Array
    notes: Any
    reward: Array
    ended: Array
    following: Array
    known: Array


def deal(env: ni.Env, key: Array, games: int) -> ni.EnvState:
    """Returns the initial `EnvState` for a batch of new games. `games` is the batch size."""
    return jax.vmap(env.init)(jax.random.split(key, games)).replace(ending=None)


def step_rewards(before: ni.EnvState, after: ni.EnvState) -> Array:
    """Returns the rewards of a step, without those of rounds before the learner's first turn."""
    deferred = before.deferred_rewards
    return after.rewards if deferred is None else after.rewards - deferred


def play(
    env: ni.Env,
    games: ni.EnvState,
    choose: Callable[[ni.EnvState, Array], tuple[Array, Any]],
    key: Array,
    moves: int,
) -> tuple[ni.EnvState, Turns]:
    """Makes `moves` moves in every game, and returns the new `EnvState` and the `Turns`.

    `choose(games, key)` returns the actions [G], and any pytree to store as `Turns.notes`.
    """
    env = dataclasses.replace(env, reward="round")
    count, seats = games.rewards.shape  # With opponents, only the learner's seat is paid.

    def move(games: ni.EnvState, key: Array) -> tuple[ni.EnvState, Any]:
        keys = jax.random.split(key, count + 1)
        action, notes = lax.optimization_barrier(choose(games, keys[0]))
        after = jax.vmap(env.step)(games, action, keys[1:])
        scale = 1 if env.rules.one_round else games.game.dice.sum(1, keepdims=True)
        ended = (after.steps == 0) | (after.game.round != games.game.round)
        mover = jax.nn.one_hot(games.current_player % seats, seats, dtype=bool)
        decision = games.observation, games.legal_action_mask, action, notes
        return after, (decision, (mover, scale * step_rewards(games, after), ended[:, None]))

    def look_back(later: tuple[Array, Array], now: Any) -> tuple[tuple[Array, Array], Any]:
        """Carries each seat's next turn in the round (or -1) and reward until then [G, seats]."""
        (following, paid), (time, (mover, rewards, ended)) = later, now
        following, paid = jnp.where(ended, -1, following), rewards + ~ended * paid
        own = jnp.sum(mover * following, 1), jnp.sum(mover * paid, 1)
        return (jnp.where(mover, time, following), ~mover * paid), own

    games, (decisions, outcomes) = lax.scan(move, games, jax.random.split(key, moves))
    times, unknown = jnp.arange(moves), (jnp.full((count, seats), moves), jnp.zeros((count, seats)))
    _, (following, reward) = lax.scan(look_back, unknown, (times, outcomes), reverse=True)
    # Drop all the last turns. Keeping the complete ones would favour rounds that ended soon.
    known = jnp.broadcast_to(times[:, None] < moves - seats, following.shape)
    return games, Turns._make([*decisions, reward, following < 0, following % moves, known])
