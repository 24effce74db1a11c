"""Removes games that appear in several logs, as when one run is a longer copy of another.

Two small games can be identical by chance. So a game counts as a duplicate only as part of a
stretch of games that shows too many dice for a chance match. The stretch is the game alone, or the
game and the games that follow it in its log.
"""

import collections
import itertools
from collections.abc import Hashable, Sequence

from ni.play.logged import LoggedGame

MIN_DICE_TO_MATCH = (
    30  # Two stretches do not match by chance in this many dice and all their moves.
)


def deduplicate(games: Sequence[LoggedGame]) -> list[LoggedGame]:
    """Returns `games` without duplicates.

    Of identical games, the first is kept. If one game is a prefix of another, the longer is kept.
    """
    dice = [[int(one.hands[_known(one.subjects)].sum()) for one in game.rounds] for game in games]
    repeats = _in_repeated_stretches(games, list(map(sum, dice))) | _unfinished(games, dice)
    return [game for number, game in enumerate(games) if number not in repeats]


def _content(game: LoggedGame) -> tuple[Hashable, ...]:
    """Returns each round's dice and moves. The players may have other names in another log."""
    return tuple((one.hands.tobytes(), tuple(one.moves)) for one in game.rounds)


def _known(subjects: Sequence[int]) -> list[bool]:
    return [subject >= 0 for subject in subjects]


def _in_repeated_stretches(games: Sequence[LoggedGame], dice: Sequence[int]) -> set[int]:
    content, repeats, first_at = list(map(_content, games)), set[int](), dict[Hashable, int]()
    for start, game in enumerate(games):
        if not (stop := _stretch_end(dice, start)):
            continue
        earlier = first_at.setdefault(tuple(content[start:stop]), start)
        if games[earlier].log != game.log:
            # The last few games of a log may be too small to start a stretch of their own.
            for number in range(start, min(stop + MIN_DICE_TO_MATCH, len(games))):
                if content[number] != content[earlier + number - start]:
                    break
                repeats.add(number)
    return repeats


def _unfinished(games: Sequence[LoggedGame], dice: Sequence[list[int]]) -> set[int]:
    """Returns the indices of unfinished games of which another log has a longer version."""
    by_opening = collections.defaultdict(list)
    for number, game in enumerate(games):
        if stop := _stretch_end(dice[number], 0):
            by_opening[tuple(one.hands.tobytes() for one in game.rounds[:stop])].append(number)
    found = set()
    for numbers in by_opening.values():
        moves = {n: [move for one in games[n].rounds for move in one.moves] for n in numbers}
        longest = {games[n].log: n for n in sorted(numbers, key=lambda n: len(moves[n]))}
        for short, long in itertools.product(numbers, longest.values()):
            is_start = moves[long] != moves[short] == moves[long][: len(moves[short])]
            if is_start and games[short].log != games[long].log:
                found.add(short)
    return found


def _stretch_end(dice: Sequence[int], start: int) -> int | None:
    """Returns the end of the shortest stretch from `start` with enough shown dice, or None."""
    shown = 0
    for stop in range(start, min(start + MIN_DICE_TO_MATCH, len(dice))):
        if (shown := shown + dice[stop]) >= MIN_DICE_TO_MATCH:
            return stop + 1
    return None
