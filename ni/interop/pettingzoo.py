"""Liar's Dice as a PettingZoo AEC environment."""

import jax
import numpy as np

from bluffbox_common.compiling import jit
from bluffbox_common.pettingzoo import EngineEnv
from ni.game import engine, notation
from ni.game.rules import Rules

_init, _step = (jit(function, static="rules") for function in (engine.init, engine.step))


class LiarsDice(EngineEnv):
    """A whole game of Liar's Dice as a PettingZoo AEC environment.

    A player who is out stays in `agents` until the game ends, but gets no more turns. An illegal
    action raises an InputError.

    An observation is an int8 vector with these parts, in order:
        [F] The observer's dice of each face.
        [P] Each seat's number of dice, starting from the observer's seat.
        [B] For each bid, 1 + the bidder's seat relative to the observer, or 0 if nobody made it.
        [1] 1 in a palifico round.
    """

    metadata = {"name": "liars_dice_v0", "render_modes": ["ansi"], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, rules: Rules | str | None = None, render_mode: str | None = None):
        self.rules = rules = rules if isinstance(rules, Rules) else Rules.preset(rules or "classic")
        self._random = np.random.default_rng()
        size = rules.faces + rules.players + rules.num_bids + 1
        super().__init__(
            rules.players, rules.num_actions, size, max(rules.players, *rules.dice), render_mode
        )

    def render(self) -> str:
        """Returns one line of text with the numbers of dice, the bids and the player to move."""
        history = np.flatnonzero(self._state.bidders >= 0).tolist()
        bids = " ".join(notation.to_move(bid, self.rules) for bid in history)
        return f"dice {self._state.dice.tolist()}, bids [{bids}], {self.agent_selection} to move"

    def _start(self, seed: int | None) -> engine.State:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        return _init(self.rules, jax.random.key(self._random.integers(2**31)), 0)

    def _next_state(self, action: int) -> engine.State:
        observation = engine.observe(self._state, self._state.current_player)
        notation.parse_legal_action(notation.to_move(action, self.rules), self.rules, observation)
        return _step(self.rules, self._state, action)

    def _observation(self, seat: int) -> np.ndarray:
        state = self._state
        dice, bidders = np.roll(state.dice, -seat), np.asarray(state.bidders)
        bids = np.where(bidders >= 0, (bidders - seat) % len(dice) + 1, 0)
        return np.hstack([np.asarray(state.hands)[seat], dice, bids, state.palifico])
