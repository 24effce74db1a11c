"""The network learner, as `boxes_train` drives it."""

from typing import Any

import jax
import numpy as np

from bluffbox_common.errors import InputError
from experiments import boxes_train
from experiments.boxes import judging
from experiments.boxes.defaults import values_for
from experiments.runs import compiling, devices
from qlearn.network import learner
from qlearn.network.player import NetworkPlayer
from qlearn.play.match import play_games
from qlearn.players.opponents import ChainsPlayer

CURVE_GAMES, CURVE_POSITIONS = 256, 2**13


class NetworkTraining:
    def __init__(self, config: boxes_train.Config):
        self.settings = learner.Settings(**values_for(config, learner.Settings))
        self.config, self.board = config, self.settings.board
        self.games_per_chunk = 2**16 // self.board.lines
        self.measures = ["win_rate_against_chains", "loss"]
        self.measures += ["optimal_move_rate"] * judging.can_judge(self.board)

    def start(self) -> learner.Learner:
        return learner.init(self.settings, _keys(self.config.seed)[0])

    def advance(self, state: learner.Learner, start: int, stop: int) -> learner.Learner:
        train = devices.in_step(_train, self.config.devices, compiling.UNTUNED)
        return train(state, self.settings, np.uint32(self.config.seed), start, stop)

    def player(self, state: learner.Learner) -> NetworkPlayer:
        return NetworkPlayer(self.board, state.network)

    def measure(self, state: learner.Learner) -> list[float]:
        if not np.isfinite(state.loss):
            raise InputError("training diverged; lower --learning_rate")
        player, games = self.player(state), np.arange(CURVE_GAMES)
        ends, _ = play_games(player, ChainsPlayer(self.board), _keys(self.config.seed)[2], games)
        found = [float(np.mean(np.asarray(ends.rewards)[games, games % 2] > 0)), float(state.loss)]
        if judging.can_judge(self.board):
            found.append(judging.optimal_move_rate(player, CURVE_POSITIONS))
        return found

    def facts(self, state: learner.Learner) -> dict[str, Any]:
        return {"loss": float(state.loss)}


def _keys(seed: Any) -> jax.Array:
    """Returns the keys of the first weights, of self-play, and of the learning curve's games."""
    return jax.random.split(jax.random.key(seed), 3)


def _train(
    state: learner.Learner, settings: learner.Settings, seed: Any, *span: int, axis: str | None
) -> learner.Learner:
    return learner.train(settings, state, _keys(seed)[1], *span, axis=axis)
