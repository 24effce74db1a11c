"""Learners of Dots and Boxes, and the players that they leave in a run folder."""

from pathlib import Path

from bluffbox_common import learning
from bluffbox_common.storage import Facts
from qlearn.core.notation import parse_board
from qlearn.play.env import Env
from qlearn.players.base import Player


class Learner(learning.BaseLearner[Env, Player]):
    """A method of learning Dots and Boxes, for `boxes_train --learner`.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.
    """


KINDS = learning.Kinds(Learner, Player, {})


def facts_of(env: Env, opposed: bool) -> Facts:
    return {"board": str(env.board), "opposed": opposed}


def load(file: Path) -> Player:
    def env_of(facts: Facts) -> Env:
        stand_ins = ["random"] if facts["opposed"] else []
        return Env(parse_board(facts["board"]), auto_reset=True, opponents=stand_ins)

    return learning.load(file, KINDS, env_of)
