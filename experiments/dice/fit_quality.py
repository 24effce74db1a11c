"""Evaluates how well a fit predicts the held-out moves, and shows the result."""

import numpy as np

from experiments.dice.fit_data import Split
from experiments.output import charts, terminal, tidy
from experiments.runs.stored import Result
from ni.fitting import families, move_data, saved
from ni.naive.principles import family
from ni.search import policies

CALIBRATION_BINS = 10
# At each of M held-out decisions: the probability [M] of the move made, and that of calling liar.
PolicyChances = tuple[np.ndarray, np.ndarray]


def evaluate_principles(fit: saved.Fit, data: Split, fresh: bool) -> Result:
    """Evaluates fitted principles, and the baseline family, on the held-out moves.

    Each family predicts a player's moves in order. Its posterior over the principles is updated on
    that player's earlier moves in the same game.
    """
    principles, baseline = fit.principles(), _baseline_family(fresh)
    subjects, predictions = data.chances(policies.split(baseline.principles)[0], fit.model)
    fit_metrics = _prediction_metrics(subjects, predictions, slice(len(principles)), fit.prior)
    return _with_baselines(data, subjects, predictions, fit_metrics, fresh) | {
        "styles": [
            {"style": p.style, "share": float(share)}
            for p, share in zip(principles, fit.prior, strict=True)
        ],
        "hand_written_kept": np.flatnonzero(fit.wide_prior).tolist(),
    }


def evaluate_policy(fitted: PolicyChances, start: PolicyChances, *, data: Split) -> Result:
    """Evaluates a fitted policy, its initial policy `start`, and the default family."""
    subjects, predictions = data.chances(policies.split(families.default().principles)[0])

    def predicted(made: np.ndarray, liar: np.ndarray) -> Result:
        policy_predictions = predictions._replace(made=made[:, None], liar=liar[:, None])  # type: ignore[arg-type]
        return _prediction_metrics(subjects, policy_predictions, slice(None), np.ones(1))

    result = _with_baselines(data, subjects, predictions, predicted(*fitted), False)
    return result | {"model": "policy", "start": predicted(*start)}


def _baseline_family(fresh: bool) -> family.Family:
    """Returns the family of principles with which a fit is compared."""
    if fresh:
        return family.Family(family.WIDE, np.full(len(family.WIDE), 1 / len(family.WIDE)))
    return families.default()


def _with_baselines(
    data: Split,
    subjects: np.ndarray,
    predictions: move_data.Predictions,
    fit_metrics: Result,
    fresh: bool,
) -> Result:
    """Returns the `fit_metrics` together with those of the baselines.

    The last columns of `predictions` belong to the baseline family.
    """
    prior = _baseline_family(fresh).prior
    assert prior is not None
    baseline_metrics = _prediction_metrics(subjects, predictions, slice(-len(prior), None), prior)
    return {
        "games": data.games_used,
        "moves": data.moves,
        "moves_kept_out": len(subjects),
        "log_likelihood": fit_metrics["log_likelihood"],
        "calibration": fit_metrics["calibration"],
        "before": {"family": "wide" if fresh else "default", **baseline_metrics},
        "uniform_log_likelihood": float(-np.log(predictions.legal).mean()),
    }


def _prediction_metrics(
    subjects: np.ndarray, predictions: move_data.Predictions, columns: slice, prior: saved.AnyArray
) -> Result:
    made, liar = (
        move_data.with_floor(np.asarray(x, float)[:, columns], np.asarray(predictions.legal))
        for x in (predictions.made, predictions.liar)
    )
    weights, posteriors = np.zeros_like(made), dict[int, np.ndarray]()
    for move, subject in enumerate(subjects.tolist()):
        weights[move] = posteriors.get(subject, prior / prior.sum())
        posteriors[subject] = weights[move] * made[move] / (weights[move] @ made[move])
    forecast = np.sum(weights * liar, 1)[predictions.can_call]
    called = np.asarray(predictions.choice == 1)[predictions.can_call]
    bins = np.minimum((forecast * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    count, expected, observed = (
        np.bincount(bins, x, CALIBRATION_BINS) for x in (None, forecast, called)
    )
    nonempty = count > 0
    return {
        "log_likelihood": float(np.log(np.sum(weights * made, 1)).mean()),
        "calibration": {
            "moves": count[nonempty].tolist(),
            "forecast": (expected[nonempty] / count[nonempty]).tolist(),
            "called": (observed[nonempty] / count[nonempty]).tolist(),
            "mean_gap": float(np.abs(expected - observed).sum() / max(count.sum(), 1)),
        },
    }


def _models(result: Result) -> dict[str, tuple[str, Result]]:
    """Returns the fit and what it is compared with, each with a key and a description."""
    family, start = result["before"]["family"], result.get("start")
    return {
        "fit": ("this fit", result),
        **({"start": (f"the initial network, {start['name']}", start)} if start else {}),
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
            f"{metrics['log_likelihood']:.3f}",
            f"{100 * metrics['calibration']['mean_gap']:.1f}",
        )
        for name, metrics in _models(result).values()
    ]
    rows.append(("Uniform over legal moves", f"{result['uniform_log_likelihood']:.3f}", ""))
    parts: terminal.Summary = [
        f"Fitted to {result['moves']:,} moves from {terminal.pluralise(result['games'], 'game')}.",
        terminal.Table(
            f"Predictions of {result['moves_kept_out']:,} held-out moves",
            ("Model", "Log-likelihood per move", "Calibration error"),
            rows,
        ),
        "The calibration error is the mean gap, in percentage points, between the predicted and "
        "the observed frequency of calling liar.",
    ]
    if styles := sorted(result.get("styles", ()), key=lambda style: -style["share"])[:5]:
        shares = [(style["style"], f"{style['share']:.0%}") for style in styles]
        parts.append(terminal.Table("The most common styles", ("Style", "Prior"), shares))
    for skipped in result.get("skipped", ()):
        parts.append(f"Skipped {skipped['file']}, line {skipped['line']}: {skipped['reason']}.")
    if repeated := result.get("repeated"):
        parts.append(f"Left out {terminal.pluralise(repeated, 'duplicate game')}.")
    if "start" in result and result["log_likelihood"] <= result["start"]["log_likelihood"]:
        parts.append("The fit predicts no better than the initial network.")
    elif result["log_likelihood"] <= result["before"]["log_likelihood"]:
        baseline = f"the {result['before']['family']} family of principles"
        parts.append(f"The fit predicts no better than {baseline}. More games would help.")
    return parts


def draw(figure: charts.Figure, result: Result) -> None:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "k:", label="perfect calibration")
    for name, model in _models(result).values():
        axes.plot(
            model["calibration"]["forecast"], model["calibration"]["called"], "o-", label=name
        )
    axes.set(
        xlabel="Predicted probability of calling liar",
        ylabel="Observed frequency of calling liar",
        title=f"Calibration on {result['moves_kept_out']:,} held-out moves",
    )
    charts.legend(axes)
