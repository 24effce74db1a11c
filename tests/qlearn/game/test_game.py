import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import qlearn
from qlearn.game import chains, engine
from qlearn.game.board import symmetries
from qlearn.game.notation import parse_lines
from qlearn.interop import openspiel
from tests.oracles import boxes as oracle

step = qlearn.step
BOARD = qlearn.Board(2, 3)


@settings(max_examples=6)
@given(st.builds(qlearn.Board, st.integers(1, 10), st.integers(1, 10)))
@example(qlearn.Board(2, 2))
@example(qlearn.Board(2, 6))  # Exactly one word of lines.
@example(qlearn.Board(10, 10))
def test_every_move_agrees_with_the_plain_rules_and_with_openspiel(board):
    for seed in range(max(200 // board.lines, 2)):
        state, theirs = qlearn.init(board), openspiel.load_game(board).new_initial_state()
        drawn, scores, player = set(), [0, 0], 0
        for line in np.random.default_rng(seed).permutation(board.lines).tolist():
            free = np.flatnonzero(state.legal_action_mask).tolist()
            assert free == oracle.free(board, drawn) == theirs.legal_actions()
            assert state.current_player == player == theirs.current_player()
            assert not state.terminated and not any(state.rewards.tolist())
            scores[player] += (won := oracle.gain(board, drawn, line))
            drawn, player = drawn | {line}, player if won else 1 - player
            state, theirs = step(board, state, line), theirs.child(line)
            assert state.scores.tolist() == scores
        assert state.terminated and not state.illegal and state.rewards.tolist() == theirs.returns()
        assert np.bincount(state.owner.ravel(), minlength=2).tolist() == scores


@pytest.mark.parametrize("action", [-1, 3, 17, 32 + 4, -(2**31)])
def test_an_illegal_action_forfeits_and_the_game_then_absorbs(action):
    before = step(BOARD, qlearn.init(BOARD), 3)
    ended = step(BOARD, before, action)
    assert ended.illegal and ended.terminated and ended.rewards.tolist() == [1, -1]
    later = step(BOARD, ended, 5)
    assert later.illegal and later.drawn == before.drawn and not later.rewards.any()


@pytest.mark.parametrize(
    "board", [qlearn.Board(1, 1), BOARD, qlearn.Board(6, 6), qlearn.Board(10, 10)]
)
def test_random_line_gives_each_free_line_an_equal_share(board):
    drawn = np.random.default_rng(0).permutation(board.lines)[: board.lines // 2]
    free = oracle.free(board, drawn)
    uniform = np.append((np.arange(len(free)) + 0.5) / len(free), 1 - 2**-24)
    words, bits = tuple(jnp.array(engine.pack_lines(board, drawn))), np.uint32(uniform * 2**32)
    picked = jax.vmap(lambda one: engine.random_line(board, words, one))(bits)
    assert picked.tolist() == [*free, free[-1]]


@pytest.mark.parametrize("board, count", [(BOARD, 4), (qlearn.Board(3, 3), 8)])
def test_symmetries_take_boxes_to_boxes(board, count):
    boxes = set(oracle.boxes(board.rows, board.columns))
    assert len({tuple(view) for view in symmetries(board)}) == count
    for view in symmetries(board):
        assert {frozenset(view[list(box)].tolist()) for box in boxes} == boxes


def test_chains_agree_with_a_plain_walk():
    board, random, loops = qlearn.Board(4, 5), np.random.default_rng(0), 0
    trace, boxes = jax.jit(chains.find_chains, static_argnums=0), oracle.boxes(4, 5)
    for _ in range(100):
        free = set(range(board.lines))
        for line in random.permutation(board.lines).tolist():  # Safe lines first make long chains.
            if all(len(box & free) > 2 for box in boxes if line in box) or random.random() < 0.05:
                free.remove(line)
        found = jax.device_get(trace(board, np.isin(range(board.lines), list(free))))
        for line in free:
            lines, passed = {line}, set()
            while more := {b for b in boxes if len(b & free) == 2 and b & lines} - passed:
                passed |= more
                lines |= set().union(*more) & free
            ends = [len(b & free) for b in boxes if b not in passed for _ in b & lines]
            loop = len(lines) == len(passed)
            wanted = [chains.LOOP] * 2 if loop else sorted([*ends, 0, 0], reverse=True)[:2]
            assert found.length[line] == len(passed) and sorted(found.end[line])[::-1] == wanted
            loops += loop
    assert loops


def test_lines_as_people_type_them():
    forms = {
        1: "1|h 0 0|a3-b3|B3 A3|one|line 1|#1| 1. ",
        7: "h,2,0|a1-b1|a1b1|P1(h,2,0)|a1 – b1|Seven!",
        16: "v 1 2|V,1,2|c1-c2|c2 to c1|vertical 1 2|sixteen",
    }
    for line, texts in forms.items():
        assert {qlearn.parse_line(text, BOARD) for text in texts.split("|")} == {line}
    for text in ("1,7,16", "1 7 16", "[1, 7, 16]", "h,0,0, a1-b1; v 1 2"):
        assert parse_lines(text, BOARD) == [1, 7, 16]


@pytest.mark.parametrize(
    "text, message",
    [
        ("18", "1 to 17"),
        ("0 1", "horizontal or vertical"),
        ("h 3 0", "off the board"),
        ("a1-b2", "not neighbours"),
        ("e1-d1", "no dot e1"),
        ("-1", "cannot read"),
    ],
)
def test_a_bad_line_says_why(text, message):
    with pytest.raises(ValueError, match=message):
        qlearn.parse_line(text, BOARD)


def test_boards_as_people_type_them():
    assert {qlearn.parse_board(text) for text in ("2x2", "2X2", "2×2", "2", " 2 by 2")} == {
        qlearn.Board()
    }
    for text in ("0x2", "11", "2x", "2x2x2"):
        with pytest.raises(ValueError, match="board"):
            qlearn.parse_board(text)


@given(st.text() | st.text("hvab0123 ,-²٣"))
def test_any_text_gives_a_line_or_a_clear_error(text):
    try:
        assert 1 <= qlearn.parse_line(text, BOARD) <= 17
    except ValueError as error:
        assert any(word in str(error) for word in ("line", "dot", "board", "horizontal"))
