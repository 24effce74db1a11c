"""Builds what a search needs from one observation: an agent's memory, and full game states."""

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
    """Returns the memory that an agent would have after observing the bids of this round.

    The agent starts with a new memory, as if this were the first round of a game.

    Args:
        rules: The rules.
        agent: Any agent, or its name.
        observation: The `Observation` of the agent's seat.
    """
    return _memory_at(rules, make_agent(agent).for_rules(rules), observation)


@jit(static="rules", tuning=SMALL_OPERATIONS)
def _memory_at(rules: Rules, agent: Agent, observation: Observation) -> Memory:
    opening = engine.opening_observation(
        rules,
        observation.seat,
        observation.hand,
        observation.dice,
        _opener(observation),
        observation.palifico,
    )
    return replay_bids(rules, agent, agent.start(rules), opening, observation.bidders >= 0)[0]


def replay_bids(
    rules: Rules, agent: Agent, memory: Memory, opening: Observation, made: Array
) -> tuple[Memory, Observation]:
    """Replays the bids in the mask `made` [B] to an agent, from the round's `opening` observation.

    It returns the agent's memory and observation after the last bid.
    """
    bids = jnp.arange(rules.num_bids)

    def replay_bid(_: Array, carry: tuple[Memory, Observation]) -> tuple[Memory, Observation]:
        memory, observation = carry
        bid = jnp.argmax(made & (bids > observation.bid)).astype(jnp.int32)  # Bids always rise.
        memory = agent.observe(rules, memory, observation, bid)
        return memory, engine.after_bid(rules, observation, bid)

    first = agent.start_round(rules, memory, opening)
    return lax.fori_loop(0, made.sum(), replay_bid, (first, opening))


def deal(rules: Rules, observation: Observation, hands: ArrayLike, key: Array) -> State:
    """Returns a full `State` from an observation and chosen hands. `step` can continue from it.

    An observation does not show who has had one die earlier in the game. So for the palifico rule,
    `had_one_die` is true only for the players who have one die now.

    Args:
        rules: The rules.
        observation: The `Observation` of any seat. Only its public information is used.
        hands: [P, F] Each seat's dice of each face. A hand that does not sum to the seat's number
            of dice raises an InputError. In compiled code, it gives a state that is `terminated`
            and `illegal`.
        key: The random key from which later rounds are rolled.
    """
    hands = jnp.asarray(hands, jnp.int32)
    if hands.shape != (shape := (rules.players, rules.faces)):
        raise InputError(
            f"hands must count each seat's dice by face, so its shape must be {shape}, not "
            f"{hands.shape}"
        )
    wrong = jnp.any(hands.sum(1) != observation.dice) | jnp.any(hands < 0)
    if not isinstance(wrong, jax.core.Tracer) and wrong:
        raise InputError(
            "each row of hands must hold counts of 0 or more that sum to that seat's number of "
            f"dice, {observation.dice.tolist()}, but hands is {hands.tolist()}"
        )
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
