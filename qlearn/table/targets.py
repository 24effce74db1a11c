"""What a move's Q is moved toward. Each target is a function of one `Transition`."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Transition(NamedTuple):
    """One move a in a position s, and the position s′ that it leads to.

    Against a fixed opponent, s′ is the learner's own next turn, and `reward` is net of what the
    opponent won in between. With `symmetries`, lines are numbered as the table's row holds them.

    Attributes:
        reward: [] What the move earned its player.
        discount: [] DR.
        sign: [] 1 if the same player moves in s′, -1 if the other does, and 0 if the game is over.
        next_q: [L] Q(s′, ·). Entries for drawn lines mean nothing.
        other_q: [L] The same from double Q-learning's other table, or else `next_q` again.
        next_free: [L] The free lines of s′.
        next_action: [] The line that was drawn in s′, if any was.
        q: [] Q(s, a) before this update.
        visits: [] The updates that Q(s, a) has had before this batch. The first time it is 0.
        free: [L] The free lines of s.
        action: [] The line a, counted from 0.
    """

    reward: Array
    discount: Array
    sign: Array
    next_q: Array
    other_q: Array
    next_free: Array
    next_action: Array
    q: Array
    visits: Array
    free: Array
    action: Array

    @property
    def best_next(self) -> Array:
        """max Q(s′, ·) over the free lines, or 0 on a full board."""
        best = jnp.max(jnp.where(self.next_free, self.next_q, -jnp.inf))
        return jnp.where(best > -jnp.inf, best, 0)


Target = Callable[[Transition], Array]
Rate = Callable[[Transition, Array], Array]  # Its second argument is the target less Q(s, a).


def negamax(move: Transition) -> Array:
    """r ± DR · max Q(s′, ·): the opponent's best counts against us."""
    return move.reward + move.discount * (move.sign * move.best_next)


def literal(move: Transition) -> Array:
    """r + DR · max Q(s′, ·), whoever moves in s′."""
    return move.reward + move.discount * move.best_next


def sarsa(move: Transition) -> Array:
    """r ± DR · Q(s′, a′), for the move a′ that was really made."""
    return move.reward + move.discount * move.sign * move.next_q[move.next_action]


def double(move: Transition) -> Array:
    """r ± DR · Q′(s′, argmax Q(s′, ·)): one table picks the move, and the other values it."""
    best = jnp.argmax(jnp.where(move.next_free, move.next_q, -jnp.inf))
    return move.reward + move.discount * move.sign * move.other_q[best]


TARGETS: dict[str, Target] = {f.__name__: f for f in (negamax, literal, sarsa, double)}
