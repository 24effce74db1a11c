"""`make gpu-check`: checks correctness, reproducibility and speed on a GPU, within nine minutes.

It runs the tests that depend on the backend. It also runs each main job twice, and compares the
output files byte by byte. If a job's results must not depend on the batch size, its second run uses
a different one. Finally, it times the hot loops at several batch sizes.

Every step is a subprocess with a deadline. After each check, two files are rewritten: a summary,
and an archive of the logs and results. With --on_cpu, the checks may run on a CPU.
"""

import argparse
import concurrent.futures
import datetime
import importlib.util
import itertools
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from bluffbox_common.storage import atomic
from experiments.output import terminal
from experiments.runs.stored import Result, json_text

# Deadlines in seconds from the start: for everything, and for the checks before the timings. They
# suit a machine with 16 cores and a GPU.
TOTAL_TIMEOUT, CHECKS_TIMEOUT = 540, 240
CPU_TIMEOUT_FACTOR = 3  # With --on_cpu, both deadlines are multiplied by this.
MAX_ARCHIVE_BYTES = 15_000_000
MANY_CORES = (os.cpu_count() or 1) > 7  # enough to compile all the jobs at once
LAST_LINES = 30  # the number of lines to print from the end of a failed step's log
TESTS = "tests/test_accelerators.py", "tests/bluffbox_common/test_streams.py"
JOBS = {
    "table": "boxes_train --games=1e5 --judged=0",
    "network": "boxes_train --learner=network --board=1x3 --games=512 --judged=0",
    "match": "boxes_evaluate --player=chains --opponent=greedy --board=5x5 --log_games",
    "expert": "boxes_evaluate --player=expert --opponent=chains --board=3x3 --games=2 --log_games",
    "tournament": "dice_tournament --agents=ni,zi,ei --games=32 --log_games",
    "policy": "dice_tournament --agents=ni:principles=networks,selfplay --games=32 --log_games",
    "learning": "dice_tournament --agents=ni:learn=true,echo --series=3 --games=24 --log_games",
    "self-play": "dice_train --players=2 --moves=2e4",
    "equilibrium": "dice_solve --iterations=64",
}
# These jobs must play the same games at any batch size, so their second run uses a different one.
SECOND_BATCH_SIZE = {"match": 100, "tournament": 8, "policy": 8, "learning": 2}
# The benchmarks to time. Those with no recorded GPU speed come first, in case time runs out.
WORKLOADS = (
    *("ni_games", "ni_network_games", "self_play", "graph_learning"),
    *("env_boxes", "env_dice", "random_5x5", "q_learning", "random_rounds"),
)
# The optional libraries that each check needs.
LIBRARIES = {
    "tests": ("pytest", "hypothesis", "equinox", "optax", "mctx"),
    "network": ("equinox", "optax", "mctx"),
    "graph_learning": ("equinox", "optax", "mctx"),
    "expert": ("equinox", "mctx", "numba"),
    "learning": ("optax",),
    "self-play": ("optax",),
    "self_play": ("optax",),
}


class Check:
    """Runs all the checks in the scratch `folder`, and saves `name`.json and `name`.tar.gz."""

    def __init__(self, folder: Path, name: Path, timeout_factor: int = 1):
        self.folder, self.timeout_factor, self.began = folder, timeout_factor, time.monotonic()
        self.summary, self.archive = Path(f"{name}.json"), Path(f"{name}.tar.gz")
        self.rows: list[tuple[str, ...]] = []
        self.ended: list[str] = []  # the names of the subprocesses that have ended
        self.lock = threading.Lock()
        name.parent.mkdir(parents=True, exist_ok=True)

    def run(self) -> None:
        with concurrent.futures.ThreadPoolExecutor(len(JOBS) + 1 if MANY_CORES else 2) as pool:
            for step in [
                pool.submit(self._tests),
                *(pool.submit(self._twice, job) for job in JOBS),
            ]:
                step.result()
        for workload in WORKLOADS:
            self._timing(workload)

    def _can_run(self, name: str) -> bool:
        missing = [
            library for library in LIBRARIES.get(name, ()) if not importlib.util.find_spec(library)
        ]
        if missing:
            self._record(name, "NOT RUN", f"install {' and '.join(missing)} to run it")
        return not missing

    def _tests(self) -> None:
        if self._can_run("tests"):
            self._record("tests", *self._process("tests", CHECKS_TIMEOUT, "pytest", "-q", *TESTS))

    def _twice(self, job: str) -> None:
        if not self._can_run(job):
            return
        folders = [self.folder / f"{job}-{n}" for n in (1, 2)]
        batch_flags = [f"--batch_size={SECOND_BATCH_SIZE[job]}"] if job in SECOND_BATCH_SIZE else []
        runs = (
            (folder.name, CHECKS_TIMEOUT, *JOBS[job].split(), *flags)
            for folder, flags in zip(folders, ([], batch_flags), strict=True)
        )
        with concurrent.futures.ThreadPoolExecutor(2 if MANY_CORES else 1) as pool:
            results = list(pool.map(lambda run: self._command(*run), runs))
        if failed := [result for result in results if result[0] != "ok"]:
            self._record(f"{job}, twice", *failed[0])
            return
        may_differ = "provenance.json", "config.flags" if batch_flags else ""
        first, second = ({path.name: path.read_bytes() for path in f.iterdir()} for f in folders)
        names = sorted({*first, *second} - {*may_differ})
        differing = [name for name in names if first.get(name) != second.get(name)]
        detail = f"the runs differ in {', '.join(differing)}" if differing else "identical files"
        detail += ", at two batch sizes" * bool(batch_flags)
        self._record(f"{job}, twice", "FAILED" if differing else "ok", detail)

    def _timing(self, workload: str) -> None:
        if not self._can_run(workload):
            return
        outcome, detail = self._command(
            workload, TOTAL_TIMEOUT, "benchmark", f"--only={workload}", "--repeats=1", "--devices=1"
        )
        if outcome == "ok":
            result = json.loads((self.folder / workload / "result.json").read_text())
            detail = f"{_best_speed(result['works'][0])}, on {result['device']['kind']}"
        self._record(workload, outcome, detail)

    def _command(self, name: str, deadline: float, *arguments: str) -> tuple[str, str]:
        return self._process(
            name, deadline, "experiments", *arguments, "--noplot", f"--out={self.folder / name}"
        )

    def _process(self, name: str, deadline: float, *arguments: str) -> tuple[str, str]:
        """Runs a module with a `deadline`, and returns its outcome and a note for the summary."""
        if (seconds_left := self.began + self.timeout_factor * deadline - time.monotonic()) < 1:
            return "out of time", "not started"
        outcome = _outcome_of(arguments, log := self.folder / f"{name}.log", seconds_left)
        with self.lock:
            self.ended.append(name)
            if outcome != "ok":
                last_lines = log.read_text(errors="replace").splitlines()[-LAST_LINES:]
                print(
                    f"{name}: {outcome}. Its log ends with:", *last_lines, "", sep="\n", flush=True
                )
        return outcome, f"see {name}.log"

    def _record(self, *row: str) -> None:
        with self.lock:
            self.rows.append(row)
            with atomic(self.summary) as file:
                file.write(json_text("checks", {"checks": self.rows}).encode())
            with atomic(self.archive) as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
                for path in self._kept():
                    archive.add(path, path.relative_to(self.folder))

    def _kept(self) -> list[Path]:
        """Returns as many of the finished steps' files as fit in the archive, smallest first."""
        logs = [self.folder / f"{name}.log" for name in self.ended]
        files = logs + [path for name in self.ended for path in self.folder.glob(f"{name}/*")]
        files.sort(key=lambda path: path.stat().st_size)
        totals = itertools.accumulate(path.stat().st_size for path in files)
        return [
            path for path, total in zip(files, totals, strict=True) if total < MAX_ARCHIVE_BYTES
        ]


def _outcome_of(arguments: Sequence[str], log: Path, seconds: float) -> str:
    """Runs `python -m` with an empty cache, so that everything is compiled from scratch."""
    with tempfile.TemporaryDirectory() as cache, log.open("wb") as output:
        variables = {"BLUFFBOX_CACHE": cache, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        try:
            process = subprocess.run(
                [sys.executable, "-m", *arguments],
                stdout=output,
                stderr=output,
                env=os.environ | variables,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return "FAILED" if process.returncode else "ok"


def _best_speed(workload: Result) -> str:
    if "scaling" not in workload:
        return f"{workload['ours']['median']:,.0f} per second"
    size, speed = max(workload["scaling"], key=lambda point: point[1])
    return f"{speed:,.0f} per second at a batch size of {size:,}"


def _backend() -> str:
    """Finds JAX's default backend in a subprocess, so that this process takes no GPU memory."""
    code = "import jax; print(jax.default_backend())"
    process = subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, timeout=60
    )
    return process.stdout.strip()


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", default="runs", type=Path, help="the output folder")
    parser.add_argument("--on_cpu", action="store_true", help="run even if JAX finds no GPU")
    options = parser.parse_args(arguments)
    if _backend() != "gpu" and not options.on_cpu:
        print("FAILED: JAX found no GPU. To check on a CPU, add ON_CPU=1.", file=sys.stderr)
        return 1
    name = options.out / f"gpu-check-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    with tempfile.TemporaryDirectory() as folder:
        check = Check(Path(folder), name, CPU_TIMEOUT_FACTOR if options.on_cpu else 1)
        check.run()
    table = terminal.Table("GPU checks", ("Check", "Outcome", "Details"), check.rows)
    terminal.show([table, f"Saved {check.summary} and {check.archive}"])
    return any(outcome != "ok" for _, outcome, _ in check.rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
