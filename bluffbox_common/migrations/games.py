"""Migrates the game states inside a learner's state, in a checkpoint or in `learner.npz`."""

from typing import NamedTuple

import jax
import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
from bluffbox_common.states import PackedState
from bluffbox_common.storage import Archive


class Repacked(NamedTuple):
    """Migrated `arrays`. They replace all stored arrays whose names start with the `prefixes`."""

    arrays: dict[str, np.ndarray]
    prefixes: tuple[str, ...]


def migrated(archive: Archive, fresh: Tree) -> Repacked:
    """Packs the game states of version 1, which stored an array for each field of a `State`.

    `fresh` is a pytree with the current structure.
    """
    repacked = Repacked({}, ())
    for path, game in jax.tree.leaves_with_path(fresh, lambda x: isinstance(x, PackedState)):
        prefix = ".".join(filter(None, ["state", pytrees.name_of(path)])) + "."
        if (
            archive.version < 2
            and isinstance(game, PackedState)
            and archive.has(f"{prefix}illegal")
        ):
            fields = {}
            for name in (name for name in game.FIELDS if name not in game.DERIVED):
                like = getattr(game, name)
                if name == "key":  # It may have been stored from either kind of key.
                    like = jax.random.key_data(like)
                fields[name] = archive.array(prefix + name, like.shape, like.dtype)
            arrays = pytrees.named_leaves(jax.device_get(game._replace(**fields)), prefix)
            repacked = Repacked(repacked.arrays | arrays, (*repacked.prefixes, prefix))
    return repacked
