"""One agent at a table that another program runs."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.compiling import compiled
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.packing import Packed
from ni.agents.base import Agent, Memory
from ni.agents.packing import pack
from ni.agents.plain import illegal_move
from ni.core import game, notation
from ni.core.game import Observation
from ni.core.notation import Move
from ni.core.rules import Rules
from ni.play.registry import make_agent


class Seat:
    """Tell it of each round and every move, and ask it to `decide` on its turn.

    Seats count from 0 and faces from 1. A move that is out of turn or against the rules raises a
    ValueError and changes nothing. `copy.copy(seat)` is a snapshot to go back to. With `remember`,
    it keeps what it has learned of each seat's player from one game to the next.
    """

    def __init__(
        self,
        rules: Rules,
        agent: str | Agent = "ni",
        seat: int = 0,
        seed: int = 0,
        remember: bool = False,
    ):
        if not isinstance(rules, Rules):
            raise InputError(f"rules must be an ni.Rules, as from Rules.preset(), not {rules!r}")
        self.rules, self.agent = rules, make_agent(agent)
        self.seat = whole_number("seat", seat, 0, rules.players - 1)
        self._seed = np.uint32(whole_number("seed", seed, 0, 2**32 - 1))
        self._remember, self._memory = bool(remember), _start(rules, self._packed)
        self._observation: Observation | None = None
        self._phase = "waiting"  # then "bidding", "called" and "waiting" again
        self._had_one_die = np.zeros(rules.players, bool)
        self._events = 0

    @property
    def agent(self) -> Agent:
        """The agent. One with new weights can be set in the middle of a game."""
        return self._agent

    @agent.setter
    def agent(self, agent: Agent) -> None:
        self._agent, self._packed = agent, jax.device_put(pack(self.rules, agent))

    @property
    def to_move(self) -> int | None:
        """The seat whose turn it is, or None between rounds."""
        return int(self._bidding().current_player) if self._phase == "bidding" else None

    @property
    def palifico(self) -> bool:
        """Whether the latest round is a palifico round."""
        return self._observation is not None and bool(self._observation.palifico)

    def start_round(
        self,
        dice: Sequence[int],
        hand: str | Iterable[int],
        opener: int,
        palifico: bool | None = None,
    ) -> None:
        """Starts a round, given each seat's dice (0 if out), one's own faces and who opens.

        Whether it is a palifico round follows from the rounds before, unless `palifico` says.
        Dice that could not follow from the last round's start a new game.
        """
        rules, counts = self.rules, self._checked_dice(dice)
        opener = whole_number("opener", opener, 0, rules.players - 1)
        if not counts[opener]:
            raise InputError(f"seat {opener} cannot open: it has no dice")
        own = self._checked_hand(hand, self.seat, counts)
        if palifico and not rules.palifico:
            raise InputError("these rules have no palifico rounds")

        memory, had_one_die = self._memory, self._had_one_die
        if not self._continues(counts):
            # Joining a game late, it takes only the opener's single die to be news.
            others = np.arange(rules.players) != opener
            memory = (
                _next_game(rules, self._packed, memory)
                if self._remember
                else _start(rules, self._packed)
            )
            had_one_die = (np.array(rules.dice) == 1) | (counts == 1) & others
        if palifico is None:
            first_drop = np.any((counts == 1) & ~had_one_die)
            palifico = bool(rules.palifico and first_drop and np.sum(counts > 0) > 2)
        facts = np.int32(self.seat), own, counts, np.int32(opener), np.bool_(palifico)
        self._memory, observation = _start_round(rules, self._packed, memory, *facts)
        self._observation, self._phase = jax.device_get(observation), "bidding"
        self._had_one_die, self._events = had_one_die | (counts == 1), self._events + 1

    def observe(self, player: int, move: str) -> None:
        """Takes in a move: every player's, this seat's own and the closing call included.

        Calza may come out of turn, from any player with dice but the bidder.
        """
        player = whole_number("player", player, 0, self.rules.players - 1)
        observation = self._bidding()
        if player != observation.current_player:
            if not notation.may_interrupt(
                self.rules, observation.dice, int(observation.bidder), player, move
            ):
                raise InputError(
                    f"it is seat {observation.current_player}'s turn, not seat {player}'s"
                )
            observation = jax.device_get(_to_move(self.rules, observation, np.int32(player)))
        action = notation.legal_action(move, self.rules, observation)
        self._memory, after = _observe(
            self.rules, self._packed, self._memory, observation, np.int32(action)
        )
        self._events += 1
        if action < self.rules.num_bids:
            self._observation = jax.device_get(after)
        else:
            self._phase = "called"

    def decide(self) -> Move:
        """Returns the agent's move. It is not played until `observe` is told of it."""
        memory, observation, key = self.decision()
        action = int(_act(self.rules, self._packed, memory, observation, key))
        if not (0 <= action < self.rules.num_actions and observation.legal_action_mask[action]):
            raise InputError(f"the agent {illegal_move(self.agent, observation)}")
        return notation.to_move(action, self.rules)

    def showdown(self, hands: Sequence[str | Iterable[int]]) -> None:
        """Shows every seat's faces after a call. It is optional, but NI learns most from it."""
        if self._phase != "called" or self._observation is None:
            raise InputError("a showdown comes once, after the call that ends a round is observed")
        if not hasattr(hands, "__len__") or len(hands) != self.rules.players:
            raise InputError(f"give a hand for each of the {self.rules.players} seats, [] if out")
        observation = self._observation
        shown = np.stack(
            [self._checked_hand(hand, n, observation.dice) for n, hand in enumerate(hands)]
        )
        if np.any(shown[self.seat] != observation.hand):
            raise InputError(f"seat {self.seat} holds {list(notation.to_faces(observation.hand))}")
        self._memory = _showdown(self.rules, self._packed, self._memory, observation, shown)
        self._phase = "waiting"

    def decision(self) -> tuple[Memory, Observation, Array]:
        """Returns the memory, observation and key that the agent would now `act` on."""
        observation = self._bidding()
        if observation.current_player != self.seat:
            raise InputError(
                f"it is seat {observation.current_player}'s turn, not seat {self.seat}'s"
            )
        # The key depends only on the seed and the events, so asking twice gives one answer.
        return self._memory, observation, _key(self._seed, self.seat, self._events)

    def _bidding(self) -> Observation:
        if self._phase != "bidding" or self._observation is None:
            raise InputError("no round is under way; call start_round first")
        return self._observation

    def _continues(self, dice: np.ndarray) -> bool:
        if self._observation is None or self.rules.one_round:
            return False
        before = np.asarray(self._observation.dice)
        gain = np.maximum(dice - before, 0)
        return gain.sum() <= (self.rules.exact == "calza") and not gain[before == 0].any()

    def _checked_dice(self, dice: Sequence[int]) -> np.ndarray:
        if not hasattr(dice, "__len__") or len(dice) != self.rules.players:
            raise InputError(f"dice must list {self.rules.players} seats, not {dice!r}")
        most = self.rules.dice
        counts = [whole_number(f"seat {n}'s dice", d, 0, most[n]) for n, d in enumerate(dice)]
        if np.count_nonzero(counts) < 2:
            raise InputError("a round needs at least two seats with dice")
        if self.rules.drops == "winner" and 0 in counts:
            raise InputError(f"seat {counts.index(0)} has no dice, so it has won the game")
        return np.array(counts, np.int32)

    def _checked_hand(self, hand: str | Iterable[int], seat: int, dice: Any) -> np.ndarray:
        faces = notation.parse_hand(hand, self.rules)
        if len(faces) != dice[seat]:
            raise InputError(f"seat {seat} has {dice[seat]} dice, but its hand shows {len(faces)}")
        return notation.to_counts(faces, self.rules)


# Seats with equal rules, and agents of one form, share this compiled code.
_compiled = compiled(static=1)
_to_move = _compiled(game.to_move)


@_compiled
def _start(rules: Rules, agent: Packed) -> Memory:
    return agent.unpack().start(rules)


@_compiled
def _next_game(rules: Rules, agent: Packed, memory: Memory) -> Memory:
    return agent.unpack().next_game(rules, memory)


@_compiled
def _start_round(
    rules: Rules, agent: Packed, memory: Memory, *facts: Array
) -> tuple[Memory, Observation]:
    observation = game.opening_observation(rules, *facts)
    return _if_playing(
        observation, agent.unpack().start_round(rules, memory, observation), memory
    ), observation


@_compiled
def _observe(
    rules: Rules, agent: Packed, memory: Memory, observation: Observation, action: Array
) -> tuple[Memory, Observation]:
    memory = _if_playing(
        observation, agent.unpack().observe(rules, memory, observation, action), memory
    )
    return memory, game.after_bid(rules, observation, action)


@_compiled
def _showdown(
    rules: Rules, agent: Packed, memory: Memory, observation: Observation, hands: Array
) -> Memory:
    return _if_playing(
        observation, agent.unpack().showdown(rules, memory, observation, hands), memory
    )


@_compiled
def _act(
    rules: Rules, agent: Packed, memory: Memory, observation: Observation, key: Array
) -> Array:
    return agent.unpack().act(rules, memory, observation, key)


@jax.jit
def _key(seed: Array, seat: int, events: int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), seat), events)


def _if_playing(observation: Observation, new: Memory, old: Memory) -> Memory:
    """As in a tournament, an agent that is out of the game hears nothing more."""
    return jax.tree.map(
        lambda a, b: jnp.where(observation.dice[observation.seat] > 0, a, b), new, old
    )
