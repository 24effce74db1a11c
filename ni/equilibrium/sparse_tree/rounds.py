"""The rounds of a two-player game, and the payoffs that link each round to the later ones.

Payoffs are those of the whole game: 1 for a win and -1 for a loss. Calza is an exact call that wins
a die back, so with calza a round can occur again.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping

import numpy as np

from ni.equilibrium.full_tree import size
from ni.equilibrium.sparse_tree import certificate
from ni.equilibrium.sparse_tree.book import Books
from ni.equilibrium.sparse_tree.duel import Duel, Stakes
from ni.game import calls
from ni.game.rules import Rules

# A round is identified by the numbers of dice of the opener and of the other player. If
# `seats_differ`, a third entry gives the opener's seat in the game.
RoundKey = tuple[int, ...]
Guarantees = tuple[float, float]  # the guaranteed payoffs of the opener and of the other player
# The outcome of a call. If the game ends, this is the winner's seat in the round. Otherwise it is
# the next round, and the seat in this round of the player who opens it.
Outcome = int | tuple[RoundKey, int]
MAX_CERTIFY_PASSES, CERTIFY_TOLERANCE = 40, 1e-5


def heads_up(rules: Rules) -> Rules:
    """Returns a two-player game that includes every round in which two of the players may meet."""
    second, first = sorted(rules.dice)[-2:]
    dice: tuple[int, ...] = first, second
    if _returns_dice(rules):
        dice = rules.dice if rules.players == 2 else (first, first)
    return dataclasses.replace(rules, dice=dice, palifico=False).effective


def seats_differ(rules: Rules) -> bool:
    """Returns whether the rounds depend on which player has which seat.

    Calza returns a die only up to a player's starting number, so unequal starts make seats differ.
    """
    return _returns_dice(rules) and rules.players == 2 and rules.dice[0] != rules.dice[1]


def round_key(rules: Rules, opener: int, other: int, openers_seat: int) -> RoundKey:
    return (opener, other, openers_seat) if seats_differ(rules) else (opener, other)


def first_round(rules: Rules, openers_seat: int = 0) -> RoundKey:
    return round_key(rules, rules.dice[openers_seat], rules.dice[1 - openers_seat], openers_seat)


def all_rounds(rules: Rules, most_dice: int) -> list[RoundKey]:
    """Returns the possible two-player rounds with at most `most_dice` in total, smallest first."""
    found = set()
    for seat, other in itertools.permutations(range(rules.players), 2):
        start = rules.dice[seat], rules.dice[other]
        pairs = [start] if rules.one_round else [(a + 1, b + 1) for a, b in np.ndindex(start)]
        found |= {round_key(rules, a, b, seat) for a, b in pairs if a + b <= most_dice}
    return sorted(found, key=sort_key)


def sort_key(one: RoundKey) -> tuple[int, RoundKey]:
    """Returns a sort key that puts a round after every round it can lead to, except by calza."""
    return one[0] + one[1], one


def in_words(one: RoundKey) -> str:
    return f"{one[0]} v {one[1]}" + "".join(f" (seat {seat} opens)" for seat in one[2:])


def round_rules(rules: Rules, one: RoundKey) -> Rules:
    return size.one_round(dataclasses.replace(rules, dice=one[:2], calza_after_loss=False))


def is_win_or_lose(rules: Rules, one: RoundKey) -> bool:
    """Returns whether only the winner of a round matters, so that it can be solved on its own."""
    if rules.one_round:
        return True
    return not rules.effective.calza_after_loss and len(set(_outcomes(rules, one).values())) == 2


def duel(rules: Rules, one: RoundKey, seat: int, later: Callable[[RoundKey, int], float]) -> Duel:
    """Returns a round with the hero in `seat`.

    `later(round, seat)` gives the hero's value of a later round, in which the hero has that seat.
    """
    payoffs = np.zeros((2, 2, 2))
    for call, outcome in _outcomes(rules, one).items():
        if isinstance(outcome, int):
            payoffs[call] = 1 if outcome == seat else -1
        else:
            payoffs[call] = later(outcome[0], seat ^ outcome[1])
    return Duel(round_rules(rules, one), Stakes(payoffs, _may_call_exact(rules, one)), seat)


def single_round_duel(rules: Rules, one: RoundKey, seat: int) -> Duel:
    """Returns a round with the hero in `seat`, played on its own for a payoff of 1 or -1."""
    return duel(dataclasses.replace(rules, one_round=True), one, seat, lambda *later: 0.0)


def coin_flip_value(rules: Rules, one: RoundKey) -> float:
    """Returns the opener's payoff if a coin decided every round."""
    lives, their_lives = one[:2] if rules.drops == "loser" else one[1::-1]
    tosses = lives + their_lives - 1
    return 2 * sum(math.comb(tosses, lost) for lost in range(lives)) / 2**tosses - 1


def has_cycles(rules: Rules) -> bool:
    """Returns whether a round can come up again."""
    return _returns_dice(rules) and rules.drops == "loser"


def certify(rules: Rules, books: Mapping[RoundKey, Books]) -> dict[RoundKey, Guarantees]:
    """Returns the books' guaranteed payoffs from each round onward, by backward induction.

    A round counts as lost until it has been evaluated. Calza leads back to earlier rounds, so with
    calza the pass over the rounds is repeated. The values then rise toward the true guarantees, and
    are valid lower bounds after every pass.
    """
    sure: dict[tuple[RoundKey, int], float] = {}
    for _ in range(MAX_CERTIFY_PASSES if has_cycles(rules) else 1):
        before = dict(sure)
        for one, seat in itertools.product(sorted(books, key=sort_key), (0, 1)):
            played = duel(rules, one, seat, lambda *later: sure.get(later, -1.0))
            sure[one, seat] = certificate.guarantee(played, books[one][seat])
        if all(sure[key] - before.get(key, -1.0) < CERTIFY_TOLERANCE for key in sure):
            break
    return {one: (sure[one, 0], sure[one, 1]) for one in books}


def _returns_dice(rules: Rules) -> bool:
    return rules.exact == "calza" and not rules.one_round


def _starting_dice(rules: Rules, one: RoundKey) -> tuple[int, ...]:
    """Returns the dice with which a round's opener and the other player began the game."""
    if len(one) == 2:
        return (max(rules.dice),) * 2
    return rules.dice[::-1] if one[2] else rules.dice


def _may_call_exact(rules: Rules, one: RoundKey) -> tuple[bool, bool]:
    barred = rules.effective.calza_after_loss & np.equal(one[:2], _starting_dice(rules, one))
    opener, other = (~barred & (rules.exact != "none")).tolist()
    return opener, other


def _outcomes(rules: Rules, one: RoundKey) -> dict[tuple[int, int, int], Outcome]:
    """Returns the outcome of each call, keyed by (caller's seat, is exact, is right)."""
    seated = dataclasses.replace(rules, dice=_starting_dice(rules, one))
    may_call_exact, openers_seat = _may_call_exact(rules, one), (*one, 0)[2]
    found: dict[tuple[int, int, int], Outcome] = {}
    for caller, exact, right in itertools.product((0, 1), repeat=3):
        is_exact = np.bool_(exact and may_call_exact[caller])
        made = calls.Call(caller, 1 - caller, is_exact, np.bool_(right))
        left = list(map(int, calls.settle(seated, one[:2], made, np)))
        opener = int(calls.next_opener(seated, left, 0, made, np))
        winner = int(calls.winner(seated, left, opener, made, np))
        following = round_key(rules, left[opener], left[1 - opener], openers_seat ^ opener)
        found[caller, exact, right] = winner if winner >= 0 else (following, opener)
    return found
