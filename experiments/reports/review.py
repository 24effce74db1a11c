"""`replay --review`: finds the best move at each turn, and the cost of the move that was played."""

from bluffbox_common.errors import InputError
from experiments.output import terminal
from experiments.reports import transcript
from experiments.runs.stored import Result
from ni.exploitability import review as dice_review
from ni.game.rules import Rules
from ni.play.logged import game_of
from qlearn.play import review as boxes_review


def of(record: Result) -> list[Result]:
    """Returns a review of each judged move of a `replay` game, in the order of play.

    A review holds the move that was played, the best move, and the `loss` between the two.
    """
    with terminal.progress_bar("reviewing", None):
        if "board" in record:
            reviews = boxes_review.review(transcript.start_of(record), record["lines"])
            # An opening's lines were drawn at random, so neither player is judged on them.
            return [review._asdict() for review in reviews[record.get("opening", 0) :]]
        if not any(round_record["moves"] for round_record in record["rounds"]):
            return []
        try:
            game = game_of(record, lambda *_: Rules(**record["rules"]))
        except InputError as error:
            raise InputError(f"this game's log cannot be reviewed: {error}") from None
        return [review._asdict() for review in dice_review.review(game)]
