import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest

from experiments.flags.config import Config
from experiments.runs import chunks
from experiments.runs.folder import Run
from tests.helpers import ROOT, break_off

TOURNAMENT = (
    "dice_tournament --agents=random,threshold --dice=2 --batch_size=8 --noplot --log_games"
)
RUNS = [
    f"{TOURNAMENT} --games=50",
    "boxes_train --board=1x2 --games=2e4 --judged=2 --noplot",
    pytest.param(
        "boxes_train --board=1x1 --learner=network --model=graph --depth=1 --batch_size=8"
        " --games=200",
        marks=pytest.mark.slow,
    ),
    "boxes_evaluate --player=greedy --games=20 --batch_size=8 --log_games --noplot",
    "dice_solve --faces=2 --iterations=64 --noplot",
    "dice_solve --whole_game --dice=2 --faces=2 --iterations=150 --target=0 --noplot",
    pytest.param(
        "dice_exploit --method=search --dice=2 --agent=zi --threshold=0.01 --noplot",
        marks=pytest.mark.slow,
    ),
    "dice_exploit --faces=6 --agent=threshold --samples=2 --noplot",
    "dice_train --players=2 --dice=1 --faces=2 --width=4 --batch_size=4 --moves=300 --noplot",
    pytest.param(
        "dice_fit --agent=threshold --players=2 --dice=1 --faces=2 --logged_games=20 --steps=5",
        marks=pytest.mark.slow,
    ),
    pytest.param(
        "sweep --grid=discount=0.5,1 --set=board=1x2;games=2e4 --seeds=2 --noplot",
        marks=pytest.mark.slow,
    ),
]


def outputs(folder):
    """Returns everything that a run stores, but for its timings."""
    paths = [p for p in Path(folder).rglob("*") if p.is_file() and p.name != "provenance.json"]
    return {
        str(p.relative_to(folder)): [x.tolist() for x in np.load(p).values()]
        if p.suffix == ".npz"
        else p.read_bytes()
        for p in paths
    }


@pytest.mark.parametrize("line", RUNS)
def test_a_run_that_filled_the_disk_resumes_to_the_same_result(bluffbox, monkeypatch, line):
    monkeypatch.setattr("experiments.dice.fit.STEPS_PER_CHUNK", 1)
    bluffbox(*line.split(), "--out=whole")
    break_off(bluffbox, monkeypatch, line, "broken")
    starts, real = [], chunks.restore
    monkeypatch.setattr(chunks, "restore", lambda *a: starts.append(found := real(*a)) or found)
    bluffbox(line.split()[0], "--out=broken", "--resume")
    assert starts[0][0] > 0 and outputs("broken") == outputs("whole")


@pytest.mark.slow
def test_paced_work_is_cut_by_its_speed_at_multiples_of_its_pace():
    plan, seconds = (
        chunks.Plan("games", 5000, 1024, adaptive_multiple=32),
        chunks.TARGET_CHUNK_SECONDS,
    )
    cuts = [plan.next_chunk_end(64, speed / seconds) for speed in (0, 1, 100, 10**6)]
    assert cuts == [96, 96, 192, 64 + 1024] and plan.next_chunk_end(4992, 10**6) == 5000
    assert plan._replace(adaptive_multiple=0).next_chunk_end(64, 0) == 1024


def test_paced_work_outgrows_a_fixed_cost_that_is_longer_than_its_pace(monkeypatch):
    clock, fixed, each = [0.0], 2 * chunks.TARGET_CHUNK_SECONDS, 0.02

    def advance(state, start, stop):
        clock[0] += fixed + each * (stop - start)
        return state

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    plan = chunks.Plan("games", 5120, 512, adaptive_multiple=2)
    chunks.run_chunks(Run(Config(), None), plan, np.zeros(()), advance)
    assert clock[0] < 1.3 * 10 * (fixed + each * 512)  # ten whole batches


def test_a_folder_is_never_harmed_by_a_run_that_is_refused(bluffbox, monkeypatch):
    break_off(bluffbox, monkeypatch, RUNS[0], "a")
    break_off(bluffbox, monkeypatch, f"{RUNS[0]} --seed=1", "foreign")
    path, resume = Path("a/checkpoint.npz"), ("dice_tournament", "--out=a", "--resume")
    good, flags = path.read_bytes(), Path("a/config.flags").read_text()

    def refused(message, *line):
        before = {p: p.read_bytes() for p in Path("a").iterdir()}
        assert message in bluffbox(*line or resume, fails=True)
        assert {p: p.read_bytes() for p in Path("a").iterdir()} == before

    refused("already holds a run", *resume[:2])
    refused("--games=60 conflicts", *resume, "--games=60")
    refused("holds a dice_tournament run", "boxes_train", *resume[1:])
    with filelock.FileLock("a/.lock"):
        refused("another process")
    for data, message in (
        (good[:200], "damaged"),
        (Path("foreign", path.name).read_bytes(), "other settings"),
    ):
        path.write_bytes(data)
        refused(message)
    np.savez(path, header=np.frombuffer(b'{"format": "bluffbox checkpoint", "version": 9}', "u1"))
    refused("format version 9")
    path.write_bytes(good)
    Path("a/config.flags").write_text(flags.replace("version 3", "version 9"))
    refused("format version 9")
    Path("a/config.flags").write_text(flags)
    assert (
        bluffbox(*resume, "--batch_size=5").splitlines()[:6] == bluffbox(*resume).splitlines()[:6]
    )


@pytest.fixture
def start():
    started = []

    def one(line, *more):
        name, *flags = line.split()
        command = [sys.executable, "-m", f"experiments.{name}", *flags, *more]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, env=environment, **pipes))
        return started[-1]

    yield one
    for process in started:
        process.kill()
        process.communicate()


def wait_for_checkpoint(folder, process):
    path = Path(folder, "checkpoint.npz")
    before = path.read_bytes() if path.exists() else None
    while not path.exists() or path.read_bytes() == before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


@pytest.mark.slow
def test_signals_lose_nothing(bluffbox, start):
    line = f"{TOURNAMENT} --games=800 --devices=1"
    bluffbox(*line.split(), "--out=whole")
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        process = start(line, "--out=broken", "--resume", "--checkpoint_seconds=0")
        wait_for_checkpoint("broken", process)
        process.send_signal(number)
        error = process.communicate(timeout=120)[1]
        assert process.returncode and "Traceback" not in error
        assert number == signal.SIGKILL or "--resume --out=broken" in error
    bluffbox("dice_tournament", "--out=broken", "--resume")
    assert outputs("broken") == outputs("whole")


@pytest.mark.slow
def test_a_second_ctrl_c_ends_a_chunk_that_would_never_end(bluffbox, start):
    Path("stuck.py").write_text(
        "import pathlib, time\ndef bot(turn):\n    pathlib.Path('asked').touch()\n    "
        "time.sleep(600)\n"
    )
    process = start("dice_tournament --agents=stuck.bot,stuck.bot --dice=1 --games=4 --out=a")
    for _ in range(1200):
        if Path("asked").exists():
            break
        time.sleep(0.1)
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        time.sleep(1)
    error = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Stopped at once" in error and "Traceback" not in error


@pytest.fixture
def pair(start):
    if jax.default_backend() != "cpu":
        pytest.skip("two processes on one machine would need a GPU each")

    def two(line, *more):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"
        return [
            start(line, "--processes=2", f"--process_id={n}", address, f"--out=p{n}", *more)
            for n in (0, 1)
        ]

    return two


@pytest.mark.slow
def test_two_processes_give_the_same_result_and_survive_a_death(bluffbox, pair):
    line = f"{TOURNAMENT} --games=400 --devices=2"
    bluffbox(*line.split(), "--out=whole")
    first, second = pair(line, "--checkpoint_seconds=0")
    wait_for_checkpoint("p0", first)
    second.kill()
    error = first.communicate(timeout=120)[1]
    assert first.returncode and "another process" in error and "Traceback" not in error
    for process in pair(line, "--resume"):
        error = process.communicate(timeout=240)[1]
        assert process.returncode == 0, error
    assert outputs("p0") == outputs("whole") and not Path("p1").exists()
    assert json.loads(Path("p0/provenance.json").read_text())["device"]["processes"] == 2


@pytest.mark.slow
def test_two_processes_train_the_same_table(bluffbox, pair):
    bluffbox(*RUNS[1].split(), "--out=whole", "--devices=2")
    for process in pair(RUNS[1]):
        error = process.communicate(timeout=240)[1]
        assert process.returncode == 0, error
    assert outputs("p0") == outputs("whole")


def test_a_result_is_shown_before_its_plots_and_saved_even_if_showing_fails(bluffbox, monkeypatch):
    def closed_pipe(parts):
        present.extend(path.name for path in Path("a").iterdir())
        raise OSError(5, "Input/output error")

    present = []
    monkeypatch.setattr("experiments.output.terminal.show", closed_pipe)
    bluffbox("boxes_solve", "--board=1", "--out=a", fails=True)
    assert "moves.csv" in present and not any(name.endswith(".png") for name in present)
    assert json.loads(Path("a/result.json").read_text())["value"] == -1 and list(
        Path("a").glob("*.png")
    )


@pytest.mark.parametrize("signalled", [(0, 1), (1,)])
@pytest.mark.slow
def test_sigterm_stops_several_processes_at_a_checkpoint(bluffbox, pair, signalled):
    processes = pair(f"{TOURNAMENT} --games=1e7 --devices=2", "--checkpoint_seconds=1e6")
    while not Path("p0/games.jsonl.unfinished").exists():
        assert processes[0].poll() is None, processes[0].communicate()
        time.sleep(0.05)
    for number in signalled:
        processes[number].terminate()
    for process in processes:
        error = process.communicate(timeout=60)[1]
        assert process.returncode == 130, error
    assert json.loads(np.load("p0/checkpoint.npz")["header"].tobytes())["done"] > 0


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_file_system_without_flock_still_runs_and_still_locks(bluffbox, monkeypatch, code):
    def flock(*given):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    line = "boxes_solve", "--board=1", "--noplot", "--resume", "--out=a"
    bluffbox(*line)
    with filelock.SoftFileLock("a/.running"):
        assert "another process" in bluffbox(*line, fails=True)
    killed = (
        "import filelock, os; (x := filelock.SoftFileLock('a/.running')).acquire(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert Path("a/.running").exists() and bluffbox(*line)
