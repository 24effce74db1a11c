"""A learner as `boxes_train` drives it: over the devices, and measured along the way."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

import qlearn
from bluffbox_common.compiling import BIT_OPERATIONS, ONE_LONG_LOOP, UNTUNED
from bluffbox_common.errors import InputError
from experiments.boxes import judging, players
from experiments.boxes.settling import resolved
from experiments.boxes_train import Config
from experiments.flags.config import about, absolute
from experiments.runs import compiling, devices
from qlearn.players.base import Learned, Player
from qlearn.players.opponents import ChainsPlayer
from qlearn.table.player import TablePlayer

CURVE_POINTS, CURVE_GAMES, CURVE_POSITIONS = 20, 256, 2**13
# A TableLearner and its QTable, or a NetworkLearner and its state, which are slow to import.
Learner = Any
State = Any


class Training:
    """Settles a run's flags, and loads the players that they name."""

    def __init__(self, given: Config):
        self.start: Learned | None = None
        if given.start is not None:
            with about("start"):
                self.start = qlearn.load_player(given.start, 0)
            given = _inheriting(given, self.start)
        config, opponent = resolved(given), None
        if config.opponent is not None:
            if len(players.pool(config.opponent)) > 1:
                raise InputError(
                    f"--opponent: a {config.learner} trains against one player; a pool is for your "
                    "own qlearn.Learner"
                )
            searches = config.opponent_simulations or 0
            opponent = players.load(
                "opponent", config.opponent, players.board_of(config.board), searches
            )
            self.opponent_name = players.public_name(config.opponent, opponent)
            config = dataclasses.replace(config, opponent=players.anchored(config.opponent))
        elif config.opponent_simulations is not None:
            raise InputError("--opponent_simulations needs --opponent")
        self.config, self.is_table = config, config.learner == "table"
        kind: Learner = qlearn.TableLearner if self.is_table else qlearn.NetworkLearner
        names = (field.name for field in dataclasses.fields(kind))
        values = {n: value for n in names if (value := getattr(config, n, None)) is not None}
        with about("update" if self.is_table else "model"):  # All else has been checked.
            self.learner = kind(**values | {"opponent": opponent})
        self.board = self.learner.board

    @property
    def games_per_chunk(self) -> int:
        opponent = self.learner.opponent
        usual = 2**18 if self.is_table else 2**16 // self.board.lines
        return usual if opponent is None else 1 if opponent.is_slow else usual // 16

    @property
    def measures(self) -> list[str]:
        """The names of what `measure` returns."""
        if self.is_table:
            names = ["optimal_move_rate", "state_coverage"]
            if self._small:
                names += ["worst_case_first", "worst_case_second"]
        else:
            names = ["win_rate_against_chains", "loss"]
            if judging.can_judge(self.board):
                names.append("optimal_move_rate")
        if self.learner.opponent is not None:
            names.append("win_rate_against_opponent")
        return names

    def init(self) -> State:
        key = None if self.is_table else _keys(self.config.seed)[0]
        return self.learner.init(key, self.start)

    def advance(self, state: State, start: int, stop: int) -> State:
        tunings = {"perceptron": UNTUNED, "graph": BIT_OPERATIONS}
        tuning = ONE_LONG_LOOP if self.is_table else tunings[self.learner.model]
        train = devices.in_step(_train, self.config.devices, tuning)
        with compiling.blaming(self._own_code()):
            return train(state, self.learner, np.uint32(self.config.seed), start, stop)

    def measure(self, state: State) -> list[float]:
        player, seed = self.learner.player(state), self.config.seed
        if self.is_table:
            if callable(self.learner.update) and not jnp.isfinite(state.q).all():
                raise InputError(f"--update={self.config.update} gave a target that is not finite")
            rate = judging.optimal_move_rate(player, judging.QUICK_POSITIONS)
            margins = judging.worst_case_margins(player) if self._small else ()
            found = [rate, self.facts(state)["state_coverage"], *margins]
        else:
            if not np.isfinite(state.loss):
                raise InputError("training diverged; lower --learning_rate")
            found = [curve_wins(player, ChainsPlayer(self.board), seed), float(state.loss)]
            if judging.can_judge(self.board):
                found.append(judging.optimal_move_rate(player, CURVE_POSITIONS))
        opponent = self.learner.opponent
        return found if opponent is None else [*found, curve_wins(player, opponent, seed)]

    def facts(self, state: State) -> dict[str, float]:
        """Coverage is the share of the rows, all but the full board, in which a table has moved."""
        if self.is_table:
            return {"state_coverage": int(_visited(state.visits)) / (state.visits.shape[-2] - 1)}
        return {"loss": float(state.loss)}

    @property
    def _small(self) -> bool:
        return 2**self.board.lines <= judging.QUICK_POSITIONS

    def _own_code(self) -> Iterator[str]:
        if self.is_table and callable(self.learner.update):
            yield f"--update={self.config.update}"
        if self.is_table and any(callable(method) for method, _ in self.learner.exploration):
            yield f"--exploration={self.config.exploration}"
        yield from players.own_code("opponent", self.config.opponent)


def curve_wins(player: Player, opponent: Player, seed: int, name: str = "the learner") -> float:
    """Returns the share of the curve's games that `player`, who has that `name`, wins."""
    games = np.arange(CURVE_GAMES)
    ends, _ = qlearn.play_games(player, opponent, _keys(seed)[2], games)
    if len(faults := np.flatnonzero(ends.illegal)):
        if ends.current_player[faults[0]] == faults[0] % 2:
            raise InputError(f"{name} {player.failure()}")
        raise InputError(f"the opponent {opponent.failure()}")
    return float(np.mean(np.asarray(ends.rewards)[games, games % 2] > 0))


def _inheriting(given: Config, start: Learned) -> Config:
    """Returns the flags with the board and shape of `start`, which they may not contradict."""
    shape: dict[str, Any] = {"board": str(start.board)}
    if isinstance(start, TablePlayer):
        shape |= {"learner": "table", "symmetries": start.fold is not None}
    else:
        from qlearn.network.kinds import shape_of  # A table can do without equinox.
        from qlearn.network.player import NetworkPlayer

        assert isinstance(start, NetworkPlayer)
        shape |= {"learner": "network", **shape_of(start.network)}
    if given.board is not None:
        given = dataclasses.replace(given, board=str(players.board_of(given.board)))
        if shape.get("model") == "graph":
            shape["board"] = given.board
    for name, value in shape.items():
        if getattr(given, name) not in (None, value):
            raise InputError(
                f"--{name}={getattr(given, name)} conflicts with --start, which has {value}"
            )
    return dataclasses.replace(given, start=absolute(str(given.start)), **shape)


def _keys(seed: ArrayLike) -> jax.Array:
    """Returns the keys of a network's first weights, of its play, and of the curve's games."""
    return jax.random.split(jax.random.key(seed), 3)


def _train(state: State, learner: Learner, seed: ArrayLike, *span: int, axis: str | None) -> State:
    key = jax.random.key(seed) if isinstance(learner, qlearn.TableLearner) else _keys(seed)[1]
    return learner.train(state, key, *span, axis=axis)


@jax.jit
def _visited(visits: jax.Array) -> jax.Array:
    return jnp.sum(visits.max(-1).reshape(-1, visits.shape[-2]).max(0) > 0)
