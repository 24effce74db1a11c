"""The names of the built-in learners. It needs no JAX, so flags can be made from it."""

from collections.abc import Callable
from typing import Any

from bluffbox_common.registry import Registry

LEARNERS: Registry[Callable[..., Any]] = Registry(
    {
        "actor_critic": "ni.learners.actor_critic:ActorCritic",
        "mmd": "ni.learners.mmd:MMD",
        "nfsp": "ni.learners.nfsp:NFSP",
    }
)
