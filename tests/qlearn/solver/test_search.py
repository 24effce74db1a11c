import numpy as np
import pytest

import qlearn
from qlearn.game.board import grids
from qlearn.network.expert import NODE_BUDGET
from qlearn.solver.endgame import best_line

SEARCH = {"memory": 1e-4}  # No table of over 16 lines fits.
BERLEKAMP = [1, 2, 32, 38, 37, 43, 49, 55, 16, 17, 26, 27, 28, 29, 22, 23, 52, 46, 24, 25, 60, 20]
BERLEKAMP += [14, 15, 13, 12, 8, 4, 35, 10]


def shuffled(board, random):
    return (random.permutation(board.lines) + 1).tolist()


@pytest.mark.parametrize(
    "board, start", [("3x3", 0), ("2x4", 0), ("1x6", 0), ("4x4", 19), ("7x9", 122)]
)
@pytest.mark.slow
def test_the_two_solvers_agree(board, start):
    board, random = qlearn.parse_board(board), np.random.default_rng(0)
    order = np.array(shuffled(board, random))
    drawn, free = order[:start].tolist(), order[start:]
    table, search = qlearn.solve(board, drawn), qlearn.solve(board, drawn, **SEARCH)
    assert table.margins.size and not search.margins.size
    for _ in range(600):
        lines = drawn + random.permutation(free)[: random.integers(3, len(free) + 1)].tolist()
        assert search.value(lines) == table.value(lines)
    assert search.move_values(lines[: start + 5]) == table.move_values(lines[: start + 5])


@pytest.mark.parametrize(
    "board, empty, border, corner",
    [
        ("2x2", 2, -4, 2),
        ("2x3", -2, 6, 4),
        ("3x3", -3, 7, -1),
        ("3x4", None, 4, 4),
        ("4x4", None, 0, None),
    ],
)
def test_the_search_gives_the_reference_values(board, empty, border, corner):
    board = qlearn.parse_board(board)
    across, down = (grid + 1 for grid in grids(board))
    two_sides = [*across[-1], *down[:, 0]]
    starts = [(empty, []), (border, [*two_sides, *across[0], *down[:, -1]]), (corner, two_sides)]
    for margin, lines in starts:
        if margin is not None:
            memory = 2 ** (board.lines - len(lines) - 1) / 1e9  # Half of what a table needs.
            assert qlearn.solve(board, lines, memory=memory).value(lines) == margin


def test_berlekamps_problem():
    values = qlearn.solve("5x5", BERLEKAMP).move_values(BERLEKAMP)
    assert {line: value for line, value in values.items() if value > 0} == {3: 11, 41: 9, 42: 9}


def test_at_the_time_limit_there_are_bounds_and_no_value():
    solution = qlearn.solve("6x6", seconds=0.3, memory=0.1)
    low, high = solution.bounds()
    assert -36 <= low < high <= 36
    with pytest.raises(ValueError, match="ran out of time"):
        solution.value()


def test_the_endgame_is_played_for_the_best_margin_and_in_the_order_liked():
    board, random = qlearn.Board(3, 3), np.random.default_rng(1)
    table = qlearn.solve(board)
    for _ in range(150):
        lines = shuffled(board, random)
        drawn, liked = lines[: (count := random.integers(4, 24))], lines[count:]
        values, lead = table.move_values(drawn), int(random.integers(-3, 4))
        assert best_line(board, liked, lead, 10**7) == max(liked, key=values.get)
        assert best_line(board, liked, lead, 0) == liked[0]


def test_perfect_refuses_a_large_board_and_names_the_alternative():
    with pytest.raises(ValueError, match=r"4x4 has 40; use expert"):
        qlearn.make_player("perfect", "4x4")


@pytest.mark.slow
def test_the_expert_goes_on_checking_after_many_of_its_lines_have_lost():
    board, lines = qlearn.Board(5, 5), [43, 39, 55, 53, 14, 19, 18, 41, 17, 51, 58, 5, 45, 57, 3]
    lines += [20, 42, 21]
    liked = [
        29,
        4,
        37,
        2,
        49,
        48,
        59,
        30,
        60,
        36,
        1,
        31,
        27,
        6,
        32,
        56,
        26,
        8,
        38,
    ]  # by its network
    liked += sorted(set(range(1, 61)) - {*lines, *liked})
    lines.append(best_line(board, liked, 0, NODE_BUDGET))
    assert qlearn.solve(board, lines).value(lines) < 0  # for the other player
