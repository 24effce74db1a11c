"""The flags that choose the rules and the agents."""

import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bluffbox_common import specs
from bluffbox_common.errors import InputError
from experiments.flags.config import Config, about, absolute, setting, whole
from ni.core.options import FAMILY_NAMES
from ni.core.rules import CHOICES, MAX_FACES, MAX_PLAYERS, PRESETS, Rules

MOST_TABLES = 64
BUILT_IN = (
    *("random", "zi", "ei", "ni", "selfplay", "equilibrium", "generated", "population"),
    *("threshold", "bluffer", "creeper", "jumper", "counter"),
    *("echo", "skeptic", "gambler", "sandbagger", "joiner"),
)
AGENTS_HELP = (
    f"Built in: {', '.join(BUILT_IN)}. Options follow colons, as in ni:rollouts=256:power=2. Name "
    "a trained one by its run folder, and your own by its import path."
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NIConfig(Config):
    """What every command in which NI may play takes."""

    ni_principles: str = setting(
        "fitted", "The principles of every ni that names none.", choices=FAMILY_NAMES, before="wide"
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoundConfig(Config):
    """The rules within one round. An override that is `auto` follows the preset."""

    rules: str = setting("classic", "The preset of rules.", choices=tuple(PRESETS))
    dice: str = setting("1,1", "The opener's dice, then the other player's.")
    faces: int = setting(6, "The faces of a die.", 2, MAX_FACES)
    wild: str | None = setting(None, "Overrides the wild face.", choices=CHOICES["wild"])
    order: str | None = setting(None, "Overrides the order of bids.", choices=CHOICES["order"])
    exact: str | None = setting(None, "Overrides the exact call.", choices=CHOICES["exact"])
    wild_opening: bool | None = setting(
        None, "Overrides whether a round may open on the wild face."
    )
    wild_bids: bool | None = setting(
        None, "If false, only an opening may name the wild face, and it turns the wilds off."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dice", ",".join(map(str, self.dice_counts())))

    def dice_counts(self) -> list[int]:
        parts = re.split(r"\s*,\s*|\s+", self.dice.strip("[]() ,"))
        try:
            return [whole(part) for part in parts]
        except ValueError:
            raise InputError(
                f"--dice must be a number or a list like 5,4, not {self.dice!r}"
            ) from None

    def game(
        self, players: int | None, dice: int | None = None, preset: str | None = None
    ) -> Rules:
        names = {field.name for field in dataclasses.fields(Rules)} - {"dice"}
        overrides = {n: value for n in names if (value := getattr(self, n, None)) is not None}
        counts: Any = [dice] if dice else self.dice_counts()
        with about("dice"):
            counts = counts[0] if len(counts) == 1 else counts
            return Rules.preset(preset or self.rules, players, counts, **overrides)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameConfig(RoundConfig, NIConfig):
    """The rules of a whole game."""

    dice: str = setting("5", "The starting dice of every seat, or of each as in 5,5,4.")
    opener: str | None = setting(None, "Overrides who opens next.", choices=CHOICES["opener"])
    palifico: bool | None = setting(None, "Overrides whether the game has palifico rounds.")
    palifico_switch: bool | None = setting(
        None, "Whether a player with one die may change the face in a palifico round."
    )
    calza_after_loss: bool | None = setting(
        None, "Whether calza is only for a player who has lost a die."
    )
    drops: str | None = setting(
        None,
        "Who puts a die away. With winner, the first with none wins.",
        choices=CHOICES["drops"],
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class TablesConfig(GameConfig):
    """The rules of several kinds of game."""

    rules: str = setting("classic", f"The preset of rules, or several: {', '.join(PRESETS)}.")
    players: str | None = setting(
        None, "The seats, or several as in 2,4; by default as the other flags imply."
    )

    def tables(self, opponents: int = 0) -> list[Rules]:
        """Returns every pairing of the presets and the numbers of seats."""
        presets = [name.lower() for name in listed(self.rules)]
        if not presets or set(presets) - set(PRESETS):
            raise InputError(f"--rules must list some of {', '.join(PRESETS)}, not {self.rules!r}")
        with about("players"):
            seats: list[Any] = [whole(count) for count in listed(self.players or "")]
        if opponents and set(seats) - {opponents + 1}:
            raise InputError(f"--opponents lists {opponents}, so --players must be {opponents + 1}")
        seats = seats or [opponents + 1 if opponents else None]
        if len(seats) * len(presets) > MOST_TABLES:
            raise InputError(f"--rules and --players can make at most {MOST_TABLES} tables")
        return [self.game(count, preset=preset) for preset in presets for count in seats]


def agent_list(text: str) -> list[str]:
    names = [name.strip() for name in text.strip().strip(",").split(",")]
    if not 2 <= len(names) <= MAX_PLAYERS or not all(names):
        raise InputError(f"--agents must list 2 to {MAX_PLAYERS} agents with commas, not {text!r}")
    return names


def with_principles(spec: str, principles: str) -> str:
    """Returns an agent's name, with `principles` written in if it is an NI that names none."""
    name, options = specs.split(spec)
    named = any(option.partition("=")[0].strip() == "principles" for option in options)
    return spec if name.lower() != "ni" or named else f"{spec}:principles={principles}"


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def public_name(spec: str) -> str:
    """Returns an agent's name without any path, which a result must not hold."""
    if _is_run(spec):
        return Path(spec).name or "saved"
    return _with_paths(spec, lambda path: "saved")


def anchored(agents: str) -> str:
    """Makes the paths in a list of agents absolute."""
    return ",".join(
        absolute(s.strip()) if _is_run(s.strip()) else _with_paths(s, absolute)
        for s in agents.split(",")
    )


def is_own_code(spec: str) -> bool:
    return not _is_run(spec) and specs.is_import_path(specs.split(spec)[0])


def _is_run(spec: str) -> bool:
    return spec.lower() not in BUILT_IN and os.path.exists(os.path.expanduser(spec))


def _with_paths(spec: str, change: Callable[[str], str]) -> str:
    def changed(found: re.Match[str]) -> str:
        named = found[2] == "principles" and found[3].strip() in FAMILY_NAMES
        return found[0] if named else found[1] + change(found[3].strip())

    own = specs.split(spec)[0].lower() not in BUILT_IN
    options = "strategy" if own else "strategy|run|principles"
    return re.sub(rf"(:\s*({options})\s*=)((?:[^:]|:(?=[\\/]))*)", changed, spec)


def describe_rules(rules: dict[str, Any]) -> str:
    """Puts `dataclasses.asdict` of some rules in a few words."""
    dice = rules["dice"]
    seats = f"{len(dice)} x {dice[0]}" if len(set(dice)) == 1 else ",".join(map(str, dice))
    facts = [f"{seats} dice", f"{rules['faces']} faces"]
    facts.append("no wilds" if rules["wild"] == "none" else f"{rules['wild']} wild")
    facts += [rules["exact"].replace("_", "-")] * (rules["exact"] != "none")
    switches = "palifico", "one_round", "palifico_switch", "calza_after_loss"
    facts += [name.replace("_", " ") for name in switches if rules.get(name)]
    facts += ["face first"] * (rules["order"] == "face_first")
    facts += ["no wild bids"] * (not rules.get("wild_bids", True))
    facts += ["winner drops"] * (rules.get("drops") == "winner")
    return ", ".join(facts)
