"""Runs work as a host loop over compiled chunks, with progress, checkpoints and clean stops."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from bluffbox_common import formats, pytrees, storage
from bluffbox_common.errors import InputError
from bluffbox_common.migrations import checkpoints, flags, games
from bluffbox_common.pytrees import Tree
from experiments.output import terminal
from experiments.runs import devices, signals, stored
from experiments.runs.folder import Run

State = TypeVar("State")
TARGET_CHUNK_SECONDS, MAX_TARGET_CHUNK_SECONDS = 3, 30


class Plan(NamedTuple):
    """How `run_chunks` divides work into chunks.

    Attributes:
        unit: What the progress bar and the reported speed count, such as games.
        total: The number of steps.
        chunk: A chunk ends at every multiple of this number of steps.
        units_per_step: The number of units in one step.
        marks: Other steps at which a chunk must end. `run_chunks` calls `at_mark` at each.
        open_ended: Whether `total` is only an upper bound, and the state's arrays change in size.
        adaptive_multiple: If it is not 0, chunks are shortened to take about
            `TARGET_CHUNK_SECONDS`, and end at multiples of this number. Use it for work of unknown
            speed, such as a user's Python code. The result must not depend on where chunks end.
    """

    unit: str
    total: int
    chunk: int
    units_per_step: int = 1
    marks: Collection[int] = ()
    open_ended: bool = False
    adaptive_multiple: int = 0

    def next_chunk_end(self, done: int, speed: float, quickest: float = 0) -> int:
        """Returns the step at which the next chunk ends.

        Args:
            done: The number of steps done so far.
            speed: The steps per second of the last chunk, or 0 before the first.
            quickest: The duration of the quickest chunk so far, in seconds. A short chunk is padded
                to a whole batch, so this may be a fixed cost of every chunk. A chunk must be long
                enough to amortise it.
        """
        end = done - done % self.chunk + self.chunk
        if self.adaptive_multiple:
            seconds = np.clip(4 * quickest, TARGET_CHUNK_SECONDS, MAX_TARGET_CHUNK_SECONDS)
            reachable_step = int(devices.broadcast_from_first(np.int64(done + speed * seconds)))
            end = min(
                done + self.chunk,
                reachable_step - reachable_step % self.adaptive_multiple + self.adaptive_multiple,
            )
        return min(self.total, end, *(mark for mark in self.marks if mark > done))


def run_chunks(
    run: Run,
    plan: Plan,
    state: State,
    advance: Callable[[State, int, int], State],
    at_mark: Callable[[State, int], State] = lambda state, step: state,
    enough: Callable[[State], bool] = lambda state: False,
) -> State:
    """Calls `advance(state, start, stop)` for each chunk, and returns the final state.

    It resumes from the checkpoint if there is one. `state` is a pytree of arrays, and must hold
    everything that the result depends on. The loop ends early once `enough(state)` is true.
    """
    done, state = restore(run, plan, state)
    stopwatch = _Stopwatch()
    checkpoint_due = time.monotonic() + run.config.checkpoint_seconds
    bar = terminal.progress_bar(plan.unit, plan.total, done)
    with (
        contextlib.nullcontext(lambda steps: None) if plan.open_ended else bar as advance_bar,
        signals.deferred() as stop,
    ):
        while done < plan.total and not enough(state):
            speed = stopwatch.last_speed / plan.units_per_step
            end = plan.next_chunk_end(done, speed, stopwatch.quickest_seconds)
            with stopwatch.timing((end - done) * plan.units_per_step):
                state = jax.block_until_ready(advance(state, done, end))
            if end in plan.marks:
                state = at_mark(state, end)
            advance_bar(end - done)
            done = end
            # A signal may reach one process before the others.
            stopping = devices.on_any_process(stop.is_set())
            if stopping or time.monotonic() >= checkpoint_due:
                checkpoint_due = _checkpoint(run, done, state)
            if stopping:
                devices.wait_for_all()  # A process that exits would crash the others.
                raise KeyboardInterrupt
    if not plan.open_ended:
        stopwatch.report(run, plan.unit)
    return state


def evaluation_steps(total: int, points: int) -> list[int]:
    """Returns the steps at which to evaluate a learner. They are densest at the start."""
    return sorted({int(np.ceil(total * (n / points) ** 2)) for n in range(1, points + 1)})


class _Stopwatch:
    """Times the chunks. The first chunk includes compilation, so it is timed separately."""

    def __init__(self) -> None:
        self.first_seconds: float | None = None
        self.later_seconds = 0.0
        self.later_units = 0
        self.last_speed = 0.0
        self.quickest_seconds = 0.0

    @contextlib.contextmanager
    def timing(self, units: int) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        self.last_speed = units / max(seconds, 1e-6)
        self.quickest_seconds = min(self.quickest_seconds or seconds, seconds)
        if self.first_seconds is None:
            self.first_seconds = seconds
        else:
            self.later_seconds += seconds
            self.later_units += units

    def report(self, run: Run, unit: str) -> None:
        if self.first_seconds is None or not self.later_units:
            return
        speed = self.later_units / self.later_seconds
        run.timings |= {"first_chunk_seconds": self.first_seconds, f"{unit}_per_second": speed}
        shown = f"{speed:,.0f}" if speed > 100 else f"{speed:.3g}"
        run.notes.append(f"{shown} {unit}/s once compiled")


def _checkpoint(run: Run, done: int, state: Tree) -> float:
    """Saves the state, and returns when to save next. Saving gets at most 10% of the time."""
    began = time.monotonic()
    save(run, done, state)
    now, interval = time.monotonic(), run.config.checkpoint_seconds
    return now + max(interval, 10 * (now - began)) if interval else now


def save(run: Run, done: int, state: Tree) -> None:
    if run.folder is not None:
        header = {
            "settings": run.config.stored("result"),
            "done": done,
            "log_checksum": run.log_checksum,
        }
        arrays = _named(jax.tree.map(pytrees.storable, devices.unreplicate(state)))
        storage.save(run.folder / stored.CHECKPOINT, formats.CHECKPOINT, header, arrays)


def restore(run: Run, plan: Plan, state: State) -> tuple[int, State]:
    """Returns the steps done and the state, from the checkpoint if there is one."""
    done = 0
    if run.folder is not None and (path := run.folder / stored.CHECKPOINT).exists():
        done, state = _read(run, storage.Archive(path, formats.CHECKPOINT), plan, state)
    done = int(devices.broadcast_from_first(np.int64(done)))
    return done, devices.broadcast_from_first(state) if done else state


def owns_checkpoint(run: Run, checkpoint: storage.Archive) -> bool:
    """Returns whether a run with these settings wrote the checkpoint."""
    with checkpoint.reading():
        saved = {name: str(text) for name, text in dict(checkpoint.header["settings"]).items()}
    return not run.config.first_difference(
        flags.migrated(run.config.command, checkpoint.version, saved)
    )


def _read(
    run: Run, archive: storage.Archive, plan: Plan, initial_state: State
) -> tuple[int, State]:
    with archive.reading():
        done = int(archive.header["done"])
    if not owns_checkpoint(run, archive) or not 0 <= done <= plan.total:
        raise InputError(
            f"{archive.path} belongs to a run with other settings; move it out of the run folder"
        )
    if (
        migrated := checkpoints.migrated(run.config.command, archive, _named(initial_state))
    ) is None:
        return 0, initial_state
    migrated |= games.migrated(archive, initial_state).arrays

    def array(name: str, template: Any) -> Any:
        if name in migrated:
            return migrated[name]
        expected = pytrees.stored_shape_dtype(template)
        shape = None if plan.open_ended else expected.shape
        return pytrees.restored(archive.array(name, shape, expected.dtype), template)

    arrays = [array(*leaf) for leaf in _named(initial_state).items()]
    return done, jax.tree.unflatten(jax.tree.structure(initial_state), arrays)


def _named(state: Tree) -> dict[str, np.ndarray]:
    return pytrees.named_leaves(state, "state.")
