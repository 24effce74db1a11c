import json
from pathlib import Path

import pytest

import ni


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


@pytest.mark.slow
def test_a_round_too_large_for_the_full_tree_is_grown_to_its_target(bluffbox):
    game = "--rules=common", "--dice=2,2"
    bluffbox("dice_solve", *game, "--target=0.02", "--out=a")
    solved = result("a")
    assert solved["exploitability"] <= 0.02 < min(solved["curve"]["exploitability"][:-1])
    assert ni.load_strategy("a").exploitability == solved["exploitability"]
    assert {path.name for path in Path("a").glob("*.png")} == {"convergence.png", "openings.png"}
    bluffbox("dice_exploit", *game, "--agent=a", "--method=search", "--threshold=0.05", "--out=b")
    assert result("b")["bounds"][1] == pytest.approx(solved["exploitability"], abs=1e-12)
    bluffbox("dice_solve", "--flagfile=a/config.flags", "--out=c", "--noplot")
    assert result("c") == solved


@pytest.mark.parametrize("limit", ["--iterations=20", "--memory=0.001"])
def test_a_limit_that_comes_before_the_target_is_named(bluffbox, limit):
    out = bluffbox("dice_solve", "--dice=2,2", "--target=0", limit, "--out=a", "--noplot")
    assert "before --target" in out and result("a")["iterations"] <= 100


def test_the_full_tree_stops_at_a_target_too(bluffbox):
    bluffbox("dice_solve", "--faces=2", "--target=0.01", "--out=a", "--noplot")
    *_, before, last = result("a")["curve"]["exploitability"]
    assert result("a")["exploitability"] == last <= 0.01 < before


@pytest.mark.slow
def test_a_whole_game_is_solved_played_and_advised_on(bluffbox):
    game = "--rules=classic", "--faces=3"
    out = bluffbox("dice_solve", *game, "--dice=2", "--whole_game", "--iterations=150", "--out=a")
    solved = result("a")
    assert [one["dice"] for one in solved["rounds"]] == [[1, 1], [1, 2], [2, 1], [2, 2]]
    assert 0.48 < solved["guarantee"] <= 0.5 and f"{solved['guarantee']:.2%}" in out
    bluffbox("dice_tournament", *game, "--dice=2", "--agents=a,zi", "--games=2000", "--out=b")
    assert result("b")["agents"][0]["ci95"][1] > solved["guarantee"]
    position = "--dice=2,1", "--start_dice=2", "--hand=23"
    bluffbox("dice_advise", *game, *position, "--agent=a", "--out=c", "--noplot")
    advice = result("c")
    assert advice["sure"] == solved["rounds"][2]["win_bounds"][0]
    assert sum(advice["mix"].values()) == pytest.approx(1, abs=0.02)
    assert f"at least {advice['sure']:.1%} of games" in advice["reason"]
    assert "faces=3, not 6" in bluffbox("dice_tournament", "--agents=a,zi", "--dice=2", fails=True)


@pytest.mark.slow
def test_a_search_brackets_the_exact_figure(bluffbox):
    game = "--agent=zi", "--faces=4", "--noplot"
    bluffbox("dice_exploit", *game, "--out=exact")
    bluffbox("dice_exploit", *game[:2], "--method=search", "--threshold=0.01", "--out=search")
    low, high = result("search")["bounds"]
    assert low - 1e-6 <= result("exact")["exploitability"] <= high + 1e-6
    assert result("search")["exploitability"] == low > result("search")["curve"]["low"][0]


@pytest.mark.parametrize(
    "line, message",
    [
        ("dice_solve --dice=7,2", "up to 6 dice each"),
        ("dice_solve --dice=3 --algorithm=cfr", "always cfr_plus"),
        ("dice_exploit --dice=3", "use --method=search"),
        ("dice_exploit --dice=3 --method=search --agent=ni", "states its probabilities"),
        ("dice_tournament --dice=7 --agents=equilibrium,zi", "up to 6 dice each"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(bluffbox, line, message):
    assert message in bluffbox(*line.split(), "--out=a", fails=True) and not Path("a").exists()
