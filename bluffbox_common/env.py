"""The base of both games' environments, in the style of pgx.

It adds to a game's engine the flags that end an episode, automatic resets, a limit on moves, and
opponents. When there are opponents, "the learner" is the player whom the caller controls.
"""

import abc
import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.typing import ArrayLike

from bluffbox_common import backend, pytrees, streams
from bluffbox_common.callbacks import clear_legal_unless
from bluffbox_common.compiling import jit
from bluffbox_common.display import Displayable
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.integers import as_index
from bluffbox_common.lineup import Lineup
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.serialization import Serializable

GameState = Any  # The `State` of either engine.


class FinalState(NamedTuple):
    """A game's final state, and its player to move. With opponents, that player is the learner."""

    game: GameState
    player: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvState(Serializable, Displayable):
    """The state of one game in an environment with P players and A actions.

    Attributes:
        current_player: [] The player to move. With opponents, this is always the learner, the
            player whom the caller controls.
        observation: That player's observation, as float32.
        legal_action_mask: [A] The legal actions. It is all true in a finished game, so that
            sampling from it stays safe.
        rewards: The last step's rewards: [P] by seat, or [1] for the learner if there are
            opponents.
        terminated: [] Whether the last step ended the game, or eliminated the learner.
        truncated: [] Whether the game reached the limit on moves without terminating.
        illegal: [] Whether an illegal action, the caller's or an opponent's, ended the game.
        steps: [] The number of calls of `step` in this game.
        game: The engine's own state, including all hidden information.
        ending: With `auto_reset`, the final state of the previous game. `final_observation` reads
            it.
        drawn_opponents: [P - 1] With pools of opponents, each opponent's index in its pool.
        deferred_rewards: [1] With opponents, the reward that the learner got before its first turn.
            The first step adds it to `rewards`.
    """

    current_player: Array
    observation: Array
    legal_action_mask: Array
    rewards: Array
    terminated: Array
    truncated: Array
    illegal: Array
    steps: Array
    game: GameState
    ending: FinalState | None = None
    drawn_opponents: Array | None = None
    deferred_rewards: Array | None = None

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def _svg_of_one(self) -> str:
        return self.game.to_svg()

    def _text_of_one(self) -> str:
        flags = [name for name in ("terminated", "truncated", "illegal") if getattr(self, name)]
        rewards = ", ".join(f"{reward:.3g}" for reward in self.rewards.tolist())
        return f"{self.game}\n" + "; ".join([f"Step {self.steps}", f"rewards {rewards}", *flags])


S = TypeVar("S", bound=EnvState)


class BaseEnv(PyTree, abc.ABC, Generic[S]):
    """The base of both environments. Each method handles one game; apply `jit` and `vmap` to it."""

    reward: str
    auto_reset: bool
    opponents: Any
    max_moves: int | None

    def init(self, key: Array, position: GameState | None = None) -> S:
        """Returns a new game. Any opponents move until it is the learner's turn.

        The game may end for the learner before its first turn. The first `step` then ignores the
        action, and reports the result. So every game has one step that is `terminated`, and every
        reward is returned by a step.

        The game may start from a `position`, which is a `State` of the engine. The learner is then
        the player to move in that position. In Liar's Dice, the dice of later rounds come from
        `key`.
        """
        if position is None:
            return self._run("_init", key)
        expected = jax.eval_shape(self._initial_state, jax.random.key(0)).game
        if not isinstance(position, type(expected)) or _shapes(position) != _shapes(expected):
            raise InputError(
                "position must be the State of one game, with this environment's rules or board"
            )
        return self._run("_init_at", key, position)

    def step(self, state: S, action: ArrayLike, key: Array | None = None) -> S:
        """Plays `action` and then any opponents' moves, and returns the next state.

        `key` is required if there are opponents or `auto_reset` is on. Without `auto_reset`, a
        finished game stays as it is, with zero rewards.
        """
        if key is None and (self.auto_reset or self._has_opponents):
            raise InputError("step needs a key when the environment has auto_reset or opponents")
        return self._run(
            "_step", state, as_index(action), jax.random.key(0) if key is None else key
        )

    def final_observation(self, state: S) -> Array:
        """Returns the observation of the player to move at the end of the last game.

        `auto_reset` replaces that observation by the new game's, but a learner needs it to
        bootstrap when a step is `truncated`. Until a game has ended, this returns the first game's
        initial observation. Without `auto_reset`, it always returns `state.observation`.
        """
        if state.ending is None:
            return self.observe(state)
        return self._observation_tensor(*state.ending)

    def observe(self, state: S, player: ArrayLike | None = None) -> Array:
        """Returns the game's `observation_tensor` for `player`, by default the one to move."""
        return self._observation_tensor(
            state.game, state.current_player if player is None else player
        )

    @abc.abstractmethod
    def _observation_tensor(self, game: GameState, player: ArrayLike) -> Array: ...

    @property
    def _has_opponents(self) -> bool:
        return len(self.opponents) > 0

    @property
    @abc.abstractmethod
    def _has_expensive_opponent(self) -> bool:
        """Whether an opponent is too expensive to run in games where it is not to move."""

    @property
    @abc.abstractmethod
    def _max_game_length(self) -> int: ...

    @abc.abstractmethod
    def _initial_state(self, key: Array) -> S:
        """Returns a game before any move. With opponents, `current_player` is the learner."""

    @abc.abstractmethod
    def _initial_state_at(self, key: Array, position: GameState) -> S:
        """Returns a game in `position`. The learner is the player to move there."""

    @abc.abstractmethod
    def _move(self, state: S, action: ArrayLike) -> tuple[S, Array]:
        """Returns the state with its new `game` and `terminated`, and the move's rewards [P]."""

    @abc.abstractmethod
    def _opponent_action(self, state: S, key: Array) -> Array: ...

    def _is_out(self, state: S) -> Array:
        """Returns whether the game is over for the learner."""
        return state.game.terminated

    def _after_reset(self, new: S, old: S) -> S:
        """Returns the `new` game, with any further fields that it carries over from `old`."""
        return new

    def _check(self, rewards: tuple[str, ...]) -> None:
        if self.reward not in rewards:
            raise InputError(f"reward must be {' or '.join(rewards)}, not {self.reward!r}")
        if not isinstance(self.auto_reset, bool):
            raise InputError(f"auto_reset must be True or False, not {self.auto_reset!r}")
        if self.max_moves is not None:
            whole_number("max_moves", self.max_moves, 1, 2**31 - 1)

    def _line_up(self, game: Hashable, make: Callable[[list[list[Any]]], Lineup[Any]]) -> None:
        """Replaces `opponents` by a `Lineup`, which `make` builds from each seat's pool.

        `dataclasses.replace` passes the `Lineup` on to a copy of the environment. The copy then has
        nothing to load or to prepare, so it can also be made inside compiled code.
        """
        opponents = self.opponents
        if isinstance(opponents, Lineup):
            if opponents.game == game:
                return
            opponents = opponents.given or opponents
        pools = list(map(_as_list, _as_list(opponents)))
        if not all(pools):
            raise InputError("a pool of opponents must not be empty")
        vars(self)["opponents"] = dataclasses.replace(make(pools), game=game, given=pools)

    def _initial_fields(self, game: GameState, learner: Array, key: Array) -> dict[str, Any]:
        rewards = jnp.zeros_like(game.rewards[:1] if self._has_opponents else game.rewards)
        return {
            "current_player": learner,
            "observation": None,  # `_with_observation` fills these two in.
            "legal_action_mask": None,
            "rewards": rewards,
            "deferred_rewards": rewards if self._has_opponents else None,
            "terminated": game.terminated,
            "truncated": jnp.bool_(False),
            "illegal": game.illegal,
            "steps": jnp.int32(0),
            "game": game,
            "drawn_opponents": self.opponents.draw(jax.random.fold_in(key, 2)),
        }

    @jit(static="name")
    def _run(self, name: str, *arguments: pytrees.Tree) -> S:
        method = getattr(type(self), name)
        return (sequential_vmap(method) if self._is_sequential else method)(self, *arguments)

    @property
    def _is_sequential(self) -> bool:
        """Whether `vmap` runs the games one after another."""
        return self._has_expensive_opponent and backend.on_cpu()

    def _move_with_rewards(self, state: S, action: ArrayLike) -> S:
        """Plays `action`, and adds its rewards to those in `state`."""
        after, rewards = self._move(state, action)
        step_rewards = rewards[state.current_player, None] if self._has_opponents else rewards
        return after.replace(rewards=state.rewards + step_rewards, illegal=after.game.illegal)

    def _until_learner(self, state: S, key: Array, is_needed: ArrayLike = True) -> S:
        """Plays the opponents' moves until it is the learner's turn.

        The game is truncated if that turn does not come within `_max_game_length` moves. No move is
        played unless `is_needed` is true.
        """
        if not self._has_opponents:
            return state
        seed = streams.seed_of(key)

        def opponent_to_move(state: S) -> Array:
            is_other_seat = state.game.current_player != state.current_player
            return jnp.logical_and(is_needed, ~state.terminated & is_other_seat)

        def should_continue(carry: tuple[S, Array]) -> Array:
            return opponent_to_move(carry[0]) & (carry[1] < self._max_game_length)

        def one_move(carry: tuple[S, Array]) -> tuple[S, Array]:
            state, moves = carry
            game = (
                clear_legal_unless(should_continue(carry), state.game)
                if self._has_expensive_opponent
                else state.game
            )
            action = self._opponent_action(state.replace(game=game), streams.for_move(seed, moves))
            return self._move_with_rewards(state, lax.optimization_barrier(action)), moves + 1

        state, _ = lax.while_loop(should_continue, one_move, (state, jnp.int32(0)))
        return state.replace(truncated=opponent_to_move(state))

    def _new_game(self, key: Array, is_needed: ArrayLike = True) -> S:
        """Returns a new game. The results of any opponents' moves are deferred to its first step.

        Under `vmap` this runs for every game, so the opponents move only if `is_needed` is true.
        """
        if not self._has_opponents:
            return self._initial_state(key)
        initial = self._initial_state(streams.fold_in(key, 0))
        state = self._until_learner(initial, streams.fold_in(key, 1), is_needed)
        return state.replace(
            deferred_rewards=state.rewards,
            rewards=initial.rewards,
            terminated=initial.terminated,
            truncated=initial.truncated,
            illegal=initial.illegal,
        )

    def _learners_move(self, state: S, action: ArrayLike) -> S:
        """Plays `action` if the learner is to move, and adds any deferred reward."""
        if not self._has_opponents:
            return self._move_with_rewards(state, action)
        has_turn, deferred = self._has_turn(state), state.deferred_rewards
        assert deferred is not None
        after = self._move_with_rewards(
            state.replace(game=clear_legal_unless(has_turn, state.game)), action
        )
        return after.replace(
            game=pytrees.where(has_turn, after.game, state.game),
            terminated=jnp.where(has_turn, after.terminated, self._is_out(state)),
            rewards=after.rewards + deferred,
            deferred_rewards=jnp.zeros_like(deferred),
        )

    def _has_turn(self, state: S) -> Array:
        return ~state.game.terminated & (state.game.current_player == state.current_player)

    def _observer(self, state: S) -> Array:
        return state.current_player if self._has_opponents else state.game.current_player

    def _with_observation(self, state: S) -> S:
        """Fills in the current player, the observation and the mask of legal actions."""
        player, has_no_move = self._observer(state), _is_done(state)
        if self._has_opponents:
            has_no_move |= ~self._has_turn(state)
        return state.replace(
            current_player=player,
            observation=self.observe(state, player),
            legal_action_mask=state.game.legal_action_mask | has_no_move,
        )

    def _as_first_state(self, state: S) -> S:
        ending = FinalState(state.game, self._observer(state)) if self.auto_reset else None
        return self._with_observation(state).replace(ending=ending)

    def _init(self, key: Array) -> S:
        return self._as_first_state(self._new_game(key))

    def _init_at(self, key: Array, position: GameState) -> S:
        return self._as_first_state(self._initial_state_at(key, position))

    def _step(self, state: S, action: ArrayLike, key: Array) -> S:
        play_key, reset_key = streams.fold_in(key, 0), streams.fold_in(key, 1)
        ending, no_rewards = state.ending, jnp.zeros_like(state.rewards)
        state = state.replace(
            observation=None, legal_action_mask=None, ending=None, rewards=no_rewards
        )
        before = state.replace(truncated=jnp.bool_(False), steps=state.steps + 1)
        after = self._until_learner(self._learners_move(before, action), play_key)
        at_limit = after.steps >= (self.max_moves or self._max_game_length)
        after = after.replace(truncated=~after.terminated & (after.truncated | at_limit))
        if not self.auto_reset:
            return self._with_observation(pytrees.where(_is_done(state), state, after))

        def reset(key: Array) -> S:
            return self._after_reset(self._new_game(key, _is_done(after)), after)

        if self._has_opponents and not self._is_sequential:
            # Under `vmap`, a `cond` would copy the opponents' tables for every game.
            next_state = self._with_observation(
                pytrees.where(_is_done(after), reset(reset_key), after)
            )
        else:
            next_state = self._with_observation(
                lax.cond(_is_done(after), reset, lambda _: after, reset_key)
            )
        if ending is not None:  # A caller that does not need it may have set it to None.
            ending = pytrees.where(
                _is_done(after), FinalState(after.game, self._observer(after)), ending
            )
        return next_state.replace(
            ending=ending,
            rewards=after.rewards,
            terminated=after.terminated,
            truncated=after.truncated,
            illegal=after.illegal,
        )


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _is_done(state: EnvState) -> Array:
    return state.terminated | state.truncated


def _shapes(game: GameState) -> list[tuple[int, ...]]:
    return list(map(jnp.shape, jax.tree.leaves(game)))
