import csv
import json
import re
from pathlib import Path

import pytest

import qlearn
from experiments import boxes_train
from experiments.benchmarks import scalar
from experiments.boxes import judging, play
from qlearn.solver import judge
from tests.helpers import result


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return boxes_train.run(boxes_train.Config(out=tmp_path_factory.mktemp("trained"))).folder


@pytest.mark.optimised
def test_the_default_run_masters_the_game(trained):
    found = result(trained)
    assert found["worst_case_margin"] == {"first": 2, "second": -2}
    assert (found["games"], found["optimal_move_rate"], found["state_coverage"]) == (10**6, 1, 1)
    assert found["curve"]["optimal_move_rate"][0] < 0.9
    assert (trained / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert qlearn.load_player(trained).choose([]) not in (3, 4, 8, 11)


def test_the_literal_update_does_not(bluffbox):
    bluffbox("boxes_train", "--update=literal", "--games=1e5", "--out=a", "--noplot")
    assert result("a")["optimal_move_rate"] < 0.8 and result("a")["worst_case_margin"]["first"] < 0


@pytest.mark.slow
def test_the_numba_peer_does_the_same_work():
    q, visits = scalar.learn(scalar.box_masks(qlearn.Board()), 300_000, 0)

    def policy(positions, leads, seat):
        return (q[positions] - 99 * (positions[:, None] >> range(12) & 1)).argmax(1)

    assert (
        judge.worst_case_margins(qlearn.Board(), policy) == (2, -2) and visits[0].sum() == 300_000
    )
    assert (
        scalar.solve(scalar.box_masks(qlearn.Board())) == qlearn.solve(qlearn.Board()).margins
    ).all()


@pytest.mark.optimised
@pytest.mark.slow
def test_the_flags_repeat_a_run_and_devices_do_not_change_a_table(bluffbox, compilations, several):
    bluffbox("boxes_train", "--games=5000", "--seed=3", "--out=a", "--noplot")
    compilations.clear()
    bluffbox("boxes_train", "--flagfile=a/config.flags", "--out=b")
    bluffbox("boxes_train", "--flagfile=a/config.flags", "--out=other", "--seed=4", "--discount=1")
    assert not compilations
    bluffbox("boxes_train", "--flagfile=a/config.flags", "--out=c", several(2))
    a, b, c, other = (Path(name, "result.json").read_bytes() for name in ("a", "b", "c", "other"))
    assert a == b == c != other
    assert (qlearn.load_player("a").q == qlearn.load_player("c").q).all()


def test_evaluation_repeats_on_any_batch_and_its_games_replay(bluffbox, trained, several):
    flags = (
        "boxes_evaluate",
        f"--player={trained}",
        "--opponent=perfect",
        "--games=30",
        "--log_games",
    )
    assert "Moving second" in bluffbox(*flags, "--out=a", "--devices=1")
    bluffbox(*flags, "--out=b", several(3), "--batch_size=7", "--noplot")
    for name in ("result.json", "games.jsonl"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()
    assert (result("a")["first"]["win"], result("a")["second"]["loss"]) == (1, 1)
    assert str(trained) not in Path("a/result.json").read_text()
    logged = json.loads(Path("a/games.jsonl").read_text().splitlines()[1 + 41])
    story = bluffbox("replay", "a", "--game=41")
    assert [int(line) for line in re.findall(r"draws (\d+)", story)] == logged["lines"]


def test_two_saved_players_get_varied_openings(bluffbox, trained):
    bluffbox(
        "boxes_evaluate", f"--player={trained}", f"--opponent={trained}", "--out=a", "--noplot"
    )
    assert result("a")["opening"] == 2 and 0 < result("a")["first"]["win"] < 1
    assert "trained on 2x2" in bluffbox(
        "boxes_evaluate", f"--player={trained}", "--board=3", fails=True
    )


@pytest.mark.slow
def test_a_network_learns_from_self_play_and_searches(bluffbox, several, monkeypatch):
    monkeypatch.setattr("experiments.boxes.train.CURVE_POINTS", 6)
    flags = (
        "--learner=network",
        "--games=6000",
        "--width=16",
        "--depth=2",
        "--batch_size=32",
        "--learning_rate=0.01",
    )
    bluffbox("boxes_train", *flags, "--out=net", several(2))
    assert result("net")["optimal_move_rate"] > 0.9 > result("net")["curve"]["optimal_move_rate"][0]
    bluffbox(
        "boxes_evaluate", "--player=net", "--opponent=perfect", "--games=4", "--out=a", "--noplot"
    )
    assert result("a")["first"]["win"] == 1 and "200 simulations" in result("a")["player"]


def test_solve_gives_the_value_and_every_move(bluffbox):
    bluffbox("boxes_solve", "--board=2×3", "--out=a")
    assert result("a")["value"] == -2 and len(result("a")["moves"]) == 17
    bluffbox("boxes_solve", "--board=1x2", "--lines=1,3,5", "--out=b", "--noplot")
    assert (result("b")["value"], result("b")["to_move"]) == (-2, "second")


def test_a_search_reports_its_bounds_at_the_time_limit(bluffbox):
    assert "ran out of time" in bluffbox(
        "boxes_solve", "--board=6", "--seconds=0.2", "--memory=0.1", "--out=a"
    )
    low, high = result("a")["bounds"]
    assert low < high and result("a")["value"] is None and result("a")["moves"][0]["high"] <= high
    bluffbox("boxes_solve", "--board=2x3", "--memory=0.0001", "--out=b", "--noplot")
    values = {move["line"]: move["value"] for move in result("b")["moves"]}
    assert values == qlearn.solve("2x3").move_values()


def test_a_saved_position_is_solved_and_played(bluffbox, trained):
    Path("mine.txt").write_bytes("\ufeff+-+ +\r\n|B|\r\n+-+ +\r\n\r\n+ + +\r\n".encode())
    margin = qlearn.solve("2x2").value([1, 3, 7, 8])
    text = bluffbox("boxes_solve", "--position=mine.txt", "--out=a", "--noplot")
    assert f"a margin of {margin:+d} on the remaining boxes" in text
    assert result("a")["scores"] == [0, 1]
    text = bluffbox("boxes_play", "--position=mine.txt", f"--player={trained}", typed=["7"])
    assert "You (Y) 0, computer (C) 1" in text and "line 7 is already drawn" in text
    bluffbox("boxes_solve", "--board=1x2", "--lines=0000001", "--out=b", "--noplot")
    assert result("b")["lines"] == [7]
    bluffbox("boxes_solve", "--lines=0 6 11", "--first_line=0", "--out=c", "--noplot")
    bluffbox("boxes_solve", "--flagfile=c/config.flags", "--out=d")
    assert result("c")["lines"] == result("d")["lines"] == [1, 7, 12]
    assert "is 2x2, not 3x3" in bluffbox(
        "boxes_solve", "--position=mine.txt", "--board=3", fails=True
    )


def test_a_person_plays_to_the_end_with_typos_hints_and_undo(bluffbox, trained):
    typed = [
        "undo",
        "seven!",
        "banana",
        "7",
        "",
        "hint",
        "UNDO",
        "rules",
        "a2-a3",
        *map(str, range(1, 13)),
    ]
    text = bluffbox("boxes_play", f"--player={trained}", "--out=a", typed=typed)
    for wanted in ("no move to undo", "cannot read 'banana'", "line 7 is already drawn", "Best: "):
        assert wanted in text
    assert text.isascii() and result("a")["finished"] and result("a")["lines"][0] == 7
    assert result("a")["you"] + result("a")["computer"] == 4


def test_a_hint_does_not_list_the_lines_where_all_are_as_good(bluffbox):
    text = bluffbox("boxes_play", "--board=1x1", "--player=perfect", typed=["hint", "quit"])
    assert "Best: any line. With perfect play, your margin on the remaining boxes is -1." in text


@pytest.mark.slow
def test_play_finds_its_own_opponent_and_the_end_of_input_leaves_cleanly(bluffbox):
    text = bluffbox("boxes_play", "--board=5", "--seat=second", typed=["hint"])
    assert "against expert" in text and "too early to be sure" in text
    assert "You left" in bluffbox("boxes_play", typed=["1", "quit"])


def test_screens_say_what_a_person_would(bluffbox):
    ending = {"you": 0, "computer": 4, "finished": True}
    assert play.summary(ending) == ["The computer wins, 4 to 0."]
    stage = {"free_lines": 4, "positions": 9, "kept_margin": 9, "winnable": 5, "kept_win": 5}
    judged = {"board": "2x2", "optimal_move_rate": 1, "stages": [stage]}
    complete, sampled = (judging.summary(judged | {"positions_judged": n}) for n in (4095, 4000))
    assert len(complete) == 1 and len(sampled) == 2


@pytest.mark.parametrize("symmetries", ["--symmetries", "--nosymmetries"])
def test_the_exported_table_has_the_players_values(bluffbox, symmetries):
    bluffbox("boxes_train", "--board=1x2", "--games=2000", symmetries, "--noplot", "--out=a")
    bluffbox("boxes_values", "a", "--table", "--out=b")
    player = qlearn.load_player("a")
    rows = list(csv.DictReader(Path("b/q_table.csv").read_text().splitlines()))
    assert len(rows) == len(player.q)
    for row in rows:
        found = {n: float(row[f"line_{n}"]) for n in range(1, 8) if row[f"line_{n}"]}
        assert found == pytest.approx(player.move_values(map(int, row["drawn"].split())), abs=1e-5)
