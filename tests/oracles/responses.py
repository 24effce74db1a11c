"""Best responses in Liar's Dice, by walking every history with every ordered roll."""

import copy
import itertools

import numpy as np

from tests.oracles import dice as oracle


def name(move):
    return {"liar": "liar", "exact": "spot-on"}.get(move) or "{}x{}".format(*move)


def best_response(rules, seat, probabilities, payoff=None):
    """Returns what `seat` gets against probabilities(roll, bids), where seat 0 opens.

    A call pays it payoff(whether it was the caller, call, whether it was right), by default ±1.
    """
    payoff = payoff or (lambda own, call, right: 1 if own == right else -1)
    theirs = oracle.rolls(rules, rules.dice[1 - seat])

    def walk(hand, bids, reach):
        own_turn, values = len(bids) % 2 == seat, []
        policies = (
            [] if own_turn else [probabilities(roll, tuple(map(name, bids))) for roll in theirs]
        )
        off = oracle.wilds_ended(rules, bids)
        for move in oracle.legal(rules, rules.dice, bids[-1] if bids else None, opened_wild=off):
            after = reach if own_turn else reach * [p.get(name(move), 0) for p in policies]
            if isinstance(move, str):
                right = [
                    oracle.is_right(rules, [hand, roll], bids[-1], move, off) for roll in theirs
                ]
                values.append(after @ [payoff(own_turn, move, one) for one in right])
            else:
                values.append(walk(hand, [*bids, move], after) if after.any() else 0)
        return max(values) if own_turn else sum(values)

    start = np.full(len(theirs), 1 / len(theirs))
    return np.mean([walk(hand, [], start) for hand in oracle.rolls(rules, rules.dice[seat])])


def best_responses_in_game(rules, probabilities_at, passes):
    """Returns a best response's payoff in the whole game, by the dice of a round and its seat.

    The two players start with equal dice, and the loser of a call of liar opens.
    """
    counts = range(1, rules.dice[0] + 1)
    rounds = sorted(itertools.product(counts, counts), key=sum)
    values = dict.fromkeys(itertools.product(rounds, (0, 1)), 0.0)
    for _, dice, seat in itertools.product(range(passes), rounds, (0, 1)):

        def payoff(own, call, right, dice=dice, seat=seat):
            caller = seat if own else 1 - seat
            left = oracle.dice_after(rules, dice, caller, 1 - caller, call, right)
            if 0 in left:
                return 1 if left[seat] else -1
            opener = 1 - caller if call == "liar" and right else caller
            return values[(left[opener], left[1 - opener]), int(seat != opener)]

        one = copy.copy(rules)
        object.__setattr__(one, "dice", dice)
        values[dice, seat] = best_response(one, seat, probabilities_at(dice), payoff)
    return values
