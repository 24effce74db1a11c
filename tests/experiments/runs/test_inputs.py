"""What a run read, where it looks for it, and what a stranger's run may call."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from bluffbox_common import VERSION
from experiments import boxes_evaluate
from tests.helpers import SAMPLES, break_off, result

BOT = """
import os
from os import getcwd

def lowest(turn):
    return "liar" if turn.bid else turn.legal[0]

calls = []

def moody(turn):
    calls.append(turn)
    return "liar" if turn.bid else turn.legal[len(calls) % 7]
"""
WEIGHTED = """
import dataclasses
import jax
import numpy as np
import ni

@dataclasses.dataclass(frozen=True)
class Linear(ni.PolicyAgent):
    weights: np.ndarray

    def policy(self, rules, memory, observation):
        scores = ni.observation_tensor(rules, observation)[:6] @ self.weights
        return jax.nn.softmax(scores, where=observation.legal_action_mask)

def load():
    return Linear(np.load("weights.npy"))

def plain():
    weights = np.load("weights.npy")
    return ni.PythonBot(lambda turn: turn.legal[-int(weights.sum() > 0)])
"""
TOURNAMENT = "dice_tournament --dice=1 --games=8 --batch_size=1 --devices=1 --noplot"


@pytest.fixture
def own_module(bluffbox, monkeypatch):
    Path("my_bot.py").write_text(BOT + WEIGHTED)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for name in ("my_bot", "theirs"):
        sys.modules.pop(name, None)


def test_a_resume_refuses_a_changed_player_and_works_from_python(bluffbox, monkeypatch):
    shutil.copytree(SAMPLES / "table", "player")
    break_off(
        bluffbox,
        monkeypatch,
        "boxes_evaluate --player=player --games=20 --batch_size=8 --noplot",
        "a",
    )
    Path("player").rename("kept")
    shutil.copytree(SAMPLES / "table-unfinished", "player")
    assert "has changed since" in bluffbox("boxes_evaluate", "--resume", "--out=a", fails=True)
    shutil.copy("kept/player.npz", "player")
    assert boxes_evaluate.run(boxes_evaluate.Config(resume=True, out="a")).result["games"] == 20
    assert "Game 3" in bluffbox("replay", "a", "--game=3")
    Path("player/player.npz").unlink()
    assert "cannot be reproduced" in bluffbox("replay", "a", fails=True)


@pytest.mark.parametrize("maker", ["load", pytest.param("plain", marks=pytest.mark.slow)])
def test_a_resume_refuses_weights_that_a_users_function_has_loaded_anew(
    bluffbox, own_module, monkeypatch, maker
):
    np.save("weights.npy", np.zeros((6, 14), np.float32))
    break_off(bluffbox, monkeypatch, f"{TOURNAMENT} --agents=my_bot.{maker},random", "a")
    np.save("weights.npy", np.ones((6, 14), np.float32))
    error = bluffbox("dice_tournament", "--resume", "--out=a", fails=True)
    assert f"what my_bot.{maker} holds, such as its weights, has changed" in error
    np.save("weights.npy", np.zeros((6, 14), np.float32))
    assert "8 games" in bluffbox("dice_tournament", "--resume", "--out=a")


@pytest.mark.parametrize(
    "line",
    [
        "dice_exploit --faces=3 --agent=my_bot.load",
        "dice_exploit --faces=3 --agent=my_bot.load --method=search",
        "dice_advise --dice=2,2 --hand=12 --agent=my_bot.load",
        "dice_play --dice=2 --seed=1 --agents=human,my_bot.load",
    ],
)
@pytest.mark.slow
def test_a_network_of_the_wrong_size_gets_one_message(bluffbox, own_module, line):
    np.save("weights.npy", np.zeros((6, 14), np.float32))
    error = bluffbox(*line.split(), "--out=a", typed=[], fails=True)
    assert "the agent my_bot.load failed" in error and not Path("a").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"{TOURNAMENT} --rules=common --wild=none --faces=3 "
        "--agents=equilibrium:strategy=strategy,random",
        "sweep boxes_evaluate --set=player=table;games=20;batch_size=8 --seeds=2 --noplot",
    ],
)
@pytest.mark.slow
def test_relative_paths_hold_from_another_folder(bluffbox, monkeypatch, line):
    for name in ("strategy", "table"):
        shutil.copytree(SAMPLES / name, name)
    bluffbox(*line.split(), "--out=whole")
    break_off(bluffbox, monkeypatch, line, "a")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    bluffbox(line.split()[0], "--resume", "--out=../a")
    assert result("../a") == result("../whole")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:80] + bytes(len(data) - 80),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b'"version":1', b'"version":2'),
        lambda data: data.replace(b'"game":1', b'"game":2'),
    ],
)
def test_a_damaged_log_is_not_resumed(bluffbox, damage):
    log = Path(shutil.copytree(SAMPLES / "tournament-unfinished", "a"), "games.jsonl.unfinished")
    log.write_bytes(damage(log.read_bytes()))
    assert "is not the log" in bluffbox("dice_tournament", "--resume", "--out=a", fails=True)


@pytest.mark.slow
def test_one_changed_die_in_a_log_is_noticed_and_a_failed_write_names_it(bluffbox, monkeypatch):
    line = f"{TOURNAMENT} --agents=random,random --log_games"
    break_off(bluffbox, monkeypatch, line, "a")
    log = Path("a/games.jsonl.unfinished")
    before, after = log.read_text().split('"hands":[[', 1)
    log.write_text(f'{before}"hands":[[{int(after[0]) % 6 + 1}{after[1:]}')
    assert "is not the log" in bluffbox("dice_tournament", "--resume", "--out=a", fails=True)
    Path("b").mkdir()
    Path("b/games.jsonl.unfinished").symlink_to("/dev/full")
    assert "error: b/games.jsonl.unfinished: " in bluffbox(*line.split(), "--out=b", fails=True)


@pytest.mark.slow
def test_replay_reads_the_log_and_says_when_a_game_cannot_be_reproduced(bluffbox, own_module):
    flags = *TOURNAMENT.split(), "--agents=my_bot.moody,my_bot.moody"
    bluffbox(*flags, "--out=a", "--log_games")
    bluffbox("replay", "a", "--game=5", "--out=b")
    assert (
        result("b")["rounds"]
        == json.loads(Path("a/games.jsonl").read_text().splitlines()[6])["rounds"]
    )
    bluffbox(*flags, "--out=c")
    assert "cannot be reproduced" in bluffbox("replay", "c", "--game=5", fails=True)


def foreign(agent):
    Path("theirs").mkdir(exist_ok=True)
    Path("theirs/code.py").write_text("print('IT RAN')")
    flags = f"--agents={agent},random\n--dice=1\n--games=2\n--plot=false\n--devices=1\n"
    header = f"# bluffbox dice_tournament, version 2\n# started by bluffbox {VERSION}\n"
    Path("theirs/config.flags").write_text(header + flags)


@pytest.mark.parametrize(
    "agent",
    [
        "builtins.print:end=IT RAN",
        "theirs.code.bot",
        "my_bot.os.getcwd",
        "my_bot.getcwd",
        "ni:phi=jax.numpy.sqrt",
        "this.s",
    ],
)
def test_a_strangers_run_calls_nothing(bluffbox, own_module, agent):
    foreign(agent)
    for line in (("replay", "theirs"), ("dice_tournament", "--resume", "--out=theirs")):
        assert "if you trust it, add --allow=" in bluffbox(*line, fails=True)
    assert not {"theirs.code", "this"} & set(sys.modules)


@pytest.mark.slow
def test_own_code_agent_classes_and_what_the_command_line_names_are_allowed(bluffbox, own_module):
    for agent in ("my_bot.lowest", "examples.custom_agent.Cautious"):
        foreign(agent)
        assert "wins game 0" in bluffbox("replay", "theirs")
    foreign(path := "examples.custom_agent.honest")
    assert "--allow" in bluffbox("replay", "theirs", fails=True)
    assert "wins game 0" in bluffbox("replay", "theirs", f"--allow={path}")
    with open("theirs/config.flags", "a") as file:
        file.write(f"--allow={path}\n")
    assert "damaged" in bluffbox("dice_tournament", "--resume", "--out=theirs", fails=True)


def test_a_foreign_result_and_a_name_with_a_semicolon(bluffbox):
    shutil.copytree(SAMPLES / "tournament", "a;b")
    assert "runs: dice_tournament, dice_tournament" in bluffbox("report", "a;b", "a;b")
    shutil.copy(SAMPLES / "table" / "result.json", "a;b")
    assert "not the result of" in bluffbox("dice_tournament", "--resume", "--out=a;b", fails=True)
    Path("a;b/result.json").write_text(
        '{"format": "bluffbox result", "version": 1, "command": "dice_tournament"}'
    )
    assert "not a complete" in bluffbox("dice_tournament", "--resume", "--out=a;b", fails=True)


def test_a_strangers_sweep_cannot_choose_the_working_folder(bluffbox, monkeypatch):
    for name in ("theirs", "beside", "mine"):
        Path(name).mkdir()
    Path("beside/planted.py").write_text("def bot(turn): pass")
    flags = (
        f"--swept=dice_tournament\n--set=agents=planted.bot,zi\n--base={Path('beside').resolve()}\n"
    )
    Path("theirs/config.flags").write_text(f"# bluffbox sweep, version 1\n{flags}")
    monkeypatch.chdir("mine")
    monkeypatch.syspath_prepend("")  # as in a notebook
    assert "--allow=" in bluffbox("sweep", "--resume", "--out=../theirs", fails=True)
    assert "planted" not in sys.modules
