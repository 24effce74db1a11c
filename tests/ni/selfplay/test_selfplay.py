import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import ni
from ni.learners import actor_critic as learner
from ni.selfplay import agent, features, network
from tests.oracles import dice as oracle
from tests.rules import ONE_DIE, UNEVEN

KEY = jax.random.key(0)


def test_the_groups_go_round_the_players_who_have_dice():
    def groups(dice, seat):
        return [np.flatnonzero(row).tolist() for row in features.groups(jnp.array(dice), seat)]

    assert groups([2, 0, 1, 3, 1, 2], 4) == [[4], [5], [3], [0, 2]]
    assert groups([0, 2, 0, 1], 3) == [[3], [1], [], []]


def test_the_inputs_leave_an_observation_of_numpy_arrays_as_it_was():
    seen = jax.tree.map(np.array, ni.observe(ni.init(UNEVEN, KEY), 0))
    seen = seen._replace(hand=np.array([1, 0, 2, 0], np.int32))  # One die is wild.
    jax.eval_shape(lambda: features.inputs(UNEVEN, seen))
    assert seen.hand.tolist() == [1, 0, 2, 0]


@pytest.mark.slow
def test_the_candidates_are_the_legal_raises_with_their_true_chances():
    rules = UNEVEN
    moves, hand = oracle.moves(rules), (1, 3, 3)
    seat = ni.Seat(rules, "selfplay")
    seat.start_round([3, 2, 2], hand, 1)
    seat.observe(1, "2x3")
    seat.observe(2, "3x2")
    observation = seat.decision()[1]
    seen, legal = features.inputs(rules, observation), oracle.legal(rules, [3, 2, 2], (3, 2))
    for face in range(4):
        own = np.s_[5 * face : 5 * face + 5]
        bids = [moves[action] for action in seen.actions[own][seen.legal[own]]]
        assert bids == sorted(bid for bid in legal if bid[1] == face + 1)[:5]
        p, held = (
            oracle.count(rules, range(1, 5), face + 1) / 4,
            oracle.count(rules, hand, face + 1),
        )
        wanted = [stats.binom.sf(quantity - held - 1, 4, p) for quantity, _ in bids]
        np.testing.assert_allclose(seen.by_face[face, : len(bids)], wanted, atol=1e-6)
    policy = seat.agent.policy(rules, (), observation)
    assert policy.sum() == pytest.approx(1) and not policy[~observation.legal_action_mask].any()


@pytest.mark.slow
def test_the_returns_follow_their_recursion(monkeypatch):
    monkeypatch.setattr(learner, "UNROLL_LENGTH", 40)
    env = ni.Env(ONE_DIE, "round", True)
    networks = learner.Networks(network.init(KEY, 4), network.init(KEY, 4, critic=True))
    games = learner._without_observation(jax.vmap(env.init)(learner._key_data(KEY[None])))
    _, samples, _ = jax.device_get(
        jax.jit(learner._collect)(env, networks, games, KEY, jnp.arange(1))
    )
    calls, start = np.flatnonzero(samples.move == 15), 0
    chances = np.exp(jax.vmap(network.log_policy, (None, 0))(networks.policy, samples.inputs))
    critic = jax.vmap(network.values, (None, 0, 0))(
        networks.critic, samples.inputs, samples.privileged
    )
    for call in calls:  # The caller gets what the call pays, and the two players take turns.
        wanted = samples.call_rewards[call, 0] * np.array([1, -1])
        assert abs(wanted[0]) == 1
        for turn in range(call, start - 1, -1):
            np.testing.assert_allclose(samples.returns[turn, :2], wanted, atol=1e-4)
            raising, liar = np.asarray(critic[turn, :2]), chances[turn, 15]
            value = (1 - liar) * raising + liar * samples.call_rewards[turn, 0] * np.array([1, -1])
            wanted = (value + learner.LAMBDA * (turn < call) * (wanted - raising))[::-1]
        start = call + 1
    assert len(calls) > 5


@pytest.mark.slow
def test_the_policy_never_sees_hidden_dice_and_the_critic_does():
    rules = UNEVEN
    state = ni.init(rules, KEY)
    other = state._replace(hands=np.vstack([state.hands[:1], np.roll(state.hands[1:], 1, 1)]))
    seen = [features.inputs(rules, ni.observe(one, 0)) for one in (state, other)]
    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, *seen)))
    assert (
        features.privileged_inputs(rules, state, seen[0])
        != features.privileged_inputs(rules, other, seen[0])
    ).any()


@pytest.mark.slow
def test_an_agent_round_trips_and_damage_is_reported(tmp_path):
    shipped = agent.load()
    shipped.save(tmp_path / "agent.npz")
    assert (ni.make_agent(tmp_path).weights["mix"] == shipped.weights["mix"]).all()
    np.savez(tmp_path / "agent.npz", **dict(np.load(tmp_path / "agent.npz")) | {"mix": np.zeros(3)})
    with pytest.raises(ni.InputError, match=r"agent\.npz is damaged"):
        ni.make_agent(str(tmp_path))
