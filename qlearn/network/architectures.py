"""Creates and validates the two kinds of Q-network: the graph network and the perceptron."""

from typing import Any

import jax
from jax import Array

from bluffbox_common.errors import InputError, whole_number
from qlearn.game.board import Board
from qlearn.game.options import MAX_DEPTH, MAX_WIDTH, MODELS
from qlearn.network.graph import GraphNetwork
from qlearn.network.perceptron import PerceptronNetwork

Network = GraphNetwork | PerceptronNetwork
HYPERPARAMETERS = "model", "width", "depth", "chain_features"  # the settings that `make` needs


def check_architecture(model: str, width: int, depth: int, chain_features: bool) -> None:
    if model not in MODELS:
        raise InputError(f"model must be {' or '.join(MODELS)}, not {model!r}")
    if model == "perceptron" and not chain_features:
        raise InputError("only the graph model can turn chain_features off; the perceptron cannot")
    whole_number("width", width, 1, MAX_WIDTH)
    whole_number("depth", depth, 1, MAX_DEPTH)


def make(
    board: Board, key: Array, model: str, width: int, depth: int, chain_features: bool
) -> Network:
    if model == "graph":
        return GraphNetwork(board, width, depth, key, chain_features)
    return PerceptronNetwork(board, width, depth, key)


def architecture_of(network: Network) -> dict[str, Any]:
    return {name: getattr(network, name) for name in HYPERPARAMETERS}


def on_board(network: Network, board: Board) -> Network:
    """Returns the same weights as a network for `board`. Only a graph network can change board."""
    shapes = jax.eval_shape(lambda: make(board, jax.random.key(0), **architecture_of(network)))
    return jax.tree.unflatten(jax.tree.structure(shapes), jax.tree.leaves(network))
