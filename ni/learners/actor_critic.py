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
LAMBDA = 0.7  # The λ of the λ-returns.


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

    def for_rest_of_run(self, fraction: float) -> "ActorCritic":
        """Returns the learner for the rest of a longer run, given the `fraction` done."""
        return dataclasses.replace(
            self,
            learning_rate=self.learning_rate * (1 - fraction),
            entropy=self.entropy + (self.entropy_end - self.entropy) * fraction,
        )

    def init(self, env: Env, key: Array) -> State:
        envs, (policy_key, critic_key, deal_key) = self._envs(env), jax.random.split(key, 3)
        critic = network.init(critic_key, network.critic_width(self.width), critic=True)
        networks = Networks(network.init(policy_key, self.width), critic)
        keys = _key_data(jax.random.split(deal_key, (len(envs), self.batch_size)))
        games = tuple(
            _without_observation(jax.vmap(each_env.init)(keys[n]))
            for n, each_env in enumerate(envs)
        )
        zero = jnp.float32(0)
        return State(networks, self._optimiser().init(networks), games, zero, zero, jnp.int32(0))

    def step(self, env: Env, state: State, key: Array) -> tuple[State, Metrics]:
        envs, axis = self._envs(env), self.axis
        (_, updates_done), *_ = optax.tree_utils.tree_get_all_with_path(state.optimiser, "count")
        shard_size = self.batch_size // (lax.axis_size(axis) if axis else 1)
        game_indices = jnp.arange(shard_size) + (shard_size * lax.axis_index(axis) if axis else 0)
        shard = pytrees.rows(state.games, game_indices) if axis else state.games

        def play_in(n: int) -> tuple[tuple[EnvState, ...], Sample, Array]:
            games, samples, forfeits = _collect(
                envs[n], state.networks, shard[n], key, game_indices
            )
            return (*shard[:n], games, *shard[n + 1 :]), samples, forfeits

        plays = [functools.partial(play_in, n) for n in range(len(envs))]
        games, samples, forfeits = lax.switch(
            jnp.asarray(self.rota)[updates_done % len(self.rota)], plays
        )
        entropy_weight = (
            self.entropy + (self.entropy_end - self.entropy) * updates_done / self.updates
        )

        def mean_loss(networks: Networks) -> tuple[Array, tuple[Array, Array]]:
            objective, entropy, critic_loss = (
                x.mean() for x in jax.vmap(_loss_terms, (None, 0))(networks, samples)
            )
            return critic_loss - objective - entropy_weight * entropy, (entropy, critic_loss)

        gradient, (entropy, critic_loss) = jax.grad(mean_loss, has_aux=True)(state.networks)
        if axis:
            gradient, entropy, critic_loss = lax.pmean((gradient, entropy, critic_loss), axis)
            games, forfeits = lax.all_gather(games, axis, tiled=True), lax.psum(forfeits, axis)
        updates, opt_state = self._optimiser().update(gradient, state.optimiser, state.networks)
        smoothing = jnp.maximum(1 / (updates_done + 1), 0.01)
        state = State(
            networks=optax.apply_updates(state.networks, updates),
            optimiser=opt_state,
            games=games,
            entropy=state.entropy + smoothing * (entropy - state.entropy),
            loss=state.loss + smoothing * (critic_loss - state.loss),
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
        return [
            dataclasses.replace(each_env, reward="round") for each_env in (env, *self.other_envs)
        ]

    def _optimiser(self) -> optax.GradientTransformation:
        """Returns Muon, whose updates are orthogonal matrices. It needs fewer moves than Adam."""
        return muon(
            lambda step: self.learning_rate * (1 - step / self.updates), beta=0.9, weight_decay=0.01
        )


def _loss_terms(networks: Networks, example: Sample) -> tuple[Array, Array, Array]:
    """Returns the policy objective, the entropy and the critic's loss, for one decision."""
    log_probs = network.log_policy(networks.policy, example.inputs)
    values = network.values(networks.critic, example.inputs, example.privileged)
    chances, raise_value = jnp.exp(log_probs), lax.stop_gradient(values[0])
    raised = example.move < len(log_probs) - 2
    move_log_prob = jnp.sum(jnp.where(np.arange(len(log_probs)) == example.move, log_probs, 0))
    objective = raised * move_log_prob * (example.returns[0] - raise_value)
    objective += jnp.sum(chances[-2:] * (example.call_rewards - raise_value))
    critic_loss = raised * jnp.sum(example.valid * (values - example.returns) ** 2) / 2
    return objective, -jnp.sum(chances * log_probs), critic_loss


class PolicyAndValues(NamedTuple):
    """The policy and the value estimates in one state.

    There is a value for each seat that gets rewards: all P seats in self-play, and only the
    learner's seat against fixed opponents.

    Attributes:
        chances: [F · R + 2] The policy.
        call_rewards: [2, P or 1] The exact rewards of calling liar and of the exact call.
        raise_value: [P or 1] The critic's estimate of the value if the mover raises.
        value: [P or 1] The expectation of `call_rewards` and `raise_value` under the policy.
    """

    chances: Array
    call_rewards: Array
    raise_value: Array
    value: Array


def _collect(
    env: Env, networks: Networks, games: EnvState, key: Array, game_indices: Array
) -> tuple[EnvState, Sample, Array]:
    """Plays UNROLL_LENGTH moves in each game. Returns the games, the samples, and the forfeits."""
    rules = env.rules

    def network_inputs(state: EnvState) -> tuple[features.Inputs, Array]:
        inputs = features.inputs(rules, engine.observe(state.game, state.current_player))
        return lax.optimization_barrier(
            (inputs, features.privileged_inputs(rules, state.game, inputs))
        )

    def groups_of(state: EnvState) -> Array:
        """Returns a mask [GROUPS, P or 1] of the rewards that belong to each group."""
        if len(state.rewards) == 1:
            return jnp.arange(features.GROUPS)[:, None] == 0
        return features.groups(state.game.dice, state.current_player)

    def reward_scale(state: EnvState) -> Array | int:
        """Returns a reward scale that gives every round about the same weight.

        With many dice in play, losing one die changes a player's share of them very little.
        """
        return 1 if rules.one_round else state.game.dice.sum()

    def policy_and_values(
        state: EnvState, inputs: features.Inputs, privileged: Array
    ) -> PolicyAndValues:
        chances, game = jnp.exp(network.log_policy(networks.policy, inputs)), state.game
        ends = [engine.step(rules, game, call) for call in inputs.actions[-2:]]
        call_rewards = reward_scale(state) * jnp.stack(
            [engine.round_rewards(rules, game, end) for end in ends]
        )
        if len(state.rewards) == 1:
            call_rewards = call_rewards[:, game.current_player, None]
        by_group = network.values(networks.critic, inputs, privileged)
        raise_value = jnp.sum(groups_of(state) * by_group[:, None], 0)
        value = raise_value + jnp.sum(chances[-2:, None] * (call_rewards - raise_value), 0)
        return PolicyAndValues(chances, call_rewards, raise_value, value)

    def move(state: EnvState, key: Array) -> tuple[EnvState, pytrees.Tree]:
        (inputs, privileged), (move_key, step_key) = network_inputs(state), jax.random.split(key)
        estimates, groups = policy_and_values(state, inputs, privileged), groups_of(state)
        chosen = sample(move_key, estimates.chances)
        action = lax.optimization_barrier(inputs.actions[chosen])
        after = _without_observation(env.step(state, action, _key_data(step_key)))
        continues = (after.steps > 0) & (after.game.round == state.game.round)
        own_call_rewards = jnp.sum(groups[0] * estimates.call_rewards, 1)
        # A game may end for the learner before its first turn. Such a step is masked out.
        has_turn = ~state.game.terminated & (state.game.current_player == state.current_player)
        inputs = inputs._replace(legal=inputs.legal & has_turn)
        decision = Sample(
            inputs, privileged, chosen, own_call_rewards, jnp.zeros(0), valid=groups & has_turn
        )
        outcome = (
            estimates,
            action < rules.num_bids,
            reward_scale(state) * step_rewards(state, after),
            continues,
        )
        return after, (decision, outcome, after.illegal)

    def lambda_return(
        next_return: Array, outcome: tuple[PolicyAndValues, Array, Array, Array]
    ) -> tuple[Array, Array]:
        """G = value + λ · (reward + G′ - raise_value) after a raise, and value after a call."""
        estimates, raised, reward, continues = outcome
        returns = reward + continues * next_return
        return estimates.value + LAMBDA * raised * (returns - estimates.raise_value), returns

    def one_game(state: EnvState, game_index: Array) -> tuple[EnvState, Sample, Array]:
        keys = jax.random.split(jax.random.fold_in(key, game_index), UNROLL_LENGTH)
        state, (samples, outcomes, forfeits) = lax.scan(move, state, keys)
        _, returns = lax.scan(
            lambda_return,
            policy_and_values(state, *network_inputs(state)).value,
            outcomes,
            reverse=True,
        )
        members = samples.valid.sum(2)
        by_group = jnp.sum(samples.valid * returns[:, None], 2) / jnp.maximum(members, 1)
        return state, samples._replace(returns=by_group, valid=members > 0), forfeits.sum()

    games, samples, forfeits = jax.vmap(one_game, out_axes=(0, 1, 0))(games, game_indices)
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
