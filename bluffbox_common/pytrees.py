"""Small operations on pytrees, and the conversion of their leaves to and from stored arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

STATIC = {"static": True}
T = TypeVar("T")
Tree = Any  # Any pytree of arrays. No type annotation can express that.


def static(default: Any = dataclasses.MISSING, **field_options: Any) -> Any:
    """Declares a static dataclass field: a setting that is not a leaf of the pytree."""
    return dataclasses.field(default=default, metadata=STATIC, **field_options)


def where(condition: ArrayLike, yes: T, no: T) -> T:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), yes, no)


def name_of(path: jax.tree_util.KeyPath) -> str:
    """Returns the name of a leaf in a stored file, as in `hidden.0.weight`."""
    return jax.tree_util.keystr(path, simple=True, separator=".")


def rows(tree: T, index: Any) -> T:
    return jax.tree.map(lambda x: x[index], tree)


def stack(trees: Sequence[T]) -> T:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


def strongly_typed(tree: T) -> T:
    """Makes each weakly typed array strongly typed, so that `jit` compiles only once."""
    return jax.tree.map(lambda x: x.astype(x.dtype) if jax.typeof(x).weak_type else x, tree)


def named_leaves(tree: Tree, prefix: str = "") -> dict[str, Any]:
    return {prefix + name_of(at): leaf for at, leaf in jax.tree.leaves_with_path(tree)}


def concatenate(trees: Sequence[Tree]) -> Tree:
    """Concatenates pytrees of the same structure along their first axis, on the host."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *trees)


def unwrap_keys(tree: Tree) -> Tree:
    """Replaces each random key by its raw integers, so that NumPy can hold it."""
    return jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, tree)


def wrap_keys(tree: Tree, like: Tree) -> Tree:
    """Undoes `unwrap_keys`."""
    return jax.tree.map(lambda x, y: restored(x, y) if _is_key(y) else x, tree, like)


def storable(leaf: Any) -> np.ndarray:
    """Returns a leaf as an array that NumPy can save: a key as integers, bfloat16 as its bits."""
    array = np.asarray(unwrap_keys(leaf))
    return array.view(f"u{array.itemsize}") if _is_extension_dtype(array.dtype) else array


def stored_shape_dtype(like: Any) -> Any:
    """Returns an object with the shape and dtype of `storable(like)`."""
    if _is_key(like):
        return jax.eval_shape(jax.random.key_data, like)
    if _is_extension_dtype(like.dtype):
        return jax.ShapeDtypeStruct(like.shape, f"u{like.dtype.itemsize}")
    return like


def restored(array: np.ndarray, like: Any) -> Any:
    """Undoes `storable`."""
    if _is_key(like):
        return jax.random.wrap_key_data(jnp.asarray(array), dtype=like.dtype)
    return array.view(like.dtype)


def _is_extension_dtype(dtype: np.dtype) -> bool:
    """Returns whether a dtype, such as bfloat16, is not one of NumPy's own."""
    return dtype.kind == "V" and not dtype.names


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
