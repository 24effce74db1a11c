"""The rounds of a game between two players, and what each is played for.

A round is named by its `Dice`. Payoffs are those of the whole game: 1 for a win and -1 for a loss.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping

import numpy as np

from ni.core import calls
from ni.core.rules import Rules
from ni.exact import size
from ni.grown import certificate
from ni.grown.book import Books
from ni.grown.duel import Duel, Stakes

Dice = tuple[int, int]  # the opener's, and the other player's
Sure = tuple[float, float]  # the payoff that each of them is sure of
MOST_SWEEPS, SETTLED = 40, 1e-5


def heads_up(rules: Rules) -> Rules:
    """Returns the two-player game that has every round in which two of these players may meet."""
    second, first = sorted(rules.dice)[-2:]
    dice = (first, first) if rules.exact == "calza" and not rules.one_round else (first, second)
    return dataclasses.replace(rules, dice=dice, palifico=False)


def round_rules(rules: Rules, dice: Dice) -> Rules:
    return size.one_round(dataclasses.replace(rules, dice=dice, calza_after_loss=False))


def duel(rules: Rules, dice: Dice, seat: int, later: Callable[[Dice, int], float]) -> Duel:
    """Returns a round from one seat, to whom a later round is worth `later(dice, its seat)`."""
    exact = [
        rules.exact != "none" and not (rules.calza_after_loss and count == max(rules.dice))
        for count in dice
    ]
    payoffs = np.zeros((2, 2, 2))
    for caller, call, right in np.ndindex(payoffs.shape):
        made = calls.Call(caller, 1 - caller, np.bool_(call and exact[caller]), np.bool_(right))
        left = calls.settle(rules, np.array(dice), made, np)
        opener = int(calls.next_opener(rules, left, 0, made, np))
        if (winner := calls.winner(rules, left, opener, made, np)) >= 0:
            payoffs[caller, call, right] = 1 if winner == seat else -1
        else:
            following = int(left[opener]), int(left[1 - opener])
            payoffs[caller, call, right] = later(following, seat ^ opener)
    return Duel(round_rules(rules, dice), Stakes(payoffs, (exact[0], exact[1])), seat)


def alone(rules: Rules, dice: Dice, seat: int) -> Duel:
    """Returns a round from one seat, played for 1 or -1."""
    return duel(dataclasses.replace(rules, one_round=True), dice, seat, lambda dice, seat: 0.0)


def fair_value(rules: Rules, dice: Dice) -> float:
    """Returns the opener's payoff if a coin decided every round."""
    lives, their_lives = dice if rules.drops == "loser" else dice[::-1]
    tosses = lives + their_lives - 1
    return 2 * sum(math.comb(tosses, lost) for lost in range(lives)) / 2**tosses - 1


def certify(rules: Rules, books: Mapping[Dice, Books]) -> dict[Dice, Sure]:
    """Returns what the books are sure of from each round on, by backward induction.

    A round counts as lost until it has been judged. Calza leads back to earlier rounds, so there
    the sweep is repeated. The figures then rise toward the truth, and every one is a valid bound.
    """
    sure: dict[tuple[Dice, int], float] = {}
    has_cycles = rules.exact == "calza" and not rules.one_round
    for _ in range(MOST_SWEEPS if has_cycles else 1):
        before = dict(sure)
        for dice, seat in itertools.product(sorted(books, key=sum), (0, 1)):
            played = duel(rules, dice, seat, lambda *later: sure.get(later, -1.0))
            sure[dice, seat] = certificate.guarantee(played, books[dice][seat])
        if all(sure[one] - before.get(one, -1.0) < SETTLED for one in sure):
            break
    return {dice: (sure[dice, 0], sure[dice, 1]) for dice in books}
