"""`boxes_train --start`: loads the player and the visit counts of an earlier run."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import qlearn
from bluffbox_common import digests, formats, storage
from bluffbox_common.integers import hash32
from bluffbox_common.pytrees import Tree
from experiments.flags.config import prefix_errors
from qlearn.players.base import Learned
from qlearn.table.player import TablePlayer


class WarmStart(NamedTuple):
    """The trained player from which a new run starts.

    For a table, `visits` holds the visit counts [rows, L], if the earlier run stored them.
    """

    player: Learned
    visits: np.ndarray | None

    @property
    def notes(self) -> list[str]:
        if isinstance(self.player, TablePlayer) and self.visits is None:
            return ["The run given by --start kept no visit counts, so the counts started at 0."]
        return []

    def seed(self, user_seed: int) -> int:
        """Returns a seed that gives new games, even if the earlier run also used `user_seed`."""
        return hash32(user_seed, digests.of([jax.tree.leaves(self.player), self.visits]))

    def with_visits(self, games: int, state: Tree) -> Tree:
        """Returns a learner's initial state with the earlier run's visit counts.

        The counts are capped, so that `games` more games cannot overflow int32.
        """
        if self.visits is None:
            return state
        visits = np.minimum(self.visits, np.iinfo(np.int32).max - games)
        if state.visits.ndim == 3:  # Double Q-learning splits the counts between its two tables.
            visits = np.stack([visits // 2, visits - visits // 2])
        return state._replace(visits=visits)


def load(run: str) -> WarmStart:
    """Loads a run, finished or not, from its folder or its player's file."""
    with prefix_errors("start"):
        player, path = qlearn.load_player(run, 0), Path(run).expanduser()
        visits = _visits(path, player.q.shape) if isinstance(player, TablePlayer) else None
        return WarmStart(player, visits)


def _visits(path: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    if path.is_dir():
        is_finished = (path / formats.PLAYER.file).exists()
        path /= formats.PLAYER.file if is_finished else formats.CHECKPOINT.file
    if path.name == formats.CHECKPOINT.file:
        archive = storage.Archive(path, formats.CHECKPOINT)
        if archive.header["settings"].get("update") == "double":
            by_table = archive.array("state.learner.visits", (2, *shape), np.int32)
            return by_table.sum(0, dtype=np.int32)
        return archive.array("state.learner.visits", shape, np.int32)
    visits_file = path.with_name(formats.VISITS.file)
    if path.name != formats.PLAYER.file or not visits_file.exists():
        return None
    return storage.Archive(visits_file, formats.VISITS).array("visits", shape, np.int32)
