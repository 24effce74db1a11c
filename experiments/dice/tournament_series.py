"""Counts and shows how the win rates of a tournament change over the games of a series.

A series is a sequence of games between the same agents, who keep their memory. Its games are not
independent, so the confidence intervals treat each series as one observation. A span is a range of
consecutive games within a series.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from experiments.output import charts, panels, stats, terminal, tidy
from experiments.runs.stored import Result

PLOTTED_POINTS = 15
Span = tuple[int, int]  # The index of the first game, and one past the index of the last.
Tally = dict[str, np.ndarray]


def empty(length: int, agents: int) -> Tally:
    """Returns a tally of zeros, for series of `length` games.

    "by_game" [agents, length] counts the wins at each position in a series. "squares"
    [agents, spans] sums, over the series, the squared number of wins in each span.
    """
    sizes = {"by_game": length, "squares": len(_spans(length))}
    return {name: np.zeros((agents, size), np.int64) for name, size in sizes.items()}


def update_tally(tally: Tally, winner: np.ndarray) -> Tally:
    """Returns `tally` updated with the winners [S, N] of S series of N games."""
    won = winner == np.arange(len(tally["by_game"]))[:, None, None]
    by_span = np.stack([won[..., low:high].sum(2) for low, high in _spans(winner.shape[1])], 2)
    return {
        "by_game": tally["by_game"] + won.sum(1),
        "squares": tally["squares"] + np.sum(by_span**2, 1),
    }


def result(tally: Tally, count: int) -> Result:
    """Returns the result's entries for `count` series. The first of "spans" is the whole series."""
    length = tally["by_game"].shape[1]

    def span(number: int, low: int, high: int) -> Result:
        wins, squares = tally["by_game"][:, low:high].sum(1), tally["squares"][:, number]
        pairs = zip(wins.tolist(), squares.tolist(), strict=True)
        return {
            "games": [low + 1, high],
            "win_rate": (wins / count / (high - low)).tolist(),
            "ci95": [stats.series_interval(*pair, count, high - low) for pair in pairs],
        }

    return {
        "series": length,
        "by_game": (tally["by_game"] / count).tolist(),
        "spans": [span(number, *ends) for number, ends in enumerate(_spans(length))],
    }


def rows(result: Result) -> tidy.Rows:
    count = result["games"] // result["series"]
    for agent, rates in zip(result["agents"], result["by_game"], strict=True):
        for game, rate in enumerate(rates, 1):
            interval = stats.wilson(round(rate * count), count)
            yield {"name": agent["name"], "game": game, "win_rate": rate, "ci95": interval}


def table(result: Result) -> terminal.Table:
    def cell(span: Result, agent: int) -> str:
        figures = span["win_rate"][agent], *span["ci95"][agent]
        return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * figure for figure in figures))

    spans = _select_spans(result, _thirds(result["series"]))
    cells = [
        [agent["name"], *(cell(span, n) for span in spans)]
        for n, agent in enumerate(result["agents"])
    ]
    games = [dict.fromkeys(map(str, span["games"])) for span in spans]
    columns = [f"Game{'s' if len(ends) > 1 else ''} {' to '.join(ends)} (%)" for ends in games]
    return terminal.Table(_title(result), ["Agent", *columns], cells)


def draw(figure: charts.Figure, result: Result) -> None:
    axes, spans = figure.subplots(), _select_spans(result, _plotted(result["series"]))
    middles = [sum(span["games"]) / 2 for span in spans]
    for n, agent in enumerate(result["agents"]):
        rate, *band = 100 * np.array([[s["win_rate"][n], *s["ci95"][n]] for s in spans]).T
        panels.line(axes, n, agent["name"], middles, rate, *band)
    axes.axhline(
        100 / len(result["agents"]),
        color="gray",
        linestyle="--",
        linewidth=1,
        label="Equal strength",
    )
    axes.set(xlabel="Game number within the series", ylim=(0, 100), title=_title(result))
    axes.set_ylabel("Win rate (%)")
    axes.locator_params(axis="x", integer=True)
    charts.legend(axes)


def _title(result: Result) -> str:
    count = result["games"] // result["series"]
    return f"Win rate by game number, over {count:,} series, with 95% intervals"


def _select_spans(result: Result, wanted: Sequence[Span]) -> list[Result]:
    by_games = {tuple(span["games"]): span for span in result["spans"]}
    return [by_games[low + 1, high] for low, high in wanted]


def _spans(length: int) -> list[Span]:
    return list(dict.fromkeys([(0, length), *_thirds(length), *_plotted(length)]))


def _thirds(length: int) -> list[Span]:
    """Returns three spans: the first third, the remaining two thirds, and the last third."""
    third = max(length // 3, 1)
    return list(dict.fromkeys([(0, third), (third, length), (length - third, length)]))


def _plotted(length: int) -> list[Span]:
    return list(itertools.pairwise([*range(0, length, -(-length // PLOTTED_POINTS)), length]))
