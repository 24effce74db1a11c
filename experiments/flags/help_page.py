"""Builds a command's `--help`: the main flags first, rare house rules last, and no unused flag."""

import dataclasses
import re
import textwrap

from absl import flags

from experiments.flags.config import (
    Config,
    Field,
    MultiDeviceConfig,
    as_text,
    describe_accepted,
    setting_of,
    settings_of,
)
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
# The rules that people often change. Every other flag of the rules is a rare house rule.
_COMMON_RULES = "faces", "wild", "order", "exact", "palifico"
MAIN, MORE, RULES = "Main flags", "More flags", "Common changes to the rules"
RUN, HOUSE_RULES = "Run folder, outputs and devices", "Rare house rules"
WIDTH = 80


def sections(kind: type[Config]) -> dict[str, list[Field]]:
    """Returns the flags that a command uses, grouped by heading, in the order of its help."""
    main = _MAIN_FLAGS.get(kind.command, "").split()
    fields = {f.name: f for f in dataclasses.fields(kind) if f.name not in kind.unused}
    run_flags = settings_of(MultiDeviceConfig).keys()
    rule_flags = settings_of(GameConfig).keys() - {"rules", "dice"}
    groups: dict[str, list[Field]] = {name: [] for name in (MAIN, MORE, RULES, RUN, HOUSE_RULES)}
    groups[MAIN] = [fields.pop(name) for name in main]
    for name, field in fields.items():
        if name in run_flags:
            heading = RUN
        elif name in rule_flags and issubclass(kind, RoundConfig):
            heading = RULES if name in _COMMON_RULES else HOUSE_RULES
        else:
            heading = MORE
        groups[heading].append(field)
    return {heading: group for heading, group in groups.items() if group}


def flag_help(field: Field) -> str:
    """Returns a flag's help, followed by its choices if it has any."""
    setting = setting_of(field)
    choices = f" {describe_accepted(field).capitalize()}." if setting.choices else ""
    return setting.help + choices


def help_text(kind: type[Config], about: str) -> str:
    """Returns all that `--help` prints. `about` is the docstring of the command's module."""
    usage = f"bluffbox {kind.command} {kind.positional.upper()}".strip()
    paragraphs = map(_wrapped, about.strip().split("\n\n"))
    lines = [f"usage: {usage} [--flag=value ...]", "", "\n\n".join(paragraphs)]
    for heading, fields in sections(kind).items():
        lines += ["", f"{heading}:"]
        for field in fields:
            lines.append(f"  --{field.name}={as_text(field.default)}")
            lines.append(flags.text_wrap(flag_help(field), WIDTH, " " * 6))
        if heading == RUN:
            lines.append("  --flagfile=PATH")
            lines.append("      Read flags from a file, such as a run's config.flags.")
    return "\n".join(lines)


def _wrapped(paragraph: str) -> str:
    """Wraps a paragraph. Each item of a list, and each indented example, starts a new line."""

    def wrap(text: str, width: int, indent: str) -> list[str]:
        return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)

    if paragraph.startswith(" "):  # A backslash continues a long example, as in a shell.
        examples = paragraph.splitlines()
        return "\n".join(" \\\n".join(wrap(line, WIDTH - 2, " " * 8)) for line in examples)
    indent = "  " if paragraph.startswith("- ") else ""
    items = (" ".join(item.split()) for item in re.split(r"\n(?=- )", paragraph))
    return "\n".join(line for item in items for line in wrap(item, WIDTH, indent))
