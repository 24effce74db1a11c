"""The base class of Liar's Dice learners, and loading a trained agent from a run folder."""

import dataclasses
from pathlib import Path

import jax
import numpy as np

from bluffbox_common import learner
from bluffbox_common.storage import Metadata
from ni.agents.base import Agent
from ni.game.rules import Rules
from ni.play.env import Env
from ni.play.match import play_games


class Learner(learner.BaseLearner[Env, Agent]):
    """The base class of learning algorithms for Liar's Dice, which `dice_train --learner` runs.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.
    """


def env_metadata(env: Env, opposed: bool) -> Metadata:
    return {"rules": dataclasses.asdict(env.rules), "opposed": opposed}


def _env_of(facts: Metadata) -> Env:
    rules = Rules(**facts["rules"])
    stand_ins = ["random"] * (rules.players - 1) if facts["opposed"] else []
    return Env(rules, auto_reset=True, opponents=stand_ins)


def _sample_play(env: Env, agent: Agent) -> np.ndarray:
    table: list[str | Agent] = [agent, *["random"] * (env.num_players - 1)]
    games = np.arange(learner.SAMPLE_GAMES)
    return np.asarray(play_games(env.rules, table, jax.random.key(0), games, history=64).actions)


# A file names its learner by an import path, so loading needs no table of built-in names.
GAME_INTERFACE = learner.GameInterface(Learner, Agent, {}, _env_of, _sample_play)


def load(file: Path) -> Agent:
    return learner.load(file, GAME_INTERFACE)
