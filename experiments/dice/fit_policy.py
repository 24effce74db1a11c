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
from ni.fitting.evidence import FLOOR
from ni.fitting.pooled import PooledFit, Schedule
from ni.selfplay.agent import SelfPlay

MOVES = 256  # in a step


def after_steps(fit: PooledFit, data: Split, config: Config, numbers: range) -> PooledFit:
    """Takes the gradient steps with those `numbers`, at a rate that falls to zero over the run."""
    rates = (config.learning_rate or 0) * (1 - np.array(numbers) / (config.steps or 1))
    random = np.random.RandomState([config.seed, numbers.start])
    return fit.after_steps(
        cloning.POSTERIOR,
        cloning.first_weights(),
        [data.examples],
        Schedule(rates, MOVES, random),
        FLOOR,
    )


def finish(run: Run, fit: PooledFit, data: Split) -> Result:
    """Saves the network as an agent, and judges it on the moves that were kept out."""
    weights = pytrees.rows(jax.device_get(fit).weights(cloning.first_weights()), 0)
    if not all(np.isfinite(part).all() for part in weights.values()):
        raise InputError("the fit diverged; lower --learning_rate")
    assert run.folder is not None
    SelfPlay(weights).save(run.folder / formats.AGENT.file)
    return fit_quality.judge_policy(cloning.chances(weights, data.examples_kept_out()), data)
