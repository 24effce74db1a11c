"""Parses a board that is drawn in text, whether by hand, by OpenSpiel or by bluffbox's commands.

A character that cannot be understood raises an error that gives its line in the file. A comment
starts with #. A band is the text between two rows of dots, and a mark is the text inside a box.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np

from bluffbox_common.errors import InputError
from qlearn.game.board import Board, box_sides, describe, grids
from qlearn.game.position import NOBODY, Position

# The first of these patterns that a drawing contains defines its dots. So in a drawing whose dots
# are +, a full stop is a free line.
_KINDS_OF_DOT = (
    r"[+┌┬┐├┼┤└┴┘](?![0-9])",
    r"(?<![^\W_])[o*•●](?![^\W_])",
    "·",
    r"(?<![^\W_])\.(?![^\W_])",
)
_HORIZONTAL_CHARS, _VERTICAL_CHARS, _FREE_CHARS = "-=_–—─━", "|#│┃", " .·╴╶"
_VALUE = r"[-+−]?[0-9][0-9.]*(?:e[-+]?[0-9]+)?"
_NUMBER = rf"{_VALUE}(?::(?:{_VALUE})?)?"  # A free line may show its number, its value, or both.
_SEATS = {"A": 0, "1": 0, "Y": 0, "B": 1, "2": 1, "C": 1}
_COMMENT_HINT = "remove it, or start it with # to make it a comment"


class _Row(NamedTuple):
    number: int  # in the file, from 1
    text: str

    @property
    def plain(self) -> str:
        """The text before any comment. Do not use it for a row in which # may be a drawn line."""
        return self.text.partition("#")[0]

    def input_error(self, message: str) -> InputError:
        return InputError(f"line {self.number} of the file {message}")


class _Band(NamedTuple):
    """The text between two rows of dots: which vertical lines are drawn, and each box's mark."""

    bars: list[bool]
    marks: list[_Row]
    height: int

    @property
    def is_blank(self) -> bool:
        return not any(self.bars)


def is_drawing(text: str) -> bool:
    return bool(_rows_of_dots(_rows(text)))


def read_drawing(text: str, expected: Board | None = None) -> Position:
    """Returns the position in a drawing.

    A tall drawing with a blank band may really be two drawings. It is accepted as one if it has as
    many rows as the `expected` board.
    """
    rows = _rows(text)
    dot_rows = _rows_of_dots(rows)
    first, last = min(dot_rows), max(dot_rows)
    columns = dot_rows[first]
    for row, dot_columns in dot_rows.items():
        if dot_columns != columns:
            raise InputError(
                f"the dots on line {row.number} of the file are not directly under those on "
                f"line {first.number}"
            )
    is_horizontal_drawn = [_horizontal_lines(row, columns) for row in dot_rows]
    between = [rows[top.number : bottom.number - 1] for top, bottom in itertools.pairwise(dot_rows)]
    bands = [_band(band_rows, columns) for band_rows in between]
    if expected is None or expected.rows != len(bands):
        _check_single_drawing(list(dot_rows), bands, len(columns) - 1)

    board = Board(len(bands), len(columns) - 1)
    horizontal, vertical = grids(board)
    lines = np.append(
        horizontal[np.array(is_horizontal_drawn)], vertical[np.array([b.bars for b in bands])]
    )
    marks = [mark for band in bands for mark in band.marks]
    for mark, sides in zip(marks, box_sides(board), strict=True):
        if mark.text and not np.isin(sides, lines).all():
            raise mark.input_error(f"has {mark.text[:30]!r} in a box that is not complete")
    owners = _owners([mark.text.upper() for mark in marks])
    for row in (*rows[: first.number - 1], *rows[last.number :]):
        if not _is_caption(row.plain.strip(), board, [mark.text for mark in marks]):
            raise row.input_error(
                f"has {row.plain.strip()[:30]!r} outside the drawing; {_COMMENT_HINT}"
            )
    return Position.unordered(board, (lines + 1).tolist(), owners)


def _rows(text: str) -> list[_Row]:
    return [_Row(*row) for row in enumerate(text.expandtabs().splitlines(), 1)]


def _rows_of_dots(rows: list[_Row]) -> dict[_Row, list[int]]:
    """Returns the rows of text that contain dots, each with the columns of its dots."""
    for pattern in _KINDS_OF_DOT:
        dot_columns = {
            row: [dot.start() for dot in re.finditer(pattern, row.plain)] for row in rows
        }
        dot_columns = {row: columns for row, columns in dot_columns.items() if len(columns) > 1}
        if len(dot_columns) > 1:
            return dot_columns
    return {}


def _horizontal_lines(row: _Row, columns: list[int]) -> list[bool]:
    """Returns whether each line in a row of dots is drawn. The row may start with its number."""
    before, after = row.plain[: columns[0]].strip(), row.plain[columns[-1] + 1 :].strip()
    for beside in (before, after):
        if not re.fullmatch("[0-9]{0,2}", beside):
            raise row.input_error(f"has {beside[:30]!r} beside the drawing; {_COMMENT_HINT}")
    drawn = []
    for left, right in itertools.pairwise(columns):
        gap = row.text[left + 1 : right]
        is_free = not gap.strip(_FREE_CHARS) or re.fullmatch(_NUMBER, gap.strip())
        if not is_free and gap.strip(f" {_HORIZONTAL_CHARS}"):
            raise row.input_error(f"has {gap!r} between two dots; draw a line there with -")
        drawn.append(not is_free)
    return drawn


def _band(rows: list[_Row], columns: list[int]) -> _Band:
    bars, marks = set[int](), [_Row(0, "")] * (len(columns) - 1)
    for row in rows:
        text = _without_labels(row.text, columns)
        text = text[: columns[-1] + 1] + text[columns[-1] + 1 :].partition("#")[0]
        row_bars = {column for column, character in enumerate(text) if character in _VERTICAL_CHARS}
        if row_bars - set(columns):
            raise row.input_error("has a | or # that is not under a dot")
        if any(
            text[column : column + 1].strip(_FREE_CHARS + _VERTICAL_CHARS) for column in columns
        ):
            raise row.input_error("has something under a dot; draw a line there with |")
        if beside := (text[: columns[0]] + text[columns[-1] + 1 :]).strip():
            raise row.input_error(f"has {beside[:30]!r} beside the drawing; {_COMMENT_HINT}")
        for box, (left, right) in enumerate(itertools.pairwise(columns)):
            if mark := text[left + 1 : right].strip(_FREE_CHARS):
                if marks[box].text:
                    raise row.input_error(f"has {mark[:30]!r} in a box that has a mark already")
                marks[box] = _Row(row.number, mark)
        bars |= row_bars
    return _Band([column in bars for column in columns], marks, len(rows))


def _without_labels(text: str, columns: list[int]) -> str:
    """Replaces with spaces any number that stands in the place of a vertical line."""

    def blanked(label: re.Match[str]) -> str:
        under_dot = any(label.start() <= column < label.end() for column in columns)
        return " " * len(label[0]) if under_dot else label[0]

    return re.sub(_NUMBER, blanked, text)


def _check_single_drawing(dot_rows: list[_Row], bands: list[_Band], width: int) -> None:
    """Raises if a blank band looks like the gap between two separate drawings."""
    for index, band in enumerate(bands[1:-1], 1):
        others = bands[:index] + bands[index + 1 :]
        is_wider = band.height > max(other.height for other in others) > 0
        is_tall = len(bands) > width and 2 <= index < len(bands) - 2
        if band.is_blank and (is_wider or is_tall):
            raise InputError(
                f"a second drawing seems to start at or before line {dot_rows[index + 1].number} "
                "of the file; keep only one drawing, or if it is all one board, pass "
                f"--board={len(bands)}x{width}"
            )


def _is_caption(text: str, board: Board, marks: list[str]) -> bool:
    """Returns whether text outside the grid can be ignored: a heading, labels or our caption."""
    columns = range(board.columns + 1)
    labels = (
        [chr(ord("a") + n) for n in columns],
        *([str(n + first) for n in columns] for first in (0, 1)),
    )
    score = f"You (Y) {marks.count('Y')}, computer (C) {marks.count('C')}"
    is_heading = re.fullmatch(r"(?i)(?!.*(mov|turn))[^\W\d][^\d:]*:", text)
    return (
        bool(is_heading) or text in ("", describe(board), score) or text.lower().split() in labels
    )


def _owners(marks: list[str]) -> list[int]:
    """Returns each box's owner, given the `marks` written in the boxes.

    A mark in `_SEATS` has a fixed seat. Other marks take the remaining seats in alphabetical order.
    """
    used = sorted(set(marks) - {""})
    if len(used) > 2:
        raise InputError(
            f"the boxes have the marks {', '.join(used)}, but there are only two players; "
            "use one mark for each player"
        )
    seats = {mark: _SEATS[mark] for mark in used if mark in _SEATS}
    # Two marks may map to one seat, such as B and C for players named Bob and Cy.
    if len(set(seats.values())) < len(seats):
        seats = {}
    free_seats = (seat for seat in (0, 1) if seat not in seats.values())
    seats |= dict(zip([mark for mark in used if mark not in seats], free_seats, strict=False))
    return [seats.get(mark, NOBODY) for mark in marks]
