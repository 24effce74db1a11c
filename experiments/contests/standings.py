"""A league's result, in words and as a figure."""

from collections.abc import Callable

import numpy as np

from experiments.boxes import evaluate
from experiments.contests import arenas
from experiments.output import charts, terminal
from experiments.runs.stored import Result

MOST_UPSETS = 8


def ratings_table(result: Result) -> terminal.Table:
    columns = _columns(result)
    rows = [[cell(one) for cell in columns.values()] for one in result["ratings"]]
    return terminal.Table(_title(result), list(columns), rows)


def cross_table(result: Result) -> terminal.Table:
    names = [one["name"] for one in result["ratings"]]
    shares = {
        (cell["name"], cell["opponent"]): f"{100 * cell['share']:.1f}"
        for cell in result["cross_table"]
        if cell["share"] is not None
    }
    rows = [[row, *(shares.get((row, column), "") for column in names)] for row in names]
    return terminal.Table("Each row's share of the pair's wins", ["Wins, %", *names], rows)


def nash_table(result: Result) -> terminal.Table:
    rows = [
        (one["name"], terminal.percent(one["weight"]), f"{one['payoff']:.3f}")
        for one in result["nash"]
    ]
    title = "Nash averaging: the mix that no entrant beats"
    return terminal.Table(title, ("Entrant", "Weight", "Payoff against the mix"), rows)


def summary(result: Result) -> terminal.Summary:
    rated = ratings_table(result)
    par = "" if "Par" in rated.columns else f"Par is {1 / result['seats']:.1%}. "
    parts: terminal.Summary = [
        rated,
        f"{par}A lead of 400 means ten wins for each of the other's.",
        *([evaluate.REPEATS] if result.get("repeats") else []),
        *([nash_table(result)] if "nash" in result else []),
    ]
    if not result["upsets"]:
        return [*parts, "No pairing departs from the ratings by more than chance."]
    upsets = [
        (
            f"{c['name']} against {c['opponent']}",
            terminal.percent(c["share"], c["ci95"]),
            terminal.percent(c["expected"]),
        )
        for c in result["upsets"][:MOST_UPSETS]
    ]
    title = f"Pairings that the ratings fail to explain: {len(result['upsets'])}"
    return [
        *parts,
        terminal.Table(title, ("Pairing", "Its share of their wins", "By the ratings"), upsets),
    ]


def _columns(result: Result) -> dict[str, Callable[[Result], str]]:
    """An early result lacks `seats`, and for boxes has only the `score`."""
    rated = result["ratings"]

    def share(count: float, one: Result) -> str:
        return terminal.percent(count / max(one["games"], 1))

    def rating(one: Result) -> str:
        if one["name"] == result.get("anchor"):
            return "0 (the anchor)"
        return "{:+.0f} ({:+.0f} to {:+.0f})".format(one["rating"], *one["ci95"])

    columns: dict[str, Callable[[Result], str]] = {
        "Entrant": lambda one: one["name"],
        "Rating (95% interval)": rating,
        "Games": lambda one: f"{one['games']:,}",
    }
    heading, key = ("Score", "score") if rated[0]["wins"] is None else ("Won", "wins")
    columns[heading] = lambda one: share(one[key], one)
    if any(one.get("draws") for one in rated):
        columns["Drawn"] = lambda one: share(one["draws"], one)
    if any(one.get("seats", 0) > one["games"] for one in rated):
        columns["Par"] = lambda one: share(one["seats"] / result["seats"], one)
    return columns


def size(result: Result) -> dict[str, float]:
    count = len(result["ratings"])
    return {"width": max(9, 0.45 * count + 2), "height": 2.2 + 0.3 * count}


def draw(figure: charts.Figure, result: Result) -> None:
    rated, names = result["ratings"], [one["name"] for one in result["ratings"]]
    places, labels = np.arange(len(names)), charts.shorten_all(names, 22)
    widths = max(len(names), 4), 2.5, 2
    table, ladder, mix = figure.subplots(1, 3, sharey=True, width_ratios=widths)
    shares = np.full((len(names), len(names)), np.nan)
    for cell in result["cross_table"]:
        if cell["share"] is not None:
            row, column = names.index(cell["name"]), names.index(cell["opponent"])
            shares[row, column] = cell["share"]
            table.text(
                column,
                row,
                f"{100 * cell['share']:.0f}" + ("*" if cell["unexplained"] else ""),
                color="white" if abs(cell["share"] - 0.5) > 0.33 else "black",
                fontsize="small" if len(names) <= 16 else "x-small",
                ha="center",
                va="center",
            )
    edges = np.arange(len(names) + 1) - 0.5
    table.pcolormesh(edges, edges, shares, cmap="RdBu", vmin=-0.05, vmax=1.05)
    table.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    table.set_yticks(places, labels)
    table.set(ylim=(edges[-1], edges[0]), title="Share of the pair's wins, in %")
    table.grid(False)
    values = np.array([one["rating"] for one in rated])
    ladder.errorbar(
        values, places, xerr=values - [one["ci95"][0] for one in rated], fmt=".", capsize=2
    )
    ladder.set(title="Rating")
    ladder.locator_params(axis="x", nbins=3)
    weights = {one["name"]: 100 * one["weight"] for one in result["nash"]}
    mix.barh(places, [weights[name] for name in names], 0.5)
    mix.set(title="Nash weight, in %", xlim=(0, 105), xticks=(0, 50, 100))
    note = " * The ratings fail to explain it." if result["upsets"] else ""
    figure.supxlabel(f"Each row against each column; 95% intervals.{note}", fontsize="small")
    figure.suptitle(_title(result))


def _title(result: Result) -> str:
    return f"{result['games']:,} games: {arenas.setting_of(result)}"
