"""Randomly generated rule-based players, for fitting and evaluating NI's default opponent model.

That model is a family of principles, each of which describes one way to play. The family was fitted
to players of the kinds in `TRAINING_KINDS`. Those in `HELD_OUT_KINDS` are only for evaluation.

A player samples its `Style` once in each game.
"""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common.errors import InputError, whole_number
from ni.agents.base import Agent
from ni.agents.baselines import EI
from ni.agents.bots import bid_features
from ni.game import engine
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.inference import odds
from ni.inference.losses import select_own_hand

TRAINING_KINDS = "habitual", "cautious", "weighing", "counting", "mixed"
HELD_OUT_KINDS = "moody", "pretending", "reading"
KINDS = *TRAINING_KINDS, *HELD_OUT_KINDS


class Style(NamedTuple):
    """The parameters of one style of play. The score of a raise is a sum of weighted traits.

    Attributes:
        base_score: The base score of a raise, as the index of one of the first four `KINDS`.
        credit: The extra dice that the player assumes on a face, for each opponent who bid on it.
        honesty: The score for each matching die in its hand. Below 0, the player hides its hand.
        loyalty: The score for keeping the face of the standing bid.
        herding: The score for each opponent who has bid on the face.
        wild: The score for the wild face.
        skip_bonus: The score for each bid skipped. Below 0, the player makes small raises.
        target_penalty: The penalty for each die between the bid's quantity and the target quantity.
        target_offset: The target quantity, as an offset from the expected count of all the dice in
            play.
        min_true_chance: The probability of being true that a cautious player requires of its bid.
        face_noise_scale: The scale of a random score for each face, sampled at each move.
        noise: The scale of a random score for each bid.
        bluff_chance: The probability of bidding as if it held another hand.
        threshold: The player calls liar if the standing bid's probability is below this.
        threshold_noise: The width of the random variation in `threshold` from move to move.
        compares: Whether the player calls liar only when that is safer than its best raise.
            `threshold` then biases this comparison, and is not a cut-off.
        exact: The player may make the exact call if its probability of being right is above this.
    """

    base_score: Array
    credit: Array
    honesty: Array
    loyalty: Array
    herding: Array
    wild: Array
    skip_bonus: Array
    target_penalty: Array
    target_offset: Array
    min_true_chance: Array
    face_noise_scale: Array
    noise: Array
    bluff_chance: Array
    threshold: Array
    threshold_noise: Array
    compares: Array
    exact: Array


class GeneratedMemory(NamedTuple):
    """The memory of a generated player."""

    key: Array  # the random key of its style, as raw integers
    rounds: Array  # the number of rounds that have started
    beliefs: Array  # EI's posterior over hands


def random_style(key: Array) -> Style:
    value_draws, use_draws = (
        iter(row) for row in jax.random.uniform(key, (2, len(Style._fields) + 1), "f4")
    )

    def between(low: float, high: float, chance: float = 1.0, otherwise: float = 0.0) -> Array:
        return jnp.where(
            next(use_draws) < chance, low + (high - low) * next(value_draws), otherwise
        )

    return Style(
        base_score=jnp.int32(between(0, 4)),
        credit=between(0.1, 1.2, 0.5),
        honesty=between(-1.5, 4, 0.65),
        loyalty=between(-2, 8, 0.35),
        herding=between(-1, 4, 0.25),
        wild=between(-6, 1, 0.6),
        skip_bonus=-jnp.exp(between(-4, 0.7)) * between(-0.3, 1),
        target_penalty=between(0.5, 4, 0.3),
        target_offset=between(-2.5, 0.5),
        min_true_chance=between(0.3, 0.9),
        face_noise_scale=between(0, 5, 0.4),
        noise=jnp.exp(between(-4, 0.3)),
        bluff_chance=between(0.05, 0.5, 0.4),
        threshold=between(0.1, 0.55),
        threshold_noise=between(0, 0.4, 0.5),
        compares=between(0, 1) < 0.4,
        exact=between(0.22, 0.5, 0.35, otherwise=2),
    )


@dataclasses.dataclass(frozen=True)
class Generated(Agent):
    """A random player of one `kind`, or by default of any kind in `TRAINING_KINDS`.

    It samples a new style for each game, from that game's key and its own `seed`. The kinds are:

    habitual: Scores raises by its traits alone.
    cautious: Keeps to the bids that are likely enough to be true.
    weighing: Prefers the raises with the least risk of being called and false.
    counting: Prefers the raises whose quantity is furthest below the expected count.
    mixed: Has two styles, and picks one at each move.
    moody: Uses a second style while it has fewer dice than the average.
    pretending: In two rounds of five, bases all its raises on one made-up hand.
    reading: Takes its probabilities from EI's posterior.
    """

    kind: np.ndarray  # An index into KINDS, or -1 for any. As a leaf, it needs no recompilation.
    seed: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((), np.uint32))

    @classmethod
    def of(cls, kind: str = "any", seed: int = 0) -> Self:
        if kind not in (*KINDS, "any"):
            raise InputError(f"kind must be 'any' or one of {', '.join(KINDS)}, not {kind!r}")
        number = np.array(KINDS.index(kind) if kind in KINDS else -1, np.int32)
        return cls(number, np.array(whole_number("seed", seed, 0, 2**32 - 1), np.uint32))

    def start(self, rules: Rules) -> GeneratedMemory:
        return GeneratedMemory(jnp.full(2, self.seed, jnp.uint32), jnp.int32(0), EI().start(rules))

    def draw_for_game(self, rules: Rules, memory: GeneratedMemory, key: Array) -> GeneratedMemory:
        style = jax.random.bits(jax.random.fold_in(key, self.seed), (2,), jnp.uint32)
        return memory._replace(key=style)

    def start_round(
        self, rules: Rules, memory: GeneratedMemory, observation: Observation
    ) -> GeneratedMemory:
        beliefs = EI().start_round(rules, memory.beliefs, observation)
        return GeneratedMemory(memory.key, memory.rounds + 1, beliefs)

    def observe(
        self, rules: Rules, memory: GeneratedMemory, observation: Observation, action: Array
    ) -> GeneratedMemory:
        return memory._replace(beliefs=EI().observe(rules, memory.beliefs, observation, action))

    def act(
        self, rules: Rules, memory: GeneratedMemory, observation: Observation, key: Array
    ) -> Array:
        kind_key, round_key, *style_keys = jax.random.split(style_key(memory), 4)
        kind_index = jnp.where(
            self.kind < 0, jax.random.randint(kind_key, (), 0, len(TRAINING_KINDS)), self.kind
        )
        is_kind = {kind: kind_index == n for n, kind in enumerate(KINDS)}
        coin_key, bluff_key, play_key = jax.random.split(key, 3)
        switch, bluff = jax.random.uniform(coin_key, (2,), "f4")

        behind = observation.hand.sum() * jnp.sum(observation.dice > 0) < observation.dice.sum()
        uses_second = is_kind["mixed"] & (switch < 0.35) | is_kind["moody"] & behind
        style = random_style(jax.lax.select(uses_second, *style_keys))
        style = style._replace(base_score=jnp.where(kind_index < 4, kind_index, style.base_score))

        round_key = jax.random.fold_in(round_key, memory.rounds)
        pretends = is_kind["pretending"] & (jax.random.uniform(round_key) < 0.4)
        made_up = engine.roll(
            rules,
            jax.random.fold_in(round_key, jnp.where(pretends, 0, jax.random.bits(bluff_key))),
            observation.dice,
        )[observation.seat]
        bidding_hand = jnp.where(pretends | (bluff < style.bluff_chance), made_up, observation.hand)
        return _move(
            rules, style, observation, bidding_hand, memory.beliefs, is_kind["reading"], play_key
        )


def style_key(memory: GeneratedMemory) -> Array:
    return jax.random.wrap_key_data(memory.key, impl="threefry2x32")


def _move(
    rules: Rules,
    style: Style,
    observation: Observation,
    bidding_hand: Array,
    beliefs: Array,
    uses_ei: Array,
    key: Array,
) -> Array:
    """Returns an action. Calls depend on the real hand, and raises on the `bidding_hand`."""
    bids, actions = bid_features(rules, observation, key), jnp.arange(rules.num_bids)
    unseen = observation.dice.sum() - observation.hand.sum()
    wilds_off = engine.wilds_off(rules, observation)
    ei_odds = EI().odds(rules, beliefs, observation)
    fair = odds.fair_odds(rules, unseen, wilds_off)

    def judge(hand: Array) -> tuple[Array, Array, Array]:
        """Returns, for each bid, the matching dice held, the expected surplus, and P(true).

        The surplus is the number of matching dice in play, minus the bid's quantity.
        """
        with_hand = observation._replace(hand=hand)
        held = engine.matching_dice(rules, hand, wilds_off)[bids.face]
        surplus = bids.expected - bids.held + held + style.credit * bids.backers - bids.quantity
        true = jnp.clip(select_own_hand(rules, fair.true, with_hand), 1e-7, 1 - 1e-7)
        credited = jax.scipy.special.logit(true) + style.credit * bids.backers * 3.6 / jnp.sqrt(
            unseen
        )
        return (
            held,
            surplus,
            jnp.where(
                uses_ei, select_own_hand(rules, ei_odds.true, with_hand), jax.nn.sigmoid(credited)
            ),
        )

    held, surplus, true = judge(bidding_hand)
    _, real_surplus, real_true = judge(observation.hand)
    risk = (1 - true) * odds.call_chance(rules, observation.dice.sum(), wilds_off)
    base_scores = jnp.stack(
        [
            -0.5 * jnp.maximum(-surplus, 0) ** 2,
            jnp.where(true >= style.min_true_chance, 0, 60 * (true - 1.5)),
            -30 * risk,
            3 * surplus,
        ]
    )
    score = base_scores[style.base_score] + jnp.where(style.base_score < 2, 1, 0.4) * (
        style.honesty * held
        + style.loyalty * (~bids.opening & (bids.face == bids.face[bids.standing]))
        + style.herding * bids.backers
        + style.wild * bids.on_wild
        + style.skip_bonus * actions * jnp.where(bids.opening & (style.target_penalty > 0), 0.1, 1)
        - style.target_penalty * jnp.abs(bids.quantity - bids.average - style.target_offset)
        + style.face_noise_scale * bids.face_noise
    )
    score += style.noise * jax.random.gumbel(jax.random.fold_in(key, 1), actions.shape, "f4")
    favourite = jnp.argmax(jnp.where(bids.legal, score, -jnp.inf))

    estimated_true = jnp.where(style.base_score == 3, 0.5 + (real_surplus + 0.5) / 4, real_true)
    standing_true = estimated_true[bids.standing]
    noisy_threshold = style.threshold + style.threshold_noise * (bids.uniforms[0] - 0.5)
    is_below_threshold = standing_true < noisy_threshold
    call_is_safer = 1 - standing_true > real_true[favourite] + 0.35 - style.threshold
    liar = ~bids.opening & (
        jnp.where(style.compares, call_is_safer, is_below_threshold) | ~bids.legal.any()
    )
    exact = (
        observation.legal_action_mask[rules.exact_action]
        & (bids.exact[bids.standing] > style.exact)
        & (real_true[favourite] < 0.5)
    )
    return jnp.select([exact, liar], [rules.exact_action, rules.liar_action], favourite)
