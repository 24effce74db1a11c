"""Replays recorded moves, to recover the state before each move."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common import pytrees
from ni.game import engine
from ni.game.engine import State
from ni.game.rules import Rules


def replay(
    rules: Rules,
    start: State,
    actions: Array,
    correct: Callable[[State, Array], State] = lambda state, time: state,
) -> tuple[State, State]:
    """Returns the state [T] before each of a game's `actions` [T], and the state after the last.

    An action of -1 is padding. `correct(state, time)` may change the state before each move. A game
    played with real dice needs this, because the engine would not roll the recorded hands.
    """

    def move(state: State, time: Array) -> tuple[State, State]:
        is_real = actions[time] >= 0
        before = pytrees.where(is_real, correct(state, time), state)
        return pytrees.where(is_real, engine.step(rules, before, actions[time]), before), before

    end, states = lax.scan(move, start, jnp.arange(len(actions)))
    return states, end


def round_start(
    rules: Rules, key: Array, dice: Array, hands: Array, opener: Array, palifico: Array
) -> State:
    """Returns the state at the start of a recorded round, with its `hands` [P, F]."""
    state = engine.init(rules, key, jnp.int32(opener))
    return state._replace(dice=dice, hands=hands, palifico=palifico)
