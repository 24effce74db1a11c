"""Games anywhere in a learner's state, in a checkpoint or in `learner.npz`."""

from typing import NamedTuple

import jax
import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
from bluffbox_common.states import PackedState
from bluffbox_common.storage import Archive


class Repacked(NamedTuple):
    """Today's `arrays`, which replace all those whose names start with one of the `prefixes`."""

    arrays: dict[str, np.ndarray]
    prefixes: tuple[str, ...]


def migrated(archive: Archive, fresh: Tree) -> Repacked:
    """Version 1 had an array for each field of a `State`. `fresh` is today's tree of arrays."""
    found = Repacked({}, ())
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
            found = Repacked(found.arrays | arrays, (*found.prefixes, prefix))
    return found
