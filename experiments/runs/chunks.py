"""Long work as a host loop over compiled chunks, with progress, checkpoints and a clean stop."""

import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from bluffbox_common import pytrees, storage
from bluffbox_common.errors import InputError
from experiments.output import terminal
from experiments.runs import devices, signals, stored
from experiments.runs.folder import Run

State = TypeVar("State")


class Plan(NamedTuple):
    """Work of `total` steps, cut at every multiple of `chunk`."""

    unit: str  # what the progress bar and the speed count
    total: int
    chunk: int
    units_per_step: int = 1
    marks: Collection[int] = ()  # steps at which to cut as well, and call `at_mark`


def run_chunks(
    run: Run,
    plan: Plan,
    state: State,
    advance: Callable[[State, int, int], State],
    at_mark: Callable[[State, int], State] = lambda state, step: state,
    enough: Callable[[State], bool] = lambda state: False,
) -> State:
    """Applies advance(state, start, stop) up to the total, from the checkpoint if there is one.

    `state` is a pytree of arrays, and must hold everything that the result depends on. The work
    ends early once it is `enough`.
    """
    done, state = _restore(run, plan, state)
    seconds: list[float] = []  # for the first chunk, which compiles, and then for the rest
    timed, due = 0, time.monotonic() + run.config.checkpoint_seconds
    with (
        terminal.progress_bar(plan.unit, plan.total, done) as move_bar,
        signals.held_back() as stop,
    ):
        while done < plan.total and not enough(state):
            end = min(plan.total, done - done % plan.chunk + plan.chunk)
            end = min([end, *(mark for mark in plan.marks if mark > done)])
            began = time.perf_counter()
            state = jax.block_until_ready(advance(state, done, end))
            timed += (end - done) * bool(seconds)
            seconds[1:] = [sum(seconds[1:]) + time.perf_counter() - began]
            state = at_mark(state, end) if end in plan.marks else state
            move_bar(end - done)
            done = end
            if stop.is_set() or time.monotonic() >= due:
                began = time.monotonic()
                _save(run, done, state)
                # However large the state, saving it takes at most a tenth of the time.
                pause = max(run.config.checkpoint_seconds, 10 * (time.monotonic() - began))
                due = time.monotonic() + pause * (run.config.checkpoint_seconds > 0)
            if stop.is_set():
                raise KeyboardInterrupt
    if timed:
        speed = timed * plan.units_per_step / seconds[1]
        run.timings |= {"first_chunk_seconds": seconds[0], f"{plan.unit}_per_second": speed}
        shown = f"{speed:,.0f}" if speed > 100 else f"{speed:.3g}"
        run.notes.append(f"{shown} {plan.unit}/s once compiled")
    return state


def curve_marks(total: int, points: int) -> list[int]:
    """Returns the steps at which to measure a learner. They crowd the start, where it is steep."""
    return sorted({int(np.ceil(total * (n / points) ** 2)) for n in range(1, points + 1)})


def _save(run: Run, done: int, state: Any) -> None:
    if run.folder is not None:
        header = {
            "settings": run.config.stored("result"),
            "done": done,
            "log_checksum": run.log_checksum,
        }
        arrays = dict(_named(devices.local(state)))
        storage.save(
            run.folder / stored.CHECKPOINT, "checkpoint", storage.CHECKPOINT_VERSION, header, arrays
        )


def _restore(run: Run, plan: Plan, state: State) -> tuple[int, State]:
    done = 0
    if run.folder is not None and (path := run.folder / stored.CHECKPOINT).exists():
        archive = storage.Archive(path, "checkpoint", storage.CHECKPOINT_VERSION)
        with archive.reading():
            done, settings = int(archive.header["done"]), dict(archive.header["settings"])
        if run.config.differs(settings) or not 0 <= done <= plan.total:
            raise InputError(f"{path} belongs to a run with other settings; move it away")
        arrays = [archive.array(name, like.shape, like.dtype) for name, like in _named(state)]
        state = jax.tree.unflatten(jax.tree.structure(state), arrays)
    done = int(devices.from_first(np.int64(done)))
    return done, devices.from_first(state) if done else state


def _named(state: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree.leaves_with_path(state)
    return [("state." + pytrees.name_of(at), x) for at, x in leaves]
