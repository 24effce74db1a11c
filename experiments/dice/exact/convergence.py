"""The picture of a solve's progress."""

import numpy as np

from experiments.flags import dice as dice_flags
from experiments.output import charts
from experiments.runs.stored import Result


def draw(figure: charts.Figure, result: Result) -> None:
    axes, curve = figure.subplots(), result["curve"]
    axes.plot(curve["iterations"], np.maximum(curve["exploitability"], 1e-12), "o-")
    charts.log_scale(axes)
    title = f"{result['algorithm']}: {dice_flags.describe_rules(result['rules'])}"
    axes.set(xlabel="Iterations", ylabel="Exploitability", title=title)
