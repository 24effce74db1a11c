"""Series of games between the same agents, who keep their memory. NI's refits come in between."""

from concurrent import futures
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from bluffbox_common import backend, pytrees
from experiments.dice.tournaments.compiled import Kept
from experiments.dice.tournaments.games import Tournament
from ni.agents.base import Memory
from ni.naive.agent import NI, new_student
from ni.play import records
from ni.play.match import Earlier

if TYPE_CHECKING:
    from ni.naive.student import Student

STUDENT_BYTES = 70_000_000  # Its moves, and a copy of them as a game is added.
RESULT_BYTES = 32  # of one game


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


def learners(tournament: Tournament) -> dict[int, NI]:
    return {n: one for n, one in enumerate(tournament.agents) if isinstance(one, NI) and one.learn}


def batch_size(tournament: Tournament, wanted: int | None, count: int, logged: bool = False) -> int:
    """Returns how many of `count` series to play at once. A stop waits for them to end."""
    if wanted is None and backend.on_cpu() and min(a.games_at_once for a in tournament.agents) == 1:
        wanted = tournament.devices
    extra = STUDENT_BYTES * len(learners(tournament)) + RESULT_BYTES * tournament.series
    return tournament.batch_size(wanted, count, logged, extra)


def play(
    tournament: Tournament,
    numbers: range,
    size: int,
    logged: bool = False,
    games: int | None = None,
    afresh: bool = False,
) -> Played:
    """Plays the series with those `numbers`, in a batch of `size`, or just their first `games`.

    With `afresh`, the agents forget each game, which shows what their memory is worth.
    """
    earlier, length = Earlier(_blank_memories(tournament, size), False), games or tournament.series
    students = {
        entrant: [new_student(agent, tournament.rules.players - 1)] * len(numbers)
        for entrant, agent in learners(tournament).items()
    }
    winner, moves, log = [], [], []
    for place in range(length):
        batch = np.array(numbers) * tournament.series + place
        if logged or students:
            found, written = tournament.record(batch, size, earlier=earlier)
            log += written if logged else []
        else:
            found = tournament.play(batch, size, kept=Kept(memory=True), earlier=earlier)
        winner.append(found.winner)
        moves.append(found.moves)
        rows = np.minimum(np.arange(size), len(numbers) - 1)
        earlier = Earlier(pytrees.rows(found.memory, rows), not afresh)
        for entrant in students if place + 1 < length else ():
            students[entrant] = _after_games(tournament, entrant, students[entrant], written)
            _teach(earlier, tournament.roster.member(entrant), students[entrant])
    log.sort(key=lambda record: record["game"])
    return Played(np.stack(winner, 1), np.stack(moves, 1), log)


def _blank_memories(tournament: Tournament, size: int) -> list[Memory]:
    def blank(agent: int, seats: int) -> Memory:
        start = tournament.roster.agents()[agent].start
        shapes = jax.eval_shape(lambda: pytrees.without_keys(start(tournament.rules)))
        return jax.tree.map(lambda x: np.zeros((size, seats, *x.shape), x.dtype), shapes)

    return [blank(squad.agents[0], squad.seats) for squad in tournament.roster.squads]


def _after_games(
    tournament: Tournament, entrant: int, students: list["Student"], games: list[records.Record]
) -> list["Student"]:
    """Shares the refits among this process's devices. Every process makes all of them."""
    rules = tournament.rules
    devices = jax.local_devices()[: tournament.devices // jax.process_count()]

    def refitted(row: int) -> "Student":
        seat = games[row]["agents"].index(entrant)
        rounds = records.rounds_of(rules, games[row])  # It watches on once it is out.
        with jax.default_device(devices[row % len(devices)]):
            return students[row].after_own_game(rules, rounds, seat)

    with futures.ThreadPoolExecutor(len(devices)) as pool:
        return list(pool.map(refitted, range(len(games))))


def _teach(earlier: Earlier, member: tuple[int, int], students: list["Student"]) -> None:
    """Writes each student's insight into the memory of that team's member."""
    team, place = member
    for row, student in enumerate(students):
        arrays = (jax.tree.leaves(one) for one in (earlier.memories[team].insight, student.insight))
        for kept, new in zip(*arrays, strict=True):
            kept[row, place] = new
