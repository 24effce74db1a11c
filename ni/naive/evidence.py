"""Logged rounds, turned into what each player could work out at each of its moves."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from ni.core import game, notation
from ni.core.game import Observation
from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.inference import hands, reading, response
from ni.inference.losses import own_row
from ni.naive import fitted
from ni.naive.principles import Principle, respond
from ni.naive.view import View, view_of

NEAR, WIDTH = 48, 64  # W raises are kept: the lowest, and a random few that stand for the rest.
BLOCK, ROUNDS_AT_ONCE = 64, 4096


class Round(NamedTuple):
    """One logged round.

    Attributes:
        hands: [P, F] The dice of each face.
        palifico: Whether it was a palifico round.
        moves: Each player and its action.
        subjects: For each seat, the number of that player in that game, or -1 to pass it over.
        source: Where it is from, for a message.
    """

    hands: np.ndarray
    palifico: bool
    moves: Sequence[tuple[int, int]]
    subjects: Sequence[int]
    source: str


class Decision(NamedTuple):
    """One move, in a form that has neither the ladder's length nor the number of seats.

    Attributes:
        inputs: [I, W + 1] The network's inputs for W raises, and last for the standing bid. If the
            move was a raise, it is the first.
        stands_for: [W] How many legal raises each stands for.
        skips: [W] How `step` and `follow` apply to each.
        calls: [2] Whether liar and the exact call were legal.
        choice: [] 0 for a raise, 1 for liar and 2 for the exact call.
        legal: [] The number of legal moves.
        traits: [4, 2] What it adds to the sum and to the count of each of a style's traits.
    """

    inputs: Array
    stands_for: Array
    skips: response.Skips
    calls: Array
    choice: Array
    legal: Array
    traits: Array


class Chances(NamedTuple):
    """What K principles say of one move.

    Attributes:
        made: [K] The chance of the move that was made.
        liar: [K] The chance of calling liar.
        can_call: [] Whether that was legal.
        choice: [] As in `Decision`, which also has `legal`.
    """

    made: Array
    liar: Array
    can_call: Array
    choice: Array
    legal: Array


def decisions(rules: Rules, rounds: Sequence[Round]) -> tuple[np.ndarray, Decision]:
    """Returns the subject [M] and the `Decision` [M] of each move that has a subject, in order."""
    return _replay(rules, rounds, _decision)


def chances(
    rules: Rules, rounds: Sequence[Round], principles: tuple[Principle, ...]
) -> tuple[np.ndarray, Chances]:
    """Returns the same for what `principles` make of each move, given its player's real hand."""
    return _replay(rules, rounds, _chances_under(principles))


def _decision(
    rules: Rules, view: View, observation: Observation, action: Array, key: Array
) -> Decision:
    rows = game.matches(rules, observation.hand, game.wilds_off(rules, observation))[
        ladder(rules).face
    ]
    own = jax.tree.map(
        lambda table: own_row(rules, table, observation)[None], (view.fair, view.read)
    )
    x = fitted.inputs(
        view._replace(fair=own[0], held=jnp.float32(rows)[None]), own[1], view.backers, view.history
    )[:, 0]
    legal, is_made = (
        observation.legal_action_mask[: rules.num_bids],
        jnp.arange(rules.num_bids) == action,
    )
    rank = jnp.cumsum(legal & ~is_made) - (action >= rules.num_bids)
    order = jnp.where(rank < NEAR, rank, NEAR + jax.random.uniform(key, rank.shape))
    order = jnp.argsort(jnp.where(is_made, -1, jnp.where(legal, order, jnp.inf)))
    kept, raises = jnp.resize(order, (WIDTH,)), legal.sum()
    stands_for = jnp.where(
        np.arange(WIDTH) < NEAR, 1, jnp.maximum((raises - NEAR) / (WIDTH - NEAR), 1)
    )
    skips, choice = response.skips(rules, observation), jnp.maximum(action - rules.num_bids + 1, 0)

    raised, faces_bid = choice == 0, observation.bid != game.NO_BID
    doubtful = faces_bid & (jnp.abs(own[0].true[0, observation.bid] - 0.4) < 0.15)
    values = (
        (rows - view.dice * view.die_chance)[kept[0]],
        skips.bid[kept[0]],
        skips.same_face[kept[0]],
        choice > 0,
    )
    counts = jnp.float32(jnp.stack([raised, raised & faces_bid, raised & faces_bid, doubtful]))
    return Decision(
        inputs=x[:, jnp.append(kept, observation.bid)],
        stands_for=jnp.float32(stands_for * (np.arange(WIDTH) < raises)),
        skips=response.Skips(
            jnp.int16(skips.bid[kept]), jnp.int16(skips.follow[kept]), skips.same_face[kept]
        ),
        calls=observation.legal_action_mask[rules.num_bids :],
        choice=choice,
        legal=observation.legal_action_mask.sum(),
        traits=jnp.stack([counts * jnp.stack([jnp.float32(value) for value in values]), counts], 1),
    )


@functools.lru_cache(4)
def _chances_under(principles: tuple[Principle, ...]) -> Callable[..., Chances]:
    def look(
        rules: Rules, view: View, observation: Observation, action: Array, key: Array
    ) -> Chances:
        choices = respond(
            principles, view, lambda w: response.choices_of(rules, w, observation, action)
        )
        choices = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), choices)
        held = game.matches(rules, observation.hand, game.wilds_off(rules, observation))[:, None]
        made, liar = (
            response.likelihood(rules, choices, observation, move, held)[0]
            for move in (action, jnp.int32(rules.liar_action))
        )
        return Chances(
            made,
            liar,
            observation.bid != game.NO_BID,
            jnp.maximum(action - rules.num_bids + 1, 0),
            observation.legal_action_mask.sum(),
        )

    return look


def _replay(
    rules: Rules, rounds: Sequence[Round], look: Callable[..., Any]
) -> tuple[np.ndarray, Any]:
    """Plays many rounds forward together, one move at a time."""
    places, subjects, found = [], [], []
    for first in range(0, len(rounds), ROUNDS_AT_ONCE):
        some = rounds[first : first + ROUNDS_AT_ONCE]
        shown, palifico, opener = (
            np.array(x)
            for x in zip(*((r.hands, r.palifico, r.moves[0][0]) for r in some), strict=True)
        )
        alive, state = np.arange(len(some)), _in_blocks(_open, rules, shown, palifico, opener)
        for turn in range(max(len(r.moves) for r in some)):
            going = np.array([turn < len(some[int(n)].moves) for n in alive])
            alive, state = alive[going], pytrees.rows(state, going)
            player, action = np.array([some[int(n)].moves[turn] for n in alive], np.int32).T
            observation = state[0]._replace(seat=player, hand=shown[alive, player])
            illegal = ~observation.legal_action_mask[np.arange(len(alive)), action]
            for n in np.flatnonzero(illegal | (observation.current_player != player))[:1]:
                _refuse(rules, some[int(alive[n])], turn, pytrees.rows(observation, n))
            subject = np.array(
                [some[int(n)].subjects[seat] for n, seat in zip(alive, player, strict=True)]
            )
            if (wanted := subject >= 0).any():
                given = pytrees.rows((observation, state[2], action, first + alive), wanted)
                found.append(_in_blocks(_looking(look), rules, *given))
                places.append((first + alive[wanted]) * (rules.num_bids + 1) + turn)
                subjects.append(subject[wanted])
            state = _in_blocks(_advance, rules, observation, *state[1:], action)
    if not found:
        return np.zeros(0, int), None
    order = np.argsort(np.concatenate(places))
    return np.concatenate(subjects)[order], jax.tree.map(
        lambda *x: np.concatenate(x)[order], *found
    )


def _refuse(rules: Rules, logged: Round, turn: int, observation: Observation) -> None:
    (player, action), where = logged.moves[turn], f"{logged.source}, move {turn + 1}"
    if player != observation.current_player:
        raise InputError(
            f"{where}: it is seat {observation.current_player}'s turn, not seat {player}'s"
        )
    try:
        notation.legal_action(notation.to_move(action, rules), rules, observation)
    except InputError as error:
        raise InputError(f"{where}: {error}; are these the game's rules?") from None


def _open(
    rules: Rules, shown: Array, palifico: Array, opener: Array
) -> tuple[Observation, Array, Array]:
    """Returns the observation, and what a reader of bids believes, by hand and by count."""
    observation = game.opening_observation(rules, opener, shown[0], shown.sum(1), opener, palifico)
    public = hands.prior(rules, observation.dice)
    return observation, public, reading.match_chances(rules, public, observation)


def _advance(
    rules: Rules, observation: Observation, public: Array, read: Array, action: Array
) -> tuple[Observation, Array, Array]:
    public = reading.update(rules, public, observation, action)
    read = reading.read_again(rules, public, read, observation, action)
    return game.after_bid(rules, observation, action), public, read


@functools.lru_cache(8)
def _looking(look: Callable[..., Any]) -> Callable[..., Any]:
    def one(
        rules: Rules, observation: Observation, read: Array, action: Array, number: Array
    ) -> Any:
        view = view_of(rules, observation, read, observation.seat)
        return look(
            rules, view, observation, action, jax.random.fold_in(jax.random.key(number), action)
        )

    return one


@functools.partial(jax.jit, static_argnums=(0, 1))
def _block(function: Callable[..., Any], rules: Rules, *arguments: Any) -> Any:
    return jax.vmap(functools.partial(function, rules))(*arguments)


def _in_blocks(function: Callable[..., Any], rules: Rules, *arguments: Any) -> Any:
    """Maps `function` over rows, in blocks of one size so that it compiles once."""
    count = len(jax.tree.leaves(arguments)[0])
    rows = np.minimum(np.arange(-(-count // BLOCK) * BLOCK), count - 1).reshape(-1, BLOCK)
    parts = jax.device_get(
        [_block(function, rules, *pytrees.rows(arguments, some)) for some in rows]
    )
    return jax.tree.map(lambda *x: np.concatenate(x)[:count], *parts)
