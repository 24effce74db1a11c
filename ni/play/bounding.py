"""Bounds on what a best response wins against a `PolicyAgent`, in one round of any size.

The search goes depth first, and asks the agent about all its hands at once. Where it stops, the
responder is taken to call, which gives a lower bound, or to win outright, which gives an upper one.
It stops in a line once that could narrow the bounds by less than a threshold.

Shapes use H for the agent's hands, V for the responder's, and R for the raises that it tries.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from ni.core.game import NO_BID
from ni.core.ladder import ladder
from ni.core.rules import Rules
from ni.grown.duel import EXACT, HERO, LIAR, VILLAIN, Duel, raises, turns_wilds_off
from ni.play.asking import Asker

# On a longer ladder the upper bound is out of reach, and the search works on the lower one. It
# tries the nearest raises, and favours those that look best. A small threshold undoes both.
SHORT_LADDER, NEAR, FOCUS = 24, 12, 12
BATCH_BYTES = 2**26  # for the histories that are asked about together


def history_bytes(rules: Rules) -> int:
    """Returns the memory that asking about one history takes: a few arrays of [A, H] floats."""
    return 8 * 8 * rules.num_actions * math.comb(max(rules.dice) + rules.faces - 1, rules.faces - 1)


class Bounds(NamedTuple):
    """On the responder's counterfactual values [..., V]."""

    low: np.ndarray
    high: np.ndarray


class Answer(NamedTuple):
    """What the agent does after some bids.

    Attributes:
        bids: The bids.
        raises: [K] Those of its raises that may be worth following.
        reach: [K, H] The chance of each hand and its moves, up to each of them.
        called: [K, V] What the responder gets by calling each of them.
        bounds: With the search stopped there.
    """

    bids: tuple[int, ...]
    raises: np.ndarray
    reach: np.ndarray
    called: np.ndarray
    bounds: Bounds

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.reach, self.called, *self.bounds))


@dataclasses.dataclass
class Search:
    """A search against the agent of `asker`, who is the hero of `duel`.

    It follows no more lines while the answers that it holds take `most_bytes`. The bounds are then
    further apart, and still true.
    """

    duel: Duel
    asker: Asker
    threshold: float
    most_bytes: float = np.inf
    asked: int = 0  # histories
    held: int = 0  # bytes

    def bounds(self) -> tuple[float, float]:
        """Returns the least and the most that the best response can be worth."""
        hands, prior = (self.duel.hands(player)[1] for player in (HERO, VILLAIN))
        if self.duel.seat == 0:
            (opening,) = self._answers([()], hands)
            found = self._deepened(opening, prior, np.full(len(prior), -np.inf))
        else:
            found = self._responded((), hands, np.full(len(prior), -1.0), prior)
        return float(found.low @ prior), float(found.high @ prior)

    def _responded(
        self, bids: tuple[int, ...], reach: np.ndarray, called: np.ndarray, interest: np.ndarray
    ) -> Bounds:
        """Bounds the responder's best move. `interest` [V] weighs its hands at the threshold."""
        rules, mass = self.duel.rules, reach.sum()
        standing, is_long = bids[-1] if bids else NO_BID, rules.num_bids > SHORT_LADDER
        tried = legal = np.flatnonzero(raises(rules)[self._wilds_off(bids), standing]).tolist()
        if is_long:
            tried = legal[: max(NEAR, int((mass - called) @ interest / self.threshold))]
        answers = self._answers([(*bids, bid) for bid in tried], reach)
        low = np.max([called, *(answer.bounds.low for answer in answers)], 0)
        high = called if tried == legal else np.full(len(called), mass)

        first_best = low
        for answer in sorted(answers, key=lambda answer: -(answer.bounds.low @ interest)):
            promise = np.exp(is_long * FOCUS * (answer.bounds.low - first_best) / mass)
            found = self._deepened(answer, interest * promise, low)
            low, high = np.maximum(low, found.low), np.maximum(high, found.high)
        self.held -= sum(answer.nbytes for answer in answers)
        return Bounds(low, high)

    def _deepened(self, answer: Answer, interest: np.ndarray, to_beat: np.ndarray) -> Bounds:
        """Tightens an answer's bounds, for the hands [V] with which it may still be the best."""
        (low, high), mass = answer.bounds, answer.reach.sum(1)
        gaps = mass[:, None] - answer.called
        worth = gaps @ interest
        for row in np.argsort(-worth, stable=True)[: np.sum(worth >= self.threshold)].tolist():
            interest = interest * (high > to_beat)
            if gaps[row] @ interest < self.threshold:
                continue
            bids, called = (*answer.bids, int(answer.raises[row])), answer.called[row]
            found = self._responded(bids, answer.reach[row], called, interest)
            low, high = low + found.low - called, high + found.high - mass[row]
        return Bounds(low, high)

    def _answers(self, histories: list[tuple[int, ...]], reach: np.ndarray) -> list[Answer]:
        """Asks about each history, which the agent's hands [H] `reach`."""
        batch = max(BATCH_BYTES // history_bytes(self.duel.rules), 1)
        parts = (histories[start : start + batch] for start in range(0, len(histories), batch))
        return [answer for part in parts for answer in self._batch_of_answers(part, reach)]

    def _batch_of_answers(
        self, histories: list[tuple[int, ...]], reach: np.ndarray
    ) -> list[Answer]:
        rules, (hands,) = self.duel.rules, np.nonzero(reach)
        made = np.zeros((len(histories), rules.num_bids), bool)
        for row, bids in zip(made, histories, strict=True):
            row[list(bids)] = True
        self.asked += len(histories)
        stated = self.asker.chances(
            self.duel.seat, np.tile(hands, len(made)), made.repeat(len(hands), 0)
        ).astype(float)
        stated /= stated.sum(1, keepdims=True)
        after = np.zeros((len(made), rules.num_actions, len(reach)))
        after[..., hands] = (
            stated.reshape(len(made), len(hands), rules.num_actions).mT * reach[hands]
        )
        called, bounds = self._judged(histories, after)
        raised = after[:, : rules.num_bids]
        return list(map(self._answer, histories, raised, called, map(Bounds, *bounds)))

    def _answer(
        self, bids: tuple[int, ...], reach: np.ndarray, called: np.ndarray, bounds: Bounds
    ) -> Answer:
        """Keeps the rows of `reach` [B, H] and `called` [B, V] that could pass the threshold."""
        at_stake = (reach.sum(1)[:, None] - called) @ self.duel.hands(VILLAIN)[1]
        (kept,) = np.nonzero((at_stake >= self.threshold) & (self.held < self.most_bytes))
        answer = Answer(bids, kept, reach[kept], called[kept], bounds)
        self.held += answer.nbytes
        return answer

    def _judged(
        self, histories: list[tuple[int, ...]], after: np.ndarray
    ) -> tuple[np.ndarray, Bounds]:
        """Returns the rest of each `Answer`, from the agent's reach [R, A, H] after each move."""
        duel, rules, liar = self.duel, self.duel.rules, self.duel.rules.liar_action
        bid = np.tile(np.arange(rules.num_actions), (len(histories), 1))  # that a call would judge
        off = np.zeros(bid.shape, bool)
        for row, bids in enumerate(histories):
            bid[row, liar:] = bids[-1] if bids else 0
            off[row] = turns_wilds_off(rules)[bids[0] if bids else bid[row]]

        def to_responder(caller: int, call: int, actions: slice) -> np.ndarray:
            chosen = np.zeros(bid.shape, bool)
            chosen[:, actions] = after[:, actions].any(2)
            by_face = duel.by_count(after[chosen], off[chosen])
            by_count = by_face[np.arange(len(by_face)), ladder(rules).face[bid[chosen]]]
            values = np.zeros((*bid.shape, len(duel.hands(VILLAIN)[1])))
            values[chosen] = -duel.called(caller, call, by_count, off[chosen], bid[chosen])
            return values[:, actions]

        called = to_responder(VILLAIN, LIAR, slice(liar))
        if duel.may_call_exact(VILLAIN):
            called = np.maximum(called, to_responder(VILLAIN, EXACT, slice(liar)))
        ended = to_responder(HERO, LIAR, slice(liar, liar + 1))[:, 0]
        ended += to_responder(HERO, EXACT, slice(liar + 1, None))[:, 0]
        return called, Bounds(ended + called.sum(1), ended + after[:, :liar].sum((1, 2))[:, None])

    def _wilds_off(self, bids: tuple[int, ...]) -> int:
        return int(bool(bids) and turns_wilds_off(self.duel.rules)[bids[0]])
