"""Training on, training against others, and users' own code, through the commands."""

import dataclasses
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from examples.custom_q_learning import curious, wary
from qlearn.table.player import TablePlayer
from tests.helpers import SAMPLES, result

HERE, EXAMPLE = "tests.experiments.boxes.test_own_methods", "examples.custom_q_learning"


@dataclasses.dataclass(frozen=True)
class Ordered(qlearn.Player):
    sign: float = 1.0

    def act(self, state, key):
        return jnp.argmax(
            jnp.where(state.legal_action_mask, self.sign * jnp.arange(self.board.lines), -99)
        )


@dataclasses.dataclass(frozen=True)
class Branching(qlearn.Player):
    def act(self, state, key):
        return 0 if state.terminated else 1


def highest(turn):
    return f"line {turn.legal[-1]}"


def crashes(turn):
    return 1 / 0


def lowest(board):
    return Ordered(board, -1.0)


def sample_mean(move, error):
    return 1 / (move.visits + 1)


def not_finite(move):
    return move.reward / 0


@pytest.mark.optimised
@pytest.mark.slow
def test_double_q_learning_masters_the_game(bluffbox):
    bluffbox("boxes_train", "--update=double", "--out=a", "--noplot")
    assert result("a")["worst_case_margin"] == {"first": 2, "second": -2}
    assert qlearn.load_player("a").q.shape == (4096, 12)


@pytest.mark.slow
def test_functions_by_import_path_train_as_they_do_in_python(bluffbox):
    flags = (
        f"--update={EXAMPLE}.wary",
        f"--exploration=random:1,{EXAMPLE}.curious:3",
        "--games=2000",
    )
    bluffbox("boxes_train", *flags, "--out=a", "--noplot")
    learner = qlearn.TableLearner(
        games=2000, update=wary, exploration=[("random", 1), (curious, 3)]
    )
    key = jax.random.split(jax.random.key(0))[1]  # The command keeps the first for `init`.
    wanted = learner.train(learner.init(), key).q
    np.testing.assert_allclose(qlearn.load_player("a").q, wanted, atol=1e-5)


@pytest.mark.parametrize("kind", ["table", "perceptron"])
@pytest.mark.optimised
@pytest.mark.slow
def test_the_built_in_learners_take_steps_against_a_pool_as_any_learner_does(kind):
    board, sizes = qlearn.Board(1, 2), {"games": 20_000, "batch_size": 64}
    # One opponent opens with the first line, and the other with the last.
    pool = [TablePlayer(board, jnp.tile(sign * jnp.arange(7.0), (128, 1))) for sign in (-1, 1)]
    env, key = qlearn.Env(board, auto_reset=True, opponents=[pool]), jax.random.key(0)
    learner = qlearn.TableLearner(board=board, exploration="random", **sizes)
    if kind == "perceptron":
        learner = qlearn.NetworkLearner(board=board, model=kind, width=32, epsilon=0.5, **sizes)
    assert isinstance(learner, qlearn.Learner)

    state, step = learner.init(env, key), jax.jit(learner.step)
    for number in range(learner.batches):
        state, _ = step(env, state, jax.random.fold_in(key, number))
    if kind == "table":
        replies = state.visits[1 << np.arange(7)].sum(1)
        assert replies[np.array([0, 6])] == pytest.approx([5000, 5000], rel=0.1)
        assert not replies[1:6].any()
    else:
        assert set(state.members.tolist()) == {0, 1}
    player = learner.agent(env, state)
    ends = [qlearn.play_games(player, opponent, key, np.arange(2))[0] for opponent in pool]
    assert sum(np.trace(end.rewards) for end in ends) > 0


@pytest.mark.slow
def test_a_table_exploits_a_fixed_opponent_on_any_number_of_devices(bluffbox, several):
    flags = (
        "boxes_train",
        f"--opponent={HERE}.Ordered",
        "--games=2e4",
        "--exploration=least_visited",
        "--noplot",
    )
    assert "wins about 100%" in bluffbox(*flags, "--out=a")  # Perfect play would lose half.
    bluffbox(*flags, "--out=b", several(2))
    assert (qlearn.load_player("a").q == qlearn.load_player("b").q).all()


@pytest.mark.slow
def test_a_network_trains_against_an_opponent_on_several_devices(bluffbox, several, monkeypatch):
    monkeypatch.setattr("experiments.boxes.train.CURVE_POINTS", 2)
    flags = (
        "--board=2x2",
        "--learner=network",
        "--model=graph",
        "--width=8",
        "--depth=1",
        "--games=1000",
        "--judged=0",
        "--batch_size=32",
        "--learning_rate=0.01",
    )
    bluffbox("boxes_train", *flags, "--opponent=random", "--out=a", "--noplot", several(2))
    assert result("a")["curve"]["win_rate_against_opponent"][-1] > 0.7


@pytest.mark.parametrize("name", ["table", "table-unfinished", "network"])
@pytest.mark.slow
def test_training_goes_on_from_a_stored_run(bluffbox, monkeypatch, name):
    monkeypatch.setattr("experiments.boxes.train.CURVE_POINTS", 1)
    bluffbox(
        "boxes_train",
        f"--start={SAMPLES / name}",
        "--games=8",
        "--learning_rate=0",
        "--judged=0",
        "--out=a",
        "--noplot",
    )
    before, after = (
        qlearn.load_player(run, 0).move_values([1, 3, 5]) for run in (SAMPLES / name, "a")
    )
    assert before == after and any(before.values())
    assert "conflicts with --start" in bluffbox(
        "boxes_train", "--start=a", "--board=2x2", fails=True
    )


def test_an_unfinished_run_is_evaluated_and_played(bluffbox):
    shutil.copytree(SAMPLES / "table-unfinished", "a")
    assert (qlearn.load_player("a").q == np.load("a/checkpoint.npz")["state.learner.q"]).all()
    assert "a (table) against random" in bluffbox(
        "boxes_evaluate", "--player=a", "--games=5", "--noplot"
    )
    assert re.search(r"[+-]\d\.\d\d", bluffbox("boxes_play", "--player=a", typed=["values", "1"]))
    assert "--opponent=" in bluffbox(
        "boxes_train", "--out=a", "--resume", "--opponent=greedy", fails=True
    )
    assert "not a boxes_train run" in bluffbox(
        "boxes_values", SAMPLES / "tournament-unfinished", fails=True
    )


def test_own_players_enter_matches_and_games(bluffbox):
    flags = "boxes_evaluate", "--games=4", "--opening=0", "--log_games", "--noplot", "--devices=1"
    bluffbox(*flags, f"--player={HERE}.highest", f"--opponent={HERE}.Ordered:sign=-1", "--out=a")
    bluffbox(*flags, f"--player={HERE}.Ordered", f"--opponent={HERE}.lowest", "--out=b")
    assert Path("a/games.jsonl").read_text() == Path("b/games.jsonl").read_text()
    assert (
        '"lines":[12,1,11,2,' in Path("a/games.jsonl").read_text()
        and result("a")["player"] == f"{HERE}.highest"
    )
    assert "computer draws 12" in bluffbox("boxes_play", f"--player={HERE}.highest", typed=["1"])


@pytest.mark.parametrize(
    "line, message",
    [
        (
            f"boxes_evaluate --player={HERE}.crashes",
            r"game 0, the player \S+crashes raised ZeroDiv",
        ),
        (
            f"boxes_evaluate --player=random --opponent={HERE}.Branching",
            r"Branching failed .*TracerBool",
        ),
        ("boxes_evaluate --player=math.pi", "not a qlearn.Player"),
        (f"boxes_play --seat=second --player={HERE}.crashes", "raised ZeroDivisionError"),
        (
            f"boxes_train --board=1x1 --games=4 --batch_size=4 --opponent={HERE}.crashes",
            "opponent raised ZeroDiv",
        ),
        (f"boxes_train --board=1x1 --games=4 --update={HERE}.not_finite", "NaN.*check --update"),
        (f"boxes_train --board=1x1 --update={HERE}.highest", "highest failed .*AttributeError"),
        ("boxes_train --update=nowhere.f", "--update: cannot import"),
        ("boxes_train --epsilon=0.5", "needs epsilon_greedy in --exploration"),
        ("boxes_values chains", "has no Q-values"),
    ],
)
def test_failing_code_is_named(bluffbox, line, message):
    assert re.search(message, bluffbox(*line.split(), fails=True))


def test_q_values_are_shown_on_the_board(bluffbox):
    text = bluffbox("boxes_values", SAMPLES / "table", "--lines=1,3,5", "--out=a")
    exact = qlearn.solve(qlearn.Board(1, 2)).move_values([1, 3, 5])
    wanted = [f"{exact[line]:+.2f}" for line in (2, 6, 7, 4)]  # from the top row down
    assert re.findall(r"[+-]\d\.\d\d", text) == wanted
    picture = ElementTree.parse("a/values.svg")
    labels = [*wanted, "2:", "4:", "6:", "7:"]
    assert sorted(t.text for t in picture.findall(".//{*}text")[:-1]) == sorted(labels)
    assert f"2:{wanted[0]}" in text
    assert [t.text for t in picture.findall("{*}g/{*}text")] == ["+2.00"]


@pytest.mark.slow
def test_two_bots_that_never_vary_get_an_opening_or_count_once(bluffbox):
    a, b = f"{HERE}.Ordered", f"{HERE}.Ordered:sign=-1"
    match = "boxes_evaluate", f"--player={a}", f"--opponent={b}", "--games=200", "--noplot"
    bluffbox(*match, "--out=a")
    assert result("a")["opening"] == 2
    assert "count as one" in bluffbox(*match, "--opening=0", "--out=b")
    assert all(high - low > 0.79 for low, high in result("b")["first"]["ci95"].values())

    contest = "--game=boxes", f"--players={a},{b}", "--games=200", "--noplot"
    bluffbox("league", *contest, "--out=c")
    assert result("c")["opening"] == 2
    assert "count as one" in bluffbox("league", *contest, "--opening=0", "--out=d")
    assert np.ptp(result("d")["cross_table"][0]["ci95"]) > 0.6
    assert np.ptp(result("d")["ratings"][0]["ci95"]) > 200
    bluffbox("compare", *contest, f"--against={a}", "--opening=0", "--out=e")
    assert result("e")["verdict"] == "unclear"


@pytest.mark.slow
def test_a_stage_counts_each_position_once(bluffbox):
    bluffbox("boxes_evaluate", "--player=greedy", "--games=2", "--judged=30", "--noplot", "--out=a")
    assert [one["positions"] for one in result("a")["stages"] if one["free_lines"] == 12] == [1]


@pytest.mark.slow
def test_a_learning_rate_is_named_by_its_import_path(bluffbox):
    flags = (
        "--board=1x1",
        "--games=4",
        "--judged=0",
        "--noplot",
        f"--learning_rate={HERE}.sample_mean",
    )
    bluffbox("boxes_train", *flags, "--batch_size=1", "--exploration=random", "--out=a")
    assert (
        qlearn.load_player("a").q.max() == 1
    )  # The mean of its rewards, where 0.2 would fall short.
    assert "must be a number for a network" in bluffbox(
        "boxes_train", *flags, "--learner=network", fails=True
    )
    assert "--learning_rate: cannot" in bluffbox(
        "boxes_train", "--learning_rate=no.such", fails=True
    )
