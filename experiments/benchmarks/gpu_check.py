"""`make gpu-check`: all that one short loan of a GPU must show. It also runs on a CPU.

It runs the tests that concern a backend, runs each main job twice to compare the bytes, and then
times the hot loops over batch sizes. Every step is a process with a deadline, whose log is kept.
"""

import concurrent.futures
import datetime
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from bluffbox_common.storage import atomic
from experiments.output import terminal
from experiments.runs.stored import json_text

SECONDS, CHECKS_SECONDS = 460, 300  # in all, and for what comes before the timings
TESTS = "tests/test_accelerators.py", "tests/experiments/runs/test_threefry.py"
TEST_PACKAGES = "pytest", "hypothesis"
JOBS = {
    "table": "boxes_train --games=1e5 --judged=0",
    "network": "boxes_train --learner=network --board=1x3 --games=512 --judged=0",
    "match": "boxes_evaluate --player=chains --opponent=greedy --board=5x5 --log_games",
    "tournament": "dice_tournament --agents=ni,zi,ei --games=32 --log_games",
    "self-play": "dice_train --players=2 --moves=2e4",
    "equilibrium": "dice_solve --iterations=64",
}
WORKS = "env_boxes", "env_dice", "random_5x5", "q_learning", "random_rounds"


class Check:
    def __init__(self, folder: Path):
        self.folder, self.began = folder, time.monotonic()
        self.rows: list[tuple[str, ...]] = []
        self.lock = threading.Lock()
        folder.mkdir(parents=True)

    def run(self) -> None:
        with concurrent.futures.ThreadPoolExecutor(
            len(JOBS) + 1 if (os.cpu_count() or 1) > 7 else 2
        ) as pool:
            for step in [
                pool.submit(self._tests),
                *(pool.submit(self._twice, job) for job in JOBS),
            ]:
                step.result()
        for work in WORKS:
            self._timing(work)

    def _tests(self) -> None:
        if missing := [name for name in TEST_PACKAGES if not importlib.util.find_spec(name)]:
            self._record("tests", "skipped", f"needs {' and '.join(missing)}")
        else:
            self._record("tests", *self._process("tests", CHECKS_SECONDS, "pytest", "-q", *TESTS))

    def _twice(self, job: str) -> None:
        folders = [self.folder / f"{job}-{n}" for n in (1, 2)]
        for folder in folders:
            outcome, detail = self._command(folder.name, CHECKS_SECONDS, *JOBS[job].split())
            if outcome != "ok":
                self._record(f"{job}, twice", outcome, detail)
                return
        names = sorted(path.name for path in folders[0].iterdir() if path.name != "provenance.json")
        differing = [n for n in names if len({(one / n).read_bytes() for one in folders}) > 1]
        detail = f"{', '.join(differing)} differ" if differing else "the same bytes"
        self._record(f"{job}, twice", "FAILED" if differing else "ok", detail)

    def _timing(self, work: str) -> None:
        outcome, detail = self._command(
            work, SECONDS, "benchmark", f"--only={work}", "--repeats=1", "--devices=1"
        )
        if outcome == "ok":
            result = json.loads((self.folder / work / "result.json").read_text())
            size, speed = max(result["works"][0]["scaling"], key=lambda point: point[1])
            detail = f"{speed:,.0f} a second at a batch of {size:,}, on {result['device']['kind']}"
        self._record(work, outcome, detail)

    def _command(self, name: str, deadline: float, *words: str) -> tuple[str, str]:
        return self._process(
            name, deadline, "experiments", *words, "--noplot", f"--out={self.folder / name}"
        )

    def _process(self, name: str, deadline: float, *words: str) -> tuple[str, str]:
        """Returns the outcome and a detail. Each has its own cache, so that it compiles afresh."""
        if (left := self.began + deadline - time.monotonic()) < 1:
            return "out of time", "not started"
        with tempfile.TemporaryDirectory() as cache, open(self.folder / f"{name}.log", "wb") as log:
            own = {"BLUFFBOX_CACHE": cache, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
            try:
                done = subprocess.run(
                    [sys.executable, "-m", *words],
                    stdout=log,
                    stderr=log,
                    env=os.environ | own,
                    timeout=left,
                )
            except subprocess.TimeoutExpired:
                return "out of time", f"see {name}.log"
        return "FAILED" if done.returncode else "ok", f"see {name}.log"

    def _record(self, *row: str) -> None:
        with self.lock, atomic(self.folder / "checks.json") as file:
            self.rows.append(row)
            file.write(json_text("checks", {"checks": self.rows}).encode())


def main() -> int:
    now = datetime.datetime.now()
    check = Check(Path(sys.argv[1] if sys.argv[1:] else "runs") / f"gpu-check-{now:%Y%m%d-%H%M%S}")
    check.run()
    terminal.show(
        [terminal.Table(f"Saved in {check.folder}", ("Check", "Outcome", ""), check.rows)]
    )
    return any(outcome not in ("ok", "skipped") for _, outcome, _ in check.rows)


if __name__ == "__main__":
    sys.exit(main())
