"""`report`: presents run folders as one HTML page."""

import contextlib
import dataclasses
import html
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bluffbox_common import VERSION
from bluffbox_common.errors import InputError
from experiments import commands
from experiments.dice.logs import files
from experiments.flags import short_names
from experiments.output import panels, terminal
from experiments.report import Config
from experiments.reports import frames, markup, overlay, transcript
from experiments.reports.markup import tag
from experiments.runs import game_log, stored
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result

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
.stepper { min-height: 20rem }
input { width: 40%; vertical-align: middle }
summary { cursor: pointer; color: #0072b2 }
"""


def run(config: Config) -> FinishedRun:
    names = [
        part for name in _split_folders(config.runs, ";") for part in _split_folders(name, ",")
    ]
    if not (folders := [Path(name.strip()).expanduser().absolute() for name in names]):
        raise InputError("name the runs to report, as in: bluffbox report runs/one runs/another")
    page = _page(config, folders)

    def work(run: Run) -> Result:
        run.write(FILE_NAME, page)
        return {"runs": [stored.command_of(folder) for folder in folders]}

    return execute(dataclasses.replace(config, runs=";".join(map(str, folders))), work)


def _split_folders(text: str, separator: str) -> list[str]:
    """Splits a list of folders. A separator inside an existing folder's name is kept."""
    parts, names = text.split(separator), []
    while parts:
        lengths = (
            n
            for n in range(len(parts), 1, -1)
            if os.path.exists(os.path.expanduser(separator.join(parts[:n]).strip()))
        )
        count = next(lengths, 1)
        names.append(separator.join(parts[:count]).strip())
        parts = parts[count:]
    return [name for name in names if name]


def summary(result: Result) -> terminal.Summary:
    return [f"{FILE_NAME} shows these runs: {', '.join(result['runs'])}."]


def _page(config: Config, folders: list[Path]) -> str:
    title, names = config.title, _names(folders)
    runs = [
        (name, stored.command_of(folder), _result(folder))
        for name, folder in zip(names, folders, strict=True)
    ]
    links = (f'<li><a href="#run{n}">{html.escape(name)}</a></li>' for n, name in enumerate(names))
    sections = [
        f'<section id="run{n}">{"".join(_section(folder, *run, config.game))}</section>'
        for n, (folder, run) in enumerate(zip(folders, runs, strict=True))
    ]
    overlays = (tag("h2", name) + markup.image(name, png) for name, png in overlay.pictures(runs))
    body = "".join([*overlays, *sections])
    script = f"<script>{markup.STEPPER_SCRIPT}</script>" if '<div class="stepper">' in body else ""
    contents = "".join(links) if len(folders) > 1 else ""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="generator" content="bluffbox report, version {VERSION}">'
        f"{tag('title', title)}<style>{_STYLE}</style></head><body>{tag('h1', title)}"
        f"<ul>{contents}</ul>{body}{script}</body></html>\n"
    )


def _result(folder: Path) -> Result:
    """Returns a run's result. It is empty for an unfinished game with a person."""
    if (
        stored.command_of(folder) in files.INTERACTIVE_COMMANDS
        and not (folder / stored.RESULT).exists()
    ):
        return {}
    return stored.read_json(folder / stored.RESULT, "result")


def _names(folders: list[Path]) -> list[str]:
    """Returns a display name for each folder. Duplicate names get a number."""
    short = short_names.of_paths(folders)
    names = [_place_in_sweep(folder) or short[folder] for folder in folders]
    return [f"{name} #{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def _place_in_sweep(folder: Path) -> str | None:
    """Returns a label made of the run's settings, if the run is part of a finished sweep."""
    match = re.fullmatch(r"point([0-9]+)-seed([0-9]+)", folder.name)
    file = folder.parent / stored.RESULT
    if match and file.exists():
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            settings = stored.read_json(file, "result")["points"][int(match[1])]["settings"]
            return panels.label(settings | {"seed": match[2]})
    return None


def _section(folder: Path, name: str, command: str, result: Result, game: int) -> Iterator[str]:
    yield tag("h2", f"{name} ({command})")
    details = {"Settings": Result(stored.settings(folder))}
    if result:
        parts = commands.summary(folder, result)  # This rejects an incomplete result.
        yield from markup.summary(
            transcript.review_summary(result) if command == "replay" else parts
        )
        details["Provenance"] = stored.read_json(folder / stored.PROVENANCE, "provenance")
    else:
        yield tag("p", "This game is not over. Use --resume to continue it.")
    for plot in sorted([*folder.glob("*.png"), *folder.glob("*/*.png")]):
        yield markup.image(plot.stem, plot.read_bytes())
    if command == "replay":
        yield tag("h3", f"Game {result['game']}") + markup.stepper(frames.of_replay(result))
    yield _game(folder, result, game)
    for title, values in details.items():
        table = markup.table(terminal.Table("", (), list(_flattened(values))))
        yield f"<details>{tag('summary', title)}{table}</details>"


def _game(folder: Path, result: Result, game: int) -> str:
    try:
        record = game_log.find(folder, game)
    except game_log.NoSuchGame:
        return tag("p", f"This run's log has no game {game}.")
    with game_log.reading(folder):
        game_frames = list(frames.of(result, record)) if record else []
    return tag("h3", f"Game {game}") + markup.stepper(game_frames) if game_frames else ""


def _flattened(values: Result, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, f"{value:.6g}" if isinstance(value, float) else value
