"""`replay`: finds one game of a stored run or of a file.

A run's game is read from its log. If the run kept no log, the game is played again from the run's
settings. The module `transcript` turns the game into text.
"""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

from bluffbox_common import VERSION
from bluffbox_common.errors import InputError
from experiments.boxes import evaluate as boxes_evaluate
from experiments.boxes import play as boxes_play
from experiments.boxes import players
from experiments.dice import tournament as dice_tournament
from experiments.dice.games import seating
from experiments.dice.logs import files
from experiments.flags.agents import display_names
from experiments.output import terminal
from experiments.replay import Config
from experiments.reports import game_files, review, transcript
from experiments.runs import game_log, inputs, provenance, stored, trust
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.play import logged
from ni.play.names import parse
from qlearn.game.notation import parse_board


def run(config: Config) -> FinishedRun:
    if not config.run:
        raise InputError("--run is needed: a run that played games, or a file of games")
    if not (path := Path(config.run).expanduser().absolute()).exists():
        raise InputError(f"{path} is neither a file nor a run folder")
    is_in_run = path.name == stored.GAMES and (path.parent / stored.CONFIG).exists()
    if is_in_run and config.board is None and stored.command_of(path.parent) in _READERS:
        path = path.parent  # The run folder has more information than its log alone.
    with terminal.progress_bar("replaying", None):
        record = _of_run(config, path) if path.is_dir() else game_files.game(config, path)

    def work(run: Run) -> Result:
        if not config.review:
            return record
        run.table("review", marks := review.of(record))
        return record | {"review": marks}

    return execute(dataclasses.replace(config, run=str(path)), work)


def _of_run(config: Config, folder: Path) -> Result:
    if (command := stored.command_of(folder)) not in _READERS:
        raise InputError(
            f"{folder} is a {command} run; only runs of {', '.join(_READERS)} can be replayed"
        )
    file_only_flags = "board", "first_line", *game_files.RULE_FLAGS
    game_files.refuse_flags(
        config, file_only_flags, "it applies only to a file, and a run has its own settings"
    )
    with trust.limiting_imports(config, folder):
        return _READERS[command](folder, config.game)


def _dice_game(folder: Path, index: int) -> Result:
    flags: Result = stored.settings(folder, dice_tournament.Config) | {"devices": 1}
    tournament = dice_tournament.tournament_of(run_config := dice_tournament.Config(**flags))
    _check_index(index, run_config.games)
    names = [str(name) for name in tournament.names]
    has_user_code = any(parse(name).is_user_code for name in names)

    def play() -> Result:
        if run_config.series == 1:
            return tournament.record([index], size=1)[1][0]
        series, game_in_series = divmod(index, run_config.series)
        so_far = seating.play_series(tournament, [series], 1, logged=True, games=game_in_series + 1)
        return so_far.records[-1]

    def read(record: Result) -> Result:
        return logged.in_standard_form(record, logged.game_of(record, lambda *_: tournament.rules))

    if not (record := _logged(folder, index, read)):
        tournament.batch_size()  # Called to check the agents, and the code that they name.
        record = _played_again(folder, play, has_user_code)
    return {
        "rules": dataclasses.asdict(tournament.rules),
        "names": display_names(names),
        **record,
    }


def _dice_game_with_person(folder: Path, index: int) -> Result:
    _check_index(index, 1)
    record = files.interactive_game(folder)
    with game_log.reading(folder):
        names = record["agents"]
        record |= {"names": names, "agents": list(range(len(names))), "source": "sitting"}
        transcript.of(record)  # This rejects a damaged log before a run folder is created.
    return record


def _boxes_game_with_person(folder: Path, index: int) -> Result:
    _check_index(index, 1)
    return {"game": 0, **boxes_play.stored_game(folder), "source": "sitting"}


def _boxes_game(folder: Path, index: int) -> Result:
    flags: Result = stored.settings(folder, boxes_evaluate.Config) | {"devices": 1, "batch_size": 1}
    run_config = boxes_evaluate.Config(**flags)
    _check_index(index, 2 * run_config.games)

    def play() -> Result:
        pairing = boxes_evaluate.load_pairing(run_config)
        (first_boxes,), lines = pairing.play(index, index + 1, log=True)
        return {
            "game": index,
            "seat": boxes_evaluate.SEATS[index % 2],
            "lines": lines[0].tolist(),
            "scores": [int(first_boxes), pairing.player.board.boxes - int(first_boxes)],
        }

    player_code = players.user_code_flags("player", run_config.player)
    user_code = player_code + players.user_code_flags("opponent", run_config.opponent)
    read = functools.partial(game_files.boxes_game, parse_board(str(run_config.board)))
    return {
        "board": run_config.board,
        "opening": run_config.opening or 0,
        **(_logged(folder, index, read) or _played_again(folder, play, bool(user_code))),
    }


_READERS = {
    "dice_tournament": _dice_game,
    "boxes_evaluate": _boxes_game,
    "boxes_play": _boxes_game_with_person,
    **dict.fromkeys(files.INTERACTIVE_COMMANDS, _dice_game_with_person),
}


def _logged(folder: Path, index: int, read: Callable[[Result], Result]) -> Result | None:
    """Returns a game from the run's log, or None if the run has no logged game to read.

    The log may have been edited, so `read` checks the game and converts it to the standard form.
    """
    if not (record := game_log.find(folder, index)):
        return None
    try:
        return record | read(record) | {"source": "log"}
    except InputError as error:
        raise InputError(f"{folder / stored.GAMES}, game {index}: {error}") from None


def _played_again(folder: Path, play: Callable[[], Result], has_user_code: bool) -> Result:
    finished = (folder / stored.PROVENANCE).exists()
    original = stored.read_json(folder / stored.PROVENANCE, "provenance") if finished else {}
    versions = (
        stored.started_by(folder),
        dict(original.get("versions", ())).get("bluffbox", VERSION),
    )
    for version in (used for used in versions if used != VERSION):
        raise InputError(
            f"the run in {folder} has no log of games, and only bluffbox {version}, which played "
            f"them, can play them again; this is bluffbox {VERSION}"
        )
    record = play()
    inputs.check(folder)
    if has_user_code and play() != record:
        raise InputError(
            "this game cannot be reproduced: an agent keeps state or has randomness of its own, so "
            "two attempts gave different games. Repeat the run with --log_games"
        )
    caveats = ["your own code may have kept state from other games"] if has_user_code else []
    current = provenance.describe()
    if original and any(original.get(key) != current[key] for key in ("versions", "device")):
        caveats.append("other library versions or another processor may round differently")
    return record | {"source": "played again", "doubts": caveats}


def _check_index(index: int, games: int) -> None:
    if index >= games:
        raise InputError(f"--game must be from 0 to {games - 1:,} for this run, not {index:,}")


def summary(result: Result) -> terminal.Summary:
    return [*transcript.review_summary(result), *transcript.of(result)]
