import importlib.util

import jax
import jax.numpy as jnp
from jax import lax

from tools import gpu_check, gpu_compile, hlo
from tools.gpu_programs import Budget

PROGRAM = """
%fused (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  ROOT %a = f32[4]{0} add(%p, %p)
}

%test (p: (s32[], f32[4])) -> pred[] {
  %p = (s32[], f32[4]{0}) parameter(0)
  ROOT %c = pred[] fusion(%p), kind=kLoop, calls=%fused
}

%body.1 (p: (s32[], f32[4])) -> (s32[], f32[4]) {
  %p = (s32[], f32[4]{0}) parameter(0)
  %x = f32[4]{0} get-tuple-element(%p), index=1
  %f = f32[4]{0} fusion(%x), kind=kLoop, calls=%fused, metadata={op_name="jit(f)/while/add"}
  %g = (f32[4]{0}, s8[9]{0}) custom-call(%f), custom_call_target="__cublas$gemm"
  ROOT %t = (s32[], f32[4]{0}) tuple(%x, %g)
}

ENTRY %main (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  %five = (s32[], f32[4]{0}) while(%p), condition=%test, body=%body.1, backend_config={"known_trip_count":{"n":"5"}}
  %open = (s32[], f32[4]{0}) while(%five), condition=%test, body=%body.1
  ROOT %either = f32[4]{0} conditional(%p, %open, %open), branch_computations={%test, %body.1}
}
"""  # noqa: E501


def test_launches_are_counted_through_loops_and_branches():
    assert hlo.count(PROGRAM) == (5 * 2 + (1 + 2) + 2, 1)


def test_a_real_loop_waits_only_if_its_length_is_unknown():
    def counts(loop):
        return hlo.count(jax.jit(loop).lower(jnp.ones(9999), 7).compile().as_text())

    known = counts(lambda x, n: lax.fori_loop(0, 50, lambda i, x: jnp.sort(jnp.sin(x)), x))
    unknown = counts(lambda x, n: lax.fori_loop(0, n, lambda i, x: jnp.sort(jnp.sin(x)), x))
    assert (known.waiting_loops, unknown.waiting_loops) == (0, 1)
    assert unknown.launches < 50 < known.launches


def test_a_program_past_its_budget_is_named():
    assert gpu_compile.excesses(Budget(5, 2, 0, 9), Budget(5, 1, 0, 10)) == [
        "waiting_loops is 2, where the budget is 1"
    ]


def test_the_check_fails_on_a_cpu_unless_asked_and_skips_what_it_cannot_run(tmp_path, monkeypatch):
    def process(self, name, *details):
        started.append(name)
        return "FAILED", "a stand-in"

    started, find = [], importlib.util.find_spec
    monkeypatch.setattr(gpu_check, "_backend", lambda: "cpu")
    monkeypatch.setattr(gpu_check.Check, "_process", process)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "mctx" and find(name))
    assert gpu_check.main([str(tmp_path)]) and not started
    assert gpu_check.main([str(tmp_path), "--on_cpu"])
    assert {"ni_games", "self_play", "tournament-1"} <= set(started)
    assert not {"expert-1", "network-1", "graph_learning"} & set(started)
    assert "needs mctx" in next(tmp_path.glob("*/checks.json")).read_text()
