"""A wrong guess at a flag gets one message that names the right flag."""

import dataclasses
import re
from pathlib import Path

import pytest

from experiments import commands
from experiments.flags import parsing


def error_of(bluffbox, line):
    (error,) = bluffbox(*line.split(), fails=True).splitlines()
    return error


@pytest.mark.parametrize(
    "line, right",
    [
        ("league --agents=ni,zi", "players"),
        ("league --agent ni", "players"),
        ("league --players=4", "seats"),
        ("league --seats=ni,zi", "players"),
        ("league --game=400", "games"),
        ("league --games=boxes", "game"),
        ("compare --agents=ni,zi", "players"),
        ("compare --players=4", "against"),
        ("compare --opponents=zi", "against"),
        ("dice_tournament --players=ni,zi", "agents"),
        ("dice_tournament --players=4", "agents"),
        ("dice_tournament --opponent=zi", "agents"),
        ("dice_play --opponents=ni", "agents"),
        ("dice_advise --players=4", "dice"),
        ("dice_advise --players=Ann,Bob", "names agent"),
        ("dice_train --players=ni,zi", "learner opponents"),
        ("dice_train --against=zi", "opponents"),
        ("dice_train --seats=3", "players"),
        ("dice_train --games=1e6", "moves"),
        ("dice_fit --games=400", "logged_games"),
        ("dice_fit --agent=zi --games=1,000", "logged_games"),
        ("dice_fit --logged_games=runs/a", "games"),
        ("dice_fit --players=ni,zi", "agent who"),
        ("dice_exploit --players=ni", "agent"),
        ("dice_exploit --opponent=ni", "agent"),
        ("dice_solve --steps=9", "iterations"),
        ("boxes_train --episodes=9", "games"),
        ("boxes_train --against=chains", "opponent"),
        ("boxes_evaluate --agents=chains,random", "player opponent"),
        ("boxes_play --opponent=chains", "player"),
        ("boxes_values --agent=runs/a", "player"),
        ("study agents --games=9", "size"),
        ("replay --games=games.jsonl", "run"),
        ("sweep dice_tournament --agents=ni,zi", "set"),
    ],
)
def test_a_wrong_guess_is_told_the_right_flag(bluffbox, line, right):
    advice = error_of(bluffbox, line).partition("; use ")[2]
    assert re.findall(r"--(\w+) \(", advice) == right.split()


def test_a_wrong_guess_inside_a_sweep_is_told_the_right_flag(bluffbox):
    assert "use agents (" in error_of(bluffbox, "sweep dice_tournament --set=players=ni,zi")
    assert "use logged_games (" in error_of(bluffbox, "sweep dice_fit --grid=games=100,400")


def test_a_guess_that_no_flag_answers_is_not_taken_for_a_typo(bluffbox):
    assert "--help lists" in error_of(bluffbox, "dice_play --games=3")  # It is not --names.
    assert "must be a whole number" in error_of(bluffbox, "league --games=10k")  # Nor is it --game.
    assert "did you mean --seat?" in error_of(bluffbox, "boxes_play --seats=second")


@pytest.mark.parametrize(
    "line",
    ["dice_fit --games=400", "league --players=400,4", "dice_train --players=4"],
)
def test_a_folder_may_be_named_by_a_number(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    Path("400").mkdir()
    Path("4").mkdir()
    command, flag = line.split()
    name, value = flag.removeprefix("--").split("=")
    kind = commands.load(command).Config
    assert getattr(kind(**parsing.parse(kind, [flag]).given), name) == value


@pytest.mark.parametrize("command", commands.COMMANDS)
def test_no_default_is_taken_for_a_wrong_guess(command):
    kind = commands.load(command).Config
    for field in dataclasses.fields(kind):
        default = "auto" if field.default is None else field.default
        assert field.name in parsing.parse(kind, [f"--{field.name}={default}"]).given


@pytest.mark.parametrize(
    "line, message",
    [
        ("sweep compare", "the command to sweep must be one of dice_tournament,"),
        ("study powers", "not 'powers'"),
        ("study order power", "unexpected argument 'power'"),
        ("replay a b", "unexpected argument 'b'"),
        ("replay", "file"),
        ("boxes_values nowhere", "nowhere"),
        ("sweep --set=discount=7", "--set: "),
        ("dice_train --players=13", "--players: "),
    ],
)
def test_a_message_blames_no_flag_that_was_not_typed(bluffbox, line, message):
    error = error_of(bluffbox, line)
    blamed = re.match(r"error: ((--\w+, )*(--\w+)?)", error)[1]
    assert message in error and all(flag in line for flag in re.findall(r"--\w+", blamed))
