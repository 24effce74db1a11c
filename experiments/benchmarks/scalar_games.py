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
    observation = np.zeros(board.lines + 2 * board.boxes + 1, np.float32)
    mask = np.ones(board.lines, bool)
    return lambda seed: boxes_moves(line_boxes(board), observation, mask, moves, seed)


def env_dice(moves: int) -> Workload:
    return lambda seed: dice_moves(*allocate_dice_arrays(), moves, seed)


def allocate_dice_arrays() -> tuple[DiceState, np.ndarray, np.ndarray]:
    """Allocates the arrays of a game, its observation and its action mask."""
    game = DiceState(*(np.zeros(shape, np.int32) for shape in (PLAYERS, (PLAYERS, FACES), BIDS, 2)))
    size = 3 * FACES + 2 * PLAYERS + 2 + PLAYERS * BIDS
    return game, np.zeros(size, np.float32), np.zeros(BIDS + 2, bool)


@numba.njit
def boxes_games(sides: np.ndarray, games: int, seed: int) -> np.ndarray:
    """Plays random games, and returns the total number of boxes [2] that each seat wins.

    Unsigned indices let Numba skip its check for negative indices.
    """
    order, state = np.arange(len(sides)).astype(np.uint8), init_rng(seed)
    total = second_total = 0
    for _ in range(games):
        free, mover = -1, 0  # The bits above the lines stay set, so the outside is never complete.
        for ply in range(len(order)):
            pick, state = rand_below(len(order) - ply, state)
            index = numba.uint64(ply + pick)
            line = order[index]
            order[index], order[ply] = order[ply], line
            free ^= 1 << line
            won = (free & sides[line, 0] == 0) + (free & sides[line, 1] == 0)
            total, second_total, mover = total + won, second_total + won * mover, mover ^ (won == 0)
    return np.array([total - second_total, second_total])


@numba.njit
def boxes_moves(
    adjacent_boxes: np.ndarray, observation: np.ndarray, mask: np.ndarray, moves: int, seed: int
) -> int:
    lines = len(adjacent_boxes)
    boxes = (len(observation) - len(adjacent_boxes)) // 2
    state = init_rng(seed)
    order, drawn = np.arange(lines), np.zeros(lines, np.bool_)
    sides, owner = np.zeros(boxes + 1, np.int8), np.full(boxes + 1, -1, np.int8)
    ply = mover = 0
    for _ in range(moves):
        pick, state = rand_below(lines - ply, state)
        line, passes = order[ply + pick], 1
        order[ply + pick], order[ply], drawn[line] = order[ply], line, True
        for side in range(2):
            box = adjacent_boxes[line, side]
            sides[box] += 1
            if sides[box] == 4 and box < boxes:
                owner[box], passes = mover, 0
        ply, mover = ply + 1, mover ^ passes
        if ply == lines:
            drawn[:], sides[:], owner[:], ply, mover = False, 0, -1, 0, 0
        for line in range(lines):
            observation[line], mask[line] = drawn[line], not drawn[line]
        own_boxes, other_boxes = observation[lines:], observation[lines + boxes :]
        for box in range(boxes):
            own_boxes[box], other_boxes[box] = owner[box] == mover, owner[box] == 1 - mover
        observation[-1] = 1
    return moves


@numba.njit(inline="always")
def _next_with_dice(dice: np.ndarray, seat: int) -> int:
    for step in range(PLAYERS):
        if dice[(seat + step) % PLAYERS]:
            break
    return (seat + step) % PLAYERS


@numba.njit(inline="always")
def _roll(game: DiceState, state: np.uint64) -> np.uint64:
    game.hands[:], game.bidders[:] = 0, -1
    for seat in range(PLAYERS):
        for _ in range(game.dice[seat]):
            face, state = rand_below(FACES, state)
            game.hands[seat, face] += 1
    return state


@numba.njit
def dice_moves(
    game: DiceState, observation: np.ndarray, mask: np.ndarray, moves: int, seed: int
) -> int:
    dice, hands, bidders, turn = game
    dice[:], mover, bid, in_play = DICE, 0, -1, PLAYERS * DICE
    state = _roll(game, init_rng(seed))
    for _ in range(moves):
        raises = in_play * FACES - bid - 1
        pick, state = rand_below(raises + (bid >= 0), state)
        if pick < raises:
            bid += 1 + pick
            bidders[bid], mover = mover, _next_with_dice(dice, mover + 1)
        else:
            total_matches = 0
            for seat in range(PLAYERS):
                total_matches += hands[seat, bid % FACES] + hands[seat, 0] * (bid % FACES > 0)
            loser = bidders[bid] if total_matches <= bid // FACES else mover
            dice[loser] -= 1
            mover, bid, in_play = _next_with_dice(dice, loser), -1, in_play - 1
            if dice[mover] == in_play:
                dice[:], in_play = DICE, PLAYERS * DICE
                mover, state = rand_below(PLAYERS, state)
            state = _roll(game, state)
        _write_observation(game, mover, bid, in_play, observation, mask)
    turn[0], turn[1] = mover, bid
    return moves


@numba.njit(inline="always")
def _write_observation(
    game: DiceState, mover: int, bid: int, in_play: int, observation: np.ndarray, mask: np.ndarray
) -> None:
    hand, bid_offset = game.hands[mover], 2 * FACES + 2 * PLAYERS
    for face in range(FACES):
        observation[face] = hand[face] / DICE
        observation[FACES + face] = (hand[face] + hand[0] * (face > 0)) / DICE
        observation[bid_offset + face] = bid >= 0 and bid % FACES == face
    observation[bid_offset + FACES] = (bid // FACES + 1) / in_play
    observation[bid_offset + FACES + 1] = 0
    for n in range(PLAYERS):
        seat, row = (mover + n) % PLAYERS, observation[bid_offset + FACES + 2 + n * BIDS :]
        observation[2 * FACES + n] = game.dice[seat] / DICE
        observation[2 * FACES + PLAYERS + n] = n == 0
        for bid_index in range(BIDS):
            row[bid_index] = game.bidders[bid_index] == seat
    for bid_index in range(BIDS):
        mask[bid_index] = (bid < bid_index) & (bid_index < in_play * FACES)
    mask[BIDS] = bid >= 0
