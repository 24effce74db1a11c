"""The compiled functions that play one device's shard of a batch of games.

An entrant is one of the agents of a tournament. A place is an index into a game's list of entrants.
Places are rotated over the seats from game to game.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.lineup import Lineup
from ni.agents.base import Agent, Memory
from ni.agents.plain import PythonBot
from ni.game import engine
from ni.game.rules import Rules
from ni.play import relay
from ni.play.match import Match, MatchState, PreviousGame
from ni.play.relay import Pause
from ni.play.rotation import DEFAULT_ROTATION, Rotation


class ExtraOutputs(NamedTuple):
    """What to keep of each game, besides its winner."""

    history: int = 0  # The number of actions to keep, from the start of the game.
    memory: bool = False
    control_variates: bool = False


class GameBatch(NamedTuple):
    """The description of a batch of G games. It is replicated on every device.

    Attributes:
        lineup: The entrants.
        numbers: [G] The number of each game, or -1 for padding.
        tables: [G or 1, P] The entrants who play each game.
        rotation: How the entrants are assigned to seats.
        earlier: In a series, the agents' memories from the previous games.
        bot_actions: [G] After a pause, the action of each plain-Python bot that was asked to move.
    """

    lineup: Lineup[Agent]
    numbers: np.ndarray
    tables: np.ndarray
    rotation: Rotation = DEFAULT_ROTATION
    earlier: PreviousGame | None = None
    bot_actions: np.ndarray | None = None


class Outcomes(NamedTuple):
    """How G games ended.

    Attributes:
        winner: [G] The winner's place, or -1 if the game reached the limit on moves.
        winning_seat: [G] The winner's seat, or -1 likewise.
        moves: [G] The number of moves.
        actions: [G, history] The first actions of each game.
        memory: [G, M] The final memories of each group in the lineup, if they were kept.
        control_variates: [G, N] The features of `ni.play.control_variates` for place 0, if they
            were kept.
        illegal: [G] Whether an illegal move ended the game.
        mover: [G] The entrant who is to move, or who made the illegal move.
        observation: [G] That entrant's observation, if any agent is a plain-Python bot.
    """

    winner: np.ndarray
    winning_seat: np.ndarray
    moves: np.ndarray
    actions: np.ndarray
    memory: Memory
    control_variates: np.ndarray
    illegal: np.ndarray
    mover: np.ndarray
    observation: engine.Observation


def play(rules: Rules, extras: ExtraOutputs, batch: GameBatch, key: Array, rows: Array) -> Outcomes:
    """Plays the games in those `rows` of the batch to the end. A row of -1 is padding."""
    match, start = _init_games(rules, extras, batch, key, rows)
    return _outcomes(extras, batch, rows, match, match.play_out(start))


def play_to_pause(
    rules: Rules,
    extras: ExtraOutputs,
    batch: GameBatch,
    key: Array,
    rows: Array,
    paused: MatchState | None,
) -> tuple[tuple[Outcomes, Pause], MatchState]:
    """Continues the `paused` games until a plain-Python bot must move.

    If `paused` is None, it only deals the games.
    """
    match, state = _init_games(rules, extras, batch, key, rows)
    if paused is not None:
        state = relay.play_to_pause(match, paused, jnp.asarray(batch.bot_actions)[rows])
    outcomes = _outcomes(extras, batch, rows, match, state)
    return (outcomes, relay.pause_at(match, state)), state


def _init_games(
    rules: Rules, extras: ExtraOutputs, batch: GameBatch, key: Array, rows: Array
) -> tuple[Match, MatchState]:
    numbers, tables = jnp.where(rows < 0, -1, batch.numbers[rows]), _tables(batch, rows)
    match = Match.of(rules, batch.lineup, key, numbers, tables, batch.rotation)
    if earlier := batch.earlier:
        earlier = earlier._replace(memories=pytrees.rows(earlier.memories, rows))
    return match, match.start(extras.history, earlier, extras.control_variates)


def _tables(batch: GameBatch, rows: Array) -> Array:
    tables = jnp.asarray(batch.tables)
    return tables[rows] if len(tables) > 1 else tables


def _outcomes(
    extras: ExtraOutputs, batch: GameBatch, rows: Array, match: Match, end: MatchState
) -> Outcomes:
    def in_seat(seat: Array, by_place: Array) -> Array:
        return jnp.max(jnp.where(match.seats == seat[:, None], by_place, -1), 1)

    state = end.state
    # The observation is expensive to keep. It is needed only to look up a plain-Python bot's error.
    has_bot = any(isinstance(group.agent, PythonBot) for group in match.groups)
    outcomes: dict[str, pytrees.Tree] = {
        "winner": in_seat(state.winner, jnp.arange(match.rules.players)),
        "winning_seat": state.winner,
        "moves": end.moves,
        "actions": end.actions,
        "memory": pytrees.unwrap_keys(match.memories_by_game(end)) if extras.memory else None,
        "control_variates": end.control_variates,
        "illegal": state.illegal,
        "mover": in_seat(state.current_player, _tables(batch, rows)),
        "observation": jax.vmap(engine.observe)(state, state.current_player) if has_bot else None,
    }
    return Outcomes(**outcomes)
