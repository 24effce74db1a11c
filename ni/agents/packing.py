"""An agent as an argument of compiled code: its weights as data, and all else as a static form.

Agents of one form share a compilation, so new weights take effect at no cost. This needs nothing
of the agent's class, such as registering it as a pytree.
"""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import static
from ni.agents.base import Agent
from ni.core import game
from ni.core.rules import Rules

A = TypeVar("A", bound=Agent)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A pytree from which compiled code gets the agent back."""

    data: tuple[Any, ...]
    form: Hashable = static()

    def unpack(self) -> Any:
        return _joined(self.form, iter(self.data))

    def identity(self) -> Hashable:
        """Returns what is equal for equal options and the very same arrays."""
        return self.form, *(x if isinstance(x, float) else id(x) for x in self.data)


def pack(rules: Rules, agent: Agent) -> Packed:
    """Returns `agent`, made ready for `rules`, with its arrays and `number` fields as data."""
    packed = _packed(agent)
    if not _hashes(agent) and not _hashes(packed.form):
        raise InputError(
            f"{type(agent).__name__} cannot be compiled; declare it with @dataclass(frozen=True), "
            "and give it fields that can be hashed, arrays, or dicts, lists and tuples of those"
        )
    if _hashes(agent) and not all(isinstance(x, float) for x in packed.data):
        # An agent that hashes, as with eq=False, may read its arrays in Python, as constants.
        shapes = jax.eval_shape(lambda data: data, packed.data)
        if not (_hashes(packed.form) and _plays_from_data(rules, Packed(shapes, packed.form))):
            return Packed((), _Constant(agent))
    return _packed(agent.for_rules(rules))


def number(default: float, unless: float | None = None) -> Any:
    """Declares a numeric option that is passed as data, `unless` it has that one value."""
    return dataclasses.field(default=default, metadata={"number_unless": unless})


def with_fields(agent: A, **fields: Any) -> A:
    """Returns a changed copy, without running the agent's `__init__` again."""
    agent = copy.copy(agent)
    for name, value in fields.items():
        object.__setattr__(agent, name, value)
    return agent


@dataclasses.dataclass(frozen=True)
class _Constant:
    value: Hashable


@dataclasses.dataclass(frozen=True)
class _Datum:
    """Stands for the next item of the data."""


@dataclasses.dataclass(frozen=True)
class _Instance:
    kind: type
    attributes: tuple[tuple[str, Hashable], ...]


@dataclasses.dataclass(frozen=True)
class _Container:
    structure: Any
    items: tuple[Hashable, ...]


def _packed(agent: Agent) -> Packed:
    data: list[Any] = []
    form = _split(agent, data, numbers=True)
    return Packed(tuple(data), form)


def _split(value: Any, data: list[Any], numbers: bool = False) -> Hashable:
    """Returns the form of `value`, and moves its arrays to the end of `data`."""
    if isinstance(value, jax.Array | np.ndarray) and value.dtype != object:
        data.append(value)
        return _Datum()
    before = len(data)
    form: Hashable = None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        form = _Instance(type(value), tuple(_split_attributes(value, data, numbers)))
    elif not jax.tree_util.all_leaves([value]):
        items, structure = jax.tree.flatten(value, is_leaf=lambda item: item is not value)
        form = _Container(structure, tuple(_split(item, data) for item in items))
    return _Constant(value) if form is None or (len(data) == before and _hashes(value)) else form


def _split_attributes(value: Any, data: list[Any], numbers: bool) -> Iterator[tuple[str, Hashable]]:
    marks: dict[str, Any] = {field.name: field.metadata for field in dataclasses.fields(value)}
    for name in marks | getattr(value, "__dict__", {}):
        cached = isinstance(getattr(type(value), name, None), functools.cached_property)
        if cached or not hasattr(value, name):
            continue
        item, mark = getattr(value, name), marks.get(name, {})
        if numbers and "number_unless" in mark and item != mark["number_unless"]:
            data.append(float(item))
            yield name, _Datum()
        else:
            yield name, _Constant(item) if mark.get("static") else _split(item, data)


def _joined(form: Hashable, data: Iterator[Any]) -> Any:
    if isinstance(form, _Constant):
        return form.value
    if isinstance(form, _Container):
        return form.structure.unflatten([_joined(item, data) for item in form.items])
    if isinstance(form, _Instance):
        value: Any = object.__new__(form.kind)  # Its own checks could not look at traced values.
        for name, attribute in form.attributes:
            object.__setattr__(value, name, _joined(attribute, data))
        return value
    return next(data)


def _hashes(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


@functools.cache
def _plays_from_data(rules: Rules, shapes: Packed) -> bool:
    def one_turn(packed: Packed, key: jax.Array) -> Any:
        agent, state = packed.unpack(), game.init(rules, key)
        observation = game.observe(state, 0)
        memory = agent.start_round(rules, agent.start(rules), observation)
        action = jnp.asarray(agent.act(rules, memory, observation, key))
        memory = agent.observe(rules, memory, observation, action)
        return agent.showdown(rules, memory, observation, state.hands)

    try:
        program = jax.make_jaxpr(one_turn)(shapes, jax.random.key(0))
    except Exception:  # If the arrays are not the cause, playing raises it again.
        return False
    return "callback" not in str(program)  # Python that is called back cannot see traced arrays.
