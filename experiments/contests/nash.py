"""Nash averaging (Balduzzi and others, 2018): scores each entrant against the best mixture.

Consider the zero-sum game in which each side picks one entrant of the league. Its maximum-entropy
equilibrium gives weight only to entrants that no mixture beats, and copies of an entrant share
their weight. Non-transitive cycles, and large numbers of weak entrants, distort a rating but not
this score.
"""

import numpy as np


def payoffs(wins: np.ndarray) -> np.ndarray:
    """Returns (wins - losses) / (wins + losses) of each row against each column, as [N, N]."""
    return (wins - wins.T) / np.maximum(wins + wins.T, 1)


def weights(payoff: np.ndarray) -> np.ndarray:
    """Returns the maximum-entropy distribution p [N] for which payoff @ p <= 0."""
    from scipy import linalg, optimize, special  # It is slow to import.

    equilibrium = _max_support_equilibrium(payoff)
    support = equilibrium > 0
    start, outside_support = equilibrium[support], payoff[~support][:, support]
    # An entrant in the support has payoff 0 against every equilibrium. `free` spans the directions
    # that keep those payoffs at 0 and the total weight at 1.
    free = linalg.null_space(np.vstack([payoff[support][:, support], np.ones(len(start))]), 1e-9)
    if free.size:
        constraints = np.vstack([-np.eye(len(start)), outside_support])
        solution = optimize.minimize(
            lambda step: -special.entr(np.maximum(start + free @ step, 0)).sum(),
            np.zeros(free.shape[1]),
            method="SLSQP",
            constraints=optimize.LinearConstraint(constraints @ free, ub=-constraints @ start),
            options={"ftol": 1e-12, "maxiter": 1000},
        )
        equilibrium[support] = np.maximum(start + free @ solution.x, 0)
    return equilibrium / equilibrium.sum()


def _max_support_equilibrium(payoff: np.ndarray) -> np.ndarray:
    """Returns an equilibrium whose support includes the support of every other equilibrium.

    Unnormalised equilibria x form a cone. So all the x_i that can be positive can be at least 1 at
    the same time. The linear program maximises the sum of t_i = min(x_i, 1).
    """
    from scipy import optimize

    count = len(payoff)
    solution = optimize.linprog(
        np.repeat([0, -1], count),
        np.block([[payoff, 0 * payoff], [-np.eye(count), np.eye(count)]]),
        np.zeros(2 * count),
        bounds=[(0, None)] * count + [(0, 1)] * count,
    )
    mix = np.where(solution.x[count:] > 0.5, solution.x[:count], 0)
    return mix / mix.sum()
