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
    """One rule set. It is hashable, so it can be a static argument of `jax.jit`.

    A field keeps its value even where another makes it moot, as `wild="none"` does to `order`, so
    `dataclasses.replace` can bring it back into play. Rules are equal if they give the same game.

    Attributes:
        dice: The starting dice of each seat.
        faces: The faces of a die.
        wild: The face that counts toward every other: `ones`, `highest` or `none`.
        order: `plain` ranks bids by quantity, then face. `wild_below` and `wild_above` put k of
            the wild face just below or just above the bids of 2k on the other faces.
            `face_first` ranks by face, then quantity, so a higher face may lower the quantity.
        exact: The exact call. A right `spot_on` costs every other player a die, and a right
            `calza` returns one to the caller. A wrong one costs the caller a die.
        opener: Who opens after a call of liar: its `loser`, its `winner` or the `caller`; the
            caller opens after an exact call. `rotate` passes the opening one seat on instead.
        wild_opening: Whether a round may open on the wild face.
        palifico: Whether a player's first drop to one die, with more than two players left,
            starts a round with no wilds, no exact call and the opening face locked.
        one_round: Whether the first call ends the game.
        drops: `loser`, or `winner`: whoever wins a call of either kind puts a die away, and the
            first player with none wins the game.
        wild_bids: Whether a raise may name the wild face. If not, opening on it turns the wilds
            off for the round, in which it is then a face like any other.
        wild_ends: Whether any bid on the wild face turns the wilds off for the rest of the round.
        palifico_switch: Whether a player with one die may change the face in a palifico round.
        calza_after_loss: Whether calza is only for a player with fewer dice than at the start.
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
            raise InputError("dice must list a number for each seat; Rules.preset takes just one")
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
        """The same game, with its usual value in each field that cannot come into play."""
        usual: dict[str, Any] = {}
        if self.wild == "none":
            usual |= {"wild_opening": True, "wild_bids": True}
        if (self.wild == "none" or not self.wild_bids) and self.order != "face_first":
            usual["order"] = "plain"
        if self.wild == "none" or not self.wild_bids:
            usual["wild_ends"] = False
        if not self.palifico:
            usual["palifico_switch"] = False
        if self.exact != "calza":
            usual["calza_after_loss"] = False
        is_usual = all(getattr(self, name) == value for name, value in usual.items())
        return self if is_usual else dataclasses.replace(self, **usual)

    @classmethod
    def preset(
        cls,
        name: str = "classic",
        players: int | None = None,
        dice: int | Sequence[int] = 5,
        **overrides: Any,
    ) -> "Rules":
        """Returns `classic`, `perudo`, `common` or `openspiel`, with any field overridden.

        `dice` is one number for every seat, or a number for each. Unless `players` or `dice`
        says otherwise, `openspiel` seats two and the others four.
        """
        if name not in PRESETS:
            raise InputError(f"rules must be one of {', '.join(PRESETS)}, not {name!r}")
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(set(overrides) - set(known)):
            raise InputError(f"there is no rule {unknown[0]!r}; the rules are {', '.join(known)}")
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
        """Whether a bid on the wild face, wherever it is allowed, turns the wilds off."""
        return self.effective.wild_ends or not self.effective.wild_bids

    @property
    def num_bids(self) -> int:
        """The length of the ladder: actions below this number are bids, in rising order."""
        return sum(self.dice) * self.faces

    @property
    def liar_action(self) -> int:
        """The call of liar, which follows the bids."""
        return self.num_bids

    @property
    def exact_action(self) -> int:
        """The exact call. The action exists, and is never legal, where the rules have none."""
        return self.num_bids + 1

    @property
    def num_actions(self) -> int:
        """A: the bids and the two calls."""
        return self.num_bids + 2


def differences(found: Rules, wanted: Rules) -> str:
    """Lists the fields in which two games differ, as in `faces=3, not 6`."""
    one, other = vars(found.effective), vars(wanted.effective)
    return "; ".join(f"{n}={one[n]}, not {other[n]}" for n in one if one[n] != other[n])
