import importlib.util
import json
import re
import tarfile

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from bluffbox_common.blocks import loop_bound
from tools import gpu_check, gpu_compile, hlo
from tools.gpu_programs import GpuResources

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
    assert (known.dynamic_loops, unknown.dynamic_loops) == (0, 1)
    assert unknown.launches < 50 < known.launches


def test_a_loop_with_a_stated_bound_counts_all_its_passes():
    def launches(bound):
        def loop(x, n):
            with loop_bound(bound):
                return lax.fori_loop(0, n, lambda i, x: jnp.sort(jnp.sin(x)), x)

        x = jnp.ones(9999 + bound)  # The cache of compiled code would ignore the label alone.
        return hlo.count(jax.jit(loop).lower(x, 7).compile().as_text()).launches

    assert launches(3) < 50 < 100 < launches(100)


def test_a_program_past_its_budget_is_named():
    assert gpu_compile.excesses(GpuResources(5, 2, 0, 9), GpuResources(5, 1, 0, 10)) == [
        "dynamic_loops is 2, where the budget is 1"
    ]


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the check with stand-ins for its processes. Returns its status and its outcomes."""
    monkeypatch.setattr(gpu_check, "_backend", lambda: "gpu")

    def run(*arguments, varying="", failing="", extra=""):
        def outcome_of(words, log, seconds):
            work = {"works": [{"ours": {"median": 5}}], "device": {"kind": "a stand-in"}}
            (folder := log.with_suffix("")).mkdir()
            text = json.dumps(folder.name if folder.name.split("-")[0] == varying else work)
            if varying == "batch" and "--batch_size=100" in words:
                text = "another game"
            (folder / "result.json").write_text(text)
            (folder / "weights.npz").write_bytes(bytes(400))
            if folder.name == extra:
                (folder / "extra.csv").touch()
            log.write_text(f"the last words of {folder.name}")
            return "FAILED" if folder.name == failing else "ok"

        monkeypatch.setattr(gpu_check, "_outcome_of", outcome_of)
        status = gpu_check.main([str(tmp_path), *arguments])
        files = tmp_path.glob("*.json")
        rows = [row for file in files for row in json.loads(file.read_text())["checks"]]
        return status, {name: outcome for name, outcome, _ in rows}

    return run


def test_the_check_passes_when_every_job_repeats(check):
    status, outcomes = check()
    assert not status and set(outcomes.values()) == {"ok"}
    assert len(outcomes) == 1 + len(gpu_check.JOBS) + len(gpu_check.WORKLOADS)


@pytest.mark.parametrize(
    "fault, name",
    [
        ({"varying": "table"}, "table, twice"),
        ({"varying": "batch"}, "match, twice"),
        ({"extra": "table-1"}, "table, twice"),
        ({"extra": "table-2"}, "table, twice"),
        ({"failing": "match-2"}, "match, twice"),
        ({"failing": "tests"}, "tests"),
        ({"failing": "env_dice"}, "env_dice"),
    ],
)
def test_one_fault_fails_the_check_and_is_named(check, fault, name, capsys):
    status, outcomes = check(**fault)
    logs = re.findall(r"the last words of (\S+)", capsys.readouterr().out)
    assert logs == [fault["failing"]] if "failing" in fault else not logs
    assert status and [one for one in outcomes if outcomes[one] != "ok"] == [name]


def test_it_leaves_a_summary_and_one_archive_of_bounded_size(check, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "MAX_ARCHIVE_BYTES", 4000)
    check()
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".gz", ".json"]
    with tarfile.open(next(tmp_path.glob("*.gz"))) as archive:
        assert {"tests.log", "table-2/result.json", "env_dice.log"} <= set(archive.getnames())
        assert 3600 <= sum(member.size for member in archive) < 4000


def test_the_check_needs_a_gpu_unless_asked_and_fails_for_what_it_cannot_run(check, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(gpu_check, "_backend", lambda: "cpu")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "mctx" and find(name))
    assert check() == (1, {})
    status, outcomes = check("--on_cpu")
    assert status and (outcomes["expert"], outcomes["ni_games"]) == ("NOT RUN", "ok")
