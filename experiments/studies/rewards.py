"""Tests the claims about NI's reward and its discount.

NI's reward is phi(its own number of dice), divided by the sum of phi over all players. By default
phi(x) = x. The leader is the opponent with the most dice.
"""

import jax.numpy as jnp
import numpy as np

from experiments.output import terminal
from experiments.studies import arms
from experiments.studies.arms import OpponentLineup
from experiments.studies.findings import Findings, Setup, bool_verdict, paired_verdict
from ni.game.rules import Rules
from ni.naive.reward import relative_power
from ni.play.records import Record

SQUARE = "ni:power=2"


def power(setup: Setup) -> Findings:
    """Tests whether phi = x^2 targets the leader, unlike phi = x, and whether it wins more."""
    lineup = OpponentLineup("bluffer")
    plain, squared = ("ni", lineup), (SQUARE, lineup)
    counts = arms.play(setup, [plain, squared], setup.sample_size(2000, 16), _losses_of_the_leader)
    won = {arm: arm_counts[:, 0] for arm, arm_counts in counts.items()}

    # NI has 3 dice, against 5 and 2. The rows are the dice after each opponent loses one.
    after = jnp.array([[3, 4, 2], [3, 5, 1]])
    phis = jnp.positive, jnp.square
    linear, square = (
        [float(relative_power(Rules(), dice, phi)[0]) for dice in after] for phi in phis
    )
    rewards = (
        "with 3 dice against 5 and 2, NI's reward is {:.4f} if the leader loses a die, "
        "and {:.4f} if the other opponent does"
    )
    verdicts = [
        bool_verdict(
            "phi = x is indifferent to who loses", linear[0] == linear[1], rewards.format(*linear)
        ),
        bool_verdict(
            "phi = x^2 prefers the leader to lose", square[0] > square[1], rewards.format(*square)
        ),
    ]
    shares = {
        arm: arm_counts[:, 1].sum() / max(arm_counts[:, 2].sum(), 1)
        for arm, arm_counts in counts.items()
    }
    # The share is a ratio of sums. The delta method gives one term per game, for a paired test.
    by_game = {
        arm: shares[arm] + (c[:, 1] - shares[arm] * c[:, 2]) / max(c[:, 2].mean(), 1e-9)
        for arm, c in counts.items()
    }
    targets = f"With phi = x^2 the leader loses more of the dice, against {lineup}"
    verdicts.append(paired_verdict(targets, by_game[squared], by_game[plain]))
    verdicts.append(
        paired_verdict(f"phi = x^2 wins more, against {lineup}", won[squared], won[plain])
    )
    rows = [(name, str(lineup), terminal.percent(share)) for (name, _), share in shares.items()]
    title = (
        "The leader's share of the dice that opponents lost to NI, "
        "in rounds where the opponents had different numbers of dice"
    )
    table = terminal.Table(title, ("Agent", "Against", "Share"), rows)
    return arms.report(setup, "power", won, verdicts, table)


def discount(setup: Setup) -> Findings:
    """Tests whether discounting makes NI slightly better."""
    lineups = setup.subset_if_quick([OpponentLineup("zi"), OpponentLineup("ei")])
    names = [f"ni:discount={gamma}" for gamma in (0.95, 0.8)]
    won = arms.wins(
        setup, [(n, f) for f in lineups for n in ("ni", *names)], setup.sample_size(1000, 16)
    )
    verdicts = [
        paired_verdict(
            f"{name} beats no discount, against {lineup}", won[name, lineup], won["ni", lineup]
        )
        for lineup in lineups
        for name in names
    ]
    return arms.report(setup, "discount", won, verdicts)


def _losses_of_the_leader(record: Record) -> tuple[int, int]:
    """Returns how many dice the leader lost to agent 0, and how many all the opponents lost.

    It counts only calls of liar between agent 0 and an opponent, in rounds where the opponents
    had different numbers of dice.
    """
    seat, leader_losses, all_losses = record["agents"].index(0), 0, 0
    for round_record in record["rounds"]:
        (bidder, _), (caller, call) = round_record["moves"][-2:]
        before = np.array([len(hand) for hand in round_record["hands"]])
        others = [dice for n, dice in enumerate(before) if n != seat and dice]
        loser = np.argmax(before > round_record["dice_after"])
        if call == "liar" and seat in (bidder, caller) and loser != seat and np.ptp(others):
            leader_losses += int(before[loser] == max(others))
            all_losses += 1
    return leader_losses, all_losses
