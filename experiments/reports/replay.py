"""A stored run's game, played again and told move by move."""

import dataclasses
from pathlib import Path

from bluffbox_common.errors import InputError
from experiments.boxes import evaluate as boxes_evaluate
from experiments.boxes import screen as boxes_screen
from experiments.dice import screen as dice_screen
from experiments.dice import tournament as dice_tournament
from experiments.flags.dice import public_name
from experiments.output import terminal
from experiments.replay import Config
from experiments.runs import compiling, stored
from experiments.runs.folder import execute
from experiments.runs.stored import Finished, Result
from ni.core.rules import Rules
from qlearn.core.notation import parse_board
from qlearn.players.base import replay


def run(config: Config) -> Finished:
    compiling.configure()
    if not config.run:
        raise InputError("--run is needed: the folder of a dice_tournament or boxes_evaluate run")
    folder = Path(config.run).expanduser().absolute()
    command = stored.command_of(folder)
    if command not in (games := {"dice_tournament": _dice_game, "boxes_evaluate": _boxes_game}):
        raise InputError(f"{folder} is a {command} run; only {' and '.join(games)} have games")
    with terminal.progress_bar("replaying", None):
        record = games[command](folder, config.game)
    return execute(dataclasses.replace(config, run=str(folder)), lambda run: record)


def _dice_game(folder: Path, index: int) -> Result:
    given: Result = stored.settings(folder, dice_tournament.Config) | {"devices": 1}
    tournament = dice_tournament.tournament_of(played := dice_tournament.Config(**given))
    _check(index, played.games)
    (record,) = tournament.record(index, index + 1, 1)[1]
    names = [public_name(str(name)) for name in tournament.names]
    return {"rules": dataclasses.asdict(tournament.rules), "names": names, **record}


def _boxes_game(folder: Path, index: int) -> Result:
    given: Result = stored.settings(folder, boxes_evaluate.Config) | {"devices": 1, "batch_size": 1}
    pairing = boxes_evaluate.pair(boxes_evaluate.Config(**given))
    _check(index, 2 * pairing.config.games)
    scores, lines = pairing.play(index, index + 1, log=True)
    record = {"game": index, "seat": boxes_evaluate.SEATS[index % 2], "lines": lines[0].tolist()}
    return {"board": pairing.config.board, **record, "scores": scores[0].tolist()}


def _check(index: int, games: int) -> None:
    if index >= games:
        raise InputError(f"--game must be from 0 to {games - 1:,} for this run, not {index:,}")


def summary(result: Result) -> terminal.Summary:
    return _boxes_story(result) if "board" in result else _dice_story(result)


def _dice_story(result: Result) -> terminal.Summary:
    rules, story = Rules(**result["rules"]), terminal.Summary()
    names = [f"{result['names'][agent]} (seat {n})" for n, agent in enumerate(result["agents"])]
    for number, one in enumerate(result["rounds"], 1):
        story.append(f"\nRound {number}{', palifico' * one['palifico']}")
        story += [f"{names[seat]}: {move}" for seat, move in one["moves"]]
        ending = one["hands"], one["moves"][-2][1], one["palifico"], one["dice_after"]
        story += dice_screen.showdown(rules, names, *ending)
    return [*story, f"\n{names[result['winner']]} wins game {result['game']}."]


def _boxes_story(result: Result) -> terminal.Summary:
    board, lines, story = parse_board(result["board"]), result["lines"], terminal.Summary()
    marks = "PO" if result["seat"] == "first" else "OP"
    for ply, line in enumerate(lines):
        mover = marks[int(replay(board, lines[:ply]).current_player)]
        story.append(f"\n{'The player (P)' if mover == 'P' else 'The opponent (O)'} draws {line}")
        story.append(
            boxes_screen.picture(board, replay(board, lines[: ply + 1]), marks, [line]).plain
        )
    scores = dict(zip(marks, result["scores"], strict=True))
    return [*story, f"\nGame {result['game']}: player {scores['P']}, opponent {scores['O']}."]
