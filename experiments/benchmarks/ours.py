"""Our side of each benchmark, through the code that the commands run.

Every count comes from the results, so no work can be dropped.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array, lax

import ni
import qlearn
from experiments import boxes_evaluate, boxes_train
from experiments.benchmarks.timing import Work
from experiments.boxes.evaluate import pair
from experiments.boxes.training import Training
from experiments.dice.games import Tournament
from experiments.runs import compiling, devices
from experiments.studies.sampling import example_seat
from ni.exact import cfr
from qlearn.exact.retrograde import retrograde


def q_learning(games: int, batch_size: int | None = None) -> Work:
    games = min(games, 4096 * (batch_size or games))  # Tiny batches would take minutes.

    def work(seed: int) -> float:
        training = Training(
            boxes_train.Config(games=games, batch_size=batch_size, seed=seed, devices=1)
        )
        table = training.advance(training.init(), 0, training.learner.batches)
        return int(np.asarray(table.visits)[0].sum())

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


def ni_rollouts(principles: str, count: int, rollouts: int) -> Work:
    """A rollout is one draw of hands played out for one legal raise."""
    seat = example_seat(f"ni:principles={principles}:estimator=sampled:rollouts={rollouts}")
    evaluate = devices.over_games(
        _evaluate, count, compiling.SMALL_OPERATIONS, seat.rules, seat.agent
    )
    position = jax.device_get(seat.decision()[:2])

    def work(seed: int) -> float:
        found = evaluate(position, seed, np.arange(8 * count))
        return int(np.isfinite(found.value[:, : seat.rules.num_bids]).sum(1) @ found.rollouts)

    return work


def ni_decisions(principles: str) -> Work:
    seat = example_seat(f"ni:principles={principles}")
    return lambda seed: seat.decide() is not None


def seat_moves(principles: str) -> Work:
    seat = example_seat(f"ni:principles={principles}")

    def work(seed: int) -> float:
        seat.start_round([5, 5, 5, 5], "13356", opener=0)
        for turn in range(16):
            seat.observe(turn % 4, f"{turn + 1}x3")
        jax.block_until_ready(seat.decision())
        return 16

    return work


def ni_games(principles: str, count: int, batch_size: int | None = None) -> Work:
    return _tournament(
        ni.Rules.preset(), [f"ni:principles={principles}", "zi", "zi", "zi"], count, batch_size
    )


def cfr_plus(iterations: int) -> Work:
    rules = ni.Rules.preset("openspiel", dice=1)

    def work(seed: int) -> float:
        solver = cfr.iterate(rules, cfr.ALGORITHMS["cfr_plus"], cfr.init(rules), 0, iterations)
        return iterations * bool(np.asarray(solver.averages[0].raises).any())

    return work


def solving(board: qlearn.Board) -> Work:
    return lambda seed: len(retrograde(board, range(board.lines)))


def _tournament(rules: ni.Rules, agents: list[str], count: int, batch_size: int | None) -> Work:
    tournament = Tournament(rules, agents, 0, count)
    size = tournament.batch_size(batch_size, 10**9)

    def work(seed: int) -> float:
        return int(
            np.count_nonzero(dataclasses.replace(tournament, seed=seed).play(0, size, size).moves)
        )

    return work


def _evaluate(rules: ni.Rules, agent: ni.NI, position: Any, key: Array, streams: Array) -> Any:
    belief, observation = position
    return lax.map(
        lambda n: agent.evaluate(rules, belief, observation, jax.random.fold_in(key, n)), streams
    )
