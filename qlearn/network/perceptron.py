"""A Q-network that is a single multilayer perceptron (MLP) over the whole board."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from qlearn.game.board import Board
from qlearn.network import features


class PerceptronNetwork(eqx.Module):
    """A residual MLP that predicts the mover's future margin (score difference) after each line.

    A line's Q is the sum of four terms: the position's value, a term for that line, a term for the
    line's category, and a term proportional to the length of its chain. The last two terms
    generalise what is learned about a chain in one place to every other place.
    """

    model: ClassVar[str] = "perceptron"
    chain_features: ClassVar[bool] = True

    board: Board = eqx.field(static=True)
    entry: eqx.nn.Linear
    hidden: tuple[eqx.nn.Linear, ...]
    head: eqx.nn.Linear

    def __init__(self, board: Board, width: int, depth: int, key: Array):
        first, *middle, last = jax.random.split(key, depth + 1)
        self.board = board
        self.entry = eqx.nn.Linear(features.size(board), width, key=first, dtype=jnp.float32)
        self.hidden = tuple(eqx.nn.Linear(width, width, key=k, dtype=jnp.float32) for k in middle)
        outputs = 2 + board.lines + features.num_kinds()
        self.head = eqx.nn.Linear(width, outputs, key=last, dtype=jnp.float32)

    @property
    def width(self) -> int:
        return int(self.entry.out_features)

    @property
    def depth(self) -> int:
        return len(self.hidden) + 1

    def __call__(self, free: Array, lead: Array | int | None = None) -> Array:
        """Returns Q [L], given which lines are `free`. It does not see the `lead`."""
        inputs, kind, length = features.features(self.board, free)
        with jax.default_matmul_precision("highest"):  # A GPU's default keeps only three digits.
            x = jax.nn.relu(self.entry(inputs))
            for layer in self.hidden:
                x = x + jax.nn.relu(layer(x))
            outputs = self.head(x)
        value, slope, by_line, by_kind = jnp.split(outputs, [1, 2, 2 + self.board.lines])
        by_kind = features.gather_by_kind(by_kind, kind)
        return value + by_line + by_kind + slope * length / features.MAX_CHAIN_LENGTH

    def apply_batch(self, free: Array, lead: Array | None) -> Array:
        return jax.vmap(self)(free)
