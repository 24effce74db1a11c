"""Removes games that appear in several logs, as when one run is a longer copy of another.

Two small games can be identical by chance. So a game counts as a duplicate only if it is part of a
repeated stretch. A stretch is one or more consecutive games that together show too many dice for a
chance match.
"""

import collections
import itertools
from collections.abc import Hashable, Sequence

from ni.play.logged import LoggedGame

# Two stretches that agree in this many dice, and in all their moves, do not match by chance.
MIN_DICE_TO_MATCH = 30


def deduplicate(games: Sequence[LoggedGame]) -> list[LoggedGame]:
    """Returns `games` without duplicates.

    Of identical games, the first is kept. If one game is a prefix of another, the longer is kept.
    """
    dice = [
        [int(game_round.hands[_known(game_round.subjects)].sum()) for game_round in game.rounds]
        for game in games
    ]
    duplicates = _in_repeated_stretches(games, list(map(sum, dice))) | _unfinished(games, dice)
    return [game for number, game in enumerate(games) if number not in duplicates]


def _content(game: LoggedGame) -> tuple[Hashable, ...]:
    """Returns each round's dice and moves. It omits the names, which may differ between logs."""
    return tuple(
        (game_round.hands.tobytes(), tuple(game_round.moves)) for game_round in game.rounds
    )


def _known(subjects: Sequence[int]) -> list[bool]:
    return [subject >= 0 for subject in subjects]


def _in_repeated_stretches(games: Sequence[LoggedGame], dice: Sequence[int]) -> set[int]:
    content, duplicates, first_at = list(map(_content, games)), set[int](), dict[Hashable, int]()
    for start, game in enumerate(games):
        if not (stop := _stretch_end(dice, start)):
            continue
        earlier = first_at.setdefault(tuple(content[start:stop]), start)
        if games[earlier].log != game.log:
            # The last few games of a log may be too small to start a stretch of their own.
            for number in range(start, min(stop + MIN_DICE_TO_MATCH, len(games))):
                if content[number] != content[earlier + number - start]:
                    break
                duplicates.add(number)
    return duplicates


def _unfinished(games: Sequence[LoggedGame], dice: Sequence[list[int]]) -> set[int]:
    """Returns the indices of unfinished games of which another log has a longer version."""
    by_opening = collections.defaultdict(list)
    for number, game in enumerate(games):
        if stop := _stretch_end(dice[number], 0):
            opening = tuple(game_round.hands.tobytes() for game_round in game.rounds[:stop])
            by_opening[opening].append(number)
    prefixes = set()
    for numbers in by_opening.values():
        moves = {
            n: [move for game_round in games[n].rounds for move in game_round.moves]
            for n in numbers
        }
        longest = {games[n].log: n for n in sorted(numbers, key=lambda n: len(moves[n]))}
        for short, long in itertools.product(numbers, longest.values()):
            is_prefix = moves[long] != moves[short] == moves[long][: len(moves[short])]
            if is_prefix and games[short].log != games[long].log:
                prefixes.add(short)
    return prefixes


def _stretch_end(dice: Sequence[int], start: int) -> int | None:
    """Returns the end of the shortest stretch from `start` with enough shown dice, or None."""
    shown = 0
    for stop in range(start, min(start + MIN_DICE_TO_MATCH, len(dice))):
        if (shown := shown + dice[stop]) >= MIN_DICE_TO_MATCH:
            return stop + 1
    return None
