"""Positions as people and other programs save them. docs/formats.md shows each form."""

import itertools
import re
from collections.abc import Callable, Mapping

from bluffbox_common.errors import InputError
from qlearn.core import drawing
from qlearn.core.board import MAX_SIDE, Board, grids
from qlearn.core.notation import BITS, check_lines, parse_lines
from qlearn.core.position import Position

_PAIR = r"([0-9]{1,3})\s*,\s*([0-9]{1,3})"
_DBL_MOVE = rf"\(\s*{_PAIR}\s*\)\s*[-–—]\s*\(\s*{_PAIR}\s*\)"


def read_position(text: str, board: Board | None = None) -> Position:
    """Reads moves, OpenSpiel's bits, a .dbl file or a drawing. Moves need a `board`, or get 2x2."""
    rows = [
        row for row in map(str.strip, text.splitlines()) if row and not re.match(r"#(?!\d)", row)
    ]
    if re.search(_DBL_MOVE, text):
        programs = {"Dabble": lambda: _dbl(rows, True), "KSquares": lambda: _dbl(rows, False)}
        return _sole_reading(programs, board)
    if drawing.is_drawing(text):
        return _on(board, drawing.read_drawing(text))
    if re.fullmatch(BITS, bits := "".join(rows).strip("'\"")) and len(rows) == 1:
        return _bits(bits, board)
    return _moves(rows, board or Board())


def _on(board: Board | None, position: Position) -> Position:
    if board not in (None, position.board):
        raise InputError(f"its board is {position.board}, not {board}")
    return position


def _sole_reading(readers: Mapping[str, Callable[[], Position]], board: Board | None) -> Position:
    found, faults = {}, []
    for name, reader in readers.items():
        try:
            found[name] = _on(board, reader())
        except InputError as error:
            faults.append(f"as {name}, {error}")
    if not found:
        raise InputError("; ".join(faults))
    if len(set(found.values())) > 1:
        ways = " and ".join(f"as {name} on {one.board}" for name, one in found.items())
        sized = len({one.board for one in found.values()}) > 1
        raise InputError(
            f"it can be read both {ways}; "
            + ("say which with --board" if sized else "put a full stop after each move number")
        )
    return next(iter(found.values()))


def _bits(bits: str, board: Board | None) -> Position:
    boards = [Board(*sides) for sides in itertools.product(range(1, MAX_SIDE + 1), repeat=2)]
    fitting = [one for one in boards if one.lines == len(bits) and board in (None, one)]
    if len(fitting) > 1:
        raise InputError(f"its bits fit {' and '.join(map(str, fitting))}; say which with --board")
    if not fitting:
        wanted = "no board has that many lines" if board is None else f"{board} has {board.lines}"
        raise InputError(f"it has {len(bits)} bits, one for each line, but {wanted}")
    return Position.unordered(fitting[0], [n for n, bit in enumerate(bits, 1) if bit == "1"])


def _moves(rows: list[str], board: Board) -> Position:
    def read(parts: list[str]) -> Position:
        return Position(board, tuple(parse_lines("\n".join(parts), board)))

    text, label = "\n".join(rows), r"(?<!\S)([0-9]{1,3})[.):](?=[ \t]*\w)"
    if (numbers := re.findall(label, text)) and _counts_up(numbers):
        return read([re.sub(label, " ", text)])
    halves = [re.split(r"[\s,;]+", row, maxsplit=1) for row in rows]
    if len(rows) > 1 and min(map(len, halves)) == 2 and _counts_up([n for n, _ in halves]):
        unnumbered = [move for _, move in halves]
        if re.search("[A-Za-z]", text):
            return read(unnumbered)
        ways = {"numbered moves": lambda: read(unnumbered), "plain lines": lambda: read(rows)}
        return _sole_reading(ways, board)
    return read(rows)


def _counts_up(numbers: list[str]) -> bool:
    return numbers == [str(n + 1) for n in range(len(numbers))]


def _dbl(rows: list[str], dabble: bool) -> Position:
    """Dabble counts dots, and names a line by its boxes. KSquares does the reverse."""
    size, *moves = (row.partition("#")[0].strip() for row in rows)
    if not (found := re.fullmatch(_PAIR, size)):
        raise InputError(f"it should start with its size, as in 3,3, and not with {size[:30]!r}")
    board, lines = Board(int(found[2]) - dabble, int(found[1]) - dabble), []
    for move in moves:
        if not (found := re.fullmatch(_DBL_MOVE, move)):
            raise InputError(f"{move[:30]!r} is not a move such as (1, 0) - (1, 1)")
        x, y, u, v = map(int, found.groups())
        grid, row, column = grids(board)[(x == u) != dabble], min(y, v), min(x, u)
        if dabble:
            row, column = row - (x != u), column - (x == u)
        if abs(x - u) + abs(y - v) != 1 or not (
            0 <= row < len(grid) and 0 <= column < len(grid[0])
        ):
            raise InputError(f"{move} is not a line of a {board} board")
        lines.append(int(grid[row, column]) + 1)
    return Position(board, tuple(check_lines(board, lines)))
