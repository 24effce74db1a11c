"""An observation as one vector, for a network."""

import jax
import jax.numpy as jnp
from jax import Array

from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules


def tensor_size(rules: Rules) -> int:
    return 3 * rules.faces + 2 * rules.players + 2 + rules.players * rules.num_bids


def observation_tensor(rules: Rules, observation: engine.Observation) -> Array:
    """Returns float32 numbers from 0 to 1. Seats are counted on from the observer, who is 0.

    In order, with D for the most dice that a player starts with:
        [F] The observer's dice of each face, over D.
        [F] Those that count toward each face, wilds included, over D.
        [P] Each seat's dice, over D.
        [P] 1 for the seat that is to move.
        [F] 1 for the face of the standing bid.
        [1] Its quantity, over the dice in play.
        [1] 1 in a palifico round.
        [P · B] For each seat in turn, 1 for each bid that it has made in this round.
    """
    bids, most, standing = ladder(rules), max(rules.dice), observation.bid != engine.NO_BID
    seats = (observation.seat + jnp.arange(rules.players)) % rules.players
    in_play = jnp.maximum(
        observation.dice.sum(), jnp.asarray(bids.quantity)[observation.bid] * standing
    )
    parts = (
        observation.hand / most,
        engine.matches(rules, observation.hand, engine.wilds_off(rules, observation)) / most,
        observation.dice[seats] / most,
        seats == observation.current_player,
        standing * jax.nn.one_hot(jnp.asarray(bids.face)[observation.bid], rules.faces),
        standing * jnp.asarray(bids.quantity)[observation.bid] / in_play,
        observation.palifico,
        *(observation.bidders == seat for seat in seats),  # As one array it would not vectorise.
    )
    return jnp.concatenate([jnp.ravel(part) for part in parts], dtype=jnp.float32)
