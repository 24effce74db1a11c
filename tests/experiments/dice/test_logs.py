"""What dice_fit reads, up to the point at which it would start to fit."""

import contextlib
import copy
import json
import shutil
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bluffbox_common.errors import InputError
from experiments import dice_fit
from experiments.dice import fit
from tests.helpers import SAMPLES

GAME = {
    "agents": ["Zoë", "Bob"],
    "winner": 1,
    "rounds": [
        {"hands": ["22", "34"], "moves": [[0, "2x3"], [1, "liar"]], "dice_after": [1, 2]},
        {"hands": ["5", "66"], "moves": [[0, "1x5"], [1, "2x6"], [0, "liar"]]},
    ],
}


def lines(*games):
    return "".join(f"{json.dumps(game)}\n" for game in games)


def changed(number=None, **changes):
    game = copy.deepcopy(GAME)
    (game if number is None else game["rounds"][number]).update(changes)
    return game


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the `Split` that the command makes of a log."""
    monkeypatch.chdir(tmp_path)
    seen = []
    monkeypatch.setattr(fit, "_work", lambda *given: seen.append(given[3]) or {})

    def run(text, **flags):
        Path("log").write_text(text)
        dice_fit.run(dice_fit.Config(**{"games": "log", "dice": "2", "rules": "common"} | flags))
        return seen.pop()

    return run


def played(split):
    return [
        (game.rules, game.winner, [(one.hands.tolist(), one.moves) for one in game.rounds])
        for game in split.games
    ]


def test_the_ways_in_which_people_write_a_game_read_alike(read):
    clean = played(read(lines(GAME) * 5))
    assert clean[0][2][0] == ([[0, 2, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]], [(0, 8), (1, 24)])
    for game in (
        changed(0, hands=[22, 34]),
        changed(0, moves=[[0, [2, 3]], ["bob", "Liar!"]]),
        changed(0, moves=[[0, 2, 3], [1, "liar"]]),
        changed(winner="Bob"),
        changed(rules={"preset": "common", "dice": [2, 2]}),
    ):
        assert played(read(lines(game) * 5)) == clean
    assert played(read(lines(changed(rules="Common")) * 5, rules="perudo")) == clean
    for indent in (None, 2):
        assert played(read(json.dumps([GAME] * 5, indent=indent))) == clean


@pytest.mark.parametrize(
    "game, message",
    [
        (changed(0, moves=[[0, "2x3"], [0, "liar"]]), "round 1, move 2: it is seat 1's turn"),
        (changed(0, moves=[[0, "2x3"], [1, "1x3"], [0, "liar"]]), "move 2: 1x3 is not allowed"),
        (changed(0, moves=[[0, "2x3"], [1, "liar"], [0, "3x3"]]), "move 3: the round has already"),
        (changed(0, moves=[[0, "2x3"]]), "round 1: the round is unfinished"),
        (changed(1, moves=[[0, "1x5"]]), "round 2: the round is unfinished"),
        (changed(0, hands=["123", "4"]), "has dice [3, 1]"),
        (changed(0, dice_after=[2, 1]), "dice_after are [2, 1], but under these rules"),
        (changed(1, hands=["55", "66"]), "round 2: it has dice [2, 2], but"),
        (changed(0, moves=7), 'it needs "moves"'),
        (changed(winner=0), "seat 1 won the game, and not seat 0"),
        (changed(rules="poker"), "not 'poker'"),
        (changed(rounds=[]), "it has no rounds"),
    ],
)
def test_every_bad_line_is_listed_before_any_work_and_can_be_skipped(read, game, message):
    text = lines(GAME, game, *[GAME] * 4, game)  # The second game is one that is kept out.
    with pytest.raises(InputError) as error:
        read(text, out="a")
    _, second, seventh, remedy = str(error.value).splitlines()
    assert "log, line 2: " in second and "log, line 7: " in seventh and "--skip_bad" in remedy
    assert message in second and not Path("a").exists()
    assert len(read(text, skip_bad=True).games) == 5


def test_a_fault_in_an_array_is_named_by_its_line_and_place(read):
    text = "[\n" + ",\n".join(map(json.dumps, [GAME, GAME, changed(winner=0)])) + "]"
    with pytest.raises(InputError, match="line 4: item 3: its winner"):
        read(text)
    with pytest.raises(InputError, match=r'line 1: .* it has "winner" twice'):
        read(lines(GAME).replace('"winner"', '"winner": 0, "winner"') * 5)


def test_who_finds_a_name_however_it_is_spelled_and_prefers_it_to_a_number(read):
    names = "Zoë", "zoë ", unicodedata.normalize("NFD", "Zoë"), " ZOË", "Zoë"
    spelled = lines(*(changed(agents=[name, "Bob"]) for name in names))
    hers = read(lines(GAME) * 5, who="zoë").moves
    split = read(spelled + lines(changed(agents=["Cy", "Bob"])), who="zoë")
    assert split.moves == hers and split.games_used == 5
    assert read(lines(changed(agents=["1", "2"])) * 5, who="1").moves == hers
    assert read(lines(GAME) * 5, who="0").moves == hers


def test_a_log_that_is_given_twice_is_refused(read):
    run = shutil.copytree(SAMPLES / "tournament", "run")
    for games in ("log;./log", f"{run};{run}/games.jsonl"):
        with pytest.raises(InputError, match="give each log once"):
            read(lines(GAME) * 5, games=games)


@pytest.mark.slow
def test_a_tournaments_log_brings_its_rules_and_names(bluffbox, read):
    flags = "--agents=zi,random", "--rules=perudo", "--dice=2", "--faces=4", "--games=10"
    bluffbox("dice_tournament", *flags, "--log_games", "--noplot", "--out=a")
    split = read(Path("a/games.jsonl").read_text(), who="zi")
    assert {(game.rules.exact, game.rules.faces) for game in split.games} == {("calza", 4)}


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["# Monday", "Ann won", "7", "[]", "{}", ","]), st.integers(0, 5), st.data())
def test_a_stray_line_or_note_changes_nothing_or_is_refused(read, stray, place, data):
    clean = data.draw(st.sampled_from([lines(GAME) * 5, json.dumps([GAME] * 5, indent=1)]))
    rows = clean.split("\n")
    rows[place] += data.draw(st.sampled_from([" ", "\n"])) + stray
    wanted = played(read(clean))
    with contextlib.suppress(InputError):
        assert played(read("\n".join(rows))) == wanted


def test_games_that_two_logs_share_count_once(read, bluffbox):
    line = "dice_tournament --agents=random,threshold --dice=2 --rules=common --log_games --noplot"
    for name, flags in {"short": "--games=30", "long": "--games=50", "other": "--seed=1"}.items():
        bluffbox(*line.split(), "--games=30", flags, f"--out={name}")
    whole = played(read("", games="long"))
    assert played(read("", games="short;long")) == whole == played(read("", games="long;short"))
    assert len(read("", games="long;other").games) == 80
    assert played(read(2 * Path("long/games.jsonl").read_text())) == whole


@pytest.mark.slow
def test_a_game_that_was_logged_before_it_ended_counts_once(read, bluffbox):
    line = "dice_tournament --agents=random,threshold --rules=common --games=6 --log_games --noplot"
    bluffbox(*line.split(), "--out=a")
    game = json.loads(Path("a/games.jsonl").read_text().splitlines()[1])
    early = lines(game | {"rounds": game["rounds"][:4], "winner": None})
    assert played(read(early, games="log;a", dice="5")) == played(read("", games="a"))
