"""One device's share of a batch of games, as compiled code."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from ni.agents.base import Memory
from ni.agents.plain import PythonBot
from ni.game import engine
from ni.game.rules import Rules
from ni.play import relay
from ni.play.match import Earlier, Match
from ni.play.relay import Pause, Relay
from ni.play.roster import Roster
from ni.play.rotation import USUAL, Rotation


class Kept(NamedTuple):
    """What to keep of each game, beside who won it."""

    history: int = 0  # the first so many actions
    memory: bool = False
    luck: bool = False


class Fixtures(NamedTuple):
    """A batch of G games, which every device is given whole.

    Attributes:
        roster: The entrants.
        numbers: [G] The number of each game, or -1 for padding.
        tables: [G or 1, P] The entrants who play each.
        rotation: How they take their seats.
        earlier: In a series, what the games go on from.
        relay: If given, the games pause for plain-Python bots, and go on from this.
    """

    roster: Roster
    numbers: np.ndarray
    tables: np.ndarray
    rotation: Rotation = USUAL
    earlier: Earlier | None = None
    relay: Relay | None = None


class Outcomes(NamedTuple):
    """How G games ended.

    Attributes:
        winner: [G] By its place at the table, or -1 at the limit on moves.
        winning_seat: [G] The same by its seat.
        moves: [G]
        actions: [G, history]
        memory: [G, M] For each team, if it was kept.
        luck: [G, N] That of the first place, if it was kept.
        illegal: [G] Whether an illegal move ended the game.
        mover: [G] The entrant who is to move, or who made that move.
        observation: [G] What it saw, if a plain-Python bot plays.
    """

    winner: np.ndarray
    winning_seat: np.ndarray
    moves: np.ndarray
    actions: np.ndarray
    memory: Memory
    luck: np.ndarray
    illegal: np.ndarray
    mover: np.ndarray
    observation: engine.Observation


def play(
    rules: Rules, kept: Kept, fixtures: Fixtures, key: Array, rows: Array
) -> tuple[Outcomes, Pause | None]:
    """Plays some `rows` of the fixtures, of which -1 is padding."""
    agents, tables = fixtures.roster.agents(), jnp.asarray(fixtures.tables)
    if len(tables) > 1:
        tables = tables[rows]
    numbers = jnp.where(rows < 0, -1, fixtures.numbers[rows])
    match = Match.of(rules, fixtures.roster, key, numbers, tables, fixtures.rotation)
    if earlier := fixtures.earlier:
        earlier = earlier._replace(memories=pytrees.rows(earlier.memories, rows))
    start = match.start(kept.history, earlier, kept.luck)
    if fixtures.relay is None:
        end, paused = match.play_out(start), None
    else:
        end, paused = relay.play_to_pause(match, start, pytrees.rows(fixtures.relay, rows))

    def in_seat(seat: Array, by_place: Array) -> Array:
        return jnp.max(jnp.where(match.seats == seat[:, None], by_place, -1), 1)

    state = end.state
    # Only a plain bot's failure is looked up by what it saw, which is costly to carry to the end.
    plain = any(isinstance(agent, PythonBot) for agent in agents)
    outcomes: dict[str, pytrees.Tree] = {
        "winner": in_seat(state.winner, jnp.arange(rules.players)),
        "winning_seat": state.winner,
        "moves": end.moves,
        "actions": end.actions,
        "memory": pytrees.without_keys(match.by_game(end)) if kept.memory else None,
        "luck": end.luck,
        "illegal": state.illegal,
        "mover": in_seat(state.current_player, tables),
        "observation": jax.vmap(engine.observe)(state, state.current_player) if plain else None,
    }
    return Outcomes(**outcomes), paused
