"""Learners of Liar's Dice, and the agents that they leave in a run folder."""

import dataclasses
from pathlib import Path

from bluffbox_common import learning
from bluffbox_common.storage import Facts
from ni.agents.base import Agent
from ni.core.rules import Rules
from ni.play.env import Env
from ni.play.names import LEARNERS


class Learner(learning.BaseLearner[Env, Agent]):
    """A method of learning Liar's Dice, for `dice_train --learner`.

    Write a frozen dataclass with `moves_per_step`, `init`, `step` and `agent`.
    """


KINDS = learning.Kinds(Learner, Agent, LEARNERS)


def facts_of(env: Env, opposed: bool) -> Facts:
    return {"rules": dataclasses.asdict(env.rules), "opposed": opposed}


def load(file: Path) -> Agent:
    def env_of(facts: Facts) -> Env:
        rules = Rules(**facts["rules"])
        stand_ins = ["random"] * (rules.players - 1) if facts["opposed"] else []
        return Env(rules, auto_reset=True, opponents=stand_ins)

    return learning.load(file, KINDS, env_of)
