"""Neural fictitious self-play (Heinrich and Silver, 2016).

A Q-network learns a best response to the other players. A second network learns the average of all
past best responses, from a reservoir buffer of their moves. In each round, a player follows the
best response with a small probability, and otherwise the average policy. The average policy is the
one that approaches an equilibrium.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

import ni
from bluffbox_common.errors import check_number, whole_number
from ni.learners import parts

MAX_RESERVOIR_VALUES = 2**28  # The limit on the reservoir's observations, in float16 values.


class Networks(NamedTuple):
    q: parts.Weights
    average: parts.Weights


class State(NamedTuple):
    networks: Networks
    optimiser: optax.OptState
    games: ni.EnvState
    reservoir: tuple[Array, Array, Array]  # observations, legal actions, and best-response moves
    offered: Array  # the number of moves that have been offered to the reservoir
    progress: Array  # from 0 to 1 over the run


@dataclasses.dataclass(frozen=True)
class NFSP(ni.Learner):
    """NFSP with two networks shared by all seats. The Q-network trains on fresh games, not replay.

    Attributes:
        games: The number of parallel games.
        turns: The number of moves in each game per `step`.
        width: The units in each of two hidden layers.
        updates: The gradient steps per `step`, each on `batch_size` moves for each network.
        learning_rate: Adam's initial learning rate, which decays linearly to zero.
        anticipation: η, the probability that a player follows the best response in a round.
        epsilon: The probability that such a player makes a random move.
        reservoir: The reservoir's capacity in moves. It is reduced if the stored observations would
            take over 512 MiB.
    """

    games: int = 64
    turns: int = 32
    width: int = 64
    updates: int = 16
    batch_size: int = 128
    learning_rate: float = 0.003
    anticipation: float = 0.2
    epsilon: float = 0.1
    reservoir: int = 200_000
    total_moves: int = 5_000_000

    def __post_init__(self) -> None:
        limits = {"games": (1, 2**16), "turns": (16, 256), "width": (1, 4096), "updates": (1, 1024)}
        limits |= {"batch_size": (1, 2**16), "reservoir": (1, 10**8)}
        for name, (low, high) in limits.items():
            whole_number(name, getattr(self, name), low, high)
        for name in ("learning_rate", "anticipation", "epsilon"):
            check_number(name, getattr(self, name), 0, 1)

    @property
    def moves_per_step(self) -> int:
        return self.games * self.turns

    def init(self, env: ni.Env, key: Array) -> State:
        (inputs,), (deal_key, *keys) = env.observation_shape, jax.random.split(key, 3)
        sizes = inputs, self.width, self.width, env.num_actions
        networks = Networks(*(parts.perceptron(key, sizes) for key in keys))
        rows = min(self.reservoir, MAX_RESERVOIR_VALUES // inputs)
        legal = jnp.ones((rows, env.num_actions), bool)
        reservoir = jnp.zeros((rows, inputs), jnp.float16), legal, jnp.zeros(rows, jnp.int32)
        games = parts.deal(env, deal_key, self.games)
        opt_state = optax.scale_by_adam().init(networks)
        return State(networks, opt_state, games, reservoir, jnp.float32(0), jnp.float32(0))

    def step(self, env: ni.Env, state: State, key: Array) -> tuple[State, dict[str, Array]]:
        play_key, reservoir_key, learn_key = jax.random.split(key, 3)
        games, turns = parts.play(
            env,
            state.games,
            lambda *args: self._choose(state.networks, *args),
            play_key,
            self.turns,
        )
        # The Q-network that collected the data gives the targets, so it acts as the target network.
        max_q = jnp.max(jnp.where(turns.legal, turns.notes["q"], parts.ILLEGAL), -1)
        target = turns.reward + ~turns.ended * max_q[turns.following, jnp.arange(self.games)]
        turns, target = jax.tree.map(lambda x: lax.collapse(x, 0, 2), (turns, target))
        state = self._update_reservoir(state._replace(games=games), turns, reservoir_key)
        num_stored = jnp.int32(jnp.clip(state.offered, 1, len(state.reservoir[0])))
        learning_rate = self.learning_rate * (1 - state.progress)

        def loss(networks: Networks, key: Array) -> tuple[Array, dict[str, Array]]:
            limits = jnp.array([[turns.known.sum()], [num_stored]])  # The valid turns come first.
            turn_rows, reservoir_rows = jax.random.randint(key, (2, self.batch_size), 0, limits)
            q = parts.chosen(
                parts.outputs(networks.q, turns.observation[turn_rows]), turns.action[turn_rows]
            )
            observation, legal, action = (x[reservoir_rows] for x in state.reservoir)
            log_probs = parts.log_policy(
                parts.outputs(networks.average, jnp.float32(observation)), legal
            )
            q_loss = jnp.mean((q - target[turn_rows]) ** 2) / 2
            imitation_loss = -parts.chosen(log_probs, action).mean()
            return q_loss + imitation_loss, {"loss": q_loss, "imitation_loss": imitation_loss}

        def learn(carry: Any, key: Array) -> tuple[Any, dict[str, Array]]:
            gradient, metrics = jax.grad(loss, has_aux=True)(carry[0], key)
            updates, opt_state = optax.scale_by_adam().update(gradient, carry[1])
            return (
                jax.tree.map(lambda w, c: w - learning_rate * c, carry[0], updates),
                opt_state,
            ), metrics

        keys = jax.random.split(learn_key, self.updates)
        (networks, opt_state), metrics = lax.scan(learn, (state.networks, state.optimiser), keys)
        progress = jnp.minimum(state.progress + self.moves_per_step / self.total_moves, 1)
        state = state._replace(networks=networks, optimiser=opt_state, progress=progress)
        return state, jax.tree.map(jnp.mean, metrics)

    def go_on(self, state: State, progress: float) -> State:
        return state._replace(progress=jnp.float32(progress))

    def agent(self, env: ni.Env, state: State) -> ni.Agent:
        return parts.Network(state.networks.average, env.rules)

    def _choose(self, networks: Networks, games: ni.EnvState, key: Array) -> tuple[Array, Any]:
        def uses_best_response(game: ni.State) -> Array:
            """Returns whether the player to move follows the best response.

            The result is fixed for a player throughout a round, and is independent of the dice.
            """
            key = jax.random.fold_in(
                jax.random.fold_in(game.key, -1 - game.round), game.current_player
            )
            return jax.random.bernoulli(key, self.anticipation)

        legal, (explore_key, move_key) = games.legal_action_mask, jax.random.split(key)
        q, logits = (parts.outputs(weights, games.observation) for weights in networks)
        responding = jax.vmap(uses_best_response)(games.game)
        exploring = responding & jax.random.bernoulli(explore_key, self.epsilon, responding.shape)
        greedy = jnp.argmax(jnp.where(legal, q, parts.ILLEGAL), 1)
        sampled = jax.random.categorical(
            move_key, parts.log_policy(logits * ~exploring[:, None], legal)
        )
        notes = {"q": q, "responding": responding, "greedy": jnp.int32(greedy)}
        return jnp.where(responding & ~exploring, greedy, sampled), notes

    def _update_reservoir(self, state: State, turns: parts.Turns, key: Array) -> State:
        """Reservoir sampling: move n draws one of n slots, and is stored if that slot exists."""
        responding, capacity = turns.notes["responding"], len(state.reservoir[0])
        number = state.offered + jnp.cumsum(responding)
        slot = jnp.where(
            number <= capacity, number - 1, jax.random.uniform(key, number.shape) * number
        )
        slot = jnp.int32(jnp.where(responding, jnp.minimum(slot, capacity), capacity))
        moves = jnp.float16(turns.observation), turns.legal, turns.notes["greedy"]
        reservoir = jax.tree.map(
            lambda x, new: x.at[slot].set(new, mode="drop"), state.reservoir, moves
        )
        return state._replace(reservoir=reservoir, offered=number[-1])
