"""A setting that could have no effect is refused."""

import dataclasses
import itertools
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
from experiments import commands
from tests.helpers import SAMPLES
from tests.rules import HEADS_UP

LEARNS = "ni:learn=true"


@pytest.mark.parametrize(
    "line, cause",
    [
        (f"dice_tournament --agents={LEARNS},zi", "add --series"),
        (f"compare --players={LEARNS},ni", "add --series"),
        (f"league --players={LEARNS},zi", "add --series"),
        ("sweep dice_tournament --grid=ni.learn=false,true", "add --series"),
        (f"dice_train --opponents={LEARNS}", "learn would have no effect"),
        (f"dice_exploit --agent={LEARNS}", "learn would have no effect"),
        (f"dice_exploit --agent={LEARNS} --method=learned", "learn would have no effect"),
        (f"dice_fit --agent={LEARNS}", "learn would have no effect"),
        (f"dice_play --agents=human,{LEARNS}", "--earlier"),
        (f"dice_advise --hand=12345 --agent={LEARNS}", "--earlier"),
        ("compare --game=boxes --players=greedy,chains --series=4", "needs --game=dice"),
        ("dice_tournament --calza_after_loss", "needs --exact=calza"),
        ("dice_tournament --rules=perudo --wild=none --order=wild_below", "needs a wild face"),
        ("dice_train --rules=classic,common --palifico_switch", "needs --palifico"),
        ("dice_solve --opener=winner", "needs --whole_game"),
        ("dice_exploit --threshold=0.1", "needs --method=search"),
        ("dice_exploit --method=search --agent=zi --samples=9", "needs --method=exact"),
        ("dice_exploit --moves=9", "needs --method=learned"),
        ("dice_fit --games=log --logged_games=9", "needs --agent"),
        ("dice_advise --interactive --palifico_round", "--interactive to be left out"),
        ("compare --players=zi,ei --games=9 --max_games=9", "--max_games would have no effect"),
        ("boxes_train --noplot --plot_format=pdf", "needs --plot"),
        ("boxes_train --coordinator=127.0.0.1:7", "needs --processes"),
        ("boxes_train --exploration=greedy --k_end=5", "needs mitchell"),
        (f"boxes_train --start={SAMPLES / 'table'} --k_end=5", "needs mitchell"),
        (f"boxes_train --start={SAMPLES / 'table'} --width=5", "needs --learner=network"),
        ("sweep boxes_train --set=board=3x3 --grid=tie_reward=0,1", "an even number of boxes"),
        ("dice_tournament --agents=ni:phi=jax.numpy.square:power=2,zi", "needs phi to be left out"),
        ("dice_tournament --agents=ni:max_rollouts=99,zi", "needs the option error"),
        ("dice_play --agents=human,ni:confidence=0.9", "needs the option error"),
        ("dice_exploit --agent=ni:bound=literal", "needs the option error"),
        ("dice_tournament --agents=ni:power=2,zi --rules=openspiel", "more than one round"),
    ],
)
def test_a_command_refuses_it_before_any_work(bluffbox, monkeypatch, line, cause):
    def no_work(*given):
        raise AssertionError("the run began")

    monkeypatch.setattr("experiments.runs.folder._claimed", no_work)
    assert cause in bluffbox(*line.split(), "--out=a", typed=[], fails=True)


# Each case has the commands, the flags to try, other flags with which they have no effect (are
# idle), and other flags with which they have an effect.
RULES = "dice_tournament dice_play dice_advise dice_train dice_fit compare league"
ROUNDS = f"{RULES} dice_solve dice_exploit"
CASES = [
    (ROUNDS, "wild_opening=0 wild_bids=0 wild_ends=1 order=wild_above", "wild=none", ""),
    (ROUNDS, "wild_ends=1 order=wild_above", "wild_bids=0", ""),
    (f"{RULES} dice_solve", "calza_after_loss=1", "", "exact=calza"),
    (RULES, "opener=winner drops=winner", "rules=openspiel", ""),
    (RULES, "palifico=1", "rules=openspiel", "rules=common"),
    (RULES, "palifico_switch=1", "", "rules=perudo"),
    ("dice_tournament dice_play", "palifico=1", "agents=human,zi", "agents=human,zi,zi"),
    ("dice_tournament", "palifico=1", "dice=1", "dice=2"),
    ("dice_tournament", "palifico_switch=1", "rules=perudo agents=zi,zi", "rules=perudo"),
    ("dice_advise", "palifico=1", "dice=2,2", "dice=1,1,1"),
    ("dice_train dice_fit", "palifico=1", "players=2", "players=2,3"),
    ("dice_train", "palifico=1", "opponents=zi", "opponents=zi,zi"),
    ("compare", "palifico=1", "against=zi", "against=zi,zi"),
    ("league", "palifico=1", "players=zi,ei", "players=zi,ei seats=3"),
    ("dice_solve", "opener=winner drops=winner", "", "whole_game=1"),
    (
        "compare league",
        "rules=perudo dice=2 faces=3 wild=none exact=none series=2",
        "game=boxes",
        "",
    ),
    ("compare league", "board=2x3 opening=2", "", "game=boxes"),
    ("league", "seats=3", "game=boxes", ""),
    ("compare", "max_games=9", "games=9", ""),
    ("dice_advise", "palifico_round=1", "interactive=1", ""),
    (
        "dice_train",
        "batch_size=8 width=8 learning_rate=1 entropy=1 entropy_end=1",
        "learner=mmd",
        "",
    ),
    ("dice_fit", "who=0 skip_bad=1", "agent=zi", "games=log"),
    ("dice_fit", "players=3 logged_games=9", "games=log", "agent=zi"),
    ("dice_fit", "styles=3", "model=policy", ""),
    ("dice_fit", "start=a logit_scale=0.5", "", "model=policy"),
    ("dice_fit", "start=a logit_scale=0.5", "model=policy fresh=1", "model=policy"),
    ("dice_fit", "width=8", "model=policy", "model=policy fresh=1"),
    ("dice_fit", "width=8", "fresh=1", "model=policy fresh=1"),
    ("dice_exploit", "moves=9 logged_games=9 games=9", "", "method=learned"),
    ("dice_exploit", "rollouts=9", "method=learned", "method=rollouts"),
    ("dice_exploit", "samples=9 memory=1", "method=learned", ""),
    ("dice_exploit", "threshold=0.1", "", "method=search"),
    ("boxes_play boxes_solve boxes_values", "first_line=0", "", "position=file"),
    ("boxes_train", "start=a batch_size=8 learning_rate=1 discount=1 memory=1", "learner=a.B", ""),
    ("boxes_train", "box_reward=2 win_reward=1 loss_reward=1 tie_reward=1", "learner=a.B", ""),
    (
        "boxes_train",
        "update=sarsa order=forward exploration=greedy symmetries=1",
        "learner=network",
        "",
    ),
    (
        "boxes_train",
        "model=graph chain_features=0 width=8 depth=1 backups=2",
        "",
        "learner=network",
    ),
    ("boxes_train", "temperature=1 epsilon=0.5", "", "learner=network"),
    ("boxes_train", "epsilon=0.5 epsilon_end=0", "", "exploration=random:1,epsilon-greedy:2"),
    ("boxes_train", "k_start=2 k_end=5", "board=2x3", "board=2x3 exploration=schedule"),
    ("boxes_train", "k_start=2 k_end=5", "exploration=mine.mitchell", ""),
    ("boxes_train", "tie_reward=1", "board=3x1", "board=3x2"),
    ("boxes_train", "opponent_simulations=5", "", "opponent=expert"),
    ("replay", "tex=1", "", "review=1"),
    ("study", "ni_principles=wide", "name=order", "name=power"),
    ("sweep", "seeds=2", "swept=dice_solve", ""),
]


def refusal(command, flags):
    config = commands.load(command).Config(**dict(one.split("=", 1) for one in flags.split()))
    try:
        config.refuse_inactive(config.given)
    except ni.InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("names, flags, idle, active", CASES)
def test_each_flag_is_refused_only_where_it_is_idle(names, flags, idle, active):
    for command, flag in itertools.product(names.split(), flags.split()):
        name = flag.partition("=")[0]
        assert f"--{name} would have no effect" in refusal(command, f"{idle} {flag}"), command
        assert refusal(command, f"{active} {flag}") is None, command


@pytest.mark.parametrize("command", commands.COMMANDS)
def test_a_command_refuses_to_be_asked_for_files_that_it_never_writes(command):
    unused, more = commands.load(command).Config.unused, "review=1" * (command == "replay")
    for flag in ("plot_format=pdf", "tex=1"):
        assert bool(refusal(command, f"{more} {flag}")) == (flag.partition("=")[0] in unused), flag


def test_every_condition_of_a_flag_has_a_case():
    tried = {flag.partition("=")[0] for case in CASES for flag in case[1].split()}
    tried |= {"plot_format", "tex", "coordinator"}
    for command in commands.COMMANDS:
        fields = dataclasses.fields(commands.load(command).Config)
        assert {field.name for field in fields if field.metadata["needs"]} <= tried, command


@pytest.mark.parametrize("text", ["", "\n\n", "# Only a comment.\n"])
def test_a_flagfile_without_flags_is_refused(bluffbox, text):
    Path("none.flags").write_text(text)
    assert "has no flags" in bluffbox("boxes_solve", "--flagfile=none.flags", fails=True)


def test_python_refuses_an_ni_that_could_not_learn():
    for use in (
        lambda: ni.play_games(HEADS_UP, [LEARNS, "zi"], jax.random.key(0), np.arange(1)),
        lambda: ni.Env(HEADS_UP, opponents=[LEARNS]),
    ):
        with pytest.raises(ni.InputError, match="learn would have no effect"):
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
