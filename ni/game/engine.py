"""Liar's Dice as pure functions of arrays, written for one game; callers add `vmap`.

Shapes use P for players, F for faces, B for bids and A for actions. A hand is a count per face.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_index
from ni.game import calls, svg
from ni.game.calls import Tensor
from ni.game.ladder import ladder, wild_face
from ni.game.rules import Rules, differences

NO_BID = -1

jax.tree_util.register_static(Rules)


class State(NamedTuple):
    """A whole game, hidden dice included.

    Attributes:
        current_player: []
        legal_action_mask: [A] all false once the game is over
        rewards: [P] paid by the last step
        terminated: []
        illegal: [] whether current_player ended the game with an illegal action
        winner: [] -1 until a player has won
        dice: [P] 0 for a player who is out
        hands: [P, F]
        bid: [] the standing bid, or -1 before the opening
        bidder: [] who made it, or -1
        bidders: [B] who made each bid of this round, or -1
        opener: []
        palifico: [] whether this round is a palifico round
        had_one_die: [P]
        round: [] from 0
        key: [] round r is rolled from fold_in(key, r)
        claim: [2] the standing bid's quantity and face from 1, or zeros
        rules: those of the game. They are a static part of the pytree, and not an array.
    """

    current_player: Array
    legal_action_mask: Array
    rewards: Array
    terminated: Array
    illegal: Array
    winner: Array
    dice: Array
    hands: Array
    bid: Array
    bidder: Array
    bidders: Array
    opener: Array
    palifico: Array
    had_one_die: Array
    round: Array
    key: Array
    claim: Array
    rules: Rules | None = None

    def _repr_svg_(self) -> str | None:
        return svg.draw(self)


class Observation(NamedTuple):
    """What one seat sees: its own hand and the public table. Fields are as in `State`.

    Attributes:
        seat: []
        hand: [F]
        current_player: []
        legal_action_mask: [A] of current_player
        dice: [P]
        bid: []
        bidder: []
        bidders: [B]
        palifico: []
    """

    seat: Array
    hand: Array
    current_player: Array
    legal_action_mask: Array
    dice: Array
    bid: Array
    bidder: Array
    bidders: Array
    palifico: Array


_Bidding = TypeVar("_Bidding", State, Observation)


def init(rules: Rules, key: Array, opener: ArrayLike = 0) -> State:
    """Rolls the first round. An opener who is not a seat gives a finished, illegal game.

    Args:
        rules: The rules.
        key: The key from which all the dice of this game are rolled.
        opener: [] The seat that bids first.
    """
    dice = jnp.asarray(rules.dice, jnp.int32)
    opener = _as_seat(opener)
    seated = (opener >= 0) & (opener < rules.players)
    no, none = jnp.bool_(False), jnp.int32(NO_BID)
    state = State(
        current_player=opener,
        legal_action_mask=no,
        rewards=jnp.zeros(rules.players, jnp.float32),
        terminated=~seated,
        illegal=~seated,
        winner=none,
        dice=dice,
        hands=roll(rules, jax.random.fold_in(key, 0), dice),
        bid=none,
        bidder=none,
        bidders=jnp.full(rules.num_bids, -1, jnp.int8),
        opener=opener,
        palifico=no,
        had_one_die=dice == 1,
        round=jnp.int32(0),
        key=key,
        claim=jnp.zeros(2, jnp.int32),
        rules=rules,
    )
    return state._replace(legal_action_mask=legal_actions(rules, state) & seated)


def step(rules: Rules, state: State, action: ArrayLike) -> State:
    """Plays one action. A call settles the round and rolls the next.

    An illegal action sets `illegal` and ends the game, at a reward of -1 to its player. A finished
    game stays as it is, with zero rewards.

    Args:
        rules: The rules.
        state: The `State` of one game.
        action: [] A bid, by its place from 0 in `bid_ladder`; or `rules.liar_action`; or
            `rules.exact_action`.
    """
    check_rules(rules, state)
    action = as_index(action)
    legal = _allowed(rules, state, action)
    moved = pytrees.where(
        action < rules.num_bids, _raise(rules, state, action), _call(rules, state, action)
    )
    forfeit = state._replace(
        rewards=-_zero_sum(rules, state.current_player),
        terminated=jnp.bool_(True),
        illegal=jnp.bool_(True),
    )
    absorbed = state._replace(rewards=jnp.zeros_like(state.rewards))
    after = pytrees.where(state.terminated, absorbed, pytrees.where(legal, moved, forfeit))
    mask = legal_actions(rules, after) & ~after.terminated
    return after._replace(legal_action_mask=mask, claim=claim_of(rules, after.bid))


def claim_of(rules: Rules, bid: Array) -> Array:
    """Returns a bid's quantity and its face from 1 [2], or zeros before the opening."""
    claims = np.stack([ladder(rules).quantity, ladder(rules).face + 1], 1)
    return jnp.asarray(claims)[bid] * (bid != NO_BID)


def check_rules(rules: Rules, state: State) -> None:
    """Refuses a state from another game, in which the same numbers may mean other bids."""
    if state.rules is not None and state.rules != rules:
        raise InputError(f"the state is from other rules: {differences(state.rules, rules)}")


def observe(state: State, seat: ArrayLike) -> Observation:
    """Returns what `seat` may know. A number that is not a seat sees an empty hand.

    Args:
        state: The `State` of one game.
        seat: [] The seat, from 0.
    """
    seat = _as_seat(seat)
    own = jnp.arange(len(state.dice)) == seat
    return Observation(
        seat=seat,
        hand=jnp.sum(state.hands * own[:, None], axis=0),
        current_player=state.current_player,
        legal_action_mask=state.legal_action_mask,
        dice=state.dice,
        bid=state.bid,
        bidder=state.bidder,
        bidders=state.bidders,
        palifico=state.palifico,
    )


def opening_observation(
    rules: Rules, seat: Array, hand: Array, dice: Array, opener: Array, palifico: Array
) -> Observation:
    """Returns what `seat` sees at the start of a round, for a caller who has no `State`."""
    none, bidders = jnp.int32(NO_BID), jnp.full(rules.num_bids, -1, jnp.int8)
    return to_move(
        rules, Observation(seat, hand, none, none, dice, none, none, bidders, palifico), opener
    )


def after_bid(rules: Rules, observation: Observation, bid: Array) -> Observation:
    """Returns what the same seat sees once the player to move has made `bid`."""
    after = _raise(rules, observation, bid)
    return to_move(rules, after, after.current_player)


def to_move(rules: Rules, observation: Observation, player: Tensor) -> Observation:
    """Returns the same table with `player` to move."""
    observation = observation._replace(current_player=player)
    return observation._replace(legal_action_mask=legal_actions(rules, observation))


def roll(rules: Rules, key: Array, dice: Array) -> Array:
    """Returns fair hands [P, F] for the given dice counts [P]."""
    most = max(rules.dice)
    # The remainder of 32 bits favours a face by under 2e-9, and takes half the bits of randint.
    shown = jax.random.bits(key, (rules.players, most)) % rules.faces
    held = jnp.arange(most) < dice[:, None]
    shows = shown[..., None] == jnp.arange(rules.faces, dtype=shown.dtype)
    return jnp.sum(shows & held[..., None], axis=1, dtype=jnp.int32)


def matches(rules: Rules, hands: Tensor, wilds_off: Tensor) -> Tensor:
    """Returns how many dice of each hand [..., F] count toward each face, wilds included."""
    wild = wild_face(rules)
    if wild is None:
        return hands
    helped = (np.arange(rules.faces) != wild) * (1 - wilds_off)
    return hands + hands[..., wild, None] * helped


def wilds_off(rules: Rules, table: State | Observation) -> Array:
    """Returns whether the wild face counts for itself alone in this round."""
    if rules.effective.wild_bids:
        return table.palifico
    return table.palifico | ((table.bidders >= 0) & ladder(rules).on_wild).any()


def face_locked(rules: Rules, table: State | Observation, player: Tensor) -> Array:
    """Returns whether `player` must keep to the standing face."""
    if rules.effective.palifico_switch:
        return table.palifico & (_indexable(table.dice, player)[player] != 1)
    return table.palifico


def may_call_exact(rules: Rules, table: State | Observation, player: Tensor) -> Array:
    allowed = ~table.palifico & (rules.exact != "none")
    if rules.effective.calza_after_loss:
        return allowed & _indexable(table.dice < np.array(rules.dice), player)[player]
    return allowed


def legal_actions(rules: Rules, table: State | Observation) -> Array:
    """Returns the mask [A] of the player to move. A table of NumPy arrays gets one of NumPy's."""
    return _allowed(rules, table, np.arange(rules.num_actions))


def shares(rules: Rules, dice: Array, power: Array) -> Array:
    """Returns each player's part [P] of the table's `power` [P], which rises with its dice.

    Where the winner drops, it is the part of the inverse, and all of it for one with no dice.
    """
    if rules.drops == "winner":
        power = jnp.where(jnp.any(dice == 0), dice == 0, 1 / jnp.where(dice > 0, power, 1))
    else:
        power = jnp.where(dice > 0, power, 0)
    return power / power.sum()


def round_rewards(rules: Rules, before: State, after: State) -> Array:
    """Returns the change [P] in each player's share of the dice over one step.

    A forfeit, and a game of one round, pay what `step` does.
    """
    old, new = (shares(rules, state.dice, state.dice) for state in (before, after))
    gain = (new - old) * jnp.any(after.dice != before.dice)
    return jnp.where(after.illegal | rules.one_round, after.rewards, gain)


def longest_game(rules: Rules) -> int:
    """Returns a bound on a game's moves. Calza has none, so there it is a limit."""
    bound = sum(rules.dice) * (rules.num_bids + 1)
    return max(4 * bound, 10_000) if rules.exact == "calza" else bound


def _allowed(rules: Rules, table: State | Observation, action: Tensor) -> Array:
    """Judges any shape of `action`. `step` asks about one, so a loop need not carry the mask."""
    quantity, face, on_wild = (_at(column, action) for column in ladder(rules)[:3])
    bid, player, opening = table.bid, table.current_player, table.bid == NO_BID
    raises = (action > bid) & (action < rules.num_bids) & (quantity <= table.dice.sum())
    if not rules.effective.wild_opening:
        raises &= ~(opening & ~table.palifico & on_wild)
    if not rules.effective.wild_bids:
        raises &= opening | wilds_off(rules, table) | ~on_wild
    if rules.palifico:
        raises &= (
            opening | ~face_locked(rules, table, player) | (face == _at(ladder(rules).face, bid))
        )
    exact = (action == rules.exact_action) & may_call_exact(rules, table, player)
    return raises | ~opening & ((action == rules.liar_action) | exact)


def _as_seat(seat: ArrayLike) -> Array:
    return as_index(seat) if jnp.issubdtype(jnp.result_type(seat), jnp.integer) else jnp.int32(seat)


def _at(column: np.ndarray, bid: Tensor) -> Tensor:
    return _indexable(column, bid).take(bid, mode="clip")


def _indexable(values: Tensor, index: Tensor) -> Tensor:
    """Leaves `values` to NumPy unless the index is JAX's, so that the host compiles nothing."""
    return jnp.asarray(values) if isinstance(index, Array) else values


def _raise(rules: Rules, state: _Bidding, bid: Array) -> _Bidding:
    player = state.current_player
    return state._replace(
        current_player=calls.next_in(state.dice, player + 1),
        bid=bid,
        bidder=player,
        bidders=jnp.where(jnp.arange(rules.num_bids) == bid, player.astype("i1"), state.bidders),
    )


def _call(rules: Rules, state: State, action: Array) -> State:
    bids = ladder(rules)
    caller, exact = state.current_player, action == rules.exact_action
    shown = matches(rules, state.hands.sum(0), wilds_off(rules, state))
    face, quantity = (jnp.asarray(column)[state.bid] for column in (bids.face, bids.quantity))
    call = calls.Call(caller, state.bidder, exact, calls.is_right(exact, shown[face], quantity))
    dice = calls.settle(rules, state.dice, call)
    opener = calls.next_opener(rules, dice, state.opener, call)
    winner = calls.winner(rules, dice, opener, call)
    if rules.one_round:
        loser = jnp.where(call.right, state.bidder, caller)
        rewards = jax.nn.one_hot(winner, rules.players) - jax.nn.one_hot(loser, rules.players)
        return state._replace(
            dice=dice, winner=winner, rewards=rewards.astype("f4"), terminated=jnp.bool_(True)
        )

    return state._replace(
        current_player=opener,
        rewards=_zero_sum(rules, winner) * (winner >= 0),
        terminated=winner >= 0,
        winner=winner,
        dice=dice,
        hands=roll(rules, jax.random.fold_in(state.key, state.round + 1), dice),
        bid=jnp.int32(NO_BID),
        bidder=jnp.int32(-1),
        bidders=jnp.full_like(state.bidders, -1),
        opener=opener,
        palifico=calls.starts_palifico(rules, dice, state.had_one_die),
        had_one_die=state.had_one_die | (dice == 1),
        round=state.round + 1,
    )


def _zero_sum(rules: Rules, player: Array) -> Array:
    """Pays 1 to `player`, at the equal expense of the others."""
    share = np.float32(-1 / (rules.players - 1))
    return jnp.where(jnp.arange(rules.players) == player, np.float32(1), share)
