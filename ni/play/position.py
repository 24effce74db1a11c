"""From one observation to what a search needs: an agent's memory there, and whole states."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.errors import InputError
from ni.agents.base import Agent, Memory
from ni.game import engine
from ni.game.engine import Observation, State
from ni.game.rules import Rules
from ni.play.registry import AgentName, make_agent


def memory_at(rules: Rules, agent: AgentName, observation: Observation) -> Memory:
    """Returns an agent's memory after the bids of this round, as if it were a game's first.

    Args:
        rules: The rules.
        agent: Any agent, or its name.
        observation: What the agent's seat sees.
    """
    return _memory_at(rules, make_agent(agent).for_rules(rules), observation)


@jit(static="rules", tuning=SMALL_OPERATIONS)
def _memory_at(rules: Rules, agent: Agent, now: Observation) -> Memory:
    opening = engine.opening_observation(
        rules, now.seat, now.hand, now.dice, _opener(now), now.palifico
    )
    return hear_round(rules, agent, agent.start(rules), opening, now.bidders >= 0)[0]


def hear_round(
    rules: Rules, agent: Agent, memory: Memory, opening: Observation, made: Array
) -> tuple[Memory, Observation]:
    """Starts a round at its `opening`, and returns the memory and table after bids `made` [B]."""
    bids = jnp.arange(rules.num_bids)

    def hear(_: Array, before: tuple[Memory, Observation]) -> tuple[Memory, Observation]:
        memory, table = before
        bid = jnp.argmax(made & (bids > table.bid)).astype(jnp.int32)  # They went up the ladder.
        return agent.observe(rules, memory, table, bid), engine.after_bid(rules, table, bid)

    first = agent.start_round(rules, memory, opening)
    return lax.fori_loop(0, made.sum(), hear, (first, opening))


def deal(rules: Rules, observation: Observation, hands: ArrayLike, key: Array) -> State:
    """Returns the `State` that has this table and these hands, to play on from with `step`.

    An observation does not show who has been down to one die before, so under palifico only those
    who are now count as that.

    Args:
        rules: The rules.
        observation: The table, as any seat sees it.
        hands: [P, F] Each seat's dice of each face. If they do not add up to its dice, that is an
            error, or in compiled code a finished and `illegal` game.
        key: The key from which later rounds are rolled.
    """
    hands = jnp.asarray(hands, jnp.int32)
    if hands.shape != (shape := (rules.players, rules.faces)):
        raise InputError(
            f"hands must count each seat's dice by face, as {shape}, not {hands.shape}"
        )
    wrong = jnp.any(hands.sum(1) != observation.dice) | jnp.any(hands < 0)
    if not isinstance(wrong, jax.core.Tracer) and wrong:
        raise InputError(f"the hands {hands.tolist()} are not of {observation.dice.tolist()} dice")
    return engine.init(rules, key)._replace(
        current_player=observation.current_player,
        dice=observation.dice,
        bid=observation.bid,
        bidder=observation.bidder,
        bidders=observation.bidders,
        palifico=observation.palifico,
        hands=jnp.where(wrong, 0, hands),
        opener=_opener(observation),
        had_one_die=observation.dice == 1,
        terminated=wrong,
        illegal=wrong,
    )


def _opener(observation: Observation) -> Array:
    first = jnp.asarray(observation.bidders)[jnp.argmax(observation.bidders >= 0)]
    return jnp.int32(jnp.where(first >= 0, first, observation.current_player))
