"""Encodes an observation as one vector, for the input of a neural network."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.states import as_array, to_words
from ni.game import engine
from ni.game.ladder import ladder
from ni.game.layout import COUNT_BITS
from ni.game.rules import Rules


def tensor_size(rules: Rules) -> int:
    return 3 * rules.faces + 2 * rules.players + 2 + rules.players * rules.num_bids


def observation_tensor(rules: Rules, observation: engine.Observation) -> Array:
    """Returns an `Observation` as a float32 vector with values from 0 to 1.

    Seats are numbered relative to the observer, who is seat 0. D is the largest number of dice that
    any player starts with. The standing bid is the latest bid of the round.

    The parts of the vector, in order:
        [F] The observer's dice of each face, divided by D.
        [F] The observer's dice that count toward each face, wilds included, divided by D.
        [P] Each seat's number of dice, divided by D.
        [P] The seat to move, one-hot.
        [F] The face of the standing bid, one-hot.
        [1] The quantity of the standing bid, divided by the number of dice in play.
        [1] 1 in a palifico round.
        [P · B] For each seat in turn, 1 for each bid that it has made in this round.
    """
    players, has_bid = rules.players, observation.bid != engine.NO_BID
    quantity, face = (
        jnp.asarray(column)[observation.bid] * has_bid for column in ladder(rules)[:2]
    )
    seats = [(observation.seat + offset) % players for offset in range(players)]
    dice = [
        *observation.hand,
        *engine.own_matching_dice(rules, observation),
        *(engine.dice_of(observation, seat) for seat in seats),
    ]
    flags = [
        *(seat == observation.current_player for seat in seats),
        *(has_bid & (face == other) for other in range(rules.faces)),
        True,  # This entry is multiplied below by `share`: quantity / dice in play.
        observation.palifico,
    ]
    share = quantity / jnp.maximum(sum(engine.dice_by_seat(observation)), quantity)

    # Writing these floats takes most of an environment's step. It is fastest to concatenate bytes
    # and then convert them to floats in one pass. The barriers stop XLA from fusing those stages.
    head_size = len(dice) + len(flags)
    words, share, observer = lax.optimization_barrier(
        (to_words(dice + flags, COUNT_BITS), share, seats[0])
    )
    bidders = observation.bidders - jnp.int8(observer)
    bidders = jnp.where((bidders < 0) & (observation.bidders >= 0), bidders + players, bidders)
    head, bidders = lax.optimization_barrier(
        (jnp.int8(as_array(words, COUNT_BITS, head_size)), bidders)
    )
    numbers = jnp.int32(lax.optimization_barrier(jnp.concatenate([head, *[bidders] * players])))

    column = np.arange(tensor_size(rules), dtype=np.int32)
    scale = jnp.where(
        column == head_size - 2,
        share,
        np.float32(np.where(column < len(dice), 1 / max(rules.dice), 1)),
    )
    row = (column - head_size) // rules.num_bids
    return jnp.where(row < 0, numbers * scale, numbers == row)
