"""NI with whole policies as its principles, against the brute force of `test_naive`."""

import dataclasses
import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from ni.agents.ensemble import Ensemble
from ni.fitting.families import BLIND_PRIOR
from ni.game import engine, notation
from ni.inference import response
from ni.play.advice import advise
from ni.search.blind import BlindBidder
from tests.ni.naive import test_naive as plain
from tests.ni.naive.test_naive import FLOOR, PRINCIPLES, RULES, Table, bid_round, power
from tests.rules import HEADS_UP

KEY = jax.random.key(0)
HERE = "tests.ni.naive.test_policies"


@dataclasses.dataclass(frozen=True)
class Wrapped(ni.PolicyAgent):
    """A response principle as a policy."""

    style: int = 0

    def policy(self, rules, memory, observation):
        ladder = ni.bid_ladder(rules)
        held = engine.matching_dice(rules, observation.hand, engine.wilds_off(rules, observation))
        view = SimpleNamespace(quantity=ladder.quantity, held=held[ladder.face])
        weights = response.weights_of(PRINCIPLES[self.style](view), (rules.num_bids,))
        return response.move_chances(rules, weights, observation)


@dataclasses.dataclass(frozen=True)
class Pairs(ni.PolicyAgent):
    """It bids by its whole hand, its seat and the history, as no response principle can."""

    taste: jax.Array

    def policy(self, rules, memory, observation):
        mood = observation.hand @ self.taste + observation.seat + jnp.sum(observation.bidders >= 0)
        weights = (
            1.1 + jnp.sin(mood * jnp.arange(rules.num_actions))
        ) * observation.legal_action_mask
        return weights / weights.sum()


@pytest.mark.slow
def test_the_belief_is_bayes_rule_over_ordered_rolls():
    family = Pairs(jnp.array([1.0, 2.5, 7])), Pairs(jnp.array([3.0, 0.5, 1]))
    agent, state, tables = ni.NI(principles=family, floor=FLOOR), ni.init(RULES, KEY, 1), []
    for move in ("1x2", "2x2", "2x3", "3x2", "3x3"):  # Seat 1 bids twice.
        tables.append((ni.observe(state, state.current_player), ni.to_action(move, RULES)))
        state = ni.step(RULES, state, tables[-1][1])
    seen = ni.observe(state, 2)
    hands, chances = agent.hand_chances(RULES, ni.memory_at(RULES, agent, seen), seen)

    ask = jax.jit(lambda taste, seen: Pairs(taste).policy(RULES, (), seen))
    for seat in (0, 1, 3):
        wanted = np.zeros(len(hands[seat]))
        for policy, roll in itertools.product(family, itertools.product((1, 2, 3), repeat=2)):
            hand, chance = notation.to_counts(roll, RULES), 1.0
            for table, action in (turn for turn in tables if turn[0].seat == seat):
                said = ask(policy.taste, table._replace(hand=hand))[action]
                chance *= (1 - FLOOR) * said + FLOOR / table.legal_action_mask.sum()
            wanted[np.all(np.asarray(hands[seat]) == hand, 1).argmax()] += chance
        assert wanted.std() > 0.1 * wanted.mean()
        np.testing.assert_allclose(chances[seat], wanted / wanted.sum(), atol=1e-6)
    assert (chances[2] @ hands[2] == seen.hand).all() and chances[2].max() == 1


@pytest.mark.slow
def test_an_ensemble_its_members_and_its_blind_bidder_each_follow_bayes_rule():
    members = Pairs(jnp.array([1.0, 2.5, 7])), Pairs(jnp.array([3.0, 0.5, 1]))
    agent, state = ni.NI(principles=Ensemble.of(members), floor=0), ni.init(RULES, KEY, 1)
    state, action = ni.step(RULES, state, ni.to_action("1x2", RULES)), ni.to_action("2x2", RULES)
    table, state = ni.observe(state, 2), ni.step(RULES, state, action)
    joint = np.asarray(ni.memory_at(RULES, agent, ni.observe(state, 3)).joint[2])  # Seat 2's.

    hands, prior = (np.asarray(x)[:3] for x in ni.possible_hands(RULES, 1))
    each = np.array(
        [[one.policy(RULES, (), table._replace(hand=h)) for h in hands] for one in members]
    )
    mean = each.mean(0)
    raises = mean[:, :-2].sum(1)
    wanted = {
        0: 0.4 * mean[:, action],
        1: 0.2 * each[0, :, action],
        2: 0.2 * each[1, :, action],
        -1: BLIND_PRIOR * raises * mean[:, action].sum() / raises.sum(),
    }
    found, wanted = joint[:3, list(wanted)], prior[:, None] * np.transpose(list(wanted.values()))
    np.testing.assert_allclose(found / found.sum(), wanted / wanted.sum(), rtol=1e-4)


def test_the_shipped_networks_are_traced_once():
    networks, seen = ni.make_agent("networks"), ni.observe(ni.init(HEADS_UP, KEY), 0)

    def products(agent):
        return str(jax.make_jaxpr(lambda: agent.policy(HEADS_UP, (), seen))()).count("dot_general")

    assert len(networks.members) > 1 and products(networks) == products(ni.make_agent("selfplay"))


def every_raise(family, own, **options):
    return ni.NI(
        principles=family, own_principle=own, candidates=99, rollouts=20_000, floor=FLOOR, **options
    )


@pytest.mark.parametrize(
    "family, own, options, reward",
    [
        ((Wrapped(0), Wrapped(1)), None, {"power": 2}, power(2)),
        (
            (Wrapped(0), PRINCIPLES[1]),
            PRINCIPLES[0],
            {"discount": 0.6, "phi": jnp.sqrt},
            power(0.5),
        ),
        (PRINCIPLES, Wrapped(0), {"reward": "greedy"}, lambda dice: dice[0] >= 2),
        ((Wrapped(0), PRINCIPLES[1]), None, {"estimator": "sampled"}, power(1)),
    ],
    ids=["policies", "mixed", "own", "sampled"],
)
@pytest.mark.optimised
@pytest.mark.slow
def test_values_agree_with_enumeration(family, own, options, reward):
    for palifico in (False, True):
        plain.assert_values(every_raise(family, own, **options), Table(palifico), reward)


@pytest.mark.optimised
@pytest.mark.slow
def test_rollouts_give_each_drawn_member_of_an_ensemble_its_own_moves():
    ensemble = Ensemble.of([Wrapped(0), Wrapped(1)])
    player = every_raise((ensemble, *ensemble.members), PRINCIPLES[0])
    belief, seen, key = bid_round(ni.Seat(RULES, plain.agent()))
    belief = belief._replace(joint=jnp.pad(belief.joint, ((0, 0), (0, 0), (1, 0))))
    found, wanted = (
        plain.evaluate(player, RULES, belief, seen, key),
        plain.brute_force_values(Table(), 1, power(1)),
    )
    legal = np.isfinite(wanted)
    assert (np.abs(found.value - wanted)[legal] < 4 * found.stderr[legal] + 1e-5).all()


@pytest.mark.slow
def test_values_follow_a_bid_that_ends_the_wilds():
    rules = plain.WILD_ENDS
    player = dataclasses.replace(every_raise((Wrapped(0), PRINCIPLES[1]), None), rollouts=8000)
    for bids in (plain.BIDS, plain.ENDED):
        plain.assert_values(player, Table(False, rules, bids), power(1))


@pytest.mark.slow
def test_the_shortlist_is_what_its_own_policy_likes_and_the_bound_stops_the_draws():
    agent = ni.NI(principles=(Wrapped(0), Wrapped(1)), candidates=2, error=4)
    memory, seen, key = bid_round(ni.Seat(RULES, agent))
    found, liked = (
        plain.evaluate(agent, RULES, memory, seen, key),
        Wrapped().policy(RULES, (), seen),
    )
    listed = np.flatnonzero(np.isfinite(found.value[:-2]))
    assert len(listed) == 2 < seen.legal_action_mask[:-2].sum() and liked[:-2].argmax() in listed
    needed = ni.sample_size(float(found.value.max()), 4)
    assert needed - 128 <= found.rollouts <= needed + 256 and not found.capped


@pytest.mark.slow
def test_the_pull_breaks_near_ties_toward_its_own_policy_and_only_those():
    agent = ni.NI(principles=(Wrapped(0),))
    memory, seen, _ = bid_round(ni.Seat(RULES, agent))
    legal, liked = seen.legal_action_mask, np.asarray(Wrapped(0).policy(RULES, (), seen))
    odd = np.where(legal, liked, 2).argmin()

    def move(agent, lead):
        value = np.where(legal, 0.3, -np.inf) + lead * (np.arange(len(legal)) == odd)
        return jax.jit(agent.best_move, static_argnums=0)(RULES, memory, seen, value)

    assert move(agent, 1e-4) == liked.argmax() != odd == move(agent, 0.1)
    assert move(ni.NI(principles=(Wrapped(0),), pull=0), 1e-4) == odd


@pytest.mark.slow
def test_the_adviser_gives_the_risk_of_each_move_on_the_shortlist():
    seat = ni.Seat(
        RULES, ni.NI(principles=(Wrapped(0), Wrapped(1)), candidates=2, rollouts=2000, power=6)
    )
    table = Table(bids=())
    bid_round(seat, table)
    kept, options = (
        plain.brute_force_values(table, 1, lambda dice: dice[0] >= 2),
        advise(seat).options,
    )
    assert len(options) == 2
    for option in options:
        assert option.lose_die == pytest.approx(
            1 - kept[ni.to_action(option.move, RULES)], abs=0.03
        )


@pytest.mark.slow
def test_the_posterior_chooses_for_each_opponent_and_the_adviser_says_so():
    rules = ni.Rules.preset(players=3, dice=2)
    seat, others = ni.Seat(rules, "ni:principles=selfplay"), ["selfplay", "creeper"]
    seats = [seat, *(ni.Seat(rules, name, n) for n, name in enumerate(others, 1))]
    for hands in np.random.RandomState(0).randint(1, 7, size=(12, 3, 2)).tolist():
        for one, hand in zip(seats, hands, strict=True):
            one.start_round([2, 2, 2], hand, opener=1)
        while (player := seat.to_move) is not None:
            move = (last := advise(seat)).move if player == 0 else seats[player].decide()
            for one in seats:
                one.observe(player, move)
        seat.showdown(hands)
    network, bot = (one.styles["like selfplay"] for one in last.opponents)
    assert network > 0.9 and bot < 0.1


@pytest.mark.slow
def test_an_unproven_policy_is_searched_with_only_if_it_describes_most_of_the_table():
    agent, seen = ni.NI(principles=Wrapped(), candidates=1), ni.observe(ni.init(RULES, KEY), 0)
    memory = ni.memory_at(RULES, agent, seen)

    def raises_valued(*on_policy):
        known = (
            jnp.zeros_like(memory.joint[:, 0])
            .at[:, 0]
            .set(on_policy)
            .at[:, 1]
            .set(1 - np.array(on_policy))
        )
        joint = memory.joint.sum(2, keepdims=True) * known[:, None]
        return np.isfinite(
            plain.evaluate(agent, RULES, memory._replace(joint=joint), seen, KEY).value
        ).sum()

    assert raises_valued(1, 1, 0) == 1
    assert raises_valued(1, 0.3, 0.3) == seen.legal_action_mask.sum() > 1


@pytest.mark.slow
def test_a_batch_of_searches_gives_what_each_gives_alone():
    agent = ni.NI(principles=(Pairs(jnp.array([1.0, 2.5, 7])),), rollouts=16)

    def values(key):
        opener = jax.random.randint(key, (), 0, RULES.players)
        state = ni.step(RULES, ni.init(RULES, key, opener), 1)
        seen = ni.observe(state, state.current_player)
        return agent.evaluate(RULES, ni.memory_at(RULES, agent, seen), seen, key).value

    keys = jax.random.split(KEY, 6)
    together, alone = jax.jit(jax.vmap(values))(keys), jax.lax.map(values, keys)
    np.testing.assert_allclose(together, alone, atol=1e-5)


@pytest.mark.slow
def test_two_checkpoints_share_a_compilation_and_differ(compilations):
    def values(taste):
        seat = ni.Seat(RULES, ni.NI(principles=(Pairs(jnp.array(taste)),)))
        bid_round(seat)
        return [option.value for option in advise(seat).options]

    first = values([1.0, 2, 3])
    compilations.clear()
    assert values([5.0, 1, 0]) != first and not compilations


def test_a_policy_has_most_of_the_prior_by_any_of_its_names():
    for name in ("selfplay", "zi", f"{HERE}.Wrapped"):
        agent = ni.make_agent(f"ni:principles={name}")
        assert type(agent.family[0]) is type(ni.make_agent(name))
        assert agent.family[1:] == (*ni.NI().family, BlindBidder())
    assert agent.start(HEADS_UP).joint[0, :, 0].sum() == pytest.approx(0.8)
    assert ni.make_agent("ni:own_principle=zi").own_principle == ni.make_agent("zi")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"principles": "ei"}, "EI cannot be a principle, as it has a memory"),
        ({"principles": "bluffer"}, "states no probabilities"),
        ({"principles": (Wrapped(), ni.NI())}, "NI cannot be a principle"),
        ({"own_principle": "ei"}, "has a memory"),
        ({"principles": "nothing"}, "a dice_fit run or one of fitted"),
        ({"principles": 3}, "not 3"),
        ({"pull": 0}, "pull would have no effect: it needs a policy"),
        ({"principles": "zi", "pull": -1}, "pull must be from 0"),
        ({"candidates": 3}, "candidates would have no effect: it needs a policy"),
        ({"principles": (Wrapped(),), "react": False}, "always sees the bids"),
    ],
)
def test_what_cannot_be_a_principle_is_told_why(options, message):
    with pytest.raises(ni.InputError, match=message):
        ni.Seat(HEADS_UP, ni.NI(**options))
