"""Our side of each benchmark, through the code that the commands run.

Every count comes from the results, so no work can be dropped.
"""

import dataclasses

import jax
import numpy as np
from jax import Array, lax

import ni
import qlearn
from bluffbox_common import backend
from bluffbox_common.compiling import BIT_OPERATIONS, ONE_LONG_LOOP, SMALL_OPERATIONS
from bluffbox_common.pytrees import Tree
from experiments import boxes_evaluate, boxes_train, dice_train
from experiments.benchmarks.timing import Work
from experiments.boxes.evaluate import pair
from experiments.boxes.train import prepared
from experiments.dice.games.batches import Tournament
from experiments.dice.train import training_of, widened
from experiments.runs import devices, threefry
from experiments.runs.training import Training
from experiments.studies.sampling import example_seat
from ni.agents.baselines import random_action
from ni.equilibrium.full_tree import cfr
from qlearn.game.engine import random_line
from qlearn.solver.retrograde import retrograde

ENV_MOVES = 512


def q_learning(games: int, batch_size: int | None = None) -> Work:
    games = min(games, 4096 * (batch_size or games))  # Tiny batches would take minutes.
    training = prepared(boxes_train.Config(games=games, batch_size=batch_size, devices=1)).training

    def work(seed: int) -> float:
        training.seed = seed
        table = training.advance(training.first(), 0, training.steps)["learner"]
        return int(np.asarray(table.visits)[0].sum())

    return work


def q_learning_seeds(count: int, games: int, seeds: int) -> Work:
    """Trains several seeds as one program, which `count` devices share."""
    train = devices.over_games(_train_seeds, count, ONE_LONG_LOOP)
    learner = qlearn.TableLearner(games=games)
    return lambda seed: int(train(learner, seed, np.arange(seeds)).sum())


def env_boxes(count: int, board: qlearn.Board, batch_size: int | None = None) -> Work:
    return _environment(qlearn.Env(board, auto_reset=True), count, batch_size)


def env_dice(count: int, batch_size: int | None = None) -> Work:
    return _environment(ni.Env(ni.Rules.preset("common"), auto_reset=True), count, batch_size)


def self_play(count: int, updates: int) -> Work:
    """Trains at the defaults of `dice_train`."""
    return _learning(training_of(widened(dice_train.Config(devices=count), ())), updates)


def graph_learning(board: qlearn.Board) -> Work:
    """Trains at the defaults of `boxes_train`, and counts games."""
    config = boxes_train.Config(learner="network", board=str(board), devices=1)
    moves = _learning(prepared(config).training, 1)
    return lambda seed: moves(seed) / board.lines


def nfsp(steps: int) -> Work:
    return _learning(training_of(_nfsp_config(dice_train.Config.moves)), steps)


def nfsp_exploitability(moves: int, seed: int) -> float:
    """Trains for at most so many moves."""
    training = training_of(_nfsp_config(moves, seed))
    state = training.advance(training.first(), 0, moves // training.per_step)["learner"]
    return ni.tabulate(training.setup.env.rules, training.setup.agent(state)).exploitability


def _nfsp_config(moves: int, seed: int = 0) -> dice_train.Config:
    return dice_train.Config(learner="nfsp", rules="openspiel", dice="1", moves=moves, seed=seed)


def _learning(training: Training, steps: int) -> Work:
    """Counts moves. Each call goes on from the last."""
    carried, done = training.first(), 0

    def work(seed: int) -> float:
        nonlocal carried, done
        carried = jax.block_until_ready(training.advance(carried, done, done + steps))
        done += steps
        return steps * training.per_step

    return work


def random_boxes(count: int, board: qlearn.Board, batch_size: int | None = None) -> Work:
    config = boxes_evaluate.Config(
        player="random", board=str(board), games=10**9, batch_size=batch_size, devices=count
    )
    pairing = pair(config)

    def work(seed: int) -> float:
        seeded = pairing._replace(config=dataclasses.replace(pairing.config, seed=seed))
        scores, _ = seeded.play(0, pairing.config.batch_size or 1, log=False)
        return int(scores.sum()) / board.boxes

    return work


def random_rounds(count: int, batch_size: int | None = None) -> Work:
    return _tournament(ni.Rules.preset("openspiel"), ["random"] * 2, count, batch_size)


def ni_rollouts(count: int, rollouts: int) -> Work:
    """A rollout is one draw of hands played out for one legal raise."""
    seat = example_seat(f"ni:estimator=sampled:rollouts={rollouts}")
    evaluate = devices.over_games(_evaluate, count, SMALL_OPERATIONS, seat.rules, seat.agent)
    position = jax.device_get(seat.decision()[:2])

    def work(seed: int) -> float:
        found = evaluate(position, seed, np.arange(8 * count))
        return int(np.isfinite(found.value[:, : seat.rules.num_bids]).sum(1) @ found.rollouts)

    return work


def ni_decisions() -> Work:
    seat = example_seat("ni")
    return lambda seed: seat.decide() is not None


def seat_moves() -> Work:
    seat = example_seat("ni")

    def work(seed: int) -> float:
        seat.start_round([5, 5, 5, 5], "13356", opener=0)
        for turn in range(16):
            seat.observe(turn % 4, f"{turn + 1}x3")
        jax.block_until_ready(seat.decision())
        return 16

    return work


def ni_games(count: int, batch_size: int | None = None) -> Work:
    return _tournament(ni.Rules.preset(), ["ni", "zi", "zi", "zi"], count, batch_size)


def cfr_plus(iterations: int) -> Work:
    rules = ni.Rules.preset("openspiel", dice=1)

    def work(seed: int) -> float:
        solver = cfr.iterate(rules, cfr.ALGORITHMS["cfr_plus"], cfr.init(rules), 0, iterations)
        return iterations * bool(np.asarray(solver.averages[0].raises).any())

    return work


def solving(board: qlearn.Board) -> Work:
    return lambda seed: len(retrograde(board, range(board.lines)))


def _train_seeds(learner: qlearn.TableLearner, key: Array, seeds: Array) -> Array:
    def games_played(seed: Array) -> Array:
        return learner.train(learner.init(), jax.random.fold_in(key, seed)).visits[0].sum()

    return jax.vmap(games_played)(seeds)


def _tournament(rules: ni.Rules, agents: list[str], count: int, batch_size: int | None) -> Work:
    tournament = Tournament(rules, agents, 0, count)
    size = tournament.batch_size(batch_size, 10**9)

    def work(seed: int) -> float:
        return int(
            np.count_nonzero(
                dataclasses.replace(tournament, seed=seed).play(range(size), size).moves
            )
        )

    return work


def env_batch(count: int) -> int:
    return count * (256 if backend.on_cpu() else 2**18)


def _environment(env: ni.Env | qlearn.Env, count: int, batch_size: int | None) -> Work:
    size = batch_size or env_batch(count)
    play = devices.over_games(_random_moves, count, BIT_OPERATIONS)
    return lambda seed: int(play(env, seed, np.arange(size))[0].sum())


def _random_moves(env: ni.Env | qlearn.Env, key: Array, games: Array) -> tuple[Array, Array, Array]:
    """Returns each game's moves. Its observation and mask are outputs, so each is worked out."""

    def move(state: Tree, key: Array, bits: Array) -> Tree:
        if isinstance(env, ni.Env):
            action = random_action(env.rules, ni.observe(state.game, state.current_player), bits)
        else:
            action = random_line(env.board, state.game.drawn, (bits >> 8) / 2**24)
        return env.step(state, action, key)

    def step(carry: tuple[Tree, Array], key: Array) -> tuple[tuple[Tree, Array], None]:
        bits = jax.random.bits(key, games.shape, np.uint32)
        state = jax.vmap(move)(carry[0], jax.random.split(key, len(games)), bits)
        return (state, carry[1] + ~state.illegal), None

    keys = jax.random.split(jax.random.fold_in(threefry.unrolled(key), games[0]), ENV_MOVES + 1)
    start = jax.vmap(env.init)(jax.random.split(keys[0], len(games)))
    (state, moves), _ = lax.scan(step, (start, 0 * games), keys[1:])
    return moves, state.observation.sum(1), state.legal_action_mask.sum(1)


def _evaluate(rules: ni.Rules, agent: ni.NI, position: Tree, key: Array, streams: Array) -> Tree:
    belief, observation = position
    return lax.map(
        lambda n: agent.evaluate(rules, belief, observation, jax.random.fold_in(key, n)), streams
    )
