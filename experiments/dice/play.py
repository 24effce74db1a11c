"""The `dice_play` command: a game of Liar's Dice between a person and agents."""

import contextlib
import copy
import dataclasses
import functools
import secrets
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jax import Array

from bluffbox_common.compiling import fast_compile, jit
from bluffbox_common.errors import InputError
from bluffbox_common.integers import hash32
from bluffbox_common.pytree_base import with_fields
from experiments.dice.table import earlier, hints, people, screen, warmup
from experiments.dice.table.session import Commands, GameSession, LoggedRound, SessionState
from experiments.dice_play import Config
from experiments.flags.agents import agent_list, display_name, user_code
from experiments.flags.config import prefix_errors
from experiments.output import dialogue, terminal
from experiments.runs import compiling
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.game import engine, notation
from ni.game.rules import Rules
from ni.game.table import Hand, PublicTable
from ni.play.names import parse
from ni.play.seat import Seat

HINT_ROLLOUTS = 2048


def run(config: Config) -> FinishedRun:
    with fast_compile(), compiling.user_code_errors(user_code(agent_list(config.agents))):
        return _run(config)


def _run(config: Config) -> FinishedRun:
    seed = secrets.randbelow(2**32) if config.seed is None else config.seed
    specs = agent_list(config.agents)
    humans = [n for n, spec in enumerate(specs) if parse(spec).name.lower() == "human"]
    if len(humans) != 1:
        raise InputError(
            f"--agents must list human exactly once, as in human,ni,ei, not {config.agents!r}"
        )
    rules, human = config.rules_for_seats(len(specs)), humans[0]
    labels = [parse(spec).label for spec in specs]
    specs[human] = "ni"  # NI follows the game from the person's seat, to give hints.
    # The agents get a different seed, because they could compute the dice from `seed`.
    agents_seed = hash32("agents", seed)
    with prefix_errors("agents"):
        seats = tuple(Seat(rules, spec, n, agents_seed) for n, spec in enumerate(specs))
        earlier.check_options(rules, [seat.agent for seat in seats], config.earlier)
    default_names = [f"{parse(display_name(spec)).name}#{n + 1}" for n, spec in enumerate(specs)]
    default_names[human] = "You"
    default_names = [label or name for label, name in zip(labels, default_names, strict=True)]
    names = people.names_of(config.names, screen.disambiguated(default_names))
    config = dataclasses.replace(config, seed=seed, earlier=earlier.expand_paths(config.earlier))
    earlier_games = earlier.games(config.earlier, rules, names)

    def work(run: Run) -> Result:
        fitted_seats = tuple(earlier.fit_opponent_models(seats, names, earlier_games))
        return _AgainstAgents(run, names, fitted_seats, human, seed).result()

    return execute(config, work)


class _AgainstAgents(GameSession):
    """A game in which every step is a move. The dice are rolled from the seed."""

    def __init__(
        self, run: Run, names: Sequence[str], seats: tuple[Seat, ...], human: int, seed: int
    ):
        rules = seats[0].rules
        table = PublicTable.before_game(rules).new_round(rules.dice, seed % rules.players)
        super().__init__(run, names, SessionState(table, seats))
        self.human, self.seed = human, seed
        self.ready: warmup.Task = lambda: None  # waits until the agents are compiled

    def result(self) -> Result:
        seats, human_seat = self.now.seats, self.now.seats[self.human]
        tasks = [
            functools.partial(warmup.compile_decision, seat)
            for seat in seats
            if seat is not human_seat
        ]
        tasks += [functools.partial(warmup.compile_belief_updates, seat) for seat in seats]
        hint = functools.partial(warmup.compile_advice, _with_hint_rollouts(human_seat))
        with (
            warmup.in_background(tasks, [hint]) as self.ready,
            contextlib.suppress(dialogue.Quit),
        ):
            screen.show_rules(self.rules)
            terminal.say("Type a move, or one of these commands: hint, why, undo, rules, quit.")
            self.now = self.now.rolled(self._hands(self.now))
            self.resume()
            self.show_again()
            self.play_out()
        winner = self.now.table.winner
        return {
            "players": self.names,
            "winner": None if winner is None else self.names[winner],
            "rounds": self.now.past_rounds,
            "you": self.names[self.human],
            "finished": self.is_over(),
        }

    def is_over(self) -> bool:
        moves = sum(len(logged_round["moves"]) for logged_round in self.now.past_rounds)
        return self.now.table.winner is not None or moves >= engine.move_limit(self.rules)

    def persons_turn(self) -> bool:
        return self._mover == self.human

    def commands(self) -> Commands:
        def show(describe: Callable[[Result], terminal.Summary]) -> None:
            with terminal.progress_bar("thinking", None):
                advice = hints.advice_of(
                    _with_hint_rollouts(self.now.seats[self.human]), self.names
                )
            terminal.show(describe(advice))

        return {"hint": lambda: show(hints.summary), "why": lambda: show(hints.details)}

    def question(self) -> str:
        bids = " ".join(move for _, move in self.now.table.moves)
        return f"Bids: {bids}. Your move" if bids else "You open"

    def next_position(self, commands: Commands) -> SessionState:
        if self.persons_turn():
            return super().next_position(commands)
        self.ready()
        with prefix_errors("agents"):
            move = self.now.seats[self._mover].decide()
        verb = "bids" if move.quantity else "calls"
        terminal.say(f"{self.names[self._mover]} {verb} {notation.move_text(move, self.rules)}")
        return self.step(move)

    def step(self, text: str) -> SessionState:
        # This call rejects a bad move at once, without waiting for compilation.
        self.now.table.after(self._mover, text)
        self.ready()
        after = self.now.after(self._mover, text)
        if not after.table.is_called:
            return after
        hands = [hand or () for hand in after.hands]
        after = after.shown(hands).settled(after.table.is_right(hands), _round_record(after))
        return after.rolled(self._hands(after)) if after.table.winner is None else after

    def show_changes(self, before: SessionState) -> None:
        if self.now.table.moves:
            screen.note_wilds(self.now.table)
        else:
            terminal.show(screen.showdown(self.rules, self.names, self.now.past_rounds[-1]))
            self.show_again()

    def show_again(self) -> None:
        table = self.now.table
        if table.winner is not None:
            return
        title = screen.round_title(len(self.now.past_rounds) + 1, table.palifico)
        playing = (f"{name}: {n}" for name, n in zip(self.names, table.dice, strict=True) if n)
        terminal.say(f"\n{title}. {sum(table.dice)} dice ({', '.join(playing)})")
        if hand := self.now.hands[self.human]:
            terminal.say(screen.dice_picture(hand))

    def unfinished_round(self) -> LoggedRound | None:
        """Returns the current round for the log, with the agents' hands hidden."""
        if not self.now.table.moves:
            return None
        hands = [
            None if hand and n != self.human else hand for n, hand in enumerate(self.now.hands)
        ]
        return _round_record(self.now) | {"hands": hands, "dice": self.now.table.dice}

    def replayed(self, rounds: list[LoggedRound]) -> Iterator[SessionState]:
        return (self.step(move) for logged_round in rounds for _, move in logged_round["moves"])

    @property
    def _mover(self) -> int:
        if (player := self.now.table.to_move) is None:
            raise InputError("the game is over")
        return player

    def _hands(self, state: SessionState) -> list[Hand]:
        dice = np.array(state.table.dice, np.int32)
        rolled = _roll(self.rules, np.uint32(self.seed), len(state.past_rounds), dice)
        return [notation.to_faces(hand) for hand in rolled.tolist()]


def _round_record(state: SessionState) -> LoggedRound:
    table = state.table
    return {"hands": state.hands, "palifico": table.palifico, "moves": table.moves}


@jit(static="rules")
def _roll(rules: Rules, seed: Array, round_number: int, dice: Array) -> Array:
    """Returns the hands [P, F].

    A saved game holds only its seed, so the hands that a seed gives must never change.
    """
    key, max_dice = jax.random.fold_in(jax.random.key(seed), round_number), max(rules.dice)
    faces = jax.random.bits(key, (rules.players, max_dice)) % rules.faces
    is_held = np.arange(max_dice) < dice[:, None]
    return (jax.nn.one_hot(faces, rules.faces, dtype=np.int32) * is_held[..., None]).sum(1)


def _with_hint_rollouts(seat: Seat) -> Seat:
    """Returns a copy of `seat` whose NI uses `HINT_ROLLOUTS` rollouts, for hints.

    The original seat keeps the default number, so that it shares compiled code with an NI opponent.
    """
    seat = copy.copy(seat)
    seat.agent = with_fields(seat.agent, rollouts=HINT_ROLLOUTS)
    return seat


def summary(result: Result) -> terminal.Summary:
    if (winner := result["winner"]) is not None:
        return ["", "You win!" if winner == result.get("you", "You") else f"{winner} wins."]
    if result.get("finished"):
        return ["", "The game reached the limit on moves, and nobody won."]
    return ["", "You left the game."]
