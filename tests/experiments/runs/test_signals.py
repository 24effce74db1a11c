"""Signals that come more than once, as they do from SLURM and from `timeout`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bluffbox_common import formats, storage
from tests.helpers import ROOT

SEND = """
import signal, time
def send(names):
    for name in names.split():
        time.sleep(0.5) if name == "wait" else signal.raise_signal(getattr(signal, "SIG" + name))
    time.sleep(0.5)
"""
# A command whose work gets signals, and then has to clean up.
COMMAND = """
import contextlib, sys
from experiments import cli
from experiments.runs import signals
def work(arguments):
    first, later, place = arguments
    with contextlib.nullcontext() if place == "outside" else signals.deferred() as stop:
        try:
            send(first)
        finally:
            send(later)
            print("saved")
        if stop.is_set():
            raise KeyboardInterrupt
cli._dispatch = work
sys.exit(cli.launch(sys.argv[1:])) if sys.argv[3] == "script" else cli.main()
"""


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("place", ["in a chunk", "outside", "script"])
@pytest.mark.parametrize(
    "first, later, is_saved",
    [("TERM", "CONT TERM INT TERM", True), ("INT INT", "TERM", True), ("INT", "wait INT", False)],
)
@pytest.mark.slow
def test_only_a_second_ctrl_c_cancels_a_clean_stop(first, later, is_saved, place):
    done = python("-c", SEND + COMMAND, first, later, place)
    assert (done.returncode, "saved" in done.stdout) == (130, is_saved), done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_sweep_saves_its_checkpoint_after_two_sigterms(bluffbox):
    bot = "unsent = ['TERM CONT TERM']\ndef bot(turn):\n    if unsent: send(unsent.pop())\n"
    Path("mine.py").write_text(f"{SEND}{bot}    return turn.legal[0]\n")
    flags = "--set=agents=mine.bot,random; dice=1; faces=2; games=1000", "--devices=1", "--out=a"
    done = python("-m", "experiments", "sweep", "dice_tournament", *flags)
    assert done.returncode == 130 and "sweep --resume --out=a" in done.stderr, done.stderr
    saved = storage.Archive(Path("a/point0-seed0/checkpoint.npz"), formats.CHECKPOINT)
    assert 0 < saved.header["done"] < 1000 and not Path("a/point0-seed1").exists()
