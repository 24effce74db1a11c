"""Tree search with mctx, guided by the network's Q-values."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from qlearn.core.board import Board
from qlearn.network.moves import Rewards, best_value, move

EXPLORATION = 1.5  # in boxes
PRIOR_TEMPERATURE = 2.0  # in boxes. A sharper prior misses the moves that the network misjudges.
ILLEGAL = -1e9

QFunction = Callable[[Array, Array], Array]  # the free lines [L] and the lead -> Q [L]
Node = tuple[Array, Array]  # the same two


def expand(
    board: Board, rewards: Rewards, q_of: QFunction, node: Node, line: Array
) -> tuple[mctx.RecurrentFnOutput, Node]:
    """Plays `line`, and values the new position.

    mctx masks illegal moves only at the root, so the logits, which here are Q, mask them too.
    """
    free, lead, reward, sign = move(board, rewards, *node, line)
    q = q_of(free, lead)
    output = mctx.RecurrentFnOutput(
        reward=reward,
        discount=sign,
        prior_logits=jnp.where(free, q, ILLEGAL),
        value=best_value(q, free),
    )
    return output, (free, lead)


def search(board: Board, rewards: Rewards, q_of: QFunction, node: Node, simulations: int) -> Array:
    """Returns the most visited line after `simulations` expansions. It draws no random number."""
    free, q = node[0], q_of(*node)
    root = mctx.RootFnOutput(
        prior_logits=jnp.where(free, q, ILLEGAL), value=best_value(q, free), embedding=node
    )
    step = jax.vmap(lambda line, node: expand(board, rewards, q_of, node, line))
    tree = mctx.search(
        params=(),
        rng_key=jax.random.key(0),
        root=jax.tree.map(lambda x: x[None], root),
        recurrent_fn=lambda params, key, line, node: step(line, node),
        root_action_selection_fn=_select,
        interior_action_selection_fn=_select,
        num_simulations=simulations,
    )
    summary = tree.summary()
    visits = summary.visit_counts[0]
    return jnp.argmax(jnp.where(visits == visits.max(), summary.qvalues[0], -jnp.inf)).astype("i4")


def _select(key: Array, tree: mctx.Tree, node: Array, depth: Array | None = None) -> Array:
    """PUCT, in which a move that has not been tried is worth what the network says."""
    visits, q = tree.children_visits[node], tree.children_prior_logits[node]
    prior = jax.nn.softmax(q / PRIOR_TEMPERATURE)
    bonus = EXPLORATION * prior * jnp.sqrt(tree.node_visits[node]) / (1 + visits)
    return jnp.argmax(jnp.where(visits > 0, tree.qvalues(node), q) + bonus).astype(jnp.int32)
