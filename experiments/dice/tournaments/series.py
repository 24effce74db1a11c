"""Series of games between the same agents, who keep their memory. NI's refits come in between."""

import itertools
from collections.abc import Sequence
from concurrent import futures
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from bluffbox_common import backend, pytrees
from experiments.dice.tournaments.compiled import Kept
from experiments.dice.tournaments.games import Tournament
from ni.agents.base import Memory
from ni.naive.agent import learns, new_student
from ni.play import records
from ni.play.match import Earlier

if TYPE_CHECKING:
    from ni.naive.student import Student

STUDENT_BYTES = 70_000_000  # Its moves, and a copy of them as a game is added.
RESULT_BYTES = 32  # of one game
Students = dict[tuple[int, int], "Student"]  # by the series' row in its batch, and the NI's place


class Played(NamedTuple):
    """S series of N games.

    Attributes:
        winner: [S, N] By its place in the list of agents, or -1 at the limit on moves.
        moves: [S, N]
        records: In the order of the games' numbers, if they were asked for.
    """

    winner: np.ndarray
    moves: np.ndarray
    records: list[records.Record]


def batch_size(tournament: Tournament, wanted: int | None, count: int, logged: bool = False) -> int:
    """Returns how many of `count` series to play at once. A stop waits for them to end."""
    if wanted is None and backend.on_cpu() and min(a.games_at_once for a in tournament.agents) == 1:
        wanted = tournament.devices
    tables = tournament.tables or [range(len(tournament.names))]
    learners = max(sum(learns(tournament.agents[n]) for n in table) for table in tables)
    extra = STUDENT_BYTES * learners + RESULT_BYTES * tournament.series
    return tournament.batch_size(wanted, count, logged, extra)


def play(
    tournament: Tournament,
    numbers: Sequence[int] | np.ndarray,
    size: int,
    logged: bool = False,
    games: int | None = None,
    afresh: bool = False,
    tables: np.ndarray | None = None,
) -> Played:
    """Plays the series with those `numbers`, in a batch of `size`, or just their first `games`.

    With `afresh`, the agents forget each game, which shows what their memory is worth.
    `tables` [S, P] has the entrants of each series, if they do not all sit at one table.
    """
    earlier, length = Earlier(_blank_memories(tournament, size), False), games or tournament.series
    seated = [range(len(tournament.names))] * len(numbers) if tables is None else tables.tolist()
    students = {
        (row, place): new_student(agent, tournament.rules.players - 1)
        for row, table in enumerate(seated)
        for place, entrant in enumerate(table)
        if learns(agent := tournament.agents[entrant])
    }
    winner, moves, log = [], [], []
    for game in range(length):
        batch = np.array(numbers) * tournament.series + game
        if logged or students:
            found, written = tournament.record(batch, size, tables, earlier)
            log += written if logged else []
        else:
            found = tournament.play(batch, size, tables, Kept(memory=True), earlier)
        winner.append(found.winner)
        moves.append(found.moves)
        rows = np.minimum(np.arange(size), len(numbers) - 1)
        earlier = Earlier(pytrees.rows(found.memory, rows), not afresh)
        if students and game + 1 < length:
            students = _after_games(tournament, students, written)
            for (row, place), student in students.items():
                _teach(earlier, row, tournament.roster.member(seated[row], place), student)
    log.sort(key=lambda record: record["game"])
    return Played(np.stack(winner, 1), np.stack(moves, 1), log)


def _blank_memories(tournament: Tournament, size: int) -> list[Memory]:
    def blank(agent: int, seats: int) -> Memory:
        start = tournament.roster.agents()[agent].start
        shapes = jax.eval_shape(lambda: pytrees.without_keys(start(tournament.rules)))
        return jax.tree.map(lambda x: np.zeros((size, seats, *x.shape), x.dtype), shapes)

    return [blank(squad.agents[0], squad.seats) for squad in tournament.roster.squads]


def _after_games(
    tournament: Tournament, students: Students, games: list[records.Record]
) -> Students:
    """Shares the refits among this process's devices. Every process makes all of them."""
    rules = tournament.rules
    devices = jax.local_devices()[: tournament.devices // jax.process_count()]

    def refitted(number: int, at: tuple[int, int]) -> "Student":
        row, place = at
        rounds = records.rounds_of(rules, games[row])  # It watches on once it is out.
        with jax.default_device(devices[number % len(devices)]):
            return students[at].after_own_game(rules, rounds, games[row]["agents"].index(place))

    with futures.ThreadPoolExecutor(len(devices)) as pool:
        return dict(zip(students, pool.map(refitted, itertools.count(), students), strict=True))


def _teach(earlier: Earlier, row: int, member: tuple[int, int], student: "Student") -> None:
    """Writes a student's insight into the memory of that team's member in one series."""
    team, number = member
    arrays = (jax.tree.leaves(one) for one in (earlier.memories[team].insight, student.insight))
    for kept, new in zip(*arrays, strict=True):
        kept[row, number] = new
