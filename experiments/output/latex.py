"""Tables for LaTeX's booktabs. Each is a bare `tabular`, so the paper places and captions it."""

import re
from collections.abc import Iterable
from numbers import Integral, Real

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


def table_of(title: str, rows: tidy.Rows) -> Table:
    """Puts a CSV table's headings in words, and rounds its numbers."""
    flat = tidy.flat(rows)
    cells = [[_shown(row[name]) for name in flat[0]] for row in flat]
    return Table(title, list(map(panels.heading, flat[0])), cells)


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
    if cell is None:
        return ""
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
