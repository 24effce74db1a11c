"""The Q-learning update at the end of a batch of games:

    Q(s, a) ← Q(s, a) + LR · (target - Q(s, a))

`targets` has the targets, of which the default is r ± DR · max Q(s′, ·). `merging` applies the
update when several games hit one entry. Shapes use G for the games of a batch.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common.errors import InputError
from qlearn.core import game
from qlearn.core.board import Board
from qlearn.table import merging
from qlearn.table.targets import Target, Transition, negamax


class QTable(NamedTuple):
    """What a table learner knows.

    Attributes:
        q: [rows, L] Q as float32, or [2, rows, L] for double Q-learning.
        visits: The updates of each entry, as int32.
        forfeits: [] The games that a fixed opponent ended with an illegal move, if there is one.
    """

    q: Array
    visits: Array
    forfeits: Array | None = None


class Memory(NamedTuple):
    """Both players' memories of G games. Every field is [L, G], by ply and game.

    Attributes:
        player: Whose move, and so whose memory, it is.
        state: The row of the position.
        action: The line drawn.
        next_state: The row of the position that follows.
        next_drawn: That position's lines, as the row holds them.
        next_action: The line drawn there.
        reward: What the move earned its player.
        sign: As in `Transition`.
        side: Which of double Q-learning's two tables the move updates, and else 0.
    """

    player: Array
    state: Array
    action: Array
    next_state: Array
    next_drawn: Array
    next_action: Array
    reward: Array
    sign: Array
    side: Array


def learn(
    board: Board,
    table: QTable,
    memory: Memory,
    counted: Array,
    learning_rate: float,
    discount: float,
    target: Target = negamax,
    order: str = "reverse",
) -> QTable:
    """Returns the table after the `counted` games [G] or moves [L, G], taken one ply at a time.

    Every move adds a line, so the plies touch different rows, and going through them backward is
    each game's reverse-chronological update. No work grows with the table.
    """
    chex.assert_shape(list(memory), (board.lines, counted.shape[-1]))
    chex.assert_shape([table.q, table.visits], (..., None, board.lines))
    second = table.q.shape[1] if table.q.ndim == 3 else 0  # The first row of the second table.

    def targets(q: Array, moves: Memory) -> Array:
        def next_q(side: Array) -> Array:
            return game.at(q.reshape(-1, board.lines), moves.next_state + second * side)

        transitions = Transition(
            reward=moves.reward,
            discount=jnp.full(len(moves.reward), discount, jnp.float32),
            sign=moves.sign,
            next_q=next_q(moves.side),
            other_q=next_q(1 - moves.side),
            next_free=game.free_lines(board, moves.next_drawn[:, None]),
            next_action=moves.next_action,
        )
        found = jnp.asarray(jax.vmap(target)(transitions), jnp.float32)
        if found.shape != moves.reward.shape:
            raise InputError(
                f"a target must be one number, not an array of shape {found.shape[1:]}"
            )
        return found

    entries = (memory.state + second * memory.side) * board.lines + memory.action  # when flattened
    updates = merging.Updates(entries, counted, memory, targets, reverse=order == "reverse")
    given = table.q.ravel(), table.visits.ravel(), updates, learning_rate
    q, visits = jax.lax.platform_dependent(
        cpu=lambda: merging.by_counting(*given), default=lambda: merging.by_sorting(*given)
    )
    return table._replace(q=q.reshape(table.q.shape), visits=visits.reshape(table.q.shape))
