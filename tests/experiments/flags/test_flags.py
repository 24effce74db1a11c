import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import benchmark, boxes_train, cli, commands, dice_advise, study
from experiments.flags import flagfile, parsing
from ni.agents import bots
from ni.play import names as agents
from qlearn.play import names as players


def parse(*arguments, kind=boxes_train.Config):
    return kind(**parsing.parse(kind, arguments).given)


def test_the_bare_command_lists_the_commands_and_each_explains_every_flag(bluffbox):
    listing = bluffbox()
    for name in commands.COMMANDS:
        text = bluffbox(name, "--help")
        assert name in listing and text.isascii()
        fields = {field.name for field in dataclasses.fields(commands.load(name).Config)}
        idle = {"seed", "checkpoint_seconds", "allow", "plot", "plot_format", "tex"}
        assert all(f"--{flag}=" in text for flag in fields - idle)
        assert max(map(len, text.splitlines())) <= 80


def test_the_help_starts_with_the_main_flags_and_leaves_out_those_that_do_nothing(bluffbox):
    listed = re.findall(r"^  --(\w+)", bluffbox("boxes_solve", "--help"), re.M)
    assert (
        listed[:3] == ["board", "lines", "position"] and "plot" in listed and "seed" not in listed
    )
    assert "Saved" in bluffbox("boxes_solve", "--board=1", "--seed=3", "--noplot")


@pytest.mark.parametrize("command", ["dice_tournament", "dice_solve", "league"])
def test_the_help_ends_with_the_rare_house_rules(bluffbox, command):
    usual, _, rare = bluffbox(command, "--help").partition("\nRare house rules:\n")
    usual, rare = (set(re.findall(r"^  --(\w+)", part, re.M)) for part in (usual, rare))
    assert {"wild_ends", "calza_after_loss", "drops"} <= rare
    assert {"rules", "faces", "wild", "exact", "out", "flagfile"} <= usual


def test_the_help_keeps_list_items_and_examples_on_their_own_lines(bluffbox):
    text = bluffbox("study", "--help")
    assert all(f"\n- {name}: " in text for name in study.STUDIES)
    assert bluffbox("league", "--help").count("\n    bluffbox league --") == 2


def test_help_and_a_mistyped_flag_need_no_heavy_import():
    code = """
import sys
from experiments import cli, commands
for name in commands.COMMANDS:
    assert [cli.launch([name, flag]) for flag in ("--help", "--sede=1")] == [0, 2]
assert not {"jax", "numpy", "rich"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3], check=True)


def test_the_help_names_everything_that_is_built_in(bluffbox):
    for command, names in (
        ("dice_tournament", agents.BUILT_IN),
        ("boxes_evaluate", players.BUILT_IN),
        ("benchmark", benchmark.WORKLOADS),
        ("study", study.STUDIES),
    ):
        assert set(names) <= set(re.findall(r"\w+", bluffbox(command, "--help")))
        assert all(map(callable, names.values()))
    assert {*bots.TUNING.items(), *bots.HELD_OUT.items()} <= set(agents.BUILT_IN.items())


@pytest.mark.parametrize("count", ["1000000", "1_000_000", "1e6", "1,000,000", " 1.0E6 "])
def test_counts(count):
    assert parse(f"--games={count}").games == 1_000_000


def test_the_spellings_of_flags():
    config = parse("--batch-size", "8", "--symmetries", "--noplot", "--update=LITERAL")
    assert (config.batch_size, config.symmetries, config.plot, config.update) == (
        8,
        True,
        False,
        "literal",
    )


@pytest.mark.parametrize(
    "line, message",
    [
        ("boxes_trian", "did you mean boxes_train?"),
        ("boxes_train --gmaes=5", "did you mean --games?"),
        ("boxes_train --games=1.5", "--games must be a whole number from 1 to"),
        ("boxes_train --games=1e999999", "--games must be"),
        ("boxes_train --games", "--games"),
        ("boxes_train --discount=nan", "--discount must be a number from 0 to 1"),
        ("boxes_train --update=minimax", "one of negamax, literal"),
        ("boxes_train --plot false", "unexpected argument 'false'"),
        ("boxes_train --plot=perhaps", "--plot=perhaps must be true or false"),
        ("boxes_train --board=4x4", "--learner=network"),
        ("boxes_train --board=11x2", "--board: a board has 1 to 10 rows"),
        ("boxes_train --width=8", "it needs --learner=network"),
        ("boxes_train --exploration=random:0", "--exploration"),
        ("boxes_train --devices=64", "--devices=64, but"),
        ("boxes_train --resume", "needs --out"),
        ("boxes_train --resume --out=typo", "no run in typo"),
        ("boxes_train --flagfile=missing", "cannot read the flagfile missing"),
        ("boxes_solve --position=missing", "cannot read missing"),
        ("boxes_solve --lines=1,1", "--lines: line 1 is already drawn"),
        ("boxes_evaluate", "--player is needed"),
        ("boxes_evaluate --player=nowhere", "--player: 'nowhere' is neither"),
        (
            "boxes_evaluate --player=chains --opponent=perfect --board=5",
            "--opponent: perfect plays boards of up to 31 lines",
        ),
        ("dice_tournament --agents=ni", "2 to 12 agents"),
        ("dice_tournament --agents=ni,zz", "--agents: there is no agent 'zz'"),
        ("dice_tournament --dice=5,5", "--dice: dice lists 2 seats"),
        ("dice_tournament --batch_size=1e6 --games=1e6", "--batch_size can be at most"),
        ("dice_tournament --agents=equilibrium,zi,zi", "plays two-player games"),
        ("dice_exploit --dice=2,2", "largest that fits is dice 2,1"),
        ("dice_advise --hand=133", "the hand has 3 dice"),
        ("dice_advise --hand=13356 --agent=zi --bids=4x4,3x4", "--bids: 3x4 is not allowed"),
        ("dice_train --opponents=zi --players=4", "--players must be 2"),
        ("dice_train --rules=classic,poker", "--rules must list some of"),
        ("dice_train --width=1024 --batch_size=65536", "--batch_size can be at most"),
        ("dice_fit", "either --agent=NAME"),
        ("dice_fit --agent=zz", "--agent: there is no agent 'zz'"),
        ("dice_fit --games=nowhere", "nowhere is not a file"),
        ("dice_exploit --players=4", "use --method=learned"),
        ("dice_exploit --processes=2 --coordinator=127.0.0.1:7", "runs in one process"),
        ("dice_tournament --agents=ni:principles=nowhere,zi", "a dice_fit run or one of"),
        ("dice_tournament --agents=ni:power=x,zi", "error: --agents: power must be"),
        ("boxes_train --learner=network --model=perceptron --width=4096 --depth=16", "--memory"),
        ("boxes_train --learner=network --model=graph --board=10 --width=4096", "--batch_size"),
        (
            "boxes_train --learner=network --model=perceptron --win_reward=1",
            "needs the graph model",
        ),
        ("dice_play --agents=ni,zi", "human exactly once"),
        ("sweep --grid=learning_rate=0.1,7", "--learning_rate must be"),
        ("sweep --grid=ni.power=1,2", "no learner has that name"),
        ("sweep dice_exploit --grid=mine.power=1,2", "no agent has that name"),
        ("study", "name a study"),
        ("report nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(bluffbox, line, message):
    error = bluffbox(*line.split(), fails=True).splitlines()[-1]
    assert error.startswith("error: ") and message in error
    assert not [path for path in Path().rglob("*") if path != Path("runs")]


def test_a_batch_must_divide_among_the_devices(bluffbox, several):
    if several(3) != "--devices=3":
        pytest.skip("it needs three devices")
    error = bluffbox("boxes_train", "--devices=3", fails=True)
    assert error.startswith("error: ") and "multiple of --devices=3" in error
    assert not list(Path().iterdir())


TEXT = "--hand=13356\n--dice=5,5,4\n--bids=3x4,4x4\n--noplot\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.strip().encode(),
        f"# caf\xe9\n\n  // more\n{TEXT}\n\n".encode("cp1252"),
        b'--hand 13356  # mine\n--dice = 5,5,4 --bids="3x4,4x4" \\\n  --noplot ',
    ],
)
def test_a_flagfile_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    assert parse("--flagfile", str(tmp_path / "f"), kind=dice_advise.Config) == parse(
        *TEXT.split(), kind=dice_advise.Config
    )


def test_a_bad_flagfile_is_named(tmp_path):
    path = tmp_path / "f"
    for text, message in (
        (f"--flagfile={path}", "includes itself"),
        ("\ngames=3", "line 2"),
        ("\0", "not a flagfile"),
    ):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            parse(f"--flagfile={path}")


@given(st.text(" \"'#-=\\ab“,").map(str.strip))
def test_any_value_survives_a_flagfile(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "round_trip.flags"
    path.write_text(flagfile.format_flags({"title": value, "next": "1"}), "utf-8")
    assert flagfile.read(path) == [f"--title={value}", "--next=1"]


def test_a_flagfile_keeps_a_path_whole_and_takes_a_value_from_the_next_line(tmp_path):
    path = tmp_path / "f"
    path.write_text(
        "--out=runs/take #2  # a comment\n--games=5 #five\n--loss_reward\n-3\n--board\n  1x2\n"
    )
    config = parse(f"--flagfile={path}")
    assert (config.out, config.games, config.loss_reward, config.board) == (
        "runs/take #2",
        5,
        -3,
        "1x2",
    )
    path.write_bytes("\n--out=caf\xe9".encode("cp1252"))
    with pytest.raises(ValueError, match="line 2: the value of --out is not UTF-8"):
        parse(f"--flagfile={path}")


@pytest.mark.parametrize(
    "name, platforms", [("dice_play", "cpu"), ("dice-advise", "cpu"), ("demo", "cuda,cpu")]
)
def test_only_the_commands_for_a_person_leave_a_gpu_alone(monkeypatch, name, platforms):
    def launch(arguments):
        raise SystemExit(os.environ["JAX_PLATFORMS"])

    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu")
    monkeypatch.setattr(sys, "argv", ["bluffbox", name])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(cli, "launch", launch)
    with pytest.raises(SystemExit, match=f"^{platforms}$"):
        cli.main()
