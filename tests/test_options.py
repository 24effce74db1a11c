"""An option of an agent or a learner is accepted only if it changes the compiled program.

The compiler is the judge: a lowered program has only what its result depends on.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import pytest

import ni
import qlearn
from bluffbox_common import conditions
from ni.agents.base import PlayContext
from tests.rules import HEADS_UP

KEY = jax.random.key(0)
WHOLE = ni.Rules.preset("common", players=3, dice=2, faces=2)
ONE_ROUND = dataclasses.replace(WHOLE, one_round=True)
ONE_PRINCIPLE = {"principles": "reader"}
TWO_PRINCIPLES = {"principles": ni.NI(principles="wide").family[:2]}
NI_OPTIONS = {
    "principles": "soft",
    "own_principle": ni.NI(principles="soft").family[0],
    "candidates": 2,
    "pull": 1.0,
    "rollouts": 8,
    "error": 30.0,
    "confidence": 0.5,
    "bound": "literal",
    "max_rollouts": 300,
    "estimator": "sampled",
    "reward": "greedy",
    "power": 2.0,
    "phi": jnp.square,
    "discount": 0.5,
    "react": False,
    "floor": 0.5,
    "drift": 0.5,
    "equilibrium": 2,
}
TABLE_OPTIONS = {
    "games": 99,
    "batch_size": 2,
    "exploration": "random",
    "update": "sarsa",
    "order": "forward",
    "learning_rate": 0.5,
    "discount": 0.5,
    "box_reward": 3.0,
    "win_reward": 3.0,
    "loss_reward": 3.0,
    "tie_reward": 3.0,
    "k_start": 2.0,
    "k_end": 5.0,
    "epsilon": 0.5,
    "epsilon_end": 0.5,
}


def is_accepted(make):
    try:
        make()
    except ni.InputError as error:
        assert "would have no effect" in str(error)
        return False
    return True


def program_of_a_move(rules, options):
    with conditions.allowing_inactive(NI_OPTIONS):
        agent = ni.NI(**options).for_rules(rules)

    def move(seen, joint, key):
        memory = agent.start_round(rules, agent.start(rules)._replace(joint=joint), seen)
        return agent.act(rules, agent.observe(rules, memory, seen, seen.bid), seen, key)

    seen = jax.eval_shape(lambda: ni.observe(ni.init(rules, KEY), 0))
    joint = jax.eval_shape(functools.partial(agent.start, rules)).joint
    return jax.jit(move).lower(seen, joint, KEY).as_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules, base, names",
    [
        (WHOLE, TWO_PRINCIPLES, NI_OPTIONS),
        (
            WHOLE,
            ONE_PRINCIPLE | {"error": 30.0},
            ["rollouts", "confidence", "bound", "max_rollouts"],
        ),
        (WHOLE, ONE_PRINCIPLE | {"phi": jnp.square}, ["power"]),
        (WHOLE, ONE_PRINCIPLE | {"reward": "win"}, ["power", "phi"]),
        (WHOLE, {"principles": (ni.make_agent("random"),)}, ["candidates", "pull"]),
        (ONE_ROUND, ONE_PRINCIPLE, ["reward", "power", "phi"]),
    ],
)
def test_ni_accepts_just_the_options_that_change_its_move(rules, base, names):
    usual = program_of_a_move(rules, base)
    for name in names:
        options = base | {name: NI_OPTIONS[name]}
        accepted = is_accepted(lambda o=options: PlayContext(rules, "no").check([ni.NI(**o)]))
        assert accepted == (program_of_a_move(rules, options) != usual), name


@pytest.mark.parametrize(
    "rules, options",
    [
        (WHOLE, {"equilibrium": 1}),
        (ONE_ROUND, {"equilibrium": 6}),
        (dataclasses.replace(WHOLE, drops="winner"), {"equilibrium": 6}),
        (HEADS_UP, {"equilibrium": 4, "rollouts": 8}),
        (WHOLE, ONE_PRINCIPLE | {"drift": 0.5}),
        (ONE_ROUND, {"drift": 0.5}),
        (WHOLE, {"principles": (ni.make_agent("random"),), "react": False}),
    ],
)
def test_ni_refuses_an_option_that_no_game_reaches(rules, options):
    assert not is_accepted(lambda: ni.play_games(rules, [ni.NI(**options)], KEY, [0]))


def test_the_bound_and_its_cap_serve_advice():
    agent = ni.NI(confidence=0.5, bound="literal", max_rollouts=99)
    assert is_accepted(lambda: PlayContext(WHOLE, reports_values=True).check([agent]))


def test_a_seat_that_learns_takes_the_options_that_need_learning():
    agent = ni.Seat(HEADS_UP, "ni:candidates=4", learn=True).agent
    assert agent.candidates == 4 and agent.learn
    assert not is_accepted(lambda: ni.Seat(HEADS_UP, "ni:candidates=4"))


@pytest.mark.slow
@pytest.mark.parametrize("exploration", ["schedule", "epsilon_greedy"])
def test_a_table_accepts_just_the_options_that_change_its_training(exploration):
    def program(options):
        with conditions.allowing_inactive(TABLE_OPTIONS):
            learner = qlearn.TableLearner(**options)
        return jax.jit(lambda key: learner.step(None, learner.init(), key)).lower(KEY).as_text()

    base = {"board": "1x2", "exploration": exploration}
    usual = program(base)
    for name, value in TABLE_OPTIONS.items():
        options = base | {name: value}
        accepted = is_accepted(functools.partial(qlearn.TableLearner, **options))
        assert accepted == (program(options) != usual), name


@pytest.mark.parametrize("kind", [qlearn.TableLearner, qlearn.NetworkLearner])
def test_a_tie_needs_an_even_board(kind):
    assert [is_accepted(lambda b=b: kind(board=b, tie_reward=1)) for b in ("1x2", "1x3")] == [1, 0]


def test_every_option_is_tried():
    def options(kind):
        return {field.name for field in dataclasses.fields(kind) if field.init}

    assert options(ni.NI) - NI_OPTIONS.keys() == {"learn"}  # It acts between games.
    assert options(qlearn.TableLearner) - TABLE_OPTIONS.keys() == {
        "board",
        "symmetries",
        "opponent",
    }
