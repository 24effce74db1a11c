"""Resolves NI's principles, its opponent models, from a name, a run folder or a user's class."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bluffbox_common import formats, instantiate
from bluffbox_common.errors import InputError
from bluffbox_common.specs import Spec
from ni.agents.base import Agent, PolicyAgent
from ni.fitting import saved
from ni.fitting.saved import Fit
from ni.game.options import FAMILY_NAMES
from ni.play.registry import make_agent
from ni.search.blind import BlindBidder
from ni.search.policies import AnyPrinciple


def as_principles(given: Sequence[Any]) -> tuple[AnyPrinciple, ...]:
    """Resolves a whole family. It drops any `BlindBidder`, which another NI's family may have."""
    return tuple(as_principle(one) for one in given if not isinstance(one, BlindBidder))


def as_principle(given: Any) -> AnyPrinciple:
    """Resolves one principle: a response principle, or a policy or its name, class or factory."""
    if isinstance(given, str):
        given = make_agent(given)
    elif _makes_an_agent(given):
        path = f"{given.__module__}.{given.__qualname__}"
        given = instantiate.record_as_input(
            spec := Spec.parse(path, ()), instantiate.build(spec, given)
        )
    if isinstance(given, Agent) and not isinstance(given, PolicyAgent):
        raise InputError(
            f"{type(given).__name__} cannot be a principle, as it is not an ni.PolicyAgent and so "
            "states no probabilities; dice_fit can fit a principle to its games"
        )
    if not (isinstance(given, PolicyAgent) or callable(given)):
        raise InputError(f"a principle is a response function or an ni.PolicyAgent, not {given!r}")
    return given


def _makes_an_agent(given: Any) -> bool:
    if isinstance(given, type):
        return issubclass(given, Agent)
    return inspect.isfunction(given) and not inspect.signature(given).parameters


def load_principles(name: str) -> Fit | PolicyAgent:
    """Loads the principles of a `dice_fit` run, or the policy that has this name."""
    path = Path(name).expanduser()
    policy_files = [one.file for one in formats.RUN_FORMATS if one != formats.PRINCIPLES]
    if (path / formats.PRINCIPLES.file).exists() or (
        path.is_file() and path.name not in policy_files
    ):
        return saved.load(path)
    try:
        found = as_principle(name)
    except InputError as error:
        families = ", ".join(FAMILY_NAMES)
        raise InputError(
            f"principles must be a policy, a dice_fit run or one of {families}: {error}"
        ) from error
    assert isinstance(found, PolicyAgent)
    return found
