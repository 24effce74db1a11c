"""Your own TD target, exploration rule and opponent, for tabular Q-learning of Dots and Boxes.

bluffbox boxes_train --update=examples.custom_q_learning.wary
bluffbox boxes_train --exploration=examples.custom_q_learning.curious
bluffbox boxes_train --opponent=examples.custom_q_learning.grabber --games=2e4
"""

import jax
import jax.numpy as jnp

import qlearn


def wary(move):
    """A TD target that assumes that the next move is ε-greedy, with ε = 0.1."""
    average = jnp.sum(move.next_q * move.next_free) / jnp.maximum(move.next_free.sum(), 1)
    return move.reward + move.discount * move.sign * (0.9 * move.best_next + 0.1 * average)


def curious(situation):
    """An exploration rule that prefers a high Q, with a bonus for rarely visited lines."""
    return jnp.exp(situation.q + 20 / jnp.sqrt(1 + situation.visits))


def grabber(turn):
    """An opponent in plain Python. It completes a box if it can, and otherwise plays at random."""
    for box in turn.boxes:
        if len(missing := set(box) - set(turn.drawn)) == 1:
            return missing.pop()
    return turn.rng.choice(turn.legal)


if __name__ == "__main__":
    learner = qlearn.TableLearner(board="2x2", games=100_000, update=wary, exploration=curious)
    keys = jax.random.split(jax.random.key(0), 3)
    tables = jax.vmap(lambda key: learner.train(learner.init(), key))(keys)
    opponent, games = qlearn.PythonPlayer(learner.board, grabber), jnp.arange(200)
    for seed in range(len(keys)):
        player = learner.player(jax.tree.map(lambda x, seed=seed: x[seed], tables))
        ends, _ = qlearn.play_games(player, opponent, jax.random.key(1), games)
        print(f"Seed {seed} wins {jnp.sum(ends.rewards[games, games % 2] > 0)} of 200 games.")
