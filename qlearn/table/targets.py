"""The temporal-difference (TD) targets for Q(s, a). Each is a function of one `Transition`.

In the formulas, r is the reward and DR is the discount. ± is + if the same player moves in s′.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Transition(NamedTuple):
    """One move a in a position s, and the position s′ that it leads to.

    Against a fixed opponent, s′ is the learner's next turn, and what the opponent won in between is
    subtracted from `reward`. With `symmetries`, lines are numbered on the reflected or rotated
    position that the table stores.

    Attributes:
        reward: [] The reward of the player who made the move.
        discount: [] The discount factor, DR.
        sign: [] 1 if the same player moves in s′, -1 if the other does, and 0 if the game is over.
        next_q: [L] Q(s′, ·). Entries for drawn lines are meaningless.
        other_q: [L] Q(s′, ·) from the other table in double Q-learning. Otherwise it is `next_q`.
        next_free: [L] The free lines of s′.
        next_action: [] The line that was drawn in s′, if the game was not over.
        q: [] Q(s, a) before this update.
        visits: [] The number of updates of Q(s, a) before this batch. It is 0 on the first visit.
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


TargetFn = Callable[[Transition], Array]
LearningRateFn = Callable[[Transition, Array], Array]  # The second argument is the TD error.


def negamax(move: Transition) -> Array:
    """r ± DR · max Q(s′, ·): if the opponent moves in s′, its best value is subtracted."""
    return move.reward + move.discount * (move.sign * move.best_next)


def literal(move: Transition) -> Array:
    """r + DR · max Q(s′, ·): the single-agent target, which ignores who moves in s′."""
    return move.reward + move.discount * move.best_next


def sarsa(move: Transition) -> Array:
    """r ± DR · Q(s′, a′), for the move a′ that was actually played."""
    return move.reward + move.discount * move.sign * move.next_q[move.next_action]


def double(move: Transition) -> Array:
    """r ± DR · Q′(s′, argmax Q(s′, ·)): one table picks the move, and the other values it."""
    best = jnp.argmax(jnp.where(move.next_free, move.next_q, -jnp.inf))
    return move.reward + move.discount * move.sign * move.other_q[best]


TARGETS: dict[str, TargetFn] = {f.__name__: f for f in (negamax, literal, sarsa, double)}
