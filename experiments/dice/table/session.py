"""The loop of an interactive game: prompts, undo, logging, and resuming from the log."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from experiments.dice.table import screen
from experiments.output import dialogue
from experiments.runs import game_log
from experiments.runs.folder import Run
from ni.game.table import Hand, PublicTable
from ni.play.seat import Seat

LoggedRound = dict[str, Any]  # as docs/formats.md describes it
Commands = dict[str, Callable[[], None]]


@dataclasses.dataclass(frozen=True)
class SessionState:
    """All that is known about a game so far. Each step returns a new state, so undo is a stack.

    Attributes:
        table: The public state of the game.
        seats: The agents that follow the game. A step copies them, and never changes them in place.
        hands: Each seat's hand in this round, or None if that hand is unknown. The tuple is empty
            before the roll.
        past_rounds: The rounds that have ended.
    """

    table: PublicTable
    seats: tuple[Seat, ...]
    hands: tuple[Hand | None, ...] = ()
    past_rounds: tuple[LoggedRound, ...] = ()

    def rolled(self, hands: Sequence[Hand | None]) -> Self:
        table, seats = self.table, self._copies()
        assert table.opener is not None
        for seat in seats:
            seat.start_round(table.dice, hands[seat.seat] or (), table.opener, table.palifico)
        return dataclasses.replace(self, seats=seats, hands=tuple(hands))

    def after(self, player: int, move: str) -> Self:
        table, seats = self.table.after(player, move), self._copies()
        for seat in seats:
            seat.observe(player, move)
        return dataclasses.replace(self, table=table, seats=seats)

    def shown(self, hands: Sequence[Hand]) -> Self:
        seats = self._copies()
        for seat in seats:
            seat.showdown(hands)
        return dataclasses.replace(self, seats=seats, hands=tuple(hands))

    def announced(self, counts: Sequence[int]) -> Self:
        seats = self._copies()
        for seat in seats:
            seat.announce(counts)
        return dataclasses.replace(self, seats=seats)

    def settled(self, right: bool, logged: LoggedRound) -> Self:
        """Ends the round, and appends `logged` to `past_rounds` with each seat's remaining dice."""
        table = self.table.after_call(right)
        past_rounds = *self.past_rounds, logged | {"dice_after": list(table.dice)}
        return dataclasses.replace(self, table=table, hands=(), past_rounds=past_rounds)

    def _copies(self) -> tuple[Seat, ...]:
        return tuple(map(copy.copy, self.seats))


class GameSession(abc.ABC):
    """One interactive game. `dice_play` and `dice_advise --interactive` each extend this class.

    The game advances in steps. Each step is a line of text from the person or from an agent.

    Attributes:
        names: The players' names, by seat.
        now: The current state. It is up to date even if the person quits.
        undo_stack: The earlier states in which the person answered a prompt, for undo.
    """

    def __init__(self, run: Run, names: Sequence[str], start: SessionState):
        self.run, self.names, self.now = run, names, start
        self.rules = start.table.rules
        self.undo_stack: list[SessionState] = []

    def resume(self) -> bool:
        """Replays the steps in the run's log, and returns whether there was a log."""
        if self.run.folder is None or not (record := game_log.find(self.run.folder, 0)):
            return False
        with game_log.reading(self.run.folder):
            for state in self.replayed(record["rounds"]):
                self._go_to(state)
        return True

    def play_out(self) -> None:
        """Plays to the end, saving the log after every step. Quitting raises `dialogue.Quit`."""
        commands = self.commands() | {
            "undo": dialogue.undo_command(self.undo_stack),
            "rules": lambda: screen.show_rules(self.rules),
        }
        while not self.is_over():
            before = self.now
            try:
                self._go_to(self.next_position(commands))
            except dialogue.Undo:
                self.now = self.undo_stack.pop()
                self.show_again()
            else:
                self.show_changes(before)
            game_log.replace_with(self.run, self._record())
        self.run.notes.append(f"For NI to learn from this game, add --earlier={self.run.folder}")

    @abc.abstractmethod
    def is_over(self) -> bool: ...

    @abc.abstractmethod
    def question(self) -> str:
        """Shows whatever the person needs, and returns the prompt."""

    @abc.abstractmethod
    def step(self, text: str) -> SessionState:
        """Returns the state after a step, or raises an InputError."""

    @abc.abstractmethod
    def show_changes(self, before: SessionState) -> None:
        """Prints what happened in the step from `before` to the current state."""

    @abc.abstractmethod
    def unfinished_round(self) -> LoggedRound | None:
        """Returns the part of the unfinished round that may be logged, or None."""

    @abc.abstractmethod
    def replayed(self, rounds: list[LoggedRound]) -> Iterator[SessionState]:
        """Yields the state after each logged step. The caller sets `now` to each in turn."""

    def persons_turn(self) -> bool:
        return True

    def next_position(self, commands: Commands) -> SessionState:
        return dialogue.ask(self.question(), self.step, commands)

    def commands(self) -> Commands:
        """Returns the commands that the person can type, other than undo and rules."""
        return {}

    def show_again(self) -> None:  # noqa: B027
        """Shows the state that an undo has brought back."""

    def _go_to(self, state: SessionState) -> None:
        if self.persons_turn():
            self.undo_stack.append(self.now)
        self.now = state

    def _record(self) -> game_log.Record:
        unfinished = self.unfinished_round()
        return {
            "agents": self.names,
            "rules": dataclasses.asdict(self.rules),
            "winner": self.now.table.winner,
            "rounds": [*self.now.past_rounds, unfinished] if unfinished else self.now.past_rounds,
        }
