"""An `Env` as the model of a search with mctx."""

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

    The usual discount of -1 is wrong for this game, as a player who takes a box moves again. Here
    it is 1 where the same player is to move, -1 where the other is, and 0 once the game is over.
    Lines that are drawn get the least logit. At the root, pass `~states.legal_action_mask` as
    mctx's `invalid_actions`.

    Args:
        env: Any environment. With opponents, the search is over the learner's own moves.
        evaluate: Takes mctx's `params` and the observations [B, ...]. Returns the logits [B, A]
            and the values [B], for the player who is to move.
    """

    def expand(
        params: Tree, key: Array, actions: Array, states: EnvState
    ) -> tuple[mctx.RecurrentFnOutput, EnvState]:
        rows, mover = jnp.arange(len(actions)), states.current_player
        after = jax.vmap(env.step)(states, actions, jax.random.split(key, len(actions)))
        logits, values = evaluate(params, after.observation)
        goes_on = ~(after.terminated | after.truncated)
        output = mctx.RecurrentFnOutput(
            reward=after.rewards[rows, 0 if env.opponents else mover],
            discount=goes_on * jnp.where(after.current_player == mover, 1.0, -1.0),
            prior_logits=jnp.where(after.legal_action_mask, logits, jnp.finfo(logits.dtype).min),
            value=jnp.where(goes_on, values, 0),
        )
        return output, after

    return expand
