"""A graph Q-network whose nodes are the boxes, and whose messages pass along chains.

The weights are shared across all boxes, so one network can play on any board. The reflections and
rotations of a position get the same values. Shapes use B for the batch, W for the width, L for
the number of lines and N for the number of boxes.

Each box has an embedding, and so has the position as a whole. In the names of weights, `whole`
means this global embedding.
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
    adjacency: Array  # [N, N] how many sides of box i lead to box j, directly or along a chain
    global_features: Array  # [GLOBAL_INPUTS] the chain counts and the score
    scale: Array  # [] the factor on sums over boxes; see MAX_UNSCALED_BOXES


class GraphLayer(NamedTuple):
    """The weights of one round of message passing."""

    own: Array  # from a box to itself
    linked: Array  # from its neighbours in `GraphInputs.adjacency`
    to_boxes: Array  # from the global embedding to each box
    to_whole: Array  # from the global embedding and the sum over boxes, to the global embedding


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
        keys, global_width = iter(jax.random.split(key, 4 * depth + 7)), GLOBAL_WIDTH_FACTOR * width

        def weights(scale: float, *shape: int) -> Array:
            return scale * jax.random.normal(next(keys), shape, jnp.float32) * shape[0] ** -0.5

        self.board, self.chain_features = board, chain_features
        self.box_entry = weights(1, LINE_INPUTS + 4, width)
        self.whole_entry = weights(1, GLOBAL_INPUTS + 1, global_width)
        self.rounds = tuple(
            GraphLayer(
                own=weights(0.5, width, width),
                linked=weights(0.25, width, width),
                to_boxes=weights(0.5, global_width + 1, width),
                to_whole=weights(1, global_width + width + 1, global_width),
            )
            for _ in range(depth)
        )
        self.from_boxes = weights(0.5, width, width)
        self.from_line = weights(1, LINE_INPUTS, width)
        self.from_whole = weights(0.5, global_width + 1, width)
        self.advantage, self.value = weights(0.3, width), weights(0.3, global_width)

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
        inputs = jax.vmap(functools.partial(_inputs, self.board, self.chain_features))(free, lead)
        unclaimed = (inputs.sides > 0).astype(jnp.float32)[:, None]
        side_features = sum(inputs.lines[:, side] for side in box_sides(self.board).T) / 2
        box_inputs = jnp.concatenate(
            [side_features, inputs.sides[..., None] == np.arange(1, 5)], -1
        )
        with jax.default_matmul_precision("highest"):  # A GPU's default keeps only three digits.
            boxes = jax.nn.relu(_matmul(box_inputs, self.box_entry))  # [B, N, W]
            # [B, GLOBAL_WIDTH_FACTOR · W]
            global_state = jax.nn.relu(_affine(inputs.global_features, self.whole_entry))
            for layer in self.rounds:
                messages = _matmul(boxes, layer.own) + _matmul(
                    inputs.adjacency @ boxes, layer.linked
                )
                boxes += jax.nn.relu(messages + _affine(global_state, layer.to_boxes)[:, None])
                pooled = (unclaimed @ boxes)[:, 0] * inputs.scale[:, None] / 16
                global_state += jax.nn.relu(
                    _affine(jnp.append(global_state, pooled, 1), layer.to_whole)
                )
            from_boxes = (_incidence(self.board) * unclaimed) @ _matmul(boxes, self.from_boxes)
            lines = from_boxes + _matmul(inputs.lines, self.from_line)
            lines = jax.nn.relu(lines + _affine(global_state, self.from_whole)[:, None])
            advantage = _matmul(lines, self.advantage[:, None])[..., 0]
            return advantage + 3 * (global_state @ self.value)[:, None]


def _matmul(x: Array, weights: Array) -> Array:
    """Returns x @ weights, with the batch axes flattened, which is fastest on a CPU."""
    return (x.reshape(-1, x.shape[-1]) @ weights).reshape(*x.shape[:-1], -1)


def _affine(x: Array, weights: Array) -> Array:
    """Applies a linear layer whose bias is the last row of `weights`."""
    return x @ weights[:-1] + weights[-1]


@functools.cache
def _incidence(board: Board) -> np.ndarray:
    return np.eye(board.boxes + 1, board.boxes, dtype=np.float32)[line_boxes(board)].sum(1)


def _inputs(board: Board, chain_features: bool, free: Array, lead: Array) -> GraphInputs:
    line_chains = chains.find_chains(board, free)
    if not chain_features:  # Hide the chains, by ending each one at the next box.
        stop = jnp.asarray(line_boxes(board))
        end = jnp.append(line_chains.sides, EDGE)[stop]
        line_chains = chains.Chains(line_chains.sides, 0 * stop, end, 0 * stop[:, 0], stop)
    sides, _, end, length, stop = line_chains
    distance = features.distance_to_end(line_chains)
    chain_counts = features.count_chains(free, line_chains)
    ends = {
        kind: (end[:, 0] == kind) * 1 + (end[:, 1] == kind)
        for kind in (EDGE, CAPTURABLE, LOOP, FORK, CROSSING)
    }
    lines = [
        free,
        *ends.values(),
        *(length == 0, length == 1, length == 2, length > 2, jnp.minimum(length, 12) / 4),
        *(distance == 0, distance == 1, chain_counts.share),
        # The chain is down to the two or four boxes that the mover could decline.
        (ends[CAPTURABLE] > 0) & (length == ends[CAPTURABLE]),
        (stop[:, 0] == stop[:, 1]) & (end[:, 0] >= FORK),  # The chain comes back to its fork.
    ]

    scale = MAX_UNSCALED_BOXES / jnp.maximum(jnp.sum(sides > 0), MAX_UNSCALED_BOXES)
    unclaimed = scale * jnp.sum(sides > 0)
    lead = scale * lead
    offered = scale * chain_counts.boxes[2]
    decided = jnp.tanh(lead + unclaimed) + jnp.tanh(lead - unclaimed)
    score = (
        unclaimed / 10,
        lead / 4,
        jnp.tanh(lead / 2),
        jnp.clip(lead / (unclaimed + 1), -1, 1),
        decided,
    )
    sums = jnp.append(
        chain_counts.counts * np.array([0.125, 0.5, 0.5, 1, 1, 1]), chain_counts.boxes / 4
    )
    chain_inputs = jnp.append(scale * sums, chain_counts.parities) * chain_features
    global_features = jnp.append(chain_inputs, jnp.stack([*score, jnp.tanh((lead + offered) / 2)]))

    box_lines = box_sides(board)
    reached = jnp.where(free[box_lines], stop[box_lines, np.array([0, 1, 0, 1])], board.boxes)
    adjacency = sum(
        (side[:, None] == np.arange(board.boxes)).astype(jnp.float32) for side in reached.T
    )
    by_line = jnp.stack(lines, 1, dtype=jnp.float32) * free[:, None]
    return GraphInputs(
        by_line,
        sides,
        jnp.asarray(adjacency),
        global_features.astype(jnp.float32),
        jnp.float32(scale),
    )
