"""Gumbel AlphaZero (Danihelka et al., 2022) as a `qlearn.Learner`, with mctx for its search.

python examples/alphazero.py [GAMES]

Any command can name it too: bluffbox boxes_train --learner=examples.alphazero.AlphaZero --board=3x3
"""

import dataclasses
import itertools
import sys

import jax
import jax.numpy as jnp
import mctx
import optax

import qlearn
from experiments import boxes_train
from qlearn.interop.mctx import recurrent_fn

GAMES, MINIBATCHES = 64, 12


def network(weights, observation):
    """Returns the logit of each line, and the position's value to its mover."""
    x = 2 * observation - 1
    for matrix, bias in weights[:-1]:
        x = jax.nn.relu(x @ matrix + bias)
    x = 0.1 * x @ weights[-1][0] + weights[-1][1]
    return x[..., 1:], jnp.tanh(x[..., 0])


@dataclasses.dataclass(frozen=True)
class Trained(qlearn.Player):
    """Draws the line that its network likes best, with no search."""

    weights: list

    def act(self, state, key):
        seen = qlearn.observation_tensor(self.board, state, state.current_player)
        return jnp.where(state.legal_action_mask, network(self.weights, seen)[0], -jnp.inf).argmax()


@dataclasses.dataclass(frozen=True)
class AlphaZero(qlearn.Learner):
    """Each step plays 24 moves in each of its games, and fits the network to their searches."""

    simulations: int = 16
    width: int = 128
    rate: float = 0.003
    trace: float = 0.7
    total_moves: int = 1_000_000  # The command sets this.

    moves_per_step = 24 * GAMES

    @property
    def optimiser(self):
        updates = MINIBATCHES * self.total_moves / self.moves_per_step
        return optax.adam(optax.linear_schedule(self.rate, 0, updates))

    def init(self, env, key):
        *layer_keys, deal_key = jax.random.split(key, 4)
        sizes = *env.observation_shape, self.width, self.width, 1 + env.num_actions
        weights = [
            (jax.nn.initializers.he_normal()(key, shape), jnp.zeros(shape[1]))
            for key, shape in zip(layer_keys, itertools.pairwise(sizes), strict=True)
        ]
        games = jax.vmap(env.init)(jax.random.split(deal_key, GAMES))
        return weights, self.optimiser.init(weights), games

    def step(self, env, state, key):
        def learn(carried, minibatch):
            loss, gradient = jax.value_and_grad(self.loss)(carried[0], *minibatch)
            changes, moments = self.optimiser.update(gradient, carried[1])
            return (optax.apply_updates(carried[0], changes), moments), loss

        (weights, moments, games), (play_key, order_key) = state, jax.random.split(key)
        games, batch = self.collect(env, weights, games, play_key)
        order = jax.random.permutation(order_key, self.moves_per_step).reshape(MINIBATCHES, -1)
        batch = [jax.lax.collapse(x, 0, 2)[order] for x in batch]
        (weights, moments), losses = jax.lax.scan(learn, (weights, moments), batch)
        return (weights, moments, games), {"loss": losses.mean()}

    def agent(self, env, state):
        return Trained(env.board, state[0])

    def collect(self, env, weights, games, key):
        """Returns each position with the policy that its search found, and its λ-return."""
        expand = recurrent_fn(env, network)

        def move(games, key):
            search_key, step_key = jax.random.split(key)
            logits, value = network(weights, games.observation)
            root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=games)
            found = mctx.gumbel_muzero_policy(
                weights, search_key, root, expand, self.simulations, ~games.legal_action_mask
            )
            outcome, after = expand(weights, step_key, found.action, games)
            searched = found.search_tree.qvalues(jnp.zeros(GAMES, int))[
                jnp.arange(GAMES), found.action
            ]
            seen = games.observation, games.legal_action_mask, found.action_weights
            return after, (seen, (outcome.reward, outcome.discount, searched))

        def back(later, outcome):  # The discount's sign turns a value round when the turn passes.
            reward, discount, searched = outcome
            target = self.trace * (reward + discount * later) + (1 - self.trace) * searched
            return target, target

        keys = jax.random.split(key, self.moves_per_step // GAMES)
        games, (seen, outcomes) = jax.lax.scan(move, games, keys)
        _, targets = jax.lax.scan(
            back, network(weights, games.observation)[1], outcomes, reverse=True
        )
        return games, (*seen, targets)

    def loss(self, weights, observation, legal, wanted_policy, wanted_value):
        logits, value = network(weights, observation)
        surprise = optax.softmax_cross_entropy(jnp.where(legal, logits, -1e9), wanted_policy)
        return jnp.mean(surprise + (value - wanted_value) ** 2)


if __name__ == "__main__":
    games = int(sys.argv[1]) if sys.argv[1:] else 20_000
    config = boxes_train.Config(learner="alphazero.AlphaZero", board="2x2", games=games, judged=0)
    result = boxes_train.run(config).result
    print(f"Its move is optimal in {result['optimal_move_rate']:.1%} of the positions of 2x2.")
