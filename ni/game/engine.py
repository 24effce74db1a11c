"""Liar's Dice as pure functions of arrays, written for one game; callers add `vmap`.

Shapes use P for players, F for faces, B for bids and A for actions. A hand is a count per face. The
standing bid is the latest bid of the round, which the player to move must raise or call. A
parameter named `table` is a `State` or an `Observation`: the function reads only public fields.

`layout` packs a state into 32-bit words, and `calls` computes the outcome of a call.
"""

import dataclasses
from typing import ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees, streams
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import as_index
from bluffbox_common.states import as_array, from_words, to_words, unpacked, vmap_over_games
from ni.game import calls, layout, svg, text
from ni.game.calls import BySeat, Tensor
from ni.game.ladder import ladder, wild_face
from ni.game.rules import Rules, describe_differences

NO_BID = -1

jax.tree_util.register_static(Rules)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class State(layout.Layout):
    """The full state of one game, hidden dice included. `init` and `deal` create it.

    Its pytree leaves are a few packed integers, and the fields below are unpacked when you read
    them. `replace` can set any field except `legal_action_mask`, `rewards` and `claim`, which are
    computed from the others.

    Attributes:
        current_player: [] The seat of the player to move, from 0.
        legal_action_mask: [A] That player's legal actions. It is all false once the game is over.
        rewards: [P] Each seat's reward from the last step.
        terminated: [] Whether the game is over.
        illegal: [] Whether `current_player` ended the game with an illegal action.
        winner: [] The seat that has won, or -1.
        dice: [P] Each seat's number of dice. It is 0 for a player who is out.
        hands: [P, F] How many of each seat's dice show each face.
        bid: [] The action of the standing bid, which is the latest bid of this round. It is -1
            before the first bid.
        bidder: [] The seat that made the standing bid, or -1.
        bidders: [B] For each bid, the seat that made it in this round, or -1.
        opener: [] The seat that bids first in this round.
        palifico: [] Whether this is a palifico round, as `Rules` defines it.
        had_one_die: [P] Whether each player has had exactly one die at some time in this game.
        round: [] The number of this round, from 0.
        key: [] The random key from which the dice of every round are rolled.
        claim: [2] The standing bid as a quantity and a face, with faces counted from 1. Both are 0
            before the first bid.
        rules: The game's `Rules`. They are static data of the pytree, and not a leaf.
    """

    FIELDS: ClassVar = (
        *("current_player", "legal_action_mask", "rewards", "terminated", "illegal", "winner"),
        *("dice", "hands", "bid", "bidder", "bidders", "opener", "palifico", "had_one_die"),
        *("round", "key", "claim"),
    )
    DERIVED: ClassVar = "legal_action_mask", "rewards", "claim"

    @unpacked
    def legal_action_mask(self) -> Array:
        return vmap_over_games(
            lambda state: legal_actions(self.rules, state) & ~state.terminated, self
        )

    @unpacked
    def rewards(self) -> Array:
        return vmap_over_games(_rewards, self)

    @unpacked
    def claim(self) -> Array:
        claims = np.stack([ladder(self.rules).quantity, ladder(self.rules).face + 1], 1)
        return jnp.asarray(np.pad(claims, ((1, 0), (0, 0))))[self.bid + 1]

    def _svg_of_one(self) -> str:
        return svg.draw(self)

    def _text_of_one(self) -> str:
        return text.table(self)


class Observation(NamedTuple):
    """What one seat sees: its own hand and the public information. `observe` returns it.

    Attributes:
        seat: [] The observer's seat.
        hand: [F] How many of the observer's dice show each face.
        current_player: [] The seat of the player to move.
        legal_action_mask: [A] The legal actions of `current_player`, who may not be the observer.
        dice: [P] Each seat's number of dice.
        bid: [] The action of the standing bid, which is the latest bid of this round, or -1.
        bidder: [] The seat that made the standing bid, or -1.
        bidders: [B] For each bid, the seat that made it in this round, or -1.
        palifico: [] Whether this is a palifico round.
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
    """Returns the `State` of a new game, with the dice of the first round rolled.

    Args:
        rules: The rules.
        key: The random key from which all the dice of this game are rolled.
        opener: [] The seat that bids first. If it is out of range, the state is `terminated` and
            `illegal`.
    """
    return _init(rules, key, _as_seat(opener))


@jit(static="rules")
def _init(rules: Rules, key: Array, opener: Array) -> State:
    seed, is_valid = streams.seed_of(key), (opener >= 0) & (opener < rules.players)
    return State(
        status=jnp.uint32(0),
        dice_words=to_words(rules.dice, layout.COUNT_BITS),
        hand_words=layout.roll_hand_words(rules, seed, 0, rules.dice),
        had_one_die_word=to_words([count == 1 for count in rules.dice], 1)[0],
        bidders=jnp.full(rules.num_bids, -1, jnp.int8),
        round=jnp.int32(0),
        seed=seed,
        rules=rules,
    )._replace(
        current_player=opener * is_valid,
        opener=opener * is_valid,
        terminated=~is_valid,
        illegal=~is_valid,
    )


def step(rules: Rules, state: State, action: ArrayLike) -> State:
    """Returns the `State` after one action. A call ends the round and rolls the dice for the next.

    An illegal action sets `illegal` and ends the game, with a reward of -1 for the player who made
    it. A finished game stays as it is, with zero rewards.

    Args:
        rules: The rules.
        state: The `State` of one game.
        action: [] The index of a bid in `bid_ladder`, or `rules.liar_action`, or
            `rules.exact_action`.
    """
    check_rules(rules, state)
    return _step(rules, state, as_index(action))


@jit(static="rules")
def _step(rules: Rules, state: State, action: Array) -> State:
    # Without a barrier, XLA would recompute this value for each word of the state that needs it.
    legal = lax.optimization_barrier(is_allowed(rules, state, action) & ~state.terminated)
    moved = pytrees.where(
        action < rules.num_bids, _raise(rules, state, action), _call(rules, state, action)
    )
    forfeits = ~state.terminated
    stopped = state._replace(terminated=True, just_ended=forfeits, illegal=state.illegal | forfeits)
    return pytrees.where(legal, moved, stopped)


def check_rules(rules: Rules, state: State) -> None:
    """Raises an InputError if `state` has other rules, under which actions may mean other bids."""
    if state.rules != rules:
        raise InputError(
            f"the state was created with other rules: {describe_differences(state.rules, rules)}"
        )


def observe(state: State, seat: ArrayLike) -> Observation:
    """Returns the `Observation` of one seat: its own hand and the public information.

    Args:
        state: The `State` of one game.
        seat: [] The seat, from 0. If it is out of range, the observation has an empty hand.
    """
    seat = _as_seat(seat)
    return Observation(
        seat=seat,
        hand=state.hand_of(seat),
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
    return with_player_to_move(
        rules, Observation(seat, hand, none, none, dice, none, none, bidders, palifico), opener
    )


def after_bid(rules: Rules, observation: Observation, bid: Array) -> Observation:
    """Returns what the same seat sees once the player to move has made `bid`."""
    after = _raise(rules, observation, bid)
    return with_player_to_move(rules, after, after.current_player)


def with_player_to_move(rules: Rules, observation: Observation, player: Tensor) -> Observation:
    """Returns the observation with `player` to move, and with that player's legal actions."""
    observation = observation._replace(current_player=player)
    return observation._replace(legal_action_mask=legal_actions(rules, observation))


def roll(rules: Rules, key: Array, dice: Array) -> Array:
    """Returns uniformly random hands [P, F] for the given numbers of dice [P]."""
    words = layout.roll_hand_words(rules, streams.seed_of(key), 0, tuple(dice))
    return as_array((jnp.stack(words),), layout.COUNT_BITS, rules.faces)


def matching_dice(rules: Rules, hands: Tensor, wilds_off: Tensor) -> Tensor:
    """Returns how many dice of each hand [..., F] count toward each face, wilds included."""
    wild = wild_face(rules)
    if wild is None:
        return hands
    gets_wilds = (np.arange(rules.faces) != wild) * (1 - wilds_off)
    return hands + hands[..., wild, None] * gets_wilds


def own_matching_dice(rules: Rules, observation: Observation) -> Array:
    """Returns how many of the observer's dice count toward each face [F]."""
    return matching_dice(rules, observation.hand, wilds_off(rules, observation))


def wilds_off(rules: Rules, table: State | Observation) -> Array:
    """Returns whether the wilds are off, so that the wild face counts only as itself."""
    if not rules.bids_end_wilds:
        return table.palifico
    return table.palifico | ((table.bidders >= 0) & ladder(rules).on_wild).any()


def may_raise_to(rules: Rules, table: State | Observation, bid: ArrayLike) -> Array | bool:
    """Returns whether `wild_bids` allows a raise on the face of `bid`. It ignores `face_locked`."""
    if rules.effective.wild_bids:
        return True
    return wilds_off(rules, table) | ~jnp.asarray(ladder(rules).on_wild)[bid]


def face_locked(rules: Rules, table: State | Observation, player: Tensor) -> Array:
    """Returns whether the palifico rule forbids `player` to change the face of the standing bid."""
    if rules.effective.palifico_switch:
        return table.palifico & (dice_of(table, player) != 1)
    return table.palifico


def may_call_exact(rules: Rules, table: State | Observation, player: Tensor) -> Array:
    is_in_rules = ~table.palifico & (rules.exact != "none")
    if rules.effective.calza_after_loss:
        return is_in_rules & (dice_of(table, player) < _of_seat(rules.dice, player))
    return is_in_rules


def dice_by_seat(table: State | Observation) -> BySeat:
    """Returns the dice as one scalar per seat. Unlike an array, scalars vectorise over games."""
    return table.dice_by_seat if isinstance(table, State) else tuple(table.dice)


def dice_of(table: State | Observation, seat: Tensor) -> Tensor:
    return _of_seat(dice_by_seat(table), seat)


def legal_actions(rules: Rules, table: State | Observation) -> Array:
    """Returns the legal action mask [A] of the player to move. NumPy inputs give a NumPy mask."""
    return is_allowed(rules, table, np.arange(rules.num_actions, dtype=np.int16))


def dice_shares(rules: Rules, dice: Array, power: Array) -> Array:
    """Returns each player's share [P] of the total `power` [P], which grows with a player's dice.

    Under `drops="winner"` fewer dice are better. The shares are then proportional to 1 / power, and
    a player with no dice has the whole share.
    """
    if rules.drops == "winner":
        power = jnp.where(jnp.any(dice == 0), dice == 0, 1 / jnp.where(dice > 0, power, 1))
    else:
        power = jnp.where(dice > 0, power, 0)
    return power / power.sum()


def round_rewards(rules: Rules, before: State, after: State) -> Array:
    """Returns the change [P] in each player's share of the dice over one step.

    After an illegal action, or under `one_round`, it returns the rewards of `step` instead.
    """
    old, new = (dice_shares(rules, state.dice, state.dice) for state in (before, after))
    gain = (new - old) * jnp.any(after.dice != before.dice)
    return jnp.where(after.illegal | rules.one_round, after.rewards, gain)


def move_limit(rules: Rules) -> int:
    """Returns the limit on the number of moves in a game.

    No game can exceed it, except under calza: that call gives dice back, so a game has no bound.
    """
    bound = sum(rules.dice) * (rules.num_bids + 1)
    return max(4 * bound, 10_000) if rules.exact == "calza" else bound


def is_allowed(rules: Rules, table: State | Observation, action: Tensor) -> Array:
    """Returns whether each `action`, in an array of any shape, is legal for the player to move.

    `step` checks only the action that is played, so a loop need not carry the whole mask.
    """
    quantity, face, on_wild = (_at(column, action) for column in ladder(rules)[:3])
    bid, player, opening = table.bid, table.current_player, table.bid == NO_BID
    in_play: Tensor = sum(dice_by_seat(table))  # With int8, more of the mask fits in a SIMD vector.
    is_possible = quantity.astype(np.int8) <= in_play.astype(np.int8)
    raises = (action > bid.astype(action.dtype)) & (action < rules.num_bids) & is_possible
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
    """Returns column[bid]. A NumPy index stays in NumPy, so that host code compiles nothing."""
    return (jnp.asarray(column) if isinstance(bid, Array) else column).take(bid, mode="clip")


def _of_seat(values: BySeat, seat: Tensor) -> Tensor:
    return sum(value * (seat == other) for other, value in enumerate(values))


def _raise(rules: Rules, state: _Bidding, bid: Array) -> _Bidding:
    player = state.current_player
    return state._replace(
        current_player=calls.next_with_dice(dice_by_seat(state), player + 1),
        bid=bid,
        bidder=player,
        bidders=jnp.where(jnp.arange(rules.num_bids) == bid, player.astype("i1"), state.bidders),
    )


def _call(rules: Rules, state: State, action: Array) -> State:
    quantity, face = (_at(column, state.bid) for column in ladder(rules)[:2])
    matching = state.count_showing(face)
    if (wild := wild_face(rules)) is not None:
        matching += state.count_showing(wild) * ((face != wild) & ~wilds_off(rules, state))
    exact = action == rules.exact_action
    right = lax.optimization_barrier(calls.is_right(exact, matching, quantity))
    call = calls.Call(state.current_player, state.bidder, exact, right)
    after = state._replace(dice_by_seat=calls.settle(rules, state.dice_by_seat, call))
    after = after._replace(dice_words=lax.optimization_barrier(after.dice_words))

    dice, had_one_die = after.dice_by_seat, from_words((state.had_one_die_word,), 1, rules.players)
    opener = calls.next_opener(rules, dice, state.opener, call)
    winner = calls.winner(rules, dice, opener, call)
    after = after._replace(winner=winner, terminated=winner >= 0, just_ended=winner >= 0)
    if rules.one_round:
        return after
    return after._replace(
        current_player=opener,
        opener=opener,
        hand_words=layout.roll_hand_words(rules, state.seed, state.round + 1, dice),
        bid=NO_BID,
        bidder=-1,
        bidders=jnp.full_like(state.bidders, -1),
        palifico=calls.starts_palifico(rules, dice, had_one_die),
        had_one_die_word=state.had_one_die_word | to_words([n == 1 for n in dice], 1)[0],
        round=state.round + 1,
    )


def _rewards(state: State) -> Array:
    rules, seats = state.rules, np.arange(state.rules.players)
    outcome = _zero_sum(rules, state.winner)
    if rules.one_round:  # Only the caller and the bidder win or lose.
        loser = state.current_player + state.bidder - state.winner
        outcome = jnp.float32(seats == state.winner) - (seats == loser)
    rewards = jnp.where(state.illegal, -_zero_sum(rules, state.current_player), outcome)
    return jnp.where(state.just_ended, rewards, 0)


def _zero_sum(rules: Rules, player: Array) -> Array:
    """Returns rewards [P] of 1 for `player` and -1 / (P - 1) for every other seat."""
    share = np.float32(-1 / (rules.players - 1))
    return jnp.where(jnp.arange(rules.players) == player, np.float32(1), share)
