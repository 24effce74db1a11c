"""The picture of how a strategy opens."""

import numpy as np

from experiments.output import charts, tidy
from ni.core import notation
from ni.exact import tree
from ni.exact.strategy import Strategy


def size(strategy: Strategy) -> dict[str, float]:
    hands, bids = tree.shapes(strategy.rules, 0).raises[0], strategy.rules.num_bids
    return {"width": max(2.5 + 0.42 * bids, 6), "height": 1.6 + 0.3 * hands}


def rows(strategy: Strategy) -> tidy.Rows:
    return [
        {"hand": " ".join(map(str, hand)), "bid": bid, "chance": chance}
        for hand in map(notation.to_faces, tree.hands(strategy.rules, 0)[0])
        for bid, chance in strategy.probabilities(hand).items()
    ]


def draw(figure: charts.Figure, strategy: Strategy, title: str) -> None:
    rules, axes = strategy.rules, figure.subplots()
    hands = [notation.to_faces(hand) for hand in tree.hands(rules, 0)[0]]
    bids = [notation.to_move(bid, rules) for bid in range(rules.num_bids)]
    chances = np.array([[p.get(b, 0) for b in bids] for p in map(strategy.probabilities, hands)])
    axes.imshow(chances, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), chance in np.ndenumerate(chances):
        if chance >= 0.005:
            style = {"ha": "center", "va": "center", "color": "white" if chance > 0.55 else "black"}
            axes.text(column, row, f"{100 * chance:.0f}", fontsize="small", **style)
    axes.set_xticks(range(len(bids)), bids)
    axes.set_yticks(range(len(hands)), ["".join(map(str, hand)) for hand in hands])
    axes.set(
        xlabel="Opening bid", ylabel="Hand", title=f"{title}: the chance of each opening, in %"
    )
    axes.grid(False)
