"""Liar's Dice as a reinforcement learning environment."""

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
from ni.agents.base import Agent, Memory, PlayContext
from ni.game import engine, tensor
from ni.game.rules import Rules
from ni.play import opponents
from ni.play.opponents import Seating
from ni.play.registry import AgentName, make_agents


class Showdown(NamedTuple):
    """The last finished round, whose hands every player has seen. Players are indexed by seat.

    Attributes:
        hands: [P, F] Each player's dice of each face, or zeros before the first call.
        bidders: [B] The seat that made each bid, or -1.
        caller: [] The seat that made the call, or -1 before the first call.
        call: [] The action of that call.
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
    """The state of one game in an `Env`. It has pgx's fields, and the engine's `State` as `game`.

    Attributes:
        showdown: The hands, bids and call of the last finished round. Just after an automatic
            reset, that round is from the previous game.
        memories: The opponents' memories, with one entry for each kind of opponent.
    """

    showdown: Showdown
    memories: tuple[Memory, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Env(env.BaseEnv[EnvState]):
    """A Liar's Dice environment in the style of pgx. Its methods take one game; add `vmap`.

    The player who bids first is chosen at random.

    Attributes:
        rules: The `Rules`, or the name of a preset.
        reward: `game` or `round`. `game` gives 1 for winning the game and -1 / (P - 1) for losing
            it, with P players. `round` gives, at each call, the change in a player's share of all
            the dice. Under one-round rules the two are the same.
        auto_reset: Whether the step that ends a game returns the first state of a new game. That
            state has the finished game's rewards and flags, such as `terminated`.
        opponents: Empty for self-play, in which the learner moves for every seat. Otherwise, one
            agent or name for each seat after the learner's, in playing order. An entry may be a
            list, from which one opponent is sampled for each game. With opponents, the learner's
            seat is random, and the game ends as soon as the learner is out.
        max_moves: The number of calls to `step` after which a game is truncated. The default limit
            is reached only with `exact="calza"`, where a right exact call wins back a die.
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
        agents = make_agents([name for pool in pools for name in pool])
        PlayContext(self.rules, "an opponent in training starts every game with no memory").check(
            agents
        )
        prepared = iter([agent.for_rules(self.rules) for agent in agents])
        return Lineup.of(
            [[next(prepared) for _ in pool] for pool in pools], stack=len(agents) > len(pools)
        )

    @property
    def _lineup(self) -> Lineup[Agent]:
        return cast(Lineup[Agent], self.opponents)

    @property
    def num_players(self) -> int:
        """The number of seats."""
        return self.rules.players

    @property
    def num_actions(self) -> int:
        """The length of `legal_action_mask`."""
        return self.rules.num_actions

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of `observation` in one game."""
        return (tensor.tensor_size(self.rules),)

    def _observation_tensor(self, game: engine.State, player: ArrayLike) -> Array:
        return tensor.observation_tensor(self.rules, engine.observe(game, player))

    @property
    def _has_expensive_opponent(self) -> bool:
        return not all(agent.acts_cheaply for agent in self._lineup.groups)

    @property
    def _max_game_length(self) -> int:
        return engine.move_limit(self.rules)

    def _initial_state(self, key: Array) -> EnvState:
        """Starts a game, with a random opener and a random seat for the learner."""
        # No roll of the dice uses these two positions in the key's random stream.
        opener, learner = (
            jnp.int32(streams.bits(key, number) % self.rules.players) for number in (-2, -3)
        )
        return self._as_env_state(engine.init(self.rules, key, opener), learner, key)

    def _initial_state_at(self, key: Array, position: engine.State) -> EnvState:
        """Starts a game at `position`, and replays the round's bids so far to the opponents."""
        rules = self.rules
        engine.check_rules(rules, position)
        position = jax.tree.map(jnp.asarray, position._replace(key=key))
        no_bid, made = jnp.int32(engine.NO_BID), position.bidders >= 0
        opening = position._replace(
            current_player=position.opener,
            bid=no_bid,
            bidder=no_bid,
            bidders=jnp.full_like(position.bidders, -1),
        )

        def replay_bid(_: Array, state: EnvState) -> EnvState:
            bid = jnp.argmax(made & (np.arange(rules.num_bids) > state.game.bid)).astype(jnp.int32)
            return self._update_memories(state, "observe", True, bid).replace(
                game=engine.step(rules, state.game, bid)
            )

        state = self._as_env_state(opening, position.current_player, key)
        return lax.fori_loop(0, made.sum(), replay_bid, state).replace(game=position)

    def _is_out(self, state: EnvState) -> Array:
        return state.game.terminated | (engine.dice_of(state.game, state.current_player) == 0)

    def _after_reset(self, new: EnvState, old: EnvState) -> EnvState:
        return new.replace(showdown=old.showdown)

    def _as_env_state(self, start: engine.State, learner: Array, key: Array) -> EnvState:
        nobody = jnp.int32(-1)
        state = EnvState(
            **self._initial_fields(start, learner, key),
            showdown=Showdown(0 * start.hands, start.bidders, nobody, nobody, start.palifico),
            memories=(),
        )
        memories = opponents.start(self._seating(state), jax.random.fold_in(key, 3))
        state = state.replace(memories=memories)
        return self._update_memories(state, "start_round", True)

    def _move(self, state: EnvState, action: ArrayLike) -> tuple[EnvState, Array]:
        rules, before = self.rules, state.game
        after, action = engine.step(rules, before, action), jnp.int32(action)
        moved = ~before.terminated & ~after.illegal
        called = moved & (action >= rules.num_bids)
        showdown = Showdown(
            before.hands, before.bidders, before.current_player, action, before.palifico
        )
        state = self._update_memories(state, "observe", moved, action)
        state = self._update_memories(state, "showdown", called, before.hands)
        state = state.replace(game=after, showdown=pytrees.where(called, showdown, state.showdown))
        state = self._update_memories(state, "start_round", called & ~after.terminated)

        rewards, terminated = after.rewards, after.terminated
        if self._has_opponents:
            out = (engine.dice_of(after, state.current_player) == 0) & ~terminated
            rewards, terminated = rewards - out / (rules.players - 1), terminated | out
        if self.reward == "round":
            rewards = engine.round_rewards(rules, before, after)
        return state.replace(terminated=terminated), rewards.astype(jnp.float32)

    def _opponent_action(self, state: EnvState, key: Array) -> Array:
        return opponents.act(self._seating(state), state.memories, key)

    def _update_memories(
        self, state: EnvState, hook: str, due: ArrayLike, *hook_args: Array
    ) -> EnvState:
        memories = opponents.update_memories(
            self._seating(state), state.memories, hook, due, *hook_args
        )
        return state.replace(memories=memories)

    def _seating(self, state: EnvState) -> Seating:
        learner, drawn = state.current_player, state.drawn_opponents
        return Seating(self.rules, self._lineup, state.game, learner, drawn)
