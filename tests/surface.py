"""The public names and the flags, as plain data. A release keeps them in `tests/samples`.

python -m tests.surface > tests/samples/versionN/surface.json
"""

import dataclasses
import importlib
import inspect
import json

from experiments import commands

PACKAGES = "ni", "qlearn"
OTHERS = {
    "ni.learners.parts": (
        *("Network", "Turns", "chosen", "deal"),
        *("log_policy", "outputs", "perceptron", "play"),
    ),
    "ni.interop.openspiel": ("Bot", "load_game", "tabular_policy"),
    "ni.interop.pettingzoo": ("LiarsDice",),
    "qlearn.interop.openspiel": ("Bot", "load_game"),
    "qlearn.interop.pettingzoo": ("DotsAndBoxes",),
}
OURS = "ni.", "qlearn.", "experiments.", "bluffbox_common."


def parameters(function):
    """Lists each as `name` or `name=default`, with a * before it if it must be given by name."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        text = parameter.name
        if parameter.default is not parameter.empty:
            text += "=<function>" if callable(parameter.default) else f"={parameter.default!r}"
        found.append(f"*{text}" if parameter.kind == parameter.KEYWORD_ONLY else text)
    return found


def members(kind):
    """Gives a method's parameters, and None for any other public attribute."""
    found = {}
    for base in reversed([base for base in kind.__mro__ if base.__module__.startswith(OURS)]):
        for name in [*inspect.get_annotations(base), *vars(base)]:
            if not name.startswith("_"):
                member = getattr(kind, name, None)
                found[name] = parameters(member) if callable(member) else None
    return found


def modules():
    """Maps each public module, but for the commands, to its public names."""
    return {package: importlib.import_module(package).__all__ for package in PACKAGES} | OTHERS


def names():
    """Maps each public name, such as `ni.Seat.decide`, to its parameters."""
    of_commands = {f"experiments.{command}": ("Config", "run") for command in commands.COMMANDS}
    found = {}
    for module, listed in (modules() | of_commands).items():
        for name in listed:
            thing, path = getattr(importlib.import_module(module), name), f"{module}.{name}"
            has_signature = name not in ("Config", "InputError", "Move")
            found[path] = parameters(thing) if has_signature else None
            if isinstance(thing, type):
                found |= {f"{path}.{member}": given for member, given in members(thing).items()}
    return found


def flags():
    """Maps each flag, such as `dice_play --seed`, to its default and what it accepts."""
    found = {}
    for command in commands.COMMANDS:
        for field in dataclasses.fields(commands.load(command).Config):
            (setting,) = field.metadata.values()
            found[f"{command} --{field.name}"] = {
                "default": field.default,
                "low": str(setting.low),
                "high": str(setting.high),
                "choices": list(setting.choices),
            }
    return found


def text_of(section):
    return ",\n".join(f"{json.dumps(name)}: {json.dumps(part)}" for name, part in section.items())


if __name__ == "__main__":
    known = flags()
    fields = {f"experiments.{flag.replace(' --', '.Config.')}" for flag in known}
    rest = {name: given for name, given in names().items() if name not in fields}
    print(f'{{"names": {{\n{text_of(rest)}\n}}, "flags": {{\n{text_of(known)}\n}}}}')
