"""CFR+ on a sparse tree, compiled by Numba and vectorised over one player's hands.

A pass updates one player, and skips every subtree that the opponent never reaches. Skipping is
exact because nothing is discounted in place: a later iteration gets a larger weight instead.

A pass is limited by memory bandwidth. Most moves are *idle*: they have zero regret with every hand.
An idle move's row of regrets is neither read nor written. The other moves are *active*.

An *ending* is a way for the round to end: a caller, a kind of call, and the quantity of the bid.

Every processor gives the same result, to the last bit. So no fast-math option that changes results
is used, and sums over hands are taken in fixed point. The rounding of a float sum would depend on
the order in which a processor's vector instructions add the terms.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from bluffbox_common.numba_cache import cached

# Nothing here allocates, so Numba need not count references to the arrays, which is slow.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_OPTIONS["fastmath"] = {"nnan", "ninf", "nsz"}  # These change no result.
_compiled: Any = numba.njit(**_OPTIONS)
_inlined: Any = numba.njit(forceinline=True, **_OPTIONS)
ZERO, ONE = np.float32(0), np.float32(1)
TINY = np.float32(1e-25)  # A smaller total counts as zero.
# The fixed-point value of the largest possible sum. It leaves headroom in 32 bits.
FIXED_POINT_SCALE = np.float32(2**29)
INT_ZERO = np.int32(0)


class PlayerArrays(NamedTuple):
    """One player's moves, and scratch arrays for each of the D depths of the tree.

    Attributes:
        moves: [M] The records that `tree.MOVE_DTYPE` describes.
        regrets: [M, H] The cumulative regret of each move with each hand.
        matches: [2 · F, H] The number of dice in each hand that match each face, as floats.
        reach: [D, H] The probability of the player's hand and of its moves so far.
        scale: [D, H] One over the total regret at a node, or 0 if that total is zero.
    """

    moves: np.ndarray
    regrets: np.ndarray
    matches: np.ndarray
    reach: np.ndarray
    scale: np.ndarray


class Pass(NamedTuple):
    """The inputs and scratch arrays for updating one player, `me`, in one iteration.

    Attributes:
        payoffs: [endings, 8, 8] The payoff to `me`, by the opponent's count of matching dice and
            then by that of `me`.
        values: [slots, H] A stack of the counterfactual values of `me`.
        terminal_values: [8] The value of one ending, by the count of matching dice that `me` holds.
        averages: [M, H] The weighted sum of the hero's reach after each move. It is updated when
            `me` is the villain.
        regret_weight: This iteration's weight in the regrets.
        average_weight: This iteration's weight in the average if `me` is the villain, or else 0.
        idle_weight: An extra weight on the idle moves of `me` and their subtrees. If it is 0, they
            are skipped.
    """

    payoffs: np.ndarray
    values: np.ndarray
    terminal_values: np.ndarray
    averages: np.ndarray
    regret_weight: np.float32
    average_weight: np.float32
    idle_weight: np.float32


@_inlined
def _fill(vector: np.ndarray, value: np.float32) -> None:
    for hand in range(len(vector)):
        vector[hand] = value


@_inlined
def _add(total: np.ndarray, weight: np.float32, vector: np.ndarray) -> None:
    for hand in range(len(total)):
        total[hand] += weight * vector[hand]


@_inlined
def _loss(reach: np.ndarray, values: np.ndarray, max_value: np.float32) -> np.float32:
    """Returns the `reach`-weighted shortfall of `values` from `max_value`.

    `max_value` is the counterfactual value of a certain win, which is the opponent's total reach.
    """
    total, scale = INT_ZERO, FIXED_POINT_SCALE / max_value
    for hand in range(len(reach)):
        total = np.int32(total + np.int32(reach[hand] * (max_value - values[hand]) * scale))
    return np.float32(total) / scale


@_inlined
def _match_regrets(moves: np.ndarray, regrets: np.ndarray, first: int, scale: np.ndarray) -> None:
    """Fills in `scale` for the node whose moves start at `first`."""
    _fill(scale, ZERO)
    move = first
    while move >= 0:
        if moves[move].active:
            _add(scale, ONE, regrets[move])
        move = moves[move].sibling
    for hand in range(len(scale)):
        scale[hand] = ONE / (scale[hand] + TINY) if scale[hand] > TINY else ZERO


@_inlined
def _chance(regret: np.float32, scale: np.float32, fallback: np.float32) -> np.float32:
    """Returns a move's probability by regret matching.

    A hand with no regrets makes the node's first move, which is a call. So expanding the tree does
    not change the strategy.
    """
    return regret * scale + (fallback if scale == ZERO else ZERO)


@_inlined
def _propagate_reach(
    before: np.ndarray,
    regrets: np.ndarray,
    scale: np.ndarray,
    fallback: np.float32,
    after: np.ndarray,
    max_total: np.float32,
) -> np.float32:
    """Writes a player's reach after a move into `after`, and returns its total.

    `max_total` is an upper bound on the total. The total is rounded up, so that it is zero only if
    no hand makes the move.
    """
    total, units = INT_ZERO, FIXED_POINT_SCALE / max_total
    for hand in range(len(after)):
        after[hand] = before[hand] * _chance(regrets[hand], scale[hand], fallback)
        total = np.int32(total + np.int32(after[hand] * units) + (after[hand] > ZERO))
    return np.float32(total) / units


@_inlined
def _value_by_count(
    reach: np.ndarray,
    total_reach: np.float32,
    counts: np.ndarray,
    payoffs: np.ndarray,
    by_count: np.ndarray,
) -> None:
    """Writes an ending's value into `by_count`, by the updated player's count of matching dice.

    `reach` and `counts` are the opponent's, and `total_reach` is the total of `reach`.
    """
    n0 = n1 = n2 = n3 = n4 = n5 = n6 = INT_ZERO
    units = FIXED_POINT_SCALE / total_reach
    for hand in range(len(reach)):  # Selects vectorise, and indexed look-ups would not.
        count, chance = counts[hand], np.int32(reach[hand] * units)
        n0 = np.int32(n0 + (chance if count == np.float32(0) else INT_ZERO))
        n1 = np.int32(n1 + (chance if count == np.float32(1) else INT_ZERO))
        n2 = np.int32(n2 + (chance if count == np.float32(2) else INT_ZERO))
        n3 = np.int32(n3 + (chance if count == np.float32(3) else INT_ZERO))
        n4 = np.int32(n4 + (chance if count == np.float32(4) else INT_ZERO))
        n5 = np.int32(n5 + (chance if count == np.float32(5) else INT_ZERO))
        n6 = np.int32(n6 + (chance if count == np.float32(6) else INT_ZERO))
    m0, m1, m2, m3 = np.float32(n0), np.float32(n1), np.float32(n2), np.float32(n3)
    m4, m5, m6 = np.float32(n4), np.float32(n5), np.float32(n6)
    unit = total_reach / FIXED_POINT_SCALE
    for own in range(8):
        few = m0 * payoffs[0, own] + m1 * payoffs[1, own] + m2 * payoffs[2, own]
        many = m3 * payoffs[3, own] + m4 * payoffs[4, own] + m5 * payoffs[5, own]
        by_count[own] = (few + many + m6 * payoffs[6, own]) * unit


@_inlined
def _value_by_hand(
    by_count: np.ndarray, counts: np.ndarray, old_weight: np.float32, values: np.ndarray
) -> None:
    """Sets `values` to `by_count[counts] + old_weight * values`."""
    w0, w1, w2, w3 = by_count[0], by_count[1], by_count[2], by_count[3]
    w4, w5, w6 = by_count[4], by_count[5], by_count[6]
    for hand in range(len(values)):
        count = counts[hand]
        value = w1 if count > np.float32(0) else w0
        value = w2 if count > np.float32(1) else value
        value = w3 if count > np.float32(2) else value
        value = w4 if count > np.float32(3) else value
        value = w5 if count > np.float32(4) else value
        values[hand] = old_weight * values[hand] + (w6 if count > np.float32(5) else value)


@_inlined
def _update_regrets(
    regrets: np.ndarray, active: bool, weight: np.float32, values: np.ndarray, node: np.ndarray
) -> bool:
    """R ← max(R + weight · (values - node), 0). Returns whether the move is now active."""
    num_positive = INT_ZERO  # the number of hands with a positive regret
    if not active:
        for hand in range(len(node)):
            num_positive = np.int32(num_positive + (values[hand] > node[hand]))
        if not num_positive:
            return False
    for hand in range(len(node)):
        regrets[hand] = max(regrets[hand] + weight * (values[hand] - node[hand]), ZERO)
        num_positive = np.int32(num_positive + (regrets[hand] > ZERO))
    return bool(num_positive)


@cached
@_compiled
def _visit(
    me: PlayerArrays,
    other: PlayerArrays,
    work: Pass,
    first: int,
    depth: int,
    slot: int,
    total_reach: np.float32,
    weight: np.float32,
    is_mine: bool,
) -> int:
    """Updates the regrets of `me` in a subtree, and writes its values to `work.values[slot]`.

    Args:
        first: The first move of the subtree's root. It is a move of `me` if `is_mine`.
        depth: The number of moves before that node. A player's reach is stored at the depth after
            its own last move.
        total_reach: The opponent's total reach.
        weight: The weight of the regret updates at this node.
    """
    if first < 0:  # Numba infers a recursive function's type from a return before the recursion.
        return 0
    node, i_am_villain, last = work.values[slot], work.average_weight > ZERO, max(depth - 1, 0)
    scoring = not i_am_villain and work.idle_weight > ZERO
    _fill(node, ZERO)
    move = first

    if not is_mine:
        scale, reach = other.scale[depth], other.reach[depth + 1]
        _match_regrets(other.moves, other.regrets, first, scale)
        while move >= 0:
            record, fallback, move_reach = other.moves[move], np.float32(move == first), ZERO
            if record.active or move == first:
                before, regrets = other.reach[last], other.regrets[move]
                move_reach = _propagate_reach(before, regrets, scale, fallback, reach, total_reach)
            if move_reach > TINY:
                if i_am_villain:
                    _add(work.averages[move], work.average_weight, reach)
                if record.reply >= 0:
                    reply = np.int64(record.reply)
                    _visit(
                        me, other, work, reply, depth + 1, slot + 1, move_reach, weight, not is_mine
                    )
                    _add(node, ONE, work.values[slot + 1])
                else:
                    counts, payoffs = other.matches[record.face], work.payoffs[record.ending]
                    _value_by_count(reach, move_reach, counts, payoffs, work.terminal_values)
                    _value_by_hand(work.terminal_values, me.matches[record.face], ONE, node)
                    if scoring:
                        values = work.values[slot + 1]
                        _value_by_hand(work.terminal_values, me.matches[record.face], ZERO, values)
                        record.score += _loss(me.reach[depth], values, move_reach)
            move = record.sibling
        return 0

    scale, reach, opponent_reach = me.scale[depth], me.reach[depth + 1], other.reach[depth]
    _match_regrets(me.moves, me.regrets, first, scale)
    top = slot
    while move >= 0:
        record, fallback = me.moves[move], np.float32(move == first)
        played = record.active or move == first
        if played or work.idle_weight > ZERO:
            top += 1
            values, regrets = work.values[top], me.regrets[move]
            if scoring:
                record.score += total_reach * _propagate_reach(
                    me.reach[last], regrets, scale, fallback, reach, ONE
                )
            if record.reply >= 0:
                subtree_weight = weight if played else work.regret_weight * work.idle_weight
                reply = np.int64(record.reply)
                _visit(
                    me, other, work, reply, depth + 1, top, total_reach, subtree_weight, not is_mine
                )
            else:
                counts, payoffs = other.matches[record.face], work.payoffs[record.ending]
                _value_by_count(opponent_reach, total_reach, counts, payoffs, work.terminal_values)
                _value_by_hand(work.terminal_values, me.matches[record.face], ZERO, values)
                if scoring and move == first:
                    other.moves[record.parent].score += _loss(reach, values, total_reach)
            if played:
                for hand in range(len(node)):
                    node[hand] += _chance(regrets[hand], scale[hand], fallback) * values[hand]
        move = record.sibling

    move, top = first, slot
    while move >= 0:
        record = me.moves[move]
        if record.active or move == first or work.idle_weight > ZERO:
            top += 1
            record.active = _update_regrets(
                me.regrets[move], record.active, weight, work.values[top], node
            )
        move = record.sibling
    return 0


@cached
@_compiled
def update(me: PlayerArrays, other: PlayerArrays, work: Pass, first: int, i_open: bool) -> int:
    """Makes one pass over the whole tree, whose first opening is the move `first`."""
    root = np.int64(0)
    return _visit(me, other, work, first, root, root, ONE, work.regret_weight, i_open)
