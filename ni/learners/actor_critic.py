"""An actor-critic in which each round is an episode.

The critic sees every hand, and the policy sees only its own. The reward of a call can be computed
from the hands. So the policy gradient uses the exact values of both calls and samples only the
raises, and the critic has to learn only the value of raising.

The critic predicts one value for each group of players, as `features.groups` defines them. Group 0
is the player to move.
"""

import dataclasses
import functools
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from bluffbox_common import formats, pytrees
from bluffbox_common.learner import Metrics, WritesOwnFiles
from bluffbox_common.muon import muon
from bluffbox_common.pytree_base import number
from ni.game import engine
from ni.game.sampling import sample
from ni.learners.parts import step_rewards
from ni.play.env import Env, EnvState
from ni.play.learner import Learner
from ni.selfplay import features, network
from ni.selfplay.agent import SelfPlay

UNROLL_LENGTH = 8  # The moves of each game between two updates.
LAMBDA = 0.7


class Networks(NamedTuple):
    policy: network.Params
    critic: network.Params


class State(NamedTuple):
    """The training state, which the learner carries from one update to the next.

    Attributes:
        networks: The weights of the policy and the critic.
        optimiser: The state of the Muon optimiser.
        games: The games in progress in each environment.
        entropy: [] A running mean of the policy's entropy.
        loss: [] A running mean of the critic's squared error.
        forfeits: [] The number of steps in which a fixed opponent made an illegal move.
    """

    networks: Networks
    optimiser: optax.OptState
    games: tuple[EnvState, ...]
    entropy: Array
    loss: Array
    forfeits: Array


class Sample(NamedTuple):
    """One decision and its outcome, as a training example.

    Attributes:
        inputs: The policy's inputs.
        privileged: The critic's extra inputs.
        move: [] The policy's move.
        call_rewards: [2] The mover's reward if it had called liar, and if it had called exact.
        returns: [GROUPS] The λ-return of a player of each group.
        valid: [GROUPS] Whether the group has a player whose rewards are observed.
    """

    inputs: features.Inputs
    privileged: Array
    move: Array
    call_rewards: Array
    returns: Array
    valid: Array


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class ActorCritic(Learner, WritesOwnFiles):
    """Trains one policy, in one environment or in several with the same number of faces.

    Attributes:
        batch_size: The number of parallel games in each environment.
        width: The policy's hidden units for each face. The critic has two thirds as many.
        entropy: The initial weight of the entropy bonus. It decays linearly to `entropy_end`.
        updates: The number of updates in the run, over which the learning rate decays to zero.
        other_envs: More environments to train in, besides the one passed to `init` and `step`.
        rota: The index of the environment for each update, as a repeating cycle. Index 0 is the
            environment passed to `step`.
        axis: The name of the device axis inside `jax.shard_map`. Each device then plays a shard of
            the games, and holds a replica of the state.
    """

    shards_games = True
    smooths_metrics = True

    batch_size: int
    width: int
    learning_rate: float = number(0.01)
    entropy: float = number(0.05)
    entropy_end: float = number(0.01)
    updates: float = number(1.0)
    other_envs: tuple[Env, ...] = ()
    rota: tuple[int, ...] = (0,)
    axis: str | None = None

    @property
    def moves_per_step(self) -> int:
        return UNROLL_LENGTH * self.batch_size

    def for_rest_of_run(self, share: float) -> "ActorCritic":
        """Returns the learner for the rest of a longer run, given the `share` already done."""
        return dataclasses.replace(
            self,
            learning_rate=self.learning_rate * (1 - share),
            entropy=self.entropy + (self.entropy_end - self.entropy) * share,
        )

    def init(self, env: Env, key: Array) -> State:
        envs, (policy_key, critic_key, deal_key) = self._envs(env), jax.random.split(key, 3)
        critic = network.init(critic_key, network.critic_width(self.width), critic=True)
        networks = Networks(network.init(policy_key, self.width), critic)
        keys = _key_data(jax.random.split(deal_key, (len(envs), self.batch_size)))
        games = tuple(
            _without_observation(jax.vmap(one.init)(keys[n])) for n, one in enumerate(envs)
        )
        zero = jnp.float32(0)
        return State(networks, self._optimiser().init(networks), games, zero, zero, jnp.int32(0))

    def step(self, env: Env, state: State, key: Array) -> tuple[State, Metrics]:
        envs, axis = self._envs(env), self.axis
        (_, done), *_ = optax.tree_utils.tree_get_all_with_path(state.optimiser, "count")
        shard_size = self.batch_size // (lax.axis_size(axis) if axis else 1)
        slots = jnp.arange(shard_size) + (shard_size * lax.axis_index(axis) if axis else 0)
        own = pytrees.rows(state.games, slots) if axis else state.games

        def play_in(n: int) -> tuple[tuple[EnvState, ...], Sample, Array]:
            games, samples, forfeits = _collect(envs[n], state.networks, own[n], key, slots)
            return (*own[:n], games, *own[n + 1 :]), samples, forfeits

        plays = [functools.partial(play_in, n) for n in range(len(envs))]
        games, samples, forfeits = lax.switch(jnp.asarray(self.rota)[done % len(self.rota)], plays)
        weight = self.entropy + (self.entropy_end - self.entropy) * done / self.updates

        def mean_loss(networks: Networks) -> tuple[Array, tuple[Array, Array]]:
            objective, entropy, error = (
                x.mean() for x in jax.vmap(_loss_terms, (None, 0))(networks, samples)
            )
            return error - objective - weight * entropy, (entropy, error)

        gradient, (entropy, error) = jax.grad(mean_loss, has_aux=True)(state.networks)
        if axis:
            gradient, entropy, error = lax.pmean((gradient, entropy, error), axis)
            games, forfeits = lax.all_gather(games, axis, tiled=True), lax.psum(forfeits, axis)
        changes, moments = self._optimiser().update(gradient, state.optimiser, state.networks)
        rate = jnp.maximum(1 / (done + 1), 0.01)
        state = State(
            networks=optax.apply_updates(state.networks, changes),
            optimiser=moments,
            games=games,
            entropy=state.entropy + rate * (entropy - state.entropy),
            loss=state.loss + rate * (error - state.loss),
            forfeits=state.forfeits + forfeits,
        )
        return state, {"entropy": state.entropy, "loss": state.loss}

    def agent(self, env: Env, state: State) -> SelfPlay:
        return SelfPlay(state.networks.policy)

    def saw_forfeit(self, state: State) -> bool:
        return bool(state.forfeits)

    def write_files(self, env: Env, state: State, folder: Path) -> None:
        self.agent(env, state).save(folder / formats.AGENT.file, state.networks.critic)

    def _envs(self, env: Env) -> list[Env]:
        return [dataclasses.replace(one, reward="round") for one in (env, *self.other_envs)]

    def _optimiser(self) -> optax.GradientTransformation:
        """Returns Muon, whose updates are orthogonal matrices. It needs fewer moves than Adam."""
        return muon(
            lambda step: self.learning_rate * (1 - step / self.updates), beta=0.9, weight_decay=0.01
        )


def _loss_terms(networks: Networks, one: Sample) -> tuple[Array, Array, Array]:
    """Returns the policy objective, the entropy and the critic's loss, for one decision."""
    logs = network.log_policy(networks.policy, one.inputs)
    values = network.values(networks.critic, one.inputs, one.privileged)
    chances, raising = jnp.exp(logs), lax.stop_gradient(values[0])
    raised = one.move < len(logs) - 2
    log_chance = jnp.sum(jnp.where(np.arange(len(logs)) == one.move, logs, 0))
    objective = raised * log_chance * (one.returns[0] - raising)
    objective += jnp.sum(chances[-2:] * (one.call_rewards - raising))
    error = raised * jnp.sum(one.valid * (values - one.returns) ** 2) / 2
    return objective, -jnp.sum(chances * logs), error


class PolicyAndValues(NamedTuple):
    """The policy and value estimates at a position, for each of the [P or 1] rewarded seats.

    Attributes:
        chances: [F · R + 2] The policy.
        call_rewards: [2, P or 1] The exact rewards of calling liar and of the exact call.
        raise_value: The critic's estimate of the value if the mover raises.
        value: The expectation of `calls` and `raising` under the policy.
    """

    chances: Array
    call_rewards: Array
    raise_value: Array
    value: Array


def _collect(
    env: Env, networks: Networks, games: EnvState, key: Array, slots: Array
) -> tuple[EnvState, Sample, Array]:
    """Plays UNROLL_LENGTH moves in each game. Returns the games, the samples, and the forfeits."""
    rules = env.rules

    def look(state: EnvState) -> tuple[features.Inputs, Array]:
        seen = features.inputs(rules, engine.observe(state.game, state.current_player))
        return lax.optimization_barrier((seen, features.privileged_inputs(rules, state.game, seen)))

    def groups_of(state: EnvState) -> Array:
        """Returns a mask [GROUPS, P or 1] of the rewards that belong to each group."""
        if len(state.rewards) == 1:
            return jnp.arange(features.GROUPS)[:, None] == 0
        return features.groups(state.game.dice, state.current_player)

    def scale(state: EnvState) -> Array | int:
        """Returns a reward scale that gives every round about the same weight.

        With many dice in play, losing one die changes a player's share very little.
        """
        return 1 if rules.one_round else state.game.dice.sum()

    def outlook(state: EnvState, seen: features.Inputs, hidden: Array) -> PolicyAndValues:
        chances, now = jnp.exp(network.log_policy(networks.policy, seen)), state.game
        ends = [engine.step(rules, now, call) for call in seen.actions[-2:]]
        calls = scale(state) * jnp.stack([engine.round_rewards(rules, now, end) for end in ends])
        if len(state.rewards) == 1:
            calls = calls[:, now.current_player, None]
        by_group = network.values(networks.critic, seen, hidden)
        raising = jnp.sum(groups_of(state) * by_group[:, None], 0)
        value = raising + jnp.sum(chances[-2:, None] * (calls - raising), 0)
        return PolicyAndValues(chances, calls, raising, value)

    def move(state: EnvState, key: Array) -> tuple[EnvState, pytrees.Tree]:
        (seen, hidden), (move_key, step_key) = look(state), jax.random.split(key)
        ahead, groups = outlook(state, seen, hidden), groups_of(state)
        chosen = sample(move_key, ahead.chances)
        action = lax.optimization_barrier(seen.actions[chosen])
        after = _without_observation(env.step(state, action, _key_data(step_key)))
        goes_on = (after.steps > 0) & (after.game.round == state.game.round)
        own_calls = jnp.sum(groups[0] * ahead.call_rewards, 1)
        # A game may end for the learner before its first turn. Such a step is masked out.
        has_turn = ~state.game.terminated & (state.game.current_player == state.current_player)
        seen = seen._replace(legal=seen.legal & has_turn)
        decision = Sample(seen, hidden, chosen, own_calls, jnp.zeros(0), valid=groups & has_turn)
        outcome = ahead, action < rules.num_bids, scale(state) * step_rewards(state, after), goes_on
        return after, (decision, outcome, after.illegal)

    def lambda_return(
        later: Array, outcome: tuple[PolicyAndValues, Array, Array, Array]
    ) -> tuple[Array, Array]:
        """G = value + λ · (reward + G′ - raising) after a raise, and G = value after a call."""
        ahead, raised, reward, goes_on = outcome
        returns = reward + goes_on * later
        return ahead.value + LAMBDA * raised * (returns - ahead.raise_value), returns

    def one_game(state: EnvState, slot: Array) -> tuple[EnvState, Sample, Array]:
        keys = jax.random.split(jax.random.fold_in(key, slot), UNROLL_LENGTH)
        state, (samples, outcomes, forfeits) = lax.scan(move, state, keys)
        _, returns = lax.scan(
            lambda_return, outlook(state, *look(state)).value, outcomes, reverse=True
        )
        members = samples.valid.sum(2)
        by_group = jnp.sum(samples.valid * returns[:, None], 2) / jnp.maximum(members, 1)
        return state, samples._replace(returns=by_group, valid=members > 0), forfeits.sum()

    games, samples, forfeits = jax.vmap(one_game, out_axes=(0, 1, 0))(games, slots)
    return (
        games,
        jax.tree.map(lambda x: lax.collapse(x, 0, 2), samples),
        forfeits.sum(dtype=jnp.int32),
    )


def _without_observation(state: EnvState) -> EnvState:
    """Drops the fields that the policy does not use, so that they are never computed."""
    return state.replace(observation=None, legal_action_mask=None, ending=None)


def _key_data(keys: Array) -> Array:
    """Returns keys as plain integers, which a checkpoint can hold."""
    return jax.random.key_data(keys)
