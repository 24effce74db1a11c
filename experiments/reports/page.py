"""Run folders as one HTML page."""

import base64
import dataclasses
import html
import os
from collections.abc import Iterator
from pathlib import Path

from bluffbox_common.errors import InputError
from experiments import commands
from experiments.output import terminal
from experiments.report import Config
from experiments.runs import stored
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result

FILE_NAME = "report.html"

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 58rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
section { border-top: 2px solid #0072b2; margin-top: 2.5rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding-bottom: .3rem }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { max-width: 100%; display: block; margin: 1rem 0 }
pre, .wide { overflow-x: auto }
pre { background: #f5f5f5; padding: .6rem }
summary { cursor: pointer; color: #0072b2 }
"""


def run(config: Config) -> Finished:
    names = [part for name in _apart(config.runs, ";") for part in _apart(name, ",")]
    if not (folders := [Path(name.strip()).expanduser().absolute() for name in names]):
        raise InputError("name the runs to report, as in: bluffbox report runs/one runs/another")
    page = _page(config.title, folders)

    def work(run: Run) -> Result:
        run.write(FILE_NAME, page)
        return {"runs": [stored.command_of(folder) for folder in folders]}

    return execute(dataclasses.replace(config, runs=";".join(map(str, folders))), work)


def _apart(text: str, separator: str) -> list[str]:
    """Splits a list of folders, but not at a separator within the name of one that exists."""
    parts, names = text.split(separator), []
    while parts:
        runs = (
            n
            for n in range(len(parts), 1, -1)
            if os.path.exists(os.path.expanduser(separator.join(parts[:n]).strip()))
        )
        count = next(runs, 1)
        names.append(separator.join(parts[:count]).strip())
        parts = parts[count:]
    return [name for name in names if name]


def summary(result: Result) -> terminal.Summary:
    return [f"{FILE_NAME} covers {', '.join(result['runs'])}."]


def _page(title: str, folders: list[Path]) -> str:
    links = (f'<li><a href="#run{n}">{html.escape(f.name)}</a></li>' for n, f in enumerate(folders))
    sections = (
        f'<section id="run{n}">{"".join(_section(f))}</section>' for n, f in enumerate(folders)
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="generator" content="bluffbox report, version {stored.VERSION}">'
        f"{_tag('title', title)}<style>{_STYLE}</style></head><body>{_tag('h1', title)}"
        f"<ul>{''.join(links) * (len(folders) > 1)}</ul>{''.join(sections)}</body></html>\n"
    )


def _section(folder: Path) -> Iterator[str]:
    command = stored.command_of(folder)
    result = stored.read_json(folder / stored.RESULT, "result")
    facts = stored.read_json(folder / stored.PROVENANCE, "provenance")
    parts = commands.summary(folder, result)
    yield _tag("h2", f"{folder.name} ({command})")
    for part in parts:
        if isinstance(part, terminal.Table):
            yield _table(part)
        elif part.strip():
            yield _tag("pre", part) if "\n" in part.strip() else _tag("p", part)
    for plot in sorted([*folder.glob("*.png"), *folder.glob("*/*.png")]):
        data = base64.b64encode(plot.read_bytes()).decode()
        yield f'<img alt="{html.escape(plot.stem)}" src="data:image/png;base64,{data}">'
    for name, values in (("Settings", stored.settings(folder)), ("Provenance", facts)):
        rows = list(_flattened(values))
        yield f"<details>{_tag('summary', name)}{_table(terminal.Table('', (), rows))}</details>"


def _flattened(values: Result, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, f"{value:.6g}" if isinstance(value, float) else value


def _table(table: terminal.Table) -> str:
    head = "".join(_tag("th", name) for name in table.columns)
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in table.rows)
    caption = _tag("caption", table.title)
    return f'<div class="wide"><table>{caption}<tr>{head}</tr>{body}</table></div>'


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"
