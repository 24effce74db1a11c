"""`replay` of the files that people bring."""

import json
import re
import shutil
from pathlib import Path

import pytest

import qlearn
from tests.experiments.reports.test_review import assert_exact
from tests.helpers import SAMPLES, result

TYPED = {
    "agents": ["<b>Ann", "[red]Bob"],
    "rules": "Common",
    "rounds": [
        {"hands": ["16", 52], "moves": [["<b>ann", "two sixes"], [1, "Call!"]]},
        {"hands": [[4, 4], None], "dice": [2, 1], "moves": [[1, 1, 3], [0, "dudo"]], "count": 0},
    ],
}
STANDARD = [
    {"hands": [[1, 6], [2, 5]], "moves": [[0, "2x6"], [1, "liar"]], "dice_after": [2, 1]},
    {"hands": [[4, 4], None], "moves": [[1, "1x3"], [0, "liar"]], "dice_after": [2, 0]},
]
LINES = [1, 8, 3, 7, 12]  # The second player completes a box with line 7, and moves again.


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (json.dumps(TYPED), "utf-8"),
        (json.dumps(TYPED, indent=2).replace("\n", "\r\n"), "utf-16"),
        (json.dumps([TYPED]).replace("[4, 4]", "[4.0, 4.0]"), "utf-8-sig"),
    ],
    ids=["line", "indented", "array"],
)
def test_a_typed_log_of_dice_is_told_in_standard_form(bluffbox, text, encoding):
    Path("game.json").write_bytes(text.encode(encoding))
    story = bluffbox("replay", "game.json", "--out=a")
    assert [{key: one[key] for key in STANDARD[0]} for one in result("a")["rounds"]] == STANDARD
    assert "[red]Bob: liar" in story and "the table has 0" in story and "<b>Ann wins" in story
    bluffbox("report", "a", "--out=b")
    assert "<b>" not in Path("b/report.html").read_text()


def test_the_flags_give_the_rules_of_a_log_that_names_none_and_pick_its_game(bluffbox):
    calza = {"hands": ["16", "2"], "moves": [[0, "2x6"], [1, "calza"]]}
    under_way = {"hands": ["16", "25"], "moves": [[0, "1x2"]]}
    games = [TYPED, {"rounds": [calza, under_way], "winner": None}]
    Path("games.jsonl").write_text("\r".join(map(json.dumps, games)))
    story = bluffbox("replay", "games.jsonl", "--game=1", "--rules=perudo", "--dice=2", "--out=a")
    assert "seat 1: got a die back" in story and "no winner yet" in story
    assert "has 2 games" in story
    assert "dice_after" not in result("a")["rounds"][1]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("1. a3-b3\n2. b3-b2\n3. a2-b2\n4. a3-a2\n5. c2-c1\n", ()),
        ("b5c4b3a4e2", ()),
        ("[0, 7, 2, 6, 11]", ("--first_line=0",)),
        ('{"lines": [2]}\n{"lines": [1, 8, 3, 7, "c1-c2"], "scores": [0, 1]}', ("--game=1",)),
        ('{"game": ["r(a3,h)", "b(b2,v)", "r(a2,h)", "b(a2,v)", "b(c1,v)"]}', ()),
    ],
    ids=["dots", "little golem", "from 0", "log", "competition"],
)
def test_a_file_of_lines_is_a_game(bluffbox, text, flags):
    Path("game.txt").write_text(text)
    story = bluffbox("replay", "game.txt", "--board=2x2", *flags, "--out=a")
    assert result("a")["lines"] == LINES and "first 0, second 1" in story


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("1 8 3", "", "add its size, as in --board"),
        ("[1, 8, 3]", "", "add its size, as in --board"),
        ('{"lines": [1]}', "", "add its size, as in --board"),
        ("100000010000", "--board=2x2", "not the order of its moves"),
        ("# nothing yet", "--board=2x2", "holds no move"),
        ("1 8 1", "--board=2x2", "line 1 is already drawn"),
        ("1 8", "--board=2x2 --game=1", "holds one game"),
        ("1 8", "--board=2x2 --rules=perudo", "--rules would have no effect"),
        ('{"lines": [1], "scores": [1, 0]}', "--board=2x2", "its lines give [0, 0]"),
        (json.dumps(TYPED), "--board=2x2", "drop --board"),
        (json.dumps(TYPED), "--game=1", "from 0 to 0"),
        (json.dumps(TYPED), "--rules=perudo", "--rules would have no effect"),
        (json.dumps(TYPED), "--first_line=0", "it needs --board"),
        (json.dumps(TYPED | {"rules": "poker"}), "", '"rules" must be one of classic'),
        (json.dumps(TYPED) + "\nnotes", "", "line 2: expected one game"),
        (json.dumps(TYPED, indent=1).replace('"Common",', '"Common"'), "", "at line 7, column 2"),
        (json.dumps(TYPED).replace("two sixes", "2个6斋"), "", "round 1, move 1: 斋"),
    ],
    ids=range(17),
)
def test_a_fault_in_a_file_or_its_flags_is_named(bluffbox, text, flags, cause):
    Path("game.txt").write_text(text)
    assert cause in bluffbox("replay", "game.txt", *flags.split(), fails=True)


def test_a_run_whose_log_was_saved_again_tells_the_same_game(bluffbox):
    log = shutil.copytree(SAMPLES / "tournament", Path("run")) / "games.jsonl"
    bluffbox("replay", "run", "--game=1", "--out=a")
    log.write_text(re.sub(r"([0-9])(?=[],}])", r"\1.0", log.read_text()).replace("\n", "\r\r"))
    bluffbox("replay", log, "--game=1", "--out=b")
    assert Path("a/result.json").read_text() == Path("b/result.json").read_text()
    assert "applies only to a file" in bluffbox("replay", "run", "--dice=2", fails=True)


@pytest.mark.slow
def test_the_moves_of_a_file_are_reviewed_directly_and_through_boxes_play(bluffbox):
    Path("game.txt").write_text("1 3 7")  # In this order, they could pass for a drawing's lines.
    Path("bits.txt").write_text("101000100000")
    for name in ("game", "bits"):
        game = "--player=random", "--board=2x2", "--seat=second", f"--position={name}.txt"
        bluffbox("boxes_play", *game, f"--out={name}", typed=["quit"])
    bluffbox("replay", "game.txt", "--board=2x2", "--review", "--out=a")
    Path("game.txt").unlink()
    assert "gave the first 3 moves" in bluffbox("replay", "game", "--review", "--out=b")
    marks = result("a")["review"]
    assert [mark["move"] for mark in marks] == [1, 3, 7] and marks == result("b")["review"]
    assert_exact(qlearn.Board(), [], marks)
    assert "nothing to review" in bluffbox("replay", "bits", "--review")
