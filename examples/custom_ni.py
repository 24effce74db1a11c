"""Naive Intelligence (NI) with your own reward function φ and your own response principle.

A player with n dice has the reward φ(n), divided by the sum of φ over all players. A response
principle is a model of how a player chooses its moves.

bluffbox dice_tournament --agents=ni:phi=examples.custom_ni.phi,ei
"""

import jax.numpy as jnp

import ni


def phi(dice):
    """A concave φ: each extra die is worth less than the previous die."""
    return jnp.log1p(dice)


def truthful(view):
    """Models a player who makes small raises on the faces that it holds.

    The player usually calls liar when the current bid is less than 40% likely to be true.
    """
    return ni.Response(
        bid=0.01 + view.held,
        liar=jnp.where(view.fair.true < 0.4, 20, 0.05),
        step=0.6,
        compares=False,
    )


if __name__ == "__main__":
    agent = ni.NI(phi=phi, principles=(*ni.NI(principles="sharp").family, truthful))
    seat = ni.Seat(ni.Rules.preset(players=2, dice=3), agent)
    seat.start_round(dice=[3, 3], hand=[2, 4, 4], opener=1)
    seat.observe(1, "2x4")
    print("NI plays", seat.decide())
