"""Q-learning of a network, as one compiled loop.

A batch of games runs side by side, each at a different stage, and a finished game starts again.
Every step makes one move in each and one gradient step on the positions that they were in. The
data is always fresh and spans the whole game, so there is no replay buffer or target network.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.core.options import MAX_DEPTH, MAX_GAMES, MAX_SIMULATIONS, MAX_WIDTH
from qlearn.network import backups
from qlearn.network.model import QNetwork
from qlearn.network.player import NetworkPlayer
from qlearn.players.base import Learned, Player
from qlearn.players.training import check_forfeits, checked_opponent


class NetworkState(NamedTuple):
    """What a network learner carries from step to step.

    Attributes:
        network: The Q-network.
        optimiser: AdamW's state.
        free: [batch, L] The free lines of the games under way.
        loss: [] A running mean of the squared error.
        games: [batch] Against a fixed opponent, those games in full, as it needs to see them.
        forfeits: [] The illegal moves that it has made.
    """

    network: QNetwork
    optimiser: optax.OptState
    free: Array
    loss: Array
    games: Any = None
    forfeits: Any = None


@pytrees.register
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NetworkLearner:
    """Q-learning of a network, by self-play or against a fixed opponent.

    `init` and `train` work under `jit` and `vmap`, and changing a float does not recompile.

    Attributes:
        board: The board.
        games: The length of the run, over which the learning rate falls to zero.
        batch_size: The games that run side by side.
        width: The units in a layer.
        depth: The hidden layers.
        backups: The moves that get a target in each position, drawn mostly from the best.
        opponent: A fixed player to train against, from both seats, in place of self-play.
        temperature: The noise, in boxes, on the choice of the move to play among the backups.
        epsilon: The chance of playing a random move instead.
    """

    board: Board = static(Board())
    games: int = static(20_000)
    batch_size: int = static(256)
    width: int = static(256)
    depth: int = static(3)
    backups: int = static(4)
    opponent: Player | None = None
    learning_rate: float = 1e-3
    discount: float = 1.0
    temperature: float = 0.3
    epsilon: float = 0.05

    def __post_init__(self) -> None:
        limits = {"games": MAX_GAMES, "batch_size": 2**20, "width": MAX_WIDTH, "depth": MAX_DEPTH}
        for name, most in limits.items():
            whole_number(name, getattr(self, name), 1, most)
        whole_number("backups", self.backups, 2, 64)
        for name in ("learning_rate", "discount", "temperature", "epsilon"):
            check_number(name, getattr(self, name), 0, 1e6 if name == "temperature" else 1)
        board = as_board(self.board)
        vars(self).update(board=board, opponent=checked_opponent(board, self.opponent))

    @property
    def batches(self) -> int:
        return -(-self.games // self.batch_size)

    @jax.jit
    def init(self, key: Array, start: Learned | None = None) -> NetworkState:
        """Returns a random network, or a trained one, with a new optimiser and new games."""
        board, (network_key, order_key) = self.board, jax.random.split(key)
        network = QNetwork(board, self.width, self.depth, network_key)
        if start is not None:
            shape = board, self.width, self.depth
            if (
                not isinstance(start, NetworkPlayer)
                or (start.board, start.network.width, start.network.depth) != shape
            ):
                raise InputError(
                    f"start must be a network for {board}, {self.width} wide and {self.depth} deep"
                )
            network = start.network
        order = jnp.argsort(jax.random.uniform(order_key, (self.batch_size, board.lines)))
        stages = jnp.arange(self.batch_size) % board.lines
        state = NetworkState(
            network, self._optimiser().init(network), order >= stages[:, None], jnp.float32(0)
        )
        if self.opponent is None:
            return state
        games = jax.vmap(functools.partial(game.after_lines, board))(order, stages)
        return state._replace(free=games.legal_action_mask, games=games, forfeits=jnp.int32(0))

    def train(
        self,
        state: NetworkState,
        key: Array,
        start: int = 0,
        stop: int | None = None,
        axis: str | None = None,
    ) -> NetworkState:
        """Runs batches `start` to `stop`, by default all. With one key, parts add up to the whole.

        In a batch each slot ends about one game. Inside `jax.shard_map`, `axis` shares the games
        among devices that each hold all the state.
        """
        return self._train(state, key, start, self.batches if stop is None else stop, axis)

    @functools.partial(jax.jit, static_argnames="axis")
    def _train(
        self, state: NetworkState, key: Array, start: int, stop: int, axis: str | None
    ) -> NetworkState:
        optimiser = self._optimiser()
        share = self.batch_size // (lax.axis_size(axis) if axis else 1)
        slots = jnp.arange(share) + (share * lax.axis_index(axis) if axis else 0)
        habits = backups.Habits(self.backups, self.discount, self.temperature, self.epsilon)

        def one_step(number: Array, state: NetworkState) -> NetworkState:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, number), slots)

            def loss_of(network: QNetwork) -> tuple[Array, NetworkState]:
                if self.opponent is None:
                    play = functools.partial(backups.self_play, habits, network)
                    errors, free = jax.vmap(play)(state.free, keys)
                    return errors.mean(), state._replace(free=free)
                oppose = functools.partial(backups.against, self.opponent, habits, network)
                errors, games, forfeits = jax.vmap(oppose)(state.games, keys)
                forfeits = state.forfeits + (
                    lax.psum(forfeits.sum(), axis) if axis else forfeits.sum()
                )
                return errors.mean(), state._replace(
                    free=games.legal_action_mask, games=games, forfeits=forfeits
                )

            (loss, state), gradient = jax.value_and_grad(loss_of, has_aux=True)(state.network)
            if axis:
                loss, gradient = lax.pmean((loss, gradient), axis)
            updates, moments = optimiser.update(gradient, state.optimiser, state.network)
            network = optax.apply_updates(state.network, updates)
            return state._replace(
                network=network, optimiser=moments, loss=0.99 * state.loss + 0.01 * loss
            )

        free, games = jax.tree.map(lambda x: x[slots], (state.free, state.games))
        steps = self._steps_per_batch()
        state = lax.fori_loop(
            start * steps, stop * steps, one_step, state._replace(free=free, games=games)
        )
        if axis:
            free, games = lax.all_gather((state.free, state.games), axis, tiled=True)
            state = state._replace(free=free, games=games)
        return state

    def player(self, state: NetworkState, simulations: int = 0) -> Learned:
        """Returns the network as a player, which searches first if it has `simulations`."""
        check_forfeits(self.opponent, state.forfeits)
        return NetworkPlayer(
            self.board, state.network, whole_number("simulations", simulations, 0, MAX_SIMULATIONS)
        )

    def _steps_per_batch(self) -> int:
        return self.board.lines if self.opponent is None else -(-self.board.lines // 2)

    def _optimiser(self) -> optax.GradientTransformation:
        steps = self.batches * self._steps_per_batch()
        shape = optax.warmup_cosine_decay_schedule(0, 1, min(steps // 10, 300), steps)
        adam = optax.adamw(lambda step: self.learning_rate * shape(step), weight_decay=0.02)
        return optax.chain(optax.clip_by_global_norm(5.0), adam)
