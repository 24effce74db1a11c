"""Advice as a result, a table and a plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.output import charts, terminal, tidy
from ni.play.advice import advise
from ni.play.seat import Seat


def advice_of(seat: Seat) -> dict[str, Any]:
    with terminal.progress_bar("thinking", None):
        advice = advise(seat)
    listed = {
        key: [item._asdict() for item in getattr(advice, key)] for key in ("options", "opponents")
    }
    return advice._asdict() | listed


def summary(advice: dict[str, Any], most: int = 8, names: Sequence[str] = ()) -> terminal.Summary:
    """Lists the `most` best moves and every call, and then what is believed of each opponent."""
    shown = [o for n, o in enumerate(advice["options"]) if n < most or not o["move"][0].isdigit()]
    moves = [
        (
            o["move"],
            f"{o['value']:.4f}",
            f"{o['stderr']:.4f}",
            terminal.percent(o["bid_true"]),
            "" if o["lose_die"] is None else terminal.percent(o["lose_die"]),
        )
        for o in shown
    ]
    beliefs = [
        (
            names[o["seat"]] if names else f"player {o['seat'] + 1}",
            o["dice"],
            *(f"{count:.1f}" for count in o["expected"]),
            next((f"{style} {p:.0%}" for style, p in o["styles"].items() if p >= 0.2), "unclear"),
        )
        for o in advice["opponents"]
    ]
    faces = [f"{face}s" for face in range(1, len(advice["opponents"][0]["expected"]) + 1)]
    parts: terminal.Summary = [
        terminal.Table(
            f"Moves, by {advice['meaning']}",
            ("Move", "Value", "Std. error", "P(bid true)", "P(lose a die)"),
            moves,
        ),
        terminal.Table(
            "Expected dice toward each face, wilds included",
            ("Opponent", "Dice", *faces, "Likeliest style"),
            beliefs,
        ),
    ]
    if sampling := advice["sampling"]:
        cap = ", where max_rollouts stopped it" if sampling["capped"] else ""
        parts.append(
            f"{sampling['rollouts']:,} rollouts a move{cap}. The sample-size bound puts the "
            f"relative error under {sampling['error']:.1f}%."
        )
    return [*parts, f"Best move: {advice['move']}"]


def belief_rows(advice: dict[str, Any]) -> tidy.Rows:
    return [
        {"opponent": f"player {one['seat'] + 1}", "face": face, "expected": count}
        for one in advice["opponents"]
        for face, count in enumerate(one["expected"], 1)
    ]


def draw(figure: charts.Figure, advice: dict[str, Any]) -> None:
    moves, beliefs = figure.subplots(1, 2)
    best = advice["options"][:10]
    values, errors = ([option[key] for option in best] for key in ("value", "stderr"))
    moves.errorbar(values, range(len(best)), xerr=1.96 * np.array(errors), fmt="o", capsize=3)
    moves.set_yticks(range(len(best)), [option["move"] for option in best])
    moves.set(title="The best moves, with 95% intervals", xlabel=advice["meaning"].capitalize())
    moves.invert_yaxis()
    opponents = advice["opponents"]
    for n, opponent in enumerate(opponents):
        faces, width = np.arange(len(opponent["expected"])) + 1, 0.8 / len(opponents)
        label = f"player {opponent['seat'] + 1}"
        beliefs.bar(faces - 0.4 + (n + 0.5) * width, opponent["expected"], width, label=label)
    beliefs.set(title="Expected dice toward each face", xlabel="Face", xticks=faces)
    charts.legend(beliefs)
