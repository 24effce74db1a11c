"""The flags that choose the rules of Liar's Dice."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bluffbox_common.conditions import Condition
from bluffbox_common.errors import InputError, whole_number
from experiments.flags import hints
from experiments.flags.config import (
    Config,
    parse_whole_number,
    prefix_errors,
    setting,
    split_commas,
)
from ni.game.rules import CHOICES, MAX_FACES, MAX_PLAYERS, PRESETS, Rules

MAX_TABLES = 64
PLAYS_DICE = Condition("--game=dice", lambda config: config.plays_dice)


def _in_some_game(needs: str, test: Callable[[Rules], object]) -> Condition:
    """Returns the condition that at least one of a run's games passes the `test`."""
    return Condition(
        needs, lambda config: not (games := config.requested_rules()) or any(map(test, games))
    )


def _rule(help: str, *needs: Condition, choices: Sequence[str] = ()) -> Any:
    """Declares a flag that overrides one of the preset's rules."""
    return setting(None, help, choices=choices, needs=[PLAYS_DICE, *needs])


def _has_wild_bids(rules: Rules) -> bool:
    return rules.wild != "none" and rules.wild_bids


def _can_have_palifico(rules: Rules) -> bool:
    return rules.players > 2 and max(rules.dice) > 1 and not rules.one_round


_WILDS = _in_some_game("a wild face", lambda rules: rules.wild != "none")
_WILD_BIDS = _in_some_game("a wild face that may be bid on", _has_wild_bids)
_ORDER_IN_PLAY = _in_some_game(_WILD_BIDS.needs, lambda rules: rules.order == rules.effective.order)
_WHOLE_GAME = _in_some_game("a game of more than one round", lambda rules: not rules.one_round)
_CALZA = _in_some_game("--exact=calza", lambda rules: rules.exact == "calza")
_PALIFICO = _in_some_game("--palifico", lambda rules: rules.palifico)
_ROOM_FOR_PALIFICO = _in_some_game(
    "a game of more than one round, with three or more players and more than one die each",
    _can_have_palifico,
)

EARLIER_HELP = (
    "The run folders or logs of earlier games, separated by semicolons. NI learns from them how "
    "each person plays, so those games must have the same --names. If a run was itself given "
    "--earlier games, its folder includes those games too."
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoundConfig(Config):
    """The flags for the rules within one round. A rule that is `auto` follows the preset."""

    rules: str = setting(
        "classic",
        "The preset of rules. A flag for a single rule overrides the preset, unless it is auto.",
        choices=tuple(PRESETS),
        needs=[PLAYS_DICE],
    )
    dice: str = setting("1,1", "The number of dice of the opener, and then of the other player.")
    faces: int = setting(6, "The number of faces on a die.", 2, MAX_FACES, needs=[PLAYS_DICE])
    wild: str | None = _rule(
        "The wild face, which counts as every other face.", choices=CHOICES["wild"]
    )
    order: str | None = _rule(
        "The order of bids. plain ranks by quantity and then by face, and face_first does the "
        "reverse. wild_below and wild_above put a bid of k wilds just below or just above the "
        "bids of 2k on other faces.",
        _ORDER_IN_PLAY,
        choices=CHOICES["order"],
    )
    exact: str | None = _rule(
        "The call that claims that a bid is exactly right. A correct spot_on costs every other "
        "player a die, and a correct calza returns a die to the caller.",
        choices=CHOICES["exact"],
    )
    wild_opening: bool | None = _rule(
        "Whether a round may open with a bid on the wild face.", _WILDS
    )
    wild_bids: bool | None = _rule(
        "Whether a raise may name the wild face. If false, only the opening bid may name it, and "
        "that bid turns the wilds off for the round.",
        _WILDS,
    )
    wild_ends: bool | None = _rule(
        "Whether any bid on the wild face turns the wilds off for the rest of the round.",
        _WILD_BIDS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dice", ",".join(map(str, self.dice_counts())))

    def dice_counts(self) -> list[int]:
        parts = re.split(r"\s*,\s*|\s+", self.dice.strip("[]() ,"))
        try:
            return [parse_whole_number(part) for part in parts]
        except ValueError:
            raise InputError(
                f"--dice must be a number or a list like 5,4, not {self.dice!r}"
            ) from None

    def rules_for_seats(
        self, seats: int | None, dice: int | None = None, preset: str | None = None
    ) -> Rules:
        """Returns the rules for this number of `seats`. `dice` and `preset` override the flags."""
        counts = [dice] if dice else self.dice_counts()
        with prefix_errors("dice"):
            dice_per_seat = counts[0] if len(counts) == 1 else counts
            return Rules.preset(
                preset or self.rules, seats, dice_per_seat, **self._overrides()
            ).effective

    @property
    def plays_dice(self) -> bool:
        return True

    def seat_counts(self) -> Sequence[int | None]:
        """Returns each number of seats that the run plays with. None means the preset's number."""
        return [2]

    def starting_dice(self) -> list[int]:
        """Returns the starting dice: one number that all seats share, or one for each seat."""
        return self.dice_counts()

    def requested_rules(self) -> list[Rules]:
        """Returns the rules that the flags ask for, for each kind of game, or [] if invalid."""
        presets, counts = split_commas(self.rules.lower()), self.starting_dice()
        dice = counts[0] if len(counts) == 1 else counts
        try:
            combinations = itertools.product(presets, self.seat_counts())
            return [
                Rules.preset(*combination, dice, **self._overrides())
                for combination in combinations
            ]
        except InputError:  # The command reports the error later, with the flag's name.
            return []

    def _overrides(self) -> dict[str, Any]:
        names = {field.name for field in dataclasses.fields(Rules)} - {"dice"}
        return {name: value for name in names if (value := getattr(self, name, None)) is not None}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoPlayerConfig(RoundConfig):
    """Adds the flags for what happens between rounds, except those that need three players."""

    opener: str | None = _rule(
        "Who opens the next round after a call of liar. With rotate, the opening moves on by one "
        "seat.",
        _WHOLE_GAME,
        choices=CHOICES["opener"],
    )
    calza_after_loss: bool | None = _rule(
        "Whether only a player who has lost a die may call calza.", _CALZA
    )
    drops: str | None = _rule(
        "Who gives up a die after a call. With winner, the first player to have no dice wins the "
        "game.",
        _WHOLE_GAME,
        choices=CHOICES["drops"],
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameConfig(TwoPlayerConfig):
    """The flags for the rules of a whole game, with any number of players."""

    dice: str = setting(
        "5",
        "The number of dice that every player starts with, or one number for each seat, as in "
        "5,5,4.",
        needs=[PLAYS_DICE],
    )
    palifico: bool | None = _rule(
        "Whether the game has palifico rounds. Such a round follows a player's first drop to one "
        "die, if more than two players are left. It has no wilds and no exact call, and the face "
        "of the opening bid cannot change.",
        _ROOM_FOR_PALIFICO,
    )
    palifico_switch: bool | None = _rule(
        "Whether a player with one die may change the face in a palifico round.",
        _PALIFICO,
        _ROOM_FOR_PALIFICO,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiRulesConfig(GameConfig):
    """The flags of a run that plays several kinds of game: `rules` and `players` may be lists."""

    rules: str = setting(
        "classic",
        f"The preset of rules, or several separated by commas. The presets are "
        f"{', '.join(PRESETS)}.",
    )
    players: str | None = setting(
        None,
        "The number of seats. Several may be listed, as in 2,4. By default it follows from the "
        "other flags.",
        guesses=[hints.SEATS],
    )

    def seat_counts(self) -> Sequence[int | None]:
        return [parse_whole_number(count) for count in split_commas(self.players or "")] or [None]

    def all_rules(self, opponents: int = 0) -> list[Rules]:
        """Returns the rules for every combination of a preset and a number of seats."""
        presets = [name.lower() for name in split_commas(self.rules)]
        if not presets or set(presets) - set(PRESETS):
            raise InputError(f"--rules must list some of {', '.join(PRESETS)}, not {self.rules!r}")
        with prefix_errors("players"):
            seats: list[int | None] = [
                whole_number("the number of players", parse_whole_number(count), 2, MAX_PLAYERS)
                for count in split_commas(self.players or "")
            ]
        if opponents and set(seats) - {opponents + 1}:
            raise InputError(
                f"--players must be {opponents + 1}: one seat for the learner, and {opponents} for "
                "the agents in --opponents"
            )
        seats = seats or [opponents + 1 if opponents else None]
        if len(seats) * len(presets) > MAX_TABLES:
            raise InputError(
                f"--rules and --players may give at most {MAX_TABLES} combinations; list fewer"
            )
        return [self.rules_for_seats(count, preset=preset) for preset in presets for count in seats]


def series_setting() -> Any:
    return setting(
        1,
        "The number of games in each series. Within a series the agents keep their memory from "
        "game to game, and ni:learn=true learns.",
        1,
        10_000,
        needs=[PLAYS_DICE],
    )


def check_series(games: int, series: int) -> None:
    if remainder := games % series:
        next_multiple = games - remainder + series
        raise InputError(
            f"--games must be a multiple of --series={series}, such as {next_multiple}"
        )


def describe_rules(rules: Mapping[str, Any]) -> str:
    """Summarises a dict of the fields of `Rules`. An older run's dict may lack some fields."""
    dice = rules["dice"]
    dice_text = f"with {', '.join(map(str, dice[:-1]))} and {dice[-1]} dice"
    if len(set(dice)) == 1:
        dice_text = "1 die each" if dice[0] == 1 else f"{dice[0]} dice each"
    wilds = "no wilds" if rules["wild"] == "none" else f"{rules['wild']} wild"
    switches = "palifico", "one_round", "palifico_switch", "calza_after_loss", "wild_ends"
    extras = {
        rules["exact"].replace("_", "-"): rules["exact"] != "none",
        **{name.replace("_", " "): rules.get(name) for name in switches},
        "face first": rules["order"] == "face_first",
        "no wild bids": not rules.get("wild_bids", True),
        "winner drops": rules.get("drops") == "winner",
    }
    applying = (words for words, applies in extras.items() if applies)
    return ", ".join(
        [f"{len(dice)} players", dice_text, f"{rules['faces']} faces", wilds, *applying]
    )
