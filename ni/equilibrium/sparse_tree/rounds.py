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
    """Returns a two-player game that has every round that the last two players could play."""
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


def all_rounds(rules: Rules, max_dice: int) -> list[RoundKey]:
    """Returns the possible two-player rounds with at most `max_dice` in total, smallest first."""
    keys = set()
    for seat, other in itertools.permutations(range(rules.players), 2):
        start = rules.dice[seat], rules.dice[other]
        pairs = [start] if rules.one_round else [(a + 1, b + 1) for a, b in np.ndindex(start)]
        keys |= {round_key(rules, a, b, seat) for a, b in pairs if a + b <= max_dice}
    return sorted(keys, key=sort_key)


def sort_key(key: RoundKey) -> tuple[int, RoundKey]:
    """Returns a sort key that puts a round after every round it can lead to, except by calza."""
    return key[0] + key[1], key


def in_words(key: RoundKey) -> str:
    return f"{key[0]} v {key[1]}" + "".join(f" (seat {seat} opens)" for seat in key[2:])


def round_rules(rules: Rules, key: RoundKey) -> Rules:
    return size.one_round(dataclasses.replace(rules, dice=key[:2], calza_after_loss=False))


def is_win_or_lose(rules: Rules, key: RoundKey) -> bool:
    """Returns whether only the winner of a round matters, so that it can be solved on its own."""
    if rules.one_round:
        return True
    return not rules.effective.calza_after_loss and len(set(_outcomes(rules, key).values())) == 2


def duel(
    rules: Rules, key: RoundKey, seat: int, later_value: Callable[[RoundKey, int], float]
) -> Duel:
    """Returns a round with the hero in `seat`.

    `later_value(key, seat)` gives the hero's value of a later round, in which it has that seat.
    """
    payoffs = np.zeros((2, 2, 2))
    for call, outcome in _outcomes(rules, key).items():
        if isinstance(outcome, int):
            payoffs[call] = 1 if outcome == seat else -1
        else:
            payoffs[call] = later_value(outcome[0], seat ^ outcome[1])
    return Duel(round_rules(rules, key), Stakes(payoffs, _may_call_exact(rules, key)), seat)


def single_round_duel(rules: Rules, key: RoundKey, seat: int) -> Duel:
    """Returns a round with the hero in `seat`, played on its own for a payoff of 1 or -1."""
    return duel(dataclasses.replace(rules, one_round=True), key, seat, lambda *later: 0.0)


def coin_flip_value(rules: Rules, key: RoundKey) -> float:
    """Returns the opener's expected payoff if a fair coin decided every round."""
    lives, their_lives = key[:2] if rules.drops == "loser" else key[1::-1]
    tosses = lives + their_lives - 1
    return 2 * sum(math.comb(tosses, lost) for lost in range(lives)) / 2**tosses - 1


def has_cycles(rules: Rules) -> bool:
    """Returns whether a round can occur more than once in a game."""
    return _returns_dice(rules) and rules.drops == "loser"


def certify(rules: Rules, books: Mapping[RoundKey, Books]) -> dict[RoundKey, Guarantees]:
    """Returns the books' guaranteed payoffs from each round onward, by backward induction.

    A round counts as lost until it has been evaluated. Calza leads back to earlier rounds, so with
    calza the pass over the rounds is repeated. The values then rise toward the true guarantees, and
    are valid lower bounds after every pass.
    """
    guarantees: dict[tuple[RoundKey, int], float] = {}
    for _ in range(MAX_CERTIFY_PASSES if has_cycles(rules) else 1):
        before = dict(guarantees)
        for key, seat in itertools.product(sorted(books, key=sort_key), (0, 1)):
            round_duel = duel(rules, key, seat, lambda *later: guarantees.get(later, -1.0))
            guarantees[key, seat] = certificate.guarantee(round_duel, books[key][seat])
        if all(
            guarantees[entry] - before.get(entry, -1.0) < CERTIFY_TOLERANCE for entry in guarantees
        ):
            break
    return {key: (guarantees[key, 0], guarantees[key, 1]) for key in books}


def _returns_dice(rules: Rules) -> bool:
    return rules.exact == "calza" and not rules.one_round


def _starting_dice(rules: Rules, key: RoundKey) -> tuple[int, ...]:
    """Returns the dice with which a round's opener and the other player began the game."""
    if len(key) == 2:
        return (max(rules.dice),) * 2
    return rules.dice[::-1] if key[2] else rules.dice


def _may_call_exact(rules: Rules, key: RoundKey) -> tuple[bool, bool]:
    barred = rules.effective.calza_after_loss & np.equal(key[:2], _starting_dice(rules, key))
    opener, other = (~barred & (rules.exact != "none")).tolist()
    return opener, other


def _outcomes(rules: Rules, key: RoundKey) -> dict[tuple[int, int, int], Outcome]:
    """Returns the outcome of each call, keyed by (caller's seat, is exact, is right)."""
    seated = dataclasses.replace(rules, dice=_starting_dice(rules, key))
    may_call_exact, openers_seat = _may_call_exact(rules, key), (*key, 0)[2]
    outcomes: dict[tuple[int, int, int], Outcome] = {}
    for caller, exact, right in itertools.product((0, 1), repeat=3):
        is_exact = np.bool_(exact and may_call_exact[caller])
        call = calls.Call(caller, 1 - caller, is_exact, np.bool_(right))
        dice_left = list(map(int, calls.settle(seated, key[:2], call, np)))
        opener = int(calls.next_opener(seated, dice_left, 0, call, np))
        winner = int(calls.winner(seated, dice_left, opener, call, np))
        next_round = round_key(
            rules, dice_left[opener], dice_left[1 - opener], openers_seat ^ opener
        )
        outcomes[caller, exact, right] = winner if winner >= 0 else (next_round, opener)
    return outcomes
