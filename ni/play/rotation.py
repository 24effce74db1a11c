"""Who sits where, and who opens, in each game of a tournament.

Who follows whom matters, as only the next player can call a bid in turn. If many games shared one
random order, their results would vary together, and an interval that takes them as independent
would be too narrow. So each run of P games is a Latin square in Williams' design, in which every
agent takes every seat, and directly follows every other agent about equally often.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees, streams


class Rotation(NamedTuple):
    """How agents take their seats.

    Attributes:
        series: The games through which the order round the table stays.
        fixed: Whether every agent keeps the seat of its place, and the first one opens.
    """

    series: ArrayLike = 1
    fixed: ArrayLike = False


USUAL = Rotation()


def seating(
    players: int, key: Array, index: Array, rotation: Rotation = USUAL
) -> tuple[Array, Array]:
    """Returns the seat [P] of each agent, and the opening seat, in game `index`.

    Each run of P games puts every agent in every seat, and each run of P² does so for every
    opener. A series of several games has one random order round the table.
    """
    is_alone = rotation.series == 1
    first = index - index % jnp.where(is_alone, players**2, rotation.series)
    turned = (_shuffled(streams.child(key, first), np.arange(players)) + index) % players
    seats = jnp.where(is_alone, _williams_row(players, key, index, turned[0]), turned)
    fixed = jnp.arange(players), jnp.int32(0)
    return pytrees.where(rotation.fixed, fixed, (seats, index // players % players))


def _williams_row(players: int, key: Array, index: Array, first_seat: Array) -> Array:
    """Returns the seats [P] of all the agents, given that of the first.

    The seats are labelled 0, 1, -1, 2, -2 and so on, modulo P. Through a run, each agent's label
    keeps a random offset from the first agent's. Neighbours' labels differ by 1, -2, 3 and so on.
    For an even P that is every difference, so every two agents meet. For an odd P it is half of
    them, and the next run, with the offsets negated, has the other half.
    """
    seats = np.arange(players)
    labels = np.where(seats % 2, (seats + 1) // 2, -seats // 2) % players
    span = players * (1 + players % 2)
    others = 1 + _shuffled(streams.child(key, index - index % span), players + seats[1:])
    offsets = jnp.pad(jnp.where(index % span < players, others, -others), (1, 0))
    label = (jnp.asarray(labels)[first_seat] + offsets) % players
    return jnp.asarray(np.argsort(labels), jnp.int32)[label]


def _shuffled(key: Array, draws: np.ndarray) -> Array:
    """Returns 0 to N - 1 in a random order, from the `key`'s draws with those numbers [N]."""
    places, lots = np.arange(len(draws)), lax.optimization_barrier(streams.bits(key, draws))
    # The order that sorts the lots. With so few, counting is far quicker than sorting.
    before = jnp.where(places < places[:, None], lots <= lots[:, None], lots < lots[:, None])
    return jnp.sum(places * (before.sum(1) == places[:, None]), 1, jnp.int32)
