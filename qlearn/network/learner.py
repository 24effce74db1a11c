"""Q-learning with a network, as one compiled loop.

A batch of games runs in parallel, each at a different stage, and a finished game restarts. Every
step makes one move in each game, and takes one gradient step on the positions before those moves.
The data is always fresh and covers all stages of the game, so the learner uses no replay buffer and
no target network.
"""

import dataclasses
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from bluffbox_common.compiling import BIT_OPERATIONS, NO_OPTIONS, XlaOptions, jit
from bluffbox_common.conditions import refuse_inactive
from bluffbox_common.errors import InputError, check_number, whole_number
from bluffbox_common.learner import Metrics
from bluffbox_common.muon import muon
from bluffbox_common.pytree_base import number, with_fields
from bluffbox_common.pytrees import static
from qlearn.game import engine
from qlearn.game.board import Board
from qlearn.game.notation import as_board
from qlearn.game.options import (
    DEFAULT_MODEL,
    EVEN_BOARD,
    MAX_GAMES,
    MAX_SIMULATIONS,
    MODELS,
    NETWORK_DEFAULTS,
)
from qlearn.network import architectures, backups, game_sources
from qlearn.network.architectures import Network
from qlearn.network.game_sources import GameSource
from qlearn.network.moves import Rewards
from qlearn.network.player import NetworkPlayer
from qlearn.players.base import Learned, Player
from qlearn.players.learner import QLearner, checked_opponent


class NetworkState(NamedTuple):
    """The training state of a `NetworkLearner`.

    Attributes:
        network: The Q-network.
        optimiser: The state of Muon, or of AdamW for a perceptron.
        free: [batch, L] The free lines of the games in progress.
        loss: [] A running mean of the squared TD error.
        games: [batch] The full states of those games. Only a fixed opponent needs them.
        forfeits: [] The number of illegal moves that the fixed opponent has made.
        waiting: The queued games of a graph network in self-play, as free lines
            [batch, QUEUE_LENGTH, L] and leads [batch, QUEUE_LENGTH]. See `game_sources`.
        members: [batch] Against a pool of opponents, the index of each game's opponent.
    """

    network: Network
    optimiser: optax.OptState
    free: Array
    loss: Array
    games: engine.State | None = None
    forfeits: Array | None = None
    waiting: tuple[Array, Array] | None = None
    members: Array | None = None


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NetworkLearner(QLearner):
    """A `Learner` for Q-learning with a network, by self-play or against a fixed opponent.

    `init` and `train` work under `jit` and `vmap`. Changing a float setting does not cause
    recompilation. A setting that is left at None takes the default for the chosen model.

    Attributes:
        board: The board.
        model: `graph`, a graph network that also sees the score, or the simpler `perceptron`.
        games: The number of games in the run. The learning rate decays to zero over these games.
        batch_size: The number of games that run in parallel.
        width: The number of units per layer, or per box in a graph network.
        depth: The number of hidden layers, or of message-passing rounds in a graph network.
        chain_features: Whether a graph network's input describes the chains, or only the lines. A
            chain is a sequence of boxes that each have exactly two free sides, and are joined by
            those sides.
        backups: The number of moves that get a TD target in each position. They are sampled mostly
            from the moves with the highest Q.
        opponent: A fixed player to train against, from both seats, instead of self-play. Given a
            list, the learner samples one opponent for each game.
        learning_rate: The initial learning rate.
        discount: The discount factor of the TD target. The player's tree search does not discount,
            so it agrees with the network only at the default of 1.
        temperature: The temperature of the softmax that chooses the move to play, among the moves
            that got a TD target. Its unit is one box.
        epsilon: The probability of playing a random move instead.
        box_reward: The reward for a box. The rewards for a win, a loss or a tie need the `graph`
            model, because it sees the score.
        loss_reward: The reward for a loss. By default it is minus `win_reward`.
    """

    board: Board = static(Board())
    model: str = static(DEFAULT_MODEL)
    games: int = static(20_000)
    batch_size: int = static(NETWORK_DEFAULTS["batch_size"])
    width: int | None = static(None)
    depth: int | None = static(None)
    chain_features: bool = static(NETWORK_DEFAULTS["chain_features"])
    backups: int = static(NETWORK_DEFAULTS["backups"])
    opponent: Player | Sequence[Player] | None = None
    learning_rate: float | None = number(None)
    discount: float = number(NETWORK_DEFAULTS["discount"])
    temperature: float = number(NETWORK_DEFAULTS["temperature"])
    epsilon: float = number(NETWORK_DEFAULTS["epsilon"])
    box_reward: float = number(NETWORK_DEFAULTS["box_reward"])
    win_reward: float | None = number(None)
    loss_reward: float | None = number(None)
    tie_reward: float = number(NETWORK_DEFAULTS["tie_reward"], EVEN_BOARD)
    axis: str | None = static(None, init=False, repr=False)  # set by a command with several devices

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"model must be {' or '.join(MODELS)}, not {self.model!r}")
        architectures.check_architecture(**self._architecture)
        for name, maximum in {"games": MAX_GAMES, "batch_size": 2**20}.items():
            whole_number(name, getattr(self, name), 1, maximum)
        whole_number("backups", self.backups, 2, 64)
        for name in ("learning_rate", "discount", "temperature", "epsilon"):
            check_number(name, self._setting(name), 0, 1e6 if name == "temperature" else 1)
        check_number("win_reward", self._setting("win_reward"), -1e6, 1e6)
        for name, reward in self._rewards._asdict().items():
            check_number(f"{name}_reward", reward, -1e6, 1e6)
            if self.model == "perceptron" and name != "box" and isinstance(reward, Real) and reward:
                raise InputError(
                    f"{name}_reward needs the graph model, because the perceptron does not see "
                    "the score"
                )
        board = as_board(self.board)
        vars(self).update(board=board, opponent=checked_opponent(board, self.opponent))
        refuse_inactive(self)

    @property
    def compiler_options(self) -> XlaOptions:  # type: ignore[override]
        """XLA's options for compiling the training loop on a CPU."""
        return BIT_OPERATIONS if self.model == "graph" else NO_OPTIONS

    def init(self, env: Any, key: Array, *, start: Learned | None = None) -> NetworkState:
        """Returns the initial state: a network, a new optimiser and new games.

        The network is random, or is copied from the player `start`. A graph network in `start` may
        have been trained on another board. Pass None as `env` if you will call `train`.
        """
        if start is not None and (
            not isinstance(start, NetworkPlayer)
            or architectures.architecture_of(start.network) != self._architecture
            or (start.board != self.board and self.model != "graph")
        ):
            raise InputError(
                f"start must be a {self.model} network for {self.board}, with "
                f"width={self._architecture['width']}, depth={self._architecture['depth']} and "
                f"chain_features={self.chain_features}"
            )
        source, (network_key, order_key) = self._source(env), jax.random.split(key)
        if start is None:
            network = _new_network(self.board, network_key, **self._architecture)
        else:
            network = architectures.on_board(start.network, self.board)
        return NetworkState(
            network=network,
            optimiser=self._optimiser(source).init(network),
            loss=jnp.float32(0),
            forfeits=jnp.int32(0) if self._opponents(env) else None,
            **source.start(order_key, self.batch_size)._asdict(),
        )

    def step(self, env: Any, state: NetworkState, key: Array) -> tuple[NetworkState, Metrics]:
        """Trains on one batch: enough gradient steps to play about `batch_size` whole games."""
        state = self._batch(self._source(env), state, key)
        return state, {"loss": state.loss}

    def agent(self, env: Any, state: NetworkState) -> Learned:
        """Returns the network as a player, without search."""
        self._check_forfeits(env, state.forfeits)
        return NetworkPlayer(
            self.board, state.network, 0, Rewards(*map(jnp.float32, self._rewards))
        )

    def player(self, state: NetworkState, simulations: int = 0) -> Learned:
        """Returns the network as a player, which runs a tree search if `simulations` is above 0."""
        simulations = whole_number("simulations", simulations, 0, MAX_SIMULATIONS)
        return with_fields(self.agent(None, state), simulations=simulations)

    def _batch(self, source: GameSource, state: NetworkState, key: Array) -> NetworkState:
        optimiser, axis = self._optimiser(source), self.axis
        shard_size = self.batch_size // (lax.axis_size(axis) if axis else 1)
        slots = jnp.arange(shard_size) + (shard_size * lax.axis_index(axis) if axis else 0)

        def one_step(step: Array, state: NetworkState) -> NetworkState:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, step), slots)

            def mean_error(network: Network) -> tuple[Array, game_sources.StepResult]:
                result = source.play(network, _games_of(state), keys)
                return result.errors.mean(), result

            (loss, result), gradient = jax.value_and_grad(mean_error, has_aux=True)(state.network)
            forfeits = result.forfeits
            if axis:
                loss, gradient = lax.pmean((loss, gradient), axis)
                forfeits = lax.psum(forfeits, axis)
            updates, optimiser_state = optimiser.update(gradient, state.optimiser, state.network)
            return NetworkState(
                network=optax.apply_updates(state.network, updates),
                optimiser=optimiser_state,
                loss=0.99 * state.loss + 0.01 * loss,
                forfeits=jax.tree.map(jnp.add, state.forfeits, forfeits),
                **result.after._asdict(),
            )

        def with_games(change: Callable[[Array], Array], state: NetworkState) -> NetworkState:
            return state._replace(**jax.tree.map(change, _games_of(state))._asdict())

        state = with_games(lambda x: x[slots], state) if axis else state
        state = lax.fori_loop(0, source.steps_per_game, one_step, state)
        return with_games(lambda x: lax.all_gather(x, axis, tiled=True), state) if axis else state

    def _setting(self, name: str) -> Any:
        """Returns a setting, or the model's default if it was left at None."""
        return MODELS[self.model][name] if (value := getattr(self, name)) is None else value

    @property
    def _architecture(self) -> dict[str, Any]:
        return {name: self._setting(name) for name in architectures.HYPERPARAMETERS}

    @property
    def _rewards(self) -> Rewards:
        win = self._setting("win_reward")
        loss = 0 - win if self.loss_reward is None else self.loss_reward
        return Rewards(box=self.box_reward, win=win, loss=loss, tie=self.tie_reward)

    def _source(self, env: Any = None) -> GameSource:
        settings = backups.StepSettings(
            self.backups, self.discount, self.temperature, self.epsilon, self._rewards
        )
        if opponents := self._opponents(env):
            return game_sources.FixedOpponentGames(self.board, settings, opponents)
        if self.model == "graph":
            return game_sources.QueuedSelfPlay(self.board, settings)
        return game_sources.AugmentedSelfPlay(self.board, settings)

    def _optimiser(self, source: GameSource) -> optax.GradientTransformation:
        steps, rate = self.batches * source.steps_per_game, self._setting("learning_rate")
        schedule = optax.warmup_cosine_decay_schedule(0, 1, min(steps // 10, 300), steps)
        make_optimiser = muon if self.model == "graph" else optax.adamw
        descent = make_optimiser(lambda step: rate * schedule(step), weight_decay=0.02)
        return optax.chain(optax.clip_by_global_norm(5.0), descent)


_new_network = jit(architectures.make, static=("board", *architectures.HYPERPARAMETERS))


def _games_of(state: NetworkState) -> game_sources.GamesInProgress:
    return game_sources.GamesInProgress(state.free, state.games, state.waiting, state.members)
