import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from experiments.dice.games.batches import Tournament
from experiments.dice.games.compiled import ExtraOutputs
from ni.naive.principles.written import Weigher
from ni.play.batched import lineup_of
from tests.rules import ONE_DIE

RULES, KEY = ONE_DIE, jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Scorer(ni.PolicyAgent):
    """Plays the legal move of the highest score."""

    weights: dict
    bias: np.ndarray
    name: str = "scorer"

    def policy(self, rules, memory, observation):
        scores = self.weights["layers"][0] + self.bias
        return jax.nn.one_hot(jnp.argmax(jnp.where(observation.legal_action_mask, scores, -99)), 8)


@dataclasses.dataclass(frozen=True, eq=False)
class ByIdentity(Scorer):
    __hash__ = object.__hash__


@dataclasses.dataclass(frozen=True)
class Wrapper(ni.PolicyAgent):
    inner: ni.PolicyAgent

    def policy(self, rules, memory, observation):
        return self.inner.policy(rules, memory, observation)


def scorer(seed, kind=Scorer):
    """Returns an agent, and the opening that its weights call for."""
    weights, bias = np.random.default_rng(seed).normal(size=(2, 8)).astype(np.float32)
    return kind({"layers": [jnp.asarray(weights)]}, bias), int(np.argmax((weights + bias)[:6]))


def in_games(agent):
    games = ni.play_games(RULES, [agent, agent], KEY, np.arange(4), history=1)
    return np.asarray(games.actions)[0, 0]


def in_a_tournament(agent):
    return (
        Tournament(RULES, [agent, agent], 0, 2)
        .play(range(4), 4, kept=ExtraOutputs(1))
        .actions[0, 0]
    )


def in_a_seat(agent):
    seat = ni.Seat(RULES, agent)
    seat.start_round([1, 1], [2], 0)
    return ni.to_action(seat.decide(), RULES)


def in_a_strategy(agent):
    chances = ni.tabulate(RULES, agent).probabilities([2])
    return ni.to_action(max(chances, key=chances.get), RULES)


@pytest.mark.parametrize("opening", [in_games, in_a_tournament, in_a_seat, in_a_strategy])
@pytest.mark.slow
def test_twenty_sets_of_weights_play_on_one_compilation(opening, compilations):
    agents, wanted = zip(*map(scorer, range(20)), strict=True)
    found = [opening(agents[0])]
    assert compilations
    compilations.clear()
    assert [*found, *map(opening, agents[1:])] == list(wanted) and len(set(wanted)) > 3
    assert not compilations


@pytest.mark.parametrize("make", [lambda *a: ByIdentity(*a), lambda *a: Wrapper(Scorer(*a))])
def test_weights_are_found_without_eq_and_inside_another_agent(make, compilations):
    agents, wanted = zip(*(scorer(seed, make) for seed in range(5)), strict=True)
    in_a_seat(agents[0])
    compilations.clear()
    assert tuple(map(in_a_seat, agents)) == wanted and not compilations


def test_weights_read_from_a_file_are_never_stale(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class FromFile(ni.Agent):
        path: str

        def __post_init__(self):
            object.__setattr__(self, "opening", np.load(self.path))

        def act(self, rules, memory, observation, key):
            return jnp.where(observation.bid < 0, self.opening, rules.liar_action)

    for opening in (1, 4):
        np.save(tmp_path / "w.npy", opening)
        assert in_games(FromFile(str(tmp_path / "w.npy"))) == opening


@pytest.mark.parametrize("calls_back", [False, True])
def test_an_agent_that_reads_its_arrays_in_python_plays_if_they_are_static(calls_back):
    @dataclasses.dataclass(frozen=True, eq=False)
    class Concrete(ni.Agent):
        scores: np.ndarray = dataclasses.field(metadata={"static": True})

        def act(self, rules, memory, observation, key):
            def best():
                return np.int32(self.scores.tolist().index(1))

            shape = jax.ShapeDtypeStruct((), np.int32)
            opening = (
                jax.pure_callback(best, shape, vmap_method="sequential") if calls_back else best()
            )
            return jnp.where(observation.bid < 0, opening, rules.liar_action)

    assert [in_a_seat(Concrete(np.eye(6)[n])) for n in (2, 5)] == [2, 5]


def test_an_array_that_is_read_in_python_and_is_not_static_is_named():
    @dataclasses.dataclass(frozen=True, eq=False)
    class Concrete(ni.Agent):
        scores: np.ndarray

        def act(self, rules, memory, observation, key):
            return jnp.int32(self.scores.tolist().index(1))

    with pytest.raises(ni.InputError, match=r'Concrete.act .* field scores.*"static": True'):
        in_a_seat(Concrete(np.eye(6)[2]))


def test_a_field_that_cannot_be_hashed_is_static():
    agent, opening = scorer(0)
    assert in_a_seat(dataclasses.replace(agent, name={"a set"})) == opening


@pytest.mark.slow
def test_an_equilibrium_inside_another_agent_is_solved_from_within_a_sharded_loop():
    rules = ni.Rules.preset("common", players=2, dice=1, faces=2, wild="highest")
    agents = Wrapper(ni.make_agent("equilibrium")), "equilibrium"
    wrapped, plain = (
        Tournament(rules, [a, "random"], 0, 2).play(range(40), 40, kept=ExtraOutputs(4))
        for a in agents
    )
    assert (wrapped.actions == plain.actions).all()


@dataclasses.dataclass(frozen=True)
class Prepared(ni.PolicyAgent):
    """Opens with the highest bid, but only once `for_rules` has worked out which that is."""

    opening: np.ndarray = dataclasses.field(default_factory=lambda: np.array(0))

    def for_rules(self, rules):
        return Prepared(np.array(rules.num_bids - 1))

    def policy(self, rules, memory, observation):
        action = jnp.where(observation.bid < 0, self.opening, rules.liar_action)
        return jax.nn.one_hot(action, rules.num_actions)


def in_an_environment(agent):
    env = ni.Env(RULES, opponents=[agent])
    return jax.vmap(env.init)(jax.random.split(KEY, 8)).game.bid.max()


@pytest.mark.parametrize(
    "opening", [in_games, in_a_tournament, in_a_seat, in_a_strategy, in_an_environment]
)
@pytest.mark.slow
def test_for_rules_prepares_an_agent_wherever_it_plays(opening):
    assert opening(Prepared()) == RULES.num_bids - 1


@pytest.mark.slow
def test_agents_of_one_form_are_one_team_and_keep_their_own_weights_and_memories():
    @dataclasses.dataclass(frozen=True)
    class Marked(Scorer):
        def start(self, rules):
            return jnp.asarray(self.bias[0])

    agents, wanted = zip(*(scorer(seed, Marked) for seed in (0, 1)), strict=True)
    assert lineup_of(RULES, agents).sizes == (2,) and wanted[0] != wanted[1]
    games = ni.play_games(RULES, agents, KEY, np.arange(4), history=1)
    opens = np.argmax(games.seats == np.array([0, 0, 1, 1])[:, None], 1)
    assert games.actions[:, 0].tolist() == [wanted[agent] for agent in opens]
    assert [memory.tolist() for memory in games.memories] == [[a.bias[0]] * 4 for a in agents]


@dataclasses.dataclass(frozen=True, eq=False)
class Planner(ni.Agent):
    """It reads its array in Python, and leaves the real one to `for_rules`."""

    openings: np.ndarray = dataclasses.field(metadata={"static": True})

    def for_rules(self, rules):
        return Planner(np.array([rules.num_bids - 1]))

    def act(self, rules, memory, observation, key):
        return jnp.int32(int(self.openings[0]))


def test_an_agent_that_reads_its_arrays_in_python_is_made_ready_for_the_rules():
    seat = ni.Seat(RULES, Planner(np.array([0])))
    seat.start_round([1, 1], "2", opener=0)
    assert seat.decide() == "2x3"


class Caller(NamedTuple):
    strength: float = 1.0

    def __call__(self, view):
        return ni.Response(bid=1e-6 + 0 * view.fair.true, liar=1 + 0 * view.fair.true)


class Raiser(NamedTuple):
    strength: float = 1.0

    def __call__(self, view):
        return ni.Response(bid=1 + 0 * view.fair.true, liar=1e-6 + 0 * view.fair.true)


class RaisingWeigher(Weigher):
    __call__ = Raiser.__call__


@pytest.mark.slow
@pytest.mark.parametrize("one, other", [(Caller(), Raiser()), (Weigher(), RaisingWeigher())])
def test_principles_of_two_classes_with_equal_fields_are_two_models(one, other):
    seen = ni.observe(ni.step(RULES, ni.step(RULES, ni.init(RULES, KEY), 0), 1), 0)
    seen = seen._replace(hand=jnp.array([0, 1, 0]))
    agents = [ni.NI(principles=(principle,)) for principle in (one, other)]
    assert one == other and agents[0] != agents[1] and agents[0] == ni.NI(principles=(one,))
    assert lineup_of(RULES, agents).sizes == (1, 1)

    def values(agent):
        return agent.evaluate(RULES, ni.memory_at(RULES, agent, seen), seen, KEY).value

    for compiled in jax.jit(values), jax.jit(values, static_argnums=0):
        assert not np.allclose(*map(compiled, agents))


class Lowest(NamedTuple):
    def __call__(self, turn):
        return turn.legal[0]


class Highest(NamedTuple):
    def __call__(self, turn):
        return [move for move in turn.legal if move != "liar" or turn.bid][-1]


@dataclasses.dataclass(frozen=True)
class Uncompared(ni.Agent):
    opening: int = dataclasses.field(compare=False)

    def act(self, rules, memory, observation, key):
        return jnp.int32(self.opening)


@pytest.mark.parametrize(
    "agents", [(ni.PythonBot(Lowest()), ni.PythonBot(Highest())), (Uncompared(0), Uncompared(5))]
)
def test_agents_that_python_calls_equal_play_as_themselves(agents):
    assert list(map(in_a_seat, agents)) == [0, 5]
