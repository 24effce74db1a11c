"""Asking an agent how it moves with given hands, after given bids in the first round of a game."""

import dataclasses
import functools
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.packing import Packed, with_fields
from ni.agents.base import Agent, Memory, PolicyAgent, policy_of
from ni.agents.equilibrium import Equilibrium
from ni.agents.packing import pack
from ni.agents.plain import illegal_move
from ni.core import game, notation
from ni.core.rules import Rules
from ni.exact import tree
from ni.naive.agent import refuse_learning

_SAMPLES_AT_ONCE = 16


@dataclasses.dataclass(frozen=True)
class Asker:
    """Puts `block` questions at a time.

    An agent that states no policy is asked `samples` times, and each `half` of its samples has
    keys of its own. What an agent draws for a whole game is drawn once, from the `key`.
    """

    rules: Rules
    packed: Packed
    block: int
    key: Array
    samples: int = 1
    half: int = 0

    @classmethod
    def of(cls, rules: Rules, agent: Agent, block: int, key: Array, samples: int = 1) -> Self:
        """A saved strategy is itself asked, and nothing stands in for a round that it lacks."""
        refuse_learning([agent], "only its first round is judged")
        if isinstance(agent, Equilibrium):
            agent = with_fields(agent, fill_in=False).only_for(rules.dice)
        return cls(rules, jax.device_put(pack(rules, agent)), block, key, samples)

    def chances(self, seat: int, hand: np.ndarray, made: np.ndarray) -> np.ndarray:
        """Returns the chances [N, A] with each numbered `hand` [N], after bids `made` [N, B]."""
        rules, counts = self.rules, tree.hands(self.rules, seat)[0]
        answers = []
        for start in range(0, len(hand), self.block):
            rows = np.minimum(np.arange(start, start + self.block), len(hand) - 1)
            cases = counts[hand[rows]], hand[rows].astype(np.int32), made[rows]
            given = self.packed, self.samples, self.key, self.half, seat
            answers.append(_chances(rules, *given, *cases))
        found = [self._checked(*answer) for answer in jax.device_get(answers)]
        return np.concatenate([np.zeros((0, rules.num_actions), np.float32), *found])[: len(hand)]

    def _checked(self, chances: np.ndarray, observations: game.Observation) -> np.ndarray:
        legal = chances * observations.legal_action_mask
        is_wrong = ~(np.abs(legal.sum(1) - 1) < 1e-4) | np.any(chances < 0, 1)
        if not is_wrong.any():
            return legal
        observation = jax.tree.map(lambda x: x[is_wrong.argmax()], observations)
        made = np.flatnonzero(observation.bidders >= 0).tolist()
        bids = ", ".join(notation.to_move(bid, self.rules) for bid in made)
        raise InputError(
            f"holding {list(notation.to_faces(observation.hand))} after {bids or 'no bid'}, "
            f"the agent {illegal_move(self.packed.unpack(), observation)}"
        )


@functools.partial(jit, static_argnums=(0, 2))
def _chances(
    rules: Rules, packed: Packed, samples: int, key: Array, half: Array, seat: Array, *cases: Array
) -> tuple[Array, game.Observation]:
    agent, bids = packed.unpack(), jnp.arange(rules.num_bids, dtype=jnp.int32)
    game_key, move_key = jax.random.split(key)
    move_key = jax.random.fold_in(move_key, seat)

    def one(hand: Array, hand_number: Array, made: Array) -> tuple[Array, game.Observation]:
        def hear(_: Array, before: tuple[Memory, game.Observation]) -> Memory:
            memory, observation = before
            bid = jnp.argmax(made & (bids > observation.bid)).astype(jnp.int32)
            memory = agent.observe(rules, memory, observation, bid)
            return memory, game.after_bid(rules, observation, bid)

        dice = jnp.asarray(rules.dice, jnp.int32)
        observation = game.opening_observation(
            rules, jnp.int32(seat), hand, dice, jnp.int32(0), jnp.bool_(False)
        )
        memory = agent.draw_for_game(rules, agent.start(rules), game_key)
        memory = agent.start_round(rules, memory, observation)
        memory, observation = lax.fori_loop(0, made.sum(), hear, (memory, observation))
        if isinstance(agent, PolicyAgent):
            return policy_of(agent, rules, memory, observation), observation
        history = jnp.sum(jnp.where(made, 1 << bids, 0), dtype=jnp.int32)
        keys = jax.random.split(
            functools.reduce(jax.random.fold_in, (half, history, hand_number), move_key), samples
        )
        act = functools.partial(agent.act, rules, memory, observation)
        actions = lax.map(act, keys, batch_size=_SAMPLES_AT_ONCE)
        return jax.nn.one_hot(actions, rules.num_actions).mean(0), observation

    return jax.vmap(one)(*cases)
