"""The names of the built-in learners. This module imports no JAX, so the flags can import it."""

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
