"""Renders a logged game as HTML, with a frame for each move."""

import html
from collections.abc import Iterator

from experiments.dice.table import screen
from experiments.output import terminal
from experiments.reports import markup, transcript
from experiments.runs.stored import Result
from ni.game.notation import move_text
from ni.game.rules import Rules
from qlearn.game import svg
from qlearn.game.notation import check_lines


def of(result: Result, record: Result) -> Iterator[str]:
    """Returns the frames of one game, given a run's result and that game's record in the log."""
    if "board" in result:
        names = [result["player"], result["opponent"]][:: 1 if record["seat"] == "first" else -1]
        return _of_boxes(names, {"board": result["board"], **record})
    names = [n if isinstance(n, str) else result["agents"][n]["name"] for n in record["agents"]]
    settings = {k: v for k, v in (record.get("rules") or result["rules"]).items() if k != "preset"}
    return _of_dice(Rules(**settings), screen.disambiguated(names), record)


def of_replay(result: Result) -> Iterator[str]:
    """Returns the frames of a `replay` result, with the review's notes if it has a review."""
    if "board" in result:
        return _of_boxes(transcript.names_of(result), result)
    return _of_dice(Rules(**result["rules"]), transcript.names_of(result), result)


def _mark(note: str | None) -> str:
    return f"<p>{markup.tag('mark', note)}</p>" if note else ""


def _of_dice(rules: Rules, names: list[str], record: Result) -> Iterator[str]:
    """Yields the frames of a game of Liar's Dice. `names` is indexed by seat."""
    notes = transcript.notes(record)
    for number, round_record in enumerate(record["rounds"], 1):
        moves_by_seat: list[list[str]] = [[] for _ in names]
        for turn, (seat, move) in enumerate(round_record["moves"]):
            moves_by_seat[seat].append(move := move_text(move, rules))
            rows = [
                (name, " ".join(map(str, hand)) if hand else "?", ", ".join(moves))
                for name, hand, moves in zip(
                    names, round_record["hands"], moves_by_seat, strict=True
                )
                if hand != []
            ]
            title = f"{screen.round_title(number, round_record['palifico'])}. {names[seat]}: {move}"
            frame = markup.table(terminal.Table(title, ("Player", "Dice", "Moves"), rows))
            yield frame + _mark(notes.get((number - 1, turn)))
        if "dice_after" in round_record:
            yield frame + markup.tag("p", " ".join(screen.outcome(rules, names, round_record)))


def _of_boxes(names: list[str], record: Result) -> Iterator[str]:
    start, lines, notes = transcript.start_of(record), record["lines"], transcript.notes(record)
    for ply in range(len(lines) + 1):
        last = f" The last line was {int(lines[ply - 1])}." if ply else ""
        caption = html.escape(f"A is {names[0]}, and B is {names[1]}.{last}")
        picture = svg.draw(start.state(check_lines(start.board, lines[:ply])))
        yield f"<p>{caption}</p>{picture}{_mark(notes.get((0, ply - 1)))}"
