"""`make gpu-check`: all that one short loan of a GPU must show. With --on_cpu it runs on a CPU.

It runs the tests that concern a backend, and runs each main job twice to compare the bytes. Where
the batch size must not matter, the second run has another. It then times the hot loops over batch
sizes. Every step is a process with a deadline. After each, it writes two files anew: a summary, and
an archive of the logs and results.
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

TOTAL_TIMEOUT, CHECKS_TIMEOUT = 540, 240  # in all, and for what comes before the timings
CPU_TIMEOUT_FACTOR = 3  # It multiplies both. They are set for a short loan of 16 cores and a card.
MAX_ARCHIVE_BYTES = 15_000_000
MANY_CORES = (os.cpu_count() or 1) > 7  # enough to compile all the jobs at once
LAST_LINES = 30  # that are printed of a failed step's log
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
# These promise the same games in a batch of any size, so their second run has another.
SECOND_BATCH_SIZE = {"match": 100, "tournament": 8, "policy": 8, "learning": 2}
# What has no GPU figure at all comes first, in case time runs out.
WORKLOADS = (
    *("ni_games", "ni_network_games", "self_play", "graph_learning"),
    *("env_boxes", "env_dice", "random_5x5", "q_learning", "random_rounds"),
)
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
    """Its steps work in `folder`. What it keeps is `name` with .json and with .tar.gz."""

    def __init__(self, folder: Path, name: Path, patience: int = 1):
        self.folder, self.patience, self.began = folder, patience, time.monotonic()
        self.summary, self.archive = Path(f"{name}.json"), Path(f"{name}.tar.gz")
        self.rows: list[tuple[str, ...]] = []
        self.ended: list[str] = []  # the processes, by name
        self.lock = threading.Lock()
        name.parent.mkdir(parents=True, exist_ok=True)

    def run(self) -> None:
        with concurrent.futures.ThreadPoolExecutor(len(JOBS) + 1 if MANY_CORES else 2) as pool:
            for step in [
                pool.submit(self._tests),
                *(pool.submit(self._twice, job) for job in JOBS),
            ]:
                step.result()
        for work in WORKLOADS:
            self._timing(work)

    def _can_run(self, name: str) -> bool:
        missing = [one for one in LIBRARIES.get(name, ()) if not importlib.util.find_spec(one)]
        if missing:
            self._record(name, "NOT RUN", f"needs {' and '.join(missing)}")
        return not missing

    def _tests(self) -> None:
        if self._can_run("tests"):
            self._record("tests", *self._process("tests", CHECKS_TIMEOUT, "pytest", "-q", *TESTS))

    def _twice(self, job: str) -> None:
        if not self._can_run(job):
            return
        folders = [self.folder / f"{job}-{n}" for n in (1, 2)]
        resized = [f"--batch_size={SECOND_BATCH_SIZE[job]}"] if job in SECOND_BATCH_SIZE else []
        runs = (
            (folder.name, CHECKS_TIMEOUT, *JOBS[job].split(), *flags)
            for folder, flags in zip(folders, ([], resized), strict=True)
        )
        with concurrent.futures.ThreadPoolExecutor(2 if MANY_CORES else 1) as pool:
            ends = list(pool.map(lambda run: self._command(*run), runs))
        if failed := [end for end in ends if end[0] != "ok"]:
            self._record(f"{job}, twice", *failed[0])
            return
        may_differ = "provenance.json", "config.flags" if resized else ""
        names = sorted(path.name for path in folders[0].iterdir() if path.name not in may_differ)
        differing = [n for n in names if len({(one / n).read_bytes() for one in folders}) > 1]
        detail = f"{', '.join(differing)} differ" if differing else "the same bytes"
        detail += ", at two batch sizes" * bool(resized)
        self._record(f"{job}, twice", "FAILED" if differing else "ok", detail)

    def _timing(self, work: str) -> None:
        if not self._can_run(work):
            return
        outcome, detail = self._command(
            work, TOTAL_TIMEOUT, "benchmark", f"--only={work}", "--repeats=1", "--devices=1"
        )
        if outcome == "ok":
            result = json.loads((self.folder / work / "result.json").read_text())
            detail = f"{_best_speed(result['works'][0])}, on {result['device']['kind']}"
        self._record(work, outcome, detail)

    def _command(self, name: str, deadline: float, *words: str) -> tuple[str, str]:
        return self._process(
            name, deadline, "experiments", *words, "--noplot", f"--out={self.folder / name}"
        )

    def _process(self, name: str, deadline: float, *words: str) -> tuple[str, str]:
        """Returns the outcome and a detail."""
        if (left := self.began + self.patience * deadline - time.monotonic()) < 1:
            return "out of time", "not started"
        outcome = _outcome_of(words, log := self.folder / f"{name}.log", left)
        with self.lock:
            self.ended.append(name)
            if outcome != "ok":
                last = log.read_text(errors="replace").splitlines()[-LAST_LINES:]
                print(f"{name}: {outcome}. Its log ends:", *last, "", sep="\n", flush=True)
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
        """Returns the files of the steps that have ended, from the smallest up, while they fit."""
        logs = [self.folder / f"{name}.log" for name in self.ended]
        files = logs + [path for name in self.ended for path in self.folder.glob(f"{name}/*")]
        files.sort(key=lambda path: path.stat().st_size)
        totals = itertools.accumulate(path.stat().st_size for path in files)
        return [
            path for path, total in zip(files, totals, strict=True) if total < MAX_ARCHIVE_BYTES
        ]


def _outcome_of(words: Sequence[str], log: Path, seconds: float) -> str:
    """Runs a module. Each has its own cache, so that it compiles afresh."""
    with tempfile.TemporaryDirectory() as cache, log.open("wb") as output:
        own = {"BLUFFBOX_CACHE": cache, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        try:
            done = subprocess.run(
                [sys.executable, "-m", *words],
                stdout=output,
                stderr=output,
                env=os.environ | own,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return "FAILED" if done.returncode else "ok"


def _best_speed(work: Result) -> str:
    if "scaling" not in work:
        return f"{work['ours']['median']:,.0f} a second"
    size, speed = max(work["scaling"], key=lambda point: point[1])
    return f"{speed:,.0f} a second at a batch of {size:,}"


def _backend() -> str:
    """Asks in a process of its own, so that this one holds none of the card's memory."""
    code = "import jax; print(jax.default_backend())"
    done = subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, timeout=60
    )
    return done.stdout.strip()


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", default="runs", type=Path)
    parser.add_argument("--on_cpu", action="store_true")
    given = parser.parse_args(arguments)
    if _backend() != "gpu" and not given.on_cpu:
        print("FAILED: JAX found no GPU. To check on a CPU, add ON_CPU=1.", file=sys.stderr)
        return 1
    name = given.out / f"gpu-check-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    with tempfile.TemporaryDirectory() as folder:
        check = Check(Path(folder), name, CPU_TIMEOUT_FACTOR if given.on_cpu else 1)
        check.run()
    table = terminal.Table("The checks", ("Check", "Outcome", ""), check.rows)
    terminal.show([table, f"Saved {check.summary} and {check.archive}"])
    return any(outcome != "ok" for _, outcome, _ in check.rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
