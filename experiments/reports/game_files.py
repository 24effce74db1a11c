"""Reads a game for `replay` from a file: a log of either game, or a list of drawn lines."""

import contextlib
import dataclasses
from collections.abc import Iterable
from pathlib import Path

from bluffbox_common import logs
from bluffbox_common.errors import InputError
from experiments.boxes import positions
from experiments.dice.table import screen
from experiments.flags import config as settings
from experiments.flags.dice import GameConfig
from experiments.replay import Config
from experiments.runs.stored import Result
from ni.game.rules import PRESETS, Rules
from ni.play import logged
from qlearn.game.board import Board
from qlearn.game.notation import logged_lines, parse_board
from qlearn.game.position import Position

RULE_FLAGS = [
    name
    for name in settings.settings_of(GameConfig)
    if name not in settings.settings_of(settings.Config)
]
_FOR_BOXES = "for a game of Dots and Boxes, add its size, as in --board=5x5"


def game(config: Config, path: Path) -> Result:
    if config.board is None:
        refuse_flags(config, ["first_line"], "it needs --board")
        record = _dice_game(config, path)
    else:
        refuse_flags(config, RULE_FLAGS, "it is for Liar's Dice, but --board is for Dots and Boxes")
        with settings.prefix_errors("board"):
            board = parse_board(config.board)
        record = (_logged_boxes if _is_log(path) else _listed_boxes)(config, path, board)
    return {"game": config.game, **record, "source": "file"}


def refuse_flags(config: Config, names: Iterable[str], reason: str) -> None:
    """Raises InputError if any of the named flags differs from its default."""
    for name in names:
        if getattr(config, name) != getattr(Config, name):
            raise InputError(f"--{name} would have no effect: {reason}")


def boxes_game(board: Board, record: Result) -> Result:
    """Returns the `lines` of a logged game as numbers, and the `scores` that they give."""
    lines = logged_lines(record.get("lines"), board)
    scores = Position(board).state(lines).scores.tolist()
    if record.get("scores") not in (None, scores):
        raise InputError(
            f"the game has the scores {record['scores']}, but on a {board} board its lines give "
            f"{scores}"
        )
    return {"lines": lines, "scores": scores}


def _dice_game(config: Config, path: Path) -> Result:
    def rules_for(seats: int, preset: str | None) -> Rules:
        if preset and preset not in PRESETS:
            raise InputError(f'its "rules" must be one of {", ".join(PRESETS)}, not {preset!r}')
        return config.rules_for_seats(seats, preset=preset)

    try:
        entry, count = _entry_at(path, config.game)
    except InputError as error:
        if _is_log(path):
            raise
        raise InputError(f"{error}. It was read as a log of dice games; {_FOR_BOXES}") from None
    with entry.locating_errors():
        record = logs.as_game(entry.record)
        if "rounds" not in record:
            raise InputError(f'a game of dice needs "rounds": [...]; {_FOR_BOXES}')
        logged_game = logged.game_of(record, rules_for)
    if isinstance(rules := record.get("rules"), dict):
        refuse_flags(config, RULE_FLAGS, "the log gives all of this game's rules")
    elif rules and rules.strip().lower() != config.rules:
        refuse_flags(config, ["rules"], f"the log says that this game's rules are {rules}")
    names = [player.name or f"seat {seat}" for seat, player in enumerate(logged_game.players)]
    return {
        "games": count,
        "rules": dataclasses.asdict(logged_game.rules),
        "names": screen.disambiguated(names),
        "agents": list(range(len(names))),
        **logged.in_standard_form(record, logged_game),
    }


def _logged_boxes(config: Config, path: Path, board: Board) -> Result:
    refuse_flags(config, ["first_line"], "a log always numbers the board's lines from 1")
    entry, count = _entry_at(path, config.game)
    with entry.locating_errors():
        if "rounds" in (record := logs.as_game(entry.record)):
            raise InputError("this is a game of dice, so drop --board")
        return {"games": count, "board": str(board), **boxes_game(board, record)}


def _listed_boxes(config: Config, path: Path, board: Board) -> Result:
    position = positions.from_file(str(path), board, config.first_line)
    if not position.is_ordered:
        raise InputError(
            f"{path} shows a position, but not the order of its moves; list the moves, or solve "
            "the position with boxes_solve --position"
        )
    if not position.lines:
        raise InputError(f"{path} holds no move")
    refuse_flags(config, ["game"], f"{path} holds one game")
    return {"games": 1, "board": str(board), **boxes_game(board, {"lines": [*position.lines]})}


def _is_log(path: Path) -> bool:
    """Returns whether a file is a log of games.

    Two other formats may also be JSON: a list of drawn lines, and a competition's record. In the
    latter, `game` is a list.
    """
    with contextlib.suppress(InputError, StopIteration):
        first = next(logs.values(path)).record
        return isinstance(first, dict) and not isinstance(first.get("game"), list)
    return False


def _entry_at(path: Path, index: int) -> tuple[logs.Entry, int]:
    """Returns the log's game at `index`, and the number of games in the log.

    Every entry is checked, because an entry that is not a game would shift the later indices.
    """
    chosen, count = None, 0
    for count, entry in enumerate(logs.records(path), 1):
        with entry.locating_errors():
            logs.as_game(entry.record)
        if count == index + 1:
            chosen = entry
    if not count:
        raise InputError(f"{path} holds no game")
    if chosen is None:
        raise InputError(f"--game must be from 0 to {count - 1:,} for {path}, not {index:,}")
    return chosen, count
