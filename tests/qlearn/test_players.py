import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn import game, saved
from qlearn.network import learner, search
from qlearn.network.model import QNetwork
from qlearn.network.player import NetworkPlayer
from qlearn.table.player import TablePlayer
from tests.oracles import boxes as oracle

KEY, BOARD = jax.random.key(0), qlearn.Board()


def turns(name, board, games=40):
    """Yields the lines drawn and the player's move, in games against a random player."""
    players = qlearn.make_player(name, board), qlearn.make_player("random", board)
    ends, actions = qlearn.play_games(*players, KEY, np.arange(games))
    assert not ends.illegal.any()
    for number, lines in enumerate(actions.tolist()):
        player = 0
        for ply, line in enumerate(lines):
            if player == number % 2:
                yield frozenset(lines[:ply]), line
            player ^= not oracle.gain(board, lines[:ply], line)


def test_greedy_takes_boxes_and_avoids_third_sides():
    def rank(drawn, line):
        gives = any(line in box and len(box & drawn) == 2 for box in oracle.boxes(3, 3))
        return 2 if oracle.gain(qlearn.Board(3, 3), drawn, line) else not gives

    for drawn, line in turns("greedy", qlearn.Board(3, 3)):
        assert rank(drawn, line) == max(rank(drawn, n) for n in range(24) if n not in drawn)


def test_perfect_is_optimal_and_varied():
    moves = list(turns("perfect", BOARD))
    assert all(
        oracle.move_value(BOARD, drawn, line) == oracle.value(BOARD, drawn) for drawn, line in moves
    )
    assert len({line for drawn, line in moves if not drawn}) > 4


def test_chains_opens_the_shortest_chain_and_declines_to_keep_control():
    player, rows = qlearn.make_player("chains", qlearn.Board(2, 4)), list(range(1, 13))
    assert player.choose([*rows, 13]) == 14  # Two chains of four, and the top one is open.
    assert player.choose([*rows, 13, 14, 15]) == 17  # It leaves the last two,
    assert (
        player.choose([*rows, 18, 19, 20, 21, 22, 13, 14, 15]) == 16
    )  # but not of the last chain.
    # On 2x3, a chain of four bends round the left, and one of two runs down the right.
    player = qlearn.make_player("chains", qlearn.Board(2, 3))
    assert {player.choose([1, 5, 7, 10, 14, 12, 16, 13, 17], seed) for seed in range(5)} == {6}


def test_games_do_not_depend_on_the_batch_and_openings_vary_them():
    player = TablePlayer(BOARD, jnp.zeros((4096, 12)))
    _, same = qlearn.play_games(player, player, KEY, np.arange(40))
    _, varied = qlearn.play_games(player, player, KEY, np.arange(40), opening=2)
    assert len(np.unique(same, axis=0)) == 1 and len(np.unique(varied, axis=0)) > 25
    assert (
        qlearn.play_games(player, player, KEY, np.array([35]), opening=2)[1] == varied[35]
    ).all()


def network():
    return QNetwork(BOARD, 16, 2, KEY)


def test_network_targets_are_turn_aware():
    net = network()
    targets, values = jax.jit(learner.targets), jax.jit(lambda free: net(free))
    for drawn in oracle.positions(BOARD)[30::97] + oracle.positions(BOARD)[-2:-1]:
        found = targets(net, ~np.isin(range(12), list(drawn)), jnp.arange(12), 0.9)
        for line in oracle.free(BOARD, drawn):
            free, won = oracle.free(BOARD, drawn | {line}), oracle.gain(BOARD, drawn, line)
            best = max(np.asarray(values(np.isin(range(12), free)))[free], default=0)
            assert found[line] == pytest.approx(won + 0.9 * (best if won else -best), abs=1e-5)


def test_the_search_discount_is_plus_one_to_move_again_minus_one_not_to_and_zero_at_the_end():
    def expand(drawn, line):
        output, _ = search.expand(
            BOARD, lambda _: jnp.ones(12), game.pack(BOARD, drawn), jnp.int32(line)
        )
        assert np.flatnonzero(output.prior_logits > -1e6).tolist() == oracle.free(
            BOARD, [*drawn, line]
        )
        return output.reward, output.discount

    assert expand([0, 2], 6) == (0, -1)
    assert expand([0, 2, 6], 7) == (1, 1)
    assert expand([n for n in range(12) if n != 7], 7) == (2, 0)


def test_search_alone_finds_the_best_move_in_endgames():
    positions = [drawn for drawn in oracle.positions(BOARD) if len(drawn) == 8][::25]
    packed = np.stack([game.pack(BOARD, list(drawn)) for drawn in positions])
    lines = jax.jit(jax.vmap(lambda d: search.search(BOARD, lambda _: jnp.zeros(12), d, 200)))(
        packed
    )
    for drawn, line in zip(positions, lines.tolist(), strict=True):
        assert oracle.move_value(BOARD, drawn, line) == oracle.value(BOARD, drawn)


def test_players_round_trip_through_their_file(tmp_path):
    table = TablePlayer(BOARD, jax.random.normal(KEY, (4096, 12)))
    for player in (table, NetworkPlayer(BOARD, network())):
        saved.save_player(tmp_path / "player.npz", player)
        loaded = qlearn.load_player(tmp_path, 0)
        values = loaded.move_values([1, 7, 12])
        assert values == player.move_values([1, 7, 12])
        assert loaded.choose([1, 7, 12]) == max(values, key=values.get)
    assert qlearn.load_player(tmp_path).simulations == 200


@pytest.mark.parametrize(
    "lines, message",
    [([1, 1], "already drawn"), ([0], "1 to 12"), ([1.5], "1 to 12"), (range(1, 13), "over")],
)
def test_choose_refuses_a_bad_history(lines, message):
    with pytest.raises(ValueError, match=message):
        qlearn.make_player("random").choose(lines)


def test_a_damaged_player_gets_one_clear_message(tmp_path):
    path = tmp_path / "player.npz"
    saved.save_player(path, TablePlayer(BOARD, jnp.ones((4096, 12))))
    good, arrays = path.read_bytes(), dict(np.load(path))

    def header(**change):
        text = json.dumps(json.loads(arrays["header"].tobytes()) | change)
        return {"header": np.frombuffer(text.encode(), np.uint8)}

    for message, change in {
        "format version 2": header(version=2),
        "something else": header(format="other"),
        "would need": header(board="5x5"),
        "does not fit": {"q": np.array([print], object)},
        "not finite": {"q": arrays["q"] * np.inf},
    }.items():
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=message):
            qlearn.load_player(tmp_path)
    for data in (b"", b"text", good[:5000], good[:5000] + b"\1" + good[5001:]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"player\.npz is damaged"):
            qlearn.load_player(tmp_path)
