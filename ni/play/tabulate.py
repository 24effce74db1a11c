"""Any agent's play in one round as a `Strategy`, from which its exploitability follows."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.integers import as_seed
from bluffbox_common.packing import Packed
from ni.agents.base import Agent, Memory, PolicyAgent
from ni.agents.packing import pack
from ni.agents.plain import illegal_move
from ni.core import game, notation
from ni.core.rules import Rules
from ni.exact import size, tree
from ni.exact.options import MAX_SAMPLES
from ni.exact.strategy import Strategy, from_weights
from ni.exact.tree import Moves
from ni.play.registry import make_agent

BLOCK = 32
_SAMPLES_AT_ONCE = 16


Tables = tuple[Moves, ...]  # The agent's probabilities in each seat, as far as they are known.


def tabulate(rules: Rules, agent: str | Agent, samples: int = 256, seed: int = 0) -> Strategy:
    """Returns how `agent` plays the first round of a game, in both seats.

    A `PolicyAgent` states its probabilities. Any other agent is asked `samples` times with
    different keys, and its frequencies stand for them; a best response also exploits their noise,
    so the exploitability is too high on average, by less as `samples` grows. Situations that the
    agent's own moves rule out are not asked about, and are left uniform.
    """
    whole_number("samples", samples, 1, MAX_SAMPLES)
    size.check_fits(rules := size.one_round(rules))
    tables, nodes = empty(rules), np.arange(2 ** (rules.num_bids - 1))
    fill(rules, make_agent(agent), samples, jax.random.key(as_seed(seed)), tables, nodes)
    return from_weights(rules, tables)


def empty(rules: Rules) -> Tables:
    return tuple(Moves(*(np.zeros(s, np.float32) for s in tree.shapes(rules, p))) for p in (0, 1))


def fill(
    rules: Rules, agent: Agent, samples: int, key: Array, tables: Tables, nodes: np.ndarray
) -> None:
    """Writes the agent's probabilities at `nodes` into `tables`, which has all earlier nodes."""
    packed = jax.device_put(pack(rules, agent))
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
            chances = _ask(rules, packed, samples, key, seat, hand, history)
            above = np.arange(0 if (seat, bid) == (0, 0) else bid + 1, rules.num_bids)
            policy.raises[hand[:, None], node[:, None] + starts[above]] = chances[:, above]
            policy.calls[:, hand, node] = chances[:, rules.num_bids :].T[: len(policy.calls)]


def _ask(
    rules: Rules,
    packed: Packed,
    samples: int,
    key: Array,
    seat: int,
    hand: np.ndarray,
    history: np.ndarray,
) -> np.ndarray:
    """Returns the agent's chances [M, A] with each hand, after each mask of bids."""
    counts, found = tree.hands(rules, seat)[0], [np.zeros((0, rules.num_actions), np.float32)]
    for start in range(0, len(hand), BLOCK):
        rows = np.minimum(np.arange(start, start + BLOCK), len(hand) - 1)
        cases = counts[hand[rows]], hand[rows].astype(np.int32), history[rows].astype(np.int32)
        chances, observations = jax.device_get(_chances(rules, packed, samples, key, seat, *cases))
        legal = np.sum(chances * observations.legal_action_mask, 1)
        for row in np.flatnonzero(~(np.abs(legal - 1) < 1e-4) | np.any(chances < 0, 1))[:1]:
            observation = jax.tree.map(lambda x, row=row: x[row], observations)
            bids = [
                notation.to_move(b, rules)
                for b in np.flatnonzero(observation.bidders >= 0).tolist()
            ]
            failure = illegal_move(packed.unpack(), observation)
            raise InputError(
                f"holding {list(notation.to_faces(observation.hand))} after "
                f"{', '.join(bids) or 'no bid'}, the agent {failure}"
            )
        found.append(chances * observations.legal_action_mask)
    return np.concatenate(found)[: len(hand)]


@functools.partial(jax.jit, static_argnums=(0, 2))
def _chances(
    rules: Rules, packed: Packed, samples: int, key: Array, seat: Array, *cases: Array
) -> tuple[Array, game.Observation]:
    agent = packed.unpack()

    def one(hand: Array, hand_number: Array, history: Array) -> tuple[Array, game.Observation]:
        def hear(bid: Array, before: tuple[Memory, game.Observation]) -> Memory:
            memory, observation = before
            after = (
                agent.observe(rules, memory, observation, bid),
                game.after_bid(rules, observation, bid),
            )
            return jax.tree.map(lambda a, b: jnp.where(history >> bid & 1, a, b), after, before)

        dice = jnp.asarray(rules.dice, jnp.int32)
        observation = game.opening_observation(
            rules, jnp.int32(seat), hand, dice, jnp.int32(0), jnp.bool_(False)
        )
        memory = agent.start_round(rules, agent.start(rules), observation)
        memory, observation = lax.fori_loop(
            jnp.int32(0), rules.num_bids, hear, (memory, observation)
        )
        if isinstance(agent, PolicyAgent):
            return agent.policy(rules, memory, observation), observation
        keys = jax.random.split(
            functools.reduce(jax.random.fold_in, (history, hand_number), key), samples
        )
        act = functools.partial(agent.act, rules, memory, observation)
        actions = lax.map(act, keys, batch_size=_SAMPLES_AT_ONCE)
        return jax.nn.one_hot(actions, rules.num_actions).mean(0), observation

    return jax.vmap(one)(*cases)
