"""Q-learning of a network, as one compiled loop.

A batch of games runs side by side, each at a different stage, and a finished game starts again.
Every step makes one move in each and one gradient step on the positions that they were in. The
data is always fresh and spans the whole game, so there is no replay buffer or target network.
"""

import dataclasses
import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from bluffbox_common import defaults, pytrees
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.muon import muon
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.core.defaults import MODELS, NETWORK, PYTHON_GAMES, PYTHON_MODEL
from qlearn.core.notation import as_board
from qlearn.core.options import MAX_GAMES, MAX_SIMULATIONS
from qlearn.network import backups, kinds, practice
from qlearn.network.kinds import Network
from qlearn.network.moves import Rewards
from qlearn.network.player import NetworkPlayer
from qlearn.players.base import Learned, Player
from qlearn.players.training import check_forfeits, checked_opponent

_SUITABLE: Any = None  # A default that depends on the model.


class NetworkState(NamedTuple):
    """What a network learner carries from step to step.

    Attributes:
        network: The Q-network.
        optimiser: The state of Muon, or of AdamW for a perceptron.
        free: [batch, L] The free lines of the games under way.
        loss: [] A running mean of the squared error.
        games: [batch] Against a fixed opponent, those games in full, as it needs to see them.
        forfeits: [] The illegal moves that it has made.
        waiting: A graph network's games in self-play, as free lines [batch, QUEUE, L] and leads
            [batch, QUEUE].
    """

    network: Network
    optimiser: optax.OptState
    free: Array
    loss: Array
    games: game.State | None = None
    forfeits: Array | None = None
    waiting: tuple[Array, Array] | None = None


@pytrees.register
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NetworkLearner:
    """Q-learning of a network, by self-play or against a fixed opponent.

    `init` and `train` work under `jit` and `vmap`, and changing a float does not recompile. A
    setting left at None takes the value that suits the model.

    Attributes:
        board: The board.
        model: `perceptron`, or the stronger `graph`, which also sees the score.
        games: The length of the run, over which the learning rate falls to zero.
        batch_size: The games that run side by side.
        width: The units in a layer, or for each box of a graph.
        depth: The hidden layers, or a graph's rounds of messages.
        chain_features: Whether a graph is shown the chains, or only the lines.
        backups: The moves that get a target in each position, drawn mostly from the best.
        opponent: A fixed player to train against, from both seats, in place of self-play.
        temperature: The noise, in boxes, on the choice of the move to play among the backups.
        epsilon: The chance of playing a random move instead.
        box_reward: The reward for a box. Those for the result need a model that sees the score.
    """

    board: Board = static(Board())
    model: str = static(PYTHON_MODEL)
    games: int = static(PYTHON_GAMES)
    batch_size: int = static(_SUITABLE)
    width: int = static(_SUITABLE)
    depth: int = static(_SUITABLE)
    chain_features: bool = static(NETWORK["chain_features"])
    backups: int = static(NETWORK["backups"])
    opponent: Player | None = None
    learning_rate: float = _SUITABLE
    discount: float = NETWORK["discount"]
    temperature: float = NETWORK["temperature"]
    epsilon: float = NETWORK["epsilon"]
    box_reward: float = NETWORK["box_reward"]
    win_reward: float = _SUITABLE
    loss_reward: float = _SUITABLE
    tie_reward: float = NETWORK["tie_reward"]
    _filled: defaults.Filled = defaults.filled()

    def __post_init__(self) -> None:
        defaults.fill(self, **MODELS.get(self.model, {}))
        kinds.check_shape(**kinds.shape_of(self))
        for name, most in {"games": MAX_GAMES, "batch_size": 2**20}.items():
            whole_number(name, getattr(self, name), 1, most)
        whole_number("backups", self.backups, 2, 64)
        for name in ("learning_rate", "discount", "temperature", "epsilon"):
            check_number(name, getattr(self, name), 0, 1e6 if name == "temperature" else 1)
        for name, reward in self._rewards._asdict().items():
            check_number(f"{name}_reward", reward, -1e6, 1e6)
            if self.model == "perceptron" and name != "box" and isinstance(reward, Real) and reward:
                raise InputError(f"{name}_reward needs the model graph, which sees the score")
        board = as_board(self.board)
        vars(self).update(board=board, opponent=checked_opponent(board, self.opponent))

    @property
    def batches(self) -> int:
        """The batches of games in the whole run."""
        return -(-self.games // self.batch_size)

    @jax.jit
    def init(self, key: Array, start: Learned | None = None) -> NetworkState:
        """Returns a random network, or a trained one, with a new optimiser and new games.

        A graph network may have been trained on another board.
        """
        board, (network_key, order_key) = self.board, jax.random.split(key)
        network = kinds.make(board, network_key, **kinds.shape_of(self))
        if start is not None:
            if (
                not isinstance(start, NetworkPlayer)
                or kinds.shape_of(start.network) != kinds.shape_of(self)
                or (start.board != board and self.model != "graph")
            ):
                raise InputError(
                    f"start must be a {self.model} network for {board}, {self.width} wide and "
                    f"{self.depth} deep"
                )
            network = kinds.on_board(start.network, board)
        return NetworkState(
            network=network,
            optimiser=self._optimiser().init(network),
            loss=jnp.float32(0),
            forfeits=None if self.opponent is None else jnp.int32(0),
            **self._practice().start(order_key, self.batch_size)._asdict(),
        )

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

    @functools.partial(jit, static_argnames="axis")
    def _train(
        self, state: NetworkState, key: Array, start: int, stop: int, axis: str | None
    ) -> NetworkState:
        optimiser, source = self._optimiser(), self._practice()
        share = self.batch_size // (lax.axis_size(axis) if axis else 1)
        slots = jnp.arange(share) + (share * lax.axis_index(axis) if axis else 0)

        def one_step(number: Array, state: NetworkState) -> NetworkState:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, number), slots)

            def mean_error(network: Network) -> tuple[Array, practice.Played]:
                played = source.play(network, _games_of(state), keys)
                return played.errors.mean(), played

            (loss, played), gradient = jax.value_and_grad(mean_error, has_aux=True)(state.network)
            forfeits = played.forfeits
            if axis:
                loss, gradient = lax.pmean((loss, gradient), axis)
                forfeits = lax.psum(forfeits, axis)
            updates, moments = optimiser.update(gradient, state.optimiser, state.network)
            return NetworkState(
                network=optax.apply_updates(state.network, updates),
                optimiser=moments,
                loss=0.99 * state.loss + 0.01 * loss,
                forfeits=jax.tree.map(jnp.add, state.forfeits, forfeits),
                **played.after._asdict(),
            )

        def with_games(change: Callable[[Array], Array], state: NetworkState) -> NetworkState:
            return state._replace(**jax.tree.map(change, _games_of(state))._asdict())

        steps, state = source.steps_per_game, with_games(lambda x: x[slots], state)
        state = lax.fori_loop(start * steps, stop * steps, one_step, state)
        return with_games(lambda x: lax.all_gather(x, axis, tiled=True), state) if axis else state

    def player(self, state: NetworkState, simulations: int = 0) -> Learned:
        """Returns the network as a player, which searches first if it has `simulations`."""
        check_forfeits(self.opponent, state.forfeits)
        simulations = whole_number("simulations", simulations, 0, MAX_SIMULATIONS)
        rewards = Rewards(*map(jnp.float32, self._rewards))
        return NetworkPlayer(self.board, state.network, simulations, rewards)

    @property
    def _rewards(self) -> Rewards:
        return Rewards(self.box_reward, self.win_reward, self.loss_reward, self.tie_reward)

    def _practice(self) -> practice.Practice:
        habits = backups.Habits(
            self.backups, self.discount, self.temperature, self.epsilon, self._rewards
        )
        if self.opponent is not None:
            return practice.Opposed(self.board, habits, self.opponent)
        if self.model == "graph":
            return practice.QueuedSelfPlay(self.board, habits)
        return practice.TurnedSelfPlay(self.board, habits)

    def _optimiser(self) -> optax.GradientTransformation:
        steps = self.batches * self._practice().steps_per_game
        shape = optax.warmup_cosine_decay_schedule(0, 1, min(steps // 10, 300), steps)
        kind = muon if self.model == "graph" else optax.adamw
        descent = kind(lambda step: self.learning_rate * shape(step), weight_decay=0.02)
        return optax.chain(optax.clip_by_global_norm(5.0), descent)


def _games_of(state: NetworkState) -> practice.Games:
    return practice.Games(state.free, state.games, state.waiting)
