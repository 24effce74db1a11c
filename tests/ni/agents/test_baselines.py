import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import ni
from ni.equilibrium.full_tree.tree import hands as multisets
from ni.game import engine, notation
from tests.oracles import dice as oracle

RULES = ni.Rules.preset("perudo", dice=[2, 3, 2], faces=4)


def die_chance(face, palifico):
    return oracle.count(RULES, range(1, 5), face, palifico) / 4


def losses(dice, hand, bid, palifico, at_least):
    """The definition of ZI's and EI's losses, given P(k or more unseen dice match a face)."""

    def loss(move):
        quantity, face = bid if move in ("liar", "exact") else move
        needed, p = quantity - oracle.count(RULES, hand, face, palifico), die_chance(face, palifico)
        if move in ("liar", "exact"):
            true = at_least(needed, face)
            return true if move == "liar" else 1 - (true - at_least(needed + 1, face))
        called = oracle.phi((quantity - 0.5 - sum(dice) * p) / math.sqrt(sum(dice) * p * (1 - p)))
        return (1 - at_least(needed, face)) * called

    return {move: loss(move) for move in oracle.legal(RULES, dice, bid, palifico)}


def fair(dice, hand, palifico):
    return lambda k, face: stats.binom.sf(k - 1, sum(dice) - len(hand), die_chance(face, palifico))


def positions():
    """Yields seat 0's decisions after two bids, as (dice, hand, bids, palifico)."""
    random = np.random.default_rng(0)
    for palifico in [False, True] * 6:
        dice, bids = [2, 1, 2] if palifico else [2, 3, 2], [None]
        for _ in range(2):
            raises = [m for m in oracle.legal(RULES, dice, bids[-1], palifico) if m[0] in (1, 2, 3)]
            raises = [m for m in raises if bids[-1] or m[0] == 1]
            bids.append(raises[random.integers(len(raises))])
        yield dice, tuple(random.integers(1, 5, 2).tolist()), bids[1:], palifico


def seated(agent, dice, hand, bids, palifico):
    seat = ni.Seat(RULES, agent)
    seat.start_round(dice, hand, 1, palifico)
    for player, bid in enumerate(bids, 1):
        seat.observe(player, "{}x{}".format(*bid))
    memory, table, _ = seat.decision()
    return memory, np.asarray(seat.agent.policy(RULES, memory, table))


def test_zi_is_uniform_over_the_moves_of_least_loss():
    for dice, hand, bids, palifico in positions():
        wanted = losses(dice, hand, bids[-1], palifico, fair(dice, hand, palifico))
        best = [wanted.get(move, 2) < min(wanted.values()) + 1e-9 for move in oracle.moves(RULES)]
        _, policy = seated("zi", dice, hand, bids, palifico)
        np.testing.assert_allclose(policy, np.divide(best, sum(best)), atol=1e-6)


@pytest.mark.slow
def test_ei_has_the_softened_posterior_and_judges_by_the_z_score():
    for dice, hand, bids, palifico in positions():
        memory, policy = seated("ei", dice, hand, bids, palifico)
        beliefs = []
        for player, (faced, made) in enumerate(itertools.pairwise([None, *bids]), 1):
            rolls, likelihood = oracle.rolls(RULES, dice[player]), []
            for roll in rolls:
                loss = losses(dice, roll, faced, palifico, fair(dice, roll, palifico))
                weights = {move: math.exp(-value / 0.07) for move, value in loss.items()}
                likelihood.append(weights[made] / sum(weights.values()))
            belief = 0.85 * np.divide(likelihood, sum(likelihood)) + 0.15 / len(rolls)
            beliefs.append((rolls, belief))
            hands = multisets(ni.Rules(dice=(dice[player], 1), faces=4), 0)[0]
            for row, counts in enumerate(hands):
                same = [tuple(sorted(roll)) == notation.to_faces(counts) for roll in rolls]
                assert memory[player, row] == pytest.approx(belief[same].sum(), abs=1e-5)

        def at_least(k, face, beliefs=beliefs, palifico=palifico):
            mean = variance = 0
            for rolls, belief in beliefs:
                held = np.array([oracle.count(RULES, roll, face, palifico) for roll in rolls])
                mean, variance = (
                    mean + belief @ held,
                    variance + belief @ (held - belief @ held) ** 2,
                )
            return 1 - oracle.phi((k - 0.5 - mean) / math.sqrt(variance))

        wanted = losses(dice, hand, bids[-1], palifico, at_least)
        for action in np.flatnonzero(policy):
            assert wanted[oracle.moves(RULES)[action]] == pytest.approx(min(wanted.values()), 1e-3)


@pytest.mark.parametrize("bids", [[], [3], [0, 9], [20]])
@pytest.mark.parametrize("palifico", [False, True])
def test_random_is_uniform_over_the_legal_moves(bids, palifico):
    facts = 0, np.array([1, 1, 0, 0]), np.array([2, 2, 2]), 0, np.bool_(palifico)
    table = engine.opening_observation(RULES, *map(jnp.asarray, facts))
    for bid in bids:
        table = engine.after_bid(RULES, table, jnp.int32(bid))
    counts = np.bincount(random_actions(table), minlength=RULES.num_actions)
    assert ((counts > 0) == table.legal_action_mask).all()
    assert np.abs(counts[counts > 0] / counts[counts > 0].mean() - 1).max() < 0.15


@jax.jit
def random_actions(table):
    act = functools.partial(ni.make_agent("random").act, RULES, (), table)
    return jax.vmap(act)(jax.random.split(jax.random.key(0), 20_000))


@pytest.mark.slow
def test_a_generated_player_has_a_new_style_for_each_seed_game_and_seat():
    rules, styles = ni.Rules.preset(players=2, dice=1, faces=2), []  # There are two hands.
    for name, seed in (("generated", 0), ("generated", 1), ("generated:seed=1", 0)):
        games = ni.play_games(rules, [name, name], jax.random.key(seed), np.arange(20))
        styles += [memory.key for memory in games.memories]
    keys = jax.random.split(jax.random.key(2), 20)
    styles += [jax.vmap(ni.Env(rules, opponents=["generated"]).init)(keys).memories[0].key[:, 0]]
    for seed in range(3):
        seat = ni.Seat(rules, "generated", seed=seed)
        seat.start_round([1, 1], [1], 0)
        styles.append(seat.decision()[0].key[None])
    assert len(np.unique(np.concatenate(styles), axis=0)) == 7 * 20 + 3
