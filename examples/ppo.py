"""PPO on `ni.Env`, in plain JAX and optax. It learns to beat ZI, and then enters a tournament.

python examples/ppo.py [UPDATES]
"""

import dataclasses
import itertools
import sys

import jax
import jax.numpy as jnp
import optax
from scipy.stats import binomtest

import ni

GAMES, STEPS, MINIBATCHES = 256, 16, 8
DISCOUNT, LAMBDA, CLIP, ENTROPY = 0.9, 0.7, 0.2, 0.01

rules = ni.Rules.preset("classic", players=2, dice=5)
env = ni.Env(rules, reward="round", auto_reset=True, opponents=["zi"])


def network(weights, observation, legal):
    """Returns the log-probability of each action, and the position's value."""
    x = 2 * observation
    for matrix, bias in weights[:-1]:
        x = jax.nn.relu(x @ matrix + bias)
    x = 0.1 * x @ weights[-1][0] + weights[-1][1]
    return jax.nn.log_softmax(jnp.where(legal, x[..., 1:], -1e9)), x[..., 0]


@dataclasses.dataclass(frozen=True)
class Trained(ni.PolicyAgent):
    weights: list

    def policy(self, rules, memory, observation):
        tensor = ni.observation_tensor(rules, observation)
        return jnp.exp(network(self.weights, tensor, observation.legal_action_mask)[0])


def collect(weights, states, key):
    """Plays STEPS moves in every game, and returns them with their advantages."""

    def move(states, key):
        keys = jax.random.split(key, GAMES + 1)
        seen = states.observation, states.legal_action_mask
        logs, value = network(weights, *seen)
        action = jax.random.categorical(keys[0], logs)
        states = jax.vmap(env.step)(states, action, keys[1:])
        reward, goes_on = 10 * states.rewards[:, 0], ~(states.terminated | states.truncated)
        return states, ((*seen, action, logs[jnp.arange(GAMES), action]), (value, reward, goes_on))

    def back(later, step):
        (next_value, advantage), (value, reward, goes_on) = later, step
        advantage = reward - value + DISCOUNT * goes_on * (next_value + LAMBDA * advantage)
        return (value, advantage), (advantage, value + advantage)

    states, (moves, outcomes) = jax.lax.scan(move, states, jax.random.split(key, STEPS))
    last = network(weights, states.observation, states.legal_action_mask)[1]
    _, targets = jax.lax.scan(back, (last, 0 * last), outcomes, reverse=True)
    return states, (*moves, *targets)


def loss(weights, observation, legal, action, old_log, advantage, wanted_value):
    logs, value = network(weights, observation, legal)
    ratio = jnp.exp(logs[jnp.arange(len(action)), action] - old_log)
    gain = jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage)
    entropy = -jnp.sum(jnp.exp(logs) * logs, -1)
    return jnp.mean(0.5 * (value - wanted_value) ** 2 - gain - ENTROPY * entropy)


def train(key, updates):
    optimiser = optax.adam(optax.linear_schedule(2e-3, 0, updates * MINIBATCHES))

    def learn(learner, minibatch):
        changes, moments = optimiser.update(jax.grad(loss)(learner[0], *minibatch), learner[1])
        return (optax.apply_updates(learner[0], changes), moments), None

    def update(carry, key):
        states, batch = collect(carry[0][0], carry[1], key)
        batch = [x.reshape(MINIBATCHES, -1, *x.shape[2:]) for x in batch]
        return (jax.lax.scan(learn, carry[0], batch)[0], states), None

    *layer_keys, deal_key, play_key = jax.random.split(key, 5)
    shapes = itertools.pairwise([*env.observation_shape, 128, 128, 1 + env.num_actions])
    weights = [
        (jax.nn.initializers.he_normal()(key, shape), jnp.zeros(shape[1]))
        for key, shape in zip(layer_keys, shapes, strict=True)
    ]
    start = (
        (weights, optimiser.init(weights)),
        jax.vmap(env.init)(jax.random.split(deal_key, GAMES)),
    )
    ((weights, _), _), _ = jax.lax.scan(update, start, jax.random.split(play_key, updates))
    return Trained(weights)


if __name__ == "__main__":
    agent = train(jax.random.key(0), int(sys.argv[1]) if sys.argv[1:] else 500)
    games = ni.play_games(rules, [agent, "zi"], jax.random.key(1), jnp.arange(2000))
    wins = int(jnp.sum(games.state.winner == games.seats[:, 0]))
    low, high = binomtest(wins, 2000).proportion_ci(method="wilson")
    print(f"PPO wins {wins / 2000:.1%} ({low:.1%} to {high:.1%}) of 2,000 games against ZI.")
