"""Prints text, tables and progress bars.

Text is never parsed as Rich markup, so a user's text appears exactly as it was typed.
"""

import contextlib
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rich import box, progress, table
from rich.console import Console
from rich.text import Text

from bluffbox_common.errors import printable


class Table(NamedTuple):
    """A table for the terminal or a report. All columns but the first are right-aligned."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    # The number of leading columns that identify a row. Each part of a split table repeats them.
    keys: int = 1


Summary = list[str | Table]

_bars: list[progress.Progress] = []


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str | Text = "") -> None:
    """Prints text. A single line is word-wrapped on a terminal, but not in a log file.

    Text of several lines, such as a picture of a board, is never wrapped.
    """
    screen = console()
    if isinstance(text, str) and screen.is_terminal and "\n" not in text:
        text = textwrap.fill(text, screen.width, break_long_words=False, break_on_hyphens=False)
    screen.print(printable(text) if isinstance(text, str) else text, soft_wrap=True)


def show(parts: Iterable[str | Table]) -> None:
    for part in parts:
        if isinstance(part, str):
            say(part)
            continue
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for n, name in enumerate(part.columns):
            grid.add_column(
                Text(printable(name)), justify="right" if n else "left", overflow="fold"
            )
        for row in part.rows:
            grid.add_row(*(Text(printable(str(cell))) for cell in row))
        say(Text(f"\n{printable(part.title)}" if part.title else "", "bold"))
        console().print(grid)
        say()


@contextlib.contextmanager
def progress_bar(label: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a progress bar. A nested bar appears below its parent."""
    with contextlib.ExitStack() as stack:
        if not _bars:
            screen = console(stderr=True)
            columns = (
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                progress.TimeRemainingColumn(),
            )
            # A log file gets the finished bar once. On a terminal, the bar is erased at the end.
            keep_bar = total is not None and not screen.is_terminal
            quiet = not (keep_bar or screen.is_terminal)
            bars = progress.Progress(
                *columns, console=screen, transient=not keep_bar, disable=quiet
            )
            _bars.append(stack.enter_context(bars))
            stack.callback(_bars.clear)
            task = bars.add_task(printable(label), total=total, completed=done)
        else:
            task = (bars := _bars[0]).add_task(printable(label), total=total, completed=done)
            stack.callback(bars.remove_task, task)
        yield lambda steps: bars.advance(task, steps)


@contextlib.contextmanager
def status(text: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner for work of unknown length. Yields a function that changes its text."""
    with console(stderr=True).status(Text(printable(text))) as spinner:
        yield lambda words: spinner.update(Text(printable(words)))


def pluralise(number: int, singular: str, plural: str = "") -> str:
    """Returns `1 die` or `2 dice`. By default the plural adds an s."""
    return f"{number:,} {singular if number == 1 else plural or f'{singular}s'}"


def percent(share: float, interval: Sequence[float] | None = None) -> str:
    return f"{share:.1%}" + (f" ({interval[0]:.1%} to {interval[1]:.1%})" if interval else "")
