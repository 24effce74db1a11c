"""Random play as scalar Numba loops on one core, with a xorshift generator, for comparison.

The environments write the observation and the action mask after every move, as `Env.step` does.
"""

from typing import NamedTuple

import numba
import numpy as np

from experiments.benchmarks.scalar import box_masks, init_rng, rand_below
from experiments.benchmarks.timing import Workload
from qlearn.game.board import Board, line_boxes

PLAYERS, DICE, FACES = 4, 5, 6  # under the rules `common`
BIDS = PLAYERS * DICE * FACES


class DiceState(NamedTuple):
    """A game of dice, with the fields of `ni.State`.

    `turn` holds the player to move and the current bid.
    """

    dice: np.ndarray
    hands: np.ndarray
    bidders: np.ndarray
    turn: np.ndarray


def random_boxes(board: Board, games: int) -> Workload:
    return lambda seed: boxes_games(box_masks(board), games, seed).sum() / board.boxes


def env_boxes(board: Board, moves: int) -> Workload:
    seen, mask = np.zeros(board.lines + 2 * board.boxes + 1, np.float32), np.ones(board.lines, bool)
    return lambda seed: boxes_moves(line_boxes(board), seen, mask, moves, seed)


def env_dice(moves: int) -> Workload:
    return lambda seed: dice_moves(*allocate_dice_arrays(), moves, seed)


def allocate_dice_arrays() -> tuple[DiceState, np.ndarray, np.ndarray]:
    """Allocates the arrays of a game, its observation and its action mask."""
    table = DiceState(
        *(np.zeros(shape, np.int32) for shape in (PLAYERS, (PLAYERS, FACES), BIDS, 2))
    )
    size = 3 * FACES + 2 * PLAYERS + 2 + PLAYERS * BIDS
    return table, np.zeros(size, np.float32), np.zeros(BIDS + 2, bool)


@numba.njit
def boxes_games(sides: np.ndarray, games: int, seed: int) -> np.ndarray:
    """Plays random games, and returns the total number of boxes [2] that each seat wins.

    Unsigned indices let Numba skip its check for negative indices.
    """
    order, state = np.arange(len(sides)).astype(np.uint8), init_rng(seed)
    total = second = 0
    for _ in range(games):
        free, mover = -1, 0  # The bits above the lines stay set, so the outside is never complete.
        for ply in range(len(order)):
            pick, state = rand_below(len(order) - ply, state)
            place = numba.uint64(ply + pick)
            line = order[place]
            order[place], order[ply] = order[ply], line
            free ^= 1 << line
            won = (free & sides[line, 0] == 0) + (free & sides[line, 1] == 0)
            total, second, mover = total + won, second + won * mover, mover ^ (won == 0)
    return np.array([total - second, second])


@numba.njit
def boxes_moves(
    beside: np.ndarray, seen: np.ndarray, mask: np.ndarray, moves: int, seed: int
) -> int:
    lines, boxes, state = len(beside), (len(seen) - len(beside)) // 2, init_rng(seed)
    order, drawn = np.arange(lines), np.zeros(lines, np.bool_)
    sides, owner = np.zeros(boxes + 1, np.int8), np.full(boxes + 1, -1, np.int8)
    ply = mover = 0
    for _ in range(moves):
        pick, state = rand_below(lines - ply, state)
        line, passes = order[ply + pick], 1
        order[ply + pick], order[ply], drawn[line] = order[ply], line, True
        for side in range(2):
            box = beside[line, side]
            sides[box] += 1
            if sides[box] == 4 and box < boxes:
                owner[box], passes = mover, 0
        ply, mover = ply + 1, mover ^ passes
        if ply == lines:
            drawn[:], sides[:], owner[:], ply, mover = False, 0, -1, 0, 0
        for line in range(lines):
            seen[line], mask[line] = drawn[line], not drawn[line]
        own, other = seen[lines:], seen[lines + boxes :]
        for box in range(boxes):
            own[box], other[box] = owner[box] == mover, owner[box] == 1 - mover
        seen[-1] = 1
    return moves


@numba.njit(inline="always")
def _next_with_dice(dice: np.ndarray, seat: int) -> int:
    for step in range(PLAYERS):
        if dice[(seat + step) % PLAYERS]:
            break
    return (seat + step) % PLAYERS


@numba.njit(inline="always")
def _roll(table: DiceState, state: np.uint64) -> np.uint64:
    table.hands[:], table.bidders[:] = 0, -1
    for seat in range(PLAYERS):
        for _ in range(table.dice[seat]):
            face, state = rand_below(FACES, state)
            table.hands[seat, face] += 1
    return state


@numba.njit
def dice_moves(table: DiceState, seen: np.ndarray, mask: np.ndarray, moves: int, seed: int) -> int:
    dice, hands, bidders, turn = table
    dice[:], mover, bid, in_play = DICE, 0, -1, PLAYERS * DICE
    state = _roll(table, init_rng(seed))
    for _ in range(moves):
        raises = in_play * FACES - bid - 1
        pick, state = rand_below(raises + (bid >= 0), state)
        if pick < raises:
            bid += 1 + pick
            bidders[bid], mover = mover, _next_with_dice(dice, mover + 1)
        else:
            shown = 0
            for seat in range(PLAYERS):
                shown += hands[seat, bid % FACES] + hands[seat, 0] * (bid % FACES > 0)
            loser = bidders[bid] if shown <= bid // FACES else mover
            dice[loser] -= 1
            mover, bid, in_play = _next_with_dice(dice, loser), -1, in_play - 1
            if dice[mover] == in_play:
                dice[:], in_play = DICE, PLAYERS * DICE
                mover, state = rand_below(PLAYERS, state)
            state = _roll(table, state)
        _write_observation(table, mover, bid, in_play, seen, mask)
    turn[0], turn[1] = mover, bid
    return moves


@numba.njit(inline="always")
def _write_observation(
    table: DiceState, mover: int, bid: int, in_play: int, seen: np.ndarray, mask: np.ndarray
) -> None:
    hand, standing = table.hands[mover], 2 * FACES + 2 * PLAYERS
    for face in range(FACES):
        seen[face] = hand[face] / DICE
        seen[FACES + face] = (hand[face] + hand[0] * (face > 0)) / DICE
        seen[standing + face] = bid >= 0 and bid % FACES == face
    seen[standing + FACES], seen[standing + FACES + 1] = (bid // FACES + 1) / in_play, 0
    for n in range(PLAYERS):
        seat, row = (mover + n) % PLAYERS, seen[standing + FACES + 2 + n * BIDS :]
        seen[2 * FACES + n], seen[2 * FACES + PLAYERS + n] = table.dice[seat] / DICE, n == 0
        for rung in range(BIDS):
            row[rung] = table.bidders[rung] == seat
    for rung in range(BIDS):
        mask[rung] = (bid < rung) & (rung < in_play * FACES)
    mask[BIDS] = bid >= 0
