"""The examples and the tutorial run as written, and print what is true."""

import csv
import functools
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import qlearn
from tests.helpers import ROOT, SAMPLES, result, wilson
from tests.oracles import boxes as oracle

BOARD, RATE = qlearn.Board(), r"([0-9.]+)% \(([0-9.]+)% to ([0-9.]+)%\)"


@functools.cache
def random_play(drawn, lead):
    """Returns the mover's chances of winning and of losing."""
    if not (free := oracle.free(BOARD, drawn)):
        return np.array([lead > 0, lead < 0], float)
    gains = {line: oracle.gain(BOARD, drawn, line) for line in free}
    ends = [
        random_play(drawn | {line}, lead + won) if won else random_play(drawn | {line}, -lead)[::-1]
        for line, won in gains.items()
    ]
    return np.mean(ends, 0)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_million_games_give_the_exact_chances(example):
    found = example("million_games", r"The first player wins ([0-9.]+)% and loses ([0-9.]+)%\.")
    assert found == pytest.approx(100 * random_play(frozenset(), 0), abs=0.2)


@pytest.mark.slow
def test_zi_beats_the_custom_agents(example):
    wins = example("custom_agent", r"Wins: \[ *(\d+) +(\d+) +(\d+)\]")
    assert sum(wins) == 90 and wins[2] > 60


@pytest.mark.optimised
@pytest.mark.slow
def test_ppo_learns_to_beat_zi(example, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    rate, *interval = example("ppo", rf"PPO wins {RATE} of 2,000 games against ZI\.", 200)
    assert interval[0] > 50 and interval == pytest.approx(wilson(20 * rate, 2000), abs=0.11)


@pytest.mark.slow
def test_every_seed_of_the_custom_learner_beats_its_opponent(example):
    pattern = "\n".join(rf"Seed {seed} wins (\d+) of 200 games\." for seed in range(3))
    wins = example("custom_q_learning", pattern)
    assert min(wins) > 100 and len(set(wins)) > 1


@pytest.mark.slow
def test_the_custom_ni_raises_to_a_bid_that_it_is_nearly_sure_of(example):
    assert example("custom_ni", r"NI plays (\d)x(\d)") == [3, 4]


@pytest.mark.slow
def test_the_custom_search_calls_a_wild_bid(example):
    pattern = r"After 2x4 and 7x4, liar is best: it loses no die with probability (\d+)%\."
    assert example("custom_search", pattern)[0] > 85


@pytest.mark.optimised
@pytest.mark.slow
def test_the_inspected_table_prefers_just_the_best_openings(example):
    rows = (rf"line {line:2}: Q (\S+), exact margin (\S+)" for line in range(1, 13))
    pattern = "\n".join(["Worst-case margins: {'first': 2, 'second': -2}", *rows])
    q, exact = np.reshape(example("inspect_q_table", pattern), (12, 2)).T
    assert exact.tolist() == [oracle.move_value(BOARD, frozenset(), line) for line in range(12)]
    assert q[exact == 2].min() > q[exact < 2].max()


def test_a_table_plays_openspiels_search(example):
    found = example("against_openspiel", rf"We won (\d) of 2: {RATE}", 2, SAMPLES / "table")
    assert found[1:] == pytest.approx([50 * found[0], *wilson(found[0], 2)], abs=0.051)


@pytest.mark.optimised
@pytest.mark.slow
def test_the_tutorial_runs_as_written_but_for_its_length(bluffbox, monkeypatch, tmp_path, request):
    page = (ROOT / "docs" / "your-own-method.md").read_text("utf-8")
    Path("mine.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("mine", None))  # Other tests have a `mine` too.
    for line in re.findall(r"^bluffbox (.*)", page, re.M):
        bluffbox(*shlex.split(line.replace("=5e6", "=2e4").replace("--seeds=5", "--seeds=2")))
    assert result("runs/mine")["exploitability"] < 0.35
    rows = list(csv.DictReader(Path("runs/paper/curves.csv").read_text().splitlines()))
    bands = [row for row in rows if row["metric"] == "exploitability"]
    assert {row["learner"] for row in bands} == {"Mine=mine.Reinforce", "mmd", "nfsp"}
    assert all(float(row["low"]) < float(row["mean"]) < float(row["high"]) for row in bands)
    assert Path("runs/paper/curve_exploitability.pdf").read_bytes().startswith(b"%PDF")
    assert "\nMine & " in Path("runs/paper/means.tex").read_text()


@pytest.mark.optimised
@pytest.mark.slow
def test_alphazero_learns_most_of_the_best_moves(example, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    (rate,) = example("alphazero", r"Its move is optimal in ([0-9.]+)% of the positions of 2x2\.")
    assert rate > 75  # It starts near 48.


@pytest.mark.optimised
@pytest.mark.slow
def test_a_clone_of_the_bot_helps_ni_to_beat_it(example):
    lines = (rf"{name} wins {RATE} of 400 games\." for name in ("ZI", "NI with the clone"))
    zi, informed = np.reshape(example("clone_a_bot", "\n".join(lines), 400), (2, 3))
    assert informed[1] > zi[2]
