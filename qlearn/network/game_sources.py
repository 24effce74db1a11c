"""Generates the training games of a network learner. A source makes one move in each game per step.

There is no replay buffer, so the data of consecutive steps must be decorrelated. Every source
therefore starts its games at different stages, and each has its own way to keep them varied.

Shapes use B for the batch, and L for the number of lines. `frozen` is the network with its gradient
stopped, which computes the TD targets. A forfeit is an illegal move by a fixed opponent.
"""

import abc
import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from qlearn.game import engine
from qlearn.game.board import Board, symmetries
from qlearn.network import backups
from qlearn.network.architectures import Network
from qlearn.network.backups import StepSettings
from qlearn.network.moves import best_value, move
from qlearn.players import pools
from qlearn.players.pools import Pool

QUEUE_LENGTH = 16  # the number of games that take turns in each slot of the batch
MAX_PREDRAWN_CHANCE = 0.25  # the highest probability that a line is already drawn in a new game


class GamesInProgress(NamedTuple):
    """The games in progress. A source sets only the fields that it needs; see `NetworkState`."""

    free: Array
    games: engine.State | None = None
    waiting: tuple[Array, Array] | None = None
    members: Array | None = None


class StepResult(NamedTuple):
    """The result of one step: squared TD errors [B], the updated games, and opponents' forfeits."""

    errors: Array
    after: GamesInProgress
    forfeits: Array | None = None


@dataclasses.dataclass(frozen=True)
class GameSource(abc.ABC):
    board: Board
    settings: StepSettings

    @property
    def steps_per_game(self) -> int:
        return self.board.lines

    @abc.abstractmethod
    def start(self, key: Array, batch_size: int) -> GamesInProgress: ...

    @abc.abstractmethod
    def play(self, network: Network, current: GamesInProgress, keys: Array) -> StepResult:
        """Makes one move in each game. Gradients flow through Q, but not through the targets."""

    def _staggered(self, key: Array, count: int) -> tuple[Array, Array]:
        """Returns random orders [count, L] of the lines, and how many [count] each game draws."""
        order = jnp.argsort(jax.random.uniform(key, (count, self.board.lines)))
        return order, jnp.arange(count) % self.board.lines

    def _self_play_move(
        self, frozen: Network, q: Array, free: Array, lead: Array, key: Array
    ) -> tuple[backups.BackupResult, Array, Array]:
        """Makes one move. Returns the `BackupResult`, and the next free lines and lead."""
        targets = functools.partial(backups.targets, self.settings, frozen, free, lead)
        step = backups.step(self.settings, q, free, key, targets)
        after = move(self.board, self.settings.rewards, free, lead, step.line)
        return step, after.free, after.lead


class AugmentedSelfPlay(GameSource):
    """Self-play for a perceptron. The board is randomly reflected or rotated after every move."""

    def start(self, key: Array, batch_size: int) -> GamesInProgress:
        order, stages = self._staggered(key, batch_size)
        return GamesInProgress(order >= stages[:, None])

    def play(self, network: Network, current: GamesInProgress, keys: Array) -> StepResult:
        frozen, permutations = lax.stop_gradient(network), jnp.asarray(symmetries(self.board))

        def step_one_game(q: Array, free: Array, lead: Array, key: Array) -> tuple[Array, Array]:
            step, free, _ = self._self_play_move(frozen, q, free, lead, key)
            permutation = permutations[(step.uniform * len(permutations)).astype(jnp.int32)]
            return step.error, free[permutation] | ~free.any()

        leads = jnp.zeros(len(keys), jnp.int32)  # A perceptron does not see the score.
        errors, free = jax.vmap(step_one_game)(
            network.apply_batch(current.free, leads), current.free, leads, keys
        )
        return StepResult(errors, GamesInProgress(free))


class QueuedSelfPlay(GameSource):
    """Self-play for a graph network. QUEUE_LENGTH games take turns in each slot of the batch.

    Rotating the board would add no variety, because a graph network is invariant to it.
    """

    def start(self, key: Array, batch_size: int) -> GamesInProgress:
        order, stages = self._staggered(key, batch_size * QUEUE_LENGTH)
        free = (order >= stages[:, None]).reshape(batch_size, QUEUE_LENGTH, -1)
        return GamesInProgress(free[:, 0], waiting=(free, jnp.zeros(free.shape[:2], jnp.int32)))

    def play(self, network: Network, current: GamesInProgress, keys: Array) -> StepResult:
        assert current.waiting is not None
        frozen, (waiting_free, waiting_leads) = lax.stop_gradient(network), current.waiting

        def step_one_game(
            q: Array, free: Array, lead: Array, key: Array
        ) -> tuple[Array, Array, Array]:
            step, free, lead = self._self_play_move(frozen, q, free, lead, key)
            # A new game starts with some lines drawn at random, but never all of them.
            uniforms = jax.random.uniform(jax.random.fold_in(key, 0), free.shape, jnp.float32)
            new_game = uniforms >= jnp.minimum(MAX_PREDRAWN_CHANCE * step.uniform, uniforms.max())
            over = ~free.any()
            return step.error, jnp.where(over, new_game, free), lead * ~over

        leads = waiting_leads[:, 0]
        errors, free, leads = jax.vmap(step_one_game)(
            network.apply_batch(current.free, leads), current.free, leads, keys
        )
        waiting_free = jnp.append(waiting_free[:, 1:], free[:, None], 1)
        waiting_leads = jnp.append(waiting_leads[:, 1:], leads[:, None], 1)
        return StepResult(
            errors, GamesInProgress(waiting_free[:, 0], waiting=(waiting_free, waiting_leads))
        )


@dataclasses.dataclass(frozen=True)
class FixedOpponentGames(GameSource):
    """Games against fixed opponents, from a random seat.

    A transition goes from one turn of the learner to the learner's next turn.
    """

    opponents: Pool

    @property
    def steps_per_game(self) -> int:
        return -(-self.board.lines // 2)

    def start(self, key: Array, batch_size: int) -> GamesInProgress:
        after_lines = jax.vmap(functools.partial(engine.after_lines, self.board))
        states = after_lines(*self._staggered(key, batch_size))
        members = pools.sample_members(self.opponents, jax.random.fold_in(key, 0), (batch_size,))
        is_pool = len(self.opponents.pools[0]) > 1
        return GamesInProgress(
            states.legal_action_mask, games=states, members=members if is_pool else None
        )

    def play(self, network: Network, current: GamesInProgress, keys: Array) -> StepResult:
        assert current.games is not None
        q = network.apply_batch(current.free, jax.vmap(engine.lead)(current.games))
        step_one_game = functools.partial(self._step_one_game, lax.stop_gradient(network))
        errors, states, members, forfeits = jax.vmap(step_one_game)(
            q, current.games, current.members, keys
        )
        after = GamesInProgress(states.legal_action_mask, games=states, members=members)
        return StepResult(errors, after, forfeits.sum())

    def _step_one_game(
        self, frozen: Network, q: Array, state: engine.State, member: Array | None, key: Array
    ) -> tuple[Array, engine.State, Array | None, Array]:
        board, settings, seat = self.board, self.settings, state.current_player
        step_key, target_key, reply_key, member_key = jax.random.split(key, 4)

        def target(line: Array) -> Array:
            after, _ = self._replies(member, engine.step(board, state, line), seat, target_key)
            free, lead = after.legal_action_mask, after.scores[seat] - after.scores[1 - seat]
            reward = settings.rewards.of(lead - engine.lead(state), after.terminated, lead)
            return reward + settings.discount * best_value(frozen(free, lead), free)

        step = backups.step(settings, q, state.legal_action_mask, step_key, jax.vmap(target))
        after, forfeits = self._replies(
            member, engine.step(board, state, step.line), seat, reply_key
        )
        new_seat = jnp.where(after.terminated, jnp.int32(step.uniform < 0.5), seat)
        if member is not None:
            member = jnp.where(
                after.terminated, pools.sample_members(self.opponents, member_key), member
            )
        after = pytrees.where(after.terminated, engine.init(board), after)
        after, more_forfeits = self._replies(member, after, new_seat, step_key)
        return step.error, after, member, forfeits + more_forfeits

    def _replies(
        self, member: Array | None, state: engine.State, seat: Array, key: Array
    ) -> tuple[engine.State, Array]:
        """Lets the opponent move until it is `seat`'s turn, and counts its forfeits."""

        def is_opponents_turn(carry: tuple[engine.State, Array]) -> Array:
            return ~carry[0].terminated & (carry[0].current_player != seat)

        def one_move(carry: tuple[engine.State, Array]) -> tuple[engine.State, Array]:
            (state, forfeits), index = carry, 0 if member is None else member
            turn_key = jax.random.fold_in(key, state.legal_action_mask.sum())
            line, forfeit = pools.reply(
                self.opponents, index, state, is_opponents_turn(carry), turn_key
            )
            return engine.step(self.board, state, line), forfeits + forfeit

        return lax.while_loop(is_opponents_turn, one_move, (state, jnp.int32(0)))
