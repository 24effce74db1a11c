import functools

import numpy as np
import pytest

import qlearn
from qlearn.play import stages
from qlearn.solver import judge, solution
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


def test_the_cache_is_used_mended_and_optional(tmp_path, monkeypatch):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path))
    monkeypatch.setattr(solution, "CACHE_FROM_LINES", 1)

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


@pytest.mark.parametrize("noise, sees_score", [(0, False), (0.02, False), (1, False), (0.1, True)])
def test_the_judge_agrees_with_plain_recursion(noise, sees_score):
    board, random = qlearn.Board(), np.random.default_rng(0)
    positions = oracle.positions(board)[:-1]

    @functools.cache
    def policy(drawn, lead):
        free = oracle.free(board, drawn)
        if random.random() < noise * (not sees_score or lead != 0):
            return int(random.choice(free))
        return max(free, key=functools.partial(oracle.move_value, board, drawn))

    @functools.cache
    def worst(drawn, own_turn, lead):
        def after(line):
            won = oracle.gain(board, drawn, line)
            return worst(drawn | {line}, own_turn == bool(won), lead + (won if own_turn else -won))

        if not (lines := oracle.free(board, drawn)):
            return lead
        return min(map(after, [policy(drawn, lead * sees_score)] if own_turn else lines))

    def ask(masks, leads, seat):
        pairs = zip(masks, leads.tolist(), strict=True)
        return np.array([policy(positions[mask], lead) for mask, lead in pairs], np.int32)

    wanted = worst(frozenset(), True, 0), worst(frozenset(), False, 0)
    assert judge.worst_case_margins(board, ask, sees_score) == wanted
    assert (wanted == (2, -2)) == (noise == 0)
    optimal = [
        oracle.move_value(board, d, policy(d, 0)) == oracle.value(board, d) for d in positions
    ]
    assert judge.optimal_move_rate(qlearn.solve(board), ask) == pytest.approx(np.mean(optimal))


@pytest.mark.slow
def test_the_stages_agree_with_plain_recursion():
    board, seen = qlearn.Board(), []

    def lowest(turn):
        seen.append(turn)
        return turn.legal[0]

    found = stages.judge_by_stage(qlearn.PythonPlayer(board, lowest), 20)
    assert [stage.free_lines for stage in found] == [4, 8, 12]
    for stage in found:
        margins = [
            (
                lead + oracle.value(board, drawn),
                lead + oracle.move_value(board, drawn, turn.legal[0] - 1),
            )
            for turn in seen
            for drawn, lead in [
                (frozenset(n - 1 for n in turn.drawn), turn.scores[0] - turn.scores[1])
            ]
            if len(turn.legal) == stage.free_lines
        ]
        best, kept = np.transpose(margins)
        assert stage[1:] == (len(margins), sum(best == kept), sum(best > 0), sum(kept > 0))
    assert found[0].kept_margin < found[0].positions and found[-1].positions == 1


def test_a_board_may_be_text():
    assert qlearn.solve("2x2").value() == 2 and qlearn.make_player(
        "chains", "2x3"
    ).board == qlearn.Board(2, 3)
