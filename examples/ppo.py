"""PPO for Liar's Dice as an `ni.Learner`, in plain JAX and optax.

The script trains against Zero Intelligence (ZI), a baseline that infers nothing from the bids. It
then evaluates the trained agent in 2,000 games against ZI.

python examples/ppo.py [UPDATES]

A command can also load the learner by its import path:

bluffbox dice_train --learner=examples.ppo.PPO:clip=0.1 --opponents=zi
"""

import dataclasses
import itertools
import sys

import jax
import jax.numpy as jnp
import optax
from scipy.stats import binomtest

import ni
from experiments import dice_train

GAMES, STEPS, MINIBATCHES = 256, 16, 8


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


@dataclasses.dataclass(frozen=True)
class PPO(ni.Learner):
    """PPO against fixed opponents. For a self-play learner, see ni/learners/mmd.py."""

    rate: float = 0.002
    discount: float = 0.9
    trace: float = 0.7  # λ in generalised advantage estimation (GAE)
    clip: float = 0.2
    entropy: float = 0.01
    total_moves: int = 2_000_000  # `dice_train` sets this to the length of the run.

    moves_per_step = GAMES * STEPS

    @property
    def optimiser(self):
        updates = MINIBATCHES * self.total_moves / self.moves_per_step
        return optax.adam(optax.linear_schedule(self.rate, 0, updates))

    def init(self, env, key):
        if not env.opponents:
            raise ni.InputError("PPO needs fixed opponents; add, for example, --opponents=zi")
        *layer_keys, deal_key = jax.random.split(key, 4)
        shapes = itertools.pairwise([*env.observation_shape, 128, 128, 1 + env.num_actions])
        weights = [
            (jax.nn.initializers.he_normal()(key, shape), jnp.zeros(shape[1]))
            for key, shape in zip(layer_keys, shapes, strict=True)
        ]
        games = jax.vmap(env.init)(jax.random.split(deal_key, GAMES))
        return weights, self.optimiser.init(weights), games

    def step(self, env, state, key):
        def learn(carry, minibatch):
            loss, gradient = jax.value_and_grad(self.loss)(carry[0], *minibatch)
            updates, opt_state = self.optimiser.update(gradient, carry[1])
            return (optax.apply_updates(carry[0], updates), opt_state), loss

        weights, opt_state, games = state
        games, batch = self.collect(dataclasses.replace(env, reward="round"), weights, games, key)
        batch = [x.reshape(MINIBATCHES, -1, *x.shape[2:]) for x in batch]
        (weights, opt_state), losses = jax.lax.scan(learn, (weights, opt_state), batch)
        return (weights, opt_state, games), {"loss": losses.mean()}

    def agent(self, env, state):
        return Trained(state[0])

    def collect(self, env, weights, games, key):
        """Plays STEPS moves in every game. Returns the updated games, and a batch for `loss`.

        The batch holds the moves, their GAE advantages and their value targets.
        """

        def move(games, key):
            keys = jax.random.split(key, GAMES + 1)
            inputs = games.observation, games.legal_action_mask
            log_probs, value = network(weights, *inputs)
            action = jax.random.categorical(keys[0], log_probs)
            games = jax.vmap(env.step)(games, action, keys[1:])
            outcome = value, 10 * games.rewards[:, 0], ~(games.terminated | games.truncated)
            return games, ((*inputs, action, log_probs[jnp.arange(GAMES), action]), outcome)

        def gae(carry, outcome):
            (next_value, advantage), (value, reward, not_done) = carry, outcome
            future = self.discount * not_done * (next_value + self.trace * advantage)
            advantage = reward - value + future
            return (value, advantage), (advantage, value + advantage)

        games, (moves, outcomes) = jax.lax.scan(move, games, jax.random.split(key, STEPS))
        last_value = network(weights, games.observation, games.legal_action_mask)[1]
        _, targets = jax.lax.scan(gae, (last_value, 0 * last_value), outcomes, reverse=True)
        return games, (*moves, *targets)

    def loss(self, weights, observation, legal, action, old_log_prob, advantage, target_value):
        log_probs, value = network(weights, observation, legal)
        ratio = jnp.exp(log_probs[jnp.arange(len(action)), action] - old_log_prob)
        clipped = jnp.clip(ratio, 1 - self.clip, 1 + self.clip)
        surrogate = jnp.minimum(ratio * advantage, clipped * advantage)
        entropy = -jnp.sum(jnp.exp(log_probs) * log_probs, -1)
        return jnp.mean(0.5 * (value - target_value) ** 2 - surrogate - self.entropy * entropy)


if __name__ == "__main__":
    moves = PPO.moves_per_step * (int(sys.argv[1]) if sys.argv[1:] else 500)
    config = dice_train.Config(learner="ppo.PPO", rules="classic", opponents="zi", moves=moves)
    trained = dice_train.run(config).folder
    rules = ni.Rules.preset("classic", players=2)
    games = ni.play_games(rules, [trained, "zi"], jax.random.key(1), jnp.arange(2000))
    wins = int(jnp.sum(games.state.winner == games.seats[:, 0]))
    low, high = binomtest(wins, 2000).proportion_ci(method="wilson")
    print(f"PPO wins {wins / 2000:.1%} ({low:.1%} to {high:.1%}) of 2,000 games against ZI.")
