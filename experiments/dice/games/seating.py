"""Seats agents and plays their games, for a tournament, a comparison, a league or a learning curve.

A series is a sequence of games between the same agents, who keep their memory from game to game. An
NI that learns refits its opponent models between the games. An independent game is a series of
length one.
"""

import itertools
from collections.abc import Sequence
from concurrent import futures
from typing import NamedTuple

import jax
import numpy as np

from bluffbox_common import backend, pytrees
from experiments.dice.games.batches import Tournament
from experiments.dice.games.compiled import ExtraOutputs
from ni.agents.base import Memory
from ni.fitting.online import OnlineFitter
from ni.play import records
from ni.play.batched import member_at
from ni.play.match import PreviousGame
from ni.play.naive_intelligence import family_of, learns

FITTER_BYTES = 90_000_000  # A fitter's stored moves, and the copy made when a game is added.
RESULT_BYTES = 32  # The size of one game's result.
Fitters = dict[tuple[int, int], OnlineFitter]  # Keyed by (row in the batch, the NI's place).


class SeriesResults(NamedTuple):
    """The results of S series of N games each.

    Attributes:
        winner: [S, N] The winner's place in the list of agents, or -1 at the limit on moves.
        winning_seat: [S, N] The winner's seat, or -1 likewise.
        moves: [S, N] The number of moves in each game.
        control_variates: [S, M] The features of `ni.play.control_variates`, if requested. Only
            independent games have them.
        records: The records of the games, in order of game number, if requested.
    """

    winner: np.ndarray
    winning_seat: np.ndarray
    moves: np.ndarray
    control_variates: np.ndarray
    records: list[records.Record]


def batch_size(
    tournament: Tournament, requested: int | None, count: int, logged: bool = False
) -> int:
    """Returns how many of `count` series to play at once. An interrupt waits for a batch to end."""
    if tournament.series == 1:
        return tournament.batch_size(requested, count, logged)
    if (
        requested is None
        and backend.on_cpu()
        and min(a.cpu_batch_size for a in tournament.agents) == 1
    ):
        requested = tournament.devices
    tables = tournament.tables or [range(len(tournament.names))]
    learners = max(sum(learns(tournament.agents[n]) for n in table) for table in tables)
    extra_bytes = FITTER_BYTES * learners + RESULT_BYTES * tournament.series
    return tournament.batch_size(requested, count, logged, extra_bytes)


def play(
    tournament: Tournament,
    numbers: Sequence[int] | np.ndarray,
    size: int,
    tables: np.ndarray | None = None,
    logged: bool = False,
    control_variates: bool = False,
) -> SeriesResults:
    """Plays the series with those `numbers` [S], in batches of `size`.

    `tables` [S, P] has the entrants of each series, if they do not all sit at one table.
    """

    def batch(rows: slice) -> SeriesResults:
        seated = None if tables is None else tables[rows]
        if tournament.series > 1:
            return play_series(tournament, numbers[rows], size, seated, logged)
        if logged:
            outcomes, log = tournament.record(numbers[rows], size, seated)
        else:
            extras = ExtraOutputs(control_variates=control_variates)
            outcomes, log = tournament.play(numbers[rows], size, seated, extras), []
        variates = (
            outcomes.control_variates if control_variates else np.zeros((len(outcomes.winner), 0))
        )
        return SeriesResults(
            outcomes.winner[:, None],
            outcomes.winning_seat[:, None],
            outcomes.moves[:, None],
            variates,
            log,
        )

    *arrays, logs = zip(
        *(batch(slice(n, n + size)) for n in range(0, len(numbers), size)), strict=True
    )
    winner, seat, moves, variates = map(np.concatenate, arrays)
    return SeriesResults(winner, seat, moves, variates, list(itertools.chain(*logs)))


def play_series(
    tournament: Tournament,
    numbers: Sequence[int] | np.ndarray,
    size: int,
    tables: np.ndarray | None = None,
    logged: bool = False,
    games: int | None = None,
    afresh: bool = False,
) -> SeriesResults:
    """Plays one batch of series. If `games` is given, each series stops after that many games.

    With `afresh`, the agents' memory is reset after each game. This is a baseline that shows how
    much the memory helps.
    """
    previous = PreviousGame(_blank_memories(tournament, size), False)
    length = games or tournament.series
    seated = [range(len(tournament.names))] * len(numbers) if tables is None else tables.tolist()
    fitters = {
        (row, place): OnlineFitter.of(family_of(agent), agent.floor, tournament.rules.players - 1)
        for row, table in enumerate(seated)
        for place, entrant in enumerate(table)
        if learns(agent := tournament.agents[entrant])
    }
    results, log = [], []
    for game in range(length):
        batch = np.array(numbers) * tournament.series + game
        if logged or fitters:
            outcomes, game_records = tournament.record(batch, size, tables, previous)
            log += game_records if logged else []
        else:
            outcomes = tournament.play(batch, size, tables, ExtraOutputs(memory=True), previous)
        results.append((outcomes.winner, outcomes.winning_seat, outcomes.moves))
        rows = np.minimum(np.arange(size), len(numbers) - 1)
        previous = PreviousGame(pytrees.rows(outcomes.memory, rows), not afresh)
        if fitters and game + 1 < length:
            fitters = _refit(tournament, fitters, game_records)
            for (row, place), fitter in fitters.items():
                _write_models(
                    previous, row, member_at(tournament.lineup, seated[row], place), fitter
                )
    log.sort(key=lambda record: record["game"])
    winner, seat, moves = np.stack(results, -1)
    return SeriesResults(winner, seat, moves, np.zeros((len(numbers), 0)), log)


def _blank_memories(tournament: Tournament, size: int) -> list[Memory]:
    def blank(group: int, seats: int) -> Memory:
        start = tournament.lineup.agent(group).start
        shapes = jax.eval_shape(lambda: pytrees.unwrap_keys(start(tournament.rules)))
        return jax.tree.map(lambda x: np.zeros((size, seats, *x.shape), x.dtype), shapes)

    return list(itertools.starmap(blank, enumerate(tournament.lineup.seats)))


def _refit(tournament: Tournament, fitters: Fitters, games: list[records.Record]) -> Fitters:
    """Returns the fitters after each has been refitted on its latest game.

    The refits are spread over this process's devices. Every process computes all the refits.
    """
    rules = tournament.rules
    devices = jax.local_devices()[: tournament.devices // jax.process_count()]

    def refitted(number: int, key: tuple[int, int]) -> OnlineFitter:
        row, place = key
        rounds = records.rounds_of(rules, games[row])  # NI observes even after it is out.
        with jax.default_device(devices[number % len(devices)]):
            return fitters[key].after_own_game(rules, rounds, games[row]["agents"].index(place))

    with futures.ThreadPoolExecutor(len(devices)) as pool:
        return dict(zip(fitters, pool.map(refitted, itertools.count(), fitters), strict=True))


def _write_models(
    previous: PreviousGame, row: int, member: tuple[int, int], fitter: OnlineFitter
) -> None:
    """Writes a fitter's models into one agent's memory in series `row`, in place.

    `member` is the agent's group in the lineup, and its index within that group.
    """
    group, number = member
    arrays = (
        jax.tree.leaves(models) for models in (previous.memories[group].models, fitter.models)
    )
    for stored, new in zip(*arrays, strict=True):
        stored[row, number] = new
