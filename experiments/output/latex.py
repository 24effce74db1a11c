"""Tables for LaTeX's booktabs. Each is a bare `tabular`, so the paper places and captions it."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from experiments.output import panels, tidy
from experiments.output.terminal import Table

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # They would be arguments of the row before.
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
    }
)


# Those for which a column's own name in words would not do.
_HEADINGS = {
    "a": "Player A",
    "b": "Player B",
    "bid_exact": "Chance that the bid is exact",
    "bid_true": "Chance that the bid is true",
    "called": "Calls made",
    "chance": "Probability",
    "ci95": "95% interval",
    "difference": "A less B",
    "expected": "Expected dice",
    "gap_stderr": "Standard error of the gap",
    "high": "Upper bound",
    "kept_margin": "Best margin kept",
    "kept_win": "Win kept",
    "lose_die": "Chance of losing a die",
    "low": "Lower bound",
    "median": "Median rate a second",
    "opener_dice": "Opener's dice",
    "opener_seat": "Opener's seat",
    "other_dice": "Other player's dice",
    "rms_error": "RMS error",
    "score_a": "Score of A",
    "score_b": "Score of B",
    "side": "Implementation",
    "stderr": "Standard error",
    "value_high": "Round's value, at most",
    "value_low": "Round's value, at least",
    "win_high": "Opener wins, at most",
    "win_low": "Opener wins, at least",
    "work": "Benchmark",
}
_SHARES = {"bid_true", "called", "chance", "forecast", "lose_die", "share", "state_coverage"}
_SHARES |= {"bid_exact", "score_a", "score_b", "win_high", "win_low"}


def table_of(title: str, rows: tidy.Rows) -> Table:
    """Words a CSV table for a paper: shares are percentages, and an interval has one column."""
    rows = list(rows)
    cells = [[_cell(name, row) for name in rows[0]] for row in rows]
    return Table(panels.heading(title), [_heading(name, rows[0]) for name in rows[0]], cells)


def _heading(name: str, row: Mapping[str, Any]) -> str:
    words = _HEADINGS.get(name) or panels.heading(name)
    return f"{words} (%)" if _is_share(name, row) and name != "ci95" else words


def _is_share(name: str, row: Mapping[str, Any]) -> bool:
    if name == "ci95":  # It belongs to the column before.
        name = list(row)[list(row).index(name) - 1]
    return name in _SHARES or name.startswith(("win_rate", "optimal_move_rate"))


def _cell(name: str, row: Mapping[str, Any]) -> str:
    def shown(number: Any) -> str:
        return f"{100 * number:.1f}" if _is_share(name, row) else _shown(number)

    if row[name] is None:
        return ""
    return " to ".join(map(shown, row[name])) if name == "ci95" else shown(row[name])


def text_of(table: Table) -> str:
    def line(cells: Iterable[object]) -> str:
        return " & ".join(_escaped(str(cell)) for cell in cells) + r" \\"

    def alignment(column: int) -> str:
        figures = all(re.match(r"[-+]?[0-9]|-?$", str(row[column])) for row in table.rows)
        return "r" if figures and column else "l"

    return "\n".join(
        [
            f"% {_one_line(table.title)}",
            f"% bluffbox table, version {tidy.VERSION}. It needs \\usepackage{{booktabs}}.",
            rf"\begin{{tabular}}{{{''.join(map(alignment, range(len(table.columns))))}}}",
            r"\toprule",
            line(table.columns),
            r"\midrule",
            *map(line, table.rows),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _shown(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Integral):
        return f"{int(cell):,}"
    if isinstance(cell, Real):
        return f"{float(cell):,.0f}" if abs(float(cell)) >= 1000 else f"{float(cell):.4g}"
    return str(cell)


def _escaped(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_ESCAPES))  # Two would be a dash.
    return re.sub(r"(^|[ (])-(?=[0-9])", r"\1$-$", escaped)


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
