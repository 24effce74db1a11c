"""The transition function for Q-networks: a move's reward, next position and next player."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qlearn.game.board import Board, box_sides, line_boxes


class Rewards(NamedTuple):
    """The reward for each box, and for each result. The last mover gets the result's reward."""

    box: float | Array = 1.0
    win: float | Array = 0.0
    loss: float | Array = 0.0
    tie: float | Array = 0.0

    def of(self, boxes: Array, over: Array, lead: Array) -> Array:
        """Returns the reward for winning `boxes`. `lead` is the same player's lead afterwards."""
        result = jnp.where(lead == 0, self.tie, jnp.where(lead > 0, self.win, self.loss))
        return jnp.float32(self.box * boxes + over * result)


class MoveResult(NamedTuple):
    free: Array  # [L]
    lead: Array  # the next mover's boxes minus the other player's
    reward: Array
    sign: Array  # +1 if the same player moves again, -1 if the turn passes, 0 if the game is over


def move(board: Board, rewards: Rewards, free: Array, lead: Array, line: Array) -> MoveResult:
    """Draws `line`.

    A line that is already drawn gives no reward, because a search may step past the game's end.
    """
    sides = jnp.append(free[box_sides(board)].sum(1), 0)
    boxes = jnp.sum(sides[jnp.asarray(line_boxes(board))[line]] == 1)
    after = free & (jnp.arange(board.lines) != line)
    sign, over = jnp.where(boxes > 0, 1, -1), ~after.any()
    reward = rewards.of(boxes, over, lead + boxes) * free[line]
    return MoveResult(after, jnp.int32(sign * (lead + boxes)), reward, jnp.float32(sign * ~over))


def best_value(q: Array, free: Array) -> Array:
    """Returns the largest of `q` [L] over the free lines, or 0 on a full board."""
    return jnp.where(free.any(), jnp.max(jnp.where(free, q, -jnp.inf)), 0)
