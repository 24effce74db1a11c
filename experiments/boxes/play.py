"""A game of Dots and Boxes between a person and the computer."""

import contextlib
import dataclasses
import secrets

from bluffbox_common.errors import InputError
from experiments import boxes_train
from experiments.boxes import judging, players, screen
from experiments.boxes_play import Config
from experiments.output import dialogue, terminal
from experiments.runs import compiling
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.core import notation
from qlearn.core.board import Board, describe
from qlearn.exact import judge, solver
from qlearn.play.saved import load_player
from qlearn.players.base import Learned, Player, replay
from qlearn.players.opponents import ChainsPlayer

RULES = (
    "Take turns to draw a line. Whoever draws a box's fourth side wins it and must move again. "
    "Most boxes wins.\nName a line by its number, or by two dots as in a1-b1."
)


def run(config: Config) -> Finished:
    compiling.configure()
    board, name, computer = players.board_of(config.board), config.player, None
    if name is None and 2 ** (board := board or Board()).lines > judging.QUICK_POSITIONS:
        name = "chains"
    if name is not None:
        computer = players.load("player", name, board, config.simulations)
        board, name = computer.board, players.anchored(name)
    seed = secrets.randbelow(2**32) if config.seed is None else config.seed
    config = dataclasses.replace(config, player=name, board=str(board), seed=seed)
    return execute(config, lambda run: _play(config, computer or _trained(run, config), seed))


def _trained(run: Run, config: Config) -> Player:
    terminal.say("Training an opponent...")
    folder = f"{run.folder}/opponent"
    boxes_train.run(
        boxes_train.Config(board=str(config.board), out=folder, resume=True, plot=False)
    )
    return load_player(folder)


def _play(config: Config, computer: Player, seed: int) -> Result:
    board, human = computer.board, int(config.seat == "second")
    lines: list[int] = []
    own: list[int] = []  # how many lines were drawn before each of the person's moves

    def show() -> None:
        state, marks = replay(board, lines), "CY" if human else "YC"
        terminal.say()
        terminal.say(screen.picture(board, state, marks, lines[own[-1] + 1 if own else 0 :]))
        terminal.say(f"You (Y) {state.scores[human]}, computer (C) {state.scores[1 - human]}")

    def undo() -> None:
        if not own:
            raise InputError("you have no move to undo")
        del lines[own.pop() :]
        show()

    def values() -> None:
        if not isinstance(computer, Learned):
            raise InputError(f"{name} has no Q-values; a trained table or network does")
        state, marks = replay(board, lines), "CY" if human else "YC"
        terminal.say(screen.picture(board, state, marks, values=computer.move_values(lines)))

    def read(text: str) -> int:
        return notation.check_lines(board, [*lines, notation.parse_line(text, board)])[-1]

    commands = {
        "hint": lambda: terminal.say(_hint(computer, lines)),
        "values": values,
        "undo": undo,
        "rules": lambda: terminal.say(RULES),
    }
    name = players.public_name(config.player or "trained", computer)
    terminal.say(
        f"{describe(board)}, against {name}. Type a line, or hint, values, undo, rules or quit."
    )
    with contextlib.suppress(dialogue.Quit, KeyboardInterrupt):
        while len(lines) < board.lines:
            if replay(board, lines).current_player == human:
                show()
                line = dialogue.ask("Your line", read, commands)
                own.append(len(lines))
            else:
                terminal.say(f"The computer draws {(line := computer.choose(lines, seed))}.")
            lines.append(line)
        show()
    scores = replay(board, lines).scores.tolist()
    result = {"board": str(board), "lines": lines, "finished": len(lines) == board.lines}
    return result | {"you": scores[human], "computer": scores[1 - human]}


def _hint(computer: Player, lines: list[int]) -> str:
    board = computer.board
    if board.lines - len(lines) > judge.MAX_LINES:
        adviser = computer if computer.deterministic else ChainsPlayer(board)
        return f"It is too early to be sure, but try {adviser.choose(lines)}."
    values = solver.solve(board, lines).move_values(lines)
    best = ", ".join(str(line) for line, value in values.items() if value == max(values.values()))
    return f"Best: {best}. With perfect play your margin from here is {max(values.values()):+d}."


def summary(result: Result) -> terminal.Summary:
    lead = result["you"] - result["computer"]
    ending = "You win" if lead > 0 else "The computer wins" if lead else "A tie"
    return [
        f"{ending if result['finished'] else 'You left'}: {result['you']} to {result['computer']}."
    ]
