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
        std = 0.01 if layer == len(shapes) else (2 / shape[0]) ** 0.5
        matrix = std * jax.random.normal(jax.random.fold_in(key, layer), shape)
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
                f"{self.rules.faces} faces, but this game has the dice {list(rules.dice)} with "
                f"{rules.faces} faces; train a network for this game"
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
    num_games, seats = games.rewards.shape  # With opponents, only the learner's seat has rewards.

    def move(games: ni.EnvState, key: Array) -> tuple[ni.EnvState, Any]:
        keys = jax.random.split(key, num_games + 1)
        action, notes = lax.optimization_barrier(choose(games, keys[0]))
        after = jax.vmap(env.step)(games, action, keys[1:])
        scale = 1 if env.rules.one_round else games.game.dice.sum(1, keepdims=True)
        ended = (after.steps == 0) | (after.game.round != games.game.round)
        mover = jax.nn.one_hot(games.current_player % seats, seats, dtype=bool)
        decision = games.observation, games.legal_action_mask, action, notes
        return after, (decision, (mover, scale * step_rewards(games, after), ended[:, None]))

    def backward_step(carry: tuple[Array, Array], step: Any) -> tuple[tuple[Array, Array], Any]:
        """One step of a scan backward in time.

        The carry has two arrays [G, seats]: the time of each seat's next turn in the round, or -1
        if it has none, and its total reward until then.
        """
        (next_turn, reward_sum), (time, (mover, rewards, ended)) = carry, step
        next_turn, reward_sum = jnp.where(ended, -1, next_turn), rewards + ~ended * reward_sum
        of_mover = jnp.sum(mover * next_turn, 1), jnp.sum(mover * reward_sum, 1)
        return (jnp.where(mover, time, next_turn), ~mover * reward_sum), of_mover

    games, (decisions, outcomes) = lax.scan(move, games, jax.random.split(key, moves))
    times = jnp.arange(moves)
    initial_carry = jnp.full((num_games, seats), moves), jnp.zeros((num_games, seats))
    _, (next_turn, reward) = lax.scan(backward_step, initial_carry, (times, outcomes), reverse=True)
    # Mask out all the last turns. Keeping only those whose outcome is known would bias the data
    # toward rounds that ended early.
    known = jnp.broadcast_to(times[:, None] < moves - seats, next_turn.shape)
    return games, Turns._make([*decisions, reward, next_turn < 0, next_turn % moves, known])
