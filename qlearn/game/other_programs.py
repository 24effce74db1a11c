"""Reads other programs' files: .dbl, .pos, and the Chinese computer-games competition's JSON."""

import json
import re

from bluffbox_common.errors import InputError
from qlearn.game.board import Board, box_sides, grids
from qlearn.game.notation import check_lines, parse_line
from qlearn.game.position import Position

_PAIR = r"([0-9]{1,3})\s*,\s*([0-9]{1,3})"
DBL_MOVE = rf"\(\s*{_PAIR}\s*\)\s*[-–—]\s*\(\s*{_PAIR}\s*\)"
_POS_PAIR = r"([0-9]{1,3})\s+([0-9]{1,3})"
POS_MOVE = rf"(?i){_POS_PAIR}\s+([tblr])"
_PIECE = r"([rb])\(([a-z])([0-9]{1,2}),([hv])\)"
COMPETITION_BOARD = Board(5, 5)


def read_dbl(rows: list[str], dabble: bool) -> Position:
    """Reads a .dbl file that was saved by Dabble or, if `dabble` is false, by KSquares.

    Dabble gives the size in dots, and names a line by its two boxes. KSquares gives the size in
    boxes, and names a line by its two dots.
    """
    size, *moves = rows
    if not (match := re.fullmatch(_PAIR, size)):
        raise InputError(f"expected the board's size, as in 3,3, but found {size[:30]!r}")
    board, lines = Board(int(match[2]) - dabble, int(match[1]) - dabble), []
    for move in moves:
        if not (match := re.fullmatch(DBL_MOVE, move)):
            raise InputError(f"{move[:30]!r} is not a move such as (1, 0) - (1, 1)")
        x, y, u, v = map(int, match.groups())
        grid, row, column = grids(board)[(x == u) != dabble], min(y, v), min(x, u)
        if dabble:
            row, column = row - (x != u), column - (x == u)
        on_board = 0 <= row < len(grid) and 0 <= column < len(grid[0])
        if abs(x - u) + abs(y - v) != 1 or not on_board:
            raise InputError(f"{move} is not a line of a {board} board")
        lines.append(int(grid[row, column]) + 1)
    return Position(board, tuple(check_lines(board, lines)))


def read_pos(rows: list[str]) -> Position:
    """Reads a .pos file.

    The file starts with the numbers of rows and columns. Each move is then a box's row and column,
    and a side of that box.
    """
    size, *moves = rows
    if not (match := re.fullmatch(_POS_PAIR, size)):
        raise InputError(f"expected the board's size, as in 2 2, but found {size[:30]!r}")
    board, lines = Board(int(match[1]), int(match[2])), []
    for move in moves:
        if not (match := re.fullmatch(POS_MOVE, move)):
            raise InputError(f"{move[:30]!r} is not a box and its side, such as 0 1 t")
        row, column, side = int(match[1]), int(match[2]), "tblr".index(match[3].lower())
        if row >= board.rows or column >= board.columns:
            raise InputError(f"a {board} board has no box in row {row} and column {column}")
        lines.append(int(box_sides(board)[row * board.columns + column, side]) + 1)
    return Position(board, tuple(check_lines(board, lines)))


def read_competition_json(text: str, board: Board | None) -> Position:
    """Reads the JSON of the Chinese computer-games competition. Only its key `game` is used.

    A move is called a piece. A piece such as r(a6,h) gives a colour, a dot, and the direction of
    the line from that dot: to the right (h) or upward (v).
    """
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the text starts with {{, but is not valid JSON: {error}") from None
    if not isinstance(entries := record.get("game"), list):
        raise InputError('the JSON needs a list of moves, as in "game": [{"piece": "r(a6,h)"}]')
    board, lines, colours = board or COMPETITION_BOARD, list[int](), ""
    for number, entry in enumerate(entries, 1):
        piece = entry.get("piece", entry) if isinstance(entry, dict) else entry
        try:
            colour, line = _piece(str(piece), board)
            mover = int(Position(board, tuple(lines)).state().current_player)
            colours = colours or ("rb" if colour == "r" else "br")
            if colour != colours[mover]:
                raise InputError(f"it is the turn of {colours[mover]}")
            lines = check_lines(board, [*lines, line])
        except InputError as error:
            raise InputError(f"move {number}, {str(piece)[:30]}: {error}") from None
    return Position(board, tuple(lines))


def _piece(text: str, board: Board) -> tuple[str, int]:
    if not (match := re.fullmatch(_PIECE, "".join(text.lower().split()))):
        raise InputError("a move must give a colour, a dot and a direction, as in r(a6,h)")
    colour, letter, row, direction = match.groups()
    end = f"{chr(ord(letter) + 1)}{row}" if direction == "h" else f"{letter}{int(row) + 1}"
    return colour, parse_line(f"{letter}{row}-{end}", board)
