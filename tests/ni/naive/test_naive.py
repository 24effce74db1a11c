"""NI against brute force over ordered rolls, under principles simple enough to state twice."""

import dataclasses
import functools
import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import ni
from ni.game import engine, notation
from ni.inference import hands
from ni.inference.view import view_of
from ni.naive import belief, rollout
from ni.naive.reward import relative_power
from ni.play.advice import advise
from ni.play.naive_intelligence import build_inner
from ni.search import wild_ends
from tests.oracles import dice as oracle

RULES = ni.Rules.preset("perudo", dice=[2, 2, 1, 2], faces=3)
DICE, HAND, FLOOR = [2, 2, 0, 1], (2, 3), 0.1
STYLES = [(2.0, 0.6, True), (0.2, 0.9, False)]  # honesty, step, compares
BIDS = (1, (1, 2)), (3, (2, 2))
evaluate = jax.jit(ni.NI.evaluate, static_argnums=(0, 1))


def principle(honesty, step, compares):
    def respond(view):
        liar = view.quantity**2 / (1 + view.held) / 4
        return ni.Response(1 + honesty * view.held, liar, 0.2, 0.5 + view.held, step, compares)

    return respond


PRINCIPLES = tuple(principle(*style) for style in STYLES)


class Table(NamedTuple):
    """Seat 0 holds HAND, and is to move."""

    palifico: bool = False
    rules: ni.Rules = RULES
    bids: tuple = BIDS
    dice: tuple = tuple(DICE)

    def legal(self, player, bids):
        standing = bids[-1] if bids else None
        return oracle.legal(
            self.rules, self.dice, standing, self.palifico, player, self.wilds_off(bids)
        )

    def wilds_off(self, bids):
        return self.palifico or oracle.wilds_ended(self.rules, bids)


@functools.cache
def chances(table, player, style, roll, bids):
    """The same principle, as the chance of each move."""
    (honesty, step, compares), ladder, weights = style, oracle.all_bids(table.rules), {}
    legal, bid = table.legal(player, bids), bids[-1] if bids else None
    locked = table.palifico and not (table.rules.palifico_switch and table.dice[player] == 1)
    for move in legal:
        if move not in ("liar", "exact"):
            held = oracle.count(table.rules, roll, move[1], table.wilds_off(bids))
            weights[move] = 1 + honesty * held
            if bid is not None:
                rungs, quantities = ladder.index(move) - ladder.index(bid), move[0] - bid[0]
                weights[move] *= step ** ((quantities if locked else rungs) - 1)
                weights[move] += (move[1] == bid[1]) * (0.5 + held) * step ** (quantities - 1)
    if not compares:
        weights = {move: weight / sum(weights.values()) for move, weight in weights.items()}
    if bid is not None:
        held = oracle.count(table.rules, roll, bid[1], table.wilds_off(bids))
        weights["liar"] = bid[0] ** 2 / (1 + held) / 4
        weights |= {"exact": 0.2} if "exact" in legal else {}
    return {move: weight / sum(weights.values()) for move, weight in weights.items()}


def posterior(player, table, prior=(0.5, 0.5)):
    """Returns P(style, roll) after that player's bids."""
    rolls, made = oracle.rolls(table.rules, table.dice[player]), tuple(b for _, b in table.bids)
    joint = {(style, roll): p for style, p in zip(STYLES, prior, strict=True) for roll in rolls}
    for turn in (n for n, (seat, _) in enumerate(table.bids) if seat == player):
        uniform = 1 / len(table.legal(player, made[:turn]))
        for case in joint:
            chance = chances(table, player, *case, made[:turn])[made[turn]]
            joint[case] *= (1 - FLOOR) * chance + FLOOR * uniform
    return {case: p / sum(joint.values()) for case, p in joint.items()}


def brute_force_values(table, discount, reward):
    rules, others = table.rules, [seat for seat, n in enumerate(table.dice) if seat and n]
    paid, confidence = np.zeros((2, rules.num_actions))
    made = tuple(bid for _, bid in table.bids)
    for cases in itertools.product(*(posterior(player, table).items() for player in others)):
        players = {0: (STYLES[0], HAND)} | {s: c for s, (c, _) in zip(others, cases, strict=True)}

        @functools.cache
        def after(player, move, bids, bidder, players=players):
            """Returns E[γ^d·ω] and E[γ^d] once `player` has made `move`."""
            if move in ("liar", "exact"):
                rolls = [roll for _, roll in players.values()]
                right = oracle.is_right(rules, rolls, bids[-1], move, table.wilds_off(bids))
                left = oracle.dice_after(rules, table.dice, player, bidder, move, right)
                return np.array([reward(left), 1])
            wild = [bid for bid in bids if bid[1] == oracle.wild(rules)]
            bids = (*bids[:1], *wild[:1], move)  # No other bid matters.
            mover = oracle.first_with_dice(table.dice, player + 1)
            replies = chances(table, mover, *players[mover], bids).items()
            return discount * sum(p * after(mover, m, bids, player) for m, p in replies)

        for move in table.legal(0, made):
            x, y = math.prod(p for _, p in cases) * after(0, move, made, others[-1])
            paid[oracle.moves(rules).index(move)] += x
            confidence[oracle.moves(rules).index(move)] += y
    return np.where(confidence > 0, paid / np.maximum(confidence, 1e-99), -np.inf)


def agent(**options):
    return ni.NI(
        principles=PRINCIPLES, own_principle=PRINCIPLES[0], floor=FLOOR, drift=0, **options
    )


def bid_round(seat, table=Table()):  # noqa: B008
    seat.start_round(table.dice, HAND, table.bids[0][0] if table.bids else 0, table.palifico)
    for player, bid in table.bids:
        seat.observe(player, "{}x{}".format(*bid))
    return seat.decision()


def assert_belief(memory, player, wanted):
    found = np.asarray(memory.joint[player - 1])
    for row, counts in enumerate(hands.enumerate_hands(DICE[player], RULES.faces)[0]):
        for k, style in enumerate(STYLES):
            orders = set(itertools.permutations(notation.to_faces(counts)))
            assert found[row, k] == pytest.approx(sum(wanted[style, o] for o in orders), abs=1e-6)


@pytest.mark.parametrize("palifico", [False, True])
def test_the_posterior_agrees_with_enumeration(palifico):
    memory, _, _ = bid_round(ni.Seat(RULES, agent()), Table(palifico))
    for player in (1, 3):
        assert_belief(memory, player, posterior(player, Table(palifico)))


def test_a_showdown_teaches_the_principle_for_the_next_round():
    seat = ni.Seat(RULES, agent())
    bid_round(seat)
    seat.observe(0, "liar")
    seat.showdown([HAND, [2, 2], [], [3]])
    prior = [posterior(1, Table())[style, (2, 2)] for style in STYLES]
    assert prior[0] > 1.1 * prior[1]
    assert_belief(bid_round(seat)[0], 1, posterior(1, Table(), prior))


def power(exponent):
    return lambda dice: dice[0] ** exponent / sum(n**exponent for n in dice)


def spite(before, after):
    """It depends on the dice before the round too, as no φ can."""
    lost = jnp.maximum(before - after, 0)
    return 0.5 + 0.3 * jnp.roll(lost, -1) - 0.1 * before * lost


@pytest.mark.parametrize(
    "options, reward",
    [
        ({"power": 2}, power(2)),
        pytest.param(
            {"reward": spite},
            lambda dice: 0.5 + 0.3 * (dice[1] < 2) - 0.2 * (dice[0] < 2),
            marks=pytest.mark.slow,
        ),
        pytest.param({"discount": 0.6, "phi": jnp.sqrt}, power(0.5), marks=pytest.mark.slow),
        pytest.param(
            {"estimator": "sampled", "discount": 0.6, "reward": "greedy"},
            lambda dice: dice[0] >= 2,
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.optimised
def test_rollout_values_agree_with_enumeration(options, reward):
    for palifico in (False, True):
        assert_values(agent(rollouts=20_000, **options), Table(palifico), reward)


@pytest.mark.parametrize(
    "reward, message",
    [
        (lambda before, after: after - before, r"from 0 to 1, but it gives .* for before=\[2, 2"),
        (lambda before, after: after / before, "from 0 to 1.*nan"),
        (lambda dice: dice, "function of .before, after., but it raised TypeError"),
        (lambda before, after: 0.5, "one number for each of the 4 seats"),
    ],
)
def test_a_reward_of_the_wrong_range_or_shape_is_refused(reward, message):
    with pytest.raises(ni.InputError, match=message):
        ni.NI(reward=reward).for_rules(RULES)


def assert_values(player, table, reward):
    found = evaluate(player, table.rules, *bid_round(ni.Seat(table.rules, agent()), table))
    wanted = brute_force_values(table, player.discount, reward)
    legal = np.isfinite(wanted)
    assert (np.isfinite(found.value) == legal).all() and found.stderr.max() < 0.005
    assert (np.abs(found.value - wanted)[legal] < 4 * found.stderr[legal] + 1e-5).all()


@pytest.mark.slow
def test_rollouts_follow_the_house_rules():
    house = {"palifico_switch": True, "calza_after_loss": True, "wild_opening": True}
    rules, player = dataclasses.replace(RULES, wild_bids=False, **house), agent(rollouts=20_000)
    for bids in (BIDS, ((1, (1, 1)), (3, (2, 2))), ()):
        assert_values(player, Table(False, rules, bids), power(1))
    assert_values(player, Table(True, rules), power(1))


WILD_ENDS = dataclasses.replace(RULES, wild_ends=True)
ENDED = (3, (1, 2)), (0, (1, 3)), (1, (1, 1)), (3, (3, 2))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"discount": 0.8}, {"estimator": "sampled"}])
def test_rollouts_follow_a_raise_that_ends_the_wilds(options):
    for bids in (BIDS, ENDED):
        assert_values(agent(rollouts=20_000, **options), Table(False, WILD_ENDS, bids), power(1))


def test_an_announced_count_teaches_the_principle():
    seat = ni.Seat(RULES, agent())
    bid_round(seat)
    seat.observe(0, "liar")
    with pytest.raises(ni.InputError, match="from 1 to 4"):
        seat.announce(5)
    seat.announce(2)
    prior = dict.fromkeys(STYLES, 0.0)
    for ((style, roll), p), ((_, other), q) in itertools.product(
        *(posterior(player, Table()).items() for player in (1, 3))
    ):
        prior[style] += p * q * (oracle.count(RULES, (*HAND, *roll, *other), 2) == 2)
    assert prior[STYLES[1]] > 1.05 * prior[STYLES[0]]
    seat.start_round([1, 2, 0, 1], [2], 0, False)
    found = seat.decision()[0].joint[0].sum(0)
    assert found == pytest.approx(np.divide([*prior.values()], sum(prior.values())), abs=1e-5)


@pytest.mark.slow
def test_rollouts_follow_a_race_to_put_dice_away():
    def share(dice):
        return dice[0] == 0 if 0 in dice else 1 / dice[0] / sum(1 / n for n in dice)

    rules = ni.Rules(dice=(2, 2, 2), faces=3, order="face_first", drops="winner")
    table = Table(False, rules, ((1, (3, 1)), (2, (1, 2))), (2, 2, 1))
    assert_values(agent(rollouts=20_000), table, share)


@pytest.mark.slow
def test_the_standard_error_is_the_spread_over_keys():
    player = agent(discount=0.6)
    memory, table, key = bid_round(ni.Seat(RULES, agent()))
    found = jax.jit(jax.vmap(lambda k: evaluate(player, RULES, memory, table, k)))(
        jax.random.split(key, 600)
    )
    raises = np.flatnonzero(table.legal_action_mask[: RULES.num_bids])
    stated = np.sqrt(np.mean(found.stderr[:, raises] ** 2, 0))
    np.testing.assert_allclose(found.value[:, raises].std(0), stated, rtol=0.15, atol=1e-5)


@pytest.mark.slow
def test_the_estimators_agree_under_the_whole_family():
    position = bid_round(ni.Seat(RULES, "ni"))
    swept, sampled = (
        evaluate(ni.NI(rollouts=8192, estimator=name), RULES, *position)
        for name in ("swept", "sampled")
    )
    legal = np.asarray(position[1].legal_action_mask)
    spread = np.hypot(swept.stderr, sampled.stderr)[legal]
    assert (np.abs(swept.value[legal] - sampled.value[legal]) < 4 * spread + 1e-5).all()
    assert swept.stderr.sum() < sampled.stderr.sum()


@pytest.mark.optimised
@pytest.mark.slow
def test_the_sampled_estimator_has_the_mean_and_the_spread_of_rollouts_played_move_by_move():
    position = bid_round(ni.Seat(RULES, agent()))
    fast = build_inner(agent(rollouts=40_000, estimator="sampled", discount=0.7), RULES)
    found, wanted = (
        jax.jit(functools.partial(one.evaluate, RULES))(*position)[0]
        for one in (fast, dataclasses.replace(fast, estimator=rollout.MOVE_BY_MOVE))
    )
    raises = np.flatnonzero(position[1].legal_action_mask[: RULES.num_bids])
    spread = np.hypot(found.stderr, wanted.stderr)[raises]
    assert (np.abs(found.value[raises] - wanted.value[raises]) < 4 * spread + 1e-5).all()
    np.testing.assert_allclose(found.stderr, wanted.stderr, rtol=0.05, atol=1e-6)


@pytest.mark.slow
def test_advice_gives_the_exact_odds_and_the_chance_of_losing_a_die():
    seat = ni.Seat(RULES, agent(rollouts=20_000))
    bid_round(seat)
    safe = brute_force_values(Table(), 1, lambda dice: dice[0] >= 2)
    cases = list(itertools.product(*(posterior(player, Table()).items() for player in (1, 3))))
    for option in advise(seat).options:
        bid = (option.move.quantity, option.move.face) if option.move.face else BIDS[-1][1]
        true = sum(
            p * q * (not oracle.is_right(RULES, [HAND, a[1], b[1]], bid, "liar"))
            for (a, p), (b, q) in cases
        )
        assert option.bid_true == pytest.approx(true, abs=1e-5)
        assert option.lose_die == pytest.approx(
            1 - safe[ni.to_action(option.move, RULES)], abs=0.015
        )


def test_a_move_that_the_model_thinks_impossible_leaves_a_belief():
    def never(view):
        return ni.Response(bid=view.quantity > 1, liar=1.0)

    player = ni.NI(principles=(never,), floor=0)
    memory, table, _ = bid_round(ni.Seat(RULES, player))
    np.testing.assert_allclose(belief.hand_chances(RULES, memory, table).sum(1), 1, rtol=1e-5)


def test_relative_power_by_hand():
    shares = relative_power(RULES, jnp.array([1, 2, 0, 3]), lambda x: x**2 + 1)
    np.testing.assert_allclose(shares, np.array([2, 5, 0, 10]) / 17)


@pytest.mark.parametrize("bound, size, coverage", [("normal", 1537, 0.95), ("literal", 769, 0.834)])
def test_the_sample_size_bound_has_its_coverage(bound, size, coverage):
    assert ni.sample_size(0.5, 5, 0.95, bound) == size
    for p in (0.1, 0.5, 0.7):
        n = ni.sample_size(p, 5, 0.95, bound)
        low, high = math.ceil(0.95 * p * n), math.floor(1.05 * p * n)
        covered = stats.binom.cdf(high, n, p) - stats.binom.cdf(low - 1, n, p)
        assert covered == pytest.approx(coverage, abs=0.012)


@pytest.mark.parametrize("cap, capped", [(8192, False), (256, True)])
@pytest.mark.slow
def test_rollouts_are_sized_by_the_bound_up_to_the_cap(cap, capped):
    found = evaluate(agent(error=5, max_rollouts=cap), RULES, *bid_round(ni.Seat(RULES, agent())))
    needed = ni.sample_size(float(found.value.max()), 5)
    assert found.capped == capped == (found.error > 5)
    assert found.rollouts == cap if capped else needed <= found.rollouts < needed + 256


@pytest.mark.slow
def test_a_custom_principle_sees_the_whole_ladder():
    rules = ni.Rules.preset("common", players=2, dice=2, faces=5)
    quantity = ni.bid_ladder(rules).quantity

    def from_view(view):
        return ni.Response(bid=view.fair.true / view.quantity, liar=view.fair.false)

    def from_ladder(view):
        return ni.Response(bid=view.fair.true / quantity, liar=view.fair.false)

    values = []
    for principle in (from_view, from_ladder):
        agent = ni.NI(principles=(principle,), rollouts=4)
        table, key = ni.observe(ni.init(rules, jax.random.key(0)), 0), jax.random.key(1)

        def value(table, key, agent=agent):
            belief = agent.start_round(rules, agent.start(rules), table)
            return agent.evaluate(rules, belief, table, key).value

        values.append(jax.jit(value)(table, key))
    np.testing.assert_allclose(*values, rtol=1e-5)


def test_the_table_with_the_wilds_off_has_the_same_history():
    def history(table):
        chances = jnp.ones((4, 3, 3)) / 3
        return jax.jit(view_of, static_argnums=0)(WILD_ENDS, table, chances, 1).history

    table = ni.observe(ni.init(WILD_ENDS, jax.random.key(0)), 0)
    without = wild_ends._with_wilds_off(WILD_ENDS, table)
    assert engine.wilds_off(WILD_ENDS, without)
    jax.tree.map(np.testing.assert_array_equal, history(without), history(table))
