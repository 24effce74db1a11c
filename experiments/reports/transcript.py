"""Turns the result of `replay` into text: the game move by move, and any review of it."""

from experiments.boxes import positions
from experiments.boxes import screen as boxes_screen
from experiments.dice.table import screen as dice_screen
from experiments.flags.dice import describe_rules
from experiments.output import terminal
from experiments.runs.stored import Result
from ni.game.notation import move_text
from ni.game.rules import Rules
from qlearn.game.notation import check_lines, parse_board
from qlearn.game.position import Position

MISTAKES_SHOWN = 3  # the number of mistakes in the review's table
_JUDGES = {
    "solver": "exact",
    "expert": "the expert's estimate",
    "equilibrium": "against the equilibrium",
    "ni": "NI's estimate",
}


def of(result: Result) -> terminal.Summary:
    parts = _boxes_transcript(result) if "board" in result else _dice_transcript(result)
    if (count := result.get("games", 1)) > 1:
        parts.append(f"The file has {count:,} games. Choose one with --game, counting from 0.")
    if caveats := result.get("doubts"):
        parts.append(
            "The run has no log, so the game was played again. It may differ from the original: "
            f"{', and '.join(caveats)}."
        )
    return parts


def review_summary(result: Result) -> terminal.Summary:
    """Returns the text that precedes the game: the review's worst moves, if there is a review."""
    if "review" not in result:
        return []
    mistakes = [review for review in result["review"] if review["loss"] > 0]
    names = names_of(result)
    moves = terminal.pluralise(len(result["review"]), "move")
    if not result["review"]:
        how = (
            "after the starting position"
            if "board" in result
            else "by a player whose dice are known"
        )
        return [f"There is nothing to review: no move of this game was made {how}."]
    if not mistakes:
        return [f"The review finds no mistake in {moves}."]
    rows = [
        (
            f"Round {review['round'] + 1}" if "round" in review else f"Move {review['turn'] + 1}",
            names[review["player"]],
            *(_move_name(result, review[key]) for key in ("move", "best")),
            _cost(review),
            _JUDGES[review["judge"]],
        )
        for review in sorted(mistakes, key=lambda review: -review["loss"])[:MISTAKES_SHOWN]
    ]
    cost = "the number of boxes that it takes off the player's final margin"
    if "board" not in result:
        risk = "keeping" if result["rules"].get("drops") == "winner" else "losing"
        cost = (
            f"the extra probability of {risk} a die in that round, given what the player could know"
        )
    return [
        f"The review finds a mistake in {len(mistakes)} of {moves}. A mistake's cost is {cost}.",
        terminal.Table(
            "The worst mistakes", ("When", "Player", "Played", "Better", "Cost", "Method"), rows
        ),
    ]


def notes(result: Result) -> dict[tuple[int, int], str]:
    """Returns a note on each mistake, keyed by (round, turn). In Dots and Boxes the round is 0."""
    return {
        (review.get("round", 0), review["turn"]): (
            f"{_move_name(result, review['best'])} was better by {_cost(review)} "
            f"({_JUDGES[review['judge']]})"
        )
        for review in result.get("review", ())
        if review["loss"] > 0
    }


def names_of(result: Result) -> list[str]:
    """Returns the players' names, by seat."""
    source = result.get("source")
    if "board" in result:
        if source == "file":
            return ["first", "second"]
        names = ["you", "the computer"] if source == "sitting" else ["the player", "the opponent"]
        return names[:: 1 if result["seat"] == "first" else -1]
    if source in ("sitting", "file"):
        return list(result["names"])
    return [f"{result['names'][agent]} (seat {n})" for n, agent in enumerate(result["agents"])]


def start_of(result: Result) -> Position:
    """Returns the position from which a game of Dots and Boxes began."""
    if "start" in result:
        return positions.from_result(result["start"])
    return Position(parse_board(result["board"]))


def _move_name(result: Result, move: str | int) -> str:
    return f"line {move}" if "board" in result else move_text(str(move), Rules(**result["rules"]))


def _cost(review: Result) -> str:
    if "round" in review:
        return f"{review['loss']:.0%}"
    about = "" if review["judge"] == "solver" else "about "
    return about + terminal.pluralise(review["loss"], "box", "boxes")


def _dice_transcript(result: Result) -> terminal.Summary:
    rules, parts = Rules(**result["rules"]), terminal.Summary()
    names, mistake_notes = names_of(result), notes(result)
    if result.get("source") == "file":  # Show the rules, as they may be only the flags' defaults.
        parts.append(f"The rules: {describe_rules(result['rules'])}.")
    for number, round_record in enumerate(result["rounds"]):
        parts.append(f"\n{dice_screen.round_title(number + 1, round_record['palifico'])}")
        for turn, (seat, move) in enumerate(round_record["moves"]):
            note = f"   <- {mistake_notes[number, turn]}" if (number, turn) in mistake_notes else ""
            parts.append(f"{names[seat]}: {move_text(move, rules)}{note}")
        if "dice_after" in round_record:
            parts += dice_screen.showdown(rules, names, round_record)
    if result["winner"] is None and result.get("source") in ("sitting", "file"):
        return [*parts, "\nThe log ends here, with no winner yet."]
    if result["winner"] is None:
        return [*parts, f"\nGame {result['game']} reached the move limit, with no winner."]
    return [*parts, f"\n{names[result['winner']]} wins game {result['game']}."]


def _boxes_transcript(result: Result) -> terminal.Summary:
    start, names, mistake_notes = start_of(result), names_of(result), notes(result)
    lines, parts = check_lines(start.board, result["lines"]), terminal.Summary()
    short = [name.split()[-1] for name in names]
    letters = [name[0].upper() for name in short]
    if loaded := result.get("loaded"):
        parts.append(f"The --position file gave the first {terminal.pluralise(loaded, 'move')}.")
    for ply, line in enumerate(lines):
        mover = int(start.state(lines[:ply]).current_player)
        verb = "draw" if names[mover] == "you" else "draws"
        note = f"   <- {mistake_notes[0, ply]}" if (0, ply) in mistake_notes else ""
        parts.append(f"\n{names[mover].capitalize()} ({letters[mover]}) {verb} {line}{note}")
        after = start.state(lines[: ply + 1])
        parts.append(boxes_screen.picture(start.board, after, letters, [line]).plain)
    order = (1, 0) if result.get("seat") == "second" else (0, 1)
    scores = ", ".join(f"{short[seat]} {result['scores'][seat]}" for seat in order)
    return [*parts, f"\nGame {result['game']}: {scores}."]
