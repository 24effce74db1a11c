"""Shows the result of a league as tables, sentences and a figure.

An entrant is what the league rates: one player, or a pool of players that share a label. An upset
is a pair of entrants whose head-to-head result differs significantly from the prediction of their
ratings.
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
    rows = [[cell(entrant) for cell in columns.values()] for entrant in result["ratings"]]
    return terminal.Table(_title(result), list(columns), rows)


def cross_table(result: Result) -> terminal.Table:
    names = [entrant["name"] for entrant in result["ratings"]]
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
        (entrant["name"], terminal.percent(entrant["weight"]), f"{entrant['payoff']:.3f}")
        for entrant in result["nash"]
    ]
    title = "Nash averaging: a mixture of entrants that no entrant beats"
    return terminal.Table(title, ("Entrant", "Weight", "Payoff against the mixture"), rows)


def summary(result: Result) -> terminal.Summary:
    table = ratings_table(result)
    baseline = f"Equally strong entrants would each win {1 / result['seats']:.1%}."
    if "Baseline" in table.columns:
        baseline = "The baseline is the entrant's win rate if all were equally strong."
    parts: terminal.Summary = [
        table,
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
            f"{upset['name']} against {upset['opponent']}",
            terminal.percent(upset["share"], upset["ci95"]),
            terminal.percent(upset["expected"]),
        )
        for upset in result["upsets"][:MAX_UPSETS_SHOWN]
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

    def share(count: float, entrant: Result) -> str:
        return terminal.percent(count / max(entrant["games"], 1))

    def rating(entrant: Result) -> str:
        if entrant["name"] == result.get("anchor"):
            return "0 (the anchor)"
        return "{:+.0f} ({:+.0f} to {:+.0f})".format(entrant["rating"], *entrant["ci95"])

    columns: dict[str, Callable[[Result], str]] = {
        "Entrant": lambda entrant: entrant["name"],
        "Rating (95% interval)": rating,
        "Games": lambda entrant: f"{entrant['games']:,}",
    }
    heading, key = ("Score", "score") if rated[0]["wins"] is None else ("Won", "wins")
    columns[heading] = lambda entrant: share(entrant[key], entrant)
    if any(entrant.get("draws") for entrant in rated):
        columns["Drawn"] = lambda entrant: share(entrant["draws"], entrant)
    if any(entrant.get("seats", 0) > entrant["games"] for entrant in rated):
        columns["Baseline"] = lambda entrant: share(entrant["seats"] / result["seats"], entrant)
    return columns


def size(result: Result) -> dict[str, float]:
    count = len(result["ratings"])
    return {"width": max(9, 0.45 * count + 2), "height": 2.2 + 0.3 * count}


def draw(figure: charts.Figure, result: Result) -> None:
    rated, names = result["ratings"], [entrant["name"] for entrant in result["ratings"]]
    places, labels = np.arange(len(names)), charts.shorten_all(names, 22)
    widths = max(len(names), 4), 2.5, 2
    cross_axes, rating_axes, nash_axes = figure.subplots(1, 3, sharey=True, width_ratios=widths)
    shares = np.full((len(names), len(names)), np.nan)
    for cell in result["cross_table"]:
        if cell["share"] is not None:
            row, column = names.index(cell["name"]), names.index(cell["opponent"])
            shares[row, column] = cell["share"]
            cross_axes.text(
                column,
                row,
                f"{100 * cell['share']:.0f}" + ("*" if cell["unexplained"] else ""),
                color="white" if abs(cell["share"] - 0.5) > 0.33 else "black",
                fontsize="small" if len(names) <= 16 else "x-small",
                ha="center",
                va="center",
            )
    edges = np.arange(len(names) + 1) - 0.5
    cross_axes.pcolormesh(edges, edges, shares, cmap="RdBu", vmin=-0.05, vmax=1.05)
    cross_axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    cross_axes.set_yticks(places, labels)
    cross_axes.set(ylim=(edges[-1], edges[0]), title="Row's share of the pair's wins (%)")
    cross_axes.grid(False)
    values = np.array([entrant["rating"] for entrant in rated])
    rating_axes.errorbar(
        values, places, xerr=values - [entrant["ci95"][0] for entrant in rated], fmt=".", capsize=2
    )
    rating_axes.set(title="Rating")
    rating_axes.locator_params(axis="x", nbins=3)
    weights = {entrant["name"]: 100 * entrant["weight"] for entrant in result["nash"]}
    nash_axes.barh(places, [weights[name] for name in names], 0.5)
    nash_axes.set(title="Nash weight (%)", xlim=(0, 105), xticks=(0, 50, 100))
    note = " * Differs significantly from what the ratings predict." if result["upsets"] else ""
    figure.supxlabel(f"Error bars are 95% intervals.{note}", fontsize="small")
    figure.suptitle(_title(result))


def _title(result: Result) -> str:
    return f"{result['games']:,} games: {arenas.describe_game(result)}"
