"""Plots the learning curves of several `dice_train` sweeps, against moves and against seconds.

    python examples/plot_sweeps.py FIGURE.png SWEEP [SWEEP ...]

A point of a sweep is one combination of settings. Each line is the mean over one point's seeds, and
its band spans their minimum and maximum. Seconds are computed as moves divided by the run's speed,
and exclude compilation.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

if __name__ == "__main__":
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(9, 3.6), layout="constrained")
    for sweep in map(Path, sys.argv[2:]):
        for point in sorted({run.name.split("-")[0] for run in sweep.glob("point*")}):
            runs = sorted(sweep.glob(f"{point}-seed*"))
            results = [json.loads((run / "result.json").read_text()) for run in runs]
            timings = [json.loads((run / "provenance.json").read_text())["timings"] for run in runs]
            moves = np.array(results[0]["curve"]["moves"])
            seconds = moves / np.mean([timing["moves_per_second"] for timing in timings])
            curves = np.array([result["curve"]["exploitability"] for result in results])
            label = f"{results[0]['learner']}, {moves[-1] / 1e6:.2g} million moves"
            for axes, across in zip(panels, (moves, seconds), strict=True):
                axes.plot(across, curves.mean(0), ".-", label=label)
                axes.fill_between(across, curves.min(0), curves.max(0), alpha=0.2)
    for axes, unit in zip(panels, ("Moves", "Seconds"), strict=True):
        axes.set(xlabel=unit, xscale="log", yscale="log")
        axes.grid(alpha=0.3)
    panels[0].set_yticks([0.05, 0.1, 0.2, 0.5], ["0.05", "0.1", "0.2", "0.5"])
    panels[0].set_yticks([], minor=True)
    panels[0].set_ylabel("Exact exploitability")
    panels[1].legend(loc="lower left")
    figure.savefig(sys.argv[1], dpi=120)
