"""Defines each benchmark: our workload, and the same workload in other implementations (peers).

`experiments.benchmark` lists the benchmarks by name.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bluffbox_common import backend
from bluffbox_common.compiling import NO_OPTIONS, WIDE_OPERATIONS
from experiments.benchmarks import ours, timing
from qlearn.game.board import Board

SMALL, LARGE = Board(2, 2), Board(5, 5)
GAMES, OPENSPIEL_GAMES = 10**6, 10**4  # games per timed call


class Scale(NamedTuple):
    """The number of devices, and whether --quick divides the workloads by 100."""

    devices: int
    quick: bool

    def scaled(self, count: int) -> int:
        return count // 100 if self.quick else count


class Peer(NamedTuple):
    """Another implementation of a workload.

    `function` is `module:name` under `experiments.benchmarks`. It is imported lazily, because its
    library may not be installed.
    """

    name: str
    function: str
    arguments: tuple[object, ...] = ()


class QualityMetric(NamedTuple):
    """A metric that compares our learner with a peer's after the same number of moves.

    `ours` and `theirs` each take the number of moves and a seed. `theirs` is an import path, as in
    `Peer`.
    """

    name: str
    moves: int
    ours: Callable[[int, int], float]
    theirs: str


class Case(NamedTuple):
    """One benchmark. Calling `ours` prepares our workload for timing."""

    title: str
    ours: Callable[..., timing.Workload]
    peers: tuple[Peer, ...] = ()
    takes_batch_size: bool = False  # whether `ours` takes a batch size
    quality: QualityMetric | None = None


def q_learning(scale: Scale) -> Case:
    peers = (
        Peer("OpenSpiel", "openspiel:q_learning", (scale.scaled(500),)),
        Peer("Numba", "scalar:q_learning", (scale.scaled(GAMES),)),
    )
    work = partial(ours.q_learning, scale.scaled(GAMES))
    return Case("Q-learning games, 2x2", work, peers, takes_batch_size=True)


def ten_seeds(scale: Scale) -> Case:
    games = scale.scaled(GAMES) // 5
    peer = Peer("one seed at a time", "ours:q_learning_seeds", (1, games, 1))
    work = partial(ours.q_learning_seeds, scale.devices, games, 10)
    return Case("Q-learning games, ten seeds", work, (peer,))


def env_boxes(scale: Scale) -> Case:
    peer = Peer("Numba", "scalar_games:env_boxes", (LARGE, scale.scaled(GAMES)))
    work = partial(ours.env_boxes, scale.devices, WIDE_OPERATIONS, LARGE)
    return Case(f"Env moves, {LARGE}", work, (peer,), takes_batch_size=True)


def own_jit_boxes(scale: Scale) -> Case:
    work = partial(ours.env_boxes, scale.devices, NO_OPTIONS, LARGE)
    return Case(f"Env moves, {LARGE}, in a plain jit", work, env_boxes(scale).peers)


def env_dice(scale: Scale) -> Case:
    peer = Peer("Numba", "scalar_games:env_dice", (scale.scaled(GAMES),))
    work = partial(ours.env_dice, scale.devices, WIDE_OPERATIONS)
    return Case("Env moves, 4-player dice", work, (peer,), takes_batch_size=True)


def own_jit_dice(scale: Scale) -> Case:
    work = partial(ours.env_dice, scale.devices, NO_OPTIONS)
    return Case("Env moves, 4-player dice, in a plain jit", work, env_dice(scale).peers)


def plain_dice(scale: Scale) -> Case:
    return Case(
        "Moves of two plain-Python bots, dice",
        partial(ours.plain_dice, scale.devices, scale.scaled(1000)),
    )


def plain_boxes(scale: Scale) -> Case:
    board = SMALL if scale.quick else LARGE
    return Case(
        f"Moves of two plain-Python players, {board}",
        partial(ours.plain_boxes, scale.devices, board),
    )


def random_small(scale: Scale) -> Case:
    return _random_boxes(scale, SMALL)


def random_large(scale: Scale) -> Case:
    return _random_boxes(scale, LARGE)


def random_rounds(scale: Scale) -> Case:
    peer = Peer("OpenSpiel", "openspiel:random_rounds", (scale.scaled(OPENSPIEL_GAMES),))
    work = partial(ours.random_rounds, scale.devices)
    return Case("Random rounds, 2-player dice", work, (peer,), takes_batch_size=True)


def ni_rollouts(scale: Scale) -> Case:
    work = partial(ours.ni_rollouts, scale.devices, scale.scaled(2048))
    peer = Peer("Numba", "scalar_rollouts:rollouts", (scale.scaled(2048),))
    return Case("Sampled NI rollouts", work, (peer,))


def ni_games(scale: Scale) -> Case:
    work = partial(ours.ni_games, ("ni", *["zi"] * 3), scale.devices, 8 if scale.quick else None)
    return Case("Games, NI against 3 ZI", work)


def ni_network_games(scale: Scale) -> Case:
    agents = "ni:principles=selfplay", *["selfplay"] * 3
    size = 32 * scale.devices if backend.on_cpu() else None  # The default is too slow on a CPU.
    work = partial(ours.ni_games, agents, scale.devices, 2 if scale.quick else size)
    return Case("Games, NI with a network", work)


def ni_decisions(scale: Scale) -> Case:
    return Case("Decisions of a Seat", ours.ni_decisions)


def seat_moves(scale: Scale) -> Case:
    return Case("Moves observed by a Seat", ours.seat_moves)


def self_play(scale: Scale) -> Case:
    work = partial(ours.self_play, scale.devices, 1 if scale.quick else 16)
    return Case("Moves of dice_train", work)


def graph_learning(scale: Scale) -> Case:
    board = Board(1, 2) if scale.quick else LARGE
    return Case(f"Games of the graph learner, {board}", partial(ours.graph_learning, board))


def nfsp(scale: Scale) -> Case:
    moves = scale.scaled(500_000)
    peer = Peer("OpenSpiel", "openspiel_nfsp:training", (1000, moves))
    theirs = "openspiel_nfsp:exploitability_after"
    quality = QualityMetric("exploitability", moves, ours.nfsp_exploitability, theirs)
    work = partial(ours.nfsp, 1 if scale.quick else 32)
    return Case("NFSP moves, 1 die", work, (peer,), quality=quality)


def cfr_plus(scale: Scale) -> Case:
    peer = Peer("OpenSpiel", "openspiel:cfr_plus")
    return Case("CFR+ iterations, 1 die", partial(ours.cfr_plus, scale.scaled(1000)), (peer,))


def solve(scale: Scale) -> Case:
    board = Board(2 if scale.quick else 3, 3)
    peer = Peer("Numba", "scalar:solving", (board,))
    return Case(f"Positions solved, {board}", partial(ours.solving, board), (peer,))


def _random_boxes(scale: Scale, board: Board) -> Case:
    peers = (
        Peer("OpenSpiel", "openspiel:random_boxes", (board, scale.scaled(OPENSPIEL_GAMES))),
        Peer("Numba", "scalar_games:random_boxes", (board, scale.scaled(GAMES))),
    )
    work = partial(ours.random_boxes, scale.devices, board)
    return Case(f"Random games, {board}", work, peers, takes_batch_size=True)
