"""Series: what agents remember through one, and how it is counted."""

import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import ni
from experiments.output.stats import series_interval
from tests.helpers import break_off, result

HERE = "tests.experiments.dice.test_series"
TABLE = "--dice=2 --faces=4 --noplot"
turns = []


@dataclasses.dataclass(frozen=True)
class Tires(ni.Agent):
    """It plays soundly for two games, and from then on makes the highest bid that it can."""

    def start(self, rules):
        return jnp.int32(0), jax.random.key(0)  # A memory may hold a key.

    def next_game(self, rules, memory):
        return memory[0] + 1, memory[1]

    def act(self, rules, memory, observation, key):
        sound, top = ni.make_agent("zi").act(rules, (), observation, key), rules.num_bids - 1
        return jnp.where((memory[0] >= 2) & observation.legal_action_mask[top], top, sound)


def watches(turn):
    turns.append((turn, list(turn.games)))
    return turn.rng.choice(turn.legal)


def logged(folder):
    return list(map(json.loads, Path(folder, "games.jsonl").read_text().splitlines()[1:]))


@pytest.mark.slow
def test_memory_lasts_for_a_series_and_wins_are_counted_by_place_and_series(bluffbox):
    line = f"dice_tournament --agents={HERE}.Tires,zi,zi {TABLE} --series=4 --games=240 --log_games"
    assert "Games 2 to 4" in bluffbox(*line.split(), "--devices=1", "--batch_size=16", "--out=a")
    games, found = logged("a"), result("a")
    assert [game["game"] for game in games] == list(range(240))
    won = np.reshape([game["agents"][game["winner"]] == 0 for game in games], (60, 4))
    assert found["by_game"][0] == pytest.approx(won.mean(0))
    assert won[:, :2].mean() > 2 * won[:, 2:].mean()
    fitter = stats.ttest_1samp(won.mean(1), 0).confidence_interval()
    wilson = stats.binomtest(int(won.sum()), 240).proportion_ci(method="wilson")
    wanted = min(fitter.low, wilson.low), max(fitter.high, wilson.high)
    assert found["agents"][0]["ci95"] == pytest.approx(wanted)

    # Each series keeps one order round the table, and its games move the seats.
    after_first = [game["agents"][(game["agents"].index(0) + 1) % 3] for game in games]
    assert np.ptp(np.reshape(after_first, (60, 4)), 1).max() == 0 and set(after_first) == {1, 2}
    assert {game["agents"].index(0) for game in games[:3]} == {0, 1, 2}


def test_intervals_over_series_cover_the_truth_when_their_games_go_together():
    random, covered = np.random.RandomState(0), []
    for _ in range(300):
        wins = random.binomial(40, random.beta(2, 2, size=25))
        low, high = series_interval(int(wins.sum()), int(np.sum(wins**2)), 25, 40)
        covered.append(low < 0.5 < high)
    assert 0.92 < np.mean(covered) < 0.99


def test_games_must_fill_whole_series(bluffbox):
    assert "such as 1020" in bluffbox("dice_tournament", "--series=60", fails=True)


@pytest.mark.slow
def test_a_plain_bot_is_shown_the_rounds_that_it_played(bluffbox):
    turns.clear()
    line = f"dice_tournament --agents=zi,{HERE}.watches,zi {TABLE} --rules=perudo --series=3"
    bluffbox(*line.split(), "--games=6", "--log_games", "--batch_size=1", "--devices=1", "--out=a")
    games = logged("a")

    def seen(game, seat):
        """Returns its rounds with the seats turned, so that the bot has `seat`."""
        own = game["agents"].index(1)

        def turned(by_seat):
            return tuple(by_seat[(n - seat + own) % 3] for n in range(3))

        return tuple(
            ni.PastRound(
                dice=turned(list(map(len, one["hands"]))),
                moves=tuple(((player - own + seat) % 3, move) for player, move in one["moves"]),
                hands=turned(list(map(tuple, one["hands"]))),
                palifico=one["palifico"],
            )
            for one in game["rounds"]
            if one["hands"][own]
        )

    wanted = []
    for game in games:
        seat, number = game["agents"].index(1), game["game"]
        before = [seen(one, seat) for one in games[number - number % 3 : number]]
        for count, one in enumerate(rounds := seen(game, seat)):
            wanted += [(rounds[:count], before) for player, _ in one.moves if player == seat]
    assert [(turn.rounds, before) for turn, before in turns] == wanted
    assert max(len(before) for _, before in wanted) == 2


def test_a_bot_in_a_seat_keeps_the_latest_whole_games(monkeypatch):
    monkeypatch.setattr("ni.agents.plain.MAX_ROUNDS", 3)
    seat = ni.Seat(ni.Rules.preset(players=2, dice=1), ni.PythonBot(watches), remember=True)
    for face in range(1, 6):
        seat.start_round([1, 1], [face], opener=0)
        seat.decide()
        seat.observe(0, "1x2")
        seat.observe(1, "liar")
        if face != 3:
            seat.showdown([[face], [6]])
    assert [one.hands for (one,) in turns[-1][1]] == [None, ((4,), (6,))]


@pytest.mark.slow
def test_a_learning_series_repeats_shards_resumes_and_replays(bluffbox, monkeypatch, several):
    agents = "--agents=ni:learn=true:principles=reader,creeper"
    line = f"dice_tournament {agents} {TABLE} --series=8 --games=40"
    bluffbox(*line.split(), "--log_games", several(2), "--batch_size=3", "--out=a")
    break_off(bluffbox, monkeypatch, f"{line} --devices=1", "b")
    bluffbox("dice_tournament", "--resume", "--out=b")
    assert result("a") == result("b")
    bluffbox("replay", "b", "--game=23", "--out=c")
    assert result("c")["rounds"] == logged("a")[23]["rounds"]
    bluffbox(*line.replace(":learn=true", "").split(), "--log_games", "--devices=1", "--out=d")
    same = [ours == theirs for ours, theirs in zip(logged("a"), logged("d"), strict=True)]
    assert all(same[::8]) and not all(same)  # It starts each series knowing nothing.


@pytest.mark.slow
def test_compare_and_league_play_the_series_of_a_tournament(bluffbox):
    tires, shared = f"{HERE}.Tires", (*TABLE.split(), "--series=4", "--games=240")
    bluffbox("dice_tournament", f"--agents={tires},zi", *shared, "--out=a")
    wins, (low, high) = (result("a")["agents"][0][key] for key in ("wins", "ci95"))
    bluffbox("compare", f"--players={tires},zi", "--against=zi", *shared, "--out=b")
    assert result("b")["players"][0]["score"] == pytest.approx(wins / 240)
    assert (result("b")["games"], result("b")["verdict"]) == (240, "worse")
    bluffbox("league", f"--players={tires},zi", *shared, "--out=c")
    cell = next(one for one in result("c")["cross_table"] if one["name"] == tires)
    assert cell["wins"] == wins and cell["ci95"] == pytest.approx([low, high], abs=0.02)


@pytest.mark.slow
def test_ni_learns_in_a_league_as_it_does_in_a_tournament(bluffbox):
    """The tournaments are those of the test above, so they are compiled already."""
    shared = *TABLE.split(), "--series=8", "--games=40", "--devices=1"
    agents = "ni:learn=true:principles=reader,creeper"
    bluffbox("dice_tournament", f"--agents={agents}", *shared, "--out=a")
    bluffbox(
        "dice_tournament",
        f"--agents={agents.replace(':learn=true', '')}",
        *shared,
        "--log_games",
        "--out=b",
    )
    bluffbox("league", f"--players=L={agents}", *shared, "--out=c")
    wins = next(one["wins"] for one in result("c")["ratings"] if one["name"] == "L")
    assert wins == result("a")["agents"][0]["wins"] != result("b")["agents"][0]["wins"]


def test_intervals_over_series_allow_for_games_that_go_together():
    from experiments.contests import paired, ratings
    from experiments.contests.arenas import ArenaResults

    random, length, count, covered = np.random.RandomState(0), 30, 40, 0
    for _ in range(300):
        a, b = random.binomial(length, random.beta(2, 2, (2, count)))
        arms = (ArenaResults(x[:, None] / length, np.zeros((count, 0))) for x in (a, b))
        low, high = paired.estimate(paired.sums_of(*arms)).interval(False, length)
        covered += low < 0 < high
    assert 0.92 < covered / 300 < 0.98
    wins = random.binomial(length, random.beta(2, 2, 5000))
    won = np.array([wins, length - wins])
    spread = ratings.design_effect_in_series(won.sum(1)[None], np.sum(won**2)[None], length)
    assert spread == pytest.approx(1 + (length - 1) / 5, rel=0.05)  # A beta-binomial's.
