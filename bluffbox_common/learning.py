"""What a learner is in either game, how one is named, and the file that holds what it learned."""

import abc
import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import digests, formats, making, pytrees, storage, trust
from bluffbox_common.env import EnvState
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytrees import Tree
from bluffbox_common.specs import Spec

E = TypeVar("E")  # an environment
A = TypeVar("A")  # an agent or a player
Metrics = Mapping[str, Array]


class BaseLearner(abc.ABC, Generic[E, A]):
    """A learning method. Make yours a frozen dataclass, whose fields are its options.

    A command gives it an `env` with `auto_reset`, and compiles `init` and `step`, so those must be
    pure. If it has a field `total_moves`, the command sets that to the length of the run.

    Attributes:
        moves_per_step: The moves that one `step` makes. It may be a property.
    """

    moves_per_step: Any

    @abc.abstractmethod
    def init(self, env: E, key: Array) -> Tree:
        """Returns the first state: any pytree of arrays and keys."""

    @abc.abstractmethod
    def step(self, env: E, state: Tree, key: Array) -> tuple[Tree, Metrics]:
        """Plays and learns. Returns a state of the same shapes, and some scalars by name."""

    @abc.abstractmethod
    def agent(self, env: E, state: Tree) -> A:
        """Returns what has been learned, ready to play."""


class Kinds(NamedTuple):
    """One game's classes, and the learners that it has by name."""

    learner: type
    agent: type
    built_in: Mapping[str, Callable[..., Any]]


def make(text: str, kinds: Kinds, total_moves: int) -> BaseLearner[Any, Any]:
    """Returns the learner that a name or an import path gives, with its options after colons."""
    spec = Spec.parse(text, kinds.built_in)
    if not spec.built_in and not spec.name.rpartition(".")[0]:
        known = f"one of {', '.join(kinds.built_in)}, or " if kinds.built_in else ""
        raise InputError(
            f"there is no learner {spec.name!r}; use {known}an import path such as my_module.Mine"
        )
    maker = kinds.built_in[spec.built_in] if spec.built_in else making.imported(spec.name)
    learner = maker
    if callable(maker):
        if "total_moves" in inspect.signature(maker).parameters and not spec.has("total_moves"):
            spec = spec.with_option("total_moves", total_moves)
        learner = making.made(spec, maker)
    if not isinstance(learner, BaseLearner) or not isinstance(learner, kinds.learner):
        raise InputError(f"{spec.name} is not {_public(kinds.learner)}, or its class")
    moves = getattr(learner, "moves_per_step", None)
    whole_number(f"moves_per_step of {spec.name}", moves, 1, 2**31 - 1)
    return learner if spec.built_in else making.noted(spec, learner, maker)


class Lesson(NamedTuple):
    """A learner at work.

    Attributes:
        name: Its text on the command line.
        total_moves: The length of the run.
        game: What a file needs to make `env` again.
    """

    name: str
    learner: BaseLearner[Any, Any]
    env: Any
    kinds: Kinds
    total_moves: int
    game: storage.Facts

    def agent(self, state: Tree) -> Any:
        with self._blamed("agent"):
            found = self.learner.agent(self.env, state)
        if not isinstance(found, self.kinds.agent):
            raise InputError(
                f"agent of the learner {self.name} gave a {type(found).__name__}, and not "
                f"{_public(self.kinds.agent)}"
            )
        return found

    def save(self, path: Path, state: Tree) -> None:
        """Stores the arrays that the agent holds. If it is made from others too, it stores all."""
        agent = self.agent(state)
        # Games under way depend on the opponents in training, which are not made again.
        arrays = pytrees.named_leaves(
            jax.tree.map(_unless_games, state, is_leaf=_is_games), "state."
        )
        held = {id(array) for array in digests.arrays_in(agent)}
        needed = {name: array for name, array in arrays.items() if id(array) in held}
        with contextlib.suppress(InputError):
            if digests.of(self.agent(_filled(state, needed))) == digests.of(agent):
                arrays = needed
        facts = {"learner": self.name, "total_moves": self.total_moves, "game": self.game}
        stored = {name: pytrees.storable(array) for name, array in arrays.items()}
        storage.save(path, formats.LEARNER, facts | {"arrays": list(stored)}, stored)

    def restored(self, archive: storage.Archive) -> Any:
        """Returns the agent of a file that `save` wrote."""
        with self._blamed("init"):
            like = jax.eval_shape(lambda: self.learner.init(self.env, jax.random.key(0)))
        wanted, arrays = pytrees.named_leaves(like, "state."), {}
        with archive.reading():
            listed = list(map(str, archive.header["arrays"]))
        for name in listed:
            if name not in wanted:
                raise InputError(f"{archive.path} has {name}, which {self.name} no longer makes")
            form = pytrees.stored_form(wanted[name])
            array = pytrees.restored(archive.array(name, form.shape, form.dtype), wanted[name])
            arrays[name] = jnp.asarray(array)
        return self.agent(_filled(like, arrays))

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The user's code can raise anything.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"{method} of the learner {self.name} failed: {cause}") from error


def saved_in(path: Path) -> Path | None:
    """Returns a learner's file, given that or its run folder."""
    file = path / formats.LEARNER.file if path.is_dir() else path
    return file if file.name == formats.LEARNER.file and file.exists() else None


def load(file: Path, kinds: Kinds, env_of: Callable[[storage.Facts], Any]) -> Any:
    """Returns the agent that a learner left. The file may be a stranger's, and it names code."""
    archive = storage.Archive(file, formats.LEARNER)
    with archive.reading():
        name, game = str(archive.header["learner"]), dict(archive.header["game"])
        total = whole_number("total_moves", archive.header["total_moves"], 1, 2**63)
    with trust.stored_in(file.parent):
        learner = make(name, kinds, total)
    with archive.reading():
        env = env_of(game)
    return Lesson(name, learner, env, kinds, total, game).restored(archive)


def _filled(like: Tree, arrays: Mapping[str, Any]) -> Tree:
    """Returns a state of those `arrays`. The rest take no memory, and are NaN if they can be."""

    def blank(leaf: Any) -> Any:
        form = pytrees.stored_form(leaf)
        value = np.array(np.nan if form.dtype.kind == "f" else 0, form.dtype)
        return pytrees.restored(np.broadcast_to(value, form.shape), leaf)

    leaves = pytrees.named_leaves(like, "state.").items()
    found = [arrays[name] if name in arrays else blank(leaf) for name, leaf in leaves]
    return jax.tree.unflatten(jax.tree.structure(like), found)


def _public(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return f"{'an' if package == 'ni' else 'a'} {package}.{kind.__name__}"


def _is_games(part: object) -> bool:
    return isinstance(part, EnvState)


def _unless_games(part: object) -> object:
    return None if _is_games(part) else part
