"""The fixed opponents. Each breaks its ties at random."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from bluffbox_common import streams
from bluffbox_common.errors import InputError
from qlearn.game import chains, engine
from qlearn.game.board import Board, box_sides, line_boxes
from qlearn.players.base import Player, argmax_random_ties
from qlearn.solver.solution import MAX_LINES, solve


@dataclasses.dataclass(frozen=True, eq=False)
class RandomPlayer(Player):
    """Draws a uniformly random free line."""

    sums_floats = False

    def act(self, state: engine.State, key: Array) -> Array:
        return engine.random_line(self.board, state.lines, streams.bits(key))


@dataclasses.dataclass(frozen=True, eq=False)
class GreedyPlayer(Player):
    """Takes a box if it can, and otherwise avoids drawing the third side of one."""

    sums_floats = False

    def act(self, state: engine.State, key: Array) -> Array:
        free = state.legal_action_mask
        sides_left = jnp.append(free[box_sides(self.board)].sum(1), 0)[line_boxes(self.board)]
        scores = jnp.where(jnp.any(sides_left == 1, 1), 2, jnp.all(sides_left != 2, 1))
        return argmax_random_ties(key, scores, free)


@dataclasses.dataclass(frozen=True, eq=False)
class ChainsPlayer(Player):
    """A greedy player that also uses the standard strategy for chains (see `game.chains`).

    When it must give boxes away, it opens the shortest chain. It also sacrifices boxes to keep
    control, which means forcing the opponent to open the long chains. To do so, it declines the
    last two boxes of a chain, or the last four of a loop. It declines only if the opponent must
    then open a long chain, and the remaining boxes are worth the sacrifice.
    """

    sums_floats = False

    def act(self, state: engine.State, key: Array) -> Array:
        free = state.legal_action_mask
        sides, end_distance, end, length, _ = chains.find_chains(self.board, free)
        open_ends = jnp.sum(end == chains.CAPTURABLE, 1)
        takes = free & jnp.any((end == chains.CAPTURABLE) & (end_distance == 0), 1)
        closed = free & (open_ends == 0)
        declinable = free & (open_ends > 0) & (length == open_ends)  # the last two or four boxes
        decline_cost = 2 * open_ends

        def count(lines: Array) -> Array:
            """Counts chains from their lines. A chain of n boxes has n + 1 lines; a loop has n."""
            return jnp.round(jnp.sum(lines / (length + (end[:, 0] != chains.LOOP)).clip(1)))

        loops, short = closed & (end[:, 0] == chains.LOOP), closed & (length <= 2)
        num_long = count(closed & ~loops & ~short)
        # Two chains join at each fork.
        num_long = jnp.maximum(num_long - jnp.sum(sides > 2), num_long > 0)
        short_boxes = jnp.sum(short) - count(short)
        # The controlled value: an estimate of the margin from keeping control to the end.
        controlled_value = (
            jnp.sum(sides > 0) - short_boxes - 4 * num_long - 8 * count(loops) + 4 - decline_cost
        )
        # Each short chain and each safe line passes the turn. If their number is odd, the player
        # keeps control without a sacrifice.
        worth_declining = (
            (num_long + count(loops) > 0)
            & (count(short) % 2 == 0)
            & (controlled_value > decline_cost)
        )
        declines = declinable & ~takes & worth_declining & (count(free & (open_ends > 0)) == 1)

        # The opponent cannot decline a chain of two boxes that is opened at its middle line.
        middle = (length == 2) & (end_distance[:, 0] == 1)
        opening_score = jnp.where(closed, 0.5 * middle - length, -1000)
        # The boxes that are cheapest to decline are taken last.
        capture_score = jnp.where(declinable, 10 + decline_cost, 20)
        return argmax_random_ties(
            key, jnp.select([declines, takes], [30, capture_score], opening_score), free
        )


@dataclasses.dataclass(frozen=True, eq=False)
class PerfectPlayer(Player):
    """Plays optimally: it draws a line that maximises its final score difference (margin)."""

    sums_floats = False

    margins: Array  # [2^(L - 2), 4] in two axes, because 2^31 overflows an int32 index

    @classmethod
    def on(cls, board: Board) -> "PerfectPlayer":
        if board.lines > MAX_LINES:
            raise InputError(
                f"perfect plays boards of up to {MAX_LINES} lines (3x4), and {board} has "
                f"{board.lines}; use expert"
            )
        return cls(board, jax.device_put(solve(board).margins.reshape(-1, 4)))

    def act(self, state: engine.State, key: Array) -> Array:
        lines = jnp.arange(self.board.lines)
        after, boxes = jax.vmap(lambda line: engine.draw_line(self.board, state.lines, line))(lines)
        next_margins = self.margins[after[0] >> 2, after[0] & 3]
        values = jnp.where(boxes > 0, boxes + next_margins, -next_margins)
        return argmax_random_ties(key, values, state.legal_action_mask)
