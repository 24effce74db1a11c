"""Which model of an opponent a learning NI uses: its own family, a fitted principle, or a network.

Before a game is used for fitting, it is a test. A model's *gain* in it is its log-likelihood of the
opponent's moves, less the family's. Gains are summed over the games, and old ones fade. Then:

1. NI trusts the network if  network - max(principle, 0) + unfitted_network > `EVIDENCE`. The first
   two terms are its lead over both other models. The last is the gain of the network before any
   fit, which says whether the opponent plays like a network at all. Against one who does not, NI
   does better with the sweep, which tries every raise and is possible only without a network.
2. Otherwise it trusts the principle, if that has gained `MARGIN` a move and `EVIDENCE` more. A
   small gain is not enough, as NI's search seeks out the positions in which a fit is wrong.
3. Otherwise it keeps to its family.

A CUSUM test (Page, 1954) on the trusted model's losses detects a change of style.
"""

from typing import NamedTuple

HALF_LIFE = 200  # moves, after which a gain counts half
EVIDENCE = 4.0  # nats
MARGIN = 0.12  # nats a move
TRUST = 0.99  # the prior on a trusted model in each round. The family has the rest.
CHANGE = 12.0  # nats. A CUSUM above this means a change of style.


class Gains(NamedTuple):
    """The gain of each model, in nats, over so many `moves` of one opponent."""

    moves: float = 0
    principle: float = 0
    network: float = 0
    unfitted_network: float = 0


class Record(NamedTuple):
    """How the models of one opponent have done in their tests.

    Attributes:
        gains: Summed over the games, with the old ones faded.
        cusum: The most that a trusted model has lost to the family, over any run of latest games.
        watches_network: Whether that model is the network, and not the principle.
    """

    gains: Gains = Gains()
    cusum: float = 0
    watches_network: bool = False

    @property
    def trusts_network(self) -> bool:
        lead = self.gains.network - max(self.gains.principle, 0)
        return lead + self.gains.unfitted_network > EVIDENCE

    @property
    def trusts_principle(self) -> bool:
        has_gained = self.gains.principle > MARGIN * self.gains.moves + EVIDENCE
        return has_gained and not self.trusts_network

    @property
    def priors(self) -> tuple[float, float]:
        """Those of the principle and of the network."""
        return TRUST * self.trusts_principle, TRUST * self.trusts_network

    @property
    def shows_change(self) -> bool:
        return self.cusum > CHANGE

    def after(self, game: Gains) -> "Record":
        """Adds the test of one more game."""
        fading = 0.5 ** (game.moves / HALF_LIFE)
        gains = Gains(*(fading * old + new for old, new in zip(self.gains, game, strict=True)))
        is_trusted = self.trusts_principle or self.trusts_network
        if not is_trusted and self.cusum == 0:
            return Record(gains)
        # A change of style soon costs a model its trust, so the test goes on after that.
        watches_network = self.trusts_network if is_trusted else self.watches_network
        gain = game.network if watches_network else game.principle
        return Record(gains, max(self.cusum - gain, 0), watches_network)
