"""Our side of each benchmark. Every count comes from the results, so no work can be dropped."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import ni
import qlearn
from experiments import boxes_train
from experiments.benchmarks.timing import Work
from experiments.boxes.defaults import resolved
from experiments.boxes.table_training import TableTraining
from experiments.dice.games import Table
from experiments.studies.sampling import example_seat
from experiments.support import devices
from ni.agents.uniform import random_action
from ni.exact import cfr
from qlearn.exact.retrograde import retrograde
from qlearn.game import random_line

STREAMS = 32  # A call runs this many batches, shared among the devices.


def q_learning(games: int, batch_size: int | None = None) -> Work:
    def work(seed: int) -> float:
        config = resolved(
            boxes_train.Config(games=games, batch_size=batch_size, seed=seed, devices=1)
        )
        training = TableTraining(config)
        table = training.advance(training.start(), 0, -(-games // training.settings.batch_size))
        return int(np.asarray(table.visits)[0].sum())

    return work


def random_boxes(count: int, board: qlearn.Board, batch_size: int) -> Work:
    play = devices.over_games(_random_boxes, count, board, batch_size)
    return lambda seed: int(play((), seed, np.arange(STREAMS))[0].sum())


def random_rounds(count: int, batch_size: int) -> Work:
    play = devices.over_games(_random_rounds, count, ni.Rules.preset("openspiel"), batch_size)
    return lambda seed: int(play((), seed, np.arange(STREAMS))[0].sum())


def ni_rollouts(count: int, rollouts: int) -> Work:
    """A rollout is one draw of hands played out for one legal raise."""
    seat = example_seat(f"ni:estimator=sampled:rollouts={rollouts}")
    evaluate = devices.over_games(_evaluate, count, seat.rules, seat.agent)
    position = jax.device_get(seat._decision()[:2])

    def work(seed: int) -> float:
        found = evaluate(position, seed, np.arange(8 * count))
        return int(np.isfinite(found.value[:, : seat.rules.num_bids]).sum(1) @ found.rollouts)

    return work


def ni_decisions() -> Work:
    seat = example_seat()
    return lambda seed: seat.decide() is not None


def seat_moves() -> Work:
    seat = example_seat()

    def work(seed: int) -> float:
        seat.start_round([5, 5, 5, 5], "13356", opener=0)
        for turn in range(16):
            seat.observe(turn % 4, f"{turn + 1}x3")
        jax.block_until_ready(seat._memory)
        return 16

    return work


def ni_games(count: int, size: int | None) -> Work:
    def work(seed: int) -> float:
        table = Table(ni.Rules.preset(), ["ni", "zi", "zi", "zi"], seed, count)
        games = table.batch_size(size)
        return int(np.count_nonzero(table.play(0, games, games).moves))

    return work


def cfr_plus(iterations: int) -> Work:
    rules = ni.Rules.preset("openspiel", dice=1)

    def work(seed: int) -> float:
        solver = cfr.iterate(rules, cfr.ALGORITHMS["cfr_plus"], cfr.init(rules), 0, iterations)
        return iterations * bool(np.asarray(solver.averages[0].raises).any())

    return work


def solving(board: qlearn.Board) -> Work:
    return lambda seed: len(retrograde(board, range(board.lines)))


def _random_boxes(board: qlearn.Board, size: int, _: Any, key: Array, streams: Array) -> Any:
    def move(states: qlearn.State, uniform: Array) -> tuple[qlearn.State, None]:
        lines = jax.vmap(functools.partial(random_line, board))(states.drawn, uniform)
        return jax.vmap(functools.partial(qlearn.step, board))(states, lines), None

    def batch(stream: Array) -> tuple[Array, Array]:
        uniform = jax.random.uniform(jax.random.fold_in(key, stream), (board.lines, size))
        ends, _ = lax.scan(move, jax.vmap(lambda: qlearn.init(board), axis_size=size)(), uniform)
        return jnp.sum(ends.terminated & ~ends.illegal), ends.rewards[:, 0].sum()

    return lax.map(batch, streams)


def _random_rounds(rules: ni.Rules, size: int, _: Any, key: Array, streams: Array) -> Any:
    def move(state: ni.State, bits: Array) -> ni.State:
        action = random_action(rules, ni.observe(state, state.current_player), bits)
        return ni.step(rules, state, action)

    def batch(stream: Array) -> tuple[Array, Array]:
        def turn(carry: tuple[ni.State, Array]) -> tuple[ni.State, Array]:
            bits = jax.random.bits(jax.random.fold_in(own, carry[1]), (size,))
            return jax.vmap(move)(carry[0], bits), carry[1] + 1

        own, deal = jax.random.split(jax.random.fold_in(key, stream))
        states = jax.vmap(functools.partial(ni.init, rules))(jax.random.split(deal, size))
        ends, _ = lax.while_loop(lambda c: ~c[0].terminated.all(), turn, (states, jnp.int32(0)))
        return jnp.sum(ends.terminated & ~ends.illegal), ends.winner.sum()

    return lax.map(batch, streams)


def _evaluate(rules: ni.Rules, agent: ni.NI, position: Any, key: Array, streams: Array) -> Any:
    belief, table = position
    return lax.map(
        lambda n: agent.evaluate(rules, belief, table, jax.random.fold_in(key, n)), streams
    )
