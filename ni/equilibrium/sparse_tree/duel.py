"""A duel is one round as seen from the hero's seat. This module holds its constant tables.

In shapes, H is the hero's hands, V the villain's hands, F the faces, B the bids, and C the possible
counts of dice that match a face. A first axis of size 2 says whether the opening bid has turned the
wilds off.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from bluffbox_common.errors import InputError
from ni.game import calls, engine, notation
from ni.game.engine import NO_BID
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.game.table import PublicTable
from ni.inference.hands import enumerate_hands

HERO, VILLAIN = 0, 1
LIAR, EXACT = 0, 1
MAX_DICE = 6  # per player, in a round that is to be solved


class Stakes(NamedTuple):
    """The payoffs of the ways in which a round can end.

    Attributes:
        payoffs: [caller's seat, liar or exact, wrong or right] The hero's payoff.
        may_call_exact: Whether each seat may make the exact call. If a seat may not, its entries
            for that call equal those for liar.
    """

    payoffs: np.ndarray
    may_call_exact: tuple[bool, bool]


@dataclasses.dataclass(frozen=True, eq=False)
class Duel:
    """One round, with the hero in `seat`. `rules.dice` lists the opener's dice first."""

    rules: Rules
    stakes: Stakes
    seat: int  # the hero's

    def __post_init__(self) -> None:
        check_rules(self.rules)

    @property
    def possible_counts(self) -> np.ndarray:
        return np.arange(max(self.rules.dice) + 1)

    def seat_of(self, player: int) -> int:
        return self.seat ^ player

    def may_call_exact(self, player: int) -> bool:
        return self.stakes.may_call_exact[self.seat_of(player)]

    def hands(self, player: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns a player's hands [H or V, F], and the probability of each."""
        return enumerate_hands(self.rules.dice[self.seat_of(player)], self.rules.faces)

    @functools.cached_property
    def matches(self) -> list[np.ndarray]:
        """For each player, the number of dice [2, F, H or V] in each hand that match each face."""
        return [
            np.stack(
                [engine.matching_dice(self.rules, self.hands(player)[0], off).T for off in (0, 1)]
            )
            for player in (HERO, VILLAIN)
        ]

    @functools.cached_property
    def _indicators(self) -> np.ndarray:
        kinds = 1 if self.rules.effective.wild_bids else 2
        matches = np.moveaxis(self.matches[HERO][:kinds], 2, 0)
        return (matches[..., None] == self.possible_counts).astype(float)

    def reach_by_count(self, reach: np.ndarray, wilds_off: np.ndarray) -> np.ndarray:
        """Sums the hero's `reach` [N, H] by its count of dice matching each face: [N, F, C]."""
        summed = np.tensordot(reach, self._indicators, 1)
        return summed[np.arange(len(reach)), wilds_off.astype(int)]

    @functools.cached_property
    def payoffs(self) -> np.ndarray:
        """The hero's payoff [caller, call, quantity, C, C], by its own count and the villain's.

        A call that the hero's own hand proves wrong gets the lowest payoff of any outcome. So a
        guarantee also holds for a player who raises there instead.
        """
        hero_count, villain_count = self.possible_counts[:, None], self.possible_counts
        quantity = np.arange(sum(self.rules.dice) + 1)[:, None, None]
        is_exact = np.array([False, True])[:, None, None, None]
        right = calls.is_right(is_exact, hero_count + villain_count, quantity, np)
        to_hero = self.stakes.payoffs
        by_caller = to_hero[[self.seat_of(HERO), self.seat_of(VILLAIN)], :, :, None, None, None]
        payoffs = np.where(right, by_caller[:, :, 1], by_caller[:, :, 0])
        unseen = self.rules.dice[self.seat_of(VILLAIN)]
        proved_wrong = is_proved_wrong(is_exact, hero_count, unseen, quantity)
        payoffs[HERO] = np.where(proved_wrong, to_hero.min(), payoffs[HERO])
        return payoffs

    def call_payoffs(
        self, caller: int, call: int, reach: np.ndarray, wilds_off: np.ndarray, bid: np.ndarray
    ) -> np.ndarray:
        """Returns the hero's payoff [N, V] for a call on each `bid` [N].

        `reach` [N, C] is the hero's reach probability, by its count of dice that match the bid's
        face.
        """
        quantity, face = ladder(self.rules).quantity[bid], ladder(self.rules).face[bid]
        by_count = np.einsum("nc,ncd->nd", reach, self.payoffs[caller, call, quantity])
        return np.take_along_axis(by_count, self.matches[VILLAIN][wilds_off.astype(int), face], 1)


def check_size(rules: Rules) -> None:
    if rules.players != 2:
        raise InputError(f"this needs a game of two players, but the rules have {rules.players}")
    if max(rules.dice) > MAX_DICE:
        raise InputError(f"the solver supports up to {MAX_DICE} dice each, not {max(rules.dice)}")
    check_rules(rules)


def check_rules(rules: Rules) -> None:
    if rules.effective.wild_ends:  # In a sparse tree, only the opening can turn the wilds off.
        raise InputError(
            "with wild_ends, only a single round that fits on a full tree can be solved: about "
            "three dice in total"
        )


def is_proved_wrong(
    exact: calls.Tensor, held: calls.Tensor, unseen: calls.Tensor, quantity: calls.Tensor
) -> calls.Tensor:
    """Returns whether a caller who holds `held` matching dice knows that the call is wrong."""
    return (held > quantity) | (~exact & (held == quantity)) | (exact & (held + unseen < quantity))


@functools.cache
def legal_raises(rules: Rules) -> np.ndarray:
    """Returns a mask [2, B + 1, B] of the legal raises on each bid. Row B has the openings."""
    start = PublicTable.before_game(rules).new_round(rules.dice, opener=0)
    moves = [notation.to_move(bid, rules) for bid in range(rules.num_bids)]
    legal = np.zeros((2, rules.num_bids + 1, rules.num_bids), bool)
    for wilds_off, opening in enumerate((np.argmin, np.argmax)):
        first = 0, moves[opening(turns_wilds_off(rules))]
        for bid, move in enumerate(moves):
            table = start.with_moves([first, (1, move)])
            legal[wilds_off, bid] = table.observation(0).legal_action_mask[: rules.num_bids]
    legal[:, NO_BID] = start.observation(0).legal_action_mask[: rules.num_bids]
    return legal


def turns_wilds_off(rules: Rules) -> np.ndarray:
    """Returns a mask [B] of the bids that turn the wilds off when they open a round."""
    return ladder(rules).on_wild & (not rules.effective.wild_bids)
