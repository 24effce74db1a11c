"""Tests the claims about Q-learning on the 2x2 board.

Each arm is one variant of the `boxes_train` flags. All arms use the same seeds.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments import boxes_train
from experiments.boxes import judging, train
from experiments.output import charts, stats, terminal, tidy
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.stored import Result
from experiments.studies.findings import Findings, Setup, paired_verdict

POINTS = 16
Arms = Mapping[str, Mapping[str, Any]]  # The flags of each arm, by its name.


def order(setup: Setup) -> Findings:
    """Tests whether reverse-chronological updates learn faster than forward updates."""
    methods = setup.subset_if_quick(["random", "schedule"])
    panels = {
        f"Exploration: {method}": {
            f"{order}, {method}": {"order": order, "exploration": method}
            for order in ("reverse", "forward")
        }
        for method in methods
    }
    curves, table, data = _train(setup, "order", panels)
    verdicts = [
        paired_verdict(
            f"Reverse updates learn faster under {method} exploration (mean of the learning curve)",
            *(curves[f"{order}, {method}"].mean(1) for order in ("reverse", "forward")),
        )
        for method in methods
    ]
    return Findings([table], verdicts, data)


def learning(setup: Setup) -> Findings:
    """Compares exploration methods, update rules, learning rates and discounts."""
    methods = setup.subset_if_quick(
        ["random", "greedy", "least_visited", "mitchell", "epsilon_greedy"], 2
    )
    panels: dict[str, Arms] = {
        "Exploration": {"default": {}} | {m: {"exploration": m} for m in methods},
        "Update": {
            "default": {},
            "literal": {"update": "literal"},
            "double": {"update": "double"},
            "sarsa": {"update": "sarsa"},
            "sarsa, epsilon_greedy": {"update": "sarsa", "exploration": "epsilon_greedy"},
        },
        "Learning rate": {"default": {}}
        | {f"rate {x}": {"learning_rate": x} for x in (0.05, 0.5, 1)},
        "Discount": {"default": {}} | {f"discount {x}": {"discount": x} for x in (0.5, 1)},
    }
    curves, table, data = _train(setup, "learning", panels)
    ends = {name: curve[:, -1] for name, curve in curves.items()}
    means = {name: curve.mean(1) for name, curve in curves.items()}
    verdicts = [
        paired_verdict(
            "The negamax update ends with more optimal moves than literal",
            ends["default"],
            ends["literal"],
        ),
        paired_verdict(
            "Greedy exploration ends with fewer optimal moves than random",
            ends["random"],
            ends["greedy"],
        ),
        *(
            paired_verdict(f"{m} learns faster than random", means[m], means["random"])
            for m in methods[2:]
        ),
        paired_verdict("negamax learns faster than SARSA", means["default"], means["sarsa"]),
        paired_verdict(
            "One table learns faster than double Q-learning", means["default"], means["double"]
        ),
        paired_verdict("Learning rate 0.2 learns faster than 1", means["default"], means["rate 1"]),
        paired_verdict("Discount 0.8 learns faster than 1", means["default"], means["discount 1"]),
    ]
    return Findings([table], verdicts, data)


def _train(
    setup: Setup, name: str, panels: Mapping[str, Arms]
) -> tuple[dict[str, np.ndarray], terminal.Table, Result]:
    """Trains every arm, and plots the learning curves.

    Returns each arm's optimal-move rates [seeds, points], a summary table, and the data for
    `result.json`.
    """
    arms = {label: flags for panel in panels.values() for label, flags in panel.items()}
    seeds, games = setup.sample_size(10, 2), 20_000 if setup.quick else 10**6
    batch_size = 256  # The same on every backend, because the batch size changes what is learned.
    eval_steps = np.unique(
        np.geomspace(1, -(-games // batch_size), POINTS).round().astype(int)
    ).tolist()

    def advance(scores: np.ndarray, start: int, stop: int) -> np.ndarray:
        arm, offset = divmod(start, seeds)
        seed = (setup.run.config.seed + offset) % 2**32
        flags = list(arms.values())[arm]
        config = boxes_train.Config(
            games=games, batch_size=batch_size, seed=seed, devices=1, **flags
        )
        training = train.prepare_run(config).training
        loop_state = training.init_loop_state()
        for point, span in enumerate(zip([0, *eval_steps], eval_steps, strict=False)):
            loop_state = training.advance(loop_state, *span)
            player = training.setup.agent(loop_state["learner"])
            scores[arm, offset, point] = judging.optimal_move_rate(player, None)
        margins = judging.worst_case_margins(player)
        scores[arm, offset, -1] = margins == (2, -2)  # the margins of perfect play
        return scores

    # The last axis holds the optimal-move rate at each point, then 1 if the margins are perfect.
    empty = np.zeros((len(arms), seeds, len(eval_steps) + 1))
    scores = run_chunks(setup.run, Plan("runs", len(arms) * seeds, 1), empty, advance)
    curves = dict(zip(arms, scores[..., :-1], strict=True))
    rows = [
        (
            label,
            *(
                terminal.percent(x.mean(), stats.mean_interval(x, (0, 1)))
                for x in (curve.mean(1), curve[:, -1])
            ),
            f"{perfect.sum():.0f} of {seeds}",
        )
        for (label, curve), perfect in zip(curves.items(), scores[..., -1], strict=True)
    ]
    games_played = [min(mark * batch_size, games) for mark in eval_steps]
    setup.run.table(
        "curves",
        (
            row
            for label, curve in curves.items()
            for seed, rates in enumerate(curve.tolist(), setup.run.config.seed)
            for row in tidy.by_row(
                {"games": games_played, "optimal_move_rate": rates}, arm=label, seed=seed
            )
        ),
    )
    height = 3.4 * -(-len(panels) // 2)
    setup.run.plot(name, _draw, panels, games_played, curves, width=9, height=height)
    title = f"Optimal-move rate over {games:,} games and {seeds} seeds, with 95% intervals"
    table = terminal.Table(
        title, ("Arm", "Mean of the curve", "At the end", "Seeds with perfect margins"), rows
    )
    means = {label: curve.mean(0).tolist() for label, curve in curves.items()}
    return curves, table, {"games": games_played, "optimal_move_rate": means}


def _draw(
    figure: charts.Figure,
    panels: Mapping[str, Arms],
    games: list[int],
    curves: dict[str, np.ndarray],
) -> None:
    for position, (title, arms) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(-(-len(panels) // 2), min(len(panels), 2), position)
        for label in arms:
            percent = 100 * curves[label]
            axes.plot(games, percent.mean(0), label=label)
            axes.fill_between(
                games,
                *np.array([stats.mean_interval(x, (0, 100)) for x in percent.T]).T,
                alpha=0.25,
            )
        charts.log_scale(axes, "x")
        axes.set(title=title, xlabel="Games", ylabel="Optimal moves in %")
        charts.legend(axes)
