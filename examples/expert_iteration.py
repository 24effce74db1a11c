"""Expert iteration for Liar's Dice: a network learns from a search that uses the same network.

The search is Naive Intelligence (NI). In each position, NI takes the network as its model of every
player, infers the hidden dice, and estimates the value Q of each move. The network's policy π is
then trained toward π′, the result of one step of mirror descent:

    π′ ∝ (π · exp(η Q))^(1 / (1 + η α))

η is the step size, and α is the entropy coefficient (Sokota et al., 2024). The target π′ uses the
values of all moves, and not only the best move. The search is compiled inside the training step.

    python examples/expert_iteration.py [MOVES]
    bluffbox dice_train --learner=examples.expert_iteration.ExIt --dice=1 --players=2 --moves=3e5
"""

import dataclasses
import itertools
import sys

import jax
import jax.numpy as jnp
import optax

import ni


@dataclasses.dataclass(frozen=True)
class Network(ni.PolicyAgent):
    """An MLP policy. An agent is a pytree, so `jax.grad` and optax work on it directly."""

    layers: list  # a weight matrix and a bias for each layer

    def log_policy(self, rules, observation):
        # Most inputs are 0, so scale the inputs up.
        units = 2 * ni.observation_tensor(rules, observation)
        for number, (matrix, bias) in enumerate(self.layers):
            units = (jax.nn.relu(units) if number else units) @ matrix + bias
        return jax.nn.log_softmax(jnp.where(observation.legal_action_mask, units, -1e9))

    def policy(self, rules, memory, observation):
        return jnp.exp(self.log_policy(rules, observation))


@dataclasses.dataclass(frozen=True)
class ExIt(ni.Learner):
    """The learner. Its state is the network, the optimiser's state and a batch of games."""

    games: int = 32  # the batch size. Each step makes one move in every game.
    width: int = 128
    learning_rate: float = 0.001  # Adam's initial rate, which decays linearly to zero
    step_size: float = 4.0  # η
    entropy: float = 0.02  # α. For scale, the values Q are between 0 and 1.
    # The probability of a random move. The network then also learns to respond to such moves.
    exploration: float = 0.1
    rollouts: int = 4
    candidates: int = 12  # how many raises the search evaluates
    total_moves: int = 300_000
    moves_per_chunk = 4096  # A command can stop or save a checkpoint between chunks of this size.

    @property
    def moves_per_step(self):
        return self.games

    @property
    def optimiser(self):
        steps = self.total_moves // self.games
        return optax.adam(optax.linear_schedule(self.learning_rate, 0, steps), b2=0.99)

    def init(self, env, key):
        sizes = *env.observation_shape, self.width, self.width, env.num_actions
        *keys, deal_key = jax.random.split(key, 4)
        # The last layer has small weights, so the initial policy is nearly uniform.
        stds = (2 / sizes[0]) ** 0.5, (2 / sizes[1]) ** 0.5, 0.01
        layers = [
            (std * jax.random.normal(key, shape), jnp.zeros(shape[1]))
            for key, std, shape in zip(keys, stds, itertools.pairwise(sizes), strict=True)
        ]
        games = jax.vmap(env.init)(jax.random.split(deal_key, self.games))
        return Network(layers), self.optimiser.init(Network(layers)), games

    def target(self, rules, network, observation, key):
        """Searches one position, and returns the improved policy π′ over the actions."""
        # `floor` is the probability that a player ignores NI's model. In self-play the model is
        # correct, so `floor` can be tiny.
        options = {"rollouts": self.rollouts, "candidates": self.candidates, "floor": 1e-4}
        # `principles` lists NI's opponent models. Given a tuple, NI adds no models of its own.
        expert = ni.NI(principles=(network,), **options)
        belief = ni.memory_at(rules, expert, observation)
        values = expert.evaluate(rules, belief, observation, key).value

        # A raise that was not searched has the value -inf. Give it the lowest searched value.
        worst = jnp.min(values, where=jnp.isfinite(values), initial=1)
        logits = network.log_policy(rules, observation) + self.step_size * jnp.maximum(
            values, worst
        )
        return jax.nn.softmax(logits / (1 + self.step_size * self.entropy))

    def step(self, env, state, key):
        (network, opt_state, games), rules = state, env.rules
        search_keys, move_keys, step_keys = jax.random.split(key, (3, self.games))
        obs = jax.vmap(ni.observe)(games.game, games.current_player)
        targets = jax.vmap(lambda *args: self.target(rules, network, *args))(obs, search_keys)

        def cross_entropy(network):
            log_probs = jax.vmap(lambda x: network.log_policy(rules, x))(obs)
            return -jnp.mean(jnp.sum(targets * log_probs, 1)), log_probs

        (loss, log_probs), gradient = jax.value_and_grad(cross_entropy, has_aux=True)(network)
        updates, opt_state = self.optimiser.update(gradient, opt_state)

        uniform = games.legal_action_mask / games.legal_action_mask.sum(1, keepdims=True)
        probs = (1 - self.exploration) * jnp.exp(log_probs) + self.exploration * uniform
        actions = jax.vmap(jax.random.categorical)(move_keys, jnp.log(probs))
        games = jax.vmap(env.step)(games, actions, step_keys)
        return (optax.apply_updates(network, updates), opt_state, games), {"loss": loss}

    def agent(self, env, state):
        return state[0]


if __name__ == "__main__":
    moves = int(float(sys.argv[1])) if sys.argv[1:] else 300_000
    env = ni.Env(ni.Rules.preset("openspiel", dice=1), auto_reset=True)
    learner, (init_key, key) = ExIt(total_moves=moves), jax.random.split(jax.random.key(0))
    keys = jax.random.split(key, moves // learner.games)
    state, _ = jax.lax.scan(
        lambda state, key: learner.step(env, state, key), learner.init(env, init_key), keys
    )
    exploitability = ni.tabulate(env.rules, learner.agent(env, state)).exploitability
    print(f"After {moves:,} moves at one die each, its exploitability is {exploitability:.3f}.")
