"""`dice_fit --model=policy`: fits a policy network to the games, instead of principles."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from bluffbox_common import formats, pytrees
from bluffbox_common.errors import InputError
from experiments.dice import fit_quality
from experiments.dice.fit_data import Split
from experiments.dice.train_start import total_training_moves
from experiments.dice_fit import Config
from experiments.flags.agents import display_name
from experiments.flags.config import absolute, prefix_errors
from experiments.runs import stored
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.fitting import cloning
from ni.fitting.move_data import FLOOR
from ni.fitting.pooled import PooledFit, Schedule
from ni.selfplay import agent as selfplay
from ni.selfplay import network
from ni.selfplay.agent import SelfPlay
from ni.selfplay.network import Params

MINIBATCH_SIZE = 256  # The number of moves in the minibatch of one gradient step.
# The prior is centred on the initial weights. With --fresh they are random, so the prior is weak.
FRESH_PRIOR_PRECISION = 3.0


class InitialNetwork(NamedTuple):
    """The network from which a fit starts.

    Attributes:
        name: The name that the result shows.
        weights: The weights of the policy.
        critic: The weights of the critic. The fit saves them unchanged, so that `dice_train
            --start` can continue from the fit.
        moves: The number of training moves that produced the network, kept for the same purpose.
    """

    name: str
    weights: Params
    critic: Params | None = None
    moves: int = 0


def initial_network(config: Config) -> InitialNetwork:
    if config.fresh:
        return InitialNetwork(
            "random weights", network.init(jax.random.key(config.seed), config.width)
        )
    if config.start.lower() == "selfplay":
        initial = InitialNetwork("selfplay", selfplay.shipped().weights)
    else:
        with prefix_errors("start"):
            initial = _of_run(Path(config.start).expanduser())
    return initial._replace(weights=cloning.with_logits_scaled(initial.weights, config.logit_scale))


def _of_run(path: Path) -> InitialNetwork:
    if any(
        formats.find_file(path, file_format) for file_format in (formats.LEARNER, formats.PYTREE)
    ):
        raise InputError(
            f"{path} has a network of another kind, and dice_fit fits only actor_critic's network; "
            "to fit your own network, get the training moves from ni.steps_of"
        )
    policy = selfplay.load(path)
    critic = selfplay.load_critic(path, policy.width)
    result_file = (path if path.is_dir() else path.parent) / stored.RESULT
    # Without a saved critic, training must learn a new one, so its schedules restart at move 0.
    moves = (
        total_training_moves(stored.read_json(result_file, "result"))
        if critic and result_file.exists()
        else 0
    )
    return InitialNetwork(display_name(absolute(str(path))), policy.weights, critic, moves)


def gradient_steps(
    fit: PooledFit, start: InitialNetwork, data: Split, config: Config, numbers: range
) -> PooledFit:
    """Takes the gradient steps with those `numbers`. The learning rate decays linearly to zero."""
    rates = (config.learning_rate or 0) * (1 - np.array(numbers) / (config.steps or 1))
    schedule = Schedule(rates, MINIBATCH_SIZE, np.random.RandomState([config.seed, numbers.start]))
    objective = cloning.OBJECTIVE
    if config.fresh:
        objective = objective._replace(shared_precision=FRESH_PRIOR_PRECISION)
    return fit.train(objective, start.weights, [data.examples], schedule, FLOOR)


def finish(run: Run, fit: PooledFit, start: InitialNetwork, data: Split) -> Result:
    """Saves the network as an agent, and evaluates it and `start` on the held-out moves."""
    weights = pytrees.rows(jax.device_get(fit).weights(start.weights), 0)
    if not all(np.isfinite(part).all() for part in weights.values()):
        raise InputError("the fit diverged; lower --learning_rate")
    assert run.folder is not None
    SelfPlay(weights).save(run.folder / formats.AGENT.file, start.critic)
    held_out = data.held_out_examples()
    chances = (cloning.chances(params, held_out) for params in (weights, start.weights))
    result = fit_quality.evaluate_policy(*chances, data=data)
    return result | {"start": {"name": start.name, "moves": start.moves, **result["start"]}}
