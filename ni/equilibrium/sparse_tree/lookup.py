"""Stores many books as flat arrays, in which compiled code finds a decision by binary search."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ni.equilibrium.sparse_tree.book import TOTAL_PARTS, Books
from ni.equilibrium.sparse_tree.duel import MAX_DICE, is_proved_wrong
from ni.equilibrium.sparse_tree.rounds import RoundKey, round_rules
from ni.equilibrium.sparse_tree.tree import LOW_OPENING
from ni.game import engine
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference.hands import padded_hands


class BookArrays(NamedTuple):
    """K books, with actions numbered as in the whole game. Each book starts with a dummy move.

    Attributes:
        book: [dice, dice, 2, 2] A book's index, or -1 if there is none. The axes are the opener's
            dice, the other player's dice, the opener's seat in the game, and the player's seat in
            the round.
        root: [K] Each book's dummy move, which is the parent of its first decisions.
        low: [K, B] The opening bids that each book answers from one shared decision.
        decisions: The `_key` of each decision's parent and the bid that it faces, sorted.
        moves: The `_key` of each move's decision and its action, sorted.
        rows: The index in `parts` at which each move's probabilities start.
        parts: The probabilities, by hand, in units of 1 / TOTAL_PARTS.
        hands: [dice, H, F] The hands of each size, in the order that `parts` uses.
    """

    book: engine.Tensor
    root: engine.Tensor
    low: engine.Tensor
    decisions: engine.Tensor
    moves: engine.Tensor
    rows: engine.Tensor
    parts: engine.Tensor
    hands: engine.Tensor


def flatten_books(rules: Rules, books: Mapping[RoundKey, Books]) -> BookArrays:
    book_index = np.full((max(*rules.dice, MAX_DICE) + 1,) * 2 + (2, 2), -1, np.int32)
    roots: list[int] = []
    lows, decisions, moves, rows, parts = [], [], [], [], []
    first_decision = first_move = first_part = 0
    for dice, pair in books.items():
        round_ladder = ladder(round_rules(rules, dice))
        bids = ladder(rules).action[round_ladder.quantity - 1, round_ladder.face]
        # The two negative actions index from the end, and stay as they are.
        action = np.append(bids, [rules.liar_action, rules.exact_action, LOW_OPENING, NO_BID])
        for seat, book in enumerate(pair):
            book_index[*dice][..., seat] = len(roots)
            roots.append(first_move)
            lows.append(np.isin(np.arange(rules.num_bids), bids[book.low]))
            decisions.append(_key(rules, first_move + 1 + book.parent, action[book.faced]))
            keys = _key(rules, first_decision + book.decision, action[book.action])
            moves.append(np.append(_key(rules, first_decision, LOW_OPENING), keys))
            starts = first_part + book.parts.shape[1] * np.arange(len(book.action))
            rows.append(np.append(0, starts))
            parts.append(book.parts.ravel())
            first_decision += len(book.parent)
            first_move += len(book.action) + 1
            first_part += book.parts.size

    hands = padded_hands(max(map(max, books)), rules.faces)[0].astype(np.int8)
    indices = (np.concatenate(column).astype(np.int32) for column in (decisions, moves, rows))
    by_book = book_index, np.array(roots, np.int32), np.array(lows)
    return BookArrays._make([*by_book, *indices, np.concatenate(parts), hands])


def policy(rules: Rules, arrays: BookArrays, observation: Observation) -> Array:
    """Returns the action probabilities [A] from the round's book, or zeros if there is no book."""
    arrays = BookArrays(*map(jnp.asarray, arrays))
    is_bid_made, own_dice = observation.bidders >= 0, observation.dice[observation.seat]
    turns, seat = jnp.divmod(is_bid_made.sum(), 2)
    opponent_dice = observation.dice.sum() - own_dice
    dice = jnp.where(seat, opponent_dice, own_dice), jnp.where(seat, own_dice, opponent_dice)
    book = arrays.book[*dice, (observation.seat + seat) % 2, seat]

    def next_bid(after: Array | int) -> Array:
        return jnp.argmax(is_bid_made & (np.arange(rules.num_bids) > after)).astype(jnp.int32)

    def next_decision(_: Array, at: tuple[Array, Array]) -> tuple[Array, Array]:
        decision, faced = at
        raised = next_bid(faced)
        move, faced = _find(arrays.moves, _key(rules, decision, raised)), next_bid(raised)
        return _find(arrays.decisions, _key(rules, move, faced)), faced

    opening = jnp.where(seat, next_bid(NO_BID), NO_BID)
    stored_opening = jnp.where((seat == 1) & arrays.low[book, opening], LOW_OPENING, opening)
    first = _find(arrays.decisions, _key(rules, arrays.root[book], stored_opening))
    decision, _ = lax.fori_loop(0, turns, next_decision, (first, opening))

    moves = _find(arrays.moves, _key(rules, decision, np.arange(rules.num_actions)))
    hand = jnp.all(observation.hand == arrays.hands[own_dice], 1).argmax()
    is_listed = (moves >= 0) & observation.legal_action_mask
    parts = jnp.where(is_listed, arrays.parts[arrays.rows[moves] + hand], 0).astype(jnp.int32)
    parts += (TOTAL_PARTS - parts.sum()) * (np.arange(rules.num_actions) == rules.liar_action)
    chances = parts.astype(jnp.float32) / TOTAL_PARTS
    applies = (book >= 0) & (jnp.sum(observation.dice > 0) == 2)
    return jnp.where(applies, _without_hopeless_calls(rules, chances, observation), 0)


def _without_hopeless_calls(rules: Rules, chances: Array, observation: Observation) -> Array:
    """Replaces a call that the hand proves wrong by the raise that needs the fewest other dice."""
    bids, actions = ladder(rules), np.arange(rules.num_actions)
    held = engine.own_matching_dice(rules, observation)[bids.face]
    unseen = observation.dice.sum() - observation.dice[observation.seat]
    quantity, bid = jnp.asarray(bids.quantity), observation.bid
    wrong = is_proved_wrong(actions == rules.exact_action, held[bid], unseen, quantity[bid])
    raises = observation.legal_action_mask[: rules.num_bids]
    hopeless_chances = chances * (wrong & (actions >= rules.num_bids) & raises.any())
    safest = jnp.argmin(jnp.where(raises, jnp.maximum(quantity - held, 0), rules.num_bids))
    return chances - hopeless_chances + hopeless_chances.sum() * (actions == safest)


def _key(rules: Rules, index: engine.Tensor, action: engine.Tensor) -> engine.Tensor:
    """Returns a key that sorts by `index`, then by `action`. The index -1 matches no entry."""
    return index * (rules.num_actions - LOW_OPENING) + action - LOW_OPENING


def _find(keys: Array, wanted: Array) -> Array:
    position = jnp.searchsorted(keys, wanted).astype(jnp.int32)
    return jnp.where(keys[jnp.minimum(position, len(keys) - 1)] == wanted, position, -1)
