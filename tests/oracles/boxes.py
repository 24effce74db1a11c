"""Dots and Boxes in slow, plain Python, sharing no code with `qlearn`. Lines count from 0."""

import functools


@functools.cache
def boxes(rows, columns):
    """Lists each box as the set of its lines."""
    verticals = (rows + 1) * columns
    return [
        frozenset(
            {r * columns + c, (r + 1) * columns + c}
            | {verticals + r * (columns + 1) + c, verticals + r * (columns + 1) + c + 1}
        )
        for r in range(rows)
        for c in range(columns)
    ]


def free(board, drawn):
    return [line for line in range(board.lines) if line not in drawn]


def gain(board, drawn, line):
    return sum(line in box and box <= {*drawn, line} for box in boxes(board.rows, board.columns))


def move_value(board, drawn, line):
    won, onward = gain(board, drawn, line), value(board, drawn | {line})
    return won + onward if won else -onward


@functools.cache
def value(board, drawn):
    """Returns the mover's future margin under perfect play."""
    return max((move_value(board, drawn, line) for line in free(board, drawn)), default=0)


def mask(drawn):
    return sum(1 << line for line in drawn)


def positions(board):
    return [
        frozenset(line for line in range(board.lines) if bits >> line & 1)
        for bits in range(2**board.lines)
    ]
