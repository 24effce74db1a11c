"""Loads the player that a Dots and Boxes learner stored in a run folder."""

from pathlib import Path

import jax
import numpy as np

from bluffbox_common import learner
from bluffbox_common.storage import Metadata
from qlearn.game.notation import parse_board
from qlearn.play.env import Env
from qlearn.play.match import play_games
from qlearn.play.names import LEARNERS
from qlearn.play.registry import make_player
from qlearn.players.base import Player
from qlearn.players.learner import Learner


def env_metadata(env: Env, has_opponent: bool) -> Metadata:
    return {"board": str(env.board), "opposed": has_opponent}


def _env_of(metadata: Metadata) -> Env:
    placeholders = ["random"] if metadata["opposed"] else []
    return Env(parse_board(metadata["board"]), auto_reset=True, opponents=placeholders)


def _sample_play(env: Env, player: Player) -> np.ndarray:
    opponent, games = make_player("random", env.board), np.arange(learner.SAMPLE_GAMES)
    return np.asarray(play_games(player, opponent, jax.random.key(0), games)[1])


GAME_INTERFACE = learner.GameInterface(Learner, Player, LEARNERS, _env_of, _sample_play)


def load(file: Path) -> Player:
    return learner.load(file, GAME_INTERFACE)
