"""dice_train, dice_fit and the learned best response."""

import json
from pathlib import Path

import numpy as np
import pytest

import ni
from experiments.runs import stored
from tests.helpers import SAMPLES, result
from tests.rules import ONE_DIE

GAME = "--rules=common", "--faces=3", "--dice=1"


@pytest.fixture(autouse=True)
def short_curves(monkeypatch):
    monkeypatch.setattr("experiments.dice.train.CURVE_POINTS", 2)


@pytest.mark.optimised
@pytest.mark.slow
def test_a_learned_response_comes_close_to_the_exact_one_and_never_passes_it(bluffbox):
    flags = "--method=learned", "--moves=1e5", "--logged_games=80", "--games=2000", "--devices=1"
    assert "lower bound" in bluffbox("dice_exploit", *GAME, "--agent=zi", *flags, "--out=a")
    exact = ni.tabulate(ONE_DIE, "zi").exploitability
    found = result("a")
    assert (
        0.75 * exact < found["exploitability"]
        and 2 * found["ci95"][0] - 1 <= exact
        and found["par"] == 0.5
    )
    assert result("a/fit")["log_likelihood"] > result("a/fit")["uniform_log_likelihood"]
    assert (
        "actor_critic after"
        in bluffbox("report", "a/network", "a/fit", "a", "--out=b")
        + Path("b/report.html").read_text()
    )


@pytest.mark.slow
def test_self_play_approaches_the_equilibrium_on_several_devices(bluffbox, several):
    bluffbox(
        "dice_train",
        *GAME,
        "--players=2",
        "--moves=3e5",
        "--width=16",
        "--entropy=0.3",  # With little, self-play goes round in circles on so small a game.
        "--entropy_end=0.15",
        "--learning_rate=0.01",
        "--out=a",
        "--noplot",
        several(2),
    )
    bluffbox("dice_exploit", *GAME, "--agent=a", "--out=b", "--noplot")
    uniform = ni.tabulate(ONE_DIE, "random").exploitability
    assert result("b")["exploitability"] < uniform / 2 and result("b")["agent"] == "a"
    assert len(result("a")["curve"]["win_rate"]) == 2


@pytest.mark.slow
def test_a_log_fits_the_same_however_it_was_saved(bluffbox):
    flags = "dice_fit", "--steps=20", "--noplot"
    bluffbox(*flags, f"--games={SAMPLES / 'tournament'}", "--out=a")
    _, *games = map(json.loads, (SAMPLES / "tournament" / "games.jsonl").read_text().splitlines())
    palificos = 0
    for one in (one for game in games for one in game["rounds"]):
        palificos += one.pop("palifico")
        one["hands"] = ["".join(map(str, hand)) for hand in one["hands"]]
        one["moves"] = [
            [seat, move.replace("x", " × ").replace("liar", "Dudo!")] for seat, move in one["moves"]
        ]
    Path("typed.txt").write_bytes(
        ("\r\n\r\n".join(map(json.dumps, games)) + "\r\n").encode("utf-16")
    )
    typed = *flags, "--games=typed.txt", "--dice=2"
    bluffbox(*typed, "--rules=perudo", "--out=b")
    assert result("a") == result("b") and palificos
    with open("typed.txt", "ab") as file:
        file.write("to be continued".encode("utf-16")[2:])
    assert "Skipped typed.txt" in bluffbox(*typed, "--rules=perudo", "--skip_bad", "--out=d")
    assert [one["line"] for one in result("d")["skipped"]] == [2 * len(games)]
    assert result("d") | {"skipped": []} == result("a")
    bluffbox(*flags, f"--games={SAMPLES / 'tournament'}", "--who=bluffer", "--out=c")
    assert 0 < result("c")["moves"] < result("a")["moves"]
    assert "typed.txt, line" in bluffbox(*typed, "--rules=common", fails=True)
    assert "the players are" in bluffbox(
        *typed, "--rules=perudo", "--skip_bad", "--who=ann", fails=True
    )


@pytest.mark.slow
def test_a_stored_run_keeps_the_hand_written_family(bluffbox):
    bluffbox("dice_advise", f"--flagfile={SAMPLES / 'advice' / 'config.flags'}", "--out=a")
    assert ":principles=wide\n" in Path("a/config.flags").read_text()
    assert "no flag" in bluffbox("dice_advise", "--ni_principles=wide", fails=True)


@pytest.mark.slow
def test_a_policy_is_fitted_to_an_agent_and_to_its_log_and_is_a_principle(bluffbox):
    flags = "dice_fit", "--model=policy", "--steps=300", "--noplot"
    bluffbox(*flags, "--agent=gambler", "--players=2", "--dice=2", "--logged_games=300", "--out=a")
    bluffbox(*flags, "--games=a", "--who=gambler", "--out=b")
    bluffbox(*flags, "--games=a", "--who=gambler", "--learning_rate=0", "--out=c")
    fitted, again, unfitted = (result(name)["log_likelihood"] for name in "abc")
    assert fitted == pytest.approx(again) and fitted > unfitted + 0.5
    assert result("c")["start"]["log_likelihood"] == unfitted
    assert isinstance(ni.make_agent("ni:principles=a").family[0], type(ni.make_agent("a")))
    assert "--model=principles" in bluffbox(*flags, "--agent=zi", "--styles=3", fails=True)

    # A fit that takes no step is its start, whichever that is.
    still = *flags, "--games=a", "--who=gambler", "--learning_rate=0"
    said = bluffbox(*still, "--start=a", "--out=d")
    assert "The initial network, a " in said and "no better than the initial network" in said
    assert result("d")["log_likelihood"] == pytest.approx(fitted)
    bluffbox(*flags, "--games=a", "--who=gambler", "--fresh", "--out=e")
    assert result("e")["start"]["log_likelihood"] + 1 < result("e")["log_likelihood"]


@pytest.mark.slow
def test_training_goes_on_from_a_fit_with_its_critic_and_its_schedule(bluffbox):
    def arrays(run):
        return {name: x for name, x in np.load(f"{run}/agent.npz").items() if name != "header"}

    bluffbox("dice_train", *GAME, "--width=8", "--moves=4096", "--noplot", "--out=a")
    fit = "--model=policy", "--start=a", "--agent=zi", "--logged_games=50", "--steps=50"
    bluffbox("dice_fit", *GAME, *fit, "--noplot", "--out=b")
    bluffbox("dice_train", "--start=b", "--moves=1", "--learning_rate=0", "--noplot", "--out=c")
    trained, fitted, again = map(arrays, "abc")
    for name, weights in fitted.items():
        assert (weights == again[name]).all()
        assert (weights == trained[name]).all() == name.startswith("critic."), name
    assert result("c")["moves_before"] == 4096 and result("c")["tables"] == result("a")["tables"]


def test_a_start_of_the_wrong_kind_is_named(bluffbox):
    principles, mmd = (
        SAMPLES.with_name("version2") / "principles",
        SAMPLES.with_name("version3") / "mmd",
    )
    assert "needs --model=policy" in bluffbox("dice_train", f"--start={principles}", fails=True)
    fit = "dice_fit", "--model=policy", "--agent=zi"
    assert "of another kind" in bluffbox(*fit, f"--start={mmd}", fails=True)


@pytest.mark.parametrize("model, scale", [("policy", "0.7"), ("principles", None)])
def test_a_stored_fit_of_a_policy_keeps_its_softer_start(tmp_path, model, scale):
    (tmp_path / "config.flags").write_text(f"# bluffbox dice_fit, version 2\n--model={model}\n")
    assert stored.settings(tmp_path).get("logit_scale") == scale
