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

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.core.notation import as_board
from qlearn.core.options import MAX_GAMES, MAX_SIMULATIONS, MODELS
from qlearn.network import backups, kinds
from qlearn.network.kinds import Network
from qlearn.network.moves import Rewards
from qlearn.network.player import NetworkPlayer
from qlearn.players.base import Learned, Player
from qlearn.players.training import check_forfeits, checked_opponent

QUEUE = 16
_SUITABLE: Any = None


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
            [batch, QUEUE]. They take turns, so that one step does not resemble the last.
    """

    network: Network
    optimiser: optax.OptState
    free: Array
    loss: Array
    games: Any = None
    forfeits: Any = None
    waiting: Any = None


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
    model: str = static("perceptron")
    games: int = static(20_000)
    batch_size: int = static(_SUITABLE)
    width: int = static(_SUITABLE)
    depth: int = static(_SUITABLE)
    chain_features: bool = static(True)
    backups: int = static(4)
    opponent: Player | None = None
    learning_rate: float = _SUITABLE
    discount: float = 1.0
    temperature: float = 0.3
    epsilon: float = 0.05
    box_reward: float = 1.0
    win_reward: float = _SUITABLE
    loss_reward: float = _SUITABLE
    tie_reward: float = 0.0

    def __post_init__(self) -> None:
        usual = MODELS.get(self.model, {})
        vars(self).update({name: usual[name] for name in usual if getattr(self, name) is None})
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
        queued = self.model == "graph" and self.opponent is None
        count = self.batch_size * (QUEUE if queued else 1)
        order = jnp.argsort(jax.random.uniform(order_key, (count, board.lines)))
        stages = jnp.arange(count) % board.lines
        free = order >= stages[:, None]
        state = NetworkState(network, self._optimiser().init(network), free, jnp.float32(0))
        if queued:
            free = free.reshape(self.batch_size, QUEUE, -1)
            return state._replace(free=free[:, 0], waiting=(free, jnp.zeros(free.shape[:2], "i4")))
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

        def one_step(number: Array, state: NetworkState) -> NetworkState:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, number), slots)
            play = jax.value_and_grad(self._play, has_aux=True)
            (loss, state), gradient = play(state.network, state, keys, axis)
            if axis:
                loss, gradient = lax.pmean((loss, gradient), axis)
            updates, moments = optimiser.update(gradient, state.optimiser, state.network)
            network = optax.apply_updates(state.network, updates)
            return state._replace(
                network=network, optimiser=moments, loss=0.99 * state.loss + 0.01 * loss
            )

        def with_games(change: Callable[[Array], Array], state: NetworkState) -> NetworkState:
            games = {name: getattr(state, name) for name in ("free", "games", "waiting")}
            return state._replace(**jax.tree.map(change, games))

        steps, state = self._steps_per_batch(), with_games(lambda x: x[slots], state)
        state = lax.fori_loop(start * steps, stop * steps, one_step, state)
        return with_games(lambda x: lax.all_gather(x, axis, tiled=True), state) if axis else state

    def _play(
        self, network: Network, state: NetworkState, keys: Array, axis: str | None
    ) -> tuple[Array, NetworkState]:
        """Makes one move in each game, and returns the mean squared error of the `network`."""
        habits = backups.Habits(
            self.backups, self.discount, self.temperature, self.epsilon, self._rewards
        )
        frozen = lax.stop_gradient(network)
        if self.opponent is not None:
            q = network.of_many(state.free, jax.vmap(game.lead)(state.games))
            oppose = functools.partial(backups.against, self.opponent, habits, frozen)
            errors, games, forfeits = jax.vmap(oppose)(q, state.games, keys)
            forfeits = state.forfeits + (lax.psum(forfeits.sum(), axis) if axis else forfeits.sum())
            return errors.mean(), state._replace(
                free=games.legal_action_mask, games=games, forfeits=forfeits
            )
        leads = state.waiting[1][:, 0] if state.waiting else jnp.zeros(len(keys), jnp.int32)
        play, q = (
            functools.partial(backups.self_play, habits, frozen),
            network.of_many(state.free, leads),
        )
        errors, *after = jax.vmap(play)(q, state.free, leads, keys)
        if not state.waiting:
            return errors.mean(), state._replace(free=after[0])
        waiting = tuple(
            jnp.append(queue[:, 1:], last[:, None], 1)
            for queue, last in zip(state.waiting, after, strict=True)
        )
        return errors.mean(), state._replace(free=waiting[0][:, 0], waiting=waiting)

    def player(self, state: NetworkState, simulations: int = 0) -> Learned:
        """Returns the network as a player, which searches first if it has `simulations`."""
        check_forfeits(self.opponent, state.forfeits)
        simulations = whole_number("simulations", simulations, 0, MAX_SIMULATIONS)
        rewards = Rewards(*map(jnp.float32, self._rewards))
        return NetworkPlayer(self.board, state.network, simulations, rewards)

    @property
    def _rewards(self) -> Rewards:
        return Rewards(self.box_reward, self.win_reward, self.loss_reward, self.tie_reward)

    def _steps_per_batch(self) -> int:
        return self.board.lines if self.opponent is None else -(-self.board.lines // 2)

    def _optimiser(self) -> optax.GradientTransformation:
        steps = self.batches * self._steps_per_batch()
        shape = optax.warmup_cosine_decay_schedule(0, 1, min(steps // 10, 300), steps)
        kind = optax.contrib.muon if self.model == "graph" else optax.adamw
        descent = kind(lambda step: self.learning_rate * shape(step), weight_decay=0.02)
        return optax.chain(optax.clip_by_global_norm(5.0), descent)
