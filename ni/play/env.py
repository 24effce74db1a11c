"""Liar's Dice as an environment for learners."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import env, pytrees, streams
from bluffbox_common.errors import InputError
from bluffbox_common.lineup import Lineup
from bluffbox_common.pytrees import static
from ni.agents.base import Agent, Memory, Use
from ni.game import engine, tensor
from ni.game.rules import Rules
from ni.play import opponents
from ni.play.opponents import Seating
from ni.play.registry import AgentName, make_agents


class Showdown(NamedTuple):
    """The last round that ended, which everyone has seen. It is indexed by seat.

    Attributes:
        hands: [P, F] Each player's dice of each face, and zeros before the first call.
        bidders: [B] Who made each bid, or -1.
        caller: [] Who ended it, or -1 before the first call.
        call: [] That player's action.
        palifico: [] Whether it was a palifico round.
    """

    hands: Array
    bidders: Array
    caller: Array
    call: Array
    palifico: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvState(env.EnvState):
    """One game in an `Env`, with pgx's fields and the engine's `game`.

    Attributes:
        showdown: The last round that ended, which after a reset is the old game's.
        memories: The opponents' memories, for each kind of opponent.
    """

    showdown: Showdown
    memories: tuple[Memory, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Env(env.BaseEnv[EnvState]):
    """Liar's Dice in pgx's manner. The opener is drawn at random.

    Attributes:
        rules: The rules, or the name of a preset.
        reward: `game` pays 1 for winning and -1 / (P - 1) for losing. `round` pays, at each call,
            the change in a player's share of the dice, or under one-round rules the same as `game`.
        auto_reset: Whether the step that ends a game returns a new one, with the old one's rewards
            and flags.
        opponents: Nobody, or an agent for each seat in turn after the learner's, which is drawn at
            random. A list for a seat is a pool, from which one is drawn for each game. The game
            ends as soon as the learner is out.
        max_moves: The calls of `step` after which a game is truncated. By default only a game that
            calza keeps alive can reach it.
    """

    rules: Rules = static()
    reward: str = static("game")
    auto_reset: bool = static(False)
    opponents: Sequence[AgentName | Sequence[AgentName]] = ()
    max_moves: int | None = static(None)

    def __post_init__(self) -> None:
        if isinstance(self.rules, str):
            object.__setattr__(self, "rules", Rules.preset(self.rules))
        if not isinstance(self.rules, Rules):
            raise InputError(f"rules must be an ni.Rules or a preset's name, not {self.rules!r}")
        self._check(("game", "round"))
        self._line_up(self.rules, self._lineup_of)

    def _lineup_of(self, pools: list[list[AgentName]]) -> Lineup[Agent]:
        if len(pools) not in (0, self.num_players - 1):
            raise InputError(f"opponents must list {self.num_players - 1} agents, not {len(pools)}")
        agents = make_agents([one for pool in pools for one in pool])
        Use(self.rules, "an opponent in training meets every game as its first").check(agents)
        ready = iter([agent.for_rules(self.rules) for agent in agents])
        return Lineup.of(
            [[next(ready) for _ in pool] for pool in pools], stack=len(agents) > len(pools)
        )

    @property
    def _lineup(self) -> Lineup[Agent]:
        return cast(Lineup[Agent], self.opponents)

    @property
    def num_players(self) -> int:
        """The seats."""
        return self.rules.players

    @property
    def num_actions(self) -> int:
        """The length of `legal_action_mask`."""
        return self.rules.num_actions

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of `observation` in one game."""
        return (tensor.tensor_size(self.rules),)

    def _tensor(self, game: engine.State, player: ArrayLike) -> Array:
        return tensor.observation_tensor(self.rules, engine.observe(game, player))

    @property
    def _one_at_a_time(self) -> bool:
        return not all(agent.acts_cheaply for agent in self._lineup.groups)

    @property
    def _longest_game(self) -> int:
        return engine.longest_game(self.rules)

    def _deal(self, key: Array) -> EnvState:
        """Words of the key's stream that lie far beyond any roll's pick the two seats."""
        opener, learner = (
            jnp.int32(streams.bits(key, number) % self.rules.players) for number in (-2, -3)
        )
        return self._opened(engine.init(self.rules, key, opener), learner, key)

    def _deal_at(self, key: Array, position: engine.State) -> EnvState:
        """The opponents hear the bids of the round so far."""
        rules = self.rules
        engine.check_rules(rules, position)
        position = jax.tree.map(jnp.asarray, position._replace(key=key))
        none, made = jnp.int32(engine.NO_BID), position.bidders >= 0
        opening = position._replace(
            current_player=position.opener,
            bid=none,
            bidder=none,
            bidders=jnp.full_like(position.bidders, -1),
        )

        def hear(_: Array, state: EnvState) -> EnvState:
            bid = jnp.argmax(made & (np.arange(rules.num_bids) > state.game.bid)).astype(jnp.int32)
            return self._tell(state, "observe", True, bid).replace(
                game=engine.step(rules, state.game, bid)
            )

        state = self._opened(opening, position.current_player, key)
        return lax.fori_loop(0, made.sum(), hear, state).replace(game=position)

    def _is_out(self, state: EnvState) -> Array:
        return state.game.terminated | (engine.dice_of(state.game, state.current_player) == 0)

    def _after_reset(self, new: EnvState, old: EnvState) -> EnvState:
        return new.replace(showdown=old.showdown)

    def _opened(self, start: engine.State, learner: Array, key: Array) -> EnvState:
        nobody = jnp.int32(-1)
        state = EnvState(
            **self._first_fields(start, learner, key),
            showdown=Showdown(0 * start.hands, start.bidders, nobody, nobody, start.palifico),
            memories=(),
        )
        memories = opponents.start(self._seating(state), jax.random.fold_in(key, 3))
        state = state.replace(memories=memories)
        return self._tell(state, "start_round", True)

    def _move(self, state: EnvState, action: ArrayLike) -> tuple[EnvState, Array]:
        rules, before = self.rules, state.game
        after, action = engine.step(rules, before, action), jnp.int32(action)
        moved = ~before.terminated & ~after.illegal
        called = moved & (action >= rules.num_bids)
        shown = Showdown(
            before.hands, before.bidders, before.current_player, action, before.palifico
        )
        state = self._tell(state, "observe", moved, action)
        state = self._tell(state, "showdown", called, before.hands)
        state = state.replace(game=after, showdown=pytrees.where(called, shown, state.showdown))
        state = self._tell(state, "start_round", called & ~after.terminated)

        rewards, terminated = after.rewards, after.terminated
        if self._has_opponents:
            out = (engine.dice_of(after, state.current_player) == 0) & ~terminated
            rewards, terminated = rewards - out / (rules.players - 1), terminated | out
        if self.reward == "round":
            rewards = engine.round_rewards(rules, before, after)
        return state.replace(terminated=terminated), rewards.astype(jnp.float32)

    def _opponent_action(self, state: EnvState, key: Array) -> Array:
        return opponents.act(self._seating(state), state.memories, key)

    def _tell(self, state: EnvState, hook: str, due: ArrayLike, *news: Array) -> EnvState:
        told = opponents.tell(self._seating(state), state.memories, hook, due, *news)
        return state.replace(memories=told)

    def _seating(self, state: EnvState) -> Seating:
        learner, drawn = state.current_player, state.drawn_opponents
        return Seating(self.rules, self._lineup, state.game, learner, drawn)
