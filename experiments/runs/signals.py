"""Turns Ctrl-C and SIGTERM into a clean stop. Only a second Ctrl-C ends the process at once.

SLURM sends SIGTERM twice, and `timeout` sends any signal twice in quick succession. So a repeated
SIGTERM is ignored, and a second SIGINT counts only if it comes late enough to be from a person.
"""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
SAME_CTRL_C_SECONDS = 0.2  # A SIGINT that comes this soon after the first is a duplicate.

_watched = threading.Event()  # whether `watching` handles the signals of this process
_stop_requested = threading.Event()  # whether a signal has arrived
_deferring = threading.Event()  # whether `deferred` is in force


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Handles a command's signals. The first raises `KeyboardInterrupt`, except in `deferred`."""

    def handle(*_: object) -> None:
        if not _stop_requested.is_set():  # A later one must not interrupt the clean stop.
            _stop_requested.set()
            if not _deferring.is_set():
                raise KeyboardInterrupt

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_end_on_second_ctrl_c, args=[reader], daemon=True).start()
    for number in STOP_SIGNALS:
        signal.signal(number, handle)
    _watched.set()
    try:
        yield
    finally:
        if _stop_requested.is_set():  # Python drops its handlers as it exits.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _end_on_second_ctrl_c(signals: socket.socket) -> None:
    """Exits on a second Ctrl-C. It needs a thread, as no handler runs during compiled code."""

    def wait_for_ctrl_c() -> None:
        while signal.SIGINT not in signals.recv(4096):
            pass

    wait_for_ctrl_c()
    time.sleep(SAME_CTRL_C_SECONDS)
    signals.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        signals.recv(4096)  # Discards the duplicates.
    signals.setblocking(True)
    wait_for_ctrl_c()
    show_cursor = b"\x1b[?25h" if os.isatty(2) else b""
    os.write(2, show_cursor + b"\nStopped at once. --resume continues from the last checkpoint.\n")
    os._exit(130)


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """Defers signals. Yields an event that a signal sets, so the caller can stop safely."""
    if not _watched.is_set():
        with _own_handlers() as stop:
            yield stop
        return
    _deferring.set()
    try:
        yield _stop_requested  # If this caller misses a late signal, the next caller sees it.
    finally:
        _deferring.clear()


@contextlib.contextmanager
def _own_handlers() -> Iterator[threading.Event]:
    """Defers signals in a script or a notebook, where `watching` is not active.

    A second Ctrl-C raises `KeyboardInterrupt` as soon as control returns to Python.
    """
    stop, ctrl_c_times = threading.Event(), []

    def handle(number: int, _: object) -> None:
        stop.set()
        if number == signal.SIGINT:
            ctrl_c_times.append(time.monotonic())
            if ctrl_c_times[-1] - ctrl_c_times[0] > SAME_CTRL_C_SECONDS:
                raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop
    if stop.is_set():  # A signal that came after the caller's last check must not be lost.
        raise KeyboardInterrupt
