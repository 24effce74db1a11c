"""Parses boards and lines from the text that people type.

Little Golem is a game website with its own names for lines, which are also accepted.
"""

import re
import unicodedata
from collections.abc import Iterable
from numbers import Integral

from bluffbox_common.errors import InputError
from qlearn.game.board import Board, grids

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNITS.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_NUMBER = "([0-9]{1,9})"
_NUMBERED = rf"(?:line ?|#)?{_NUMBER}"
_COORDINATE = "([a-z])([0-9]{1,2})"  # one of our dots, or a point on Little Golem's grid
BIT_STRING = "[01]{4,}"  # OpenSpiel's string. The smallest board has four lines.


def parse_board(text: str) -> Board:
    """Parses a board such as `2x3`, `2×3`, `2 by 3` or `2`. Sizes count boxes, not dots."""
    pattern = rf"{_NUMBER}(?: ?(?:x|×|\*|by) ?{_NUMBER})?(?: boxes)?"
    if not (match := re.fullmatch(pattern, _normalise(text))):
        raise InputError(
            f"cannot read {text!r} as a board; give rows x columns of boxes, as in 2x3"
        )
    return Board(int(match[1]), int(match[2] or match[1]))


def as_board(board: Board | str) -> Board:
    return board if isinstance(board, Board) else parse_board(board)


def parse_line(text: str, board: Board) -> int:
    """Parses a line such as `7`, `h 0 1`, `v,1,2` or `a1-b1`, and returns its number from 1.

    It also accepts the notation of the game website Little Golem, such as `b1`.
    """
    if re.fullmatch(BIT_STRING, normalised := _normalise(text)):
        raise InputError(f"{normalised[:30]} is a string of bits for a whole board, and not a line")
    if match := re.fullmatch(_NUMBERED, normalised):
        return check_lines(board, [int(match[1])])[0]
    if match := re.fullmatch(rf"([a-z]) ?{_NUMBER}(?:[ ,-]*| to )([a-z]) ?{_NUMBER}", normalised):
        return _between_dots(board, (match[1], int(match[2])), (match[3], int(match[4])))
    if match := re.fullmatch(_COORDINATE, normalised):
        return _line_at_midpoint(board, match[1], int(match[2]))
    direction = r"(?:p[12])?\(?(h|v)(?:orizontal|ertical)?"
    if match := re.fullmatch(rf"{direction}[ ,]*{_NUMBER}[ ,]+{_NUMBER}\)?", normalised):
        grid, row, column = grids(board)[match[1] == "v"], int(match[2]), int(match[3])
        if row >= grid.shape[0] or column >= grid.shape[1]:
            raise InputError(
                f"{match[1]} {row} {column} is off the board: the row must be 0 to "
                f"{grid.shape[0] - 1}, and the column 0 to {grid.shape[1] - 1}"
            )
        return int(grid[row, column]) + 1
    if re.fullmatch(rf"{_NUMBER}[ ,-]+{_NUMBER}", normalised):
        raise InputError(f"{text!r} could be horizontal or vertical; put h or v before it")
    raise InputError(
        f"cannot read {text!r} as a line; give its number (1 to {board.lines}), "
        "two dots as in a1-b1, or h or v with a row and a column as in h 0 1"
    )


def parse_lines(text: str, board: Board, first_line: int = 1) -> list[int]:
    """Reads a list such as `1,7,12`, `1 7 12`, `a1-b1 b1-b2`, `h,0,1; v 1 0` or `b1a2c2`.

    The line numbers in `text` count from `first_line`. The returned numbers count from 1.
    """
    text = unicodedata.normalize("NFKC", text).replace("、", ",")
    text = re.sub("[‐-―−]", "-", text.strip("[] \n"))
    if midpoints := _little_golem_record(text):
        return check_lines(board, [_line_at_midpoint(board, *midpoint) for midpoint in midpoints])
    text = re.sub(r"(?i)\b([hv])\s*,\s*(\d+)\s*,\s*(\d+)", r"\1 \2 \3", text)
    text = re.sub(r"(?i)\b([a-k]\d+(?: ?- ?| to | )?[a-k]\d+|[hv] ?\d+ \d+\)?)(?=\s)", r"\1,", text)
    text = re.sub(r"(?i)(^|[\s,;])(\d+)\s+(?=[a-k]\d)", r"\1\2,", text)
    parts = re.split(r"[,;\n]" if re.search("[A-Za-z]", text) else r"[\s,;]", text)
    lines = [_listed_line(part, board, first_line) for part in parts if part.strip()]
    part_by_count = {len(re.findall(_COORDINATE, part.lower())): part.strip() for part in parts}
    if 2 in part_by_count and re.fullmatch(_COORDINATE, _normalise(part_by_count.get(1, ""))):
        raise InputError(
            f"{part_by_count[2]!r} names a line by two dots, but {part_by_count[1]!r} is a "
            "single coordinate; a list cannot mix pairs of dots with Little Golem's names"
        )
    return check_lines(board, lines)


def logged_lines(lines: object, board: Board) -> list[int]:
    """Reads the `lines` of a game in a log: a list of numbers or names, or one string."""
    if isinstance(lines, str):
        return parse_lines(lines, board)
    if not isinstance(lines, list):
        raise InputError('a game of Dots and Boxes needs a list of moves, as in "lines": [1, 7]')
    return check_lines(board, (parse_line(x, board) if isinstance(x, str) else x for x in lines))


def _little_golem_record(text: str) -> list[tuple[str, int]]:
    """Returns the coordinates in a list of Little Golem's moves, or [] for any other kind of list.

    Dots and Little Golem's moves are both written like `b1`. Of two neighbouring dots, exactly one
    has a name that is also a line's midpoint on Little Golem's grid. So in a list of dots, half the
    names are midpoints. In a Little Golem record more than half are, even if it has a typo.
    """
    text = re.sub(r"""[\s,;.'"‘’“”]+""", " ", text.lower()).strip().removesuffix("resign")
    if not re.fullmatch(rf"(?:{_COORDINATE} ?)+", text):
        return []
    points = [(letter, int(number)) for letter, number in re.findall(_COORDINATE, text)]
    return points if 2 * sum(_is_midpoint(*point) for point in points) > len(points) else []


def _is_midpoint(letter: str, number: int) -> bool:
    return (ord(letter) - ord("a") + number) % 2 == 0


def _line_at_midpoint(board: Board, letter: str, number: int) -> int:
    """Returns the line, counted from 1, whose midpoint is this point on Little Golem's grid.

    That grid has a point for each dot, line and box. Its a1 is our dot a1.
    """
    row, column = 2 * board.rows + 1 - number, ord(letter) - ord("a")  # from the top left
    if not (0 <= row <= 2 * board.rows and column <= 2 * board.columns):
        last = f"{chr(ord('a') + 2 * board.columns)}{2 * board.rows + 1}"
        raise InputError(
            f"{letter}{number} is off a {board} board, whose coordinates on Little Golem's grid "
            f"are a1 to {last}"
        )
    if not _is_midpoint(letter, number):
        raise InputError(
            f"{letter}{number} is not a line: on Little Golem's grid it is a "
            f"{'box' if row % 2 else 'dot'}. Give a line's midpoint, as in b1, or its two dots, "
            "as in a1-b1"
        )
    return int(grids(board)[row % 2][row // 2, column // 2]) + 1


def _listed_line(text: str, board: Board, first_line: int) -> int:
    match = re.fullmatch(_NUMBERED, normalised := _normalise(text))
    if not match or re.fullmatch(BIT_STRING, normalised):
        return parse_line(text, board)
    line = int(match[1]) + 1 - first_line
    if not 0 < line <= board.lines:
        last = board.lines - 1 + first_line
        hint = "; if your lines count from 0, add --first_line=0" if line == 0 else ""
        raise InputError(
            f"the lines of a {board} board are {first_line} to {last}, not {int(match[1])}{hint}"
        )
    return line


def check_lines(board: Board, lines: Iterable[int]) -> list[int]:
    """Returns `lines` as a list, or raises unless they are distinct lines from 1 to L."""
    checked: list[int] = []
    for line in lines:
        if isinstance(line, bool) or not isinstance(line, Integral) or not 0 < line <= board.lines:
            raise InputError(f"the lines of a {board} board are 1 to {board.lines}, not {line!r}")
        if line in checked:
            raise InputError(f"line {line} is already drawn")
        checked.append(int(line))
    return checked


def _between_dots(board: Board, *dots: tuple[str, int]) -> int:
    """Returns the line, counted from 1, that joins two dots.

    A dot is a letter for its column, and a row number that counts from 1 at the bottom.
    """
    points = []
    for letter, number in dots:
        row, column = board.rows + 1 - number, ord(letter) - ord("a")
        if not (0 <= row <= board.rows and column <= board.columns):
            last = f"{chr(ord('a') + board.columns)}{board.rows + 1}"
            raise InputError(f"there is no dot {letter}{number}; the dots are a1 to {last}")
        points.append((row, column))
    (row, column), (other_row, other_column) = sorted(points)
    if abs(other_row - row) + abs(other_column - column) != 1:
        names = " and ".join(f"{letter}{number}" for letter, number in dots)
        raise InputError(f"{names} are not neighbours; a line joins two neighbouring dots")
    return int(grids(board)[column == other_column][row, column]) + 1


def _normalise(text: str) -> str:
    """Lowers the case, drops quotes and end punctuation, and turns number words into digits."""
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", str(text)).lower())
    text = " ".join(text.split()).rstrip(" .,;!?").strip(" \ufeff'\"‘’“”")
    tens, units = _TENS.replace(" ", "|"), "|".join(_UNITS.split()[1:10])
    text = re.sub(
        rf"\b({tens})[ -]({units})\b", lambda both: str(_WORDS[both[1]] + _WORDS[both[2]]), text
    )
    return re.sub("[a-z]+", lambda word: str(_WORDS.get(word[0], word[0])), text)
