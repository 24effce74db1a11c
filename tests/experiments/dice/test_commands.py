import dataclasses
import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from scipy import stats

import ni
from experiments.dice.games.batches import Tournament
from ni.game import engine
from tests.helpers import result
from tests.rules import HEADS_UP, SMALL_NI

HERE = "tests.experiments.dice.test_commands"


@pytest.mark.slow
def test_a_tournament_repeats_on_any_batch_size_and_devices_and_its_games_replay(bluffbox, several):
    flags = (
        f"--agents={SMALL_NI},ei,ei",
        "--rules=perudo",
        "--dice=2",
        "--games=50",
        "--log_games",
    )
    bluffbox("dice_tournament", *flags, "--out=a", "--devices=1", "--batch_size=1")
    bluffbox(
        "dice_tournament", "--flagfile=a/config.flags", "--out=b", several(3), "--batch_size=32"
    )
    for name in ("result.json", "games.jsonl"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()
    _, *games = map(json.loads, Path("a/games.jsonl").read_text().splitlines())
    for number, agent in enumerate(result("a")["agents"]):
        assert agent["wins"] == sum(one["agents"][one["winner"]] == number for one in games)
        wilson = stats.binomtest(agent["wins"], 50).proportion_ci(method="wilson")
        assert agent["ci95"] == pytest.approx(wilson) and agent["win_rate"] == agent["wins"] / 50
    assert "wins game 37" in bluffbox("replay", "--run=b", "--game=37", "--out=c")
    assert result("c")["rounds"] == games[37]["rounds"]
    assert "from 0 to 49" in bluffbox("replay", "b", "--game=50", fails=True)


def lowest(turn):
    return "liar" if len(turn.bids) > turn.rng.randrange(3) else turn.legal[0]


def crashes(turn):
    return 1 / 0 if turn.hand == (6,) else lowest(turn)


def cheats(turn):
    return "liar"


@dataclasses.dataclass(frozen=True)
class Wrong(ni.Agent):
    traces: bool = True

    def act(self, rules, memory, observation, key):
        return jnp.int32(999 if self.traces or observation.bid else 0)


@pytest.mark.slow
def test_a_plain_python_bot_enters_and_repeats_and_is_never_called_back(
    bluffbox, several, monkeypatch
):
    rules, agents = HEADS_UP, [ni.PythonBot(lowest), ni.make_agent("zi")]
    called_back = ni.play_games(rules, agents, jax.random.key(0), jnp.arange(40))
    wins = int((called_back.seats[:, 0] == called_back.state.winner).sum())
    monkeypatch.delattr(jax, "pure_callback")  # JAX does not cache a program that has one.
    flags = "dice_tournament", f"--agents={HERE}.lowest,zi", "--dice=2", "--games=40", "--noplot"
    bluffbox(*flags, "--out=a", "--devices=1")
    bluffbox(*flags, "--out=b", several(2))
    assert result("a") == result("b") and 0 < result("a")["agents"][0]["wins"] == wins < 40
    assert result("a")["moves"] == called_back.moves.sum()


@pytest.mark.parametrize(
    "bot, message",
    [
        ("crashes", r"in game \d+, the agent \S+crashes raised ZeroDivisionError"),
        ("cheats", r"in game \d+, the agent \S+cheats played 'liar', but .* nobody has bid"),
        ("Wrong", r"in game 0, the agent \S+Wrong played an illegal action"),
        ("Wrong:traces=false", r"the agent Wrong failed .*TracerBoolConversionError"),
    ],
)
@pytest.mark.slow
def test_a_failing_bot_is_named(bluffbox, bot, message):
    flags = f"--agents=random,{HERE}.{bot}", "--dice=1", "--games=40", "--devices=1"
    assert re.search(message, bluffbox("dice_tournament", *flags, fails=True))


def test_a_solved_strategy_is_exploited_and_played(bluffbox):
    game = "--rules=common", "--wild=none", "--faces=3", "--dice=1,1"
    bluffbox("dice_solve", *game, "--out=a")
    assert result("a")["value"] == pytest.approx(-1 / 9, abs=1e-4)
    assert {path.name for path in Path("a").glob("*.png")} == {"convergence.png", "openings.png"}
    bluffbox("dice_exploit", *game, "--agent=a", "--out=b", "--noplot")
    assert result("b")["exploitability"] == pytest.approx(result("a")["exploitability"], abs=1e-6)
    bluffbox(
        "dice_tournament", *game, "--agents=equilibrium:strategy=a,random", "--out=c", "--noplot"
    )
    assert result("c")["agents"][0]["name"] == "equilibrium:strategy=a"
    assert result("c")["agents"][0]["ci95"][0] > 0.5


@pytest.mark.slow
def test_a_game_that_calza_keeps_alive_is_cut_off_and_counted(bluffbox, monkeypatch):
    assert engine.move_limit(ni.Rules.preset("perudo", 2, faces=2)) == 10_000
    monkeypatch.setattr(engine, "move_limit", lambda rules: 300)  # The real limit takes a minute.
    flags = "--agents=ei,ei", "--rules=perudo", "--faces=2", "--games=8", "--batch_size=500000"
    assert "reached the limit" in bluffbox(
        "dice_tournament", *flags, "--log_games", "--out=a", "--noplot", "--devices=1"
    )
    winners = [
        json.loads(line)["winner"] for line in Path("a/games.jsonl").read_text().splitlines()[1:]
    ]
    assert (
        result("a")["truncated"]
        == winners.count(None)
        == 8 - sum(a["wins"] for a in result("a")["agents"])
        > 0
    )
    assert "--batch_size=8\n" in Path("a/config.flags").read_text()
    assert "no winner" in bluffbox("replay", "a", f"--game={winners.index(None)}")


def test_only_a_slow_table_is_announced_and_played_a_game_at_a_time(capsys):
    usual = Tournament(ni.Rules.preset(), ["ni", "ei", "ei", "ei"], 0)
    usual.warn_if_slow(1000)
    assert not capsys.readouterr().out and usual.batch_size() == 256
    largest = Tournament(ni.Rules.preset(players=12, dice=8, faces=8), ["ni"] + ["ei"] * 11, 0)
    largest.warn_if_slow(1000)
    assert "s per game" in capsys.readouterr().out and largest.batch_size() == 1
