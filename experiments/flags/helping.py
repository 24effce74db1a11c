"""A command's flags as a reader wants them: the main ones first, and none that does nothing."""

import dataclasses
import textwrap

from absl import flags

from experiments.flags.config import Config, Field, Simulation, accepted, as_text, setting_of
from experiments.flags.dice import GameConfig, RoundConfig

_MAIN_FLAGS = {
    "demo": "games",
    "dice_tournament": "agents games rules dice",
    "dice_play": "agents rules dice names",
    "dice_advise": "hand dice bids rules interactive names why",
    "dice_train": "learner moves rules players dice opponents start",
    "dice_fit": "agent games rules who",
    "dice_solve": "rules dice whole_game target start",
    "dice_exploit": "agent method rules dice",
    "boxes_train": "board learner games opponent start",
    "boxes_evaluate": "player opponent board games",
    "boxes_play": "board player seat",
    "boxes_values": "player lines position table",
    "boxes_solve": "board lines position",
    "compare": "players against game games",
    "league": "players game games seats",
    "sweep": "swept grid set seeds",
    "study": "name quick size",
    "replay": "run game review board rules",
    "report": "runs title",
    "benchmark": "only repeats",
}
MAIN, MORE, RULES, RUN = "Main flags", "More flags", "Other rules", "The run"
WIDTH = 80


def sections(kind: type[Config]) -> dict[str, list[Field]]:
    """Returns the flags that act on a command, under their headings."""
    main = _MAIN_FLAGS.get(kind.command, "").split()
    fields = {one.name: one for one in dataclasses.fields(kind) if one.name not in kind.unused}
    of_run, of_game = (
        {f.name for f in dataclasses.fields(one)} for one in (Simulation, GameConfig)
    )
    of_game -= {"rules", "dice"}
    found = {MAIN: [fields.pop(name) for name in main], MORE: [], RULES: [], RUN: []}
    for name, field in fields.items():
        is_rule = name in of_game and issubclass(kind, RoundConfig)
        found[RUN if name in of_run else RULES if is_rule else MORE].append(field)
    return {heading: listed for heading, listed in found.items() if listed}


def explained(field: Field) -> str:
    setting = setting_of(field)
    choices = f" {accepted(field).capitalize()}." if setting.choices else ""
    return setting.help + choices


def help_text(kind: type[Config], about: str) -> str:
    usage = f"bluffbox {kind.command} {kind.positional.upper()}".strip()
    paragraphs = (textwrap.fill(part, WIDTH) for part in about.strip().split("\n\n"))
    lines = [f"usage: {usage} [--flag=value ...]", "", "\n\n".join(paragraphs)]
    for heading, fields in sections(kind).items():
        lines += ["", f"{heading}:"]
        for field in fields:
            lines.append(f"  --{field.name}={as_text(field.default)}")
            lines.append(flags.text_wrap(explained(field), WIDTH, " " * 6))
    lines += ["  --flagfile=PATH", "      Read flags from a file, such as a run's config.flags."]
    return "\n".join(lines)
