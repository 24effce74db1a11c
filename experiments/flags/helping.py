"""A command's flags as a reader wants them: the main ones first, and none that does nothing."""

import dataclasses
import textwrap

from absl import flags

from experiments.flags.config import Config, Field, Simulation, accepted, as_text, setting_of
from experiments.flags.dice import GameConfig, RoundConfig

_PLOTS, _OUTPUTS = "plot plot_format", "plot plot_format tex"

# For each command: its main flags, and those that it accepts as every command does, but never uses.
_FLAGS = {
    "demo": ("games", "allow"),
    "dice_tournament": ("agents games rules dice", ""),
    "dice_play": ("agents rules dice names", f"checkpoint_seconds {_OUTPUTS}"),
    "dice_advise": ("hand dice bids rules interactive names why", "checkpoint_seconds"),
    "dice_train": ("learner moves rules players dice opponents start", ""),
    "dice_fit": ("agent games rules who", ""),
    "dice_solve": ("rules dice whole_game target start", "seed allow"),
    "dice_exploit": ("agent method rules dice", ""),
    "boxes_train": ("board learner games opponent start", ""),
    "boxes_evaluate": ("player opponent board games", ""),
    "boxes_play": ("board player seat", f"checkpoint_seconds {_OUTPUTS}"),
    "boxes_values": ("player lines position table", f"seed checkpoint_seconds {_PLOTS}"),
    "boxes_solve": ("board lines position", "seed checkpoint_seconds allow"),
    "compare": ("players against game games", ""),
    "league": ("players game games seats", ""),
    "sweep": ("swept grid set seeds", ""),
    "study": ("name quick size", "allow"),
    "replay": ("run game review", f"seed checkpoint_seconds {_OUTPUTS}"),
    "report": ("runs title", f"seed checkpoint_seconds {_OUTPUTS}"),
    "benchmark": ("only repeats", "checkpoint_seconds allow"),
}
MAIN, MORE, RULES, RUN = "Main flags", "More flags", "Other rules", "The run"
WIDTH = 80


def sections(kind: type[Config]) -> dict[str, list[Field]]:
    """Returns the flags that act on a command, under their headings."""
    main, idle = (names.split() for names in _FLAGS.get(kind.command, ("", "")))
    fields = {field.name: field for field in dataclasses.fields(kind) if field.name not in idle}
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
