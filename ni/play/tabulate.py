"""Any agent's play in one round as a `Strategy`, from which its exploitability follows."""

import jax
import numpy as np
from jax import Array

from bluffbox_common.errors import whole_number
from bluffbox_common.integers import as_seed
from ni.agents.base import Agent
from ni.agents.packing import pack
from ni.core.rules import Rules
from ni.exact import size, tree
from ni.exact.options import MAX_SAMPLES
from ni.exact.strategy import Strategy, from_weights
from ni.exact.tree import Moves
from ni.play.asking import Asker
from ni.play.registry import make_agent

BLOCK = 32
INSTEAD = "dice_exploit --method=search"

Tables = tuple[Moves, ...]  # The agent's probabilities in each seat, as far as they are known.


def tabulate(rules: Rules, agent: str | Agent, samples: int = 256, seed: int = 0) -> Strategy:
    """Returns how `agent` plays the first round of a game, in both seats.

    A `PolicyAgent` states its probabilities. Any other agent is asked `samples` times with
    different keys, and its frequencies stand for them; a best response also exploits their noise,
    so the exploitability is too high on average, by less as `samples` grows. Situations that the
    agent's own moves rule out are not asked about, and are left uniform.

    Args:
        rules: Those of a game between two players, whose full tree fits in memory.
        agent: An agent or its name.
        samples: How often to ask an agent that states no probabilities.
        seed: The seed of those keys.
    """
    whole_number("samples", samples, 1, MAX_SAMPLES)
    size.check_fits(rules := size.one_round(rules), INSTEAD)
    tables, nodes = empty(rules), np.arange(2 ** (rules.num_bids - 1))
    fill(rules, make_agent(agent), samples, jax.random.key(as_seed(seed)), tables, nodes)
    return from_weights(rules, tables)


def empty(rules: Rules) -> Tables:
    return tuple(Moves(*(np.zeros(s, np.float32) for s in tree.shapes(rules, p))) for p in (0, 1))


def fill(
    rules: Rules, agent: Agent, samples: int, key: Array, tables: Tables, nodes: np.ndarray
) -> None:
    """Writes the agent's probabilities at `nodes` into `tables`, which has all earlier nodes."""
    asker = Asker(rules, jax.device_put(pack(rules, agent)), BLOCK, key, samples)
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
