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
MAX_DIFFERING_GAMES = (
    1  # This many of those games may differ on a processor that rounds differently.
)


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


def make(text: str, kinds: GameInterface, total_moves: int) -> BaseLearner[Any, Any]:
    """Builds a learner from `text`: a built-in name or an import path, then any `:option=value`."""
    spec = Spec.parse(text, kinds.built_in)
    if not spec.built_in and not spec.name.rpartition(".")[0]:
        known = f"one of {', '.join(kinds.built_in)}, or " if kinds.built_in else ""
        raise InputError(
            f"there is no learner {spec.name!r}; use {known}an import path such as my_module.Mine"
        )
    maker = kinds.built_in[spec.built_in] if spec.built_in else instantiate.import_object(spec.name)
    learner = maker
    if callable(maker):
        if "total_moves" in inspect.signature(maker).parameters and not spec.has("total_moves"):
            spec = spec.with_option("total_moves", total_moves)
        learner = instantiate.build(spec, maker)
    if not isinstance(learner, BaseLearner) or not isinstance(learner, kinds.learner):
        raise InputError(
            f"{spec.name} is not {_class_name_with_article(kinds.learner)}, or its class"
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
        """The name that its file stores. This uses an import path even for a built-in learner."""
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
            found = self.learner.agent(self.env, state)
        if not isinstance(found, self.interface.agent):
            raise InputError(
                f"agent of the learner {self.name} gave a {type(found).__name__}, and not "
                f"{_class_name_with_article(self.interface.agent)}"
            )
        return found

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
        facts = {
            "learner": self._import_name,
            "options": options.of(self.learner),
            "total_moves": self.total_moves,
            "game": self.game,
            "arrays": list(stored),
            "play": played and {"version": VERSION, "code": self.code_digests(), "games": played},
        }
        storage.save(path, formats.LEARNER, facts, stored)
        if not checked:
            return
        with sources.not_recording():
            archive = storage.Archive(path, formats.LEARNER)
            opened = _setup_in(archive, self.interface).load_agent(archive)
        # An agent with its own source of randomness differs from itself too, so it is let through.
        if self.play_checksums(opened) != played == self.play_checksums(self.agent(state)):
            path.unlink()
            raise InputError(
                f"the agent of the learner {self.name} plays differently when it is opened from "
                "the run's folder; make it from the learner's options and state alone, and not "
                "from the games under way, the opponents, or anything that changes in Python"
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
        """Returns the state from a file that `save` wrote, with the games of the state `fresh`."""
        arrays = pytrees.named_leaves(fresh, "state.") | self._arrays(archive, fresh)
        with self._reporting_errors("go_on"):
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
            form = pytrees.stored_shape_dtype(wanted[name])
            array = pytrees.restored(archive.array(name, form.shape, form.dtype), wanted[name])
            arrays[name] = jnp.asarray(array)
        return arrays

    @contextlib.contextmanager
    def _reporting_errors(self, method: str) -> Iterator[None]:
        """Reports any exception inside as an InputError that names the learner's `method`."""
        try:
            yield
        except Exception as error:  # The user's code can raise anything.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"{method} of the learner {self.name} failed: {cause}") from error


def load(file: Path, kinds: GameInterface) -> Any:
    """Returns the agent in a `learner.npz`. The file names code to import, and is not trusted."""
    archive = storage.Archive(file, formats.LEARNER)
    with trust.restricting_imports(file.parent):
        setup = _setup_in(archive, kinds)
    agent = setup.load_agent(archive)
    if _plays_differently(setup, agent, archive):
        raise InputError(
            f"the code of {setup.name} has been edited since the run in {file.parent}, and its "
            "agent no longer plays as it did; put the old code back, or train it again"
        )
    return agent


def _setup_in(archive: storage.Archive, kinds: GameInterface) -> LearnerSetup:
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


def _plays_differently(setup: LearnerSetup, agent: Any, archive: storage.Archive) -> bool:
    """Returns whether an edit of the user's code has changed the agent's moves.

    Another version of bluffbox may deal different games, so a record that it wrote is ignored.
    """
    with archive.reading():
        then = archive.header["play"]
        if then is None or then["version"] != VERSION or then["code"] == setup.code_digests():
            return False
        played = list(then["games"])
    now = setup.play_checksums(agent)
    changed = sum(old != new for old, new in itertools.zip_longest(played, now))
    return changed > MAX_DIFFERING_GAMES and now == setup.play_checksums(agent)


def _filled(like: Tree, arrays: Mapping[str, Any]) -> Tree:
    """Returns a state with the structure of `like`, whose leaves come from `arrays`.

    A missing leaf becomes a placeholder that takes no memory: NaN for floats, and otherwise zero.
    """

    def blank(leaf: Any) -> Any:
        form = pytrees.stored_shape_dtype(leaf)
        value = np.array(np.nan if form.dtype.kind == "f" else 0, form.dtype)
        return pytrees.restored(np.broadcast_to(value, form.shape), leaf)

    leaves = pytrees.named_leaves(like, "state.").items()
    found = [arrays[name] if name in arrays else blank(leaf) for name, leaf in leaves]
    return jax.tree.unflatten(jax.tree.structure(like), found)


def _class_name_with_article(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return f"{'an' if package == 'ni' else 'a'} {package}.{kind.__name__}"


def _is_games(part: object) -> bool:
    return isinstance(part, EnvState)


def _unless_games(part: object) -> object:
    return None if _is_games(part) else part
