"""Learners of Dots and Boxes, and the players that they leave in a run folder."""

from pathlib import Path

import jax
import numpy as np

from bluffbox_common import learning
from bluffbox_common.storage import Facts
from qlearn.core.notation import parse_board
from qlearn.play.env import Env
from qlearn.play.match import play_games
from qlearn.play.registry import make_player
from qlearn.players.base import Player


class Learner(learning.BaseLearner[Env, Player]):
    """A method of learning Dots and Boxes, for `boxes_train --learner`.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.
    """


def facts_of(env: Env, opposed: bool) -> Facts:
    return {"board": str(env.board), "opposed": opposed}


def _env_of(facts: Facts) -> Env:
    stand_ins = ["random"] if facts["opposed"] else []
    return Env(parse_board(facts["board"]), auto_reset=True, opponents=stand_ins)


def _sample_play(env: Env, player: Player) -> np.ndarray:
    opponent, games = make_player("random", env.board), np.arange(learning.SAMPLE_GAMES)
    return np.asarray(play_games(player, opponent, jax.random.key(0), games)[1])


KINDS = learning.Kinds(Learner, Player, {}, _env_of, _sample_play)


def load(file: Path) -> Player:
    return learning.load(file, KINDS)
