"""Ten rule-based bots. Each is a few if-then rules, and none shares a model with NI.

NI's defaults were tuned against the bots in `TUNING`. Those in `HELD_OUT` are only for evaluation.

Below, "a bid under 30%" is one whose probability of being true is under 30%, if the unseen dice are
fair. "Calls" alone means calls liar.
"""

import abc
import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ni.agents.base import Agent, Memory
from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.inference import odds
from ni.inference.losses import select_own_hand


class BidFeatures(NamedTuple):
    """The features that a bot decides from. Each has one value per bid [B], unless marked."""

    legal: Array
    quantity: Array
    face: Array
    on_wild: Array
    held: Array  # own dice that count toward the bid
    expected: Array  # `held`, plus the expected number of matching dice among the unseen ones
    average: Array  # the expected number of matching dice in play, ignoring the bot's hand
    true: Array  # the probability that the bid is true, if the unseen dice are uniformly random
    exact: Array  # the probability that it is exactly right, under the same assumption
    backers: Array  # the number of opponents who have bid on its face in this round
    standing: Array  # [] the standing bid
    opening: Array  # [] whether nobody has bid yet
    uniforms: Array  # [2] uniform random numbers
    face_noise: Array  # a uniform random number, shared by all the bids on one face


def bid_features(rules: Rules, observation: engine.Observation, key: Array) -> BidFeatures:
    bids, wilds_off = ladder(rules), engine.wilds_off(rules, observation)
    unseen = observation.dice.sum() - observation.hand.sum()
    fair = odds.fair_odds(rules, unseen, wilds_off)
    chance = jnp.float32(odds.die_chance(rules))[wilds_off.astype(jnp.int32)]
    held = engine.own_matching_dice(rules, observation)[bids.face]
    seats = jnp.arange(rules.players)
    backed = jnp.any(observation.bidders[bids.action][..., None] == seats, axis=0) & (
        seats != observation.seat
    )
    uniform = jax.random.uniform(key, (2 + rules.faces,), jnp.float32)
    return BidFeatures(
        legal=observation.legal_action_mask[: rules.num_bids],
        quantity=jnp.asarray(bids.quantity),
        face=jnp.asarray(bids.face),
        on_wild=bids.on_wild & ~wilds_off,
        held=held,
        expected=held + unseen * chance,
        average=observation.dice.sum() * chance,
        true=select_own_hand(rules, fair.true, observation),
        exact=select_own_hand(rules, fair.exact, observation),
        backers=backed.sum(1)[bids.face],
        standing=observation.bid,
        opening=observation.bid == engine.NO_BID,
        uniforms=uniform[:2],
        face_noise=uniform[2:][bids.face],
    )


@dataclasses.dataclass(frozen=True)
class Bot(Agent):
    """A bot that plays its favourite raise, unless one of its rules tells it to call."""

    @abc.abstractmethod
    def bid_scores(self, bids: BidFeatures) -> Array:
        """Scores the bids [B]. The favourite is the lowest legal bid with the best score."""

    @abc.abstractmethod
    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        """Returns whether to call liar."""

    def calls_exact(self, bids: BidFeatures, favourite: Array) -> Array:
        return jnp.bool_(False)

    def act(
        self, rules: Rules, memory: Memory, observation: engine.Observation, key: Array
    ) -> Array:
        bids = bid_features(rules, observation, key)
        favourite = jnp.argmax(jnp.where(bids.legal, self.bid_scores(bids), -jnp.inf))
        liar = ~bids.opening & (self.calls_liar(bids, favourite) | ~bids.legal.any())
        may_call_exact = observation.legal_action_mask[rules.exact_action]
        exact = may_call_exact & self.calls_exact(bids, favourite)
        return jnp.select([exact, liar], [rules.exact_action, rules.liar_action], favourite)


class Threshold(Bot):
    """Makes the raise most likely to be true, and calls a bid whose probability is under 35%."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return bids.true

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.35


class Bluffer(Bot):
    """Raises its best face, or one time in three a random face. Calls at a random threshold."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.where(
            bids.uniforms[0] < 1 / 3,
            bids.face_noise - bids.on_wild,
            bids.expected + bids.face_noise / 100,
        )

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.2 + 0.3 * bids.uniforms[1]


class Creeper(Bot):
    """Always makes the next bid up, whatever it holds; calls a bid above what it expects."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.zeros_like(bids.true)

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return (bids.quantity > bids.expected + 0.5)[bids.standing]


class Jumper(Bot):
    """Jumps to the highest bid that is at least 60% likely, and calls if that is the safer move."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.where(bids.true >= 0.6, 1 + jnp.arange(len(bids.true)), bids.true)

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return 1 - bids.true[bids.standing] > bids.true[favourite]


class Counter(Bot):
    """Counts 0.7 extra dice for each opponent who has bid on a face, and plays by that estimate."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return bids.expected + 0.7 * bids.backers - bids.quantity

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        slack = self.bid_scores(bids)
        return (slack[bids.standing] < -0.5) & (slack[favourite] < 0)


class Echo(Bot):
    """Opens on a random face, and otherwise adds one to the quantity. Calls a bid under 30%."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        opening = (
            bids.face_noise - bids.on_wild - jnp.abs(bids.quantity - jnp.floor(bids.average * 0.6))
        )
        return jnp.where(bids.opening, opening, bids.face == bids.face[bids.standing])

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.3


class Skeptic(Bot):
    """Prefers the faces that it holds, calls any bid under 50%, and likes exact calls."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.where(bids.true >= 0.5, 2 + bids.held, bids.true + (bids.held > 0))

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.5

    def calls_exact(self, bids: BidFeatures, favourite: Array) -> Array:
        exact = bids.exact[bids.standing]
        return (
            (exact > 0.3) & (exact > bids.true[favourite]) & (exact > 1 - bids.true[bids.standing])
        )


class Gambler(Bot):
    """Bids a random face near the expected count, and calls more often the less likely a bid is."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        target = bids.average - 1.5 * bids.uniforms[0]
        return (
            bids.face_noise
            + 0.15 * bids.held
            - jnp.abs(bids.quantity - target)
            - 0.5 * bids.on_wild
        )

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.15 + 0.4 * bids.uniforms[1]


class Sandbagger(Bot):
    """Bids its worst face while that is safe, and only then its best. Calls a bid under 40%."""

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.where(
            bids.true >= 0.8, 10 - bids.held - 9 * bids.on_wild + bids.face_noise / 2, bids.true
        )

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return bids.true[bids.standing] < 0.4


class Joiner(Bot):
    """Bids the face that most opponents have bid, if it holds any.

    The more opponents have bid on a face, the less readily it calls a bid on that face.
    """

    def bid_scores(self, bids: BidFeatures) -> Array:
        return jnp.where(
            (bids.held > 0) & (bids.true >= 0.3), 1 + bids.backers + bids.true, bids.true
        )

    def calls_liar(self, bids: BidFeatures, favourite: Array) -> Array:
        return (bids.true < 0.45 / jnp.maximum(bids.backers, 1))[bids.standing]


TUNING = {bot.__name__.lower(): bot for bot in (Threshold, Bluffer, Creeper, Jumper, Counter)}
HELD_OUT = {bot.__name__.lower(): bot for bot in (Echo, Skeptic, Gambler, Sandbagger, Joiner)}
