"""Parses the agents in flags, makes their paths absolute, and gives them display names.

The display names serve both games. Everything else here is for Liar's Dice.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bluffbox_common.errors import InputError
from bluffbox_common.specs import Spec, SpecOption, is_import_path, pool
from experiments.flags import short_names
from experiments.flags.config import absolute
from ni.game.options import FAMILY_NAMES
from ni.game.rules import MAX_PLAYERS
from ni.play.names import BUILT_IN, parse
from qlearn.play.names import BUILT_IN as BUILT_IN_PLAYERS

# A path is never shortened to one of these names.
BUILT_IN_NAMES = {*BUILT_IN, *BUILT_IN_PLAYERS, *FAMILY_NAMES}
AGENTS_HELP = (
    f"The built-in agents are {', '.join(BUILT_IN)}. "
    "Options follow colons, as in ni:rollouts=256:power=2. For a trained agent give its run "
    "folder, and for your own agent give its import path. Write Label=AGENT to name an agent in "
    "the results."
)


def agent_list(text: str) -> list[str]:
    names = [name.strip() for name in text.strip().strip(",").split(",")]
    if not 2 <= len(names) <= MAX_PLAYERS or not all(names):
        raise InputError(
            f"--agents must list 2 to {MAX_PLAYERS} agents, separated by commas, not {text!r}"
        )
    return names


def user_code(names: Iterable[str]) -> list[str]:
    """Describes the named agents that are a user's code, for `compiling.user_code_errors`."""
    return [f"the agent {name}" for name in names if parse(name).is_user_code]


def display_name(text: str, among: Iterable[str] = (), parse: Callable[[str], Spec] = parse) -> str:
    """Returns the name that results show for an agent: its label, or its text with short paths.

    The name differs from any built-in name, and from the names of the other agents in `among`.
    `parse` is the parser of agent names for the agent's game.
    """
    if (spec := parse(text)).label:
        return spec.label
    paths = [path for other in {text, *among} for path in _paths(parse(other))]
    short = short_names.of_paths((Path(absolute(path)) for path in paths), BUILT_IN_NAMES)
    return spec.with_paths(
        lambda path: short[Path(absolute(path))], lambda option: _shows_path(spec, option)
    ).text


def display_names(texts: Sequence[str]) -> list[str]:
    return [display_name(text, texts) for text in texts]


def pool_display_names(pools: Sequence[Sequence[str]]) -> list[str]:
    everyone = [text for pool in pools for text in pool]
    return ["+".join(display_name(text, everyone) for text in pool) for pool in pools]


def _paths(spec: Spec) -> list[str]:
    in_options = [option.value for option in spec.options if _shows_path(spec, option)]
    return [spec.name, *in_options] if spec.is_saved else in_options


def _shows_path(spec: Spec, option: SpecOption) -> bool:
    """Returns whether an option's value should be shortened as a path.

    For a user's own agent, we cannot know which options are paths. So only an absolute path is
    shortened.
    """
    return _is_path(spec, option) or os.path.isabs(option.value)


def resolve_paths(agents: str) -> str:
    """Makes the paths in a list of agents absolute."""

    def with_absolute_paths(spec: Spec) -> str:
        return spec.with_paths(absolute, lambda option: _is_path(spec, option)).text

    return ",".join(with_absolute_paths(parse(text.strip())) for text in agents.split(","))


def resolve_pool_paths(seats: str) -> str:
    """Makes the paths absolute in a list of seats, where a seat may have a pool such as zi+ei."""
    return ",".join("+".join(map(resolve_paths, pool(seat, BUILT_IN))) for seat in seats.split(","))


def _is_path(spec: Spec, option: SpecOption) -> bool:
    if option.name in ("principles", "own_principle"):
        is_code = is_import_path(option.value) and not Path(option.value).exists()
        is_name = option.value in (*FAMILY_NAMES, *BUILT_IN)
        return bool(spec.built_in) and not is_name and not is_code
    return option.name == "strategy" or (option.name == "run" and bool(spec.built_in))
