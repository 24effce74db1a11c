"""Detects the format of a saved position, and parses it. docs/formats.md has the formats."""

import functools
import itertools
import re
from collections.abc import Callable, Mapping

from bluffbox_common.errors import InputError
from qlearn.game import drawing_parser, other_programs
from qlearn.game.board import MAX_SIDE, Board
from qlearn.game.notation import BIT_STRING, parse_lines
from qlearn.game.position import Position

Rows = dict[int, str]  # a file's rows by their number, without blank rows and comments
Reader = Callable[[list[str]], Position]
_COMMENT = r"#(?!\d).*"  # A comment starts with #, but #7 names line 7.


def read_position(text: str, board: Board | None = None, first_line: int = 1) -> Position:
    """Parses a position in any supported format.

    A list of moves is played on `board`, which is 2x2 by default. Its line numbers count from
    `first_line`.
    """
    without_comments = (re.sub(_COMMENT, "", row).strip() for row in text.splitlines())
    rows = {number: row for number, row in enumerate(without_comments, 1) if row}
    if text.lstrip().startswith("{"):
        return other_programs.read_competition_json(text, board)
    if any(re.search(other_programs.DBL_MOVE, row) for row in rows.values()):
        readers = {
            name: functools.partial(other_programs.read_dbl, dabble=name == "Dabble")
            for name in ("Dabble", "KSquares")
        }
        attempts = {
            name: functools.partial(_read_rows, reader, rows) for name, reader in readers.items()
        }
        return _unambiguous_reading(attempts, board)
    if any(re.fullmatch(other_programs.POS_MOVE, row) for row in rows.values()):
        return _check_board(board, _read_rows(other_programs.read_pos, rows))
    if drawing_parser.is_drawing(text):
        return _check_board(board, drawing_parser.read_drawing(text, board))
    if re.fullmatch(BIT_STRING, bits := "".join(rows.values()).strip("'\"")) and len(rows) == 1:
        return _bits(bits, board)
    return _moves(rows, board or Board(), first_line)


def _read_rows(read: Reader, rows: Rows) -> Position:
    """Calls `read` on the rows. If that fails, the error names the first row that causes it."""
    texts = list(rows.values())
    try:
        return read(texts)
    except InputError:
        if len(rows) > 1:
            for count, number in enumerate(rows, 1):
                try:
                    read(texts[:count])
                except InputError as error:
                    raise InputError(f"on line {number} of the file, {error}") from None
        raise


def _check_board(board: Board | None, position: Position) -> Position:
    if board not in (None, position.board):
        raise InputError(f"the position's board is {position.board}, not {board}")
    return position


def _unambiguous_reading(
    readers: Mapping[str, Callable[[], Position]], board: Board | None
) -> Position:
    """Tries every reader, and returns the position. Raises if all fail, or if two disagree."""
    positions, errors = {}, []
    for name, reader in readers.items():
        try:
            positions[name] = _check_board(board, reader())
        except InputError as error:
            errors.append(f"as {name}, {error}")
    if not positions:
        raise InputError("; ".join(errors))
    if len(set(positions.values())) > 1:
        readings = " and ".join(
            f"as {name} on {position.board}" for name, position in positions.items()
        )
        boards_differ = len({position.board for position in positions.values()}) > 1
        raise InputError(
            f"the position can be read both {readings}; "
            + (
                "say which with --board"
                if boards_differ
                else "put a full stop after each move number"
            )
        )
    return next(iter(positions.values()))


def _bits(bits: str, board: Board | None) -> Position:
    boards = [Board(*sides) for sides in itertools.product(range(1, MAX_SIDE + 1), repeat=2)]
    fitting = [
        candidate
        for candidate in boards
        if candidate.lines == len(bits) and board in (None, candidate)
    ]
    if len(fitting) > 1:
        raise InputError(
            f"the {len(bits)} bits fit {' and '.join(map(str, fitting))} boards; "
            "say which with --board"
        )
    if not fitting:
        reason = (
            "no board has that many lines" if board is None else f"{board} has {board.lines} lines"
        )
        raise InputError(f"the string has {len(bits)} bits, one for each line, but {reason}")
    return Position.unordered(fitting[0], [n for n, bit in enumerate(bits, 1) if bit == "1"])


def _moves(rows: Rows, board: Board, first_line: int) -> Position:
    def read(parts: Rows) -> Position:
        return _read_rows(
            lambda texts: Position(board, tuple(parse_lines("\n".join(texts), board, first_line))),
            parts,
        )

    text, move_number = "\n".join(rows.values()), r"(?<!\S)([0-9]{1,3})[.):](?=[ \t]*\w)"
    if (numbers := re.findall(move_number, text)) and _counts_up(numbers):
        return read({number: re.sub(move_number, " ", row) for number, row in rows.items()})
    split_rows = [re.split(r"[\s,;]+", row, maxsplit=1) for row in rows.values()]
    if len(rows) > 1 and min(map(len, split_rows)) == 2 and _counts_up([n for n, _ in split_rows]):
        unnumbered = {number: move for number, (_, move) in zip(rows, split_rows, strict=True)}
        if re.search("[A-Za-z]", text):
            return read(unnumbered)
        readers = {"numbered moves": lambda: read(unnumbered), "plain lines": lambda: read(rows)}
        return _unambiguous_reading(readers, board)
    return read(rows)


def _counts_up(numbers: list[str]) -> bool:
    return numbers == [str(n + 1) for n in range(len(numbers))]
