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


def as_principles(entries: Sequence[Any]) -> tuple[AnyPrinciple, ...]:
    """Resolves a whole family. It drops any `BlindBidder`, which another NI's family may have."""
    return tuple(as_principle(entry) for entry in entries if not isinstance(entry, BlindBidder))


def as_principle(principle: Any) -> AnyPrinciple:
    """Resolves one principle: a response principle, or a policy or its name, class or factory."""
    if isinstance(principle, str):
        principle = make_agent(principle)
    elif _makes_an_agent(principle):
        path = f"{principle.__module__}.{principle.__qualname__}"
        principle = instantiate.record_as_input(
            spec := Spec.parse(path, ()), instantiate.build(spec, principle)
        )
    if isinstance(principle, Agent) and not isinstance(principle, PolicyAgent):
        raise InputError(
            f"{type(principle).__name__} cannot be a principle (an opponent model), as it is not "
            "an ni.PolicyAgent and so states no probabilities for its moves; use dice_fit to fit a "
            "principle to its games"
        )
    if not (isinstance(principle, PolicyAgent) or callable(principle)):
        raise InputError(
            f"a principle must be a response function or an ni.PolicyAgent, not {principle!r}"
        )
    return principle


def _makes_an_agent(value: Any) -> bool:
    if isinstance(value, type):
        return issubclass(value, Agent)
    return inspect.isfunction(value) and not inspect.signature(value).parameters


def load_principles(name: str) -> Fit | PolicyAgent:
    """Loads the principles of a `dice_fit` run, or the policy that has this name."""
    path = Path(name).expanduser()
    policy_files = [
        file_format.file for file_format in formats.RUN_FORMATS if file_format != formats.PRINCIPLES
    ]
    if (path / formats.PRINCIPLES.file).exists() or (
        path.is_file() and path.name not in policy_files
    ):
        return saved.load(path)
    try:
        policy = as_principle(name)
    except InputError as error:
        families = ", ".join(FAMILY_NAMES)
        raise InputError(
            f"principles must be a policy, a dice_fit run or one of {families}: {error}"
        ) from error
    assert isinstance(policy, PolicyAgent)
    return policy
