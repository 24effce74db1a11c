"""An agent as an argument of compiled code."""

import functools

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, jaxprs_in_params

from bluffbox_common.packing import Packed, hashes
from ni.agents.base import Agent, Memory
from ni.game import engine
from ni.game.rules import Rules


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
        agent, state = packed.unpack(), engine.init(rules, key)
        observation = engine.observe(state, 0)
        memory = agent.start_round(rules, agent.start(rules), observation)
        action = jnp.asarray(agent.act(rules, memory, observation, key))
        memory = agent.observe(rules, memory, observation, action)
        return agent.showdown(rules, memory, observation, state.hands)

    try:
        program = jax.make_jaxpr(one_turn)(shapes, jax.random.key(0))
    except Exception:  # If the arrays are not the cause, playing raises it again.
        return False
    return not _calls_python(program.jaxpr)  # Python that is called back cannot see traced arrays.


def _calls_python(program: Jaxpr) -> bool:
    return any(
        step.primitive.name in ("pure_callback", "io_callback", "debug_callback")
        or any(map(_calls_python, jaxprs_in_params(step.params)))
        for step in program.eqns
    )
