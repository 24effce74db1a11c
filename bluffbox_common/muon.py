"""The Muon optimiser (Jordan et al. 2024), in a form that is fast on a GPU too.

It makes the same updates as `optax.contrib.muon`, and has the same state, which checkpoints store.
optax's version has two drawbacks. It runs a separate loop of about 30 kernels for each matrix. It
also multiplies at the default precision, which on a GPU is three decimal digits.
"""

import functools

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from optax.contrib import MuonDimensionNumbers, MuonState, scale_by_muon

from bluffbox_common.pytrees import Tree


def muon(
    rate: optax.Schedule, weight_decay: float, beta: float = 0.95
) -> optax.GradientTransformation:
    """Returns Muon for the matrices, and Adam without weight decay for all other weights."""
    for_matrices = optax.chain(
        _orthogonal_momentum(beta),
        optax.stateless_with_tree_map(lambda step, weights: _shape_factor(step) * step),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(rate),
    )
    return optax.partition(
        {"muon": for_matrices, "adam": optax.adamw(rate, weight_decay=0.0, nesterov=True)},
        functools.partial(jax.tree.map, lambda x: "muon" if x.ndim == 2 else "adam"),
    )


def _shape_factor(matrix: Array) -> Array:
    inputs, outputs = matrix.shape
    return jnp.sqrt(jnp.maximum(1, outputs / inputs))


def _orthogonal_momentum(beta: float) -> optax.GradientTransformation:
    def muon_over_axes(rows: int, columns: int) -> optax.GradientTransformation:
        axes = MuonDimensionNumbers(rows, columns)
        return scale_by_muon(
            beta=beta, weight_dimension_numbers=functools.partial(jax.tree.map, lambda _: axes)
        )

    def stacked_update(gradient: Tree, state: MuonState) -> tuple[Tree, MuonState]:
        steps, state = muon_over_axes(1, 2).update(
            _stacked(gradient), state._replace(mu=_stacked(state.mu))
        )
        return _unstacked(steps, gradient), state._replace(mu=_unstacked(state.mu, gradient))

    def update(gradient: Tree, state: MuonState, params: Tree = None) -> tuple[Tree, MuonState]:
        with jax.default_matmul_precision("highest"):
            return lax.platform_dependent(
                gradient, state, cpu=muon_over_axes(0, 1).update, default=stacked_update
            )

    return optax.GradientTransformation(muon_over_axes(0, 1).init, update)


def _stacked(matrices: Tree) -> Array:
    """Stacks the matrices, after transposing the tall ones and padding all with zeros.

    The padding stays zero under Muon's update, and does not change the other entries.
    """
    wide = [x.T if _is_tall(x) else x for x in jax.tree.leaves(matrices)]
    rows, columns = (max(x.shape[axis] for x in wide) for axis in (0, 1))
    return jnp.stack(
        [jnp.pad(x, ((0, rows - x.shape[0]), (0, columns - x.shape[1]))) for x in wide]
    )


def _unstacked(stack: Array, like: Tree) -> Tree:
    shapes, structure = jax.tree.flatten(like)
    matrices = [
        (padded.T if _is_tall(x) else padded)[: x.shape[0], : x.shape[1]]
        for padded, x in zip(stack, shapes, strict=True)
    ]
    return jax.tree.unflatten(structure, matrices)


def _is_tall(matrix: Array) -> bool:
    return matrix.shape[0] > matrix.shape[1]
