import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ni
from ni.agents import bots
from ni.game import engine
from ni.play import match, records
from ni.play.batched import lineup_of
from ni.play.registry import make_agents
from tests.oracles import dice as oracle
from tests.rules import HEADS_UP

KEY = jax.random.key(0)
NI = "ni:principles=reader:rollouts=8"
HOUSE = {"faces": 3, "palifico_switch": True, "calza_after_loss": True}
HOUSE |= {"wild_opening": True, "wild_bids": False}
FACE_FIRST = {"faces": 2, "order": "face_first"}
EVERYONE = [NI, "random", "zi", "ei", *bots.TUNING, *bots.HELD_OUT]


@pytest.mark.parametrize(
    "rules, agents",
    [
        (ni.Rules.preset("perudo", players=12, dice=2, faces=3), EVERYONE[:12]),
        (
            ni.Rules.preset("common", dice=[1, 2, 3], faces=2, wild="none"),
            ["ei", "zi", "sandbagger"],
        ),
        pytest.param(
            ni.Rules.preset("perudo", 4, 3, **HOUSE),
            ["selfplay", "population", "random", NI],
            marks=pytest.mark.slow,
        ),
        (
            ni.Rules.preset("perudo", 2, 2, drops="winner", **HOUSE | FACE_FIRST),
            ["equilibrium", "selfplay"],
        ),
        (ni.Rules.preset("common", 12, 1, faces=8, wild="none"), ["selfplay", "generated"] * 6),
        (
            ni.Rules.preset("openspiel", 3, 1, faces=8, exact="spot_on", wild_ends=True),
            [NI, "zi", "joiner"],
        ),
    ],
)
@pytest.mark.slow
def test_every_agent_plays_legal_games_that_the_plain_rules_confirm(rules, agents):
    games = ni.play_games(rules, agents, KEY, np.arange(24), history=1024)
    assert not games.state.illegal.any()
    for record in records.records_of(rules, KEY, np.arange(24), np.asarray(games.actions)):
        plain = oracle.Game(rules, record["rounds"][0]["moves"][0][0])
        for one in record["rounds"]:
            for player, move in one["moves"]:
                assert player == plain.player
                bid = (move.quantity, move.face)
                plain.play({"liar": "liar", "spot-on": "exact"}.get(move, bid), one["hands"])
            assert plain.dice == one["dice_after"]
        assert plain.winner == record["winner"] == games.state.winner[record["game"]]


@dataclasses.dataclass(frozen=True)
class Spy(ni.Agent):
    """Keeps a checksum of all that it is told before the first showdown."""

    def start(self, rules):
        return {"heard": jnp.uint32(0), "open": jnp.bool_(True)}

    def start_round(self, rules, memory, *told):
        numbers = jnp.concatenate([jnp.uint32(x).ravel() for x in jax.tree.leaves(told)])
        heard = (
            31 * memory["heard"] + numbers @ jnp.arange(1, len(numbers) + 1, dtype=jnp.uint32) ** 3
        )
        return memory | {"heard": jnp.where(memory["open"], heard, memory["heard"])}

    observe = start_round

    def showdown(self, rules, memory, observation, hands):
        return memory | {"open": jnp.bool_(False)}

    def act(self, rules, memory, observation, key):
        raises = (observation.bid < 7) & (observation.dice.sum() == 8)
        return jnp.where(raises | (observation.bid < 0), observation.bid + 1, rules.liar_action)


@pytest.mark.optimised
@pytest.mark.slow
def test_in_a_tournament_hidden_dice_never_change_what_an_agent_hears_or_does(monkeypatch):
    rules, agents = ni.Rules.preset(players=4, dice=2, faces=4), [NI, "ei", "gambler", Spy()]
    start, indices = match.start_game, np.arange(512, dtype=np.int32)

    @jax.jit
    def play(kept, other_key):
        """Rolls the first round again for all but agent `kept`."""

        def rerolled(rules, key, index, series):
            state, seats = start(rules, key, index, series)
            other = engine.roll(rules, jax.random.fold_in(other_key, index), state.dice)
            own = jnp.arange(4)[:, None] == seats[kept]
            return state._replace(hands=jnp.where(own, state.hands, other)), seats

        monkeypatch.setattr(match, "start_game", rerolled)
        lineup = lineup_of(rules, make_agents(agents))
        games = match._play_games.__wrapped__(rules, 4, lineup, KEY, indices)
        return games.actions, games.seats, games.memories[3]["heard"]

    openers, changed = indices // 4 % 4, 0
    for kept in range(4):
        (actions, seats, heard), (others, _, heard_too) = jax.device_get(
            [play(kept, jax.random.key(n)) for n in (1, 2)]
        )
        for one, two, place in zip(actions, others, (seats[:, kept] - openers) % 4, strict=True):
            if (one[:place] == two[:place]).all() and (one[:place] < rules.num_bids).all():
                assert one[place] == two[place]
            changed += (one != two).any()
    # Where the round went alike to its end, the spy heard the same.
    alike = (actions == others).all(1) & (actions >= rules.num_bids).any(1)
    assert changed > 100 and alike.any() and (heard[alike] == heard_too[alike]).all()


@pytest.mark.slow
def test_a_game_depends_on_its_key_and_number_alone():
    agents = ["ni:principles=reader", "ni:principles=reader"]
    whole = ni.play_games(HEADS_UP, agents, KEY, np.arange(20), history=64)
    some = ni.play_games(HEADS_UP, agents, KEY, [17, -1, 3, *[-1] * 17], history=64)
    assert (some.actions[:3:2] == whole.actions[np.array([17, 3])]).all() and some.moves[1] == 0
    again, other = (
        ni.play_games(HEADS_UP, agents, jax.random.key(n), np.arange(20), 64) for n in (0, 1)
    )
    assert (again.actions == whole.actions).all() and (other.actions != whole.actions).any()


@pytest.mark.slow
def test_changing_a_number_changes_play_without_recompiling(compilations):
    def play(floor):
        agents = [f"ni:principles=reader:floor={floor}"] * 2
        return ni.play_games(HEADS_UP, agents, KEY, np.arange(20), history=64).actions

    first = np.asarray(play(0.02))
    compilations.clear()
    assert (np.asarray(play(1)) != first).any() and not compilations


@dataclasses.dataclass(frozen=True)
class Tally(ni.Agent):
    def start(self, rules):
        return jnp.zeros(3, jnp.int32)

    def start_round(self, rules, memory, observation):
        return memory.at[0].add(1)

    def observe(self, rules, memory, observation, action):
        return memory.at[1].add(1)

    def showdown(self, rules, memory, observation, hands):
        return memory.at[2].add((hands[observation.seat] == observation.hand).all())

    def act(self, rules, memory, observation, key):
        return jnp.where(observation.bid < 0, 5, rules.liar_action)


@pytest.mark.slow
def test_an_agent_hears_every_event_once():
    games = ni.play_games(HEADS_UP, [Tally(), "zi"], KEY, np.arange(10))
    heard = np.stack([games.state.round, games.moves, games.state.round], 1)
    assert (games.memories[0] == heard).all()


@pytest.mark.parametrize(
    "spec, message",
    [
        ("nii", "there is no agent"),
        ("zi:power=2", "takes none"),
        ("ni:rolouts=2", "no option 'rolouts'"),
        ("ni:rollouts=many", "must be a number"),
        ("ni:rollouts=1e9", "from 2 to"),
        ("ni:discount=0", "above 0"),
        ("ni:react=perhaps", "true or false"),
        ("ni:phi=square", "a function"),
        ("no_such_module.Agent", "cannot import"),
        ("math.pi", "not an ni.Agent"),
    ],
)
def test_a_bad_agent_is_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        ni.make_agent(spec)


def test_options_are_read_by_their_type():
    wanted = ni.NI(rollouts=1000, discount=0.5, react=False, phi=jnp.sqrt)
    assert ni.make_agent("NI: rollouts=1e3 :discount=.5:react=false:phi=jax.numpy.sqrt") == wanted


@pytest.mark.slow
def test_games_can_be_played_inside_jit_and_vmap():
    def moves(key):
        return ni.play_games(HEADS_UP, ["random"] * 2, key, np.arange(5)).moves

    wanted = moves(KEY).tolist()
    assert jax.jit(lambda: moves(KEY))().tolist() == wanted
    assert jax.vmap(moves)(KEY[None]).tolist() == [wanted]
