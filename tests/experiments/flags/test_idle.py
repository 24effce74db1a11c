"""A setting that could have no effect is refused."""

from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from tests.rules import HEADS_UP

LEARNS = "ni:learn=true"


@pytest.mark.parametrize(
    "line, cause",
    [
        (f"dice_tournament --agents={LEARNS},zi", "add --series"),
        (f"compare --players={LEARNS},ni", "add --series"),
        (f"league --players={LEARNS},zi", "add --series"),
        ("sweep dice_tournament --grid=ni.learn=false,true", "add --series"),
        (f"dice_train --opponents={LEARNS}", "learn=true needs"),
        (f"dice_exploit --agent={LEARNS}", "learn=true needs"),
        (f"dice_exploit --agent={LEARNS} --method=learned", "learn=true needs"),
        (f"dice_fit --agent={LEARNS}", "learn=true needs"),
        (f"dice_play --agents=human,{LEARNS}", "--earlier"),
        (f"dice_advise --hand=12345 --agent={LEARNS}", "--earlier"),
        ("compare --game=boxes --players=greedy,chains --series=4", "is for --game=dice"),
        ("dice_tournament --calza_after_loss", "needs --exact=calza"),
        ("dice_tournament --rules=perudo --wild=none --order=wild_below", "needs a wild face"),
        ("dice_train --rules=classic,common --palifico_switch", "needs --palifico"),
        ("dice_solve --opener=winner", "needs --whole_game"),
        ("dice_exploit --threshold=0.1", "needs --method=search"),
        ("dice_exploit --method=search --agent=zi --samples=9", "needs --method=exact"),
        ("dice_exploit --moves=9", "needs --method=learned"),
        ("dice_fit --games=log --logged_games=9", "needs --agent"),
        ("dice_advise --interactive --palifico_round", "not --interactive"),
        ("compare --players=zi,ei --games=9 --max_games=9", "--max_games would have no effect"),
        ("boxes_train --noplot --plot_format=pdf", "needs --plot"),
        ("boxes_train --coordinator=127.0.0.1:7", "needs --processes"),
    ],
)
def test_a_command_refuses_it_before_any_work(bluffbox, monkeypatch, line, cause):
    def no_work(*given):
        raise AssertionError("the run began")

    monkeypatch.setattr("experiments.runs.folder._claimed", no_work)
    assert cause in bluffbox(*line.split(), "--out=a", typed=[], fails=True)


def test_python_refuses_an_ni_that_could_not_learn():
    for use in (
        lambda: ni.play_games(HEADS_UP, [LEARNS, "zi"], jax.random.key(0), np.arange(1)),
        lambda: ni.Env(HEADS_UP, opponents=[LEARNS]),
    ):
        with pytest.raises(ni.InputError, match="learn=true needs"):
            use()


def test_a_finished_run_refuses_outputs_that_it_can_no_longer_make(bluffbox):
    line = "boxes_train --board=1x1 --games=50 --judged=0 --noplot --out=a --resume"
    bluffbox(*line.split())
    for flags in ("--tex", "--plot", "--plot --plot_format=pdf", "--tensorboard"):
        assert "has ended" in bluffbox(*line.split(), *flags.split(), fails=True)
    assert "Optimal" in bluffbox(*line.split())


def test_earlier_games_that_hold_no_move_are_refused(bluffbox):
    table = "dice_advise", "--interactive", "--agent=ni:principles=reader", "--dice=1,1"
    Path("empty.jsonl").touch()
    Path("left").mkdir()
    Path("left/config.flags").write_text("# bluffbox dice_advise, version 1\n--earlier=\n")
    header = '{"format":"bluffbox games","version":1}\n'
    Path("left/games.jsonl").write_text(header + '{"game":0,"agents":["a","b"],"rounds":[]}\n')
    for earlier in ("empty.jsonl", "left"):
        assert "holds no game" in bluffbox(*table, f"--earlier={earlier}", typed=[], fails=True)
