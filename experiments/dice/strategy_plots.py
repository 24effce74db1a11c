"""Saves and plots a strategy: its opening bids, and the convergence of its solve."""

import numpy as np

from bluffbox_common import formats
from experiments.flags import dice as dice_flags
from experiments.output import charts, tidy
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.equilibrium.full_tree import tree
from ni.equilibrium.full_tree.strategy import Strategy
from ni.game import notation
from ni.game.ladder import wild_face
from ni.game.rules import Rules

MAX_PLOTTED_HANDS = 36  # With more hands than this, the plot has one row for each group of hands.


def save_solution(run: Run, solved: Strategy, result: Result) -> None:
    """Writes every solve's outputs: the strategy, the convergence curve and the opening bids."""
    run.write(formats.STRATEGY.file, solved.write)
    run.table("curve", tidy.by_row(result["curve"]))
    run.plot("convergence", _draw_convergence, result)
    save_openings(run, solved, "Equilibrium")


def save_openings(run: Run, strategy: Strategy, title: str) -> None:
    rules = strategy.rules
    counts, prior = tree.hands(rules, 0)
    hands = [notation.to_faces(hand) for hand in counts]
    bid_probabilities = [strategy.probabilities(hand) for hand in hands]
    run.table(
        "openings",
        (
            {"hand": " ".join(map(str, hand)), "bid": bid, "chance": chance}
            for hand, row in zip(hands, bid_probabilities, strict=True)
            for bid, chance in row.items()
        ),
    )
    bids = np.array([notation.to_move(bid, rules) for bid in range(rules.num_bids)])
    chances = np.array([[row.get(bid, 0) for bid in bids] for row in bid_probabilities])
    labels, heading = ["".join(map(str, hand)) for hand in hands], "Hand"
    if len(hands) > MAX_PLOTTED_HANDS:
        labels, members = _hand_groups(rules, counts)
        heading, weights = "Most common face in the hand (with wilds)", members * prior
        chances = weights @ chances / weights.sum(1, keepdims=True)
    if rules.num_bids > 18:
        is_played = chances.max(0) >= 0.005
        bids, chances = bids[is_played], chances[:, is_played]

    def draw(figure: charts.Figure) -> None:
        axes = figure.subplots()
        charts.percent_grid(axes, chances, bids, labels)
        axes.set(xlabel="Opening bid", ylabel=heading)
        axes.set_title(f"{title}: probability of each opening bid (%)")

    run.plot("openings", draw, width=max(2.5 + 0.42 * len(bids), 6), height=1.6 + 0.3 * len(labels))


def _hand_groups(rules: Rules, counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Groups the hands [H, F] by their most common face and its count, wilds included.

    Returns the names of the K groups, and a mask [K, H] of the hands in each.
    """
    wild = wild_face(rules)
    non_wild = counts if wild is None else np.where(np.arange(rules.faces) == wild, -1, counts)
    face = rules.faces - 1 - non_wild[:, ::-1].argmax(1)  # A tie goes to the higher face.
    held = non_wild.max(1) + (0 if wild is None else counts[:, wild])
    groups, group_index = np.unique(np.stack([held, face + 1], 1), axis=0, return_inverse=True)
    members = group_index.ravel() == np.arange(len(groups))[:, None]
    return [f"{held} of face {face}" for held, face in groups], members


def _draw_convergence(figure: charts.Figure, result: Result) -> None:
    axes, curve = figure.subplots(), result["curve"]
    axes.plot(curve["iterations"], np.maximum(curve["exploitability"], 1e-12), "o-")
    charts.log_scale(axes)
    title = f"{result['algorithm']}: {dice_flags.describe_rules(result['rules'])}"
    axes.set(xlabel="Iterations", ylabel="Exploitability", title=title)
