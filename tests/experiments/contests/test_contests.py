import collections
import csv
import re
import shutil
import subprocess
import warnings
from pathlib import Path
from xml.etree import ElementTree

import jax
import numpy as np
import pytest
from scipy import stats

import ni
from experiments.contests import arenas
from experiments.dice.games.batches import Tournament
from ni.game import engine
from ni.play import control_variates, match
from tests.helpers import SAMPLES, break_off, result

DICE = "--dice=2 --faces=4"
LEAGUE = f"league --players=zi,bluffer,ei,zi --seats=3 {DICE} --games=96"
COMPARE = f"compare --players=ei,zi --against=bluffer,zi {DICE}"


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_table_of_a_league_plays_the_games_of_that_tournament():
    rules, names = ni.Rules(dice=(2, 2, 2), faces=4), ["zi", "bluffer", "ei"]
    tables = [[2, 0, 1], [1, 0, 0]]
    league = Tournament(rules, names, 3, tables=tables)
    found = league.play(range(32), 32, np.array(tables * 16))
    for n, table in enumerate(tables):
        alone = Tournament(rules, [names[entrant] for entrant in table], 3).play(range(32), 32)
        assert found.winner[n::2].tolist() == alone.winner[n::2].tolist()
        assert found.moves[n::2].tolist() == alone.moves[n::2].tolist()


@pytest.mark.slow
def test_each_table_of_three_plays_both_ways_round_about_equally(bluffbox, monkeypatch):
    """Otherwise the random seat order adds to the ratings' error, unseen by their intervals."""
    lead = collections.Counter()

    def play(self, tables, games):
        key, rules = jax.random.key(self.tournament.seed), self.tournament.rules
        seats = np.asarray(jax.vmap(lambda game: match.start_game(rules, key, game)[1])(games))
        for table, (first, second, _) in zip(tables.tolist(), seats, strict=True):
            lead[tuple(table)] += 1 if (second - first) % 3 == 1 else -1
        return arenas.ArenaResults(np.eye(3)[games % 3], None)

    monkeypatch.setattr(arenas.DiceArena, "play", play)
    bluffbox(
        "league", "--players=zi,ei,echo,random,counter", "--seats=3", "--games=3000", "--noplot"
    )
    assert len(lead) == 10 and max(map(abs, lead.values())) <= 6


def test_the_control_variates_have_a_mean_of_exactly_zero():
    rules = ni.Rules(dice=(2, 1, 2), faces=3)
    state = engine.init(rules, jax.random.key(0))
    rolls = np.eye(3, dtype=int)[np.indices((3,) * 5).reshape(5, -1).T]
    hands = np.stack([rolls[:, :2].sum(1), rolls[:, 2], rolls[:, 3:].sum(1)], 1)
    found = jax.vmap(lambda one: control_variates.of_roll(rules, state._replace(hands=one), 0))(
        hands
    )
    assert not np.sum(found, 0).any() and np.std(found, 0).all()


def test_compare_stops_when_it_is_clear_and_its_table_is_tidy(bluffbox):
    out = bluffbox(*COMPARE.split(), "--out=a", "--plot_format=svg")
    found = result("a")
    assert "ei is better than zi." in out and found["games"] < 500 and found["ci95"][0] > 0
    (row,) = rows("a/difference.csv")
    assert (row["a"], row["b"], float(row["difference"])) == ("ei", "zi", found["difference"])
    assert ElementTree.parse("a/difference.svg").getroot().tag.endswith("svg")


@pytest.mark.slow
def test_each_of_several_players_is_paired_with_the_first_as_if_alone(bluffbox):
    line = *COMPARE.split(), "--games=128"
    bluffbox(*line, "--noplot", "--out=two")
    out = bluffbox(*line, "--players=ei,Copy=ei,zi", "--plot_format=svg", "--out=three")
    two, three = result("two"), result("three")
    copy, zi = three["pairs"]
    assert copy["difference"] == 0 and zi == two["pairs"][0] and zi["ci95"] == two["ci95"]
    assert "ei minus Copy: +0.0" in out and three["par"] == pytest.approx(1 / 3)
    for row in rows("three/scores.csv"):
        wanted = stats.binomtest(round(128 * float(row["score"])), 128).proportion_ci(
            0.95, "wilson"
        )
        assert (float(row["low"]), float(row["high"])) == pytest.approx(wanted)
    assert [row["b"] for row in rows("three/difference.csv")] == ["Copy", "zi"]
    assert Path("three/scores.svg").exists()

    bluffbox(*COMPARE.split(), "--players=ei,zi,Copy=ei", "--noplot", "--out=stopped")
    assert [pair["verdict"] for pair in result("stopped")["pairs"]] == ["better", "alike"]


@pytest.mark.slow
def test_an_agent_does_not_differ_from_itself_in_any_game(bluffbox):
    bluffbox(*COMPARE.replace("ei,zi", "ei,ei").split(), "--out=a")
    found = result("a")
    assert (found["verdict"], set(found["curve"]["difference"])) == ("alike", {0})


@pytest.mark.parametrize(
    "line", [pytest.param(LEAGUE, marks=pytest.mark.slow), f"{COMPARE} --games=160"]
)
@pytest.mark.slow
def test_the_batch_the_devices_and_a_break_change_nothing(bluffbox, monkeypatch, several, line):
    bluffbox(*line.split(), "--out=a", "--batch_size=64", several(2))
    break_off(bluffbox, monkeypatch, f"{line} --batch_size=16", "b")
    bluffbox(line.split()[0], "--out=b", "--resume")
    assert result("a") == result("b")


@pytest.mark.slow
def test_more_entrants_of_the_same_kinds_need_no_more_compiling(bluffbox, compilations):
    counts = []
    for entrants in ("zi,bluffer", "zi,bluffer,zi,bluffer,zi"):
        compilations.clear()
        bluffbox("league", f"--players={entrants}", "--seats=2", "--dice=1", "--games=200")
        counts.append(len(compilations))
    assert 0 < counts[0] >= counts[1]


@pytest.mark.slow
def test_a_league_of_boxes_ranks_the_players_and_shares_checkpoints(bluffbox, compilations):
    for name, games in (("few", 64), ("many", 4000)):
        bluffbox("boxes_train", "--board=1x3", f"--games={games}", f"--out={name}")
    compilations.clear()
    bluffbox(
        *["league", "--game=boxes", "--players=random,few,perfect,many,greedy", "--games=2000"],
        *("--out=a", "--plot_format=pdf"),
    )
    names = [row["name"] for row in rows("a/ratings.csv")]
    assert set(names[:2]) == {"perfect", "many"} and names[-1] == "random"
    assert len(rows("a/cross_table.csv")) == 20
    assert Path("a/league.pdf").read_bytes().startswith(b"%PDF")
    assert len(compilations) < 10  # the number of pairings


@pytest.mark.optimised
@pytest.mark.slow
def test_compare_serves_boxes(bluffbox):
    line = "compare --game=boxes --board=2x2 --players=random,chains --against=greedy,random"
    assert "chains is better than random." in bluffbox(*line.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --players=ei", "must list 2 to 32"),
        (
            "compare --players=ei,zi --board=2x2",
            "--board would have no effect: it needs --game=boxes",
        ),
        (
            "compare --game=boxes --players=random,greedy --dice=2",
            "--dice would have no effect: it needs --game=dice",
        ),
        ("league --players=ei", "2 to 30"),
        ("league --players=ei,zi,nobody", "nobody"),
        ("league --players=ei,zi,zi,zi --seats=2 --games=4", "at least 12"),
    ],
)
def test_bad_input_is_named(bluffbox, line, message):
    assert message in bluffbox(*line.split(), fails=True)


@pytest.mark.slow
def test_draws_are_shown_as_draws_and_games_as_games(bluffbox):
    flags = "league", "--games=200", "--noplot"
    text = bluffbox(*flags, "--game=boxes", "--board=1x2", "--players=perfect,perfect", "--out=a")
    (first, _) = result("a")["ratings"]
    assert first["draws"] == 200 and first["ci95"][1] < 5 and re.search(r"200 +0.0% +100.0%", text)
    bluffbox(*flags, "--players=random,zi", "--seats=3", "--dice=1", "--out=b")
    assert [one["games"] for one in result("b")["ratings"]] == [200, 200]


@pytest.mark.slow
def test_a_checkpoint_from_before_draws_were_counted_resumes(bluffbox):
    run = SAMPLES.with_name("version2") / "league"
    shutil.copytree(f"{run}-unfinished", "a")
    bluffbox("league", "--resume", "--out=a")
    bluffbox("league", "--flagfile=a/config.flags", "--out=b")
    assert result("a") == result("b") and result("a")["ratings"][0]["draws"]


LEAGUE = "league --game=boxes --board=2x2 --opening=2 --games=240 --noplot"


@pytest.mark.slow
def test_a_league_pools_a_label_and_anchors_a_rating(bluffbox):
    players = "--players=Mix=random,Best=perfect,Mix=perfect"
    bluffbox(*LEAGUE.split(), players, "--anchor=Mix", "--out=a")
    bluffbox(*LEAGUE.split(), "--players=random,perfect", "--out=b")
    best, mix = result("a")["ratings"]
    assert (best["name"], mix["name"], mix["games"]) == ("Best", "Mix", 240)
    assert mix["rating"] == 0 and mix["ci95"] == [0, 0] and best["ci95"][0] > 0
    # Half of its games are a perfect player's against itself.
    assert mix["wins"] == pytest.approx(60 + result("b")["ratings"][1]["wins"] / 2, abs=12)
    payoff = (mix["wins"] - best["wins"]) / 240
    assert result("a")["nash"] == [
        {"name": "Best", "weight": 1, "payoff": 0},
        {"name": "Mix", "weight": 0, "payoff": pytest.approx(payoff)},
    ]


def test_a_league_refuses_an_unknown_anchor_and_a_member_with_no_game(bluffbox):
    line = [
        "league",
        "--game=boxes",
        "--board=2x2",
        "--opening=2",
        "--players=A=random,A=greedy,chains",
    ]
    assert "must be one of A, chains" in bluffbox(*line, "--anchor=B", fails=True)
    assert "is too few for A=" in bluffbox(*line, "--games=2", fails=True)


@pytest.mark.slow
def test_tables_for_latex_keep_labels_as_text(bluffbox):
    players = r"--players=A_&_50%=random,[x]--\input{~y^}$#<=greedy"
    bluffbox(*LEAGUE.split(), players, "--tex", "--out=a")
    names = "ratings", "cross_table", "nash"
    for name in names:
        text = Path("a", f"{name}.tex").read_text()
        assert r"A\_\&\_50\%" in text and r"\input" not in text and "\n[" not in text
        rows = [row for row in text.splitlines() if row.endswith(r"\\")]
        assert len(rows) == 3 and len({row.count(" & ") for row in rows}) == 1
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed, so only the tables' text was checked")
    tables = "\n\n".join(rf"\input{{a/{name}}}" for name in names)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(rf"{start}{tables}\end{{document}}")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], check=True, timeout=60)


def test_a_leagues_wins_are_wins_and_its_score_adds_half_of_the_draws(bluffbox):
    line = "league --game=boxes --board=1x2 --players=random,greedy --games=200 --noplot --out=a"
    bluffbox(*line.split())
    for key in ("ratings", "cross_table"):
        one, other = result("a")[key]
        assert one["draws"] == other["draws"] > 0
        assert one["wins"] + other["wins"] + one["draws"] == 200
        assert one["score"] == one["wins"] + one["draws"] / 2
    assert rows("a/ratings.csv")[0]["wins"] == str(result("a")["ratings"][0]["wins"])


@pytest.mark.slow
def test_an_escape_in_a_label_or_a_folders_name_reaches_no_terminal(bluffbox):
    escape = "\x1b[2J"
    shutil.copytree(SAMPLES / "table", f"b{escape}")
    line = "league", "--game=boxes", f"--players=a{escape}=random,b{escape}", "--games=20"
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # matplotlib's would quote the character.
        assert "\x1b" not in bluffbox(*line, "--plot_format=svg", "--out=a")
    assert "\x1b" not in Path("a/ratings.csv").read_text()
    ElementTree.parse("a/league.svg")
