"""Reads a position from --lines or --position, and stores it in flags and results."""

from pathlib import Path
from typing import Any

from bluffbox_common import sources
from bluffbox_common.errors import InputError
from experiments.flags.config import absolute, prefix_errors
from experiments.runs.stored import Result
from qlearn.game.board import Board, boxes_left
from qlearn.game.notation import parse_board
from qlearn.game.position import Position
from qlearn.game.reading import read_position

MAX_CHARACTERS = 100_000


def from_flags(board: Board | None, file: str | None, first_line: int, lines: str = "") -> Position:
    if file is None:
        with prefix_errors("lines"):
            return read_position(lines, board, first_line)
    if lines:
        raise InputError("give --lines or --position, but not both")
    with prefix_errors("position"):
        return from_file(file, board, first_line)


def from_file(file: str, board: Board | None, first_line: int) -> Position:
    try:
        with open(path := Path(file).expanduser(), encoding="utf-8-sig") as opened:
            text = opened.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS or "\0" in text:
            raise InputError(
                f"a position must be UTF-8 text of up to {MAX_CHARACTERS:,} characters"
            )
        if not text.strip():
            raise InputError("the file is empty")
        sources.record_file(path)
        return read_position(text, board, first_line)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def to_flags(position: Position, file: str | None) -> dict[str, Any]:
    """Returns flag values that reproduce the position from any working folder."""
    board, lines = position.board, ",".join(map(str, position.lines))
    if file is not None:
        return {"board": str(board), "position": absolute(file)}
    bits = "".join("01"[n + 1 in position.lines] for n in range(board.lines))
    listed = lines if position.owners is None else bits
    return {"board": str(board), "lines": listed, "first_line": 1}


def to_result(position: Position) -> Result:
    """Returns the position's entries in result.json."""
    owners = {} if position.owners is None else {"owners": list(position.owners)}
    return {"board": str(position.board), "lines": list(position.lines), **owners}


def from_result(result: Result) -> Position:
    """Returns the position that `to_result` stored in a result.

    If the result has no key `ordered`, the order of the lines may be unknown. It counts as unknown
    if they could have been read from a picture of the board: they are sorted, and complete no box.
    """
    board, lines = parse_board(result["board"]), tuple(result["lines"])
    if "owners" in result:
        return Position(board, lines, tuple(result["owners"]), is_ordered=False)
    could_be_picture = list(lines) == sorted(lines) and boxes_left(board, lines) == board.boxes
    return Position(board, lines, is_ordered=result.get("ordered", not could_be_picture))
