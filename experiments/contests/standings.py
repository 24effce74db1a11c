"""Shows the result of a league as tables, sentences and a figure.

An entrant is a player that the league rates. An upset is a pair of entrants whose head-to-head
result differs significantly from the prediction of their ratings.
"""

from collections.abc import Callable

import numpy as np

from experiments.boxes import evaluate
from experiments.contests import arenas
from experiments.output import charts, terminal
from experiments.runs.stored import Result

MAX_UPSETS_SHOWN = 8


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
    title = "Head to head: the row's wins, as a share of the games that the row or the column won"
    return terminal.Table(title, ["Wins (%)", *names], rows)


def nash_table(result: Result) -> terminal.Table:
    rows = [
        (one["name"], terminal.percent(one["weight"]), f"{one['payoff']:.3f}")
        for one in result["nash"]
    ]
    title = "Nash averaging: a mixture of entrants that no entrant beats"
    return terminal.Table(title, ("Entrant", "Weight", "Payoff against the mixture"), rows)


def summary(result: Result) -> terminal.Summary:
    rated = ratings_table(result)
    baseline = f"Equally strong entrants would each win {1 / result['seats']:.1%}."
    if "Baseline" in rated.columns:
        baseline = "The baseline is the entrant's win rate if all were equally strong."
    parts: terminal.Summary = [
        rated,
        f"{baseline} An entrant rated 400 points above another wins ten times as often.",
        *([evaluate.REPEATED_GAMES_NOTE] if result.get("repeats") else []),
        *([nash_table(result)] if "nash" in result else []),
    ]
    if not result["upsets"]:
        return [
            *parts,
            "No head-to-head result differs significantly from what the ratings predict.",
        ]
    upsets = [
        (
            f"{c['name']} against {c['opponent']}",
            terminal.percent(c["share"], c["ci95"]),
            terminal.percent(c["expected"]),
        )
        for c in result["upsets"][:MAX_UPSETS_SHOWN]
    ]
    title = (
        f"Head-to-head results that differ significantly from the ratings: {len(result['upsets'])}"
    )
    columns = "A against B", "A's share of the pair's wins", "Predicted share"
    return [*parts, terminal.Table(title, columns, upsets)]


def _columns(result: Result) -> dict[str, Callable[[Result], str]]:
    """Maps each heading of the ratings table to a function that formats an entrant's cell.

    A result from an early release lacks `seats`. For Dots and Boxes it has only the `score`, with
    no counts of wins and draws.
    """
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
        columns["Baseline"] = lambda one: share(one["seats"] / result["seats"], one)
    return columns


def size(result: Result) -> dict[str, float]:
    count = len(result["ratings"])
    return {"width": max(9, 0.45 * count + 2), "height": 2.2 + 0.3 * count}


def draw(figure: charts.Figure, result: Result) -> None:
    rated, names = result["ratings"], [one["name"] for one in result["ratings"]]
    places, labels = np.arange(len(names)), charts.shorten_all(names, 22)
    widths = max(len(names), 4), 2.5, 2
    table, rating_axes, mix = figure.subplots(1, 3, sharey=True, width_ratios=widths)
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
    table.set(ylim=(edges[-1], edges[0]), title="Row's share of the pair's wins (%)")
    table.grid(False)
    values = np.array([one["rating"] for one in rated])
    rating_axes.errorbar(
        values, places, xerr=values - [one["ci95"][0] for one in rated], fmt=".", capsize=2
    )
    rating_axes.set(title="Rating")
    rating_axes.locator_params(axis="x", nbins=3)
    weights = {one["name"]: 100 * one["weight"] for one in result["nash"]}
    mix.barh(places, [weights[name] for name in names], 0.5)
    mix.set(title="Nash weight (%)", xlim=(0, 105), xticks=(0, 50, 100))
    note = " * Differs significantly from what the ratings predict." if result["upsets"] else ""
    figure.supxlabel(f"Error bars are 95% intervals.{note}", fontsize="small")
    figure.suptitle(_title(result))


def _title(result: Result) -> str:
    return f"{result['games']:,} games: {arenas.describe_game(result)}"
