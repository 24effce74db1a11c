"""Prompts a person for input, and asks again until the answer is valid."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sized
from typing import TypeVar

from bluffbox_common.errors import InputError, printable
from experiments.output import terminal

T = TypeVar("T")

_SYNONYMS = {"q": "quit", "exit": "quit", "?": "help", "u": "undo", "back": "undo"}


class Quit(Exception):
    """The person typed quit. The game ends, and cannot be resumed."""


class InputEnded(Exception):
    """Standard input has ended. The game can be resumed, as it can after Ctrl-C."""


class Undo(Exception):
    """The person asked to undo an answer."""


def undo_command(history: Sized) -> Callable[[], None]:
    """Returns a command that raises Undo, unless the `history` of answers is empty."""

    def undo() -> None:
        if not len(history):
            raise InputError("there is nothing to undo")
        raise Undo

    return undo


def ask(prompt: str, read: Callable[[str], T], commands: Mapping[str, Callable[[], None]]) -> T:
    """Prompts until `read` accepts an answer, and returns `read(answer)`.

    If the answer names one of the `commands`, that command runs and the prompt repeats. If an
    InputError is raised, its message is shown and the prompt repeats.
    """
    if sys.stdin is None:
        raise InputEnded
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  The import enables the arrow keys in `input`.
    while True:
        try:
            text = input(f"{printable(prompt)}> ").strip().lstrip("\ufeff")
        except EOFError:
            terminal.say()
            raise InputEnded from None
        if not sys.stdin.isatty():
            terminal.say(text)
        word = text.lower().rstrip(".!")
        word = _SYNONYMS.get(word, word)
        if word == "quit":
            raise Quit
        try:
            if word in commands:
                commands[word]()
            elif word == "help":
                terminal.say(f"Answer the question, or type {', '.join([*commands, 'quit'])}.")
            else:
                return read(text)
        except InputError as error:
            terminal.say(f"{error}." if text else "Type an answer, or type help.")
