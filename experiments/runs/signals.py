"""Ctrl-C and SIGTERM: the first asks for a clean stop, and the second ends the process."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Iterator

STOPS = signal.SIGINT, signal.SIGTERM
_watched = threading.Event()


def end_on_second() -> None:
    """Watches from a thread, as Python runs no handler while it waits for compiled code."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())

    def watch() -> None:
        numbers = (number for (number,) in iter(lambda: reader.recv(1), b"") if number in STOPS)
        if next(numbers, None) and next(numbers, None):
            show_cursor = b"\x1b[?25h" if os.isatty(2) else b""
            os.write(
                2, show_cursor + b"\nStopped at once. --resume goes on from the last checkpoint.\n"
            )
            os._exit(130)

    threading.Thread(target=watch, daemon=True).start()
    _watched.set()


@contextlib.contextmanager
def held_back() -> Iterator[threading.Event]:
    """Turns a first signal into an event. In a notebook, a second raises when Python next runs."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set() and not _watched.is_set():
            raise KeyboardInterrupt
        stop.set()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in STOPS:
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop
