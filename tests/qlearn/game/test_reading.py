import contextlib

import numpy as np
import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlearn
from experiments.boxes import screen
from qlearn.game.position import Position
from qlearn.game.reading import read_position

BOARD = qlearn.Board()
DABBLE = "3,3\n(1, 0) - (1, 1)\n(1, 1) - (2, 1)"
SQUARE = "+-+ + +\n|\n+ + + +\n|\n+ + + +\n|\n+ + + +"
FORMS = [
    *("1 8", "1,8", "1\n8", "[1, 8]", "1. 1 2. 8", "1) 1\n2) 8", "1\t1\n2\t8", "# mine\n1; 8"),
    *("a3-b3 b3-b2", "a3–b3, b3–b2", "1. A3-B3\n2. B3-B2", "1 a3b3\n2 b3b2", "1 b3-b2"),
    *("h 0 0 v 0 1", "P1(h,0,0) P2(v,0,1)", "100000010000"),
    *("b5 c4", "b5c4", "B5, C4", "1.b5 2.c4 3.resign", "1 b5\n2 c4", "b5\nc4", "ｂ５，ｃ４"),
    DABBLE,
    "2,2\n(0, 0) - (1, 0)\n(1,0)-(1,1)\n# saved",
    "+-+ +\n  |\n+ + +\n\n+ + +",
    "Mine:\n  +---+   +\n      |\n      |\n  +   +   +\n  +   +   +",
    "o--o  o\n   |\no  o  o\n\no  o  o",
    "._. .\n  |\n. . .\n\n. . .",
    "+---+ . +\n. . | . .\n+ . + . +\n. . . . .\n+ . + . +",
    "+-+ +  # the first\n  |    # and the second\n+ + +\n\n+ + +  # my last move",
    "1 # the top\n8 # (1, 0) - (1, 1)",
    "2 2\n0 0 t\n0 1 L",
    '{"game": [{"piece": "b(a3,h)"}, {"piece": "r(b2, v)", "annotation": ""}]}',
]


@pytest.mark.parametrize("text", FORMS)
def test_every_form_gives_the_same_position(text):
    for saved in (text, f"\n\n{text}\n \n".replace("\n", " \r\n")):
        assert read_position(saved, BOARD) == Position(BOARD, (1, 8))


@pytest.mark.parametrize(
    "text, board, cause",
    [
        (DABBLE, None, "Dabble on 2x2 and as KSquares on 3x3; say which with --board"),
        (DABBLE, "4x4", "the position's board is 2x2, not 4x4"),
        ("2,2\n(0, 0) - (1, 1)", None, "is not a line of"),
        ("0000001", None, "fit 1x2 and 2x1"),
        ("0000001", "2x2", "7 bits, one for each line, but 2x2 has 12"),
        ("1 7\n2 8", "2x2", "full stop after each move number"),
        ("b1a2c3", "2x2", "c3 is not a line: on Little Golem's grid it is a dot"),
        ("b1 a2 b2", "2x2", "b2 is not a line: on Little Golem's grid it is a box"),
        ("b1a2k2", None, "k2 is off a 2x2 board"),
        ("a1-b1, c2", "2x2", "cannot mix"),
        ("b1-a2", "2x2", "not neighbours"),
        ("1 8 1", "2x2", "line 1 is already drawn"),
        ("+-+ +\n |\n+ + +", None, "line 2 of the file has a | or # that is not under a dot"),
        ("+-+ +  A: 0\n\n+ + +\n\n+ + +", None, "line 1 of the file has 'A: 0' beside the drawing"),
        ("+-+ +\n|      me\n+ + +", None, "line 2 of the file has 'me' beside the drawing"),
        ("+-+ +\n|A\n+ + +", None, "line 2 of the file has 'A' in a box that is not complete"),
        (
            "+-+ +\n\n+ + +\nB to move",
            None,
            "line 4 of the file has 'B to move' outside the drawing",
        ),
        (
            "\n\n".join([SQUARE, SQUARE]),
            None,
            "a second drawing seems to start at or before line 9",
        ),
        ("+-+ +\n|\n+ + +\n\n\n+-+ +\n|\n+ + +", None, "a second drawing"),
        ("0 6 11", None, "not 0; if your lines count from 0, add --first_line=0"),
        ("1\n\nbanana", None, "on line 3 of the file, cannot read 'banana'"),
        ("2 2\n0 0 t\n2 0 l", None, "on line 3 of the file, a 2x2 board has no box in row 2"),
        ('{"game": ["r(a6,h)", "r(a5,v)"]}', None, "move 2, r(a5,v): it is the turn of b"),
        ('{"game": ["r(f6,h)"]}', None, "there is no dot g6"),
        ("+-+ +\n\n+  + +", None, "dots on line 3"),
        ("+-+ +\nI\n+ + +", None, "line 2 of the file has something under a dot"),
        ("+-+ +\n\n+x+ +\n\n+ + +", None, "line 3"),
    ],
)
def test_a_fault_is_named(text, board, cause):
    with pytest.raises(ValueError) as error:
        read_position(text, board and qlearn.parse_board(board))
    assert cause in str(error.value)


@pytest.mark.parametrize("board", [qlearn.Board(2, 3), qlearn.Board(5, 5), qlearn.Board(10, 10)])
def test_little_golem_names_each_line_by_the_point_halfway_between_its_dots(board):
    def name(x, y):
        return f"{chr(ord('a') + x)}{y + 1}"

    dots = [(x, y) for x in range(board.columns + 1) for y in range(board.rows + 1)]
    pairs = [((x, y), end) for x, y in dots for end in ((x + 1, y), (x, y + 1)) if end in dots]
    lines = [qlearn.parse_line(f"{name(*one)}-{name(*other)}", board) for one, other in pairs]
    middles = [name(x + u, y + v) for (x, y), (u, v) in pairs]
    assert middles[:2] == ["b1", "a2"] and len(set(lines)) == board.lines
    assert [qlearn.parse_line(one, board) for one in middles] == lines
    for gap in ("", " ", "\n"):
        assert read_position(gap.join(middles), board).lines == tuple(lines)


def test_the_forms_that_bring_their_own_board_or_numbers():
    record = (
        '{"R":"one","B":"two","game":[{"piece":"r(a6,h)"},{"piece":"b(a5,v)"},{"piece":"r(c1,h)"}]}'
    )
    assert read_position(record) == Position(qlearn.Board(5, 5), (1, 31, 28))
    assert read_position("2 2\n0 0 t\n0 0 l\n1 1 r") == Position(BOARD, (1, 7, 12))
    assert read_position("2 3\n1 2 b") == Position(qlearn.Board(2, 3), (9,))
    assert read_position("0 6 11", first_line=0) == Position(BOARD, (1, 7, 12))
    assert read_position("\n. . . . .\n".join(["+ . + . +"] * 3)) == Position(BOARD)
    assert read_position(f"{SQUARE}  # my last move").board == qlearn.Board(3, 3)
    tall = qlearn.Board(7, 3)
    assert read_position("\n\n".join([SQUARE, SQUARE]), tall).board == tall


@pytest.mark.parametrize(
    "marks, owners",
    [("YMM", (0, 1, 1)), ("CZZ", (1, 0, 0)), ("MJJ", (1, 0, 0)), ("CBB", (1, 0, 0))],
)
def test_usual_marks_keep_their_seats(marks, owners):
    assert read_position(f"+-+-+-+\n|{'|'.join(marks)}|\n+-+-+-+").owners == owners


STRAYS = "# my last move", "A: 0", "to be continued...", "Ann 2, Bob 1", "# 3 + 4 + 5", "oops", "?"


@settings(max_examples=1000)
@given(st.sampled_from(FORMS), st.sampled_from(STRAYS), st.integers(0, 9), st.integers(-1, 4))
def test_a_stray_line_or_note_changes_nothing_or_is_refused(text, stray, place, spaces):
    rows = text.split("\n")
    if spaces < 0:
        rows.insert(place % (len(rows) + 1), stray)
    else:
        rows[place % len(rows)] += " " * (spaces + 1) + stray
    board = BOARD if text == DABBLE or text.startswith(("{", "2,2")) else None
    with contextlib.suppress(qlearn.InputError):
        assert read_position("\n".join(rows), board) == Position(BOARD, (1, 8))


def test_dbl_files_give_the_width_first():
    board = qlearn.Board(2, 3)
    dabble, ksquares = (
        "4,3\n(3, 2) - (4, 2)\n(3, 3) - (3, 2)",
        "3,2\n(3, 1) - (3, 2)\n(3, 2) - (2, 2)",
    )
    assert (
        read_position(dabble, board) == read_position(ksquares, board) == Position(board, (17, 9))
    )


@pytest.mark.parametrize("board", [qlearn.Board(2, 3), qlearn.Board(10, 10)])
def test_what_we_and_openspiel_print_is_read_back(board):
    lines = (np.random.default_rng(0).permutation(board.lines)[: board.lines * 4 // 5] + 1).tolist()
    state = Position(board, tuple(lines)).state()
    rules = {"num_rows": board.rows, "num_cols": board.columns}
    theirs = pyspiel.load_game("dots_and_boxes", rules).new_initial_state()
    for line in lines:
        theirs.apply_action(line - 1)
    values = {line: line % 7 - 3.5 for line in range(1, board.lines + 1)}
    ours = [
        screen.picture(board, state, "YC").plain,
        screen.picture(board, state, values=values).plain,
    ]
    for text in (*ours, str(theirs)):
        found = read_position(text).state()
        assert state.scores.any() and (found.scores == state.scores).all()
        assert (found.owner == state.owner).all() and (found.drawn == state.drawn).all()
    bits = read_position(theirs.dbn_string(), board).state()
    assert (bits.drawn == state.drawn).all() and not bits.scores.any()
