"""Formats a sweep's metrics as tables for a paper. Each metric keeps one unit and one format."""

from collections.abc import Collection, Sequence

from experiments.output import latex, panels, terminal
from experiments.runs.stored import Result


def with_unit(heading: str, metric: str) -> str:
    return f"{heading} (%)" if latex.is_fraction(metric) else heading


def means(metric: str, estimates: Sequence[Result | None]) -> list[str]:
    """Returns a column of `mean (low to high)`, or of plain means if there is only one seed.

    All cells have the same number of decimal places. These show the largest half-width of an
    interval to two significant digits, with at most eight places. A fraction is shown in percent,
    with at least one place, and enough to show that half-width to one significant digit.
    """
    scale = 100 if latex.is_fraction(metric) else 1
    cells = [
        [scale * x for x in (estimate["mean"], *(estimate.get("ci95") or ()))] if estimate else []
        for estimate in estimates
    ]
    half_widths = [(cell[2] - cell[1]) / 2 for cell in cells if len(cell) == 3]
    if latex.is_fraction(metric):
        places = max(latex.decimals(half_widths, 1), 1)
    elif any(half_widths):
        places = min(latex.decimals(half_widths, 2), 8)
    else:
        places = latex.column_decimals([cell[0] for cell in cells if cell])
    templates = {0: "", 1: "{}", 3: "{} ({} to {})"}
    return [
        templates[len(cell)].format(*(latex.format_fixed(x, places) for x in cell))
        for cell in cells
    ]


def by_metric(title: str, rows: Sequence[Result], axes: Collection[str]) -> terminal.Table:
    """Pivots CSV rows, which hold one metric each, into a table with a column for each metric."""
    pivoted: dict[tuple[str, ...], dict[str, Result]] = {}
    for row in rows:
        seed_or_step = str(row["seed"]) if "seed" in row else f"{row['step']:,}"
        row_metrics = pivoted.setdefault((*(row[name] for name in axes), seed_or_step), {})
        row_metrics[row["metric"]] = {"mean": row.get("value")} | row
    metrics = list(dict.fromkeys(row["metric"] for row in rows))
    columns = [
        means(metric, [by_name.get(metric) for by_name in pivoted.values()]) for metric in metrics
    ]
    units = " or ".join(dict.fromkeys(row.get("unit", "seed") for row in rows))
    headings = [*map(panels.heading, [*axes, units])]
    headings += [with_unit(panels.heading(metric), metric) for metric in metrics]
    cells = [
        [*map(panels.value_label, names), *rest]
        for names, *rest in zip(pivoted, *columns, strict=True)
    ]
    return terminal.Table(panels.heading(title), headings, cells, keys=len(axes) + 1)
