"""The `bluffbox` command. It parses the flags, runs a command, and prints any error as one line."""

import contextlib
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from bluffbox_common import VERSION
from bluffbox_common.errors import InputError, printable
from experiments import commands
from experiments.runs import signals

if TYPE_CHECKING:
    from experiments.flags.config import Config
    from experiments.runs.stored import Result


def main(name: str | None = None) -> NoReturn:
    """Runs the command `name`, or the one that the first argument names, and exits."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.path.append(os.getcwd())  # A user's agent is found in the working folder.
    # Importing and tracing make many long-lived objects. Scanning them for garbage, during the
    # run and at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    arguments = [name, *sys.argv[1:]] if name else sys.argv[1:]
    command = commands.COMMANDS.get("".join(arguments[:1]).replace("-", "_"))
    # This is set here and not in `launch`, because a caller of `launch` may want the GPU later.
    if command and command.cpu_only:
        os.environ["JAX_PLATFORMS"] = "cpu"
    with signals.watching():
        status = launch(arguments)
    gc.freeze()
    if status and _distributed():
        sys.stderr.flush()
        os._exit(status)  # A normal exit would deadlock with the other processes.
    sys.exit(status)


def launch(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns the exit status.

    An expected error is printed as one line. If $BLUFFBOX_DEBUG is set, it is raised instead.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(list(arguments))
    except KeyboardInterrupt as stop:
        print(printable(f"\nStopped. {stop}".rstrip()), file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        expected = isinstance(error, InputError | OSError | MemoryError) or _lost_a_process(error)
        if not expected or os.environ.get("BLUFFBOX_DEBUG"):
            raise
        print(f"error: {_explain(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    if not arguments or arguments[0] in ("--help", "-h"):
        print("usage: bluffbox COMMAND [--flag=value ...]\n")
        print(*(f"  {name:<17}{c.about}" for name, c in commands.COMMANDS.items()), sep="\n")
        print("\n'bluffbox COMMAND --help' lists a command's flags.")
        return
    if arguments[0] == "--version":
        print("bluffbox", VERSION)
        return
    from experiments.flags import help_page, parsing
    from experiments.runs import stored, trust

    command = commands.load(arguments[0].replace("-", "_"))
    if {"--help", "-h", "-help", "--helpfull", "--helpshort"} & set(arguments):
        print(help_page.help_text(command.Config, command.__doc__ or ""))
        return
    settings, typed, flagfiles = parsing.parse(command.Config, arguments[1:])
    with parsing.rewording_positional_errors(command.Config, arguments):
        config = command.Config(**settings)
        if (
            config.resume
            and not settings.keys() & config.stored()
            and not Path(config.out, stored.CONFIG).expanduser().exists()
        ):
            raise InputError(f"--resume found no run in {config.out}")
        with trust.reading(flagfiles, typed):
            _run(config)


def _run(config: "Config") -> None:
    from experiments.output import terminal
    from experiments.runs.folder import on_result

    shown: list[Path] = []

    def show(folder: Path, result: "Result") -> None:
        shown.append(folder)
        terminal.show(commands.summary(folder, result))

    with on_result(show):
        finished = commands.load(config.command).run(config)
    if finished.folder is not None:
        if finished.result and not shown:  # The run had already finished.
            show(finished.folder, finished.result)
        terminal.show(finished.notes)


def _distributed() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def _lost_a_process(error: BaseException) -> bool:
    return _distributed() and bool(re.search("(?i)gloo|nccl|coordination service", str(error)))


def _explain(error: BaseException) -> str:
    text = str(error) or "out of memory"
    if _lost_a_process(error):
        text = "lost contact with another process; restart every process with --resume"
    if isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    return printable(text)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    """Prints a warning without its source line, and escapes any user's text that it quotes."""
    print(f"warning: {printable(str(message))}", file=sys.stderr)
