"""A user's own player, judged as the table is."""

import dataclasses
import functools

import jax.numpy as jnp
import pytest

import qlearn
from tests.helpers import result
from tests.oracles import boxes as oracle

BOARD = qlearn.Board(1, 3)


def by_score(turn):
    """Draws the lowest line unless it is behind, and then the highest."""
    return turn.legal[-1 if turn.scores[0] < turn.scores[1] else 0]


def any_line(turn):
    return turn.rng.choice(turn.legal)


@dataclasses.dataclass(frozen=True)
class BySeat(qlearn.Player):
    """Draws the lowest line as the first player, and the highest as the second."""

    def act(self, state, key):
        order = jnp.arange(self.board.lines) * (2 * state.current_player - 1)
        return jnp.where(state.legal_action_mask, order, -99).argmax()


def worst_case(is_highest, seat):
    @functools.cache
    def margin(drawn, lead, its_turn):
        if not (free := oracle.free(BOARD, drawn)):
            return lead

        def after(line):
            won = oracle.gain(BOARD, drawn, line)
            return margin(drawn | {line}, lead + (won if its_turn else -won), its_turn == (won > 0))

        return after(free[-is_highest(lead, seat)]) if its_turn else min(map(after, free))

    return margin(frozenset(), 0, seat == 0)


@pytest.mark.parametrize(
    "name, is_highest",
    [
        ("by_score", lambda lead, seat: lead < 0),
        pytest.param("BySeat", lambda lead, seat: seat, marks=pytest.mark.slow),
    ],
)
def test_the_worst_case_is_that_of_plain_minimax(bluffbox, name, is_highest):
    flags = "--board=1x3", "--games=2", "--noplot", "--out=a"
    bluffbox("boxes_evaluate", f"--player={__name__}.{name}", *flags)
    wanted = {"first": worst_case(is_highest, 0), "second": worst_case(is_highest, 1)}
    assert result("a")["worst_case_margin"] == wanted and "varies" not in result("a")
    assert result("a")["positions_judged"] == 1023 and 0 < result("a")["optimal_move_rate"] < 1


@pytest.mark.slow
def test_a_player_that_varies_is_said_to(bluffbox):
    said = bluffbox("boxes_evaluate", f"--player={__name__}.any_line", "--board=1x2", "--games=2")
    assert "foresees" in said
