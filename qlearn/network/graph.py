"""A graph Q-network whose nodes are the boxes, and whose messages pass along chains.

The weights are shared across all boxes, so one network can play on any board. The reflections and
rotations of a position get the same values. Shapes use B for the batch and W for the width.
"""

import functools
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qlearn.game import chains
from qlearn.game.board import Board, box_sides, line_boxes
from qlearn.game.chains import CAPTURABLE, CROSSING, EDGE, FORK, LOOP
from qlearn.network import features

LINE_INPUTS, GLOBAL_INPUTS = 16, 24
GLOBAL_WIDTH_FACTOR = 3  # The global embedding is this many times as wide as a box's embedding.
# If more boxes than this are unclaimed, sums over boxes are scaled down to this number. The inputs
# from a larger board then stay in the range seen in training.
MAX_UNSCALED_BOXES = 25


class GraphInputs(NamedTuple):
    """The network's input features for one position."""

    lines: Array  # [L, LINE_INPUTS] zero for a drawn line
    sides: Array  # [N] the number of free sides of each box
    adjacency: Array  # [N, N] how many of one box's sides lead, by a chain, to another
    global_features: Array  # [GLOBAL_INPUTS] global features
    scale: Array  # [] the factor on sums over boxes; see MAX_UNSCALED_BOXES


class GraphLayer(NamedTuple):
    """The weights of one round of message passing."""

    own: Array
    linked: Array
    to_boxes: Array
    to_whole: Array


class GraphNetwork(eqx.Module):
    """Predicts the mover's return after each line, from the free lines and the score."""

    model: ClassVar[str] = "graph"

    board: Board = eqx.field(static=True)
    chain_features: bool = eqx.field(static=True)
    box_entry: Array
    whole_entry: Array
    rounds: tuple[GraphLayer, ...]
    from_boxes: Array
    from_line: Array
    from_whole: Array
    advantage: Array
    value: Array

    def __init__(
        self, board: Board, width: int, depth: int, key: Array, chain_features: bool = True
    ):
        keys, whole = iter(jax.random.split(key, 4 * depth + 7)), GLOBAL_WIDTH_FACTOR * width

        def weights(scale: float, *shape: int) -> Array:
            return scale * jax.random.normal(next(keys), shape, jnp.float32) * shape[0] ** -0.5

        self.board, self.chain_features = board, chain_features
        self.box_entry = weights(1, LINE_INPUTS + 4, width)
        self.whole_entry = weights(1, GLOBAL_INPUTS + 1, whole)
        self.rounds = tuple(
            GraphLayer(
                own=weights(0.5, width, width),
                linked=weights(0.25, width, width),
                to_boxes=weights(0.5, whole + 1, width),
                to_whole=weights(1, whole + width + 1, whole),
            )
            for _ in range(depth)
        )
        self.from_boxes = weights(0.5, width, width)
        self.from_line = weights(1, LINE_INPUTS, width)
        self.from_whole = weights(0.5, whole + 1, width)
        self.advantage, self.value = weights(0.3, width), weights(0.3, whole)

    @property
    def width(self) -> int:
        return self.advantage.shape[-1]

    @property
    def depth(self) -> int:
        return len(self.rounds)

    def __call__(self, free: Array, lead: Array | int = 0) -> Array:
        """Returns Q [L], given which lines are `free`. Drawn lines' entries are meaningless."""
        return self.apply_batch(free[None], jnp.reshape(lead, 1))[0]

    def apply_batch(self, free: Array, lead: Array) -> Array:
        """Returns Q [B, L] for a batch.

        The batching is explicit, because under `vmap` the gradient would transpose every
        activation.
        """
        seen = jax.vmap(functools.partial(_inputs, self.board, self.chain_features))(free, lead)
        unclaimed = (seen.sides > 0).astype(jnp.float32)[:, None]
        round_box = sum(seen.lines[:, side] for side in box_sides(self.board).T) / 2
        inputs = jnp.concatenate([round_box, seen.sides[..., None] == np.arange(1, 5)], -1)
        with jax.default_matmul_precision("highest"):  # A GPU's default keeps only three digits.
            boxes = jax.nn.relu(_matmul(inputs, self.box_entry))  # [B, N, W]
            whole = jax.nn.relu(
                _affine(seen.global_features, self.whole_entry)
            )  # [B, GLOBAL_WIDTH_FACTOR · W]
            for one in self.rounds:
                messages = _matmul(boxes, one.own) + _matmul(seen.adjacency @ boxes, one.linked)
                boxes += jax.nn.relu(messages + _affine(whole, one.to_boxes)[:, None])
                pooled = (unclaimed @ boxes)[:, 0] * seen.scale[:, None] / 16
                whole += jax.nn.relu(_affine(jnp.append(whole, pooled, 1), one.to_whole))
            beside = (_incidence(self.board) * unclaimed) @ _matmul(boxes, self.from_boxes)
            lines = beside + _matmul(seen.lines, self.from_line)
            lines = jax.nn.relu(lines + _affine(whole, self.from_whole)[:, None])
            advantage = _matmul(lines, self.advantage[:, None])[..., 0]
            return advantage + 3 * (whole @ self.value)[:, None]


def _matmul(x: Array, weights: Array) -> Array:
    """Returns x @ weights, with the batch axes flattened, which is fastest on a CPU."""
    return (x.reshape(-1, x.shape[-1]) @ weights).reshape(*x.shape[:-1], -1)


def _affine(x: Array, weights: Array) -> Array:
    """The last row of `weights` is the bias."""
    return x @ weights[:-1] + weights[-1]


@functools.cache
def _incidence(board: Board) -> np.ndarray:
    return np.eye(board.boxes + 1, board.boxes, dtype=np.float32)[line_boxes(board)].sum(1)


def _inputs(board: Board, chain_features: bool, free: Array, lead: Array) -> GraphInputs:
    traced = chains.find_chains(board, free)
    if not chain_features:  # Hide the chains, by ending each one at the next box.
        stop = jnp.asarray(line_boxes(board))
        end = jnp.append(traced.sides, EDGE)[stop]
        traced = chains.Chains(traced.sides, 0 * stop, end, 0 * stop[:, 0], stop)
    sides, _, end, length, stop = traced
    place, tally = features.distance_to_end(traced), features.count_chains(free, traced)
    ends = {
        kind: (end[:, 0] == kind) * 1 + (end[:, 1] == kind)
        for kind in (EDGE, CAPTURABLE, LOOP, FORK, CROSSING)
    }
    lines = [
        free,
        *ends.values(),
        *(length == 0, length == 1, length == 2, length > 2, jnp.minimum(length, 12) / 4),
        *(place == 0, place == 1, tally.share),
        (ends[CAPTURABLE] > 0) & (length == ends[CAPTURABLE]),  # The last two boxes, or four.
        (stop[:, 0] == stop[:, 1]) & (end[:, 0] >= FORK),  # The chain comes back to its fork.
    ]

    scale = MAX_UNSCALED_BOXES / jnp.maximum(jnp.sum(sides > 0), MAX_UNSCALED_BOXES)
    left, lead, offered = scale * jnp.sum(sides > 0), scale * lead, scale * tally.boxes[2]
    decided = jnp.tanh(lead + left) + jnp.tanh(lead - left)
    score = left / 10, lead / 4, jnp.tanh(lead / 2), jnp.clip(lead / (left + 1), -1, 1), decided
    sums = jnp.append(tally.counts * np.array([0.125, 0.5, 0.5, 1, 1, 1]), tally.boxes / 4)
    of_chains = jnp.append(scale * sums, tally.parities) * chain_features
    whole = jnp.append(of_chains, jnp.stack([*score, jnp.tanh((lead + offered) / 2)]))

    out = box_sides(board)
    reached = jnp.where(free[out], stop[out, np.array([0, 1, 0, 1])], board.boxes)
    links = sum((side[:, None] == np.arange(board.boxes)).astype(jnp.float32) for side in reached.T)
    by_line = jnp.stack(lines, 1, dtype=jnp.float32) * free[:, None]
    return GraphInputs(
        by_line, sides, jnp.asarray(links), whole.astype(jnp.float32), jnp.float32(scale)
    )
