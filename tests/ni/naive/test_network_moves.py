"""A network's fast form in NI's search, against the network's own `policy`."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from ni.search import branches, moves
from ni.selfplay.agent import shipped

PERUDO = ni.Rules.preset("perudo", dice=[2, 2, 1, 2], faces=3)
HOUSE = {"wild_ends": True, "wild_bids": False, "palifico_switch": True, "calza_after_loss": True}


def positions(rules, key):
    """Returns the states [T] of one game of small raises, with the move made in each."""

    def move(state, key):
        legal = state.legal_action_mask
        weights = legal * jnp.where(
            jnp.arange(len(legal)) < rules.num_bids, 0.9 ** legal.cumsum(), 0.2
        )
        action = jax.random.choice(key, len(legal), p=weights)
        return ni.step(rules, state, action), (state, action)

    return jax.lax.scan(move, ni.init(rules, key), jax.random.split(key, 60))[1]


@pytest.mark.parametrize(
    "rules, greedy",
    [
        (dataclasses.replace(PERUDO, **HOUSE), False),
        (ni.Rules.preset(players=4, dice=8, faces=2, wild="highest"), True),  # Two words of bits.
    ],
    ids=["house rules", "32 dice"],
)
@pytest.mark.slow
def test_the_fast_form_gives_the_networks_policy_after_every_raise(rules, greedy):
    network = dataclasses.replace(shipped(), greedy=greedy)

    def both(state, action):
        after = ni.step(rules, state, action)
        before, seen = (ni.observe(one, after.current_player) for one in (state, after))
        raised = branches.after_bids(
            rules, branches.of(rules, before), before.current_player, action[None]
        )
        root = before._replace(current_player=seen.seat, bidder=seen.bidder)
        fast = moves.evaluator(rules, network, root, raised, seen.hand[:, None])(network)
        spread = jnp.zeros(rules.num_actions).at[fast.actions[:, 0]].add(fast.chances[:, 0])
        rebuilt = branches.observation(rules, root, jax.tree.map(lambda x: x[..., 0], raised))
        return spread, network.policy(rules, (), seen), rebuilt, seen

    def game(key):
        states, actions = positions(rules, key)
        return (actions < rules.num_bids) & ~states.terminated, jax.vmap(both)(states, actions)

    is_raise, found = jax.jit(jax.vmap(game))(jax.random.split(jax.random.key(0), 20))
    fast, wanted, rebuilt, seen = jax.tree.map(lambda x: np.asarray(x)[is_raise], found)
    assert len(fast) > 200 and (seen.palifico.any() if rules.palifico else seen.bid.max() > 50)
    np.testing.assert_allclose(fast, wanted, atol=1e-4)
    jax.tree.map(np.testing.assert_array_equal, rebuilt, seen)
