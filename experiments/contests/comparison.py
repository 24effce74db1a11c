"""Shows the result of `compare` as tables, figures and sentences."""

import numpy as np

from experiments.boxes import evaluate
from experiments.contests import arenas
from experiments.output import charts, latex, terminal, tidy
from experiments.runs.folder import Run
from experiments.runs.stored import Result


def write(run: Run, result: Result) -> None:
    (first, *others), pairs = result["players"], result["pairs"]
    run.table("scores", result["players"])
    differences = (
        {"a": first["name"], "b": other["name"], "score_a": first["score"]}
        | {"score_b": other["score"], "games": result["games"]}
        | {key: pair[key] for key in ("difference", "ci95", "verdict")}
        for other, pair in zip(others, pairs, strict=True)
    )
    run.table("difference", differences)
    rows = [{**row, "b": pair["name"]} for pair in pairs for row in tidy.by_row(pair["curve"])]
    columns = ("b", "games", "difference") if len(pairs) > 1 else ("games", "difference")
    latex_rows = (
        {key: row[key] for key in columns} | {"ci95": (row["low"], row["high"])} for row in rows
    )
    run.table("curve", rows, latex.table_of("curve", latex_rows))
    run.plot("scores", _draw_scores, result, height=1.8 + 0.45 * len(result["players"]))
    run.plot("difference", _draw_differences, result)


def summary(result: Result) -> terminal.Summary:
    rows = [
        (player["name"], terminal.percent(player["score"], player.get("ci95")))
        for player in result["players"]
    ]
    parts: terminal.Summary = [
        terminal.Table(_title(result), ("Player", _score_label(result)), rows)
    ]
    first, second, *more = (player["name"] for player in result["players"])
    pairs = result["pairs"] if more else [result | {"name": second}]
    for pair in pairs:
        points = "{:+.1f} percentage points ({:+.1f} to {:+.1f})".format(
            *(100 * x for x in (pair["difference"], *pair["ci95"]))
        )
        verdict = "" if pair.get("repeats") else _verdict(first, pair, result["margin"])
        parts.append(f"{first} minus {pair['name']}: {points}. {verdict}".rstrip())
    parts.append(
        f"Each player played {result['games']:,} games. The 95% intervals "
        + ("allow for stopping early." if result["sequential"] else "assume a fixed sample size.")
        + (" They are not corrected for multiple comparisons." if more else "")
    )
    if any(pair.get("repeats") for pair in pairs):
        return [*parts, evaluate.REPEATED_GAMES_NOTE]
    if not more and (saved := sum(result["games_saved"].values())) > 0:
        parts.append(
            f"For the same precision, a plain unpaired test would need about {saved:,} more games "
            "per player."
        )
    return parts


def _verdict(first: str, pair: Result, margin: float) -> str:
    return {
        "better": f"{first} is better than {pair['name']}.",
        "worse": f"{pair['name']} is better than {first}.",
        "alike": f"They are within {100 * margin:g} percentage points of each other.",
        "unclear": "It is unclear which is better; more games would narrow the interval.",
    }[pair["verdict"]]


def _score_label(result: Result) -> str:
    return "Win rate" if result["game"] == "dice" else "Score (a draw is half a win)"


def _title(result: Result) -> str:
    return f"Against {', '.join(result['against'])}: {arenas.describe_game(result)}"


def _draw_scores(figure: charts.Figure, result: Result) -> None:
    """Draws points and not bars, so that the axis need not start at 0."""
    axes, players = figure.subplots(), result["players"]
    scores = 100 * np.array([player["score"] for player in players])
    low, high = 100 * np.array([player["ci95"] for player in players]).T
    places, label = np.arange(len(players)), f"95% interval, {result['games']:,} games each"
    errors = np.abs([scores - low, high - scores])
    axes.errorbar(scores, places, xerr=errors, fmt="o", capsize=3, label=label)
    axes.axvline(
        100 * result["par"], color="gray", linestyle="--", linewidth=1, label="Equal strength"
    )
    axes.set_yticks(places, charts.shorten_all([player["name"] for player in players]))
    axes.set(xlabel=f"{_score_label(result)}, in %", ylim=(len(players) - 0.5, -0.5))
    axes.grid(False, axis="y")
    charts.legend(axes)
    figure.suptitle(_title(result))


def _draw_differences(figure: charts.Figure, result: Result) -> None:
    axes, limits = figure.subplots(), [0.0]
    first, *others = charts.shorten_all([player["name"] for player in result["players"]])
    for number, (name, pair) in enumerate(zip(others, result["pairs"], strict=True)):
        curve, colour = pair["curve"], f"C{number % 7}"
        mean, low, high = (100 * np.array(curve[key]) for key in ("difference", "low", "high"))
        axes.plot(curve["games"], mean, color=colour, label=f"B = {name}")
        axes.fill_between(curve["games"], low, high, color=colour, alpha=0.2, linewidth=0)
        final_errors = [[mean[-1] - low[-1]], [high[-1] - mean[-1]]]
        axes.errorbar(result["games"], mean[-1], final_errors, fmt="o", color=colour, capsize=3)
        reach = 4 * (high[-1] - low[-1])  # The first intervals are wide, and matter least.
        limits += [max(mean[-1] - reach, low.min()), min(mean[-1] + reach, high.max())]
    axes.axhline(0, color="gray", linewidth=1)
    axes.set(xlabel="Games per player", ylabel="Difference (percentage points)", xlim=(0, None))
    axes.set(
        ylim=(min(limits) - 1, max(limits) + 1),
        title=f"Score of {first} minus score of B, with 95% intervals",
    )
    charts.legend(axes)
    figure.suptitle(_title(result))
