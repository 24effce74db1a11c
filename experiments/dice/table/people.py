"""Reads the names of the players, from --names and from what the user types."""

import re
from collections.abc import Sequence

from bluffbox_common.errors import InputError
from experiments.flags.config import split_commas
from ni.game import notation

MAX_NAME_LENGTH = 30


def names_of(flag: str, defaults: Sequence[str]) -> list[str]:
    """Returns the names in --names (`flag`), or the `defaults` if it is empty."""
    if not (names := split_commas(flag)):
        return list(defaults)
    if len(names) != len(defaults):
        raise InputError(
            f"--names must list one name for each of the {len(defaults)} seats, not {len(names)}"
        )
    if len(set(map(_plain, names))) < len(names):
        raise InputError(f"--names must give each player a different name, not {flag!r}")
    if not all(name.isprintable() and len(name) <= MAX_NAME_LENGTH for name in names):
        raise InputError(
            f"each name in --names must have at most {MAX_NAME_LENGTH} characters, all printable"
        )
    return names


def seat_of(text: str, names: Sequence[str]) -> int | None:
    """Returns the seat that `text` names, or None.

    `text` may be a name, a player's number counted from 1, or `me` for the first player.
    """
    seat_by_name = {"me": 0, "i": 0} | {_plain(name): seat for seat, name in enumerate(names)}
    if _plain(text) in seat_by_name:
        return seat_by_name[_plain(text)]
    number = notation.player_number(text)
    return number - 1 if number is not None and 1 <= number <= len(names) else None


def split_speaker(text: str, names: Sequence[str]) -> tuple[int, str] | None:
    """Splits `Ann: calza`, `player 3 calls calza` or `calza by Ann` into a seat and the rest."""
    words = re.split(r"[\s:,：，]+", text.strip())
    for cut in range(len(words) - 1, 0, -1):
        for name, rest in ((words[:cut], words[cut:]), (words[-cut:], words[:-cut])):
            # A bare number is more likely part of a mistyped bid.
            numeric = len(name) == 1 and notation.player_number(name[0]) is not None
            if not numeric and (seat := seat_of(" ".join(name), names)) is not None:
                move_words = (
                    word for word in rest if word.lower() not in ("calls", "bids", "says", "by")
                )
                return seat, " ".join(move_words)
    return None


def _plain(name: str) -> str:
    return notation.normalised_name(name).rstrip(".!")
