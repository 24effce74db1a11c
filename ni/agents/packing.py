"""An agent as an argument of compiled code."""

import functools

import jax
import jax.numpy as jnp

from bluffbox_common.packing import Packed, hashes
from ni.agents.base import Agent, Memory
from ni.core import game
from ni.core.rules import Rules


def pack(rules: Rules, agent: Agent) -> Packed:
    """Returns `agent`, made ready for `rules`, with its arrays and `number` fields as data."""
    packed = Packed.of(agent := agent.for_rules(rules))
    # An agent that hashes, as with eq=False, may read its arrays in Python, as constants.
    if hashes(agent) and not all(isinstance(x, float) for x in packed.data):
        shapes = jax.eval_shape(lambda packed: packed, packed)
        if not _plays_from_data(rules, shapes):
            return Packed.constant(agent)
    return packed


@functools.cache
def _plays_from_data(rules: Rules, shapes: Packed) -> bool:
    def one_turn(packed: Packed, key: jax.Array) -> Memory:
        agent, state = packed.unpack(), game.init(rules, key)
        observation = game.observe(state, 0)
        memory = agent.start_round(rules, agent.start(rules), observation)
        action = jnp.asarray(agent.act(rules, memory, observation, key))
        memory = agent.observe(rules, memory, observation, action)
        return agent.showdown(rules, memory, observation, state.hands)

    try:
        program = jax.make_jaxpr(one_turn)(shapes, jax.random.key(0))
    except Exception:  # If the arrays are not the cause, playing raises it again.
        return False
    return "callback" not in str(program)  # Python that is called back cannot see traced arrays.
