"""The base class of both games' learners, and the code that builds, saves and loads a learner."""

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
from bluffbox_common.compiling import SMALL_OPERATIONS, XlaOptions
from bluffbox_common.env import EnvState
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.migrations import games
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.pytrees import Tree
from bluffbox_common.specs import Spec

E = TypeVar("E")  # an environment
A = TypeVar("A")  # an agent or a player
Metrics = Mapping[str, Array]
SAMPLE_GAMES = 128  # The games that are played to record how a stored agent behaves.
# This many of those games may differ on a processor that rounds differently.
MAX_DIFFERING_GAMES = 1


class BaseLearner(PyTree, abc.ABC, Generic[E, A]):
    """A learner's fields are its options.

    A training command gives the learner an `env` with `auto_reset`. The command compiles `init` and
    `step`, so both must be pure functions. If the learner has a field `total_moves`, the command
    sets that field to the length of the run.

    Attributes:
        moves_per_step: The number of moves that one `step` plays. It may be a property.
        smooths_metrics: Whether the metrics are already running means. If so, the learning curve
            takes their last values. If not, each point of the curve is the mean since the previous
            point.
        shards_games: Whether `step` can shard its games across devices. With several devices, the
            command runs `step` inside `jax.shard_map`, and sets the learner's field `axis` to the
            name of the device axis.
        moves_per_chunk: The number of moves in about a second of training. A stop or a checkpoint
            may have to wait for this many moves.
        compiler_options: XLA's options for the training loop on a CPU, as (name, value) pairs.
    """

    moves_per_step: Any
    smooths_metrics: ClassVar[bool] = False
    shards_games: ClassVar[bool] = False
    moves_per_chunk: ClassVar[int] = 2**16
    compiler_options: ClassVar[XlaOptions] = SMALL_OPERATIONS

    @abc.abstractmethod
    def init(self, env: E, key: Array) -> Tree:
        """Returns the initial training state: any pytree of arrays and random keys."""

    @abc.abstractmethod
    def step(self, env: E, state: Tree, key: Array) -> tuple[Tree, Metrics]:
        """Plays and learns. Returns a state with the same shapes, and scalar metrics by name."""

    @abc.abstractmethod
    def agent(self, env: E, state: Tree) -> A:
        """Returns the trained agent or player, ready to play."""

    def go_on(self, state: Tree, progress: float) -> Tree:
        """Returns a finished run's state, prepared for a new run that continues from it.

        `total_moves` is then the length of both runs together, so a schedule that counts steps
        needs no change here. `progress` is the fraction of `total_moves` that is already done.
        """
        return state

    def saw_forfeit(self, state: Tree) -> bool:
        """Returns whether a fixed opponent has made an illegal move, if the state records that."""
        return False


class WritesOwnFiles(abc.ABC):
    """A learner whose agent has its own file format, which loads without the learner's code.

    A run writes that format in place of `learner.npz` if the learner was given by its built-in
    name. Until the run ends, the agent is loaded from the run's checkpoint.
    """

    @abc.abstractmethod
    def write_files(self, env: Any, state: Tree, folder: Path) -> None:
        """Saves the trained agent in a run's folder."""


class GameInterface(NamedTuple):
    """The classes and functions of one game that training needs.

    Attributes:
        learner: The base class of the game's learners.
        agent: The base class of the agents that those learners return.
        built_in: The built-in learners, by name.
        env_of: Rebuilds an environment from its stored settings, with placeholders for opponents.
        sample_play: Returns the moves [games, turns] of fixed games between an agent and `random`.
    """

    learner: type
    agent: type
    built_in: Mapping[str, Callable[..., Any]]
    env_of: Callable[[storage.Metadata], Any]
    sample_play: Callable[[Any, Any], np.ndarray]


def make(text: str, interface: GameInterface, total_moves: int) -> BaseLearner[Any, Any]:
    """Builds a learner from `text`: a built-in name or an import path, then any `:option=value`."""
    spec = Spec.parse(text, interface.built_in)
    if not spec.built_in and not spec.name.rpartition(".")[0]:
        known = f"one of {', '.join(interface.built_in)}, or " if interface.built_in else ""
        raise InputError(
            f"there is no learner {spec.name!r}; use {known}an import path such as my_module.Mine"
        )
    factory = (
        interface.built_in[spec.built_in] if spec.built_in else instantiate.import_object(spec.name)
    )
    learner = factory
    if callable(factory):
        if "total_moves" in inspect.signature(factory).parameters and not spec.has("total_moves"):
            spec = spec.with_option("total_moves", total_moves)
        learner = instantiate.build(spec, factory)
    if not isinstance(learner, BaseLearner) or not isinstance(learner, interface.learner):
        raise InputError(
            f"{spec.name} is not {_class_name_with_article(interface.learner)}; name a subclass "
            "of that class, or an instance of one"
        )
    moves = getattr(learner, "moves_per_step", None)
    whole_number(f"moves_per_step of {spec.name}", moves, 1, 2**31 - 1)
    return learner if trust.is_ours(type(learner)) else instantiate.record_as_input(spec, learner)


class LearnerSetup(NamedTuple):
    """A learner with its environment. A command uses this to save and load training runs.

    Attributes:
        name: The text that names the learner on the command line.
        total_moves: The length of the run.
        game: The settings that a file stores in order to rebuild `env`.
    """

    name: str
    learner: BaseLearner[Any, Any]
    env: Any
    interface: GameInterface
    total_moves: int
    game: storage.Metadata

    @property
    def user_code(self) -> list[str]:
        """The user's code to mention if compilation fails. It is empty for a built-in learner."""
        return [] if self.spec.built_in else [f"the learner {self.name}"]

    @property
    def spec(self) -> Spec:
        return Spec.parse(self.name, self.interface.built_in)

    @property
    def _import_name(self) -> str:
        """The name that `learner.npz` stores: an import path, even for a built-in learner."""
        if not self.spec.built_in:
            return self.name
        kind = type(self.learner)
        return self.spec.renamed(f"{kind.__module__}.{kind.__name__}").text

    def store(self, folder: Path, state: Tree, is_first: bool, is_last: bool) -> None:
        """Saves the agent, at a point of the learning curve or at the end of the run."""
        if not (self.spec.built_in and isinstance(self.learner, WritesOwnFiles)):
            # Check the first save too, so that a fault shows early in the run.
            self.save(folder / formats.LEARNER.file, state, checked=is_first or is_last)
        elif is_last:
            self.learner.write_files(self.env, state, folder)

    def agent(self, state: Tree) -> Any:
        with self._reporting_errors("agent"):
            agent = self.learner.agent(self.env, state)
        if not isinstance(agent, self.interface.agent):
            raise InputError(
                f"the method agent() of the learner {self.name} returned a {type(agent).__name__}, "
                f"but it must return {_class_name_with_article(self.interface.agent)}"
            )
        return agent

    def save(self, path: Path, state: Tree, checked: bool) -> None:
        """Saves the learner's options and state, from which the agent can be rebuilt.

        Games in progress are left out, because they depend on the training opponents. If `checked`
        is true, the agent is loaded back from the file, and must play as the trained agent does.
        """
        arrays = pytrees.named_leaves(
            jax.tree.map(_unless_games, state, is_leaf=_is_games), "state."
        )
        stored = {name: pytrees.storable(array) for name, array in arrays.items()}
        played = self.play_checksums(self.agent(state)) if checked else None
        metadata = {
            "learner": self._import_name,
            "options": options.of(self.learner),
            "total_moves": self.total_moves,
            "game": self.game,
            "arrays": list(stored),
            "play": played and {"version": VERSION, "code": self.code_digests(), "games": played},
        }
        storage.save(path, formats.LEARNER, metadata, stored)
        if not checked:
            return
        with sources.not_recording():
            archive = storage.Archive(path, formats.LEARNER)
            reloaded = _setup_in(archive, self.interface).load_agent(archive)
        # An agent with its own source of randomness cannot be compared, so it is accepted.
        if self.play_checksums(reloaded) != played == self.play_checksums(self.agent(state)):
            path.unlink()
            raise InputError(
                f"the agent of the learner {self.name} plays differently when it is opened from "
                "the run's folder; agent() must use only the learner's options and state, and not "
                "the games in progress, the opponents, or a Python variable that changes"
            )

    def play_checksums(self, agent: Any) -> list[int]:
        """Returns a checksum of the moves in each of some fixed games."""
        return [zlib.crc32(game.tobytes()) for game in self.interface.sample_play(self.env, agent)]

    def code_digests(self) -> list[str]:
        """Returns a digest of each of the user's modules on which the learner depends."""
        files = sources.user_modules([] if self.spec.built_in else [self.spec.name])
        return list(map(sources.digest_of, files.values()))

    def load_agent(self, archive: storage.Archive) -> Any:
        """Returns the agent of a file that `save` wrote."""
        with self._reporting_errors("init"):
            like = jax.eval_shape(lambda: self.learner.init(self.env, jax.random.key(0)))
        return self.agent(_filled(like, self._arrays(archive, like)))

    def warm_start_state(self, fresh: Tree, archive: storage.Archive, progress: float) -> Tree:
        """Returns the state in a file that `save` wrote. Games in progress come from `fresh`."""
        arrays = pytrees.named_leaves(fresh, "state.") | self._arrays(archive, fresh)
        with self._reporting_errors("go_on"):
            state = jax.tree.unflatten(jax.tree.structure(fresh), arrays.values())
            return jax.tree.map(jnp.asarray, self.learner.go_on(state, progress))

    def _arrays(self, archive: storage.Archive, like: Tree) -> dict[str, Any]:
        expected, repacked = (
            pytrees.named_leaves(like, "state."),
            games.migrated(archive, _filled(like, {})),
        )
        arrays = jax.tree.map(jnp.asarray, repacked.arrays)
        with archive.reading():
            stored_names = list(map(str, archive.header["arrays"]))
        for name in (name for name in stored_names if not name.startswith(repacked.prefixes)):
            if name not in expected:
                raise InputError(
                    f"{archive.path} holds the array {name}, which is no longer in the state of "
                    f"the learner {self.name}; put the old code back, or train it again"
                )
            shape_dtype = pytrees.stored_shape_dtype(expected[name])
            array = pytrees.restored(
                archive.array(name, shape_dtype.shape, shape_dtype.dtype), expected[name]
            )
            arrays[name] = jnp.asarray(array)
        return arrays

    @contextlib.contextmanager
    def _reporting_errors(self, method: str) -> Iterator[None]:
        """Reports any exception inside as an InputError that names the learner's `method`."""
        try:
            yield
        except Exception as error:  # The user's code can raise anything.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(
                f"the method {method}() of the learner {self.name} failed: {cause}"
            ) from error


def load(file: Path, interface: GameInterface) -> Any:
    """Returns the agent in a `learner.npz`. The file names code to import, and is not trusted."""
    archive = storage.Archive(file, formats.LEARNER)
    with trust.restricting_imports(file.parent):
        setup = _setup_in(archive, interface)
    agent = setup.load_agent(archive)
    if _plays_differently(setup, agent, archive):
        raise InputError(
            f"the code of {setup.name} has been edited since the run in {file.parent}, and its "
            "agent no longer plays as it did; put the old code back, or train it again"
        )
    return agent


def _setup_in(archive: storage.Archive, interface: GameInterface) -> LearnerSetup:
    with archive.reading():
        name, game = str(archive.header["learner"]), dict(archive.header["game"])
        total_moves = whole_number("total_moves", archive.header["total_moves"], 1, 2**63)
    learner = make(name, interface, total_moves)
    try:
        learner = options.applied(learner, archive.header["options"])
    except InputError:
        raise
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{name} does not take the options in {archive.path}: {error}") from error
    with archive.reading():
        return LearnerSetup(name, learner, interface.env_of(game), interface, total_moves, game)


def _plays_differently(setup: LearnerSetup, agent: Any, archive: storage.Archive) -> bool:
    """Returns whether an edit of the user's code has changed the agent's moves.

    Another version of bluffbox may deal different games, so its checksums are ignored.
    """
    with archive.reading():
        record = archive.header["play"]
        if record is None or record["version"] != VERSION or record["code"] == setup.code_digests():
            return False
        stored = list(record["games"])
    current = setup.play_checksums(agent)
    changed = sum(old != new for old, new in itertools.zip_longest(stored, current))
    return changed > MAX_DIFFERING_GAMES and current == setup.play_checksums(agent)


def _filled(like: Tree, arrays: Mapping[str, Any]) -> Tree:
    """Returns a state with the structure of `like`, whose leaves come from `arrays`.

    A missing leaf becomes a placeholder that takes no memory: NaN for floats, and otherwise zero.
    """

    def placeholder(leaf: Any) -> Any:
        shape_dtype = pytrees.stored_shape_dtype(leaf)
        value = np.array(np.nan if shape_dtype.dtype.kind == "f" else 0, shape_dtype.dtype)
        return pytrees.restored(np.broadcast_to(value, shape_dtype.shape), leaf)

    leaves = pytrees.named_leaves(like, "state.").items()
    values = [arrays[name] if name in arrays else placeholder(leaf) for name, leaf in leaves]
    return jax.tree.unflatten(jax.tree.structure(like), values)


def _class_name_with_article(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return f"{'an' if package == 'ni' else 'a'} {package}.{kind.__name__}"


def _is_games(part: object) -> bool:
    return isinstance(part, EnvState)


def _unless_games(part: object) -> object:
    return None if _is_games(part) else part
