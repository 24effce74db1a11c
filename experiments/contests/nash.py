"""Nash averaging (Balduzzi and others, 2018): each entrant against the best mix of them all.

Choosing an entrant to send against another's choice is a zero-sum game. Its equilibrium of the most
entropy gives weight only to those whom no mix beats, and copies of an entrant share their weight.
So cycles, and a crowd of weak entrants, do not sway it as they do a rating.
"""

import numpy as np


def payoffs(wins: np.ndarray) -> np.ndarray:
    """Returns each row's wins less its losses against each column [N, N], as a share of both."""
    return (wins - wins.T) / np.maximum(wins + wins.T, 1)


def weights(payoff: np.ndarray) -> np.ndarray:
    """Returns the p [N] of the most entropy for which payoff @ p <= 0."""
    from scipy import linalg, optimize, special  # It is slow to import.

    widest = _widest_equilibrium(payoff)
    used = widest > 0
    start, others = widest[used], payoff[~used][:, used]
    # Every entrant in use breaks even against every equilibrium, which leaves these directions.
    free = linalg.null_space(np.vstack([payoff[used][:, used], np.ones(len(start))]), 1e-9)
    if free.size:
        limits = np.vstack([-np.eye(len(start)), others])
        found = optimize.minimize(
            lambda step: -special.entr(np.maximum(start + free @ step, 0)).sum(),
            np.zeros(free.shape[1]),
            method="SLSQP",
            constraints=optimize.LinearConstraint(limits @ free, ub=-limits @ start),
            options={"ftol": 1e-12, "maxiter": 1000},
        )
        widest[used] = np.maximum(start + free @ found.x, 0)
    return widest / widest.sum()


def _widest_equilibrium(payoff: np.ndarray) -> np.ndarray:
    """Returns one that uses every entrant whom any uses.

    Unscaled equilibria x form a cone, so each x_i that can be positive can be 1 or more at once.
    The program maximises the sum of the t_i = min(x_i, 1).
    """
    from scipy import optimize

    count = len(payoff)
    found = optimize.linprog(
        np.repeat([0, -1], count),
        np.block([[payoff, 0 * payoff], [-np.eye(count), np.eye(count)]]),
        np.zeros(2 * count),
        bounds=[(0, None)] * count + [(0, 1)] * count,
    )
    mix = np.where(found.x[count:] > 0.5, found.x[:count], 0)
    return mix / mix.sum()
