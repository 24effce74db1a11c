"""`boxes_play`: a game of Dots and Boxes between a person and the computer."""

import contextlib
import dataclasses
import secrets
from pathlib import Path

import numpy as np

from bluffbox_common import formats, storage
from bluffbox_common.errors import InputError
from experiments import boxes_train
from experiments.boxes import judging, players, positions, screen
from experiments.boxes_play import Config
from experiments.flags.config import absolute
from experiments.output import dialogue, terminal
from experiments.runs import chunks, compiling, inputs, stored
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from qlearn.game import notation
from qlearn.game.board import Board, describe
from qlearn.game.position import Position
from qlearn.play.registry import make_player
from qlearn.play.saved import load_player
from qlearn.players.base import Learned, Player, choose_line, line_values
from qlearn.solver import solution

# The solver's limits for a hint. A larger table would take more than HINT_SECONDS to fill.
HINT_SECONDS, HINT_GIGABYTES = 2, 0.02
THINKING_MESSAGE = "Thinking. The first time can take half a minute, because the code must compile."
RULES = (
    "Take turns to draw a line. Whoever draws a box's fourth side wins it and must move again. "
    "The player with the most boxes wins.\n"
    "Name a line by its number, or by its two dots, as in a1-b1."
)


def run(config: Config) -> FinishedRun:
    board, name, computer = players.board_of(config.board), config.player, None
    if name is not None and players.is_saved(name):  # A saved player determines the board.
        computer = players.load("player", name, board, config.simulations)
        board = computer.board
    start = positions.from_flags(board, config.position, config.first_line)
    if name is None and 2**start.board.lines > judging.MAX_JUDGED_POSITIONS:
        name = "expert"
    if name is not None and computer is None:
        computer = players.load("player", name, start.board, config.simulations)
    seed = secrets.randbelow(2**32) if config.seed is None else config.seed
    config = dataclasses.replace(
        config,
        player=name and players.with_absolute_paths(name),
        board=str(start.board),
        position=config.position and absolute(config.position),
        seed=seed,
    )
    with compiling.user_code_errors(players.user_code_flags("player", name)):
        return execute(
            config,
            lambda run: _play(run, config, computer or _train_opponent(run, config), start, seed),
        )


def _train_opponent(run: Run, config: Config) -> Player:
    terminal.say("Training an opponent...")
    folder = f"{run.folder}/opponent"
    boxes_train.run(
        boxes_train.Config(board=str(config.board), out=folder, resume=True, plot=False)
    )
    return load_player(folder)


def _play(run: Run, config: Config, computer: Player, start: Position, seed: int) -> Result:
    board, human = computer.board, int(config.seat == "second")
    marks = "CY" if human else "YC"
    lines = _restore_lines(run, start)  # the lines drawn since the starting position
    # For each of the person's moves, the number of lines that were drawn before it.
    human_turns = [n for n in range(len(lines)) if start.state(lines[:n]).current_player == human]

    def save() -> None:
        chunks.save(run, len(lines), {"lines": np.array(lines, np.int32)})

    def show() -> None:
        state = start.state(lines)
        recent = lines[human_turns[-1] + 1 if human_turns else 0 :]
        terminal.say()
        terminal.say(screen.picture(board, state, marks, recent))
        terminal.say(f"You (Y) {state.scores[human]}, computer (C) {state.scores[1 - human]}")

    def undo() -> None:
        if not human_turns:
            raise InputError("you have no move to undo")
        del lines[human_turns.pop() :]
        save()
        show()

    def hint() -> None:
        with terminal.status(THINKING_MESSAGE):
            words = _hint(start, lines)
        terminal.say(words)

    def values() -> None:
        if not isinstance(computer, Learned):
            raise InputError(f"{name} has no Q-values; only a trained table or network has them")
        state = start.state(lines)
        terminal.say(screen.picture(board, state, marks, values=line_values(computer, state)))

    def read(text: str) -> int:
        return notation.check_lines(
            board, [*start.lines, *lines, notation.parse_line(text, board)]
        )[-1]

    commands = {
        "hint": hint,
        "values": values,
        "undo": undo,
        "rules": lambda: terminal.say(RULES),
    }
    name = players.public_name(config.player or "trained", computer)
    terminal.say(
        f"{describe(board)}, against {name}. Type a line, or hint, values, undo, rules or quit."
    )
    with contextlib.suppress(dialogue.Quit):
        while not (state := start.state(lines)).terminated:
            if state.current_player == human:
                show()
                line = dialogue.ask("Your line", read, commands)
                human_turns.append(len(lines))
            else:
                with terminal.status(THINKING_MESSAGE):
                    line = choose_line(computer, state, seed)
                terminal.say(f"The computer draws {line}.")
            lines.append(line)
            save()
        show()
    scores, drawn = start.state(lines).scores.tolist(), [*start.lines, *lines]
    result = {"board": str(board), "lines": drawn, "finished": len(drawn) == board.lines}
    if start.lines:
        result["start"] = positions.to_result(start) | {"ordered": start.is_ordered}
    return result | {"you": scores[human], "computer": scores[1 - human]}


def _restore_lines(run: Run, start: Position) -> list[int]:
    plan = chunks.Plan("lines", start.board.lines, 1, open_ended=True)
    lines = chunks.restore(run, plan, {"lines": np.zeros(0, np.int32)})[1]["lines"].ravel().tolist()
    return notation.check_lines(start.board, [*start.lines, *lines])[len(start.lines) :]


def stored_game(folder: Path) -> Result:
    """Returns the game of a `boxes_play` run, finished or not.

    The result holds the `start` position, the `lines` drawn after it, and the person's `seat`. If
    --position gave a list of moves, `start` is the empty board, and those moves are the first
    `loaded` entries of `lines`.
    """
    settings: Result = stored.settings(folder, Config)
    config, is_finished = Config(**settings), (folder / stored.RESULT).exists()
    result = stored.read_json(folder / stored.RESULT, "result") if is_finished else {}
    board = notation.parse_board(str(config.board))
    start = _stored_start(folder, config, board, result)
    if is_finished:
        lines = list(result.get("lines", ()))[len(start.lines) :]
    elif (path := folder / stored.CHECKPOINT).exists():
        lines = storage.Archive(path, formats.CHECKPOINT).array("state.lines", None, "i4").tolist()
    else:
        raise InputError(f"{folder} holds no game: no line was drawn in that run")
    all_lines, loaded = notation.check_lines(board, [*start.lines, *lines]), 0
    if start.is_ordered:
        start, loaded = Position(board), len(start.lines)
    lines = all_lines[len(start.lines) :]
    return {
        "board": str(board),
        "start": positions.to_result(start),
        "lines": lines,
        "loaded": loaded,
        "seat": config.seat,
        "scores": start.state(lines).scores.tolist(),
    }


def _stored_start(folder: Path, config: Config, board: Board, result: Result) -> Position:
    if "start" in result:
        return positions.from_result(result["start"])
    try:  # An unfinished run, or a run from 0.1.0, stores only the path of its position's file.
        start = positions.from_flags(board, config.position, config.first_line)
        inputs.check(folder)
    except InputError:
        # The file is missing or has changed. Replay the stored lines from the empty board, and
        # accept that only if it gives the stored score.
        scores = (start := Position(board)).state(result.get("lines", ())).scores.tolist()
        seats = ("you", "computer") if config.seat == "first" else ("computer", "you")
        if scores != [result.get(player) for player in seats]:
            raise
    return start


def _hint(start: Position, lines_since_start: list[int]) -> str:
    board, lines = start.board, [*start.lines, *lines_since_start]
    solved = solution.solve(board, lines, memory=HINT_GIGABYTES, seconds=HINT_SECONDS)
    bounds = solved.move_bounds(lines)
    if any(low < high for low, high in bounds.values()):
        line = choose_line(make_player("expert", board), start.state(lines_since_start))
        return f"It is too early to be sure, but try {line}."
    values = {line: low for line, (low, _) in bounds.items()}
    margin = max(values.values())
    best = [str(line) for line, value in values.items() if value == margin]
    best_text = "any line" if 1 < len(best) == len(values) else ", ".join(best)
    return (
        f"Best: {best_text}. With perfect play, your margin on the remaining boxes is {margin:+d}."
    )


def summary(result: Result) -> terminal.Summary:
    you, computer = result["you"], result["computer"]
    if not result["finished"]:
        return [
            f"You left the game. You had {terminal.pluralise(you, 'box', 'boxes')}, "
            f"and the computer had {computer}."
        ]
    ending = (
        "You win" if you > computer else "The computer wins" if you < computer else "It is a tie"
    )
    return [f"{ending}, {max(you, computer)} to {min(you, computer)}."]
