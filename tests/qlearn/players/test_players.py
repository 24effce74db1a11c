import jax
import numpy as np
import pytest

import qlearn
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


@pytest.mark.parametrize(
    "lines, message",
    [([1, 1], "already drawn"), ([0], "1 to 12"), ([1.5], "1 to 12"), (range(1, 13), "over")],
)
def test_choose_refuses_a_bad_history(lines, message):
    with pytest.raises(ValueError, match=message):
        qlearn.make_player("random").choose(lines)


def test_jit_cannot_take_one_kind_of_player_for_another():
    players = [qlearn.make_player(name, "2x2") for name in ("random", "greedy", "chains")]
    first, *others = map(jax.tree.structure, players)
    assert all(first != other for other in others)
