"""The equilibrium's mix of moves in a position, and what playing it is sure of."""

from typing import NamedTuple

import numpy as np
from jax import Array

from bluffbox_common.compiling import compiled
from bluffbox_common.packing import Packed
from ni.agents import endgames
from ni.agents.equilibrium import Equilibrium
from ni.core import notation
from ni.core.game import Observation
from ni.core.notation import Move
from ni.core.rules import Rules
from ni.grown.strategy import GrownStrategy
from ni.naive.agent import NI
from ni.play.seat import Seat


class Mix(NamedTuple):
    """`sure` is the least chance to win the `prize`, from the start of the round and before the
    roll. It is None if the strategy was certified for a game with other rules."""

    chances: dict[Move, float]  # the likeliest first
    sure: float | None
    prize: str  # "round" or "game"


def mix_of(seat: Seat) -> Mix | None:
    """Returns the mix of `seat`, whose turn it must be, if it now plays an equilibrium."""
    rules, agent, (_, observation, _) = seat.rules, seat.agent, seat.decision()
    if not isinstance(agent, Equilibrium | NI) or np.count_nonzero(observation.dice) != 2:
        return None
    one, place = endgames.round_of(rules, observation)
    if isinstance(agent, NI):
        strategies = endgames.up_to(rules, agent.equilibrium)
    else:
        strategies = agent.strategies(rules)
    if (strategy := strategies.get(one)) is None:
        return None

    stated = np.asarray(
        _policy(rules, Packed.of(endgames.prepared(rules, strategies)), observation)
    )
    ranked = np.argsort(-stated, stable=True).tolist()
    chances = {notation.to_move(a, rules): float(stated[a]) for a in ranked if stated[a] >= 0.005}
    if not isinstance(strategy, GrownStrategy):
        return Mix(chances, (1 - strategy.best_responses[1 - place]) / 2, "round")
    sure = (1 + strategy.sure[strategy.name_of(one) or one][place]) / 2
    if strategy.rules.one_round:
        return Mix(chances, sure, "round")
    return Mix(chances, sure if strategy.is_certified_for(rules) else None, "game")


@compiled(static=1)
def _policy(rules: Rules, prepared: Packed, observation: Observation) -> Array:
    return endgames.policy(rules, prepared.unpack(), observation)
