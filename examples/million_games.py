"""Plays a million random games of Dots and Boxes under one `vmap`."""

import jax
import jax.numpy as jnp

import qlearn

board = qlearn.Board(2, 2)
player = qlearn.make_player("random", board)


def play(key):
    def move(state, key):
        return qlearn.step(board, state, player.act(state, key)), None

    return jax.lax.scan(move, qlearn.init(board), jax.random.split(key, board.lines))[0].rewards[0]


rewards = jax.jit(jax.vmap(play))(jax.random.split(jax.random.key(0), 1_000_000))
print(f"The first player wins {jnp.mean(rewards > 0):.1%} and loses {jnp.mean(rewards < 0):.1%}.")
