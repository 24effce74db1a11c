"""Any agent's play in one round as a `Strategy`, from which its exploitability follows."""

import dataclasses

import jax
import numpy as np
from jax import Array

from bluffbox_common.errors import whole_number
from bluffbox_common.integers import as_seed
from ni.agents.base import Agent, PolicyAgent
from ni.core.rules import Rules
from ni.exact import size, tree
from ni.exact.options import MAX_SAMPLES
from ni.exact.sampled import SampledStrategy
from ni.exact.strategy import Strategy, from_weights
from ni.exact.tree import Moves
from ni.play.asking import Asker
from ni.play.registry import make_agent

BLOCK = 32
INSTEAD = "dice_exploit --method=search"

# The agent's probabilities in each seat, as far as they are known. For a sampled agent, those of
# the second half of its samples follow.
Tables = tuple[Moves, ...]


def tabulate(rules: Rules, agent: str | Agent, samples: int = 256, seed: int = 0) -> Strategy:
    """Returns how `agent` plays the first round of a game, in both seats.

    A `PolicyAgent` states its probabilities. Any other agent is asked `samples` times with
    different keys, and its frequencies stand for them. Its `exploitability` is then that to a
    response chosen on half of the samples and valued on the rest, and `bounds` gives 95% bounds on
    the true figure. Situations that the agent's own moves rule out are left uniform.

    Args:
        rules: Those of a game between two players, whose full tree fits in memory.
        agent: An agent or its name.
        samples: How often to ask an agent that states no probabilities.
        seed: The seed of those keys.
    """
    whole_number("samples", samples, 1, MAX_SAMPLES)
    size.check_fits(rules := size.one_round(rules), INSTEAD)
    asker = asker_of(rules, make_agent(agent), samples, jax.random.key(as_seed(seed)))
    fill(asker, tables := empty(asker), np.arange(2 ** (rules.num_bids - 1)))
    return strategy_of(asker, tables)


def asker_of(rules: Rules, agent: Agent, samples: int, key: Array) -> Asker:
    return Asker.of(rules, agent, BLOCK, key, samples=-(-samples // 2))


def empty(asker: Asker) -> Tables:
    halves = 1 if isinstance(asker.packed.unpack(), PolicyAgent) else 2
    shapes = [tree.shapes(asker.rules, seat) for seat in (0, 1)] * halves
    return tuple(Moves(*(np.zeros(shape, np.float32) for shape in own)) for own in shapes)


def fill(asker: Asker, tables: Tables, nodes: np.ndarray) -> None:
    """Writes the agent's probabilities at `nodes` into `tables`, which has all earlier nodes."""
    for half in range(len(tables) // 2):
        _fill_half(dataclasses.replace(asker, half=half), tables[2 * half : 2 * half + 2], nodes)


def strategy_of(asker: Asker, tables: Tables) -> Strategy:
    if len(tables) == 2:
        return from_weights(asker.rules, tables)
    return SampledStrategy.of(asker.rules, tables[:2], tables[2:], asker.samples)


def _fill_half(asker: Asker, tables: Tables, nodes: np.ndarray) -> None:
    rules = asker.rules
    starts = np.array([block.start for block in tree.blocks(rules)])
    for seat, policy in enumerate(tables):
        for bid, block in enumerate(tree.blocks(rules)):
            some = nodes[(block.start <= nodes) & (nodes < block.stop)]
            # The agent gets here if it made the bid before the standing one, or has yet to move.
            parent = some - block.start
            arrives = policy.raises[:, parent] > 0
            if seat == 1 or bid == 0:
                arrives[:, parent == 0] = seat == 0 or tree.legal(rules, 0).raises[block.start]
            hand, at = np.nonzero(arrives)
            node = some[at]
            history = node << 1 | (np.bitwise_count(node) + seat) % 2
            made = history[:, None] >> np.arange(rules.num_bids) & 1 == 1
            chances = asker.chances(seat, hand, made)
            above = np.arange(0 if (seat, bid) == (0, 0) else bid + 1, rules.num_bids)
            policy.raises[hand[:, None], node[:, None] + starts[above]] = chances[:, above]
            policy.calls[:, hand, node] = chances[:, rules.num_bids :].T[: len(policy.calls)]
