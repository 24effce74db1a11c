"""Learners as a user would write them, sound and faulty."""

import dataclasses

import jax
import jax.numpy as jnp

import ni
import qlearn


@dataclasses.dataclass(frozen=True)
class Fond(ni.PolicyAgent):
    likes: jax.Array

    def policy(self, rules, memory, observation):
        return jax.nn.softmax(jnp.where(observation.legal_action_mask, self.likes, -1e9))


@dataclasses.dataclass(frozen=True)
class Bandit(ni.Learner):
    """It likes the actions that paid at once. Its state has a key and a Python number."""

    rate: float = 0.1
    fault: str = ""
    moves_per_step = 16

    def init(self, env, key):
        games = jax.vmap(env.init)(jax.random.split(key, 16))
        return {"likes": jnp.zeros(env.num_actions), "games": games, "key": key, "steps": 0}

    def step(self, env, state, key):
        own, games = jax.random.fold_in(state["key"], 0), state["games"]
        actions = jax.random.categorical(own, jnp.where(games.legal_action_mask, 0, -1e9))
        after = jax.vmap(env.step)(games, actions, jax.random.split(key, 16))
        paid = after.rewards[jnp.arange(16), games.current_player % after.rewards.shape[1]]
        likes = state["likes"] + self.rate * paid @ jax.nn.one_hot(actions, env.num_actions)
        metrics = {"steps/done": state["steps"] + 1, "rate": self.rate}
        if self.fault == "raises":
            raise KeyError("oops")
        if self.fault == "grows":
            likes = jnp.append(likes, 0)
        if self.fault == "nan":
            likes = jnp.where(state["steps"] > 2, jnp.nan, likes)
        if self.fault == "nan_metric":
            metrics["loss"] = jnp.log(2.5 - state["steps"])
        if self.fault == "vector":
            metrics["paid"] = paid
        return {"likes": likes, "games": after, "key": own, "steps": state["steps"] + 1}, metrics

    def agent(self, env, state):
        return state if self.fault == "no_agent" else Fond(state["likes"])


@dataclasses.dataclass(frozen=True)
class Ordered(qlearn.Player):
    likes: jax.Array

    def act(self, state, key):
        return jnp.argmax(jnp.where(state.legal_action_mask, self.likes, -1e9))


@dataclasses.dataclass(frozen=True)
class BoxBandit(qlearn.Learner):
    rate: float = 0.1
    fault: str = ""
    moves_per_step = 16
    init, step = Bandit.init, Bandit.step

    def agent(self, env, state):
        return Ordered(env.board, state["likes"])
