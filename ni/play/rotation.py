"""Assigns the seats and the opener in each game of a tournament.

The order of the players matters, because only the next player can call a bid in turn. If many games
shared one random order, their results would be correlated, and a confidence interval that assumes
independence would be too narrow. So each block of P games is a Latin square in Williams' design:
every agent takes every seat, and directly follows every other agent about equally often.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees, streams


class Rotation(NamedTuple):
    """The settings that decide how agents are assigned to seats.

    Attributes:
        series: The number of consecutive games that keep the same order round the table.
        fixed: Whether agent i always has seat i, and agent 0 always opens.
    """

    series: ArrayLike = 1
    fixed: ArrayLike = False


DEFAULT_ROTATION = Rotation()


def seating(
    players: int, key: Array, index: Array, rotation: Rotation = DEFAULT_ROTATION
) -> tuple[Array, Array]:
    """Returns the seat [P] of each agent, and the opening seat, in game `index`.

    Each block of P games puts every agent in every seat, and each block of P² games does so for
    every opener. A series of several games has one random order round the table.
    """
    has_no_series = rotation.series == 1
    first = index - index % jnp.where(has_no_series, players**2, rotation.series)
    rotated = (_shuffled(streams.fold_in(key, first), np.arange(players)) + index) % players
    seats = jnp.where(has_no_series, _williams_row(players, key, index, rotated[0]), rotated)
    fixed = jnp.arange(players), jnp.int32(0)
    return pytrees.where(rotation.fixed, fixed, (seats, index // players % players))


def _williams_row(players: int, key: Array, index: Array, first_seat: Array) -> Array:
    """Returns the seats [P] of all the agents, given the seat of the first agent.

    The seats are labelled 0, 1, -1, 2, -2 and so on, modulo P. Within a block of P games, each
    agent's label keeps a fixed random offset from the first agent's label. The labels of
    neighbouring seats differ by 1, -2, 3 and so on. For an even P every difference occurs, so every
    two agents are neighbours. For an odd P only half occur, and the next block negates the offsets
    to get the other half.
    """
    seats = np.arange(players)
    labels = np.where(seats % 2, (seats + 1) // 2, -seats // 2) % players
    span = players * (1 + players % 2)
    others = 1 + _shuffled(streams.fold_in(key, index - index % span), players + seats[1:])
    offsets = jnp.pad(jnp.where(index % span < players, others, -others), (1, 0))
    label = (jnp.asarray(labels)[first_seat] + offsets) % players
    return jnp.asarray(np.argsort(labels), jnp.int32)[label]


def _shuffled(key: Array, positions: np.ndarray) -> Array:
    """Returns a random permutation of 0 to N - 1, from `positions` [N] of the key's stream."""
    places = np.arange(len(positions))
    noise = lax.optimization_barrier(streams.bits(key, positions))
    # This is argsort(noise). For so few values, counting ranks is far faster than sorting.
    before = jnp.where(places < places[:, None], noise <= noise[:, None], noise < noise[:, None])
    return jnp.sum(places * (before.sum(1) == places[:, None]), 1, jnp.int32)
