"""Reads a board that has been drawn in text, by hand, by OpenSpiel or by our own commands."""

import itertools
import re

import numpy as np

from bluffbox_common.errors import InputError
from qlearn.core.board import Board, box_sides, grids
from qlearn.core.position import NOBODY, Position

_DOT = r"[+o*·•●┌┬┐├┼┤└┴┘](?![0-9])|(?<![0-9])\.(?![0-9])"
_ACROSS, _DOWN = "-=_–—─━", "|#│┃"
_SEATS = {"A": 0, "1": 0, "Y": 0, "B": 1, "2": 1, "C": 1}


def is_drawing(text: str) -> bool:
    return any(map(_dots, text.splitlines()))


def read_drawing(text: str) -> Position:
    """Text above and below the dots is passed over. A line's place may hold a number."""
    rows = text.expandtabs().splitlines()
    dotted = [n for n, row in enumerate(rows) if _dots(row)]
    columns = _dots(rows[dotted[0]])
    for n in dotted:
        if _dots(rows[n]) != columns:
            raise InputError(
                f"the dots on line {n + 1} are not under those on line {dotted[0] + 1}"
            )
    board = Board(len(dotted) - 1, len(columns) - 1)
    horizontal, vertical = grids(board)
    spans = [slice(left + 1, right) for left, right in itertools.pairwise(columns)]
    across = [[_is_drawn(rows[n][span], n) for span in spans] for n in dotted]
    between = [range(top + 1, bottom) for top, bottom in itertools.pairwise(dotted)]
    down = [np.isin(columns, [x for n in ns for x in _bars(rows[n], n, columns)]) for ns in between]
    lines = np.append(horizontal[np.array(across)], vertical[np.array(down)])
    insides = ["".join(rows[n][span] for n in ns).strip() for ns in between for span in spans]
    complete = np.ravel(np.isin(box_sides(board), lines).all(1))
    marks = [mark.upper() if full else "" for mark, full in zip(insides, complete, strict=True)]
    return Position.unordered(board, (lines + 1).tolist(), _owners(marks))


def _dots(row: str) -> list[int]:
    """Returns the columns of a row's dots, or nothing if it is not a row of dots."""
    found = [dot.start() for dot in re.finditer(_DOT, row)]
    return found if len(found) > 1 and not re.search(r"[^\W\d_o]|\d\.(?!\d)", row) else []


def _is_drawn(gap: str, row: int) -> bool:
    if re.search("[0-9]", gap) or not gap.strip(" ╴╶"):
        return False
    if gap.strip(f" {_ACROSS}"):
        raise InputError(f"line {row + 1} has {gap!r} between two dots; draw a line there with -")
    return True


def _bars(text: str, row: int, columns: list[int]) -> list[int]:
    found = [column for column, sign in enumerate(text) if sign in _DOWN]
    if set(found) - set(columns):
        raise InputError(f"line {row + 1} has a | that is not under a dot")
    if any(text[column : column + 1] not in f" {_DOWN}0123456789." for column in columns):
        raise InputError(f"line {row + 1} has something under a dot; draw a line there with |")
    return found


def _owners(marks: list[str]) -> list[int]:
    """Initials other than the usual ones go to the seats in alphabetical order."""
    used = sorted(set(marks) - {""})
    if len(used) > 2:
        raise InputError(f"its boxes have the marks {', '.join(used)}, but there are two players")
    usual = set(used) <= _SEATS.keys() and len({_SEATS[mark] for mark in used}) == len(used)
    seats = _SEATS if usual else {mark: seat for seat, mark in enumerate(used)}
    return [seats.get(mark, NOBODY) for mark in marks]
