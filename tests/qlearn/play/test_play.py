import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qlearn
from qlearn.network.perceptron import PerceptronNetwork
from qlearn.network.player import NetworkPlayer
from qlearn.table.player import TablePlayer

KEY, BOARD = jax.random.key(0), qlearn.Board()


@pytest.mark.slow
def test_games_do_not_depend_on_the_batch_and_openings_vary_them():
    player = TablePlayer(BOARD, jnp.zeros((4096, 12)))
    _, same = qlearn.play_games(player, player, KEY, np.arange(40))
    _, varied = qlearn.play_games(player, player, KEY, np.arange(40), opening=2)
    assert len(np.unique(same, axis=0)) == 1 and len(np.unique(varied, axis=0)) > 25
    assert (
        qlearn.play_games(player, player, KEY, np.array([35]), opening=2)[1] == varied[35]
    ).all()


def network():
    return PerceptronNetwork(BOARD, 16, 2, KEY)


@pytest.mark.slow
def test_players_round_trip_through_their_file(tmp_path):
    table = TablePlayer(BOARD, jax.random.normal(KEY, (4096, 12)))
    for player in (table, NetworkPlayer(BOARD, network())):
        player.save(tmp_path / "player.npz")
        loaded = qlearn.load_player(tmp_path, 0)
        values = loaded.move_values([1, 7, 12])
        assert values == player.move_values([1, 7, 12])
        assert loaded.choose([1, 7, 12]) == max(values, key=values.get)
    assert qlearn.load_player(tmp_path).simulations == 200


def test_a_damaged_player_gets_one_clear_message(tmp_path):
    path = tmp_path / "player.npz"
    TablePlayer(BOARD, jnp.ones((4096, 12))).save(path)
    good, arrays = path.read_bytes(), dict(np.load(path))

    def header(**change):
        text = json.dumps(json.loads(arrays["header"].tobytes()) | change)
        return {"header": np.frombuffer(text.encode(), np.uint8)}

    for message, change in {
        "format version 3": header(version=3),
        "names another kind of file": header(format="other"),
        "would need": header(board="5x5"),
        "has the wrong dtype or shape": {"q": np.array([print], object)},
        "not finite": {"q": arrays["q"] * np.inf},
    }.items():
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=message):
            qlearn.load_player(tmp_path)
    for data in (b"", b"text", good[:5000], good[:5000] + b"\1" + good[5001:]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"player\.npz is damaged"):
            qlearn.load_player(tmp_path)
