"""Writes LaTeX tables for the booktabs package.

Each table is a bare `tabular`, so that the user's paper can position it and add a caption.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from experiments.output import panels, tidy
from experiments.output.terminal import Table

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # A \\ before one would take it as an option.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "λ": r"$\lambda$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "±": r"$\pm$",
        "−": "$-$",
        "×": r"$\times$",
    }
)


# Headings for the columns whose names are not clear enough by themselves.
_HEADINGS = {
    "a": "Player A",
    "b": "Player B",
    "bid_exact": "Chance that the bid is exact",
    "bid_true": "Chance that the bid is true",
    "called": "Calls made",
    "chance": "Probability",
    "ci95": "95% interval",
    "difference": "A minus B",
    "expected": "Expected dice",
    "gap_stderr": "Standard error of the gap",
    "high": "Upper bound",
    "kept_margin": "Best margin kept",
    "kept_win": "Win kept",
    "lose_die": "Chance of losing a die",
    "low": "Lower bound",
    "median": "Median rate per second",
    "opener_dice": "Opener's dice",
    "opener_seat": "Opener's seat",
    "other_dice": "Other player's dice",
    "rms_error": "RMS error",
    "score_a": "Score of A",
    "score_b": "Score of B",
    "side": "Implementation",
    "stderr": "Standard error",
    "true": "Bids that were true",
    "value_high": "Round's value, at most",
    "value_low": "Round's value, at least",
    "win_high": "Opener wins, at most",
    "win_low": "Opener wins, at least",
    "work": "Benchmark",
}
_FRACTION_COLUMNS = {
    "bid_true",
    "called",
    "chance",
    "forecast",
    "lose_die",
    "share",
    "state_coverage",
}
_FRACTION_COLUMNS |= {"bid_exact", "score_a", "score_b", "true", "win_high", "win_low"}
_FRACTION_COLUMNS |= {
    f"{seat}.{end}" for seat in ("first", "second") for end in ("win", "draw", "loss")
}
Column = Sequence[str]  # the heading, followed by the cells
PAGE_WIDTH, COLUMN_GAP = 92, 2  # in characters, for 6.5 inches of 10-point text
MIN_HEADING_WIDTH, MIN_TEXT_WIDTH = 10, 20  # in characters, for wrapping headings and text


def is_fraction(name: str) -> bool:
    """Returns whether a column or a metric is a fraction, which is shown as a percentage."""
    return name in _FRACTION_COLUMNS or name.startswith(("win_rate", "optimal_move_rate"))


def table_of(title: str, rows: tidy.Rows) -> Table:
    """Formats the rows of a CSV table for a paper.

    Fractions become percentages, and a confidence interval takes one column.
    """
    rows = list(rows)
    headings, columns, previous = [], [], ""
    for name in rows[0]:
        if all(row[name] is None for row in rows):
            continue
        # A confidence interval belongs to the previous column.
        metric = previous if name == "ci95" else name
        unit = "points" if metric == "difference" else "%" if is_fraction(metric) else ""
        words = _HEADINGS.get(name) or panels.heading(name)
        headings.append(f"{words} ({unit})" if unit and name != "ci95" else words)
        columns.append(_column(rows, name, metric, bool(unit)))
        previous = name
    return Table(panels.heading(title), headings, list(zip(*columns, strict=True)))


def decimals(numbers: Iterable[float], digits: int) -> int:
    """Returns the decimal places that show the largest number to `digits` significant digits."""
    largest = max((abs(number) for number in numbers if math.isfinite(number)), default=0)
    return max(digits - 1 - math.floor(math.log10(largest)), 0) if largest else 0


def format_fixed(number: float, places: int) -> str:
    return f"{number:z,.{places}f}"


def _column(rows: Sequence[Mapping[str, Any]], name: str, metric: str, percent: bool) -> list[str]:
    """Formats a column's cells. All numbers get the same decimal places, so that they line up."""
    scale, places = 100, 1
    if not percent:
        numbers = [row[metric] for row in rows if isinstance(row[metric], Real)]
        scale, places = 1, column_decimals(numbers)

    def shown(cell: Any) -> str:
        if cell is None:
            return ""
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        if name == "seed" or not isinstance(cell, Real):
            return str(cell)
        return format_fixed(scale * float(cell), places)

    if name == "ci95":
        return [" to ".join(map(shown, row[name] or ())) for row in rows]
    return [shown(row[name]) for row in rows]


def column_decimals(numbers: Sequence[float]) -> int:
    """Returns a column's decimal places: 0 for integers, or enough for four significant digits.

    A positive column with small values, such as an error that falls toward 0, gets up to six places
    so that its smallest value can be read.
    """
    if all(float(number).is_integer() for number in numbers):
        return 0
    for_smallest = min(decimals([min(numbers)], 2), 6) if min(numbers) > 0 else 0
    return max(decimals(numbers, 4), for_smallest)


def text_of(table: Table) -> str:
    """Returns a table as LaTeX that fits the width of a page.

    Long text is wrapped first. If the table is still too wide, its columns are split into parts.
    """
    columns = [
        [_one_line(str(cell)) for cell in column]
        for column in zip(table.columns, *table.rows, strict=True)
    ]
    # Every part repeats the key columns, which identify a row.
    keys, parts = columns[: table.keys], [list[Column]()]
    for column in columns[table.keys :]:
        if parts[-1] and not _fits(_widths([*keys, *parts[-1], column])):
            parts.append([])
        parts[-1].append(column)
    body = "\\\\\n\\addlinespace\n".join(_tabular([*keys, *part]) for part in parts)
    if len(parts) > 1:
        body = f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
    header = rf"bluffbox table, version {tidy.VERSION}. It needs \usepackage{{booktabs}}."
    return f"% {_one_line(table.title)}\n% {header}\n{body}\n"


def _tabular(columns: Sequence[Column]) -> str:
    alignments = ["r" if n and _is_numeric(column) else "l" for n, column in enumerate(columns)]
    widths, (headings, *rows) = _widths(columns), zip(*columns, strict=True)

    def line(cells: Sequence[str], position: str) -> str:
        pieces = zip(cells, widths, alignments, strict=True)
        return " & ".join(_wrapped(*piece, position) for piece in pieces) + r" \\"

    return "\n".join(
        [
            rf"\begin{{tabular}}{{{''.join(alignments)}}}",
            r"\toprule",
            line(headings, "b"),
            r"\midrule",
            *(line(row, "t") for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _is_numeric(column: Column) -> bool:
    return all(re.match(r"[-+]?[0-9]|-?$", cell) for cell in column[1:])


def _fits(widths: Sequence[int]) -> bool:
    return sum(widths) + COLUMN_GAP * len(widths) <= PAGE_WIDTH


def _widths(columns: Sequence[Column]) -> list[int]:
    """Returns each column's width in characters. Headings are narrowed before cells are."""

    def narrowest(column: Column, cell_width: int) -> int:
        words = [word for text in column for word in text.split()]
        unbroken = cell_width if _is_numeric(column) else min(cell_width, MIN_TEXT_WIDTH)
        return max(unbroken, MIN_HEADING_WIDTH, *map(len, words))

    widths = [max(map(len, column)) for column in columns]
    cell_widths = [max(map(len, column[1:]), default=0) for column in columns]
    min_widths = list(map(narrowest, columns, cell_widths))
    while not _fits(widths) and (
        wide := [n for n, width in enumerate(widths) if width > min_widths[n]]
    ):
        widths[max(wide, key=lambda n: (widths[n] > cell_widths[n], widths[n]))] -= 1
    return widths


def _wrapped(text: str, width: int, alignment: str, position: str) -> str:
    """Wraps a cell at its spaces. `position` aligns its top (t) or bottom (b) line with the row."""
    lines = textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return _escaped(text)
    body = r"\\".join(map(_escaped, lines))
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _escaped(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", text.translate(_ESCAPES))  # LaTeX joins -- into a dash.
    return re.sub(r"(^|[ (])-(?=[0-9])", r"\1$-$", escaped)


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
