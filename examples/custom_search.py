"""Your own search for Liar's Dice, built on the belief of Naive Intelligence (NI).

The belief is NI's posterior over the hidden hands. The search samples hands from the belief, and
plays the rest of the round with `ni.step`.

python examples/custom_search.py
"""

import jax
import jax.numpy as jnp

import ni

RULES, NETWORK = ni.Rules.preset(players=3, dice=3), ni.make_agent("selfplay")
BELIEVER = ni.NI(principles=NETWORK)
DEALS = 256


@jax.jit
def chances_to_keep_dice(observation, key):
    """Returns, for each action, the probability that the player loses no die in this round.

    After that action, the network plays for every seat.
    """
    memory = ni.memory_at(RULES, BELIEVER, observation)
    hands, belief = BELIEVER.hand_chances(RULES, memory, observation)

    def keeps_its_dice(action, key):
        hand_key, game_key, move_key = jax.random.split(key, 3)
        dealt = hands[jnp.arange(RULES.players), jax.random.categorical(hand_key, jnp.log(belief))]
        state = ni.step(RULES, ni.deal(RULES, observation, dealt, game_key), action)

        def move(state):
            obs = ni.observe(state, state.current_player)
            key = jax.random.fold_in(move_key, state.bid)
            return ni.step(RULES, state, NETWORK.act(RULES, (), obs, key))

        end = jax.lax.while_loop(lambda state: (state.round == 0) & ~state.terminated, move, state)
        return ~end.illegal & (end.dice[observation.seat] >= observation.dice[observation.seat])

    def mean(action):
        return jax.vmap(keeps_its_dice, (None, 0))(action, jax.random.split(key, DEALS)).mean()

    return jax.lax.map(mean, jnp.arange(RULES.num_actions))


if __name__ == "__main__":
    state = ni.init(RULES, jax.random.key(0))
    for move in ("2x4", "7x4"):
        state = ni.step(RULES, state, ni.to_action(ni.parse_move(move, RULES), RULES))
    kept = chances_to_keep_dice(ni.observe(state, 2), jax.random.key(1))
    best = ni.to_move(int(kept.argmax()), RULES)
    print(f"After 2x4 and 7x4, {best} is best: it loses no die with probability {kept.max():.0%}.")
