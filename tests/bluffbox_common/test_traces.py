"""A kept program is used again only for the same code, settings and shapes."""

from typing import NamedTuple

import jax
import numpy as np
import pytest

import ni
from bluffbox_common import traces
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from ni.play.advice import advise, caching_traces
from tests.helpers import result


class Powers(NamedTuple):
    plain: jax.Array
    raised: jax.Array


@pytest.fixture
def new_run(tmp_path, monkeypatch):
    """Calls a kept function with nothing in memory, and says whether it was traced."""
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path / "cache"))
    (tmp_path / "code.py").write_text("first")

    def run(exponent=2, values=(1.0, 2.0), options=""):
        traced = []

        @jit(static="exponent", tuning=SMALL_OPERATIONS, keep_trace=True)
        def powers(exponent, given):
            traced.append(True)
            return Powers(given["x"], given["x"] ** exponent)

        with traces.caching(tmp_path, options, [Powers]):
            found = powers(exponent, {"x": np.float32(values)})
        assert found.raised.tolist() == [value**exponent for value in values]
        return bool(traced)

    return run


def test_a_program_is_traced_again_only_after_a_change(new_run, tmp_path):
    assert [new_run(), new_run()] == [True, False]
    assert not new_run(values=(3.0, 4.0))
    assert new_run(exponent=3) and new_run(values=(1.0, 2.0, 3.0)) and new_run(options="a")
    for changed in ("code.py", "weights.npz"):
        (tmp_path / changed).write_text("second")
        assert [new_run(), new_run()] == [True, False]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-20], lambda b: b[:40] + b[41:]])
def test_a_damaged_program_is_replaced(new_run, tmp_path, damage):
    new_run()
    (entry,) = (tmp_path / "cache" / "traces").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [new_run(), new_run()] == [True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(new_run, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder would be")
    assert [new_run(), new_run()] == [True, True]


@pytest.mark.slow
def test_kept_advice_is_each_agent_s_own(bluffbox, tmp_path, monkeypatch):
    monkeypatch.setenv("BLUFFBOX_CACHE", str(tmp_path / "cache"))
    line = "dice_advise", "--hand=35", "--dice=2,2", "--start_dice=2", "--bids=1x4", "--noplot"
    for out in ("first", "later"):
        jax.clear_caches()
        bluffbox(*line, f"--out={out}")
    assert len(list((tmp_path / "cache" / "traces").iterdir())) == 3
    assert result("first") == result("later")

    def values(agent):
        seat = ni.Seat(ni.Rules.preset("classic", players=2, dice=2), agent)
        seat.start_round([2, 2], "35", 1)
        seat.observe(1, "1x4")
        plainly = {str(one.move): one.value for one in advise(seat).options}
        with caching_traces(seat):
            kept = {str(one.move): one.value for one in advise(seat).options}
        assert kept == pytest.approx(plainly, abs=1e-5)
        return kept

    shown = {one["move"]: one["value"] for one in result("later")["options"]}
    assert values("ni:rollouts=2048") == pytest.approx(shown, abs=1e-5)
    assert values(ni.NI(rollouts=2048, reward="greedy")) != pytest.approx(shown, abs=1e-2)
    assert values(ni.NI(rollouts=2048, phi=lambda x: x**3)) != pytest.approx(shown, abs=1e-2)
