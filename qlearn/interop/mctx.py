"""Lets mctx use an `Env` as the model in its tree search."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from bluffbox_common.pytrees import Tree
from qlearn.play.env import Env, EnvState

Evaluate = Callable[[Tree, Array], tuple[Array, Array]]


def recurrent_fn(env: Env, evaluate: Evaluate) -> mctx.RecurrentFn:
    """Returns mctx's `recurrent_fn`, whose embedding is a batch of `EnvState`s.

    The usual two-player discount of -1 is wrong for this game, because a player who takes a box
    moves again. Here the discount is 1 if the same player moves next, -1 if the other player does,
    and 0 once the game is over. Drawn lines get the lowest possible logit. At the root, pass
    `~states.legal_action_mask` as mctx's `invalid_actions`.

    Args:
        env: Any environment. If it has opponents, the search covers only the learner's moves.
        evaluate: A function of mctx's `params` and the observations [B, ...]. It returns the logits
            [B, A] and the values [B], for the player to move.
    """

    def expand(
        params: Tree, key: Array, actions: Array, states: EnvState
    ) -> tuple[mctx.RecurrentFnOutput, EnvState]:
        rows, mover = jnp.arange(len(actions)), states.current_player
        next_states = jax.vmap(env.step)(states, actions, jax.random.split(key, len(actions)))
        logits, values = evaluate(params, next_states.observation)
        continues = ~(next_states.terminated | next_states.truncated)
        output = mctx.RecurrentFnOutput(
            reward=next_states.rewards[rows, 0 if env.opponents else mover],
            discount=continues * jnp.where(next_states.current_player == mover, 1.0, -1.0),
            prior_logits=jnp.where(
                next_states.legal_action_mask, logits, jnp.finfo(logits.dtype).min
            ),
            value=jnp.where(continues, values, 0),
        )
        return output, next_states

    return expand
