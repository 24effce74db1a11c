"""Dots and Boxes as a PettingZoo AEC environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from bluffbox_common.errors import InputError
from qlearn.core.board import Board
from qlearn.players.base import replay


class DotsAndBoxes(AECEnv):
    """An action is a line, from 0; one that is not free raises an InputError.

    An observation is int8: 1 for each drawn line, then one's own boxes and the other player's.
    """

    metadata = {"name": "dots_and_boxes_v0", "render_modes": ["ansi"], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, board: Board | None = None, render_mode: str | None = None):
        self.board, self.render_mode = board or Board(), render_mode
        self.possible_agents = ["player_0", "player_1"]
        self._spaces = {agent: _spaces(self.board) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.agents = list(self.possible_agents)
        self._draw([])

    def step(self, action: Any) -> None:
        if self._state.terminated:
            self._was_dead_step(action)
        elif action in np.flatnonzero(self._state.legal_action_mask):
            self._draw([*self._lines, int(action) + 1])
        else:
            raise InputError(f"action {action} is not a free line")

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        free = np.asarray(self._state.legal_action_mask)
        scores = np.roll(self._state.scores, self.possible_agents.index(agent))
        return {
            "observation": np.append(~free, scores).astype(np.int8),
            "action_mask": (free & (agent == self.agent_selection)).astype(np.int8),
        }

    def render(self) -> str:
        return f"lines {self._lines}, boxes {self._state.scores.tolist()}"

    def close(self) -> None:
        """It holds no resources."""

    def _draw(self, lines: list[int]) -> None:
        self._lines, self._state = lines, replay(self.board, lines)
        self.agent_selection = self.agents[int(self._state.current_player)]
        self.rewards, self.terminations, self.truncations = {}, {}, {}
        self.infos: dict[str, Any] = {}
        for agent, reward in zip(self.agents, self._state.rewards.tolist(), strict=True):
            self.rewards[agent], self.terminations[agent] = reward, len(lines) == self.board.lines
            self.truncations[agent], self.infos[agent] = False, {}
        self._cumulative_rewards = dict(self.rewards)


def _spaces(board: Board) -> tuple[spaces.Dict, spaces.Discrete]:
    seen = spaces.Box(0, board.boxes, (board.lines + 2,), np.int8)
    mask = spaces.Box(0, 1, (board.lines,), np.int8)
    return spaces.Dict({"observation": seen, "action_mask": mask}), spaces.Discrete(board.lines)
