"""Gumbel AlphaZero (Danihelka et al., 2022) for Dots and Boxes, as a `qlearn.Learner` on mctx.

python examples/alphazero.py [GAMES]

A command can also load the learner by its import path:

bluffbox boxes_train --learner=examples.alphazero.AlphaZero --board=3x3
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
    """Returns the logit of each line, and the position's value for the player to move.

    The value is a margin: the boxes that this player will still win, minus the opponent's.
    """
    x = 2 * observation - 1
    for matrix, bias in weights[:-1]:
        x = jax.nn.relu(x @ matrix + bias)
    x = 0.1 * x @ weights[-1][0] + weights[-1][1]
    return x[..., 1:], x[..., 0]


@dataclasses.dataclass(frozen=True)
class Trained(qlearn.Player):
    """The trained player. It draws the legal line with the highest logit, and does not search."""

    weights: list

    def act(self, state, key):
        obs = qlearn.observation_tensor(self.board, state, state.current_player)
        return jnp.where(state.legal_action_mask, network(self.weights, obs)[0], -jnp.inf).argmax()


@dataclasses.dataclass(frozen=True)
class AlphaZero(qlearn.Learner):
    """Each step plays 24 moves in each game, and then fits the network to the search results."""

    simulations: int = 16
    width: int = 128
    rate: float = 0.003
    trace: float = 0.7  # λ in the λ-return
    # The probability of a random move. Without random moves, self-play repeats the same game.
    wander: float = 0.3
    total_moves: int = 1_000_000  # `boxes_train` sets this to the length of the run.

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
        def learn(carry, minibatch):
            loss, gradient = jax.value_and_grad(self.loss)(carry[0], *minibatch)
            updates, opt_state = self.optimiser.update(gradient, carry[1])
            return (optax.apply_updates(carry[0], updates), opt_state), loss

        (weights, opt_state, games), (play_key, order_key) = state, jax.random.split(key)
        games, batch = self.collect(env, weights, games, play_key)
        order = jax.random.permutation(order_key, self.moves_per_step).reshape(MINIBATCHES, -1)
        batch = [jax.lax.collapse(x, 0, 2)[order] for x in batch]
        (weights, opt_state), losses = jax.lax.scan(learn, (weights, opt_state), batch)
        return (weights, opt_state, games), {"loss": losses.mean()}

    def agent(self, env, state):
        return Trained(env.board, state[0])

    def collect(self, env, weights, games, key):
        """Plays with search. Returns the updated games, and a batch of training data.

        For each position, the batch holds the observation, the legal moves, the policy that the
        search found, and the λ-return.
        """
        expand = recurrent_fn(dataclasses.replace(env, reward="box"), network)

        def move(games, key):
            keys, legal = jax.random.split(key, 4), games.legal_action_mask
            logits, value = network(weights, games.observation)
            root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=games)
            output = mctx.gumbel_muzero_policy(
                weights, keys[0], root, expand, self.simulations, ~legal
            )
            search_value = output.search_tree.summary().qvalues[jnp.arange(GAMES), output.action]
            explore = jax.random.bernoulli(keys[1], self.wander, (GAMES,))
            line = jnp.where(
                explore, jax.random.categorical(keys[2], jnp.log(legal)), output.action
            )
            step, after = expand(weights, keys[3], line, games)
            outcome = step.reward, step.discount, search_value, self.trace * ~explore
            return after, ((games.observation, legal, output.action_weights), outcome)

        # Computes the λ-return backward in time. The discount is -1 when the turn passes, which
        # converts the opponent's value into the mover's.
        def lambda_return(next_return, outcome):
            reward, discount, search_value, trace = outcome
            target = trace * (reward + discount * next_return) + (1 - trace) * search_value
            return target, target

        keys = jax.random.split(key, self.moves_per_step // GAMES)
        games, (positions, outcomes) = jax.lax.scan(move, games, keys)
        _, targets = jax.lax.scan(
            lambda_return, network(weights, games.observation)[1], outcomes, reverse=True
        )
        return games, (*positions, targets)

    def loss(self, weights, observation, legal, target_policy, target_value):
        logits, value = network(weights, observation)
        policy_loss = optax.softmax_cross_entropy(jnp.where(legal, logits, -1e9), target_policy)
        return jnp.mean(policy_loss + (value - target_value) ** 2)


if __name__ == "__main__":
    games = int(sys.argv[1]) if sys.argv[1:] else 20_000
    config = boxes_train.Config(learner="alphazero.AlphaZero", board="2x2", games=games, judged=0)
    result = boxes_train.run(config).result
    print(f"Its move is optimal in {result['optimal_move_rate']:.1%} of the positions of 2x2.")
