"""The base class that makes agents, players, learners and environments pytrees.

The rule is that of Equinox: arrays are leaves, and everything else is static. So objects that
differ only in the values of their arrays share compiled code. `equinox.Module` cannot be the base,
as it leaves that rule to its own `filter_jit`, and these objects must also pass through `jax.jit`.
"""

import contextlib
import copy
import dataclasses
import functools
import traceback
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np
from jax.errors import JAXIndexError, JAXTypeError

from bluffbox_common import pytrees, trust
from bluffbox_common.conditions import AnyCondition, option
from bluffbox_common.errors import InputError
from bluffbox_common.static import Static, attributes

T = TypeVar("T")
P = TypeVar("P", bound="PyTree")
Children = list[tuple[str, Any]]  # (name, child) pairs
_FLATTENED = "_taken_apart"  # the attribute in which a pytree may cache its flattened form


class PyTree:
    """A base class whose every subclass is a pytree. Make the subclass a frozen dataclass.

    The leaves are the arrays at any depth of its fields: in tuples, lists, dicts, dataclasses and
    other pytrees. A field with `metadata={"static": True}` is static even if it holds arrays. JAX
    rebuilds the object without calling `__init__`, so JAX's tracers never reach `__post_init__`
    that way.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        jax.tree_util.register_pytree_with_keys(cls, _flatten_with_keys, _unflatten, _flatten)

    def self_contained(self) -> Self:
        """Returns an equivalent object that holds the contents of its files in place of paths."""
        return self


def number(default: float | None, *needs: AnyCondition, unless: float | None = None) -> Any:
    """Declares a field whose Python number is a leaf, so that a new value needs no recompilation.

    The leaf is an int32 if `default` is an int, and otherwise a float32. The field is static when
    its value is None or equals `unless`.
    """
    dtype = np.int32 if isinstance(default, int) else np.float32
    return option(default, *needs, dtype=dtype, unless=unless)


def host_only() -> Any:
    """Declares a field that is left out of the pytree. It is None in the copies that JAX makes."""
    return dataclasses.field(default=None, repr=False, metadata={"host_only": True})


def with_fields(value: T, **fields: object) -> T:
    """Returns a changed copy, without running its `__init__` again."""
    value = copy.copy(value)
    vars(value).pop(_FLATTENED, None)
    return _filled(value, fields)


def flattened_once(tree: P) -> P:
    """Returns a copy that caches its flattened form, and so is quicker to pass to `jit`.

    Never change the copy in place.
    """
    return _filled(copy.copy(tree), {_FLATTENED: _children_and_template(tree)})


@contextlib.contextmanager
def explaining_traced_reads() -> Iterator[None]:
    """Gives a helpful InputError when a user's object uses a traced array as a Python value."""
    try:
        yield
    except (JAXTypeError, JAXIndexError) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        for frame in reversed(frames):
            owner, file = frame.f_locals.get("self"), Path(frame.f_code.co_filename).resolve()
            if isinstance(owner, PyTree) and not trust.is_installed(file) and _arrays_in(owner):
                raise InputError(
                    f"{type(owner).__name__}.{frame.f_code.co_name} uses a traced array as a "
                    f"Python value ({type(error).__name__}). If that is its field "
                    f"{' or '.join(_arrays_in(owner))}, make the field static: declare it with "
                    'dataclasses.field(metadata={"static": True})'
                ) from error
        raise


def _arrays_in(tree: PyTree) -> list[str]:
    """Returns the names of the fields that hold its arrays."""
    paths = (pytrees.name_of(path) for path, _ in jax.tree.leaves_with_path(tree))
    return list(dict.fromkeys(path.partition(".")[0] for path in paths))


# A child is a part of a value that JAX flattens further: an array, a `PyTree`, or a container of
# only those. A template is the static rest of the value. It is one of the next four classes.


class _Child(NamedTuple):
    """A placeholder for the next child.

    It records the `classes` inside the child, because JAX can mistake one dataclass for another.
    """

    classes: tuple[type, ...] = ()


class _Constant(NamedTuple):
    value: Any


class _Container(NamedTuple):
    structure: Any
    templates: list[Any]


class _Instance(NamedTuple):
    kind: type
    templates: dict[str, Any]


class _TreeTemplate(NamedTuple):
    """The template of a `PyTree`, and the names of its children."""

    instance: _Instance
    names: list[str]


def _flatten_with_keys(tree: PyTree) -> tuple[list[tuple[Any, Any]], Static[_TreeTemplate]]:
    children, template = _children_and_template(tree)
    return [(jax.tree_util.GetAttrKey(name), child) for name, child in children], template


def _flatten(tree: PyTree) -> tuple[list[Any], Static[_TreeTemplate]]:
    children, template = _children_and_template(tree)
    return [child for _, child in children], template


def _children_and_template(tree: PyTree) -> tuple[Children, Static[_TreeTemplate]]:
    if _FLATTENED in vars(tree):
        return vars(tree)[_FLATTENED]
    children: Children = []
    instance = _instance_template(tree, "", children)
    return children, Static(_TreeTemplate(instance, [name for name, _ in children]))


def _unflatten(template: Static[_TreeTemplate], children: Iterable[Any]) -> PyTree:
    children = list(children)
    tree = _rebuilt(template.value.instance, iter(children))
    # JAX may put shapes, axes or placeholders where the arrays were. These must stay leaves, so the
    # original template is cached.
    if children and _children_and_template(tree)[1] != template:
        named = list(zip(template.value.names, children, strict=True))
        vars(tree)[_FLATTENED] = named, template
    return tree


def _instance_template(value: Any, prefix: str, children: Children) -> _Instance:
    templates: dict[str, Any] = {}
    metadata_by_field = _field_metadata(type(value))  # type: ignore[arg-type]
    for name, item in attributes(value).items():
        metadata = metadata_by_field.get(name, {})
        if "dtype" in metadata and isinstance(item, Real) and item != metadata["unless"]:
            children.append((prefix + name, metadata["dtype"](item)))
            templates[name] = _Child()
        elif metadata.get("static"):
            templates[name] = _Constant(item)
        elif not metadata.get("host_only"):
            templates[name] = _template(item, prefix + name, children)
    return _Instance(type(value), templates)


def _template(value: Any, name: str, children: Children) -> Any:
    """Returns the template of any value, and adds its children to the list."""
    if value is None or isinstance(value, int | float | str):
        return _Constant(value)
    classes: list[type] = []

    def is_leaf(part: object) -> bool:
        classes.extend([] if _is_child(part) else [type(part)])
        return isinstance(part, PyTree)

    leaves = jax.tree.leaves(value, is_leaf)
    if leaves and all(map(_is_child, leaves)):
        children.append((name, value))
        return _Child(tuple(classes))

    before = len(children)
    template: Any = None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        template = _instance_template(value, f"{name}.", children)
    elif not jax.tree_util.all_leaves([value]):
        parts, structure = jax.tree.flatten(value, lambda part: part is not value)
        inner = [_template(part, f"{name}.{n}", children) for n, part in enumerate(parts)]
        template = _Container(structure, inner)
    return template if len(children) > before else _Constant(value)


def _rebuilt(template: Any, children: Iterator[Any]) -> Any:
    if isinstance(template, _Constant):
        return template.value
    if isinstance(template, _Child):
        return next(children)
    if isinstance(template, _Container):
        return template.structure.unflatten([_rebuilt(t, children) for t in template.templates])
    fields = {name: _rebuilt(part, children) for name, part in template.templates.items()}
    return _filled(object.__new__(template.kind), fields)


def _filled(value: T, fields: Mapping[str, object]) -> T:
    for name, item in fields.items():
        object.__setattr__(value, name, item)
    return value


def _is_child(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "OSU"  # Objects and text cannot be traced.
    return isinstance(value, jax.Array | PyTree)


@functools.cache
def _field_metadata(kind: type) -> dict[str, Mapping[str, Any]]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {field.name: field.metadata for field in fields}
