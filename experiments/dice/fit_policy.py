"""`dice_fit --model=policy`: a policy network fitted to the games, in place of principles."""

import jax
import numpy as np

from bluffbox_common import formats, pytrees
from bluffbox_common.errors import InputError
from experiments.dice import fit_quality
from experiments.dice.fit_data import Split
from experiments.dice_fit import Config
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.fitting import cloning
from ni.fitting.cloning import Cloner
from ni.selfplay.agent import SelfPlay

MOVES = 256  # in a step


def after_steps(cloner: Cloner, data: Split, config: Config, numbers: range) -> Cloner:
    """Takes the gradient steps with those `numbers`, at a rate that falls to zero over the run."""
    rates = (config.learning_rate or 0) * (1 - np.array(numbers) / (config.steps or 1))
    random = np.random.RandomState([config.seed, numbers.start])
    return cloner.after_steps([data.examples], rates, MOVES, random)


def finish(run: Run, cloner: Cloner, data: Split) -> Result:
    """Saves the network as an agent, and judges it on the moves that were kept out."""
    weights = pytrees.rows(jax.device_get(cloner).weights, 0)
    if not all(np.isfinite(part).all() for part in weights.values()):
        raise InputError("the fit diverged; lower --learning_rate")
    assert run.folder is not None
    SelfPlay(weights).save(run.folder / formats.AGENT.file)
    return fit_quality.judge_policy(cloning.chances(weights, data.examples_kept_out()), data)
