"""Tree search with mctx, guided by the network's Q-values.

Moves are chosen by PUCT (Rosin, 2011), in the form that AlphaZero uses (Silver et al., 2017). A
Q-network has no policy head, so the prior is a softmax of Q. The value of an unvisited move is the
network's Q.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from qlearn.game.board import Board
from qlearn.network.moves import Rewards, best_value, move

ILLEGAL_Q = -1e9
# The constants of PUCT. Both are measured in boxes.
C_PUCT = 1.5  # The weight c of the bonus for a move that has had few visits.
# The temperature of the prior. With a lower one, the search misses good moves to which the network
# gives a low Q.
PRIOR_TEMPERATURE = 2.0

QFunction = Callable[[Array, Array], Array]  # the free lines [L] and the lead -> Q [L]


class Node(NamedTuple):
    """A position in the search tree.

    Attributes:
        free: [L] The free lines.
        lead: [] The mover's boxes, minus the other player's.
        q: [L] The network's Q. Drawn lines have the value ILLEGAL_Q, because mctx masks illegal
            moves only at the root.
    """

    free: Array
    lead: Array
    q: Array


def search(
    board: Board, rewards: Rewards, q_of: QFunction, position: tuple[Array, Array], simulations: int
) -> Array:
    """Runs the search, and returns the most visited line, counted from 0. It is deterministic.

    Args:
        board: The board.
        rewards: The rewards that `q_of` was trained with.
        q_of: The network.
        position: The free lines [L] and the mover's lead.
        simulations: The number of nodes to add to the tree.
    """
    node = _evaluated_node(q_of, *position)
    root = mctx.RootFnOutput(
        prior_logits=node.q / PRIOR_TEMPERATURE, value=best_value(node.q, node.free), embedding=node
    )
    step = jax.vmap(functools.partial(expand, board, rewards, q_of))
    tree = mctx.search(
        params=(),
        rng_key=jax.random.key(0),
        root=jax.tree.map(lambda x: x[None], root),
        recurrent_fn=lambda params, key, line, node: step(node, line),
        root_action_selection_fn=_select,
        interior_action_selection_fn=_select,
        num_simulations=simulations,
    )
    summary = tree.summary()
    visits = summary.visit_counts[0]
    return jnp.argmax(jnp.where(visits == visits.max(), summary.qvalues[0], -jnp.inf)).astype("i4")


def expand(
    board: Board, rewards: Rewards, q_of: QFunction, node: Node, line: Array
) -> tuple[mctx.RecurrentFnOutput, Node]:
    """Plays `line`, and evaluates the new position. The discount is -1 if the turn passes."""
    free, lead, reward, sign = move(board, rewards, node.free, node.lead, line)
    child = _evaluated_node(q_of, free, lead)
    output = mctx.RecurrentFnOutput(
        reward=reward,
        discount=sign,
        prior_logits=child.q / PRIOR_TEMPERATURE,
        value=best_value(child.q, free),
    )
    return output, child


def _evaluated_node(q_of: QFunction, free: Array, lead: Array) -> Node:
    return Node(free, lead, jnp.where(free, q_of(free, lead), ILLEGAL_Q))


def _select(key: Array, tree: mctx.Tree, node: Array, depth: Array | None = None) -> Array:
    """Returns argmax Q(a) + c · prior(a) · √N / (1 + N(a)), where N counts visits."""
    visits = tree.children_visits[node]
    q = jnp.where(visits > 0, tree.qvalues(node), tree.embeddings.q[node])
    prior = jax.nn.softmax(tree.children_prior_logits[node])
    bonus = C_PUCT * prior * jnp.sqrt(tree.node_visits[node]) / (1 + visits)
    return jnp.argmax(q + bonus).astype(jnp.int32)
