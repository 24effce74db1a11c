"""The benchmarks' workloads in bluffbox. They use the same code as the commands.

A workload returns the number of games, moves or other units that it completed. It computes that
number from its results, so the compiler cannot remove the work.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import ni
import qlearn
from bluffbox_common import backend, streams
from bluffbox_common.compiling import SMALL_OPERATIONS, XlaOptions
from bluffbox_common.pytrees import Tree
from experiments import boxes_evaluate, boxes_train, dice_train
from experiments.benchmarks.timing import Workload
from experiments.boxes.evaluate import MatchPlayer, load_pairing, play_games
from experiments.boxes.train import prepare_run
from experiments.dice.games.batches import Tournament
from experiments.dice.train import scaled_for_gpu, training_of
from experiments.runs import devices
from experiments.runs.training import Training
from experiments.studies.sampling import example_seat
from ni.agents.baselines import random_action
from ni.equilibrium.full_tree import cfr
from qlearn.game.engine import random_line
from qlearn.solver.retrograde import retrograde

ENV_MOVES = 512


def q_learning(games: int, batch_size: int | None = None) -> Workload:
    games = min(games, 4096 * (batch_size or games))  # Tiny batches would take minutes.
    training = prepare_run(
        boxes_train.Config(games=games, batch_size=batch_size, devices=1)
    ).training

    def work(seed: int) -> float:
        training.seed = seed
        table = training.advance(training.init_loop_state(), 0, training.steps)["learner"]
        return int(np.asarray(table.visits)[0].sum())

    return work


def q_learning_seeds(num_devices: int, games: int, seeds: int) -> Workload:
    """Trains several seeds in one program, sharded over `num_devices` devices."""
    train = devices.shard_games(_train_seeds, num_devices, SMALL_OPERATIONS)
    learner = qlearn.TableLearner(games=games)
    return lambda seed: int(train(learner, seed, np.arange(seeds)).sum())


def env_boxes(
    num_devices: int, xla_options: XlaOptions, board: qlearn.Board, batch_size: int | None = None
) -> Workload:
    return _environment(qlearn.Env(board, auto_reset=True), num_devices, xla_options, batch_size)


def env_dice(num_devices: int, xla_options: XlaOptions, batch_size: int | None = None) -> Workload:
    env = ni.Env(ni.Rules.preset("common"), auto_reset=True)
    return _environment(env, num_devices, xla_options, batch_size)


def self_play(num_devices: int, updates: int) -> Workload:
    """Trains at the defaults of `dice_train`."""
    return _training_workload(
        training_of(scaled_for_gpu(dice_train.Config(devices=num_devices), ())), updates
    )


def graph_learning(board: qlearn.Board) -> Workload:
    """Trains at the defaults of `boxes_train`, and counts games."""
    config = boxes_train.Config(learner="network", board=str(board), devices=1)
    moves = _training_workload(prepare_run(config).training, 1)
    return lambda seed: moves(seed) / board.lines


def nfsp(steps: int) -> Workload:
    return _training_workload(training_of(_nfsp_config(dice_train.Config.moves)), steps)


def nfsp_exploitability(moves: int, seed: int) -> float:
    """Returns the exploitability of NFSP after training for at most `moves` moves."""
    training = training_of(_nfsp_config(moves, seed))
    loop_state = training.advance(training.init_loop_state(), 0, moves // training.moves_per_step)
    state = loop_state["learner"]
    return ni.tabulate(training.setup.env.rules, training.setup.agent(state)).exploitability


def _nfsp_config(moves: int, seed: int = 0) -> dice_train.Config:
    return dice_train.Config(learner="nfsp", rules="openspiel", dice="1", moves=moves, seed=seed)


def _training_workload(training: Training, steps: int) -> Workload:
    """Returns a workload that counts moves. Each call continues the training of the last call."""
    loop_state, done = training.init_loop_state(), 0

    def work(seed: int) -> float:
        nonlocal loop_state, done
        loop_state = jax.block_until_ready(training.advance(loop_state, done, done + steps))
        done += steps
        return steps * training.moves_per_step

    return work


def random_boxes(num_devices: int, board: qlearn.Board, batch_size: int | None = None) -> Workload:
    config = boxes_evaluate.Config(
        player="random", board=str(board), games=10**9, batch_size=batch_size, devices=num_devices
    )
    pairing = load_pairing(config)

    def work(seed: int) -> float:
        seeded = pairing._replace(config=dataclasses.replace(pairing.config, seed=seed))
        first_boxes, _ = seeded.play(0, pairing.config.batch_size or 1, log=False)
        return int(np.count_nonzero(first_boxes <= board.boxes))

    return work


def random_rounds(num_devices: int, batch_size: int | None = None) -> Workload:
    return _tournament(ni.Rules.preset("openspiel"), ["random"] * 2, num_devices, batch_size)


def plain_dice(num_devices: int, games: int) -> Workload:
    """Counts the moves of two plain-Python bots."""
    tournament = Tournament(
        ni.Rules.preset(players=2), [ni.PythonBot(_low_raiser)] * 2, 0, num_devices
    )
    size = tournament.batch_size(games=games)
    return lambda seed: int(_moves_in_batch(tournament, size, seed).sum())


def _low_raiser(turn: ni.Turn) -> str:
    """Calls liar on a bid above a third of the dice, or else picks one of the 3 lowest moves."""
    calls_liar = turn.bid and 3 * (turn.bid.quantity or 0) > sum(turn.dice)
    return "liar" if calls_liar else turn.rng.choice(turn.legal[:3])


def plain_boxes(num_devices: int, board: qlearn.Board) -> Workload:
    """Counts the moves of two plain-Python players."""
    player = qlearn.PythonPlayer(board, lambda turn: turn.rng.choice(turn.legal))
    players = [MatchPlayer("player", "random", player, player)] * 2
    games = np.arange(256 * num_devices)

    def work(seed: int) -> float:
        config = boxes_evaluate.Config(seed=seed, devices=num_devices)
        return play_games(config, players, games, len(games), opening=0, log=True)[1].size

    return work


def ni_rollouts(num_devices: int, rollouts: int) -> Workload:
    """Counts rollouts. A rollout is one sample of the hands, played out for one legal raise."""
    seat = example_seat(f"ni:estimator=sampled:rollouts={rollouts}")
    evaluate = devices.shard_games(_evaluate, num_devices, SMALL_OPERATIONS, seat.rules, seat.agent)
    position = jax.device_get(seat.decision()[:2])

    def work(seed: int) -> float:
        evaluation = evaluate(position, seed, np.arange(8 * num_devices))
        return int(
            np.isfinite(evaluation.value[:, : seat.rules.num_bids]).sum(1) @ evaluation.rollouts
        )

    return work


def ni_decisions() -> Workload:
    seat = example_seat("ni")
    return lambda seed: seat.decide() is not None


def seat_moves() -> Workload:
    seat = example_seat("ni")

    def work(seed: int) -> float:
        seat.start_round([5, 5, 5, 5], "13356", opener=0)
        for turn in range(16):
            seat.observe(turn % 4, f"{turn + 1}x3")
        jax.block_until_ready(seat.decision())
        return 16

    return work


def ni_games(agents: Sequence[str], num_devices: int, batch_size: int | None = None) -> Workload:
    return _tournament(ni.Rules.preset(), list(agents), num_devices, batch_size)


def cfr_plus(iterations: int) -> Workload:
    rules = ni.Rules.preset("openspiel", dice=1)

    def work(seed: int) -> float:
        solver = cfr.iterate(rules, cfr.ALGORITHMS["cfr_plus"], cfr.init(rules), 0, iterations)
        return iterations * bool(np.asarray(solver.averages[0].raises).any())

    return work


def solving(board: qlearn.Board) -> Workload:
    return lambda seed: len(retrograde(board, range(board.lines)))


def _train_seeds(learner: qlearn.TableLearner, key: Array, seeds: Array) -> Array:
    def games_played(seed: Array) -> Array:
        return learner.train(learner.init(), jax.random.fold_in(key, seed)).visits[0].sum()

    return jax.vmap(games_played)(seeds)


def _tournament(
    rules: ni.Rules, agents: list[str], num_devices: int, batch_size: int | None
) -> Workload:
    tournament = Tournament(rules, agents, 0, num_devices)
    size = tournament.batch_size(batch_size, 10**9)
    return lambda seed: int(np.count_nonzero(_moves_in_batch(tournament, size, seed)))


def _moves_in_batch(tournament: Tournament, size: int, seed: int) -> np.ndarray:
    return dataclasses.replace(tournament, seed=seed).play(range(size), size).moves


def env_batch_size(num_devices: int) -> int:
    return num_devices * (512 if backend.on_cpu() else 2**18)


def _environment(
    env: ni.Env | qlearn.Env, num_devices: int, xla_options: XlaOptions, batch_size: int | None
) -> Workload:
    size = batch_size or env_batch_size(num_devices)
    play = devices.shard_games(_random_moves, num_devices, xla_options)
    return lambda seed: int(play(env, seed, np.arange(size))[0].sum())


def _random_moves(env: ni.Env | qlearn.Env, key: Array, games: Array) -> tuple[Array, Array, Array]:
    """Plays random moves, and returns the number of legal moves made in each game.

    It also returns sums of the observation and the action mask, so that XLA must compute both.
    """

    def move(state: Tree, key: Array) -> Tree:
        if isinstance(env, ni.Env):
            action = random_action(env.rules, state.game, streams.bits(key))
        else:
            action = random_line(env.board, state.game.lines, streams.bits(key))
        return env.step(state, lax.optimization_barrier(action), key)

    def step(carry: tuple[Tree, Array], number: Array) -> tuple[tuple[Tree, Array], None]:
        state = jax.vmap(move)(carry[0], streams.for_move(seeds, number))
        return (state, carry[1] + ~state.illegal), None

    seeds = streams.seed_of(keys := streams.fold_in(key, games))
    start: Tree = jax.vmap(env.init)(keys), 0 * games
    (state, moves), _ = lax.scan(step, start, jnp.arange(ENV_MOVES))
    return moves, state.observation.sum(1), state.legal_action_mask.sum(1)


def _evaluate(rules: ni.Rules, agent: ni.NI, position: Tree, key: Array, numbers: Array) -> Tree:
    belief, observation = position
    return lax.map(
        lambda n: agent.evaluate(rules, belief, observation, jax.random.fold_in(key, n)), numbers
    )
