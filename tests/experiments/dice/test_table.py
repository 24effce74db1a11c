"""The adviser, and games with a person."""

import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from bluffbox_common.compiling import missing_options
from experiments.dice.logs import files
from experiments.dice.table import hints, people
from ni.fitting import families
from ni.play.advice import MoveOption, advise, toss_up
from tests.helpers import SAMPLES, result
from tests.rules import SMALL_NI

ADVISER = "dice_advise", "--interactive", "--rules=perudo", "--dice=2", "--start_dice=2", "--noplot"
EVENING = [
    "bob; 35; 2 fours; 3 fuors; 3x4; 2 pacos; undo; 5x4; dudo; 44 / 13 / 26",
    "55; 1x5; 2x3; 2x5; 3x5; 4x5; dudo; 23 / 46 / 5",
    "22; 1x2; 3x2; dudo; y",
    "16; 2x6; me calza; Dee calza; Cy: 3x6; Cy calls calzo; 66 / 2",
    "44; 2x4; dudo; 23",
    "33; 2x6; dudo; 6",
]
ANSWERS = "; ".join(EVENING).split("; ")


def logged(folder):
    return json.loads(Path(folder, "games.jsonl").read_text().splitlines()[1])


def then_closed(answers):
    """Types the answers, and then the terminal goes away."""
    left = list(answers)

    def person(prompt):
        if not left:
            raise OSError(5, "Input/output error")
        return left.pop(0)

    return person


@pytest.mark.slow
def test_an_evening_of_perudo_is_followed_logged_and_resumed(bluffbox, compilations):
    flags, left, late = (*ADVISER, f"--agent={SMALL_NI}", "--names=Ann,Bob,Cy,Dee"), ANSWERS[:], []

    def person(prompt):
        late.append(len(compilations))
        return left.pop(0)

    missing_options()  # The run's provenance would otherwise compile its probes, at the end.
    text = bluffbox(*flags, "--out=a", typed=person)
    assert late[2] == len(compilations)  # Nothing compiles after the first hand.
    for wanted in ("or call dudo or calza", "locked on 5s", "Cy: out.", "You win."):
        assert wanted in text
    assert text.count("it is the turn of Bob") == 3 and text.count("This is a palifico round") == 2
    game = logged("a")
    assert [sum(one["dice_after"]) for one in game["rounds"]] == [7, 6, 5, 4, 3, 2]
    assert game["winner"] == 0 and game["rounds"][3]["moves"] == [[0, "2x6"], [2, "spot-on"]]

    bluffbox(*flags, "--out=b", typed=then_closed(ANSWERS[:31]), fails=True)
    assert "The log ends here" in bluffbox("replay", "b")
    bluffbox("dice_advise", "--resume", "--out=b", typed=ANSWERS[31:])
    assert logged("b") == game and result("b") == result("a")

    story = bluffbox("replay", "a")
    assert "Cy: calza" in story and "Ann wins" in story
    bluffbox("report", "a", "--out=page")
    assert "Round 3, palifico. Dee: 3x2" in Path("page/report.html").read_text()
    (read,), faults = files.games_of(files.entries([Path("a")]), ni.Rules.preset)
    assert not faults
    assert read.rounds[2].subjects == [0, -1, -1, -1] and len(read.rounds[3].moves) == 1


def test_the_adviser_follows_a_race_in_which_the_wilds_go_off(bluffbox):
    house = "--drops=winner", "--nowild_bids", "--dice=1,2", "--agent=zi", "--noplot"
    typed = ["2", "3", "1x1", "2x3", "liar", "13", "4", "1x4", "2x1", "liar", "n"]
    text = bluffbox("dice_advise", "--interactive", *house, typed=typed)
    assert (
        "wilds are off" in text
        and "the table has 2 matching dice. player 1: put a die away" in text
    )
    assert "You keep a die" in text and "You win." in text


@pytest.mark.parametrize(
    ("text", "found"),
    [("mary jo: calza", (1, "calza")), ("Calza by Paco!", (2, "Calza")), ("3 3 4", None)],
)
def test_a_move_may_say_whose_it_is(text, found):
    assert people.split_speaker(text, ["Mary", "Mary Jo", "Paco"]) == found


def test_a_lead_within_the_noise_is_a_toss_up():
    def options(*values):
        return [
            MoveOption(f"{n}x2", value, 0.1, 0.01, 0.5, None) for n, value in enumerate(values, 1)
        ]

    assert toss_up(options(0.3001, 0.3, 0.27)) == ["1x2", "2x2"]
    assert toss_up(options(0.33, 0.3)) == []


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", ":discount=0.9:rollouts=200"])
def test_the_error_of_a_lead_is_its_spread_over_seeds(options):
    rules, values, errors = ni.Rules.preset(players=3, dice=2), [], []
    for seed in range(200):
        seat = ni.Seat(rules, SMALL_NI + options, seed=seed)
        seat.start_round([2, 2, 2], "35", opener=0)
        found = advise(seat).options
        values.append({option.move: option.value for option in found})
        errors.append((found[0].move, {option.move: option.gap_stderr for option in found}))
    best, second, third = sorted(values[0], key=lambda move: -sum(v[move] for v in values))[:3]
    for other in (second, third):
        claimed = [gaps[other] for first, gaps in errors if first == best]
        spread = np.std([one[best] - one[other] for one in values])
        assert np.sqrt(np.mean(np.square(claimed))) == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize("stop", [EOFError, KeyboardInterrupt])
@pytest.mark.parametrize(
    "line, before, after",
    [
        (
            [
                "dice_advise",
                "--interactive",
                "--dice=2,2",
                "--agent=zi",
                "--names=Player 2,Player 1",
            ],
            ["Player 1", "66", "1x2"],
            ["2x6", "3x6"],
        ),
        (["dice_play", "--agents=human,zi", "--dice=2", "--seed=2"], ["1x2"], ["liar"]),
        (["boxes_play", "--player=greedy", "--seed=1"], ["1"], ["undo", "2"]),
    ],
    ids=["adviser", "dice", "boxes"],
)
def test_only_quit_ends_a_game_for_good(bluffbox, stop, line, before, after):
    left = list(before)

    def person(prompt):
        if not left:
            raise stop
        return left.pop(0)

    bluffbox(*line, "--noplot", "--out=whole", typed=[*before, *after, "quit"])
    text = bluffbox(*line, "--noplot", "--out=a", typed=person, fails=stop is KeyboardInterrupt)
    assert f"Continue with: bluffbox {line[0]} --resume" in text
    if line[0] != "boxes_play":
        bluffbox("report", "a", f"{SAMPLES / 'tournament'}", "--out=first")
        assert "This game is not over" in Path("first/report.html").read_text()
        bluffbox("report", "a", f"{SAMPLES / 'tournament'}", "--game=1", "--out=second")
        page = Path("second/report.html").read_text()
        assert "has no game 1" in page and "<h3>Game 1" in page
    bluffbox(line[0], "--resume", "--out=a", typed=[*after, "quit"])
    assert result("a") == result("whole")


def test_undo_and_a_closed_terminal_leave_the_same_game_against_agents(bluffbox):
    flags = "dice_play", "--agents=human,zi", "--names=Ann,Rex", "--dice=2", "--seed=2"
    rest = ["4x6", "3x6", "2x6", "dudo"] * 3
    bluffbox(*flags, "--out=a", typed=["1x2", "liar", *rest])
    text = bluffbox(*flags, "--out=b", typed=["undo", "4x6", "undo", "1x2", "liar", *rest])
    assert "nothing to undo" in text and result("a") == result("b") and result("a")["winner"]
    bluffbox(*flags, "--out=c", typed=then_closed(["1x2"]), fails=True)
    assert logged("c")["rounds"][-1]["hands"][1] is None
    bluffbox("dice_play", "--resume", "--out=c", typed=["liar", *rest])
    assert logged("c") == logged("a")
    story = bluffbox("replay", "a", "--out=d")
    Path("a/games.jsonl").unlink()  # The first release kept the game in the result alone.
    assert bluffbox("replay", "a", "--out=e").replace("in e", "in d") == story


@pytest.mark.slow
def test_advice_calls_an_impossible_bid_and_reads_the_bidder(bluffbox):
    flags = "dice_advise", "--dice=3,0,3", "--start_dice=3", f"--agent={SMALL_NI}", "--hand=⚁⚁⚂"
    assert "Best move: liar" in bluffbox(*flags, "--bids=two sixes, 4x6", "--out=a")
    liar = result("a")["options"][0]
    assert (liar["move"], liar["bid_true"], liar["stderr"]) == ("liar", 0, 0)
    assert (liar["value"], liar["lose_die"]) == pytest.approx((3 / 5, 0), abs=1e-6)
    (opponent,) = result("a")["opponents"]
    assert opponent["seat"] == 2 and opponent["expected"][5] > opponent["expected"][4]


@pytest.mark.parametrize("agent", ["zi", "ei", "random", "threshold"])
@pytest.mark.slow
def test_any_agent_advises(bluffbox, agent):
    bluffbox(
        "dice_advise",
        "--dice=2,2",
        "--hand=23",
        "--bids=3x6",
        f"--agent={agent}",
        "--out=a",
        "--noplot",
    )
    assert result("a")["move"] == result("a")["options"][0]["move"]
    assert agent == "random" or result("a")["move"] == "liar"


def test_advice_follows_a_game_with_undo(bluffbox):
    typed = [
        "undo",
        "9",
        "Player two.",
        "123",
        "66",
        "1x2",
        "undo",
        "two sixes",
        "3x6",
        "liar",
        "1 2",
        "6",
        "1x3",
        "liar",
        "y",
    ]
    text = bluffbox(
        "dice_advise", "--interactive", "--dice=2,2", "--agent=ei", "--noplot", typed=typed
    )
    for wanted in (
        "nothing to undo",
        "one of the players 1, 2",
        "you have 2 dice, not 3",
        "call was wrong",
    ):
        assert wanted in text
    assert "Round 2, dice 2,1" in text and "you have 2 dice, not 1" in text


def test_a_person_plays_to_the_end_with_typos_and_hints(bluffbox):
    first = ["banana", "rules", "99x2", "hint"]

    def person(prompt):
        return first.pop(0) if first else "one two" if "open" in prompt else "Dudo!"

    text = bluffbox(
        "dice_play", "--agents=zi,human", "--dice=2", "--seed=1", "--out=a", typed=person
    )
    for wanted in (
        "cannot read 'banana'",
        "1s are wild",
        "1 to 4 dice",
        "%: you hold",
        "the table has",
    ):
        assert wanted in text
    assert result("a")["winner"] in ("You", "zi#1") and 0 in result("a")["rounds"][-1]["dice_after"]
    left = bluffbox("dice_play", "--agents=zi,human", "--dice=2", typed=["quit"])
    assert "You left the game.\n" in left


@pytest.mark.parametrize(
    "dice, answers, verdict",
    [
        ("2,2", ["3"], "wrong"),
        ("2,2", ["Two fours."], "right"),
        ("2,2", ["0", "4", "3 fives", "2"], "right"),  # Too few, too many, and another face.
        ("2,2", ["0", "7", "3 fives", "2"], "right"),  # More than all the dice.
        ("2,2", ["44"], "wrong"),  # a hand
        ("2,1", ["3"], "right"),  # One die: its face, as 3 in all could not be.
    ],
)
def test_a_call_is_settled_by_the_count_that_the_table_announces(bluffbox, dice, answers, verdict):
    flags = "dice_advise", "--interactive", f"--dice={dice}", "--start_dice=2", "--agent=zi"
    text = bluffbox(*flags, "--noplot", typed=["me", "45", "3x4", "liar", *answers, "quit"])
    assert f"The call was {verdict}." in text and "Round 2" in text
    assert text.count("count must be from 1 to 3, as you hold 1") == 2 * (len(answers) > 1)


def test_advice_is_short_until_one_asks_why(bluffbox, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    flags = "dice_advise", "--dice=2,2", "--start_dice=2", "--agent=zi", "--noplot"
    short, long = (bluffbox(*flags, "--hand=45", "--bids=1x2", *more) for more in ([], ["--why"]))
    assert len(short.splitlines()) <= 10 and "Std. error" not in short and "Std. error" in long
    asked = bluffbox(*flags, "--interactive", typed=["why", "me", "45", "why", "quit"])
    assert "no advice to explain yet" in asked and asked.count("Std. error") == 1


def test_an_agents_keys_in_a_game_with_a_person_are_not_those_of_the_dice(bluffbox, monkeypatch):
    keys, decision = [], ni.Seat.decision
    monkeypatch.setattr(
        ni.Seat, "decision", lambda seat: keys.append((found := decision(seat))[2]) or found
    )
    bluffbox("dice_play", "--agents=zi,human", "--dice=2", "--seed=2", typed=[])
    roll = jax.random.fold_in(jax.random.key(2), 0)
    bits = {int(np.bitwise_xor(*jax.random.key_data(key))) for key in keys}
    assert bits and not bits & set(jax.random.bits(roll, (64,)).tolist())


@pytest.mark.slow
def test_the_adviser_goes_on_from_earlier_games_with_the_same_names(bluffbox):
    flags = *ADVISER, f"--agent={SMALL_NI}"
    text = bluffbox(*flags, "--names=Ann,Bob,Cy,Dee", "--out=a", typed=ANSWERS)
    assert "add --earlier=a" in text
    line = bluffbox(*flags, "--names=Ann,cy,Eve,Bob", "--earlier=a", "--out=b", typed=["quit"])
    shown = [one for one in logged("a")["rounds"] if None not in one["hands"]]
    bobs = sum(seat == 1 for one in shown for seat, _ in one["moves"])
    assert re.search(
        rf"learned from 1 earlier game\. cy: .* Eve: no hand seen\. Bob: .*\({bobs} moves", line
    )

    # A folder brings the games that it went on from, and the table may have another size.
    bluffbox(
        *flags, "--names=Ann,Bob,Cy,Dee", "--earlier=a", "--out=c", typed=[*ANSWERS[:10], "quit"]
    )
    play = "dice_play", f"--agents=human,{SMALL_NI}", "--dice=1", "--earlier=c"
    assert "learned from 2 earlier games. Bob: " in bluffbox(
        *play, "--names=Bob,Rex", typed=["quit"]
    )
    assert "none of Zoe, Rex" in bluffbox(*play, "--names=Zoe,Rex", fails=True)


def test_a_bid_on_ones_ends_the_wilds_and_may_be_typed_in_chinese(bluffbox):
    position = "dice_advise", "--rules=common", "--hand=11345", "--dice=5,5", "--agent=zi"
    bluffbox(*position, "--bids=3个4,四個幺,4x5", "--wild_ends", "--noplot", "--out=a")
    liar = result("a")["options"][0]
    assert liar["move"] == "liar" and liar["bid_true"] == pytest.approx(276 / 6**5)
    rules = ni.Rules()
    assert [ni.parse_move(text, rules) for text in ("开！", "十二个六。")] == ["liar", "12x6"]
    for line in ("dice_solve", "dice_exploit --method=search --agent=zi"):
        assert "wild_ends" in bluffbox(*line.split(), "--dice=3", "--wild_ends", fails=True)
    agents = "--agents=equilibrium,zi"
    assert "wild_ends" in bluffbox("dice_tournament", agents, "--wild_ends", fails=True)


@pytest.mark.slow
def test_advice_fits_the_kind_of_move_and_of_agent(bluffbox):
    position = (
        "dice_advise",
        "--rules=perudo",
        "--hand=44",
        "--dice=2,2,2",
        "--bids=3x4",
        "--noplot",
    )
    text = bluffbox(*position, "--agent=random", "--why", "--out=a")
    assert "which was sampled from a mixed strategy" in text and "toss-up" not in text
    (calza,) = (one for one in result("a")["options"] if one["move"] == "spot-on")
    assert calza["bid_exact"] == pytest.approx(32 / 81) and "exactly: 39.5%" in text

    text = bluffbox(*position, f"--agent={SMALL_NI}:rollouts=8", "--why", "--out=b")
    assert "player 2: no move seen yet" in text
    assert "player 3: takes the least risky move, infers hands from bids" in text
    found = result("b")
    assert found["sampling"]["rollouts"] > 8
    assert found["sampling"]["rollouts"] == 8192 or not found["toss_up"]


def test_no_two_styles_share_a_label():
    for principles in (ni.NI().family, ni.NI(principles="wide").family):
        assert len(set(families.styles(principles))) == len(principles)


@pytest.mark.slow
def test_an_announced_count_is_logged_and_heard_again(bluffbox):
    flags = *ADVISER, f"--agent={SMALL_NI}", "--names=Ann,Bob,Cy", "--out=a"
    bluffbox(*flags, typed=then_closed(["bob", "35", "2x4", "dudo", "3"]), fails=True)
    assert logged("a")["rounds"][0]["count"] == 3
    bluffbox("dice_advise", "--resume", "--out=a", typed=["quit"])
    assert logged("a")["rounds"][0]["count"] == 3
    assert "the table has 3" in bluffbox("replay", "a", "--review", "--out=b")


def test_advice_shows_the_value_that_it_ranks_by_and_every_move_of_a_toss_up():
    figures = {"1x4": (0.35, 0.45), "1x2": (0.3499, 0.31), "1x3": (0.3498, 0.31)}
    figures |= {"1x5": (0.3497, 0.31), "3x6": (0.1, 0.9)}
    options = [
        MoveOption(move, value, 0.01, 0.01, 0.5, risk) for move, (value, risk) in figures.items()
    ]
    advice = {"move": "1x4", "toss_up": toss_up(options), "sampling": {"rollouts": 64}}
    _, table, note = hints.summary(advice | {"options": [one._asdict() for one in options]})
    assert table.columns[-2:] == ("You lose a die", "Value") and "riskier move" in note
    assert [row[0] for row in table.rows] == ["1x4", "1x2", "1x3", "1x5"]
    assert [row[-2:] for row in table.rows[:2]] == [("45%", "0.3500"), ("31%", "0.3499")]
