"""Writes `docs/reference.md` from the docstrings and the `Config`s: `make reference`."""

import dataclasses
import importlib
import inspect
import re

import griffe

from experiments import commands
from experiments.flags import help_page
from experiments.flags.config import MultiDeviceConfig, as_text, describe_accepted, value_type
from tests.helpers import ROOT

PAGE = ROOT / "docs" / "reference.md"
OURS = "ni.", "qlearn.", "experiments.", "bluffbox_common."
MODULES = {
    **{package: importlib.import_module(package).__all__ for package in ("ni", "qlearn")},
    "ni.learners.parts": (
        *("Network", "Turns", "chosen", "deal"),
        *("log_policy", "outputs", "perceptron", "play"),
    ),
    "ni.interop.openspiel": ("Bot", "load_game", "tabular_policy"),
    "ni.interop.pettingzoo": ("LiarsDice",),
    "qlearn.interop.mctx": ("recurrent_fn",),
    "qlearn.interop.openspiel": ("Bot", "load_game"),
    "qlearn.interop.pettingzoo": ("DotsAndBoxes",),
}
OPENING = """# Reference

This page lists every public name and every flag. `make reference` generates it from the code, so to
change it, edit the docstring or the `Config`. [Python](python.md) and
[Commands](commands.md) are the introductions.

Shapes are in brackets, and `[]` is a scalar. Shapes use P for players, F for faces, B for
bids, A for actions, H for hands, C for numbers of matching dice, L for lines, N for boxes and G
for games."""


def prose(thing):
    """Returns a docstring in Markdown."""
    parts = []
    for section in griffe.Docstring(inspect.getdoc(thing) or "").parse("google", warnings=False):
        if isinstance(section.value, str):  # An indented list needs a blank line to stay one.
            parts.append(re.sub(r":\n    ", ":\n\n    ", section.value))
        elif section.kind.value == "returns":
            text = " ".join(one.description for one in section.value)
            parts.append(f"Returns: {text}")
        else:
            items = ((one.name, " ".join(one.description.split())) for one in section.value)
            parts.append("\n".join(f"- `{name}`: {text}" for name, text in items))
    return "\n\n".join(parts)


def call(name, function):
    def shown(parameter):
        stars = "**" if parameter.kind == parameter.VAR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        return stars + parameter.name + re.sub(r"=<.*", "=...", default)

    given = inspect.signature(function).parameters.values()
    public = (one for one in given if one.name != "self" and not one.name.startswith("_"))
    return f"`{name}({', '.join(map(shown, public))})`"


def members(kind):
    """Returns the names of the public attributes that this project's classes give `kind`."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith(OURS)]
    return {name for base in bases for name in vars(base) if not name.startswith("_")}


def entry(module, name):
    thing = getattr(importlib.import_module(module), name)
    yield f"### {module}.{name}"
    if name not in ("InputError", "Move", "State") and not inspect.isabstract(thing):
        yield call(name, thing)
    yield prose(thing)
    if not isinstance(thing, type) or name == "State":  # Its docstring lists its properties.
        return
    bases = [base for base in thing.__mro__[1:] if base.__module__.startswith(OURS)]
    if "Attributes:" not in (thing.__doc__ or ""):
        yield from (prose(b) for b in bases[:1] if "Attributes:" in (b.__doc__ or ""))
    public = [base for base in bases if base in PUBLIC]
    if public:
        yield f"It also has the members of `{PUBLIC[public[0]]}`."
    inherited = members(public[0]) if public else set()
    for member in sorted(members(thing) - inherited):
        found = inspect.getattr_static(thing, member, None)
        if inspect.isroutine(found) or isinstance(found, property):
            value = getattr(thing, member)
            title = call(member, value) if callable(value) else f"`{member}`"
            yield f"**{title}** {prose(value)}"


def flag_table(fields):
    def row(field):
        limits = (
            f" {describe_accepted(field).capitalize()}."
            if value_type(field) in (int, float)
            else ""
        )
        default = f"`{text}`" if (text := as_text(field.default)) else ""
        meaning = (help_page.flag_help(field) + limits).replace("|", "\\|")
        return f"| `--{field.name}` | {default} | {meaning} |"

    return "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *map(row, fields)])


def flags():
    yield "## Flags"
    yield (
        "A flag that is `auto` gets a value that suits the other settings. In Python, each command "
        "is a module of `experiments`. The module's `Config` has the flags as fields, and its "
        "`run(config)` returns the `result`, the run's `folder` and some `notes`."
    )
    shared = {field.name: field for field in dataclasses.fields(MultiDeviceConfig)}
    yield "### Flags of a run"
    yield flag_table(shared.values())
    sections = help_page.sections(commands.load("dice_tournament").Config)
    rules = [*sections[help_page.RULES], *sections[help_page.HOUSE_RULES]]
    yield "### Flags of the rules"
    yield "Each of these changes one rule of the preset that `--rules` names."
    yield flag_table(sections[help_page.RULES])
    yield "### Flags of rare house rules"
    yield flag_table(sections[help_page.HOUSE_RULES])
    for name in commands.COMMANDS:
        module = commands.load(name)
        fields = [one for listed in help_page.sections(module.Config).values() for one in listed]
        common = [one for one in fields if one in (*shared.values(), *rules)]
        yield f"### bluffbox {name}"
        yield inspect.getdoc(module)
        yield flag_table(one for one in fields if one not in common)
        yield f"It also takes {', '.join(f'`--{one.name}`' for one in common)}."


PUBLIC = {
    getattr(importlib.import_module(module), name): f"{module}.{name}"
    for module, names in MODULES.items()
    for name in names
}


def text():
    contents = (f"[{name}](#{name.replace('.', '')})" for name in MODULES)
    parts = [OPENING, f"{', '.join(contents)}, [flags](#flags)"]
    for module, names in MODULES.items():
        parts += [f"## {module}", *(part for name in names for part in entry(module, name))]
    return "\n\n".join(filter(None, [*parts, *flags()])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
