"""Output for people. Text is never read as markup, so a user's own stays as typed."""

import contextlib
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rich import box, progress, table
from rich.console import Console
from rich.text import Text

from bluffbox_common.errors import printable


class Table(NamedTuple):
    """A table for the terminal or a report. All columns but the first hold figures."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    keys: int = 1  # The first columns, which name a row. Each part of a split table repeats them.


Summary = list[str | Table]

_bars: list[progress.Progress] = []


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str | Text = "") -> None:
    """Wraps a sentence at its spaces on a screen. Pictures and logs are left as they are."""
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
    """Yields a function that moves a bar on. A bar opened inside another shows beneath it."""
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
            # A log file gets the finished bar once, and a terminal keeps only the summary.
            lasting = total is not None and not screen.is_terminal
            quiet = not (lasting or screen.is_terminal)
            bars = progress.Progress(*columns, console=screen, transient=not lasting, disable=quiet)
            _bars.append(stack.enter_context(bars))
            stack.callback(_bars.clear)
            task = bars.add_task(printable(label), total=total, completed=done)
        else:
            task = (bars := _bars[0]).add_task(printable(label), total=total, completed=done)
            stack.callback(bars.remove_task, task)
        yield lambda steps: bars.advance(task, steps)


@contextlib.contextmanager
def status(first: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that changes the words beside a spinner, for work of unknown length."""
    with console(stderr=True).status(Text(printable(first))) as spinner:
        yield lambda words: spinner.update(Text(printable(words)))


def counted(number: int, one: str, several: str = "") -> str:
    """Returns `1 die` or `2 dice`. By default the plural adds an s."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"


def percent(share: float, interval: Sequence[float] | None = None) -> str:
    return f"{share:.1%}" + (f" ({interval[0]:.1%} to {interval[1]:.1%})" if interval else "")
