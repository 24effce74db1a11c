"""Chooses which model of an opponent a learning NI uses: its family, a principle or a network.

NI fits a response principle and a policy network to each opponent. Each new game serves as held-out
data before it is used for fitting. A model's *gain* in a game is its log-likelihood of the
opponent's moves, minus the family's log-likelihood. Gains are summed over the games with
exponential decay. NI then *trusts* at most one model, which gets the prior `TRUSTED_PRIOR`:

1. NI trusts the network if

       network - max(principle, 0) + unfitted_network > MIN_TOTAL_GAIN.

   The first two terms are the network's lead over the better of the principle and the family, whose
   gain is 0. The last term is the gain of the network before any fitting. It measures whether the
   opponent plays like a network at all. If the opponent does not, NI plays better with backward
   induction, which tries every raise but cannot simulate a network.
2. Otherwise NI trusts the principle if

       principle > MIN_GAIN_PER_MOVE · moves + MIN_TOTAL_GAIN.

   A small gain is not enough, because NI's search seeks out the positions where a fit is wrong.
3. Otherwise NI uses only its family.

A CUSUM test (Page, 1954) detects that an opponent has changed its style. It accumulates the
log-likelihood that the trusted model loses to the family. When that sum exceeds `CUSUM_THRESHOLD`,
`online` discards the opponent's earlier moves and starts again.
"""

from typing import NamedTuple

# A gain counts half after this many more moves by the opponent, so recent games matter most.
HALF_LIFE = 200
# The total gain, in nats, that either rule needs. It is a likelihood ratio of e^4, or about 55.
MIN_TOTAL_GAIN = 4.0
# The further gain, in nats per move, that the principle needs. It must give each move about 13%
# more probability than the family does, as a geometric mean.
MIN_GAIN_PER_MOVE = 0.12
# The prior on a trusted model at the start of each round. The family has the rest.
TRUSTED_PRIOR = 0.99
# A CUSUM above this many nats counts as a change of style.
CUSUM_THRESHOLD = 12.0


class Gains(NamedTuple):
    """The gain of each model, in nats, on a number of `moves` by one opponent."""

    moves: float = 0
    principle: float = 0
    network: float = 0
    unfitted_network: float = 0


class GainStats(NamedTuple):
    """How well the models of one opponent have predicted held-out games.

    Attributes:
        gains: The gains, summed over the games with exponential decay.
        cusum: The CUSUM statistic: the most log-likelihood that the watched model has lost to the
            family, over any run of games that ends with the latest game.
        watches_network: Whether the watched model is the network. Otherwise it is the principle.
    """

    gains: Gains = Gains()
    cusum: float = 0
    watches_network: bool = False

    @property
    def trusts_network(self) -> bool:
        lead = self.gains.network - max(self.gains.principle, 0)
        return lead + self.gains.unfitted_network > MIN_TOTAL_GAIN

    @property
    def trusts_principle(self) -> bool:
        has_gained = self.gains.principle > MIN_GAIN_PER_MOVE * self.gains.moves + MIN_TOTAL_GAIN
        return has_gained and not self.trusts_network

    @property
    def priors(self) -> tuple[float, float]:
        """The prior on the principle, and the prior on the network."""
        return TRUSTED_PRIOR * self.trusts_principle, TRUSTED_PRIOR * self.trusts_network

    @property
    def shows_change(self) -> bool:
        return self.cusum > CUSUM_THRESHOLD

    def after(self, game: Gains) -> "GainStats":
        """Returns the statistics with the gains of one more game added."""
        decay = 0.5 ** (game.moves / HALF_LIFE)
        gains = Gains(*(decay * old + new for old, new in zip(self.gains, game, strict=True)))
        is_trusted = self.trusts_principle or self.trusts_network
        if not is_trusted and self.cusum == 0:
            return GainStats(gains)
        # After a change of style, the model may lose NI's trust before the CUSUM reaches
        # `CUSUM_THRESHOLD`. So the test keeps watching that model until the CUSUM returns to 0.
        watches_network = self.trusts_network if is_trusted else self.watches_network
        gain = game.network if watches_network else game.principle
        return GainStats(gains, max(self.cusum - gain, 0), watches_network)
