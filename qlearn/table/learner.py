"""Self-play Q-learning of a table: play a batch of games, then learn from them."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import static
from qlearn.core import game
from qlearn.core.board import Board, box_sides, symmetries
from qlearn.core.options import ORDERS, UPDATES
from qlearn.table import exploration, layout
from qlearn.table.layout import Folding
from qlearn.table.update import Memory, QTable, learn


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
            raise InputError(f"update must be one of {UPDATES}, and order one of {ORDERS}")


def init(board: Board, fold: Folding | None = None) -> QTable:
    shape = layout.rows(board, fold), board.lines
    return QTable(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.int32))


def play(
    settings: Settings,
    table: QTable,
    fold: Folding | None,
    method: str,
    progress: Array,
    uniform: Array,
) -> Array:
    """Plays one game for each column of `uniform` [L, G], `progress` of the way into a phase.

    It returns only the positions [L + 1, G], as whatever else the loop carried would slow it down.
    With a folding, the board is turned before each move to match its row.
    """
    board = settings.board
    log_k = (1 - progress) * jnp.log(settings.k_start) + progress * jnp.log(settings.k_end)
    at_ply = np.array([math.comb(board.lines, ply) for ply in range(board.lines)])
    at_ply = -(-at_ply // (1 if fold is None else len(symmetries(board))))
    crowds = np.maximum(settings.batch_size // at_ply, 1).astype(np.int32)

    def choose(row: Array, drawn: Array, uniform: Array, crowd: Array) -> Array:
        if method == "random":
            return game.random_line(board, drawn[None], uniform)
        free = game.free_lines(board, drawn[None])
        if method == "least_visited":
            weights = exploration.least_visited(game.at(table.visits, row), free, crowd)
        elif method == "mitchell":
            weights = exploration.mitchell(game.at(table.q, row), free, log_k)
        else:
            weights = exploration.greedy(game.at(table.q, row), free)
        return exploration.pick(weights, uniform)

    def move(positions: Array, ply: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, drawn = layout.locate(fold, positions)
        lines = jax.vmap(choose, (0, 0, 0, None))(rows, drawn, *ply)
        return drawn | jnp.uint32(1) << lines.astype(jnp.uint32), positions

    last, before = lax.scan(move, jnp.zeros_like(uniform[0], jnp.uint32), (uniform, crowds))
    return jnp.concatenate([before, last[None]])


def remember(settings: Settings, fold: Folding | None, positions: Array) -> Memory:
    """Returns the players' memories of the games that went through `positions` [L + 1, G]."""
    rows, drawn = layout.locate(fold, positions)
    action = 31 - lax.clz(positions[1:] ^ drawn[:-1]).astype(jnp.int32)
    masks = [game.pack(settings.board, sides)[0] for sides in box_sides(settings.board)]
    complete = sum((positions & mask == mask for mask in masks), jnp.int32(0))
    boxes = complete[1:] - complete[:-1]
    player, lead = [jnp.zeros_like(boxes[0])], jnp.int32(0)  # The mover's boxes less the other's.
    for won in boxes:
        player.append(player[-1] ^ (won == 0))
        lead = jnp.where(won > 0, lead + won, -lead)
    result = jnp.where(lead > 0, settings.win_reward, settings.loss_reward)
    result = jnp.where(lead == 0, settings.tie_reward, result)
    reward = jnp.float32(settings.box_reward * boxes).at[-1].add(result)
    return Memory(jnp.stack(player[:-1]), rows[:-1], action, rows[1:], drawn[1:], reward, boxes > 0)


@functools.partial(jax.jit, static_argnames="axis", donate_argnames="table")
def train(
    settings: Settings,
    table: QTable,
    fold: Folding | None,
    key: Array,
    start: int,
    stop: int,
    axis: str | None = None,
) -> QTable:
    """Runs batches `start` to `stop`. It reuses the memory of `table`, so keep only the result.

    Inside `jax.shard_map`, `axis` shares the play among devices that each hold the whole table.
    """
    board, size = settings.board, settings.batch_size
    methods, shares = zip(*settings.schedule, strict=True)
    edges = (np.cumsum([0, *shares]) / sum(shares)).astype(np.float32)
    plays = [functools.partial(play, settings, method=method) for method in methods]
    branches = [lambda t, p, u, f=f: f(t, fold, progress=p, uniform=u) for f in plays]

    def one_batch(number: Array, table: QTable) -> QTable:
        done = number * size / jnp.float32(settings.games)
        phase = jnp.sum(done >= edges[1:-1])
        progress = (done - jnp.asarray(edges)[phase]) / jnp.diff(edges)[phase]
        uniform = jax.random.uniform(jax.random.fold_in(key, number), (board.lines, size), "f4")
        if axis:
            uniform = uniform.reshape(board.lines, lax.axis_size(axis), -1)[:, lax.axis_index(axis)]
        positions = lax.switch(phase, branches, table, progress, uniform)
        if axis:
            positions = lax.all_gather(positions, axis, axis=1, tiled=True)
        memory = remember(settings, fold, positions)
        counted = number * size + jnp.arange(size) < settings.games
        rates = settings.learning_rate, settings.discount
        return learn(board, table, memory, counted, *rates, settings.update, settings.order)

    return lax.fori_loop(start, stop, one_batch, table)
