"""Compiled games that pause for a plain-Python bot."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from experiments.dice.games.batches import Tournament
from ni.play import relay
from tests.rules import ONE_DIE

NUMBERS = 2**15


@dataclasses.dataclass(frozen=True)
class LargeMemory(ni.Agent):
    """Its move depends on all the moves that it has seen."""

    def start(self, rules):
        return jnp.zeros(NUMBERS, jnp.int32)

    def observe(self, rules, memory, observation, action):
        return memory + action + 1

    def act(self, rules, memory, observation, key):
        calls = (memory[-1] > 3) | ~observation.legal_action_mask[: rules.num_bids].any()
        return jnp.where(calls, rules.liar_action, observation.legal_action_mask.argmax())


@pytest.mark.slow
def test_a_pause_leaves_the_other_agents_memories_on_their_devices(monkeypatch):
    copied, answer = [], relay.bot_actions

    def measured(rules, entrants, movers, pause):
        copied.append(sum(x.nbytes for x in jax.tree.leaves(pause)) / len(movers))
        return answer(rules, entrants, movers, pause)

    monkeypatch.setattr(relay, "bot_actions", measured)
    agents = [LargeMemory(), ni.PythonBot(lambda turn: turn.rng.choice(turn.legal[:2]))]
    devices = min(jax.device_count(), 2)
    found = Tournament(ONE_DIE, agents, 0, devices).play(range(13), 16)
    assert len(copied) > 1 and max(copied) < NUMBERS / 16

    unpaused = ni.play_games(ONE_DIE, agents, jax.random.key(0), np.arange(13))
    assert found.moves.tolist() == unpaused.moves.tolist()
    assert found.winning_seat.tolist() == unpaused.state.winner.tolist()
