"""`dice_advise --interactive`: follows a game at a real table. The user is player 1, in seat 0."""

import contextlib
import dataclasses
import functools
import unicodedata
from collections.abc import Iterator, Sequence

from bluffbox_common.errors import InputError
from experiments.dice.table import hints, people, screen, warmup
from experiments.dice.table.session import Commands, GameSession, LoggedRound, SessionState
from experiments.output import dialogue, terminal
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.game import notation
from ni.game.notation import Move
from ni.game.table import Hand, PublicTable
from ni.play.seat import Seat

_VERDICTS = {"y": True, "yes": True, "n": False, "no": False}


def follow(run: Run, seat: Seat, names: Sequence[str], dice: tuple[int, ...], why: bool) -> Result:
    """Asks the user for each move of the game, and returns the last advice that was given."""
    terminal.say(
        f"The order of play is {', '.join(names)}. You are {names[0]}. "
        "At any prompt you can type why, undo, rules or quit."
    )
    if seat.rules.exact == "calza" and len(names) > 2:
        terminal.say(f"For a calza out of turn, say who called it, as in: {names[-1]} calza")
    start = SessionState(PublicTable.before_game(seat.rules, dice), (seat,))
    compile_updates = functools.partial(warmup.compile_belief_updates, hears_counts=True)
    tasks = [functools.partial(task, seat) for task in (warmup.compile_advice, compile_updates)]
    with warmup.in_background(tasks) as ready:
        game = _AdvisedGame(run, names, start, ready, why)
        if game.resume():
            terminal.say(f"Resuming the logged game in round {len(game.now.past_rounds) + 1}.")
        with contextlib.suppress(dialogue.Quit):
            game.play_out()
            winner = game.now.table.winner
            endings = {None: "You are out.", 0: "You win."}
            terminal.say(endings.get(winner) or f"{names[winner or 0]} wins.")
    return game.advice


class _AdvisedGame(GameSession):
    """A game at a real table, in which the user types every step.

    The steps are who opens the game, and then each round's hand, moves and showdown.
    """

    def __init__(
        self, run: Run, names: Sequence[str], start: SessionState, ready: warmup.Task, why: bool
    ):
        super().__init__(run, names, start)
        self.ready = ready  # Waits until compilation has finished.
        self.why = why  # Whether to show the details with all advice.
        self.advice: Result = {}

    def is_over(self) -> bool:
        return self.now.table.winner is not None or not self.now.table.dice[0]

    def question(self) -> str:
        table = self.now.table
        if table.opener is None:
            return f"Who opens (a name, or 1 to {len(table.dice)})"
        if not self.now.hands:
            dice = ",".join(map(str, table.dice))
            return f"Round {len(self.now.past_rounds) + 1}, dice {dice}. Your hand"
        if table.to_move is None:
            others = " / ".join(self.names[seat] for seat in self._others)
            if self._is_one_die_hidden:
                return f"Was the call right (y/n)? Or type the die of {others}"
            return f"How many {self._called.face}s in all? Or type the hands of {others}"
        if table.to_move != 0:
            name = self.names[table.to_move]
            return f"{name[0].upper()}{name[1:]}'s move"
        self.advice = hints.advice_of(self.now.seats[0], self.names)
        terminal.show(
            [*hints.summary(self.advice), *(hints.details(self.advice) if self.why else ())]
        )
        return f"Your move (Enter for {notation.move_text(self.advice['move'], self.rules)})"

    def commands(self) -> Commands:
        def why() -> None:
            if not self.advice:
                raise InputError("there is no advice to explain yet")
            terminal.show(hints.details(self.advice))

        return {"why": why}

    def step(self, text: str) -> SessionState:
        table = self.now.table
        if table.opener is None:
            return self._opened(text)
        if not self.now.hands:
            return self._rolled(text)
        if table.to_move is None:
            return self._settled(text)
        advised = self.advice.get("move", "") if table.to_move == 0 else ""
        return self._moved(table.to_move, text or advised)

    def show_changes(self, before: SessionState) -> None:
        now = self.now
        if len(now.past_rounds) > len(before.past_rounds):
            verdict = f"The call was {'right' if now.past_rounds[-1]['right'] else 'wrong'}."
            outcome = screen.outcome(self.rules, self.names, now.past_rounds[-1])
            terminal.say(" ".join([verdict, *outcome]))
        elif now.table.moves:
            screen.note_wilds(now.table)
        elif now.hands and now.table.palifico:
            terminal.say("This is a palifico round.")

    def unfinished_round(self) -> LoggedRound | None:
        return _round_record(self.now) if self.now.hands else None

    def replayed(self, rounds: list[LoggedRound]) -> Iterator[SessionState]:
        yield from (self._opened_by(logged_round["opener"]) for logged_round in rounds[:1])
        for logged_round in rounds:
            own_hand, *others = (hand and "".join(map(str, hand)) for hand in logged_round["hands"])
            yield self.step(own_hand)
            yield from (self.now.after(player, move) for player, move in logged_round["moves"])
            if "right" in logged_round:
                shown = "/".join(filter(None, others))
                announced = (
                    str(logged_round["count"])
                    if "count" in logged_round
                    else "ny"[logged_round["right"]]
                )
                yield self.step(announced if None in others else shown)

    @property
    def _others(self) -> list[int]:
        return [seat for seat, dice in enumerate(self.now.table.dice) if seat and dice]

    @property
    def _called(self) -> Move:
        return self.now.table.moves[-2][1]

    @property
    def _is_one_die_hidden(self) -> bool:
        """Whether the others hold one die in total. A typed number is then that die's face.

        With more hidden dice, a typed hand cannot be confused with a count.
        """
        return sum(self.now.table.dice[1:]) == 1

    def _opened(self, text: str) -> SessionState:
        dice = self.now.table.dice
        if (opener := people.seat_of(text, self.names)) is None or not dice[opener]:
            players = (str(seat + 1) for seat in (0, *self._others))
            raise InputError(
                f"type the number of one of the players {', '.join(players)}, or a player's name"
            )
        return self._opened_by(opener)

    def _opened_by(self, opener: int) -> SessionState:
        table = PublicTable.from_mid_game(self.rules, self.now.table.dice, opener)
        return dataclasses.replace(self.now, table=table)

    def _rolled(self, text: str) -> SessionState:
        hands = [self._hand(0, text), *(None if dice else () for dice in self.now.table.dice[1:])]
        self.ready()
        return self.now.rolled(hands)

    def _moved(self, turn: int, text: str) -> SessionState:
        try:
            player, move = turn, notation.parse_move(text, self.rules)
        except InputError:
            if not (seat_and_move := people.split_speaker(text, self.names)):
                raise
            player, move = seat_and_move[0], notation.parse_move(seat_and_move[1], self.rules)
        if player == turn or self.now.table.may_interrupt(player, move):
            return self.now.after(player, move)
        refusal = f"it is the turn of {self.names[turn]}"
        if self.rules.exact == "calza":
            refusal += (
                "; only calza may be called out of turn, by a player who has dice "
                "and is not the bidder"
            )
        raise InputError(refusal)

    def _settled(self, text: str) -> SessionState:
        now, right = self.now, _VERDICTS.get(text.lower().rstrip(".!"))
        count_entry = {}
        if right is not None:
            own_count, hidden = now.table.count([now.hands[0] or ()]), sum(now.table.dice[1:])
            counts = [
                n
                for n in range(own_count, own_count + hidden + 1)
                if now.table.is_right_for_count(n) == right
            ]
            # The typed verdict is accepted even if no possible count agrees with it.
            now = now.announced(counts) if counts else now
        elif (count := self._count(text)) is not None:
            now, right = now.announced([count]), now.table.is_right_for_count(count)
            count_entry = {"count": count}
        else:
            hands = self._hands(text)
            now, right = now.shown(hands), now.table.is_right(hands)
        return now.settled(right, _round_record(now) | count_entry | {"right": right})

    def _count(self, text: str) -> int | None:
        """Reads the announced number of matching dice, as in `5`, `five` or `five fours`."""
        count = notation.parse_count(text, self._called)
        # A hand of two or more dice reads as 11 or more, so a number up to 10 is a count.
        if count is None or self._is_one_die_hidden or count > max(sum(self.now.table.dice), 10):
            return None
        return count

    def _hands(self, text: str) -> list[Hand]:
        others, text = self._others, unicodedata.normalize("NFKC", text)
        parts = text.split("/") if "/" in text or len(others) == 1 else text.split()
        if len(parts) != len(others):
            raise InputError(
                f"type the number of matching dice, or {terminal.pluralise(len(others), 'hand')} "
                "as in 13356 / 2246, or y or n for whether the call was right"
            )
        hands = [hand or () for hand in self.now.hands]
        for player, part in zip(others, parts, strict=True):
            hands[player] = self._hand(player, part)
        return hands

    def _hand(self, player: int, text: str) -> Hand:
        hand, dice = notation.parse_hand(text, self.rules), self.now.table.dice[player]
        if len(hand) != dice:
            holder = f"{self.names[player]} has" if player else "you have"
            raise InputError(f"{holder} {terminal.pluralise(dice, 'die', 'dice')}, not {len(hand)}")
        return hand


def _round_record(state: SessionState) -> LoggedRound:
    table = state.table
    setup = {"dice": table.dice, "opener": table.opener, "palifico": table.palifico}
    return setup | {"hands": state.hands, "moves": table.moves}
