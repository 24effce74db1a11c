"""Trains a network to imitate a Liar's Dice bot (behaviour cloning), and uses it to beat that bot.

Naive Intelligence (NI) takes the clone as its opponent model. The baseline is Zero Intelligence
(ZI), which infers nothing from the bids.

python examples/clone_a_bot.py [GAMES]
"""

import dataclasses
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.stats import binomtest

import ni

RULES, BOT = ni.Rules.preset("common", players=2, dice=3), "gambler"


@dataclasses.dataclass(frozen=True)
class Clone(ni.PolicyAgent):
    weights: tuple

    def policy(self, rules, memory, observation):
        hidden, last = self.weights
        units = jax.nn.relu(ni.observation_tensor(rules, observation) @ hidden)
        return jax.nn.softmax(units @ last, where=observation.legal_action_mask)


def moves_of_the_bot(count):
    """Plays `count` games. Returns the bot's observation before each move, and its actions."""
    games = ni.play_games(RULES, [BOT, "random"], jax.random.key(0), np.arange(count), history=48)
    steps = ni.steps_of(RULES, games)
    by_bot = steps.valid & (steps.agent == 0)
    states = jax.tree.map(lambda x: x[by_bot], steps.state)
    return jax.vmap(ni.observe)(states, states.current_player), steps.action[by_bot]


@jax.jit
def fitted(observations, actions, key):
    """Returns the clone's weights, which minimise the negative log-likelihood of the `actions`."""

    def policy_loss(weights, rows):
        batch = jax.tree.map(lambda x: x[rows], observations)
        probs = jax.vmap(lambda obs: Clone(weights).policy(RULES, (), obs))(batch)
        return -jnp.log(probs[jnp.arange(len(rows)), actions[rows]] + 1e-6).mean()

    def learn(carry, rows):
        updates, opt_state = optimiser.update(jax.grad(policy_loss)(carry[0], rows), carry[1])
        return (optax.apply_updates(carry[0], updates), opt_state), None

    init_key, rows_key = jax.random.split(key)
    hidden = 0.3 * jax.random.normal(init_key, (*ni.Env(RULES).observation_shape, 128))
    weights = hidden, jnp.zeros((128, RULES.num_actions))
    optimiser = optax.adam(optax.linear_schedule(0.01, 0, 3000))
    batches = jax.random.randint(rows_key, (3000, 256), 0, len(actions))
    return jax.lax.scan(learn, (weights, optimiser.init(weights)), batches)[0][0]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    clone = Clone(fitted(*moves_of_the_bot(20_000), jax.random.key(1)))
    # In its rollouts, NI plays its own later moves as ZI would. It evaluates 16 candidate raises,
    # which is more than ZI would pick. With `pull=0`, its choice is not biased toward ZI's policy.
    informed = ni.NI(principles=(clone,), own_principle="zi", candidates=16, pull=0)
    for name, agent in ("ZI", "zi"), ("NI with the clone", informed):
        games = ni.play_games(RULES, [agent, BOT], jax.random.key(2), np.arange(count))
        wins = int(jnp.sum(games.state.winner == games.seats[:, 0]))
        low, high = binomtest(wins, count).proportion_ci(method="wilson")
        print(f"{name} wins {wins / count:.1%} ({low:.1%} to {high:.1%}) of {count:,} games.")
