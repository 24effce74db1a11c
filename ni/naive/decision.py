"""One decision laid out for rollouts: who moves how, what each ending pays, and draws of hands.

Players are indexed by position. NI is at 0, the other players with dice follow in turn order, and
those who are out come last. Shapes use S for draws and K for principles.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
from ni.agents.base import PolicyAgent
from ni.game import engine
from ni.game.ladder import ladder
from ni.game.rules import Rules
from ni.game.sampling import inverse_cdf
from ni.inference import hands, odds, reading, response
from ni.inference.losses import own_row
from ni.inference.response import Weights
from ni.naive.belief import Belief, hand_chances
from ni.naive.principles import policies
from ni.naive.principles.policies import AnyPrinciple
from ni.naive.principles.view import View, of_own_hand, rollout_view
from ni.naive.principles.written import Principle, are_built_in, respond
from ni.naive.reward import Payoffs, Reward, payoffs

Way = Callable[[engine.Observation, Array, Array], Array]  # (table, position, draw) -> chances [A]
Asked = Callable[..., Tree]


class Decision(NamedTuple):
    """All that rollouts need of one decision.

    Attributes:
        observation: What NI sees.
        seats: [P] The seat at each position.
        following: [P] The position that moves after each.
        payoffs: What each ending pays NI.
        principles: The response principles that an opponent might follow.
        policies: The policies that it might. With those they are K, and they come last.
        views: [P - 1, ...] What each opponent can work out.
        own: NI's own weights later in the round. They are for its hand alone, so [B].
        own_policy: The policy that NI follows in their place, if there is one.
        joint: [P - 1, H, K] The chance of each opponent's hand and principle.
        matches: [P - 1, H, F] The dice of each of those hands that count toward each face.
        own_matches: [F] The same for NI's hand.
        match_chances: [P, F, C] The chance of c dice toward each face, at each position.
        next_odds: [C, B] The odds by the next player's matching dice, with NI's own counted in.
        responses: [P - 1, K, ...] The weights of each response principle, if they are worked out.
        after_wilds: Where a bid can turn the wilds off, the same decision as if one had.
    """

    observation: engine.Observation
    seats: Array
    following: Array
    payoffs: Payoffs
    principles: Sequence[Principle]
    policies: Sequence[PolicyAgent]
    views: View
    own: Weights
    own_policy: PolicyAgent | None
    joint: Array
    matches: Array
    own_matches: Array
    match_chances: Array
    next_odds: odds.Odds
    responses: Weights | None = None
    after_wilds: "Decision | None" = None


class Draws(NamedTuple):
    """S deals of a principle and a hand to every opponent.

    Attributes:
        principle: [P, S] Each player's principle. NI's entry is 0, and is not used.
        hand: [P - 1, S] Each opponent's hand, by its place among the H.
        holds: [F, P, S] Each player's dice toward each face.
        shown: [F, S] Everyone's total toward each face.
    """

    principle: Array
    hand: Array
    holds: Array
    shown: Array


def build(
    rules: Rules,
    belief: Belief,
    observation: engine.Observation,
    principles: Sequence[AnyPrinciple],
    own_principle: Principle,
    reward: Reward,
    react: bool,
    survival: ArrayLike = False,
    own_policy: PolicyAgent | None = None,
) -> Decision:
    """Lays out the observer's decision. `survival` is as in `reward.payoffs`."""
    in_turn = (observation.seat + jnp.arange(rules.players)) % rules.players
    offsets = jnp.argsort(observation.dice[in_turn] == 0, stable=True)
    seats, positions = in_turn[offsets], jnp.arange(rules.players)
    left = jnp.sum(observation.dice > 0)
    previous = seats[jnp.where(positions == 0, left - 1, positions - 1)]
    posterior = hand_chances(rules, belief, observation)

    chances = reading.match_chances(rules, posterior, observation)
    own_view = rollout_view(rules, observation, posterior, chances, seats[0], previous[0], react)

    def view(player: Array, bidder: Array) -> View:
        return rollout_view(rules, observation, belief.public, belief.read, player, bidder, react)

    own_matches = engine.matches(rules, observation.hand, engine.wilds_off(rules, observation))
    own_chances = jax.nn.one_hot(own_matches, len(hands.match_counts(rules)))
    responses, networks, order = policies.split(principles)
    joint = belief.joint[offsets[1:] - 1]
    return Decision(
        observation=observation,
        seats=seats,
        following=jnp.where(positions + 1 < left, positions + 1, 0),
        payoffs=payoffs(rules, observation, seats, previous, reward, survival),
        principles=responses,
        policies=networks,
        views=jax.vmap(view)(seats[1:], previous[1:]),
        own=_own_weights(rules, own_principle, own_view, observation),
        own_policy=own_policy,
        joint=joint[..., order] if networks else joint,
        matches=engine.matches(
            rules,
            hands.hands_of(rules, observation.dice[seats[1:]]),
            engine.wilds_off(rules, observation),
        ),
        own_matches=own_matches,
        match_chances=chances[seats],
        next_odds=odds.exact_odds(rules, jnp.concatenate([own_chances[None], chances[seats[2:]]])),
    )


def with_wilds_ended(rules: Rules, observation: engine.Observation) -> engine.Observation:
    """Returns the table as if someone who has no seat had made the highest bid on the wild face."""
    is_marked = np.arange(rules.num_bids) == np.flatnonzero(ladder(rules).on_wild)[-1]
    is_marked &= ~engine.wilds_off(rules, observation)
    return observation._replace(bidders=jnp.where(is_marked, rules.players, observation.bidders))


def after_wilds(decision: Decision, draws: Draws) -> tuple[Decision, Draws]:
    """Returns the decision and the same draws, for the moves after a bid has ended the wilds."""
    assert decision.after_wilds is not None
    return decision.after_wilds, _dealt(decision.after_wilds, draws.principle, draws.hand)


def by_wilds(rules: Rules, decision: Decision, draws: Draws, make: Callable[..., Asked]) -> Asked:
    """Returns `make(decision, draws)`, a function of a table, for that table's wilds."""
    if decision.after_wilds is None:
        return make(decision, draws)
    before, after = make(decision, draws), make(*after_wilds(decision, draws))
    return lambda table, *rest: pytrees.where(
        engine.wilds_off(rules, table), after(table, *rest), before(table, *rest)
    )


def shares(decision: Decision) -> tuple[Array, Array]:
    """Returns any opponent's highest chance to follow a response principle, and a policy."""
    is_in = decision.observation.dice[decision.seats[1:]] > 0
    responses, networks = jnp.split(decision.joint.sum(1), [len(decision.principles)], 1)
    return jnp.max(responses.sum(1) * is_in), jnp.max(networks.sum(1) * is_in)


def without_policies(decision: Decision) -> Decision:
    """Returns the decision with the same chances of each hand, and response principles alone."""
    joint = _spread_over(decision.joint, decision.joint[..., : len(decision.principles)])
    return decision._replace(joint=joint, policies=(), own_policy=None)


def with_responses_if(wanted: Array, decision: Decision) -> Decision:
    """Works out the response principles' weights, or else leaves every opponent to the policies."""
    by_policy = decision.joint[..., len(decision.principles) :]
    padding = (0, 0), (0, 0), (len(decision.principles), 0)
    joint = jnp.pad(_spread_over(decision.joint, by_policy), padding)
    work = functools.partial(_responses, decision)
    joint, responses = lax.cond(
        wanted,
        lambda: (decision.joint, work()),
        lambda: (joint, jax.tree.map(jnp.zeros_like, jax.eval_shape(work))),
    )
    return decision._replace(joint=joint, responses=responses)


def _spread_over(joint: Array, some: Array) -> Array:
    """Shares each hand's whole chance among `some` columns of `joint`, in their proportions."""
    some += 1e-30
    return some / some.sum(2, keepdims=True) * joint.sum(2, keepdims=True)


def _responses(decision: Decision) -> Weights:
    return jax.vmap(functools.partial(respond, decision.principles))(decision.views)


def draw(decision: Decision, key: Array, count: int) -> Draws:
    """Deals each opponent `count` independent (principle, hand) pairs from the belief."""
    chex.assert_equal_shape_prefix([decision.joint, decision.matches], 2)
    others = jnp.arange(len(decision.joint))[:, None]
    uniform = jax.random.uniform(key, (2, len(others), count), jnp.float32)
    hand = jax.vmap(inverse_cdf)(decision.joint.sum(2), uniform[0])
    principle = jax.vmap(jax.vmap(inverse_cdf))(decision.joint[others, hand], uniform[1])
    return _dealt(decision, jnp.pad(principle, ((1, 0), (0, 0))), hand)


def _dealt(decision: Decision, principle: Array, hand: Array) -> Draws:
    theirs = decision.matches[jnp.arange(len(hand))[:, None], hand]
    own = jnp.broadcast_to(decision.own_matches, theirs[:1].shape)
    holds = jnp.concatenate([own, theirs]).transpose(2, 0, 1)
    return Draws(principle, hand, holds, holds.sum(1))


def ways_to_move(rules: Rules, decision: Decision, draws: Draws) -> tuple[list[Way], Array]:
    """Returns the ways in which a simulated player moves, and the one [P, S] that each follows.

    Each policy is a way, and the response principles together are one more.
    """
    seen, own = decision.observation, decision.own_policy
    theirs = jax.vmap(pytrees.rows)(
        hands.hands_of(rules, seen.dice[decision.seats[1:]]), draws.hand
    )
    dealt = jnp.concatenate([jnp.broadcast_to(seen.hand, theirs[:1].shape), theirs])

    def by_policy(policy: PolicyAgent, table: engine.Observation, at: Array, draw: Array) -> Array:
        return policies.chances(rules, policy, table, decision.seats[at], dealt[at, draw])

    def by_responses(decision: Decision, draws: Draws) -> Way:
        weights = _drawn_weights(rules, decision, draws)
        return lambda table, at, draw: response.move_chances(
            rules, pytrees.rows(weights, (draw, at)), table
        )

    asked = list(decision.policies)
    if own is not None and not any(own is policy for policy in asked):
        asked.append(own)
    ways: list[Way] = [functools.partial(by_policy, policy) for policy in asked]
    if decision.principles or own is None:
        ways.append(by_wilds(rules, decision, draws, by_responses))
    policy = draws.principle - len(decision.principles)
    own_way = int(np.argmax([*(own is policy for policy in asked), True]))
    return ways, jnp.where(policy < 0, len(asked), policy).at[0].set(own_way)


def _drawn_weights(rules: Rules, decision: Decision, draws: Draws) -> Weights:
    """Returns each player's weights [S, P, B] on its moves, for its principle and its hand."""
    if not decision.principles:  # Only NI's own are used.
        shape = draws.principle.T.shape
        return jax.tree.map(lambda own: jnp.broadcast_to(own, shape + own.shape), decision.own)
    by_principle = decision.responses or _responses(decision)
    opponent, principle = jnp.arange(rules.players - 1), draws.principle[1:].T
    held = draws.holds[ladder(rules).face, 1:].T  # [S, P - 1, B]
    bid = jnp.arange(rules.num_bids)

    def of_everyone(theirs: Array, own: Array) -> Array:
        if own.ndim:
            drawn = theirs[opponent[:, None], principle[..., None], held, bid]
        else:
            drawn = theirs[opponent, principle]
        return jnp.concatenate([jnp.broadcast_to(own, drawn[:, :1].shape), drawn], 1)

    return jax.tree.map(of_everyone, by_principle, decision.own)


def _own_weights(
    rules: Rules, principle: Principle, view: View, observation: engine.Observation
) -> Weights:
    if are_built_in([principle]):
        view = of_own_hand(rules, view, observation)
    weights = jax.tree.map(lambda x: x[0], respond([principle], view))
    return weights.map_tables(lambda table: own_row(rules, table, observation))
