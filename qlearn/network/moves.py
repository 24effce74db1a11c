"""What a move is worth to a Q-network: its reward, and whose value follows it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qlearn.game.board import Board, box_sides, line_boxes


class Rewards(NamedTuple):
    """The last three go to the player who draws the last line."""

    box: float | Array = 1.0
    win: float | Array = 0.0
    loss: float | Array = 0.0
    tie: float | Array = 0.0

    def of(self, boxes: Array, over: Array, lead: Array) -> Array:
        """Returns the reward for some `boxes`, after which the same player has the `lead`."""
        result = jnp.where(lead == 0, self.tie, jnp.where(lead > 0, self.win, self.loss))
        return jnp.float32(self.box * boxes + over * result)


class Moved(NamedTuple):
    free: Array  # [L]
    lead: Array  # of the next player to move
    reward: Array
    sign: Array  # of the next position's value: +1 to move again, -1 not to, 0 at the end


def move(board: Board, rewards: Rewards, free: Array, lead: Array, line: Array) -> Moved:
    """Draws a line. One that is not `free` pays nothing, as a search may step on from the end."""
    sides = jnp.append(free[box_sides(board)].sum(1), 0)
    boxes = jnp.sum(sides[jnp.asarray(line_boxes(board))[line]] == 1)
    after = free & (jnp.arange(board.lines) != line)
    turn, over = jnp.where(boxes > 0, 1, -1), ~after.any()
    reward = rewards.of(boxes, over, lead + boxes) * free[line]
    return Moved(after, jnp.int32(turn * (lead + boxes)), reward, jnp.float32(turn * ~over))


def best_value(q: Array, free: Array) -> Array:
    """Returns the largest of `q` [L] over the free lines, or 0 on a full board."""
    return jnp.where(free.any(), jnp.max(jnp.where(free, q, -jnp.inf)), 0)
