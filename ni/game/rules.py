"""The static settings of a game of Liar's Dice, and the named presets."""

import dataclasses
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from bluffbox_common.errors import InputError, whole_number

MAX_PLAYERS = 12
MAX_DICE = 8
MAX_FACES = 8

CHOICES = {
    "wild": ("ones", "highest", "none"),
    "order": ("plain", "wild_below", "wild_above", "face_first"),
    "exact": ("spot_on", "calza", "none"),
    "opener": ("loser", "winner", "caller", "rotate"),
    "drops": ("loser", "winner"),
}

PRESETS: dict[str, dict[str, Any]] = {
    "classic": {},
    "perudo": {"order": "wild_above", "exact": "calza", "wild_opening": False, "palifico": True},
    "common": {"order": "plain", "exact": "none"},
    "openspiel": {"wild": "highest", "order": "plain", "exact": "none", "one_round": True},
}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Rules:
    """The rules of a game. They are hashable, so they can be a static argument of `jax.jit`.

    A bid claims that at least some quantity of all the dice show some face. A call ends the round:
    liar claims that the last bid is false, and an exact call claims that it is exactly right.
    `Rules.preset` returns the well-known variants.

    Two `Rules` are equal if they describe the same game. One field can make another irrelevant, as
    `wild="none"` does to `order`. The irrelevant field keeps its value, so it can take effect again
    after `dataclasses.replace`.

    Attributes:
        dice: The number of dice that each seat starts with.
        faces: The number of faces on a die.
        wild: The wild face, which also counts as every other face: `ones`, `highest` or `none`.
        order: How bids are ranked. `plain` ranks by quantity, then face. `wild_below` and
            `wild_above` rank a bid of k wilds just below or just above the bids of 2k on the other
            faces. `face_first` ranks by face, then quantity, so a raise to a higher face may lower
            the quantity.
        exact: The kind of exact call: `spot_on`, `calza` or `none`. A correct spot-on costs every
            other player a die. A correct calza gives the caller one lost die back. A wrong exact
            call costs the caller a die.
        opener: Who bids first in the next round. After a call of liar, it is that call's `loser`,
            `winner` or `caller`. After an exact call, it is the caller. With `rotate`, the first
            bid instead moves on by one seat in each round.
        wild_opening: Whether the first bid of a round may be on the wild face.
        palifico: Whether the game has palifico rounds. Such a round starts when a player first
            drops to one die, if more than two players are left. It has no wilds and no exact call,
            and every bid must keep the face of the first bid.
        one_round: Whether the first call ends the game.
        drops: Who gives up a die after a call: the `loser` or the `winner`. With `winner`, this
            holds for both kinds of call, and the first player with no dice wins the game.
        wild_bids: Whether a raise may be on the wild face. If False, a first bid on the wild face
            turns the wilds off for the round, and that face is then like any other.
        wild_ends: Whether any bid on the wild face turns the wilds off for the rest of the round.
        palifico_switch: Whether a player with one die may change the face in a palifico round.
        calza_after_loss: Whether only a player with fewer dice than at the start may call calza.
    """

    dice: tuple[int, ...] = (5, 5, 5, 5)
    faces: int = 6
    wild: str = "ones"
    order: str = "wild_below"
    exact: str = "spot_on"
    opener: str = "loser"
    wild_opening: bool = True
    palifico: bool = False
    one_round: bool = False
    drops: str = "loser"
    wild_bids: bool = True
    wild_ends: bool = False
    palifico_switch: bool = False
    calza_after_loss: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.dice, Integral):
            raise InputError(
                "dice must list a number for each seat; to give one number, use Rules.preset"
            )
        whole_number("the number of players", len(self.dice), 2, MAX_PLAYERS)
        dice = tuple(whole_number("dice", count, 1, MAX_DICE) for count in self.dice)
        object.__setattr__(self, "dice", dice)
        object.__setattr__(self, "faces", whole_number("faces", self.faces, 2, MAX_FACES))
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name in (field.name for field in dataclasses.fields(self) if field.type is bool):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} must be True or False, not {value!r}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and vars(self.effective) == vars(other.effective)

    def __hash__(self) -> int:
        return hash(tuple(vars(self.effective).values()))

    @property
    def effective(self) -> "Rules":
        """The same game in canonical form: each field that has no effect gets a fixed value."""
        canonical: dict[str, Any] = {}
        if self.wild == "none":
            canonical |= {"wild_opening": True, "wild_bids": True}
        if (self.wild == "none" or not self.wild_bids) and self.order != "face_first":
            canonical["order"] = "plain"
        if self.wild == "none" or not self.wild_bids:
            canonical["wild_ends"] = False
        if not self.palifico:
            canonical["palifico_switch"] = False
        if self.exact != "calza":
            canonical["calza_after_loss"] = False
        is_canonical = all(getattr(self, name) == value for name, value in canonical.items())
        return self if is_canonical else dataclasses.replace(self, **canonical)

    @classmethod
    def preset(
        cls,
        name: str = "classic",
        players: int | None = None,
        dice: int | Sequence[int] = 5,
        **overrides: Any,
    ) -> "Rules":
        """Returns the preset `classic`, `perudo`, `common` or `openspiel`.

        `dice` is one number for all the seats, or a sequence with a number for each seat. By
        default `openspiel` has two players and the other presets have four. Any other keyword
        argument overrides the field of that name.
        """
        if name not in PRESETS:
            raise InputError(f"rules must be one of {', '.join(PRESETS)}, not {name!r}")
        field_names = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(set(overrides) - set(field_names)):
            raise InputError(
                f"there is no rule {unknown[0]!r}; the rules are {', '.join(field_names)}"
            )
        if not hasattr(dice, "__len__"):
            seats = players if players is not None else 2 if name == "openspiel" else 4
            seats = whole_number("the number of players", seats, 2, MAX_PLAYERS)
            dice = [whole_number("dice", dice, 1, MAX_DICE)] * seats
        counts = tuple(dice)  # type: ignore[arg-type]
        if players is not None and players != len(counts):
            raise InputError(f"dice lists {len(counts)} seats, but there are {players} players")
        return cls(dice=counts, **(PRESETS[name] | overrides))

    @property
    def players(self) -> int:
        """P, the number of seats."""
        return len(self.dice)

    @property
    def bids_end_wilds(self) -> bool:
        """Whether a legal bid on the wild face turns the wilds off for the rest of the round."""
        return self.effective.wild_ends or not self.effective.wild_bids

    @property
    def num_bids(self) -> int:
        """B, the number of bids. Actions 0 to B - 1 are the bids, in rising order."""
        return sum(self.dice) * self.faces

    @property
    def liar_action(self) -> int:
        """The action that calls liar. It equals `num_bids`."""
        return self.num_bids

    @property
    def exact_action(self) -> int:
        """The action of the exact call. With `exact="none"` it still exists, but is never legal."""
        return self.num_bids + 1

    @property
    def num_actions(self) -> int:
        """A, the number of actions: all the bids and the two calls."""
        return self.num_bids + 2


def describe_differences(actual: Rules, expected: Rules) -> str:
    """Returns text that lists the fields in which two rule sets differ, as in `faces=3, not 6`."""
    has, needs = vars(actual.effective), vars(expected.effective)
    return "; ".join(
        f"{name}={has[name]}, not {needs[name]}" for name in has if has[name] != needs[name]
    )
