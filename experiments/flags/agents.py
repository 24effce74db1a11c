"""Liar's Dice agents as flags list them, and as runs store them."""

from collections.abc import Iterable
from pathlib import Path

from bluffbox_common.errors import InputError
from bluffbox_common.specs import Option, Spec, is_import_path, pool
from experiments.flags.config import absolute
from ni.game.options import FAMILY_NAMES
from ni.game.rules import MAX_PLAYERS
from ni.play.names import BUILT_IN, parse

AGENTS_HELP = (
    f"Built in: {', '.join(BUILT_IN)}. Options follow colons, as in ni:rollouts=256:power=2. Name "
    "a trained one by its run folder, and your own by its import path. Label=AGENT gives it a name."
)


def agent_list(text: str) -> list[str]:
    names = [name.strip() for name in text.strip().strip(",").split(",")]
    if not 2 <= len(names) <= MAX_PLAYERS or not all(names):
        raise InputError(f"--agents must list 2 to {MAX_PLAYERS} agents with commas, not {text!r}")
    return names


def own_code(names: Iterable[str]) -> list[str]:
    """Returns those of some agents that are a user's own code, for `compiling.blaming`."""
    return [f"the agent {name}" for name in names if parse(name).is_own_code]


def public_name(text: str) -> str:
    """Returns an agent's label, or its name without any path, which a result must not hold."""
    spec = parse(text)
    if spec.label:
        return spec.label
    if spec.is_saved:
        return Path(spec.name).name or "saved"
    return spec.with_paths(lambda path: "saved", lambda option: _is_path(spec, option)).text


def anchored(agents: str) -> str:
    """Makes the paths in a list of agents absolute."""

    def one(spec: Spec) -> str:
        return spec.with_paths(absolute, lambda option: _is_path(spec, option)).text

    return ",".join(one(parse(text.strip())) for text in agents.split(","))


def anchored_pools(seats: str) -> str:
    """Makes the paths absolute in a list that may have a pool for each seat."""
    return ",".join("+".join(map(anchored, pool(seat, BUILT_IN))) for seat in seats.split(","))


def _is_path(spec: Spec, option: Option) -> bool:
    if option.name in ("principles", "own_principle"):
        is_code = is_import_path(option.value) and not Path(option.value).exists()
        is_name = option.value in (*FAMILY_NAMES, *BUILT_IN)
        return bool(spec.built_in) and not is_name and not is_code
    return option.name == "strategy" or (option.name == "run" and bool(spec.built_in))
