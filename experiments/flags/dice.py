"""The flags that choose the rules and the agents."""

import dataclasses
import re
from typing import Any

from bluffbox_common.errors import InputError
from experiments.flags.config import Config, about, setting, whole
from ni.core.rules import CHOICES, MAX_FACES, MAX_PLAYERS, PRESETS, Rules

AGENTS_HELP = (
    "Built in: random, zi, ei, ni, equilibrium, threshold, bluffer, creeper, jumper, counter, "
    "echo, skeptic, gambler, sandbagger, joiner. Options follow colons, as in "
    "ni:rollouts=256:power=2. Name your own by its import path."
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

    def game(self, players: int, dice: int | None = None) -> Rules:
        names = {field.name for field in dataclasses.fields(Rules)} - {"dice"}
        overrides = {n: value for n in names if (value := getattr(self, n, None)) is not None}
        counts: Any = [dice] if dice else self.dice_counts()
        with about("dice"):
            counts = counts[0] if len(counts) == 1 else counts
            return Rules.preset(self.rules, players, counts, **overrides)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameConfig(RoundConfig):
    """The rules of a whole game."""

    dice: str = setting("5", "The starting dice of every seat, or of each as in 5,5,4.")
    opener: str | None = setting(None, "Overrides who opens next.", choices=CHOICES["opener"])
    palifico: bool | None = setting(None, "Overrides whether the game has palifico rounds.")


def agent_list(text: str) -> list[str]:
    names = [name.strip() for name in text.strip().strip(",").split(",")]
    if not 2 <= len(names) <= MAX_PLAYERS or not all(names):
        raise InputError(f"--agents must list 2 to {MAX_PLAYERS} agents with commas, not {text!r}")
    return names


def public_name(spec: str) -> str:
    """Returns an agent's name without the path of its strategy, which a result must not hold."""
    return re.sub(r"(:\s*strategy\s*=)(?:[^:]|:(?=[\\/]))*", r"\1saved", spec)


def describe_rules(rules: dict[str, Any]) -> str:
    """Puts `dataclasses.asdict` of some rules in a few words."""
    dice = rules["dice"]
    seats = f"{len(dice)} x {dice[0]}" if len(set(dice)) == 1 else ",".join(map(str, dice))
    facts = [f"{seats} dice", f"{rules['faces']} faces"]
    facts.append("no wilds" if rules["wild"] == "none" else f"{rules['wild']} wild")
    facts += [rules["exact"].replace("_", "-")] * (rules["exact"] != "none")
    facts += [name.replace("_", " ") for name in ("palifico", "one_round") if rules[name]]
    return ", ".join(facts)
