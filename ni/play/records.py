"""Converts played games to records of plain Python data. Seats count from 0 and faces from 1."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.compiling import jit
from bluffbox_common.pytrees import Tree
from ni.fitting.rounds import Round
from ni.game import notation
from ni.game.replay import replay
from ni.game.rules import Rules
from ni.play import match
from ni.play.rotation import DEFAULT_ROTATION, Rotation

Record = dict[str, Any]  # one game, as docs/formats.md describes it


def records_of(
    rules: Rules,
    key: Array,
    indices: np.ndarray,
    actions: np.ndarray,
    rotation: Rotation = DEFAULT_ROTATION,
) -> list[Record]:
    """Returns the records of games `indices` [G], given all their `actions` [G, M].

    The dice are recomputed from the key, so a tournament has to store only the actions.
    """
    seats, winners, steps = jax.device_get(
        _replayed(rules, key, indices.astype(np.int32), actions, rotation)
    )
    moves = notation.all_moves(rules)
    records = []
    for n, index in enumerate(indices.tolist()):
        players, hands, palifico, dice_after = (x[n] for x in steps)
        rounds, start = [], 0
        for end in (np.flatnonzero(actions[n] >= rules.num_bids) + 1).tolist():
            turns = zip(players[start:end].tolist(), actions[n, start:end], strict=True)
            rounds.append(
                {
                    "hands": [list(notation.to_faces(hand)) for hand in hands[start].tolist()],
                    "palifico": bool(palifico[start]),
                    "moves": [[player, moves[action]] for player, action in turns],
                    "dice_after": dice_after[end - 1].tolist(),
                }
            )
            start = end
        agents, winner = np.argsort(seats[n]).tolist(), int(winners[n])
        records.append(
            {
                "game": index,
                "agents": agents,
                "winner": winner if winner >= 0 else None,
                "rounds": rounds,
            }
        )
    return records


def rounds_of(rules: Rules, record: Record) -> list[Round]:
    """Returns the rounds of a record from `records_of`, in the form that fitting needs."""
    return [
        Round(
            hands=np.array([notation.to_counts(hand, rules) for hand in entry["hands"]]),
            palifico=entry["palifico"],
            moves=[(player, notation.action_of(move, rules)) for player, move in entry["moves"]],
            subjects=range(rules.players),
        )
        for entry in record["rounds"]
    ]


@jit(static="rules")
def _replayed(rules: Rules, key: Array, indices: Array, actions: Array, rotation: Rotation) -> Tree:
    def one_game(index: Array, actions: Array) -> Tree:
        start, seats = match.start_game(rules, key, index, rotation)
        states, end = replay(rules, start, actions)
        dice_after = jnp.concatenate([states.dice[1:], end.dice[None]])
        hands = states.hands.astype("i1")
        return seats, end.winner, (states.current_player, hands, states.palifico, dice_after)

    return jax.vmap(one_game)(indices, actions)
