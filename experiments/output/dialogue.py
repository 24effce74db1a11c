"""Asking a person for things until they make sense."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sized
from typing import TypeVar

from bluffbox_common.errors import InputError, printable
from experiments.output import terminal

T = TypeVar("T")

_SYNONYMS = {"q": "quit", "exit": "quit", "?": "help", "u": "undo", "back": "undo"}


class Quit(Exception):
    """The person typed quit, which ends a game for good."""


class InputEnded(Exception):
    """Nothing more can be typed. As after Ctrl-C, the game can be resumed."""


class Undo(Exception):
    """The person took back an answer."""


def undo_command(history: Sized) -> Callable[[], None]:
    """Returns a command that raises Undo, unless the `history` of answers is empty."""

    def undo() -> None:
        if not len(history):
            raise InputError("there is nothing to undo")
        raise Undo

    return undo


def ask(prompt: str, read: Callable[[str], T], commands: Mapping[str, Callable[[], None]]) -> T:
    """Returns read(answer). A command runs, and an InputError is shown; both then ask again."""
    if sys.stdin is None:
        raise InputEnded
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` its arrow keys.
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
            terminal.say(f"{error}." if text else "Type an answer, or help.")
