"""The hot programs that `make gpu-compile` compiles, and their resource budgets.

Each program is one step of a command's main loop, at the sizes that the command would choose for
the backend.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

import ni
import qlearn
from bluffbox_common.compiling import Function
from bluffbox_common.pytrees import Tree
from experiments import boxes_evaluate, boxes_train, dice_train
from experiments.benchmarks.ours import env_batch_size
from experiments.boxes.evaluate import load_pairing
from experiments.boxes.train import prepare_run
from experiments.dice.games import compiled
from experiments.dice.games.batches import NO_EXTRA_OUTPUTS, Tournament
from experiments.dice.train import scaled_for_gpu, training_of
from experiments.runs.training import Training
from ni.equilibrium.full_tree import cfr


class Program(NamedTuple):
    """A function to compile, with example arguments.

    Attributes:
        function: The function.
        arguments: Its arguments. Only their shapes and dtypes matter.
        batch: The number of games that it processes at once.
        steps: The number of steps that it runs, in a loop of known length. Kernel launches are
            reported per step.
    """

    function: Function
    arguments: tuple[Tree, ...]
    batch: int
    steps: int = 1


class GpuResources(NamedTuple):
    """A program's measured use of a GPU, or its budget. See also `hlo.Counts`."""

    launches: int
    dynamic_loops: int
    callbacks: int
    megabytes: int


def _environment(env: ni.Env | qlearn.Env) -> Program:
    def step(env: ni.Env | qlearn.Env, *arguments: Tree) -> Tree:
        return jax.vmap(env.step)(*arguments)

    batch = env_batch_size(1)
    keys = jax.eval_shape(lambda: jax.random.split(jax.random.key(0), batch))
    states = jax.eval_shape(jax.vmap(env.init), keys)
    return Program(step, (env, states, np.zeros(batch, np.int32), keys), batch)


def env_boxes() -> Program:
    return _environment(qlearn.Env(qlearn.Board(5, 5), auto_reset=True))


def env_dice() -> Program:
    return _environment(ni.Env(ni.Rules.preset("common"), auto_reset=True))


def env_against_zi() -> Program:
    return _environment(ni.Env(ni.Rules.preset(), auto_reset=True, opponents=["zi"] * 3))


def boxes_learner(**flags: Tree) -> Program:
    config, training, *_ = prepare_run(boxes_train.Config(devices=1, **flags))
    program = _learning(training, config.batch_size or 1)
    # A network learns from a batch in a loop, with about one gradient step per line of the board.
    return program._replace(steps=training.setup.env.board.lines) if config.model else program


def dice_learner() -> Program:
    config = scaled_for_gpu(dice_train.Config(devices=1), ())
    return _learning(training_of(config), config.batch_size)


def _learning(training: Training, batch_size: int) -> Program:
    carry = {"learner": jax.eval_shape(training.init_learner), "sums": training.zero_sums()}
    return Program(training.advance, (carry, np.int32(0), np.int32(1)), batch_size)


def tournament(rules: ni.Rules, agents: list[str], games: int | None = None) -> Program:
    entrants = Tournament(rules, agents, seed=0)
    numbers = np.arange(entrants.batch_size(games=games), dtype=np.int32)
    batch = compiled.GameBatch(entrants.lineup, numbers, np.arange(len(agents))[None])
    play = partial(compiled.play, rules, NO_EXTRA_OUTPUTS)
    return Program(play, (batch, jax.random.key(0), numbers), len(numbers))


def boxes_match(player: str) -> Program:
    pairing = load_pairing(
        boxes_evaluate.Config(player=player, opponent="chains", board="5x5", devices=1)
    )
    games = np.arange(pairing.config.batch_size or 1, dtype=np.int32)
    players = pairing.player, pairing.opponent
    return Program(
        qlearn.play_games,
        (*players, jax.random.key(0), games),
        len(games),
        pairing.player.board.lines,
    )


def cfr_iteration() -> Program:
    rules = ni.Rules.preset("openspiel", dice=1)
    iterate = partial(cfr.iterate, rules, cfr.ALGORITHMS["discounted"])
    return Program(iterate, (cfr.init(rules), np.int32(0), np.int32(1)), 1)


_LARGEST = ni.Rules.preset(players=12, dice=8, faces=8)
_NETWORK = {"learner": "network", "board": "5x5"}
# Each program's constructor and budget. A budget is about 20% above the measured use.
PROGRAMS: dict[str, tuple[Callable[[], Program], GpuResources]] = {
    "env_boxes": (env_boxes, GpuResources(8, 0, 0, 210)),
    "env_dice": (env_dice, GpuResources(18, 0, 0, 1200)),
    "env_against_zi": (env_against_zi, GpuResources(80, 3, 0, 1220)),
    "table": (boxes_learner, GpuResources(225, 1, 0, 6)),
    "graph": (partial(boxes_learner, **_NETWORK), GpuResources(680, 1, 0, 950)),
    "perceptron": (
        partial(boxes_learner, **_NETWORK, model="perceptron"),
        GpuResources(180, 1, 0, 120),
    ),
    "actor_critic": (dice_learner, GpuResources(1160, 1, 0, 550)),
    "ni": (
        partial(tournament, ni.Rules.preset(), ["ni", *["zi"] * 3]),
        GpuResources(4850, 7, 0, 3300),
    ),
    "ni_policy": (
        partial(tournament, ni.Rules.preset(), ["ni:principles=selfplay", *["zi"] * 3]),
        GpuResources(205_000, 8, 0, 3400),
    ),
    "ni_largest": (
        partial(tournament, _LARGEST, ["ni", *["zi"] * 11], 2),
        GpuResources(11_300, 7, 0, 760),
    ),
    "expert": (partial(boxes_match, "expert"), GpuResources(30_000, 2, 1, 1150)),
    "cfr": (cfr_iteration, GpuResources(90, 1, 0, 8)),
}
