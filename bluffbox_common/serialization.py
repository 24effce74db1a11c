"""Lets `flax.serialization` save and restore our states, without importing flax.

flax handles only named tuples and the classes that are registered with it. So each class is
registered at once if flax has been imported, and otherwise as soon as flax is imported.
"""

import copy
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

import jax
import jax.numpy as jnp

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError

_FLAX = "flax.serialization"
_classes: list[type["Serializable"]] = []


class Serializable:
    """The base of a pytree that flax can serialise. By default, all its leaves are saved."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _classes.append(cls)
        if flax := sys.modules.get(_FLAX):
            _register(flax, cls)

    def to_state_dict(self) -> dict[str, Any]:
        """Returns the state's arrays by name, with each random key as its raw integers."""
        return {
            name: part.to_state_dict()
            if isinstance(part, Serializable)
            else pytrees.unwrap_keys(part)
            for name, part in self._parts()[0].items()
        }

    def from_state_dict(self, saved: Mapping[str, Any]) -> Self:
        """Returns a state with this one's structure and settings, and the `saved` arrays."""

        def restored(name: str, like: Any) -> Any:
            if isinstance(like, Serializable):
                return like.from_state_dict(saved[name])
            return pytrees.wrap_keys(jnp.asarray(saved[name]), like)

        parts, structure = self._parts()
        if differing := parts.keys() ^ saved.keys():
            raise InputError(
                "the saved state and the target state have different settings: only one of them "
                f"has the field {min(differing)}"
            )
        return structure.unflatten(restored(name, like) for name, like in parts.items())

    def _parts(self) -> tuple[dict[str, Any], Any]:
        """Returns the leaves by name, and the tree structure. A nested state counts as one leaf."""
        leaves, structure = jax.tree.flatten_with_path(
            self, is_leaf=lambda part: part is not self and isinstance(part, Serializable)
        )
        return {pytrees.name_of(path): part for path, part in leaves}, structure


def _register(flax: ModuleType, kind: type[Serializable]) -> None:
    flax.register_serialization_state(kind, kind.to_state_dict, kind.from_state_dict, override=True)


class _RegisterOnImport:
    """An import hook that registers our classes once `flax.serialization` has been imported.

    Python's other finders still locate the module.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _FLAX:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or (loader := spec.loader) is None:
            return spec

        def run_and_register(flax: ModuleType) -> None:
            loader.exec_module(flax)
            for kind in _classes:
                _register(flax, kind)

        spec.loader = copy.copy(loader)  # Other modules may share the loader.
        vars(spec.loader)["exec_module"] = run_and_register
        return spec


sys.meta_path.insert(0, _RegisterOnImport())
