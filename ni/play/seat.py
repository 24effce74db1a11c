"""`Seat`: lets one agent play in a game that another program runs."""

from collections.abc import Iterable, Sequence

import jax
import numpy as np
from jax import Array

from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytree_base import flattened_once, with_fields
from bluffbox_common.pytrees import Tree
from ni.agents.base import Agent, Memory, PlayContext
from ni.agents.plain import MAX_ROUNDS, for_series, forfeit_reason
from ni.fitting.online import OnlineFitter
from ni.fitting.rounds import Round, round_of
from ni.game import notation
from ni.game.engine import Observation
from ni.game.notation import Move
from ni.game.rules import Rules
from ni.game.table import Hand, PublicTable
from ni.play import names
from ni.play.naive_intelligence import NI, family_of
from ni.play.registry import make_agent


class Seat:
    """A stateful interface for one agent, in a game that another program or a real table runs.

    Call `start_round` when the dice are rolled, and `observe` for every move. On the agent's turn,
    `decide` returns its move. After a call, you can report the hands with `showdown`.

    Seats count from 0 and faces from 1. A move that is out of turn or against the rules raises a
    ValueError and changes nothing. `copy.copy(seat)` makes a snapshot that you can go back to.

    Args:
        rules: The rules.
        agent: An agent or its name.
        seat: The agent's own seat.
        seed: The seed of the agent's random numbers.
        remember: Whether the agent keeps its memory from one game to the next, including what it
            has inferred about the player in each seat.
        learn: Whether NI fits models of each opponent at the start of each new game, from the
            showdowns so far. The agent must be NI.
    """

    def __init__(
        self,
        rules: Rules,
        agent: str | Agent = "ni",
        seat: int = 0,
        seed: int = 0,
        remember: bool = False,
        learn: bool = False,
    ):
        if not isinstance(rules, Rules):
            raise InputError(f"rules must be an ni.Rules, as from Rules.preset(), not {rules!r}")
        self.rules, self._remember, self._learn = rules, bool(remember), bool(learn)
        if learn and isinstance(agent, str) and (spec := names.parse(agent)).built_in == "ni":
            agent = spec.with_option("learn", "true").text  # Other options may need `learn`.
        self.agent = make_agent(agent)
        self.seat = whole_number("seat", seat, 0, rules.players - 1)
        self._seed = np.uint32(whole_number("seed", seed, 0, 2**32 - 1))
        self._memory = call_compiled(rules, "start", self._prepared)
        self._fitter: OnlineFitter | None = None
        self._shown: tuple[Round, ...] = ()  # this game's revealed rounds, which NI will learn from
        self._called_in_turn = True
        self._table = PublicTable.before_game(rules)
        self._hand: Hand = ()
        self._awaits_showdown = False
        self._may_be_right = True  # whether the last call may be right, given what was revealed
        self._movers: frozenset[int] = frozenset()
        self._events = 0

    @property
    def agent(self) -> Agent:
        """The agent. You can assign an agent with new weights, even in the middle of a game."""
        return self._agent

    @agent.setter
    def agent(self, agent: Agent) -> None:
        if self._learn and not isinstance(agent, NI):
            raise InputError(
                f"learn=True works only with NI, not {type(agent).__name__}; to let another agent "
                "keep its memory between games, use remember=True"
            )
        # A caller can compute the agent's action values from `decision`.
        PlayContext(self.rules, reports_values=True).check([agent])
        self._agent = with_fields(agent, learn=True) if self._learn else agent
        series_agent = for_series(self._agent, MAX_ROUNDS if self._remember else 1)
        self._prepared = flattened_once(jax.device_put(series_agent.for_rules(self.rules)))

    @property
    def _learns(self) -> bool:
        return isinstance(self.agent, NI) and self.agent.learn

    @property
    def to_move(self) -> int | None:
        """The seat whose turn it is, or None between rounds."""
        return self._table.to_move

    @property
    def palifico(self) -> bool:
        """Whether the latest round is a palifico round."""
        return self._table.palifico

    def start_round(
        self,
        dice: Sequence[int],
        hand: str | Iterable[int],
        opener: int,
        palifico: bool | None = None,
    ) -> None:
        """Starts a round. If `dice` cannot follow from the last round, it also starts a new game.

        Args:
            dice: Each seat's number of dice, with 0 for a player who is out.
            hand: The faces of the agent's own dice, such as `"13356"` or `[1, 3, 3, 5, 6]`.
            opener: The seat that bids first.
            palifico: Whether this is a palifico round. By default it is inferred from earlier
                rounds.
        """
        rules, counts = self.rules, self._checked_dice(dice)
        opener = whole_number("opener", opener, 0, rules.players - 1)
        if not counts[opener]:
            raise InputError(f"seat {opener} cannot open: it has no dice")
        own_hand = self._checked_hand(hand, self.seat, counts)
        if palifico and not rules.palifico:
            raise InputError("these rules have no palifico rounds")

        memory = self._memory
        if self._continues(counts):
            table = self._table.new_round(counts, opener, palifico)
        else:
            table = PublicTable.from_mid_game(rules, counts, opener, palifico)
            memory = self._new_game()
        self._memory = self._updated_memory(
            "start_round", memory, table.observation(self.seat, own_hand)
        )
        self._table, self._hand, self._awaits_showdown = table, own_hand, False
        self._events += 1

    def observe(self, player: int, move: str) -> None:
        """Records a `move` by the seat `player`.

        Report every move, including the agent's own moves and the call that ends the round. Any
        player with dice, except the bidder, may call calza out of turn.
        """
        player = whole_number("player", player, 0, self.rules.players - 1)
        before = self._bidding()
        table = before.after(player, move)
        action = np.int32(notation.action_of(table.moves[-1][1], self.rules))
        observation = before.observation(self.seat, self._hand, mover=player)
        self._memory = self._updated_memory("observe", self._memory, observation, action)
        self._table, self._awaits_showdown = table, table.is_called
        self._may_be_right, self._called_in_turn = True, player == before.to_move
        self._movers |= {player}
        self._events += 1

    def decide(self) -> Move:
        """Returns the agent's move, but does not play it. To play it, pass it to `observe`."""
        memory, observation, key = self.decision()
        action = int(call_compiled(self.rules, "act", self._prepared, memory, observation, key))
        if not (0 <= action < self.rules.num_actions and observation.legal_action_mask[action]):
            raise InputError(f"the agent {forfeit_reason(self.agent, observation)}")
        return notation.to_move(action, self.rules)

    def showdown(self, hands: Sequence[str | Iterable[int]]) -> None:
        """Reports the faces of every seat's dice after a call.

        This is optional, but NI learns most about its opponents from it.
        """
        if not self._awaits_showdown:
            raise InputError(
                "use showdown or announce only once per round, after the call is passed to observe"
            )
        if not hasattr(hands, "__len__") or len(hands) != self.rules.players:
            raise InputError(
                f"give a hand for each of the {self.rules.players} seats; use [] for an empty hand"
            )
        shown = [self._checked_hand(hand, n, self._table.dice) for n, hand in enumerate(hands)]
        if shown[self.seat] != self._hand:
            raise InputError(
                f"the hand given for seat {self.seat} is {list(shown[self.seat])}, but that seat "
                f"started the round with {list(self._hand)}"
            )
        counts = np.stack([notation.to_counts(hand, self.rules) for hand in shown])
        observation = self._table.observation(self.seat, self._hand)
        self._memory = self._updated_memory("showdown", self._memory, observation, counts)
        self._awaits_showdown, self._may_be_right = False, self._table.is_right(shown)
        if self._learns:
            self._shown = (
                *self._shown[-MAX_ROUNDS:],
                round_of(self._table, shown, self._called_in_turn),
            )

    def announce(self, count: int | Iterable[int]) -> None:
        """Reports how many dice count toward the called bid, when the hands are not revealed.

        If you know only whether the call was right, give every count that agrees with that result.
        """
        if not self._awaits_showdown:
            raise InputError(
                "use announce or showdown only once per round, after the call is passed to observe"
            )
        table, reported = self._table, list(count) if isinstance(count, Iterable) else [count]
        reported = [whole_number("a count", total, 0, 1000) for total in reported]
        held, hidden = table.count([self._hand]), sum(table.dice) - len(self._hand)
        if not (possible := [total for total in reported if held <= total <= held + hidden]):
            raise InputError(
                f"the count must be from {held} to {held + hidden}, as you hold {held} of the "
                "matching dice"
            )
        counts = np.isin(np.arange(sum(self.rules.dice) + 1), possible)
        observation = table.observation(self.seat, self._hand)
        self._memory = self._updated_memory("counted", self._memory, observation, counts)
        self._awaits_showdown = False
        self._may_be_right = any(map(table.is_right_for_count, possible))

    def has_seen_a_move_of(self, player: int) -> bool:
        """Returns whether the seat `player` has moved since the agent's memory was last reset."""
        return player in self._movers

    def decision(self) -> tuple[Memory, Observation, Array]:
        """Returns the memory, observation and key that `decide` would pass to the agent's `act`."""
        table = self._bidding()
        if table.to_move != self.seat:
            raise InputError(f"it is seat {table.to_move}'s turn, not seat {self.seat}'s")
        # The key depends only on the seed and the events, so a second call gives the same move.
        key = _key(self._seed, self.seat, self._events)
        return self._memory, table.observation(self.seat, self._hand), key

    def _new_game(self) -> Memory:
        """Returns the memory to start a game with, after any refit."""
        rules = self.rules
        if self._shown and isinstance(self.agent, NI):
            fitter = self._fitter or OnlineFitter.of(
                family_of(self.agent), self.agent.floor, rules.players - 1
            )
            self._fitter, self._shown = fitter.after_own_game(rules, self._shown, self.seat), ()
        if self._remember:
            memory = call_compiled(rules, "next_game", self._prepared, self._memory)
        else:
            memory, self._movers = call_compiled(rules, "start", self._prepared), frozenset()
        if type(self.agent).draw_for_game is not Agent.draw_for_game:
            key = jax.random.fold_in(_key(self._seed, self.seat, self._events), 0)
            memory = call_compiled(rules, "draw_for_game", self._prepared, memory, key)
        if self._learns and self._fitter:
            return memory._replace(models=jax.device_put(self._fitter.models))
        return memory

    def _updated_memory(
        self, hook: str, memory: Memory, observation: Observation, *hook_args: object
    ) -> Memory:
        """Applies the agent's method `hook`, unless the agent is out, as in a tournament."""
        if not observation.dice[self.seat] or not jax.tree.leaves(memory):
            return memory
        return _update_memory(self.rules, hook, self._prepared, memory, observation, *hook_args)

    def _bidding(self) -> PublicTable:
        if self._table.to_move is None:
            raise InputError("no round is under way; call start_round first")
        return self._table

    def _continues(self, dice: list[int]) -> bool:
        """Returns whether a round with these `dice` belongs to the same game as the last round."""
        if self._table.opener is None or self.rules.one_round:
            return False
        table, before = self._table, np.array(self._table.dice)
        gain = np.maximum(dice - before, 0)
        if not table.is_called:  # The call may not have been reported.
            return gain.sum() <= (self.rules.exact == "calza") and not gain[before == 0].any()
        if not gain.any() and sum(dice) < before.sum():
            return True
        if self._may_be_right and list(table.after_call(True).dice) == dice:  # a right calza
            return True
        # A program may deal round after round without taking dice away, and that is one game. But
        # NI learns only between games, so with `learn` each such round starts a new game.
        may_be_over = any(table.after_call(right).winner is not None for right in (False, True))
        return not (gain.any() or may_be_over or self._learns)

    def _checked_dice(self, dice: Sequence[int]) -> list[int]:
        if not hasattr(dice, "__len__") or len(dice) != self.rules.players:
            raise InputError(
                f"dice must list a number for each of the {self.rules.players} seats, not {dice!r}"
            )
        max_dice = self.rules.dice
        counts = [whole_number(f"seat {n}'s dice", d, 0, max_dice[n]) for n, d in enumerate(dice)]
        if np.count_nonzero(counts) < 2:
            raise InputError("a round needs at least two seats with dice")
        if self.rules.drops == "winner" and 0 in counts:
            raise InputError(f"seat {counts.index(0)} has no dice, so it has won the game")
        return counts

    def _checked_hand(self, hand: str | Iterable[int], seat: int, dice: Sequence[int]) -> Hand:
        faces = notation.parse_hand(hand, self.rules)
        if len(faces) != dice[seat]:
            raise InputError(f"seat {seat} has {dice[seat]} dice, but its hand shows {len(faces)}")
        return faces


def with_fitter(seat: Seat, fitter: OnlineFitter) -> Seat:
    """Returns a new seat with the same rules, agent and seed, whose NI starts from `fitter`."""
    new = Seat(seat.rules, seat.agent, seat.seat, int(seat._seed), learn=True)  # noqa: SLF001
    new._fitter = fitter  # noqa: SLF001
    return new


@jit(static=("rules", "method"), tuning=SMALL_OPERATIONS)
def call_compiled(rules: Rules, method: str, agent: Agent, *arguments: Tree) -> Tree:
    """Calls an agent's method under `jit`. It compiles once per rule set and tree structure."""
    return getattr(agent, method)(rules, *arguments)


@jit(static=("rules", "hook"), tuning=SMALL_OPERATIONS, keep_trace=True)
def _update_memory(
    rules: Rules, hook: str, agent: Agent, memory: Memory, *hook_args: Array
) -> Memory:
    """Like `call_compiled`, for the memory updates whose traces the adviser caches on disk."""
    return getattr(agent, hook)(rules, memory, *hook_args)


@jit
def _key(seed: Array, seat: int, events: int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), seat), events)
