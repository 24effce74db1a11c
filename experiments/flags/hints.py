"""Tells a user who guessed the wrong flag which flag they meant.

One word has different meanings in different commands. For example, `--players` lists agents in
`league`, but is a number of seats in `dice_train`. So each flag lists its `guesses`: what a user
might type in its place. A guess holds some flag names, and whether the value is a number or text.
"""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from bluffbox_common.errors import InputError

_NUMBER = re.compile(r"[-+]?[0-9.][0-9._]*(e[-+]?[0-9]+)?", re.IGNORECASE)


class Guess(NamedTuple):
    """The flag names that a user might try for one purpose, and whether the value is a number."""

    names: Sequence[str]
    is_number: bool


AGENTS = Guess(("agent", "agents", "player", "players", "entrants", "bots"), False)
LINE_UP = Guess(("seats", "lineup"), False)
OPPONENTS = Guess(("opponent", "opponents", "against", "vs", "versus"), False)
PEOPLE = Guess(("player", "players", "name", "names", "who"), False)
LOGS = Guess(("games", "logged_games", "log", "logs", "data"), False)
WHICH_GAME = Guess(("game", "games"), False)
SEATS = Guess(("players", "seats", "agents", "opponents", "num_players", "n_players"), True)
GAMES = Guess(("games", "game", "logged_games", "episodes", "num_games", "n_games"), True)
STEPS = Guess(("steps", "moves", "iterations", "timesteps", "num_steps", "epochs"), True)
ALL = AGENTS, LINE_UP, OPPONENTS, PEOPLE, LOGS, WHICH_GAME, SEATS, GAMES, STEPS


class Flag(Protocol):
    """The part of a `config.Setting` that hints use."""

    @property
    def guesses(self) -> Sequence[Guess]: ...

    @property
    def summary(self) -> str: ...


def for_unknown_flag(flags: Mapping[str, Flag], name: str, value: str, prefix: str = "--") -> str:
    """Returns advice for a flag `name` that is not among a command's `flags`, or "" if none fits.

    `value` is empty if it is not known. `prefix` is written before each flag's name.
    """
    if advice := _advice(flags, name, _is_number(value) if value else None, prefix):
        return advice
    # A real word such as `games` is probably not a typo for `names`, so require a closer match.
    cutoff = 0.85 if any(name in guess.names for guess in ALL) else 0.6
    close = difflib.get_close_matches(name, flags, 1, cutoff)
    return f"did you mean {prefix}{close[0]}?" if close else ""


def check_value(flags: Mapping[str, Flag], name: str, value: str, prefix: str = "--") -> None:
    """Raises an InputError if the value is of the wrong kind for this flag, and suits another.

    A number that names an existing file or folder is accepted as a path.
    """
    is_number, own_guesses = _is_number(value), flags[name].guesses
    if value.strip().lower() in ("", "auto") or not own_guesses:
        return
    if any(guess.is_number == is_number for guess in own_guesses):
        return
    if is_number and any(map(os.path.exists, [value, *_parts(value)])):
        return
    if not is_number and value[:1].isdigit():  # 10k is a badly written number, not a wrong guess.
        return
    if advice := _advice(flags, name, is_number, prefix):
        raise InputError(
            f"{prefix}{name} cannot be {value!r}, because here it is {flags[name].summary}; "
            f"{advice}"
        )


def _advice(flags: Mapping[str, Flag], name: str, is_number: bool | None, prefix: str) -> str:
    """Suggests the flags that the user may have meant. `is_number` is None if it is unknown."""
    suggestions = [
        f"{prefix}{other} ({flag.summary})"
        for other, flag in flags.items()
        if any(
            name in guess.names and is_number in (None, guess.is_number) for guess in flag.guesses
        )
    ]
    return f"use {' or '.join(suggestions)}" if suggestions else ""


def _parts(value: str) -> list[str]:
    return re.findall(r"[^,;\s]+", value)


def _is_number(value: str) -> bool:
    """Returns whether the value is a number, or a list of numbers such as 2,4."""
    return all(map(_NUMBER.fullmatch, _parts(value)))
