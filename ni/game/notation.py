"""Parses and formats moves and hands as people type them. Here faces count from 1."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from numbers import Integral

import numpy as np

from bluffbox_common.errors import InputError
from ni.game import engine
from ni.game.engine import NO_BID, Observation
from ni.game.ladder import ladder
from ni.game.rules import Rules

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in [*enumerate(_SMALL.split()), (1, "a"), (1, "an")]} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_FACE_NAMES = {"ace": 1, "paco": 1, "deuce": 2, "trey": 3}
_LIAR = ("liar", "lie", "lies", "call", "bluff", "challenge", "dudo", "doubt", "开", "開")
_EXACT = ("spoton", "exact", "exactly", "calza", "calzo", "jonti")
_GLYPHS = {ord("⚀") + face: f" {face + 1} " for face in range(6)}
_GLYPHS |= {ord(sign): " x " for sign in "个個"} | {ord(sign): " " for sign in "。、「」【】"}
_PIPS = "点", "點"  # The Chinese word for pips, which may follow a face.
# Words that Chinese tables add to a move, for rules that this game does not have.
_OTHER_RULES = {
    "斋|齋|摘|栽|zh?ai": "a bid for which ones are not wild",
    "飞|飛|fei": "a bid that makes ones wild again",
    "劈": "a call at double stakes",
}
_WHOLE_BID = r"[0-9]+[xX×*][0-9]+|\w+[个個]\w+"  # a complete bid, written without spaces
_CHINESE = {digit: n for n, digit in enumerate("一二三四五六七八九", 1)} | {
    "两": 2,
    "兩": 2,
    "幺": 1,
}


class Move(str):
    """A move as a string: a bid such as `3x4` (three fours), or the call `liar` or `spot-on`."""

    @functools.cached_property
    def quantity(self) -> int | None:
        """The number of dice that a bid claims, or None for a call."""
        return int(self.split("x")[0]) if self[0].isdigit() else None

    @functools.cached_property
    def face(self) -> int | None:
        """The face of a bid, counted from 1, or None for a call."""
        return int(self.split("x")[1]) if self[0].isdigit() else None


def parse_move(text: str, rules: Rules) -> Move:
    """Returns the `Move` for text such as `3x4`, `three fours`, `liar` or `spot on`.

    It raises an InputError if the text is not a move, or if `rules` never allow the move. It does
    not check that the move is legal in the current position.
    """
    words = _words(text)
    for pattern, meaning in _OTHER_RULES.items():
        if word := next((word for word in words if re.fullmatch(pattern, word)), None):
            raise InputError(f"{word} in {text!r} is {meaning}, and bluffbox has no such rule")
    if words[:1] in (["i"], ["我"]):
        words = words[1:]
    call = "".join(words[1:] if words[:1] == ["call"] and words[1:] else words)
    if call in _LIAR:
        return Move("liar")
    if call in _EXACT:
        if rules.exact == "none":
            raise InputError("these rules have no exact call; raise, or call liar")
        return Move("spot-on")
    if words[:1] in (["bid"], ["raise"], ["bet"]):
        words = words[2:] if words[1:2] == ["to"] else words[1:]
    if len(words) > 2 and words[-1] in ("s", *_PIPS):
        words.pop()
    if len(words) > 2 and words[-2] in ("x", "×", "*"):
        del words[-2]
    if len(words) == 3 and words[0] in _TENS.split() and words[1] in _SMALL.split()[1:10]:
        words[:2] = [str(_NUMBERS[words[0]] + _NUMBERS[words[1]])]
    if len(words) == 1 and _number(words[0]) is not None:
        raise InputError(f"{text!r} is ambiguous: a bid is a quantity and then a face, as in 3x4")
    quantity, face = (_number(words[0]), _face(words[1])) if len(words) == 2 else (None, None)
    if quantity is None or face is None:
        raise InputError(
            f"cannot read {text!r}; bid as in 3x4 or 'three fours', or call {call_names(rules)}"
        )
    if not 1 <= face <= rules.faces:
        raise InputError(f"the faces are 1 to {rules.faces}, not {face}; the quantity comes first")
    if not 1 <= quantity <= sum(rules.dice):
        raise InputError(
            f"a bid must claim 1 to {sum(rules.dice)} dice in this game, not {quantity}"
        )
    return Move(f"{quantity}x{face}")


def parse_moves(text: str, rules: Rules) -> list[Move]:
    """Reads a list such as `3x4, four fours`, `3,4; 4,4` or `3个4、4个4`."""
    text = re.sub("[、。]", ",", unicodedata.normalize("NFKC", text)).strip().strip("[]【】,")
    pieces = re.findall(r"[^\s,;]+", text)
    if all(re.fullmatch(_WHOLE_BID, piece) for piece in pieces):
        parts = pieces
    elif ";" in text:
        parts = text.split(";")
    elif re.fullmatch(r"[0-9]+\s*,\s*[0-9]+(\s*,\s*[0-9]+\s*,\s*[0-9]+)*", text):
        parts = re.findall(r"[0-9]+\s*,\s*[0-9]+", text)
    else:
        parts = text.split(",")
    return [parse_move(part.strip(), rules) for part in parts if part.strip()]


def parse_hand(hand: str | Iterable[int], rules: Rules) -> tuple[int, ...]:
    """Returns the sorted faces of a hand given as `13356`, `1 3 3 5 6`, `⚀⚂⚂⚄⚅` or a list."""
    if isinstance(hand, str):
        words = [word for word in _words(hand) if word not in _PIPS]
        parts = [p for word in words for p in (word if word.isdigit() else [word])]
        faces: list[object] = [_FACE_NAMES.get(part, _number(part)) for part in parts]
    else:
        faces = list(hand) if isinstance(hand, Iterable) else [None]
    integers = [int(f) for f in faces if isinstance(f, Integral) and not isinstance(f, bool)]
    if len(integers) < len(faces):
        raise InputError(f"cannot read {hand!r} as a hand; list its faces, as in 13356")
    if out_of_range := [face for face in integers if not 1 <= face <= rules.faces]:
        raise InputError(f"the faces are 1 to {rules.faces}, but the hand has a {out_of_range[0]}")
    return tuple(sorted(integers))


@functools.cache
def all_moves(rules: Rules) -> tuple[Move, ...]:
    """Returns the move of each action."""
    return tuple(to_move(action, rules) for action in range(rules.num_actions))


@functools.cache
def actions_by_move(rules: Rules) -> dict[str, int]:
    """Returns a dict from each move in standard form to its action, for fast repeated lookups."""
    return {move: action for action, move in enumerate(all_moves(rules))}


def to_action(move: str, rules: Rules) -> int:
    """Returns the integer action for a `move`, which may be any text that `parse_move` accepts."""
    return action_of(parse_move(move, rules), rules)


def action_of(move: Move, rules: Rules) -> int:
    """Returns the action of a move that is already parsed."""
    if move.quantity is None or move.face is None:
        return rules.liar_action if move == "liar" else rules.exact_action
    return int(ladder(rules).action[move.quantity - 1, move.face - 1])


def to_move(action: int, rules: Rules) -> Move:
    """Returns the `Move` for an integer `action` under `rules`. It inverts `to_action`."""
    if not 0 <= action < rules.num_actions:
        raise InputError(f"the actions are 0 to {rules.num_actions - 1}, not {action}")
    if action >= rules.num_bids:
        return Move("liar" if action == rules.liar_action else "spot-on")
    return Move(f"{ladder(rules).quantity[action]}x{ladder(rules).face[action] + 1}")


def move_text(move: str, rules: Rules) -> str:
    """Returns a move as players say it. Under calza rules, the two calls are dudo and calza."""
    return {"liar": "dudo", "spot-on": "calza"}.get(move, move) if rules.exact == "calza" else move


def call_names(rules: Rules) -> str:
    calls = ["liar"] if rules.exact == "none" else ["liar", "spot-on"]
    return " or ".join(move_text(call, rules) for call in calls)


def to_counts(faces: Iterable[int], rules: Rules) -> np.ndarray:
    """Converts a list of faces to a count [F] for each face, which is how arrays store a hand."""
    return np.bincount(np.array([*faces], int) - 1, minlength=rules.faces).astype(np.int32)


def to_faces(counts: Iterable[int]) -> tuple[int, ...]:
    return tuple(face for face, count in enumerate(counts, 1) for _ in range(count))


def parse_legal_action(move: str, rules: Rules, observation: Observation) -> int:
    """Returns the action of `move`, or raises an InputError that says why it cannot be played."""
    move = parse_move(move, rules)
    action = action_of(move, rules)
    if observation.legal_action_mask[action]:
        return action
    opening, in_play = observation.bid == NO_BID, int(observation.dice.sum())
    standing = None if opening else to_move(int(observation.bid), rules)
    locked = engine.face_locked(rules, observation, observation.current_player)
    if move.quantity is None:
        exact_reason = (
            "a palifico round has no exact call"
            if observation.palifico
            else "calza is only for a player who has lost a die"
        )
        reason = "nobody has bid yet" if opening else exact_reason
    elif move.quantity > in_play:
        reason = f"only {in_play} dice are in play"
    elif standing is None:
        reason = "a round may not open on the wild face"
    elif locked and move.face != standing.face:
        reason = f"this palifico round is locked on {standing.face}s, so bid on that face"
    elif action > observation.bid:
        reason = "only the opening bid may name the wild face"
    else:
        lowest = to_move(int(np.argmax(observation.legal_action_mask)), rules)
        hint = f"the lowest raise is {lowest}" if lowest.quantity else "no higher bid is legal"
        reason = f"it does not rank above {standing}, and {hint}"
    raise InputError(f"{move_text(move, rules)} is not allowed: {reason}")


def normalised_name(name: str) -> str:
    """Returns a player's name with case, spacing and Unicode form normalised, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def player_number(text: str) -> int | None:
    """Returns the number, in digits or words, in text such as '2' or 'Player two.'."""
    words = [word for word in _words(text) if word != "player"]
    return _number(words[0]) if len(words) == 1 else None


def parse_count(text: str, bid: Move) -> int | None:
    """Returns the count in `5`, `five`, `5 fours` or `5个4`.

    It returns None if the text is not a count, or if it names a face other than that of `bid`.
    """
    words = [word for word in _words(text.lower().replace("none", "0")) if word not in _PIPS]
    rest = "".join(words[1:])
    # A face is marked by "x" or a plural. An unmarked second number is the next die of a hand.
    is_marked, face = rest.startswith("x") or rest.endswith("s"), rest.removeprefix("x")
    if not words or (face and not (is_marked and _face(face) == bid.face)):
        return None
    return _number(words[0])


def _words(text: str) -> list[str]:
    """Splits text into numbers, words and other signs, and drops the punctuation between them."""
    text = unicodedata.normalize("NFKC", str(text)).lower().translate(_GLYPHS)
    text = re.sub("[{0}]?十[{0}]?|[{0}]".format("".join(_CHINESE)), _digits, text)
    punctuation = r"""\s,;:!?'"`‘’ʼ“”\[\](){}¡\ufeff\u0301"""
    # Keep a leading minus sign and a decimal point, so that the parser rejects such numbers.
    text = re.sub(r"(?<=\w)\s*[-‐-―−_]|\.(?![0-9])", " ", text)
    text = re.sub(r"(?<=[a-z])x(?=[0-9])(?<!six)", " x ", text)
    return re.findall(rf"[0-9]+|[a-z]+|[^{punctuation}]", text)


def _digits(numeral: re.Match[str]) -> str:
    """Writes a Chinese numeral below 100 in digits."""
    tens, ten, units = numeral[0].rpartition("十")
    return f" {10 * bool(ten) * _CHINESE.get(tens, 1) + _CHINESE.get(units, 0)} "


def _number(word: str) -> int | None:
    return int(word) if re.fullmatch("[0-9]{1,9}", word) else _NUMBERS.get(word)


def _face(word: str) -> int | None:
    forms = word, word.removesuffix("s"), word.removesuffix("es")
    candidates = (_FACE_NAMES.get(form, _number(form)) for form in forms if form not in ("a", "an"))
    return next((face for face in candidates if face is not None), None)
