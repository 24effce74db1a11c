"""Bots written in plain Python. Compiled games call them through a host callback, in batches."""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array

from bluffbox_common import pytrees, streams
from bluffbox_common.callbacks import action_from_host
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import with_fields
from bluffbox_common.pytrees import static
from ni.agents import past_rounds
from ni.agents.base import Agent, Memory
from ni.agents.past_rounds import PastGames, PastRound, RoundBuffer
from ni.game import notation
from ni.game.engine import Observation
from ni.game.notation import Move
from ni.game.rules import Rules

MAX_ROUNDS = 2048  # The most past rounds that a bot is shown.


class Turn(NamedTuple):
    """The input of a plain-Python bot on its turn. Seats count from 0 and faces from 1.

    Attributes:
        rules: The rules.
        seat: The bot's own seat.
        hand: The faces of the bot's dice.
        dice: Each seat's number of dice.
        bids: The (seat, bid) pairs of this round, in order.
        bid: The standing bid, which is the latest bid of this round, or None.
        legal: The legal moves: the raises from the lowest up, and then the calls.
        palifico: Whether this is a palifico round.
        rng: A random generator seeded by the game. A bot that uses it is reproducible.
        rounds: A `PastRound` for each earlier round of this game.
        games: The rounds of each earlier game of a series, which is a sequence of games against the
            same opponents.
    """

    rules: Rules
    seat: int
    hand: tuple[int, ...]
    dice: tuple[int, ...]
    bids: tuple[tuple[int, Move], ...]
    bid: Move | None
    legal: tuple[Move, ...]
    palifico: bool
    rng: random.Random
    rounds: tuple[PastRound, ...] = ()
    games: Sequence[tuple[PastRound, ...]] = ()


# Compiled code cannot propagate an exception, so a failing bot forfeits. The reason is stored here.
_failures: dict[tuple[Agent, bytes], str] = {}


@dataclasses.dataclass(frozen=True)
class PythonBot(Agent):
    """An agent that gets its moves from a plain Python `function`.

    The function takes a `Turn`, and returns a move as any text that `parse_move` accepts.
    """

    function: Callable[[Turn], str] = static()
    # The number of games that its `RoundBuffer` has room for.
    _games: int = dataclasses.field(default=1, init=False, repr=False)

    def start(self, rules: Rules) -> RoundBuffer:
        return RoundBuffer.empty(
            rules, min(self._games * past_rounds.max_rounds(rules), MAX_ROUNDS)
        )

    def next_game(self, rules: Rules, memory: RoundBuffer) -> RoundBuffer:
        return memory._replace(game=memory.game + (memory.ended > 0))

    def observe(
        self, rules: Rules, memory: RoundBuffer, observation: Observation, action: Array
    ) -> RoundBuffer:
        return memory and memory.after_move(rules, observation, action)

    def showdown(
        self, rules: Rules, memory: RoundBuffer, observation: Observation, hands: Array
    ) -> RoundBuffer:
        return memory and memory.after_showdown(observation, hands)

    def act(self, rules: Rules, memory: Memory, observation: Observation, key: Array) -> Array:
        ask, legal = functools.partial(self.ask, rules), observation.legal_action_mask
        return action_from_host(ask, legal, observation, streams.bits(key), memory)

    def ask(
        self, rules: Rules, rows: np.ndarray, seen: Observation, seeds: np.ndarray, logs: Memory
    ) -> list[int]:
        """Calls the bot for the given `rows` of a batch of NumPy arrays [G, ...].

        It returns an action for each row, or -1 where the bot fails. `logs` are the bot's memories.
        """
        action_of = notation.actions_by_move(rules)

        def action(row: int, turn: Turn) -> int:
            try:
                move = self.function(turn)
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                failure = f"raised {type(error).__name__}: {error}"
            else:
                if isinstance(move, str) and move in action_of and masks[row, action_of[move]]:
                    return action_of[move]
                try:
                    return notation.parse_legal_action(move, rules, pytrees.rows(seen, row))
                except InputError as error:
                    failure = f"played {move!r}, but {error}"
            _failures[self, _fingerprint(pytrees.rows(seen, row))] = failure
            return -1

        masks = seen.legal_action_mask
        return list(map(action, rows.tolist(), _turns(rules, rows, seen, seeds, logs)))


def for_series(agent: Agent, games: int) -> Agent:
    """Returns a `PythonBot` with room to remember `games` games, or any other agent unchanged."""
    return with_fields(agent, _games=games) if isinstance(agent, PythonBot) else agent


def forfeit_reason(agent: Agent, observation: Observation) -> str:
    """Returns text that explains why `agent` forfeited at `observation`."""
    failure = isinstance(agent, PythonBot) and _failures.get((agent, _fingerprint(observation)))
    return failure or "played an illegal action"


def _turns(
    rules: Rules, rows: np.ndarray, observations: Observation, seeds: np.ndarray, buffers: Memory
) -> Iterator[Turn]:
    """Yields each row's `Turn`. It converts whole arrays, as reading NumPy scalars is slow."""
    decoder, moves = past_rounds.cached_decoder(rules), notation.all_moves(rules)
    seats = observations.seat[rows].tolist()
    past = decoder.of_games(buffers, rows, seats) if buffers else [()] * len(rows)
    in_series = (buffers.game[rows] > 0).tolist() if buffers else [False] * len(rows)
    dice, palifico, seed = (
        x[rows].tolist() for x in (observations.dice, observations.palifico, seeds)
    )
    hands, masks = (
        list(map(bytes, x[rows].astype("i1")))
        for x in (observations.hand, observations.legal_action_mask)
    )
    is_made = (bidders := observations.bidders[rows]) >= 0
    actions = np.nonzero(is_made)[1].tolist()
    all_bids = zip(bidders[is_made].tolist(), map(moves.__getitem__, actions), strict=True)
    legal = {mask: tuple(itertools.compress(moves, mask)) for mask in set(masks)}
    for n, (row, count) in enumerate(zip(rows.tolist(), is_made.sum(1).tolist(), strict=True)):
        bids = tuple(itertools.islice(all_bids, count))
        yield Turn(
            rules=rules,
            seat=seats[n],
            hand=past_rounds.faces_in(hands[n]),
            dice=tuple(dice[n]),
            bids=bids,
            bid=bids[-1][1] if bids else None,
            legal=legal[masks[n]],
            palifico=palifico[n],
            rng=random.Random(seed[n]),
            rounds=past[n],
            games=PastGames(decoder, seats[n], buffers, row) if in_series[n] else (),
        )


def _fingerprint(observation: Observation) -> bytes:
    return b"".join(
        np.asarray(x).tobytes() for x in (observation.hand, observation.dice, observation.bidders)
    )
