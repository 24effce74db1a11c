"""Liar's Dice as a PettingZoo AEC environment."""

from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from ni.core import game, notation
from ni.core.rules import Rules

_init, _step = (jax.jit(function, static_argnums=0) for function in (game.init, game.step))


class LiarsDice(AECEnv):
    """A whole game. A player who is out stays in `agents`, and is passed over, until the end.

    An observation is int8: one's hand as a count per face; every seat's dice, from one's own on;
    for each bid, 1 + how many seats on its bidder sits, or 0; and whether the round is palifico.
    An illegal action raises an InputError.
    """

    metadata = {"name": "liars_dice_v0", "render_modes": ["ansi"], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, rules: Rules | None = None, render_mode: str | None = None):
        self.rules = rules = rules or Rules.preset()
        self.render_mode, self._random = render_mode, np.random.default_rng()
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        length = rules.faces + rules.players + rules.num_bids + 1
        self.action_spaces, self.observation_spaces = {}, {}
        for agent in self.possible_agents:
            seen = spaces.Box(0, max(rules.players, *rules.dice), (length,), np.int8)
            mask = spaces.Box(0, 1, (rules.num_actions,), np.int8)
            self.observation_spaces[agent] = spaces.Dict({"observation": seen, "action_mask": mask})
            self.action_spaces[agent] = spaces.Discrete(rules.num_actions)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self.truncations = dict.fromkeys(self.agents, False)
        self._enter(_init(self.rules, jax.random.key(self._random.integers(2**31)), 0))

    def step(self, action: Any) -> None:
        if self._state.terminated:
            self._was_dead_step(action)
            return
        observation = game.observe(self._state, self._state.current_player)
        notation.legal_action(notation.to_move(int(action), self.rules), self.rules, observation)
        self._enter(_step(self.rules, self._state, int(action)))

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        seat, state = self.possible_agents.index(agent), self._state
        dice, bidders = np.roll(state.dice, -seat), np.asarray(state.bidders)
        bids = np.where(bidders >= 0, (bidders - seat) % len(dice) + 1, 0)
        seen = np.hstack([np.asarray(state.hands)[seat], dice, bids, state.palifico])
        mask = np.asarray(state.legal_action_mask) & (int(state.current_player) == seat)
        return {"observation": seen.astype(np.int8), "action_mask": mask.astype(np.int8)}

    def render(self) -> str:
        made = np.flatnonzero(self._state.bidders >= 0).tolist()
        bids = " ".join(notation.to_move(bid, self.rules) for bid in made)
        return f"dice {self._state.dice.tolist()}, bids [{bids}], {self.agent_selection} to move"

    def close(self) -> None:
        """It holds no resources."""

    def _enter(self, state: game.State) -> None:
        self._state, self.agent_selection = state, self.possible_agents[int(state.current_player)]
        self.rewards = dict(zip(self.agents, state.rewards.tolist(), strict=True))
        self._cumulative_rewards = dict(self.rewards)  # Only the last step pays.
        self.terminations = dict.fromkeys(self.agents, bool(state.terminated))
