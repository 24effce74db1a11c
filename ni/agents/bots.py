"""Ten rule-based bots. Each is a few if-then rules, and none shares a model with NI.

NI's defaults were tuned against the bots in `TUNING`. Those in `HELD_OUT` are only for evaluation.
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
    def bid_scores(self, at: BidFeatures) -> Array:
        """Scores the bids [B]. The favourite is the lowest legal bid with the best score."""

    @abc.abstractmethod
    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        """Returns whether to call liar."""

    def calls_exact(self, at: BidFeatures, favourite: Array) -> Array:
        return jnp.bool_(False)

    def act(
        self, rules: Rules, memory: Memory, observation: engine.Observation, key: Array
    ) -> Array:
        at = bid_features(rules, observation, key)
        favourite = jnp.argmax(jnp.where(at.legal, self.bid_scores(at), -jnp.inf))
        liar = ~at.opening & (self.calls_liar(at, favourite) | ~at.legal.any())
        exact = observation.legal_action_mask[rules.exact_action] & self.calls_exact(at, favourite)
        return jnp.select([exact, liar], [rules.exact_action, rules.liar_action], favourite)


class Threshold(Bot):
    """Makes the raise most likely to be true, and calls a bid whose probability is under 35%."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return at.true

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.35


class Bluffer(Bot):
    """Raises its best face, or one time in three a random face. Calls at a random threshold."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.where(
            at.uniforms[0] < 1 / 3, at.face_noise - at.on_wild, at.expected + at.face_noise / 100
        )

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.2 + 0.3 * at.uniforms[1]


class Creeper(Bot):
    """Always makes the next bid up, whatever it holds; calls a bid above what it expects."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.zeros_like(at.true)

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return (at.quantity > at.expected + 0.5)[at.standing]


class Jumper(Bot):
    """Jumps to the highest bid that is at least 60% likely, and calls if that is the safer move."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.where(at.true >= 0.6, 1 + jnp.arange(len(at.true)), at.true)

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return 1 - at.true[at.standing] > at.true[favourite]


class Counter(Bot):
    """Counts 0.7 extra dice for each opponent who has bid on a face, and plays by that estimate."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return at.expected + 0.7 * at.backers - at.quantity

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        slack = self.bid_scores(at)
        return (slack[at.standing] < -0.5) & (slack[favourite] < 0)


class Echo(Bot):
    """Opens on a random face, and otherwise adds one to the quantity. Calls a bid under 30%."""

    def bid_scores(self, at: BidFeatures) -> Array:
        opening = at.face_noise - at.on_wild - jnp.abs(at.quantity - jnp.floor(at.average * 0.6))
        return jnp.where(at.opening, opening, at.face == at.face[at.standing])

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.3


class Skeptic(Bot):
    """Prefers the faces that it holds, calls any bid under 50%, and likes exact calls."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.where(at.true >= 0.5, 2 + at.held, at.true + (at.held > 0))

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.5

    def calls_exact(self, at: BidFeatures, favourite: Array) -> Array:
        exact = at.exact[at.standing]
        return (exact > 0.3) & (exact > at.true[favourite]) & (exact > 1 - at.true[at.standing])


class Gambler(Bot):
    """Bids a random face near the expected count, and calls more often the less likely a bid is."""

    def bid_scores(self, at: BidFeatures) -> Array:
        aim = at.average - 1.5 * at.uniforms[0]
        return at.face_noise + 0.15 * at.held - jnp.abs(at.quantity - aim) - 0.5 * at.on_wild

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.15 + 0.4 * at.uniforms[1]


class Sandbagger(Bot):
    """Bids its worst face while that is safe, and only then its best. Calls a bid under 40%."""

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.where(at.true >= 0.8, 10 - at.held - 9 * at.on_wild + at.face_noise / 2, at.true)

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return at.true[at.standing] < 0.4


class Joiner(Bot):
    """Bids the face that most opponents have bid, if it holds any.

    The more opponents have bid on a face, the less readily it calls a bid on that face.
    """

    def bid_scores(self, at: BidFeatures) -> Array:
        return jnp.where((at.held > 0) & (at.true >= 0.3), 1 + at.backers + at.true, at.true)

    def calls_liar(self, at: BidFeatures, favourite: Array) -> Array:
        return (at.true < 0.45 / jnp.maximum(at.backers, 1))[at.standing]


TUNING = {bot.__name__.lower(): bot for bot in (Threshold, Bluffer, Creeper, Jumper, Counter)}
HELD_OUT = {bot.__name__.lower(): bot for bot in (Echo, Skeptic, Gambler, Sandbagger, Joiner)}
