"""NI with a φ and a response principle of your own.

bluffbox dice_tournament --agents=ni:phi=examples.custom_ni.phi,ei
"""

import jax.numpy as jnp

import ni


def phi(dice):
    """Each die is worth less than the one before."""
    return jnp.log1p(dice)


def truthful(view):
    """Makes small raises on faces that it holds, and calls a bid that is under 40% likely."""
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
