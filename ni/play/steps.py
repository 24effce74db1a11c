"""Converts games, from `play_games` or from a log, to arrays of states and actions."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import logs, pytrees, unrolling
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree
from ni.game import engine, notation
from ni.game.replay import replay, round_start
from ni.game.rules import Rules, describe_differences
from ni.play import logged, match
from ni.play.match import Games


class Steps(NamedTuple):
    """The first T moves of G games. After a game's end, entries are padding and `valid` is false.

    Attributes:
        state: [G, T] The full `State` before each move.
        action: [G, T] The move's action, or -1.
        valid: [G, T] Whether the entry is a real move.
        agent: [G, T] The mover's index in the list of agents. In a log that gives the agents by
            name, it is the mover's seat.
        known: [G, T, P] Whether each seat's hand is known. An unknown hand is all zeros.
        winner: [G] The seat that won, or -1 if the game did not end.
    """

    state: engine.State
    action: Array
    valid: Array
    agent: Array
    known: Array
    winner: Array


class _Log(NamedTuple):
    """One logged game: its moves [T], and its rounds [R]."""

    action: np.ndarray
    player: np.ndarray
    round: np.ndarray
    dice: np.ndarray
    hands: np.ndarray
    known: np.ndarray
    palifico: np.ndarray


def steps_of(rules: Rules, games: Games | str | os.PathLike[str]) -> Steps:
    """Returns the state and action at each of T moves in G games, as arrays.

    For a log, T is the length of the longest game, and each round has the hands that the log
    records. A hand that was not revealed is all zeros, so `step` cannot decide a call in that
    round. If the games used real dice, do not `step` from one round into the next, because `step`
    would roll different hands. Use the returned states of the next round instead.

    Args:
        rules: The rules under which the games were played.
        games: The result of `play_games` with a `history`, or the path of a log or of its run.

    Returns:
        A named tuple. `state` [G, T] is the state before each move, and `action` [G, T] is the
        move. `valid` [G, T] is false for padding. `agent` [G, T] is the index of the agent who
        moved. `known` [G, T, P] says whether each hand is known. `winner` [G] is the seat that won,
        or -1.
    """
    if isinstance(games, str | os.PathLike):
        return _of_log(rules, games)
    if not isinstance(games, Games) or not games.actions.shape[1]:
        raise InputError(
            "games must be a log's path, or the result of play_games(..., history=T) with T > 0"
        )
    engine.check_rules(rules, games.state)
    unrolling.check_size(games.state, *games.actions.shape)
    return _of_games(games._replace(memories=()))


@jit(tuning=SMALL_OPERATIONS)
def _of_games(games: Games) -> Steps:
    rules = games.state.rules

    def one_game(key: Array, opener: Array, actions: Array) -> engine.State:
        return replay(rules, engine.init(rules, key, opener), actions)[0]

    states = unrolling.vmap_in_blocks(one_game, games.state.key, games.opener, games.actions)
    known = jnp.ones((*games.actions.shape, rules.players), bool)
    return _steps(states, games.actions, jnp.argsort(games.seats), known, games.state.winner)


def _steps(
    states: engine.State, actions: Array, agents: Array, known: Array, winner: Array
) -> Steps:
    movers = jnp.take_along_axis(agents, states.current_player, 1)
    return Steps(states, actions, actions >= 0, movers, known, winner)


def _of_log(rules: Rules, path: str | os.PathLike[str]) -> Steps:
    def rules_for(seats: int, preset: str | None) -> Rules:
        return Rules.preset(preset, dice=rules.dice) if preset else rules

    def read(record: logs.Record) -> tuple[logged.LoggedGame, int]:
        game = logged.game_of(record, rules_for)
        if game.rules != rules:
            raise InputError(f"the game has other rules: {describe_differences(game.rules, rules)}")
        return game, record["game"] if isinstance(record.get("game"), int) else 0

    games, numbers = zip(*logs.read_all(path, read), strict=True)
    game_logs = [_arrays(game) for game in games]
    longest = max(len(log.action) for log in game_logs)
    unrolling.check_size(engine.init(rules, jax.random.key(0)), len(games), longest)
    seed = logs.flag_of_run(path, "seed") or ""  # With it, `step` rolls the same dice as the run.
    key = jax.random.key(int(seed) % 2**32 if seed.isdecimal() else 0)
    winners = [game.tables[-1].winner if game.winner is None else game.winner for game in games]
    return _of_arrays(
        rules,
        _Log(*map(_padded, zip(*game_logs, strict=True))),
        match.dice_key(key, np.array(numbers).astype(np.uint32)),
        np.array([[player.number for player in game.players] for game in games], np.int32),
        np.array([-1 if winner is None else winner for winner in winners], np.int32),
    )


def _arrays(game: logged.LoggedGame) -> _Log:
    action_of = notation.actions_by_move(game.rules)
    tables = game.tables[:-1]
    moves = [
        (action_of[move], seat, n) for n, table in enumerate(tables) for seat, move in table.moves
    ]
    if not moves:
        raise InputError("the log has a game with no moves")
    known = np.array([round_.subjects for round_ in game.rounds]) >= 0
    action, player, number = np.array(moves, np.int32).T
    return _Log(
        action=action,
        player=player,
        round=number,
        dice=np.array([table.dice for table in tables], np.int8),
        hands=np.array([round_.hands for round_ in game.rounds], np.int8) * known[..., None],
        known=known,
        palifico=np.array([table.palifico for table in tables]),
    )


def _padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shape = len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]
    padded = np.full(shape, -1).astype(arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded


@jit(static="rules", tuning=SMALL_OPERATIONS)
def _of_arrays(rules: Rules, log: Tree, keys: Array, agents: Array, winner: Array) -> Steps:
    def one_game(log: Tree, key: Array) -> tuple[engine.State, Array]:
        fresh, had_one_die = engine.init(rules, key), jnp.cumsum(log.dice == 1, 0) > 0
        opens = jnp.diff(log.round, prepend=-1) > 0

        def as_logged(state: engine.State, time: Array) -> engine.State:
            number, player = log.round[time], log.player[time]
            opened = round_start(
                rules, key, log.dice[number], log.hands[number], player, log.palifico[number]
            )._replace(round=number, had_one_die=had_one_die[number] | fresh.had_one_die)
            # The log names the mover, as a calza may come out of turn.
            return pytrees.where(opens[time], opened, state)._replace(current_player=player)

        return replay(rules, fresh, log.action, as_logged)[0], log.known[log.round]

    states, known = unrolling.vmap_in_blocks(one_game, log, keys)
    return _steps(states, log.action, agents, known, winner)
