"""The rules of Dots and Boxes as pure functions of arrays, for one game. Callers add `vmap`.

The drawn lines and each player's boxes are bit sets, stored in 32-bit words. The module `bitsets`
has the operations on them. Shapes use L for the number of lines, and N for the number of boxes.
"""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_index
from bluffbox_common.pytrees import static
from bluffbox_common.states import Bits, PackedState, as_array, to_words, unpacked
from qlearn.game import bitsets, svg, text
from qlearn.game.bitsets import BitSet
from qlearn.game.board import Board

NOBODY = 2  # The owner of a complete box, if a saved position does not say who completed it.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class State(PackedState):
    """The state of one game. Create it with `init`.

    The pytree's leaves are a few bit-packed integers, and the fields below are decoded from them.
    `replace` can set any field except `legal_action_mask`, `rewards` and `scores`, which are
    derived from the others.

    Attributes:
        current_player: [] The player to move, 0 or 1.
        legal_action_mask: [L] The free lines. All false once the game is over.
        rewards: [2] Each player's reward for the last step: 1 for a win, -1 for a loss, else 0.
        terminated: [] Whether the game is over.
        illegal: [] Whether `current_player` ended the game with an illegal action.
        drawn: [W] The drawn lines, in W 32-bit words. Line i is bit i % 32 of word i // 32.
        scores: [2] The number of boxes that each player has won.
        owner: [rows, columns] The player who completed each box, or -1 if it is not complete. It is
            2 if a loaded position does not say who completed the box.
        board: The game's board. It is a static part of the pytree, and not an array.
    """

    FIELDS: ClassVar = (
        *("current_player", "legal_action_mask", "rewards", "terminated", "illegal"),
        *("drawn", "scores", "owner"),
    )
    DERIVED: ClassVar = "legal_action_mask", "rewards", "scores"

    status: Array
    lines: BitSet
    boxes: tuple[BitSet, BitSet]  # of each player
    board: Board = static()

    current_player = Bits(0, 1)
    illegal = Bits(1)
    terminated = Bits(2)
    just_ended = Bits(3)  # whether the last step ended the game, so that `rewards` applies

    @unpacked
    def legal_action_mask(self) -> Array:
        free = (jnp.where(self.terminated, 0, ~word) for word in self.lines)
        return as_array(tuple(free), 1, self.board.lines)

    @unpacked
    def rewards(self) -> Array:
        to_mover = jnp.where(self.illegal, -1, jnp.sign(lead(self))) * self.just_ended
        is_mover = self.current_player[..., None] == np.arange(2)
        return jnp.float32(jnp.where(is_mover, to_mover[..., None], -to_mover[..., None]))

    @unpacked
    def scores(self) -> Array:
        return jnp.stack(list(map(bitsets.count, self.boxes)), -1)

    @unpacked
    def drawn(self) -> Array:
        return jnp.stack(self.lines, -1)

    @drawn.setter  # type: ignore[no-redef]
    def drawn(self, drawn: ArrayLike) -> None:
        vars(self)["lines"] = jnp.unstack(jnp.asarray(drawn, jnp.uint32), axis=-1)

    @unpacked
    def owner(self) -> Array:
        sets = *self.boxes, bitsets.complete_boxes(self.board, self.lines)
        owner = jnp.select([as_array(s, 1, self.board.boxes) for s in sets], [0, 1, NOBODY], -1)
        return jnp.int8(owner).reshape(*self.status.shape, self.board.rows, self.board.columns)

    @owner.setter  # type: ignore[no-redef]
    def owner(self, owner: ArrayLike) -> None:
        vars(self)["boxes"] = _boxes_of_each(jnp.asarray(owner))

    def _svg_of_one(self) -> str:
        return svg.draw(self)

    def _text_of_one(self) -> str:
        return text.draw(self)


def init(board: Board) -> State:
    """Returns the empty board, with player 0 to move."""
    no_boxes = bitsets.empty(board.boxes)
    return State(
        status=jnp.uint32(0),
        lines=bitsets.empty(board.lines),
        boxes=(no_boxes, no_boxes),
        board=board,
    )


def step(board: Board, state: State, action: ArrayLike) -> State:
    """Draws line `action`, counted from 0. A player who completes a box moves again.

    Returns the next state. An illegal action sets `illegal` and ends the game, with a reward of -1
    for its player. A step in a finished game leaves the position unchanged, and gives zero rewards.

    Args:
        board: The board.
        state: The `State` of one game.
        action: [] The line.
    """
    if state.board != board:
        raise InputError(f"the state is from a {state.board} board, and not from {board}")
    return _step(state, as_index(action))


@jit
def _step(state: State, action: Array) -> State:
    board, mover, playing = state.board, state.current_player, ~state.terminated
    line = jnp.where(playing & (action < board.lines), action, -1)
    # Without a barrier, the compiler would recompute a value for each word that needs it.
    lines = lax.optimization_barrier(bitsets.with_member(state.lines, line))
    legal = bitsets.differ(lines, state.lines)
    boxes_won = lax.optimization_barrier(_new_boxes(board, state.lines, lines))

    def after_move(player: int) -> BitSet:
        gained = pytrees.where(mover == player, boxes_won, bitsets.empty(board.boxes))
        return tuple(map(jnp.bitwise_or, state.boxes[player], gained))

    is_over = ~legal | ~bitsets.differ(
        lines, bitsets.complement(board.lines, bitsets.empty(board.lines))
    )
    return state._replace(
        lines=lines,
        boxes=(after_move(0), after_move(1)),
        current_player=mover ^ (legal & ~bitsets.differ(boxes_won, bitsets.empty(board.boxes))),
        terminated=is_over,
        just_ended=playing & is_over,
        illegal=state.illegal | playing & ~legal,
    )


def after_lines(board: Board, lines: Array, count: ArrayLike, start: State | None = None) -> State:
    """Returns the state after the first `count` of `lines` [L], by default from the empty board."""
    start = init(board) if start is None else start
    return lax.fori_loop(0, count, lambda ply, state: step(board, state, lines[ply]), start)


def lead(state: State) -> Array:
    """Returns the lead: the score of the player to move, minus the other player's score."""
    first, second = map(bitsets.count, state.boxes)
    return jnp.where(state.current_player == 0, first - second, second - first)


def observation_tensor(board: Board, state: State, player: ArrayLike) -> Array:
    """Returns the observation of `player`, as a float32 vector of zeros and ones.

    Its parts, in order, are the drawn lines [L], the player's boxes [N], the opponent's boxes [N],
    and whether the player is to move [1].
    """
    player_boxes, opponent_boxes = pytrees.where(
        jnp.equal(player, 0), state.boxes, state.boxes[::-1]
    )
    to_move = jnp.uint32(state.current_player == player)
    # The parts are joined as bits and then unpacked, because XLA would concatenate arrays one
    # number at a time.
    parts = (
        (board.lines, state.lines),
        (board.boxes, player_boxes),
        (board.boxes, opponent_boxes),
        (1, (to_move,)),
    )
    bits = lax.optimization_barrier(bitsets.concatenate(*parts))
    return jnp.float32(as_array(bits, 1, board.lines + 2 * board.boxes + 1))


def draw_line(board: Board, drawn: BitSet, line: Array) -> tuple[BitSet, Array]:
    """Returns `drawn` with a free `line` added, and the number of boxes that it completes."""
    after = bitsets.with_member(drawn, line)
    return after, bitsets.count(_new_boxes(board, drawn, after))


def free_lines(board: Board, drawn: Array | np.ndarray) -> Array:
    """Unpacks `drawn` [..., W] into whether each line [..., L] is free."""
    return ~as_array(jnp.unstack(drawn, axis=-1), 1, board.lines)


def random_line(board: Board, drawn: BitSet, bits: Array) -> Array:
    """Returns the free line that 32 random `bits` pick."""
    return bitsets.sample_member(board.lines, bitsets.complement(board.lines, drawn), bits)


def pack_lines(board: Board, lines: ArrayLike | Sequence[int]) -> np.ndarray:
    """Returns the bit set [W] in which exactly the given `lines` are drawn."""
    return bitsets.from_members(board.lines, lines)


def gather(values: ArrayLike, index: ArrayLike) -> Array:
    """Returns values[index] without the handling of negative indices, which slows a hot loop."""
    return jnp.asarray(values).at[index].get(mode="clip", wrap_negative_indices=False)


def _new_boxes(board: Board, before: BitSet, after: BitSet) -> BitSet:
    return tuple(map(jnp.bitwise_xor, *(bitsets.complete_boxes(board, x) for x in (before, after))))


@jit
def _boxes_of_each(owner: Array) -> tuple[BitSet, BitSet]:
    by_box = jnp.unstack(lax.collapse(owner, -2), axis=-1)
    first, second = (to_words((box == player for box in by_box), 1) for player in (0, 1))
    return first, second
