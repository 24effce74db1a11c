import functools

import numpy as np
import pytest

import qlearn
from qlearn.exact import judge, solver
from tests.oracles import boxes as oracle


@pytest.mark.parametrize(
    "board, margin",
    {"1x1": -1, "1x2": 0, "1x3": -1, "2x2": 2, "2x3": -2, "3x2": -2, "3x3": -3}.items(),
)
def test_published_margins(board, margin):
    assert qlearn.solve(qlearn.parse_board(board)).value() == margin


def test_published_openings():
    assert set(qlearn.solve(qlearn.Board(3, 3)).move_values().values()) == {-3}
    inner = {3, 4, 8, 11}
    assert qlearn.solve(qlearn.Board()).move_values() == {
        n: 2 * (n not in inner) for n in range(1, 13)
    }


def test_every_position_agrees_with_plain_recursion():
    board = qlearn.Board()
    wanted = [oracle.value(board, drawn) for drawn in oracle.positions(board)]
    assert qlearn.solve(board).margins.tolist() == wanted


@pytest.mark.parametrize(
    "board, free", [("5x5", 11), ("10x10", 9), ("3x4", 12), ("2x2", 1), ("2x2", 0)]
)
def test_endgames_agree_with_plain_recursion(board, free):
    board = qlearn.parse_board(board)
    drawn = frozenset(np.random.default_rng(0).permutation(board.lines)[free:].tolist())
    lines = [line + 1 for line in drawn]
    wanted = {line + 1: oracle.move_value(board, drawn, line) for line in oracle.free(board, drawn)}
    assert qlearn.solve(board, lines).move_values(lines) == wanted


def test_a_board_too_large_is_refused_with_the_alternative():
    with pytest.raises(ValueError, match=r"40 free lines.*network"):
        qlearn.solve(qlearn.Board(4, 4))


def test_the_cache_is_used_mended_and_optional(tmp_path, monkeypatch):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path))
    monkeypatch.setattr(solver, "CACHE_FROM_LINES", 1)

    def solved_afresh():
        work = []
        assert qlearn.solve(qlearn.Board(), advance=work.append).value() == 2
        return bool(work)

    assert solved_afresh() and not solved_afresh()
    (path,) = tmp_path.iterdir()
    data = bytearray(path.read_bytes())
    data[2000] ^= 1
    path.write_bytes(data)
    assert solved_afresh() and not solved_afresh()
    monkeypatch.setenv("BLUFFBOX_CACHE", str(path / "not a folder"))
    assert solved_afresh() and solved_afresh()


@pytest.mark.parametrize("noise", [0, 0.02, 1])
def test_the_judge_agrees_with_plain_recursion(noise):
    board, random = qlearn.Board(), np.random.default_rng(0)
    positions = oracle.positions(board)[:-1]
    policy = {
        drawn: int(random.choice(free))
        if random.random() < noise
        else max(free, key=functools.partial(oracle.move_value, board, drawn))
        for drawn in positions
        for free in [oracle.free(board, drawn)]
    }

    @functools.cache
    def worst(drawn, own_turn):
        def after(line):
            won = oracle.gain(board, drawn, line)
            return (won if own_turn else -won) + worst(drawn | {line}, own_turn == bool(won))

        lines = oracle.free(board, drawn)
        return min(map(after, [policy[drawn]] if own_turn else lines)) if lines else 0

    ask = np.array(list(policy.values()), np.int32).__getitem__
    assert judge.worst_case_margins(board, ask) == (
        worst(frozenset(), True),
        worst(frozenset(), False),
    )
    optimal = [oracle.move_value(board, d, policy[d]) == oracle.value(board, d) for d in positions]
    assert judge.optimal_move_rate(qlearn.solve(board), ask) == pytest.approx(np.mean(optimal))


def test_a_board_may_be_text():
    assert qlearn.solve("2x2").value() == 2 and qlearn.make_player(
        "chains", "2x3"
    ).board == qlearn.Board(2, 3)
