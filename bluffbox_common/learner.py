"""What a learner is in either game, how one is named, and the file that holds what it learned."""

import abc
import contextlib
import inspect
import itertools
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import VERSION, formats, instantiate, options, pytrees, sources, storage, trust
from bluffbox_common.compiling import SMALL_OPERATIONS, Tuning
from bluffbox_common.env import EnvState
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.migrations import games
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.pytrees import Tree
from bluffbox_common.specs import Spec

E = TypeVar("E")  # an environment
A = TypeVar("A")  # an agent or a player
Metrics = Mapping[str, Array]
SAMPLE_GAMES = 128  # that record how a stored agent plays
ROUNDED_GAMES = 1  # So many of them may go another way on a processor that rounds differently.


class BaseLearner(PyTree, abc.ABC, Generic[E, A]):
    """A learning method. Make yours a frozen dataclass, whose fields are its options.

    A command gives it an `env` with `auto_reset`, and compiles `init` and `step`, so those must be
    pure. If it has a field `total_moves`, the command sets that to the length of the run.

    Attributes:
        moves_per_step: The moves that one `step` makes. It may be a property.
        smooths_metrics: Whether its metrics are running means already. The curve then takes their
            last values, and otherwise their means since its previous point.
        shards_games: Whether `step` can share its games among devices. On several, the command
            runs it inside `jax.shard_map`, with its field `axis` set to the name of their axis.
        moves_per_chunk: About a second of its work. A stop or a checkpoint may wait for so long.
        compiler_options: XLA's options for its loop on a CPU, as pairs of a name and a value.
    """

    moves_per_step: Any
    smooths_metrics: ClassVar[bool] = False
    shards_games: ClassVar[bool] = False
    moves_per_chunk: ClassVar[int] = 2**16
    compiler_options: ClassVar[Tuning] = SMALL_OPERATIONS

    @abc.abstractmethod
    def init(self, env: E, key: Array) -> Tree:
        """Returns the first state: any pytree of arrays and keys."""

    @abc.abstractmethod
    def step(self, env: E, state: Tree, key: Array) -> tuple[Tree, Metrics]:
        """Plays and learns. Returns a state of the same shapes, and some scalars by name."""

    @abc.abstractmethod
    def agent(self, env: E, state: Tree) -> A:
        """Returns what has been learned, ready to play."""

    def go_on(self, state: Tree, progress: float) -> Tree:
        """Returns a finished run's state, ready for a run that goes on from it.

        `total_moves` is then the length of both, so a schedule that counts steps needs nothing
        here. `progress` is the share of it that is done.
        """
        return state

    def saw_forfeit(self, state: Tree) -> bool:
        """Returns whether a fixed opponent has made an illegal move, if the state records that."""
        return False


class WritesOwnFiles(abc.ABC):
    """A learner whose agent has a file format of its own, which opens without the learner's code.

    A run uses that in place of `learner.npz` if it has the learner by its built-in name. Until the
    run ends, the agent opens from its checkpoint.
    """

    @abc.abstractmethod
    def write_files(self, env: Any, state: Tree, folder: Path) -> None:
        """Stores what has been learned in a run's folder."""


class Kinds(NamedTuple):
    """What one game brings to learning.

    Attributes:
        learner: The class of its learners.
        agent: The class of what they return.
        built_in: The learners that it has by name.
        env_of: Makes an environment again from its stored facts, with stand-ins for any opponents.
        sample_play: Returns the moves [games, turns] of fixed games between an agent and `random`.
    """

    learner: type
    agent: type
    built_in: Mapping[str, Callable[..., Any]]
    env_of: Callable[[storage.Facts], Any]
    sample_play: Callable[[Any, Any], np.ndarray]


def make(text: str, kinds: Kinds, total_moves: int) -> BaseLearner[Any, Any]:
    """Returns the learner that a name or an import path gives, with its options after colons."""
    spec = Spec.parse(text, kinds.built_in)
    if not spec.built_in and not spec.name.rpartition(".")[0]:
        known = f"one of {', '.join(kinds.built_in)}, or " if kinds.built_in else ""
        raise InputError(
            f"there is no learner {spec.name!r}; use {known}an import path such as my_module.Mine"
        )
    maker = kinds.built_in[spec.built_in] if spec.built_in else instantiate.imported(spec.name)
    learner = maker
    if callable(maker):
        if "total_moves" in inspect.signature(maker).parameters and not spec.has("total_moves"):
            spec = spec.with_option("total_moves", total_moves)
        learner = instantiate.made(spec, maker)
    if not isinstance(learner, BaseLearner) or not isinstance(learner, kinds.learner):
        raise InputError(f"{spec.name} is not {_public(kinds.learner)}, or its class")
    moves = getattr(learner, "moves_per_step", None)
    whole_number(f"moves_per_step of {spec.name}", moves, 1, 2**31 - 1)
    return learner if trust.is_ours(type(learner)) else instantiate.noted(spec, learner)


class LearnerSetup(NamedTuple):
    """A learner with its environment. A command makes one, and stores and opens runs through it.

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

    @property
    def own_code(self) -> list[str]:
        """Names it as a suspect for a failure to compile, unless it is built in."""
        return [] if self.spec.built_in else [f"the learner {self.name}"]

    @property
    def spec(self) -> Spec:
        return Spec.parse(self.name, self.kinds.built_in)

    @property
    def _import_name(self) -> str:
        """Its name with an import path, by which its file opens, whether it is built in or not."""
        if not self.spec.built_in:
            return self.name
        kind = type(self.learner)
        return self.spec.renamed(f"{kind.__module__}.{kind.__name__}").text

    def store(self, folder: Path, state: Tree, is_first: bool, is_last: bool) -> None:
        """Stores what has been learned, at a point of the curve or at the end of the run."""
        if not (self.spec.built_in and isinstance(self.learner, WritesOwnFiles)):
            # A fault should show before the run has taken long.
            self.save(folder / formats.LEARNER.file, state, checked=is_first or is_last)
        elif is_last:
            self.learner.write_files(self.env, state, folder)

    def agent(self, state: Tree) -> Any:
        with self._blamed("agent"):
            found = self.learner.agent(self.env, state)
        if not isinstance(found, self.kinds.agent):
            raise InputError(
                f"agent of the learner {self.name} gave a {type(found).__name__}, and not "
                f"{_public(self.kinds.agent)}"
            )
        return found

    def save(self, path: Path, state: Tree, checked: bool) -> None:
        """Stores the options and the state, from which the agent is made again.

        Games under way are left out, as they depend on the opponents in training. If it is
        `checked`, the agent that opens from the file must play as the trained one does.
        """
        arrays = pytrees.named_leaves(
            jax.tree.map(_unless_games, state, is_leaf=_is_games), "state."
        )
        stored = {name: pytrees.storable(array) for name, array in arrays.items()}
        played = self.sample_play(self.agent(state)) if checked else None
        facts = {
            "learner": self._import_name,
            "options": options.of(self.learner),
            "total_moves": self.total_moves,
            "game": self.game,
            "arrays": list(stored),
            "play": played and {"version": VERSION, "code": self.code(), "games": played},
        }
        storage.save(path, formats.LEARNER, facts, stored)
        if not checked:
            return
        with sources.unnoted():
            archive = storage.Archive(path, formats.LEARNER)
            opened = _setup_in(archive, self.kinds).restored(archive)
        # An agent with random numbers of its own does not even repeat itself.
        if self.sample_play(opened) != played == self.sample_play(self.agent(state)):
            path.unlink()
            raise InputError(
                f"the agent of the learner {self.name} plays differently when it is opened from "
                "the run's folder; make it from the learner's options and state alone, and not "
                "from the games under way, the opponents, or anything that changes in Python"
            )

    def sample_play(self, agent: Any) -> list[int]:
        """Returns a checksum of the moves in each of some fixed games."""
        return [zlib.crc32(game.tobytes()) for game in self.kinds.sample_play(self.env, agent)]

    def code(self) -> list[str]:
        """Returns a digest of each of the user's modules on which the learner depends."""
        files = sources.own_modules([] if self.spec.built_in else [self.spec.name])
        return list(map(sources.digest_of, files.values()))

    def restored(self, archive: storage.Archive) -> Any:
        """Returns the agent of a file that `save` wrote."""
        with self._blamed("init"):
            like = jax.eval_shape(lambda: self.learner.init(self.env, jax.random.key(0)))
        return self.agent(_filled(like, self._arrays(archive, like)))

    def going_on(self, fresh: Tree, archive: storage.Archive, progress: float) -> Tree:
        """Returns the state in a file that `save` wrote, with the games under way in `fresh`."""
        arrays = pytrees.named_leaves(fresh, "state.") | self._arrays(archive, fresh)
        with self._blamed("go_on"):
            state = jax.tree.unflatten(jax.tree.structure(fresh), arrays.values())
            return jax.tree.map(jnp.asarray, self.learner.go_on(state, progress))

    def _arrays(self, archive: storage.Archive, like: Tree) -> dict[str, Any]:
        wanted, repacked = (
            pytrees.named_leaves(like, "state."),
            games.migrated(archive, _filled(like, {})),
        )
        arrays = jax.tree.map(jnp.asarray, repacked.arrays)
        with archive.reading():
            listed = list(map(str, archive.header["arrays"]))
        for name in (name for name in listed if not name.startswith(repacked.prefixes)):
            if name not in wanted:
                raise InputError(f"{archive.path} has {name}, which {self.name} no longer makes")
            form = pytrees.stored_form(wanted[name])
            array = pytrees.restored(archive.array(name, form.shape, form.dtype), wanted[name])
            arrays[name] = jnp.asarray(array)
        return arrays

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The user's code can raise anything.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"{method} of the learner {self.name} failed: {cause}") from error


def load(file: Path, kinds: Kinds) -> Any:
    """Returns the agent that a learner left. The file may be a stranger's, and it names code."""
    archive = storage.Archive(file, formats.LEARNER)
    with trust.stored_in(file.parent):
        setup = _setup_in(archive, kinds)
    agent = setup.restored(archive)
    if _plays_otherwise(setup, agent, archive):
        raise InputError(
            f"the code of {setup.name} has been edited since the run in {file.parent}, and its "
            "agent no longer plays as it did; put the old code back, or train it again"
        )
    return agent


def _setup_in(archive: storage.Archive, kinds: Kinds) -> LearnerSetup:
    with archive.reading():
        name, game = str(archive.header["learner"]), dict(archive.header["game"])
        total = whole_number("total_moves", archive.header["total_moves"], 1, 2**63)
    learner = make(name, kinds, total)
    try:
        learner = options.applied(learner, archive.header["options"])
    except InputError:
        raise
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{name} does not take the options in {archive.path}: {error}") from error
    with archive.reading():
        return LearnerSetup(name, learner, kinds.env_of(game), kinds, total, game)


def _plays_otherwise(setup: LearnerSetup, agent: Any, archive: storage.Archive) -> bool:
    """Returns whether an edit of the user's code has changed the agent's moves.

    Another version may deal other games, so its record says nothing.
    """
    with archive.reading():
        then = archive.header["play"]
        if then is None or then["version"] != VERSION or then["code"] == setup.code():
            return False
        played = list(then["games"])
    now = setup.sample_play(agent)
    changed = sum(old != new for old, new in itertools.zip_longest(played, now))
    return changed > ROUNDED_GAMES and now == setup.sample_play(agent)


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
