"""The base class of the two games' PettingZoo environments."""

import abc
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from bluffbox_common.env import GameState
from bluffbox_common.errors import InputError


class EngineEnv(AECEnv, abc.ABC):
    """An AEC environment that wraps an engine's state. Only a game's last step has rewards."""

    def __init__(
        self, players: int, actions: int, size: int, highest: int, render_mode: str | None
    ):
        if render_mode not in (None, "ansi"):
            raise InputError(f"render_mode must be ansi or None, not {render_mode!r}")
        self.render_mode = render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.action_spaces, self.observation_spaces = {}, {}
        for agent in self.possible_agents:
            tensor = spaces.Box(0, highest, (size,), np.int8)
            mask = spaces.Box(0, 1, (actions,), np.int8)
            self.observation_spaces[agent] = spaces.Dict(
                {"observation": tensor, "action_mask": mask}
            )
            self.action_spaces[agent] = spaces.Discrete(actions)
        self.state_space = spaces.Box(0, highest, (players * size + players,), np.int8)

    def observation_space(self, agent: str) -> spaces.Space:
        """Returns the space of what `observe` returns."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        """Returns the discrete space of all the game's actions."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> None:
        """Starts a new game. Any dice come from `seed`, and `options` is not used."""
        self.agents = list(self.possible_agents)
        self.infos: dict[str, dict[str, object]] = {agent: {} for agent in self.agents}
        self.truncations = dict.fromkeys(self.agents, False)
        self._set_state(self._start(seed))

    def step(self, action: Any) -> None:
        """Plays `action` for the player `agent_selection`. After the game's end, pass None."""
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
        elif action not in range(len(self._state.legal_action_mask)):
            raise InputError(
                f"the actions are 0 to {len(self._state.legal_action_mask) - 1}, not {action!r}"
            )
        else:
            self._set_state(self._next_state(int(action)))

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """Returns a player's `observation`, and an `action_mask` that is zero out of its turn."""
        seat = self.possible_agents.index(agent)
        mask = np.asarray(self._state.legal_action_mask) & (int(self._state.current_player) == seat)
        return {
            "observation": self._observation(seat).astype(np.int8),
            "action_mask": mask.astype(np.int8),
        }

    def state(self) -> np.ndarray:
        """Returns all players' observations, concatenated, and then the player to move, one-hot."""
        seats = np.arange(len(self.possible_agents))
        to_move = seats == int(self._state.current_player)
        return np.hstack([*map(self._observation, seats.tolist()), to_move]).astype(np.int8)

    def close(self) -> None:
        """Does nothing, because the environment holds no resources."""

    @abc.abstractmethod
    def _start(self, seed: int | None) -> GameState: ...

    @abc.abstractmethod
    def _next_state(self, action: int) -> GameState:
        """Returns the next state, or raises an InputError that says why `action` is illegal."""

    @abc.abstractmethod
    def _observation(self, seat: int) -> np.ndarray: ...

    def _set_state(self, state: GameState) -> None:
        self._state, self.agent_selection = state, self.possible_agents[int(state.current_player)]
        self.rewards = dict(zip(self.agents, state.rewards.tolist(), strict=True))
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, bool(state.terminated))
