import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from ni.game import engine, notation
from tests.oracles import dice as oracle
from tests.rules import HEADS_UP, PERUDO

KEY = jax.random.key(0)
RULES = PERUDO


def rollout(env, steps, games=None):
    """Returns the states [steps + 1] of a random player, and its actions."""

    def one(key):
        def move(state, key):
            low = -0.3 * jnp.arange(env.num_actions).at[-2:].set(8)
            action = jax.random.categorical(key, jnp.where(state.legal_action_mask, low, -jnp.inf))
            return env.step(state, action, jax.random.fold_in(key, 1)), (state, action)

        keys = jax.random.split(key, steps + 2)
        states, actions = jax.lax.scan(move, env.init(keys[0]), keys[1:])[1]
        return states.replace(ending=None), actions

    play = one if games is None else lambda key: jax.vmap(one)(jax.random.split(key, games))
    return jax.device_get(jax.jit(play)(KEY))


def at(states, index):
    return jax.tree.map(lambda x: x[index], states)


def plain_tensor(rules, plain, hand, bids, seat):
    seats, most, faces = (
        [(seat + n) % rules.players for n in range(rules.players)],
        max(rules.dice),
        range(1, rules.faces + 1),
    )
    quantity, bid_face = plain.bid or (0, 0)
    return [
        *(hand.count(face) / most for face in faces),
        *(oracle.count(rules, hand, face, plain.palifico) / most for face in faces),
        *(plain.dice[n] / most for n in seats),
        *(n == plain.player for n in seats),
        *(face == bid_face for face in faces),
        quantity / sum(plain.dice),
        plain.palifico,
        *((n, bid) in bids for n in seats for bid in oracle.all_bids(rules)),
    ]


@pytest.mark.parametrize("reward", ["game", "round"])
@pytest.mark.slow
def test_it_agrees_with_the_plain_rules_through_resets(reward):
    env = ni.Env(RULES, reward, auto_reset=True)
    (states, actions), moves, plain, openers = rollout(env, 400), oracle.moves(RULES), None, []
    for step in range(400):
        state, after = at(states, step), at(states, step + 1)
        if plain is None or plain.winner is not None:
            plain, bids = oracle.Game(RULES, int(state.current_player)), []
            openers.append(plain.opener)
            assert state.steps == 0 and (state.showdown.caller == -1) == (step == 0)
        hands, before, mover = (
            [notation.to_faces(h) for h in state.game.hands],
            plain.dice,
            plain.player,
        )
        assert state.current_player == mover
        assert {moves[a] for a in np.flatnonzero(state.legal_action_mask)} == set(plain.legal())
        np.testing.assert_allclose(
            state.observation, plain_tensor(RULES, plain, hands[mover], bids, mover), 1e-6
        )
        plain.play(move := moves[actions[step]], hands)
        bids = [] if isinstance(move, str) else [*bids, (mover, move)]
        over = plain.winner is not None
        wanted = np.divide(plain.dice, sum(plain.dice)) - np.divide(before, sum(before))
        if reward == "game":
            wanted = over * np.where(np.arange(3) == plain.winner, 1, -0.5)
        np.testing.assert_allclose(after.rewards, wanted, atol=1e-6)
        assert after.terminated == over and not after.truncated
        if isinstance(move, str) and not over:
            shown = after.showdown
            assert (shown.hands == state.game.hands).all() and (
                shown.bidders == state.game.bidders
            ).all()
            assert (shown.caller, shown.call) == (mover, actions[step])
    assert len(openers) > 10 and set(openers) == {0, 1, 2}
    assert (
        states.observation.dtype == np.float32
        and states.observation.shape[1:] == env.observation_shape
    )


@pytest.mark.slow
def test_an_observation_never_changes_with_hidden_dice():
    env = ni.Env(RULES, auto_reset=True)

    def seen(state, player, key):
        other = engine.roll(RULES, key, state.game.dice).at[player].set(state.game.hands[player])
        rerolled = state.replace(game=state.game._replace(hands=other, key=key))
        return (
            env.observe(state, player),
            env.observe(rerolled, player),
            env.observe(rerolled, (player + 1) % 3) != env.observe(state, (player + 1) % 3),
        )

    states, keys = rollout(env, 199)[0], jax.random.split(KEY, 200)
    for player in range(3):
        real, rerolled, neighbour = jax.vmap(seen, (0, None, 0))(states, player, keys)
        assert (real == rerolled).all() and neighbour.any()


@pytest.mark.slow
def test_a_finished_game_has_a_full_mask_and_stays_as_it_is():
    env = ni.Env(RULES, max_moves=2)
    first = env.init(KEY)
    forfeit = env.step(first, RULES.liar_action)
    assert (
        forfeit.terminated and forfeit.game.illegal and forfeit.rewards[first.current_player] == -1
    )
    cut = env.step(env.step(first, 0), 1)
    assert cut.truncated and not cut.terminated and not env.step(first, 0).truncated
    for ended in (forfeit, cut):
        later = env.step(ended, 5)
        assert later.legal_action_mask.all() and not later.rewards.any()
        assert (later.game.bid, later.steps, later.truncated) == (
            ended.game.bid,
            ended.steps,
            ended.truncated,
        )
    states, _ = rollout(ni.Env(RULES, auto_reset=True, max_moves=2), 6)
    assert states.truncated.tolist() == [0, 0, 1, 0, 1, 0, 1] and states.steps.max() == 1


@dataclasses.dataclass(frozen=True)
class Counting(ni.Agent):
    """Plays an illegal move unless it has heard every event once, from its own seat."""

    stride: int

    def start(self, rules):
        return {"rounds": 0, "showdowns": 0, "bid": -1, "seat": -1}

    def start_round(self, rules, memory, observation):
        return memory | {"rounds": memory["rounds"] + 1, "bid": -1, "seat": observation.seat}

    def observe(self, rules, memory, observation, action):
        return memory | {"bid": action}

    def showdown(self, rules, memory, observation, hands):
        return memory | {
            "showdowns": memory["showdowns"] + (hands[observation.seat] == observation.hand).all()
        }

    def act(self, rules, memory, observation, key):
        heard = (memory["rounds"] == memory["showdowns"] + 1) & (memory["bid"] == observation.bid)
        action = jnp.where(observation.bid < 2, observation.bid + self.stride, rules.liar_action)
        return jnp.where(heard & (memory["seat"] == observation.seat), action, -1)


@pytest.mark.parametrize("reward", ["game", "round"])
@pytest.mark.slow
def test_opponents_move_inside_the_step_and_the_learner_gets_its_own_reward(reward):
    rules = ni.Rules.preset("common", players=4, dice=2, faces=3)
    states, _ = rollout(
        ni.Env(rules, reward, opponents=[Counting(1), Counting(2), Counting(1)]), 40, 200
    )
    seat, rows, first, last = (
        states.current_player[:, 0],
        np.arange(200),
        at(states, np.s_[:, 0]),
        at(states, np.s_[:, -1]),
    )
    assert last.terminated.all() and not last.game.illegal.any() and states.rewards.shape[2] == 1
    assert (states.current_player == seat[:, None]).all() and np.bincount(seat).min() > 30
    assert ((states.game.current_player == seat[:, None]) | states.terminated).all()
    won = last.game.winner == seat
    assert (
        won.any()
        and (last.game.dice[rows, seat][~won] == 0).all()
        and not last.game.terminated.all()
    )
    wanted = np.where(won, 1, -1 / 3) if reward == "game" else won - 1 / 4  # its share at the deal
    np.testing.assert_allclose(states.rewards.sum((1, 2)), wanted, atol=1e-5)
    # Only the opponent two seats on opens with the second bid.
    openers = (first.game.opener - seat) % 4
    assert ((first.game.bidders[:, 0] < 0) == np.isin(openers, (0, 2))).all()


@pytest.mark.slow
def test_ni_is_an_opponent_and_beats_a_random_learner():
    env = ni.Env(HEADS_UP, auto_reset=True, opponents=["ni:principles=reader"])
    states, _ = rollout(env, 60, 8)
    assert states.terminated.sum() > 50 and states.rewards.sum() < -0.3 * states.terminated.sum()


@pytest.mark.slow
@pytest.mark.parametrize("auto_reset", [False, True])
@pytest.mark.parametrize("reward", ["game", "round"])
def test_a_table_of_equals_pays_nothing_on_average(reward, auto_reset):
    """With one die each, the learner is often out before its first turn."""
    rules = ni.Rules.preset(players=3, dice=1, faces=2)
    env, games = ni.Env(rules, reward, auto_reset, opponents=["random"] * 2), 20_000

    def one_game(key):
        def move(carry, key):
            state, (ended, paid, won) = carry[0], carry[1:]
            action_key, step_key = jax.random.split(key)
            logits = jnp.where(state.legal_action_mask, 0, -jnp.inf)
            state = env.step(state, jax.random.categorical(action_key, logits), step_key)
            counts = ended == auto_reset  # After a reset, the second game is the one to count.
            won += counts * state.terminated * (state.game.winner == state.current_player)
            return (state, ended + state.terminated, paid + counts * state.rewards[0], won), state

        first = env.init(key)
        (_, ended, paid, won), states = jax.lax.scan(
            move, (first, 0, 0.0, 0), jax.random.split(key, 16)
        )
        return ended > auto_reset, paid, won, first, states.illegal.any()

    keys = jax.random.split(jax.random.key(3), games)
    ended, paid, won, first, illegal = jax.jit(jax.vmap(one_game))(keys)
    assert ended.all() and not (illegal.any() or first.terminated.any() or first.rewards.any())
    assert first.legal_action_mask.any(1).all()
    assert abs(paid.mean()) < 3.5 * paid.std() / games**0.5
    assert auto_reset or won.mean() == pytest.approx(1 / 3, abs=0.012)


@pytest.mark.parametrize(
    "misuse, message",
    [
        (lambda: ni.Env(5), "ni.Rules"),
        (lambda: ni.Env(RULES, reward="box"), "game or round"),
        (lambda: ni.Env(RULES, opponents=["zi"]), "2 agents, not 1"),
        (lambda: ni.Env(RULES, max_moves=0), "max_moves"),
        (lambda: ni.Env(RULES, auto_reset=True).step(None, 0), "needs a key"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(ni.InputError, match=message):
        misuse()


def test_replace_keeps_the_opponents_and_the_limit():
    env = ni.Env(HEADS_UP, opponents=["zi"])
    by_round = dataclasses.replace(env, reward="round")
    assert list(by_round.opponents) == list(env.opponents) == [ni.make_agent("zi")]
    larger = ni.Rules.preset(players=2)
    assert dataclasses.replace(env, rules=larger).max_moves is None
    assert dataclasses.replace(ni.Env(larger, max_moves=9), reward="round").max_moves == 9

    def first_rewards(env):
        return dataclasses.replace(env, reward="round").init(KEY).rewards

    assert jax.eval_shape(first_rewards, env).shape == (1,)  # The environment is traced here.


@pytest.mark.slow
@pytest.mark.parametrize("opponents", [[], ["zi"]])
def test_a_reset_keeps_the_last_observation_and_showdown(opponents):
    plain = ni.Env(HEADS_UP, opponents=opponents, max_moves=2)
    resetting = dataclasses.replace(plain, auto_reset=True)
    old, new = plain.init(KEY), resetting.init(KEY)
    for step in range(2):
        action = HEADS_UP.liar_action if step else old.legal_action_mask.argmax()
        old, new = plain.step(old, action, KEY), resetting.step(new, action, KEY)
    assert new.truncated and new.steps == 0 and (new.observation != old.observation).any()
    assert new.showdown.caller >= 0 and (new.showdown.hands == old.showdown.hands).all()
    for env, state in ((resetting, new), (plain, old)):
        np.testing.assert_array_equal(env.final_observation(state), old.observation)


@pytest.mark.slow
def test_a_game_starts_from_a_position_whose_bids_the_opponents_have_heard():
    position, seat = ni.init(HEADS_UP, KEY, 1), ni.Seat(HEADS_UP, "ei", seat=1)
    seat.start_round([2, 2], notation.to_faces(position.hands[1]), opener=1)
    for move in ("1x2", "1x5", "2x3"):
        seat.observe(int(position.current_player), move)
        position = ni.step(HEADS_UP, position, ni.to_action(move, HEADS_UP))
    env = ni.Env(HEADS_UP, opponents=["ei"])
    states = jax.vmap(env.init, (0, None))(jax.random.split(KEY, 8), position)
    seen = ni.observation_tensor(HEADS_UP, ni.observe(position, 0))
    assert (states.observation == seen).all() and not states.current_player.any()
    np.testing.assert_allclose(states.memories[0][0, 0], seat._memory, atol=1e-6)
    later = jax.vmap(ni.step, (None, 0, None))(HEADS_UP, states.game, HEADS_UP.liar_action)
    assert len(np.unique(later.hands, axis=0)) > 1
    with pytest.raises(ni.InputError, match="position must be"):
        env.init(KEY, ni.init(PERUDO, KEY))


def test_an_environment_takes_a_presets_name_and_observes_for_the_mover():
    assert ni.Env("perudo").rules == ni.Rules.preset("perudo")
    env = ni.Env(RULES)
    state = env.init(jax.random.key(1))
    assert (env.observe(state) == state.observation).all()
    assert (env.observe(state) != env.observe(state, (state.current_player + 1) % 2)).any()
