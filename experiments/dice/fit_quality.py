"""How well a fit predicts the moves that were kept out of it."""

import numpy as np

from experiments.dice.fit_data import Split
from experiments.output import charts, terminal, tidy
from experiments.runs.stored import Result
from ni.fitting import evidence, families, saved
from ni.naive.principles import family
from ni.search import policies

BINS = 10
PolicyChances = tuple[
    np.ndarray, np.ndarray
]  # [M] of each move kept out, and of calling liar there


def judge(fit: saved.Fit, data: Split, fresh: bool) -> Result:
    """Each family predicts a player's moves in turn, from its earlier ones in that game."""
    own, before = fit.principles(), _before(fresh)
    subjects, said = data.chances(policies.split(before.principles)[0], fit.model)
    new = _predicted(subjects, said, slice(len(own)), fit.prior)
    return _compared(data, subjects, said, new, fresh) | {
        "styles": [
            {"style": p.style, "share": float(share)}
            for p, share in zip(own, fit.prior, strict=True)
        ],
        "hand_written_kept": np.flatnonzero(fit.wide_prior).tolist(),
    }


def judge_policy(fitted: PolicyChances, start: PolicyChances, *, data: Split) -> Result:
    """Judges a fitted policy beside its `start`, and beside the default family."""
    subjects, said = data.chances(policies.split(families.default().principles)[0])

    def predicted(made: np.ndarray, liar: np.ndarray) -> Result:
        own = said._replace(made=made[:, None], liar=liar[:, None])  # type: ignore[arg-type]
        return _predicted(subjects, own, slice(None), np.ones(1))

    result = _compared(data, subjects, said, predicted(*fitted), False)
    return result | {"model": "policy", "start": predicted(*start)}


def _before(fresh: bool) -> family.Family:
    """Returns the family that a fit has to beat."""
    if fresh:
        return family.Family(family.WIDE, np.full(len(family.WIDE), 1 / len(family.WIDE)))
    return families.default()


def _compared(
    data: Split, subjects: np.ndarray, said: evidence.Chances, new: Result, fresh: bool
) -> Result:
    """The last columns of `said` are those of the family to beat."""
    prior = _before(fresh).prior
    assert prior is not None
    old = _predicted(subjects, said, slice(-len(prior), None), prior)
    return {
        "games": data.games_used,
        "moves": data.moves,
        "moves_kept_out": len(subjects),
        "log_likelihood": new["log_likelihood"],
        "calibration": new["calibration"],
        "before": {"family": "wide" if fresh else "default", **old},
        "uniform_log_likelihood": float(-np.log(said.legal).mean()),
    }


def _predicted(
    subjects: np.ndarray, said: evidence.Chances, columns: slice, prior: saved.Numbers
) -> Result:
    made, liar = (
        evidence.with_floor(np.asarray(x, float)[:, columns], np.asarray(said.legal))
        for x in (said.made, said.liar)
    )
    weights, posteriors = np.zeros_like(made), dict[int, np.ndarray]()
    for move, subject in enumerate(subjects.tolist()):
        weights[move] = posteriors.get(subject, prior / prior.sum())
        posteriors[subject] = weights[move] * made[move] / (weights[move] @ made[move])
    forecast = np.sum(weights * liar, 1)[said.can_call]
    called = np.asarray(said.choice == 1)[said.can_call]
    bins = np.minimum((forecast * BINS).astype(int), BINS - 1)
    count, expected, seen = (np.bincount(bins, x, BINS) for x in (None, forecast, called))
    used = count > 0
    return {
        "log_likelihood": float(np.log(np.sum(weights * made, 1)).mean()),
        "calibration": {
            "moves": count[used].tolist(),
            "forecast": (expected[used] / count[used]).tolist(),
            "called": (seen[used] / count[used]).tolist(),
            "mean_gap": float(np.abs(expected - seen).sum() / max(count.sum(), 1)),
        },
    }


def _models(result: Result) -> dict[str, tuple[str, Result]]:
    """Returns the fit and what it is compared with, each with a key and a description."""
    family, start = result["before"]["family"], result.get("start")
    return {
        "fit": ("this fit", result),
        **({"start": (f"its start, {start['name']}", start)} if start else {}),
        family: (f"the {family} family", result["before"]),
    }


def calibration_rows(result: Result) -> tidy.Rows:
    return [
        row
        for name, (_, model) in _models(result).items()
        for row in tidy.by_row(
            {key: model["calibration"][key] for key in ("moves", "forecast", "called")}, model=name
        )
    ]


def summary(result: Result) -> terminal.Summary:
    rows = [
        (
            name[0].upper() + name[1:],
            f"{m['log_likelihood']:.3f}",
            f"{100 * m['calibration']['mean_gap']:.1f}",
        )
        for name, m in _models(result).values()
    ]
    rows.append(("Any legal move alike", f"{result['uniform_log_likelihood']:.3f}", ""))
    parts: terminal.Summary = [
        f"Fitted to {result['moves']:,} moves from {terminal.counted(result['games'], 'game')}.",
        terminal.Table(
            f"On {result['moves_kept_out']:,} moves that were kept out",
            ("Model", "Log-likelihood a move", "Gap in P(liar), in points"),
            rows,
        ),
    ]
    if styles := sorted(result.get("styles", ()), key=lambda style: -style["share"])[:5]:
        shares = [(style["style"], f"{style['share']:.0%}") for style in styles]
        parts.append(terminal.Table("The commonest styles", ("Style", "Prior"), shares))
    for one in result.get("skipped", ()):
        parts.append(f"Skipped {one['file']}, line {one['line']}: {one['reason']}.")
    if repeated := result.get("repeated"):
        parts.append(f"Left out {terminal.counted(repeated, 'game')} that the logs hold twice.")
    if "start" in result and result["log_likelihood"] <= result["start"]["log_likelihood"]:
        parts.append("The fit predicts no better than its start.")
    elif result["log_likelihood"] <= result["before"]["log_likelihood"]:
        parts.append("The fit predicts no better than that family. More games would help.")
    return parts


def draw(figure: charts.Figure, result: Result) -> None:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "k:", label="perfect calibration")
    for name, model in _models(result).values():
        axes.plot(
            model["calibration"]["forecast"], model["calibration"]["called"], "o-", label=name
        )
    axes.set(
        xlabel="Forecast chance of calling liar",
        ylabel="Share that called",
        title=f"{result['moves_kept_out']:,} moves kept out of the fit",
    )
    charts.legend(axes)
