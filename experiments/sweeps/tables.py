"""Formats a sweep's metrics as tables for a paper. Each metric keeps one unit and one format."""

from collections.abc import Collection, Sequence

from experiments.output import latex, panels, terminal
from experiments.runs.stored import Result


def with_unit(heading: str, metric: str) -> str:
    return f"{heading} (%)" if latex.is_fraction(metric) else heading


def means(metric: str, found: Sequence[Result | None]) -> list[str]:
    """Returns a column of `mean (low to high)`, or of plain means if there is only one seed.

    All cells have the same number of decimal places, enough to show two digits of the widest
    interval.
    """
    scale = 100 if latex.is_fraction(metric) else 1
    figures = [
        [scale * x for x in (one["mean"], *(one.get("ci95") or ()))] if one else [] for one in found
    ]
    margins = [(cell[2] - cell[1]) / 2 for cell in figures if len(cell) == 3]
    if latex.is_fraction(metric):
        places = max(latex.decimals(margins, 1), 1)
    elif any(margins):
        places = min(latex.decimals(margins, 2), 8)
    else:
        places = latex.column_decimals([cell[0] for cell in figures if cell])
    forms = {0: "", 1: "{}", 3: "{} ({} to {})"}
    return [
        forms[len(cell)].format(*(latex.format_fixed(x, places) for x in cell)) for cell in figures
    ]


def by_metric(title: str, rows: Sequence[Result], axes: Collection[str]) -> terminal.Table:
    """Pivots CSV rows, which hold one metric each, into a table with a column for each metric."""
    found: dict[tuple[str, ...], dict[str, Result]] = {}
    for row in rows:
        place = str(row["seed"]) if "seed" in row else f"{row['step']:,}"
        figures = found.setdefault((*(row[name] for name in axes), place), {})
        figures[row["metric"]] = {"mean": row.get("value")} | row
    metrics = list(dict.fromkeys(row["metric"] for row in rows))
    columns = [means(metric, [one.get(metric) for one in found.values()]) for metric in metrics]
    units = " or ".join(dict.fromkeys(row.get("unit", "seed") for row in rows))
    headings = [*map(panels.heading, [*axes, units])]
    headings += [with_unit(panels.heading(metric), metric) for metric in metrics]
    cells = [
        [*map(panels.value_label, names), *rest]
        for names, *rest in zip(found, *columns, strict=True)
    ]
    return terminal.Table(panels.heading(title), headings, cells, keys=len(axes) + 1)
