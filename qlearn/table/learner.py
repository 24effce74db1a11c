"""Self-play Q-learning of a table: play a batch of games, then learn from them."""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qlearn import game
from qlearn.board import Board, symmetries
from qlearn.options import ORDERS, UPDATES
from qlearn.pytrees import static
from qlearn.table import exploration, layout
from qlearn.table.layout import Folding
from qlearn.table.update import Memory, Table, learn


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What a training run depends on, beside its key. Changing a number does not recompile.

    Attributes:
        k_start: Mitchell's k at the start of its phase. It grows geometrically to `k_end`.
        win_reward: With `loss_reward` and `tie_reward`, what the game's last move earns its player.
    """

    board: Board = static()
    batch_size: int = static(256)
    schedule: exploration.Schedule = static(exploration.DEFAULT_SCHEDULE)
    update: str = static("negamax")
    order: str = static("reverse")
    games: int = 1_000_000
    learning_rate: float = 0.2
    discount: float = 0.8
    box_reward: float = 1.0
    win_reward: float = 2.0
    loss_reward: float = -2.0
    tie_reward: float = 0.0
    k_start: float = 1.0
    k_end: float = 100.0

    def __post_init__(self) -> None:
        layout.check_size(self.board)
        if self.update not in UPDATES or self.order not in ORDERS:
            raise ValueError(f"update must be one of {UPDATES}, and order one of {ORDERS}")


class _Position(NamedTuple):
    """One game. With a folding, the board is turned after each move to match its row."""

    row: Array
    drawn: Array
    player: Array
    lead: Array  # the mover's boxes less the other's


def init(board: Board, fold: Folding | None = None) -> Table:
    shape = layout.rows(board, fold), board.lines
    return Table(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.int32))


def play(
    settings: Settings,
    table: Table,
    fold: Folding | None,
    method: str,
    progress: Array,
    uniform: Array,
) -> Memory:
    """Plays one game for each column of `uniform` [L, G], `progress` of the way into a phase."""
    board = settings.board
    log_k = (1 - progress) * jnp.log(settings.k_start) + progress * jnp.log(settings.k_end)
    positions = np.array([math.comb(board.lines, ply) for ply in range(board.lines)])
    positions = -(-positions // (1 if fold is None else len(symmetries(board))))
    crowds = np.maximum(settings.batch_size // positions, 1).astype(np.int32)

    def choose(at: _Position, uniform: Array, crowd: Array) -> Array:
        if method == "random":
            return game.random_line(board, at.drawn[None], uniform)
        free = game.free_lines(board, at.drawn[None])
        if method == "least_visited":
            weights = exploration.least_visited(table.visits[at.row], free, crowd)
        elif method == "mitchell":
            weights = exploration.mitchell(table.q[at.row], free, log_k)
        else:
            weights = exploration.greedy(table.q[at.row], free)
        return exploration.pick(weights, uniform)

    def move(at: _Position, uniform: Array, crowd: Array) -> tuple[_Position, Memory]:
        action = choose(at, uniform, crowd)
        after, boxes = game.draw_line(board, at.drawn[None], action)
        row, drawn = layout.locate(fold, after[0])
        lead, again = at.lead + boxes, boxes > 0
        result = jnp.where(lead > 0, settings.win_reward, settings.loss_reward)
        result = jnp.where(lead == 0, settings.tie_reward, result)
        reward = settings.box_reward * boxes + result * (drawn == (1 << board.lines) - 1)
        memory = Memory(at.player, at.row, action, row, drawn, jnp.float32(reward), again)
        return _Position(row, drawn, at.player ^ ~again, jnp.where(again, lead, -lead)), memory

    zero = jnp.zeros_like(uniform[0], jnp.int32)
    start = _Position(zero, zero.astype(jnp.uint32), zero, zero)
    moves = jax.vmap(move, (0, 0, None))
    return lax.scan(lambda at, ply: moves(at, *ply), start, (uniform, crowds))[1]


@functools.partial(jax.jit, static_argnames="axis", donate_argnames="table")
def train(
    settings: Settings,
    table: Table,
    fold: Folding | None,
    key: Array,
    start: int,
    stop: int,
    axis: str | None = None,
) -> Table:
    """Runs batches `start` to `stop`. It reuses the memory of `table`, so keep only the result.

    Inside `jax.shard_map`, `axis` shares the play among devices that each hold the whole table.
    """
    board, size = settings.board, settings.batch_size
    methods, shares = zip(*settings.schedule, strict=True)
    edges = (np.cumsum([0, *shares]) / sum(shares)).astype(np.float32)
    plays = [functools.partial(play, settings, method=method) for method in methods]
    branches = [lambda t, p, u, f=f: f(t, fold, progress=p, uniform=u) for f in plays]

    def one_batch(number: Array, table: Table) -> Table:
        done = number * size / jnp.float32(settings.games)
        phase = jnp.sum(done >= edges[1:-1])
        progress = (done - jnp.asarray(edges)[phase]) / jnp.diff(edges)[phase]
        uniform = jax.random.uniform(jax.random.fold_in(key, number), (board.lines, size), "f4")
        if axis:
            uniform = uniform.reshape(board.lines, lax.axis_size(axis), -1)[:, lax.axis_index(axis)]
        memory = lax.switch(phase, branches, table, progress, uniform)
        if axis:
            memory = lax.all_gather(memory, axis, axis=1, tiled=True)
        counted = number * size + jnp.arange(size) < settings.games
        rates = settings.learning_rate, settings.discount
        return learn(board, table, memory, counted, *rates, settings.update, settings.order)

    return lax.fori_loop(start, stop, one_batch, table)
