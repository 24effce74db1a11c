"""Two agents in paired games, until the answer is clear."""

import dataclasses

import numpy as np

from bluffbox_common import pytrees
from bluffbox_common.errors import InputError
from experiments.boxes import evaluate
from experiments.compare import Config
from experiments.contests import arenas, paired
from experiments.flags.config import listed
from experiments.flags.dice import check_series
from experiments.output import charts, latex, terminal, tidy
from experiments.runs import devices
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.game.rules import MAX_PLAYERS

LOOK = 32  # The games between two looks at the answer, whatever the batch.
LEAST_GAMES = 256  # A verdict may come sooner, but it would say little of how large the lead is.
LEAST_SERIES = 20  # With fewer, their variance is too rough to stop on.
POINTS_PER_DOUBLING = 8  # of the curve
Carried = dict[str, np.ndarray]  # the sums, whether it has stopped, and the curve so far


def run(config: Config) -> Finished:
    if len(both := listed(config.players)) != 2:
        raise InputError(f"--players must list two, as in ni,ei, not {config.players!r}")
    check_series(config.games or 0, config.series)
    if (config.games or config.max_games) < 2 * config.series:
        raise InputError(f"an interval needs two series, which is {2 * config.series:,} games")
    against = listed(config.against) or _usual_opponents(config)
    if not 0 < len(against) < MAX_PLAYERS:
        raise InputError(f"--against must list 1 to {MAX_PLAYERS - 1}, not {config.against!r}")
    specs = [*both, *dict.fromkeys(against)]
    others = [specs.index(spec, 2) for spec in against]
    fields = [[n] for n in others] if config.game == "boxes" else [others]
    tables = np.array([[[arm, *field] for field in fields] for arm in (0, 1)])
    config, most = devices.start(config), config.games or config.max_games
    arena = arenas.of(config, specs, np.concatenate(tables).tolist(), min(2 * most, 50_000))
    settled = dataclasses.replace(
        config,
        players=arenas.anchored(config, both),
        against=arenas.anchored(config, against),
        **arena.settled,
    )
    return execute(settled, lambda run: _work(run, settled, arena, tables))


def _usual_opponents(config: Config) -> list[str]:
    return ["chains"] if config.game == "boxes" else ["ei"] * (config.table(None).players - 1)


def looked_at(state: Carried, sums: np.ndarray, margin: float | None, series: int = 1) -> Carried:
    """Adds the `sums` of one look's games. With a `margin`, it stops once there is a verdict."""
    total = state["sums"] + sums
    found, sequential = paired.estimate(total), margin is not None
    interval, games = found.interval(sequential, series), found.games * series
    state["curve"][_point(games)] = games, found.difference, *interval
    clear = margin is not None and paired.verdict(interval, margin) != "unclear"
    has_enough = games >= LEAST_GAMES and found.games >= LEAST_SERIES
    return state | {"sums": total, "stopped": np.array(clear and has_enough)}


def start(luck_measures: int) -> Carried:
    curve = np.zeros((_point(2**31), 4))
    return {"sums": paired.empty(luck_measures), "stopped": np.array(False), "curve": curve}


def _point(games: int) -> int:
    return int(POINTS_PER_DOUBLING * np.log2(games))


def _work(run: Run, config: Config, arena: arenas.Arena, tables: np.ndarray) -> Result:
    """`tables` [2, fields, P] has those of A and of B. Two games in a row share a field."""

    def advance(state: Carried, first: int, stop: int) -> Carried:
        games = np.arange(first, stop)
        arms = [arena.play(own[games // 2 % len(own)], games) for own in tables]
        for at in range(0, len(games), look):
            sums = paired.sums_of(*pytrees.rows(arms, slice(at, at + look)))
            state = looked_at(state, sums, None if config.games else config.margin, config.series)
            if state["stopped"]:
                break
        return state

    look = max(LOOK // config.series, 2)
    chunk = look * max(arena.size * tables.shape[1] // look, 1)
    most = (config.games or config.max_games) // config.series
    plan = Plan(
        "games", most, chunk, units_per_step=2 * config.series, paced=look * arena.runs_python
    )
    state = run_chunks(
        run, plan, start(arena.luck_measures), advance, enough=lambda state: bool(state["stopped"])
    )
    sums, curve = state["sums"], state["curve"][state["curve"][:, 0] > 0]
    if repeats := all(tuple(table) in arena.repeating for table in np.concatenate(tables).tolist()):
        curve[:, 2:] = -1, 1  # One game from each seat bounds nothing.
    games, difference, *interval = curve[-1].tolist()
    both, against = listed(config.players), listed(config.against)
    result: Result = {
        "game": config.game,
        **arena.facts,
        "players": [
            {"name": name, "score": float(total / sums[0, 0])}
            for name, total in zip(arenas.names(both, against), sums[0, 1:3], strict=True)
        ],
        "against": arenas.names(against, both, distinct=False),
        "games": int(games),
        **({"repeats": True} if repeats else {}),
        "difference": difference,
        "ci95": interval,
        "sequential": not config.games,
        "margin": config.margin,
        "verdict": paired.verdict(interval, config.margin),
        "games_saved": paired.games_saved(sums, config.series),
        "curve": {"games": curve[:, 0].astype(int).tolist()}
        | dict(zip(("difference", "low", "high"), curve[:, 1:].T.tolist(), strict=True)),
    }
    a, b = result["players"]
    scores = {"a": a["name"], "b": b["name"], "score_a": a["score"], "score_b": b["score"]}
    run.table(
        "difference", [scores | {k: result[k] for k in ("games", "difference", "ci95", "verdict")}]
    )
    rows = list(tidy.by_row(result["curve"]))
    for_paper = (
        {"games": row["games"], "difference": row["difference"], "ci95": (row["low"], row["high"])}
        for row in rows
    )
    run.table("curve", rows, latex.table_of("curve", for_paper))
    run.plot("difference", _draw, result)
    return result


def summary(result: Result) -> terminal.Summary:
    (a, b), saved = (one["name"] for one in result["players"]), result["games_saved"]
    points = "{:+.1f} points ({:+.1f} to {:+.1f})".format(
        *(100 * x for x in (result["difference"], *result["ci95"]))
    )
    verdicts = {
        "better": f"{a} is better than {b}.",
        "worse": f"{b} is better than {a}.",
        "alike": f"They are within {100 * result['margin']:g} points of each other.",
        "unclear": "It is unclear which is better; more games would narrow the interval.",
    }
    measure = "Win rate" if result["game"] == "dice" else "Wins, and half the draws"
    rows = [(one["name"], terminal.percent(one["score"])) for one in result["players"]]
    luck = f", and allowing for the luck of the dice {saved['luck']:,}" if saved["luck"] else ""
    parts: terminal.Summary = [
        terminal.Table(_title(result), ("Player", measure), rows),
        f"{a} less {b}: {points} in {result['games']:,} games each. The 95% interval "
        + ("allows for stopping early." if result["sequential"] else "is for that many games."),
    ]
    if result.get("repeats"):
        return [*parts, evaluate.REPEATS]
    if saved["pairing"] > 0:
        parts.append(f"Pairing saved about {saved['pairing']:,} games each{luck}.")
    return [*parts, verdicts[result["verdict"]]]


def _title(result: Result) -> str:
    return f"Against {', '.join(result['against'])}: {arenas.setting_of(result)}"


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, curve = figure.subplots(), result["curve"]
    mean, low, high = (100 * np.array(curve[key]) for key in ("difference", "low", "high"))
    axes.plot(curve["games"], mean, label="Difference")
    axes.fill_between(curve["games"], low, high, alpha=0.25, label="95% interval")
    axes.errorbar(
        result["games"],
        mean[-1],
        [[mean[-1] - low[-1]], [high[-1] - mean[-1]]],
        fmt="C0o",
        capsize=3,
    )
    axes.axhline(0, color="gray", linewidth=1)
    reach = 4 * (high[-1] - low[-1])  # The first intervals are wide, and matter least.
    a, b = charts.shorten_all([one["name"] for one in result["players"]])
    axes.set(xlabel="Games of each", ylabel="Points", xlim=(0, None), title=f"{a} less {b}")
    axes.set_ylim(
        min(max(mean[-1] - reach, low.min()), 0) - 1, max(min(mean[-1] + reach, high.max()), 0) + 1
    )
    charts.legend(axes)
    figure.suptitle(_title(result))
