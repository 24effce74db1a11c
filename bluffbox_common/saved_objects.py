"""Saves and loads an agent or a player of any class, without pickle.

The header describes the object as JSON, and its arrays are the members `0`, `1` and so on.
A number, a string or None is stored as it is. Any other value is a dict whose keys give its type:

    {"tuple": [...]}, {"list": [...]}, {"dict": [[key, value], ...]}
    {"array": member, "dtype": ..., "kind": ...}, {"key": member, "impl": ...}, {"dtype": ...}
    {"import": path}                  a function or a class
    {"class": path, "member": name}   a member of an enum
    {"class": path, "fields": {...}}  any other object

On loading, `trust` checks every import path.
"""

import dataclasses
import enum
import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import formats, instantiate, pytrees, sources, storage, trust
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.static import attributes

T = TypeVar("T")
MAX_DEPTH = 48  # the maximum depth of nesting


def new_file(folder: str | os.PathLike[str], form: formats.Format) -> Path:
    """Creates `folder`, and returns the path there for a file of format `form`.

    Raises an InputError if the folder already holds a run, or a run's file of another format.
    """
    path = Path(folder).expanduser()
    for name in (
        formats.CONFIG_FILE,
        *(other.file for other in formats.RUN_FORMATS if other != form),
    ):
        if (path / name).exists():
            raise InputError(f"{path} already holds {name}; save to another folder")
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error
    return path / form.file


def save(value: object, folder: str | os.PathLike[str]) -> None:
    """Writes `pytree.npz`, after checking that the object would load back unchanged."""
    writer, copy_writer = _Writer(), _Writer()
    encoded = writer.encode(value, type(value).__name__)
    with trust.allowing(writer.paths), sources.not_recording():
        copy = _Reader(lambda name, _: writer.arrays[name]).decode(json.loads(json.dumps(encoded)))
    is_same = json.dumps(copy_writer.encode(copy, "")) == json.dumps(encoded) and all(
        array.tobytes() == copy_writer.arrays[name].tobytes()
        for name, array in writer.arrays.items()
    )
    if not is_same:
        raise InputError(
            f"this {type(value).__name__} would not load back unchanged: a dataclass in it "
            "changes its fields each time it is constructed, for example in __post_init__"
        )
    storage.save(
        new_file(folder, formats.PYTREE), formats.PYTREE, {"object": encoded}, writer.arrays
    )


def load(file: Path, kind: type[T]) -> T:
    """Returns the object in an untrusted file. The object must be an instance of `kind`."""
    archive = storage.Archive(file, formats.PYTREE)
    with archive.reading():
        encoded = archive.header["object"]
    reader = _Reader(lambda name, dtype: archive.array(name, None, dtype))
    try:
        with trust.restricting_imports(file.parent):
            loaded = reader.decode(encoded)
    except InputError:
        raise
    except Exception as error:  # A class of the user's can raise anything.
        raise InputError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    if not isinstance(loaded, kind):
        raise InputError(f"{file} holds a {type(loaded).__name__}, which is not for this game")
    return loaded


class _Writer:
    """Encodes values as JSON, and collects their arrays and their import paths."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.paths: set[str] = set()

    def encode(self, value: Any, place: str, depth: int = 0) -> Any:
        """Returns the JSON form of `value`. Errors name it by `place`, such as `Mine.layers`."""

        def part(item: Any, name: object) -> Any:
            return self.encode(item, f"{place}.{name}", depth + 1)

        if depth > MAX_DEPTH:
            raise InputError(f"{place[:60]}... cannot be saved, as it is nested too deeply")
        if isinstance(value, jax.core.Tracer):
            raise InputError(f"{place} cannot be saved from inside jit, vmap or grad")
        if isinstance(value, enum.Enum):
            return {"class": self._path(type(value), place), "member": value.name}
        if isinstance(value, jax.Array | np.ndarray | np.generic):
            return self._array(value, place)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (tuple, list):
            return {type(value).__name__: [part(item, n) for n, item in enumerate(value)]}
        if isinstance(value, Mapping) and not hasattr(value, "__missing__"):
            return {"dict": [[part(key, key), part(item, key)] for key, item in value.items()]}
        if isinstance(value, np.dtype):
            return {"dtype": value.name}
        if isinstance(value, type) or (fields := _fields(value)) is None:
            return {"import": self._path(value, place)}
        return {
            "class": self._path(type(value), place),
            "fields": {name: part(item, name) for name, item in fields.items()},
        }

    def _array(self, array: Any, place: str) -> dict[str, Any]:
        member = str(len(self.arrays))
        if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
            self.arrays[member] = pytrees.storable(array)
            return {"key": member, "impl": str(jax.random.key_impl(array))}
        if not (jnp.issubdtype(array.dtype, np.number) or array.dtype == bool):
            raise InputError(f"{place} cannot be saved, as it is an array of {array.dtype}")
        self.arrays[member] = pytrees.storable(array)
        kind = (
            "jax" if isinstance(array, jax.Array) else "scalar" if np.isscalar(array) else "numpy"
        )
        return {"array": member, "dtype": array.dtype.name, "kind": kind}

    def _path(self, value: Any, place: str) -> str:
        path = _import_path(value)
        if path is None:
            raise InputError(
                f"{place} cannot be saved, as {value!r} has no import path; define each class and "
                "function at the top level of a module, and keep weights in arrays"
            )
        self.paths.add(path)
        return path


@dataclasses.dataclass
class _Reader:
    """Decodes what `_Writer` encoded. `member` returns a stored array, given its name and dtype."""

    member: Callable[[str, Any], np.ndarray]

    def decode(self, encoded: Any) -> Any:
        match encoded:
            case None | bool() | int() | float() | str():
                return encoded
            case {"tuple": parts}:
                return tuple(map(self.decode, parts))
            case {"list": parts}:
                return list(map(self.decode, parts))
            case {"dict": pairs}:
                return {self.decode(key): self.decode(item) for key, item in pairs}
            case {"key": name, "impl": impl}:
                return jax.random.wrap_key_data(
                    jnp.asarray(self.member(name, np.uint32)), impl=impl
                )
            case {"array": name, "dtype": dtype, "kind": kind}:
                like = jax.ShapeDtypeStruct((), jnp.dtype(dtype))
                array = pytrees.restored(
                    self.member(name, pytrees.stored_shape_dtype(like).dtype), like
                )
                return (
                    jnp.asarray(array)
                    if kind == "jax"
                    else array[()]
                    if kind == "scalar"
                    else array
                )
            case {"dtype": dtype}:
                return jnp.dtype(dtype)
            case {"import": path}:
                return instantiate.import_object(path)
            case {"class": path, "member": name}:
                return _class(path)[name]
            case {"class": path, "fields": fields}:
                return _instance(
                    _class(path), {n: self.decode(value) for n, value in fields.items()}
                )
        raise ValueError(f"{str(encoded)[:60]} describes no value")


def _class(path: str) -> Any:
    if not isinstance(kind := instantiate.import_object(path), type):
        raise InputError(f"a saved agent names {path} as a class, but it is not one")
    return kind


def _is_built_by_init(kind: type) -> bool:
    """Returns whether an object is rebuilt by calling its class, and not by setting attributes.

    Our own classes are called, because they validate their fields. A user's pytree has its
    attributes set directly, as JAX does, because its `__init__` may take a key or a size in place
    of its weights. So does a dataclass of ours with a hand-written `__init__`, such as a Q-network.
    """
    has_custom_init = hasattr(kind, "__dataclass_params__") and not kind.__dataclass_params__.init
    if (trust.is_ours(kind) and not has_custom_init) or issubclass(kind, tuple):
        return True
    return dataclasses.is_dataclass(kind) and jax.tree_util.all_leaves([object.__new__(kind)])


def _fields(value: Any) -> dict[str, Any] | None:
    """Returns the fields from which to rebuild an object, or None if it must be imported."""
    if isinstance(value, tuple):
        return value._asdict() if hasattr(value, "_asdict") else None
    if isinstance(value, PyTree):
        value = value.self_contained()
    elif not dataclasses.is_dataclass(value):
        return None
    if _is_built_by_init(type(value)):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    else:
        fields = attributes(value)
    # A function that is a field's default need not be stored, because the class supplies it. That
    # is the only way to restore a lambda.
    is_installed = not sources.user_modules([type(value).__module__], lazy=False)
    implied = {
        name
        for name, default in _defaults(type(value)).items()
        if inspect.isfunction(default) and fields.get(name) is default
        if is_installed or _import_path(default) is None
    }
    return {name: item for name, item in fields.items() if name not in implied}


def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _instance(kind: Any, fields: dict[str, Any]) -> Any:
    if _is_built_by_init(kind):
        return kind(**fields)
    instance, defaults = object.__new__(kind), _defaults(kind)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.init and field.name not in fields:
            if field.name not in defaults or field.default_factory is not dataclasses.MISSING:
                raise InputError(
                    f"the class {kind.__name__} has gained the field {field.name} since the agent "
                    "was saved; give that field a plain default value"
                )
            fields[field.name] = defaults[field.name]
    declared = (
        {field.name for field in dataclasses.fields(kind)}
        if dataclasses.is_dataclass(kind)
        else set()
    )
    for name, item in fields.items():
        if name.startswith("__") or (name not in declared and callable(getattr(kind, name, None))):
            raise InputError(f"a saved agent cannot replace {name} of {kind.__name__}")
        object.__setattr__(instance, name, item)
    return instance


def _import_path(value: Any) -> str | None:
    """Returns the shortest path of a class or a function, which is usually the public one."""
    name = getattr(value, "__name__", "")
    parts = str(getattr(value, "__module__", "")).split(".")
    modules = [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    for module in ("jax.nn", "jax.numpy", *modules):
        if name and getattr(sys.modules.get(module), name, None) is value:
            return f"{_script_name() if module == '__main__' else module}.{name}"
    return None


def _script_name() -> str:
    """Returns the name by which another process can import the script that is running."""
    script = sys.modules["__main__"]
    file = Path(getattr(script, "__file__", ""))
    if not file.is_file() or b"__main__" not in file.read_bytes():
        raise InputError(
            "cannot save the agent, because loading it must import its classes; define them in a "
            'module, or in a script that does its work under `if __name__ == "__main__":`'
        )
    return script.__spec__.name if script.__spec__ else file.stem
