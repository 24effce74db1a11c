"""Tabular Q-learning of Dots and Boxes by self-play, in one file to copy and edit.

Both players share one Q-table. It has a row for each position (a set of drawn lines), and a column
for each action (a line to draw). `qlearn.TableLearner` is a faster implementation of this method.

    python examples/q_learning.py [GAMES]
    bluffbox boxes_train --learner=examples.q_learning.QLearning:discount=0.9 --games=1e6
    bluffbox boxes_play --player=RUN

Shapes: L lines, and 2^L positions.
"""

import dataclasses
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp

import qlearn

BATCH = 64  # the number of games that are played in parallel between updates of the table
# The fraction of the run at which each phase of exploration ends. The last phase is greedy.
RANDOM_UNTIL, LEAST_VISITED_UNTIL, MITCHELL_UNTIL = 0.1, 0.5, 0.8


class Table(NamedTuple):
    q: jax.Array  # [2^L, L]
    visits: jax.Array  # [2^L, L]
    moves: jax.Array  # [] the number of moves that the table has learned from


class Move(NamedTuple):
    """One transition. A game's memory is the sequence of its transitions."""

    state: jax.Array
    action: jax.Array
    reward: jax.Array  # to the player who moved
    next_state: jax.Array
    next_free: jax.Array  # [L] the legal actions in `next_state`
    moves_again: jax.Array  # whether the move completed a box, which earns another move


@dataclasses.dataclass(frozen=True)
class Greedy(qlearn.Learned):
    """The trained player. Its base class, `Learned`, draws the free line with the highest value."""

    q: jax.Array

    def values(self, drawn):
        return self.q[drawn[0]]  # The row index is a bit mask of the drawn lines.


@dataclasses.dataclass(frozen=True)
class QLearning(qlearn.Learner):
    learning_rate: float = 0.2
    discount: float = 0.8
    box_reward: float = 1.0
    win_reward: float = 2.0  # A loss gives -win_reward, and a tie gives 0.
    total_moves: int = 12_000_000  # A command sets this to the length of its run.
    moves_per_step: int = BATCH * 12

    def for_run(self, board, games):
        """Sets `moves_per_step` for a command's `--board`, so that the command can count games."""
        return dataclasses.replace(self, moves_per_step=BATCH * board.lines)

    # 1. The table starts at zero.

    def init(self, env, key):
        if env.board.lines > 17 or env.opponents:
            raise qlearn.InputError("this example supports only self-play, on boards up to 2x3")
        shape = 2**env.board.lines, env.board.lines
        return Table(jnp.zeros(shape), jnp.zeros(shape, int), jnp.float32(0))

    # 2. Choosing a move. The learner explores at first, and later exploits what it has learned.

    def choose(self, table, game, key):
        """Samples a free line. Each phase of exploration defines its own logits [L]."""
        q, visits = table.q[game.drawn[0]], table.visits[game.drawn[0]]
        free, progress = game.legal_action_mask, table.moves / self.total_moves

        def greedy_logits(scores):
            return jnp.where(scores == jnp.max(jnp.where(free, scores, -jnp.inf)), 0, -jnp.inf)

        # Mitchell's rule is Boltzmann exploration. Its base k grows from 1 to 100 during its phase.
        k = 100 ** ((progress - LEAST_VISITED_UNTIL) / (MITCHELL_UNTIL - LEAST_VISITED_UNTIL))
        logits = jnp.select(
            [progress < RANDOM_UNTIL, progress < LEAST_VISITED_UNTIL, progress < MITCHELL_UNTIL],
            [
                jnp.zeros_like(q),  # uniformly at random
                greedy_logits(-visits),  # the least visited line
                q * jnp.log(k),  # Mitchell's rule: P(a) ∝ k^Q(s, a)
            ],
            greedy_logits(q),
        )
        return jax.random.categorical(key, jnp.where(free, logits, -jnp.inf))

    # 3. Playing one game of self-play, and recording every move.

    def play(self, board, table, key):
        """Returns the game's memory: a `Move` whose fields have a leading axis of L moves."""

        def move(game, key):
            player, action = game.current_player, self.choose(table, game, key)
            after = qlearn.step(board, game, action)
            boxes = after.scores[player] - game.scores[player]
            result = after.rewards[player]  # 1 for a win and -1 for a loss, at the last move
            return after, Move(
                state=game.drawn[0],
                action=action,
                reward=self.box_reward * boxes + self.win_reward * result,
                next_state=after.drawn[0],
                next_free=after.legal_action_mask,
                moves_again=boxes > 0,
            )

        return jax.lax.scan(move, qlearn.init(board), jax.random.split(key, board.lines))[1]

    # 4. The update: Q(s, a) ← (1 - LR) · Q(s, a) + LR · (r ± DR · max Q(s′, ·)).
    # LR is the learning rate, and DR is the discount.

    def update(self, q, move):
        """Returns `q` after the update for one move.

        If the turn passes, max Q(s′, ·) is the opponent's value, so the target subtracts it. The
        textbook update always adds it, and fails to learn this game. The minus sign also propagates
        the winner's reward to the loser as a penalty, so both players can share one memory.
        """
        best = jnp.max(jnp.where(move.next_free, q[move.next_state], -jnp.inf))
        best = jnp.where(move.next_free.any(), best, 0)
        target = move.reward + self.discount * jnp.where(move.moves_again, best, -best)
        old = q[move.state, move.action]
        new = (1 - self.learning_rate) * old + self.learning_rate * target
        return q.at[move.state, move.action].set(new)

    # 5. The loop: play a batch of games, and then update on each game's moves in reverse order.

    def step(self, env, table, key):
        keys = jax.random.split(key, BATCH)
        games = jax.vmap(lambda key: self.play(env.board, table, key))(keys)  # [BATCH, L]
        moves = jax.tree.map(jnp.concatenate, games)  # [BATCH · L]
        q, _ = jax.lax.scan(
            lambda q, move: (self.update(q, move), None), table.q, moves, reverse=True
        )
        visits = table.visits.at[moves.state, moves.action].add(1)
        return Table(q, visits, table.moves + len(moves.state)), {}

    def agent(self, env, table):
        return Greedy(env.board, table.q)


if __name__ == "__main__":
    games = int(float(sys.argv[1])) if sys.argv[1:] else 1_000_000
    env, key = qlearn.Env("2x2"), jax.random.key(0)
    learner, keys = QLearning(total_moves=12 * games), jax.random.split(key, games // BATCH)
    table, _ = jax.lax.scan(
        lambda table, key: learner.step(env, table, key), learner.init(env, key), keys
    )

    perfect = qlearn.make_player("perfect", env.board)
    ends, _ = qlearn.play_games(learner.agent(env, table), perfect, key, jnp.arange(200))
    # The trained player moves first in the even-numbered games.
    margins = ends.scores[:, 0] - ends.scores[:, 1]
    print(
        f"Against a perfect player, its worst margin is {margins[::2].min():+} moving first and "
        f"{-margins[1::2].max():+} moving second. The best possible are +2 and -2."
    )
