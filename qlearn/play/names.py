"""The names of built-in players and learners. It imports no JAX, so flag modules can use it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bluffbox_common.registry import Registry
from bluffbox_common.specs import Spec

if TYPE_CHECKING:
    from qlearn.players.base import Player

BUILT_IN: Registry[Callable[..., "Player"]] = Registry(
    {
        "random": "qlearn.players.opponents:RandomPlayer",
        "greedy": "qlearn.players.opponents:GreedyPlayer",
        "chains": "qlearn.players.opponents:ChainsPlayer",
        "expert": "qlearn.play.saved:load_expert",
        "perfect": "qlearn.players.opponents:PerfectPlayer.on",
    }
)

# The function that loads each kind of stored player.
LOADERS: Registry[Callable[..., "Player"]] = Registry(
    {"learner": "qlearn.play.learner:load", "player": "qlearn.play.saved:load_player"}
)
LEARNERS: Registry[Callable[..., Any]] = Registry(
    {
        "table": "qlearn.table.learner:TableLearner",
        "network": "qlearn.network.learner:NetworkLearner",
    }
)


def parse(text: str | os.PathLike[str]) -> Spec:
    return Spec.parse(text, BUILT_IN)
