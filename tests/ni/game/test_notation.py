import pytest
from hypothesis import given
from hypothesis import strategies as st

import ni
from ni.game import notation

RULES = ni.Rules.preset(players=6)

FORMS = {
    "3x4": "3x4|3×4|3 4|3-4|3,4|3 4s|3 4's|three fours|three 4s|3 fours|bid 3 4|  3 X 4 |3 4’s"
    "|Three Fours!|3–4|3, 4.|'3x4'|I bid three fours|3*4|raise to 3 4|３x４",
    "2x1": "2 aces|two ones",
    "1x6": "one six|a six|1 sixes",
    "6x6": "six sixes|six x 6|six6",
    "21x2": "twenty-one twos|21 deuces",
    "20x1": "twenty ones|twenty one",
    "liar": "liar|lie|call|bluff|challenge|dudo|LIAR!|call liar|¡dudo!",
    "spot-on": "spot-on|spot on|exact|calza|Spot On.|call spot-on|spoton",
}


@pytest.mark.parametrize("move", FORMS)
def test_what_people_type(move):
    for text in FORMS[move].split("|"):
        assert str(ni.parse_move(text, RULES)) == move, text


@pytest.mark.parametrize(
    "text, message",
    [
        ("34", "ambiguous"),
        ("4x7", "faces are 1 to 6"),
        ("31x2", "1 to 30 dice"),
        ("0x2", "1 to 30 dice"),
        *((text, "cannot read") for text in ("", "-3x4", "3.4", "3 4 5", "x", "9" * 5000 + "x2")),
    ],
)
def test_an_unreadable_move_says_why(text, message):
    with pytest.raises(ValueError, match=message):
        ni.parse_move(text, RULES)


def test_rules_without_an_exact_call_refuse_it():
    with pytest.raises(ValueError, match="no exact call"):
        ni.parse_move("calza", ni.Rules.preset("common"))


@pytest.mark.parametrize(
    "hand",
    [
        "13356",
        "1 3 3 5 6",
        "1,3,3,5,6",
        "[1, 3, 3, 5, 6]",
        "⚀⚂⚂⚄⚅",
        "6 five 3 3 ace",
        (6, 5, 3, 3, 1),
    ],
)
def test_hands(hand):
    assert notation.parse_hand(hand, RULES) == (1, 3, 3, 5, 6)


@pytest.mark.parametrize(
    "text", ["3x4,4x4", "3x4 4x4", "3,4; 4,4", "three fours, 4 4's,", "[3x4, 4x4]", "3,4,4,4"]
)
def test_lists_of_bids(text):
    assert notation.parse_moves(text, RULES) == ["3x4", "4x4"]


def test_every_action_survives_the_round_trip():
    actions = list(range(RULES.num_actions))
    assert [ni.to_action(ni.to_move(action, RULES), RULES) for action in actions] == actions


pieces = [
    "3",
    "4",
    "x",
    " ",
    "-",
    ",",
    "s",
    "'",
    "six",
    "twenty",
    "bid",
    "call",
    "²",
    "٣",
    "⚂",
    ".",
]


@given(st.text() | st.lists(st.sampled_from(pieces)).map("".join))
@pytest.mark.slow
def test_any_text_gives_a_move_or_a_clear_error(text):
    for parse in (ni.parse_move, notation.parse_moves, notation.parse_hand):
        try:
            found = parse(text, RULES)
        except ValueError as error:
            assert any(word in str(error) for word in ("read", "faces", "dice", "ambiguous"))
        else:
            assert (
                parse(found if parse is not notation.parse_moves else ",".join(found), RULES)
                == found
            )


@pytest.mark.parametrize(
    "text",
    [
        *(
            "3个4，4个4",
            "3个4、4个4",
            "3个4 4个4",
            "三个四；四个四。",
            "3个4点，4個4點",
            "３ｘ４，４ｘ４",
        ),
        *("3，4；4，4", "【3个4、 4 个 4】", "3个4。4个4", "3x4, 4x4;"),
    ],
)
def test_lists_of_bids_from_a_chinese_keyboard(text):
    assert notation.parse_moves(text, RULES) == ["3x4", "4x4"]


def test_moves_hands_and_counts_in_chinese():
    moves = [ni.parse_move(text, RULES) for text in ("3个6点", "三個六點", "我开！")]
    assert moves == ["3x6", "3x6", "liar"]
    assert notation.parse_hand("1、3、3，5点，6点", RULES) == (1, 3, 3, 5, 6)
    counts = [
        notation.parse_count(text, ni.Move("3x4")) for text in ("5个", "五个4点", "5个3", "5 4")
    ]
    assert counts == [5, 5, None, None]


@pytest.mark.parametrize("text", ["3个6斋", "3个6飞", "三個六 齋", "3個6點飛", "3x6 zhai", "劈"])
def test_a_move_under_a_rule_that_we_lack_is_refused_as_that(text):
    for read, typed in ((ni.parse_move, text), (notation.parse_moves, f"2个3、{text}")):
        with pytest.raises(ValueError, match="no such rule"):
            read(typed, RULES)
