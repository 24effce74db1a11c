"""`benchmark`: times each workload in bluffbox and in its peers.

A peer is another implementation of the same workload, such as OpenSpiel's or a Numba loop.
"""

import functools
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import jax

from bluffbox_common import backend
from bluffbox_common.errors import InputError
from experiments.benchmark import WORKLOADS, Config
from experiments.benchmarks import timing
from experiments.benchmarks.cases import Case, Scale
from experiments.flags.config import split_commas
from experiments.output import charts, terminal
from experiments.runs import devices, provenance
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result

BATCH_SIZES = 16, 256, 4096, 65536
GPU_BATCH_SIZES = 2**10, 2**14, 2**18


def run(config: Config) -> FinishedRun:
    if config.processes > 1:
        raise InputError("--processes does not apply: benchmark measures one process")
    config = devices.start(config)
    names = split_commas(config.only) or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        raise InputError(f"--only takes {', '.join(WORKLOADS)}, not {unknown[0]!r}")
    scale = Scale(config.devices or 1, config.quick)
    chosen = {name: WORKLOADS[name](scale) for name in names}
    cache = jax.config.values["jax_enable_compilation_cache"]
    jax.config.update("jax_enable_compilation_cache", False)  # A cache would hide compile times.
    try:
        return execute(config, lambda run: _work(run, config, chosen))
    finally:
        jax.config.update("jax_enable_compilation_cache", cache)


def _work(run: Run, config: Config, chosen: dict[str, Case]) -> Result:
    def measure(
        sides: Sequence[Callable[[], timing.Workload]], repeats: int, seconds: float, *pinned: int
    ) -> list[Result]:
        return timing.measure(sides, repeats, seconds * (not config.quick), config.seed, pinned)

    works = []
    with terminal.progress_bar("benchmarks", len(chosen)) as advance:
        for name, case in chosen.items():
            peers = {}
            for peer in case.peers:
                try:
                    function = _imported(peer.function)
                except ImportError as missing:
                    run.notes.append(f"{name} was not measured in {peer.name}: {missing}")
                else:
                    peers[peer.name] = functools.partial(function, *peer.arguments)
            work: Result = {"name": name, "title": case.title}
            sides: list[Callable[[], timing.Workload]] = [case.ours, *peers.values()]
            if "Numba" in peers and backend.on_cpu() and timing.CAN_PIN_TO_ONE_CORE:
                alone = WORKLOADS[name](Scale(1, config.quick)).ours
                found = measure([*sides, alone], config.repeats, 1, len(sides))
                work["ours"], *theirs, work["one_core"] = found
            else:
                work["ours"], *theirs = measure(sides, config.repeats, 1)
            work["peers"] = dict(zip(peers, theirs, strict=True))
            if (quality := case.quality) and peers:
                work["quality"] = {
                    "name": quality.name,
                    "moves": quality.moves,
                    "ours": quality.ours(quality.moves, config.seed),
                    "theirs": _imported(quality.theirs)(quality.moves, config.seed),
                }
            if case.takes_batch_size and config.scaling:
                every_size = BATCH_SIZES if backend.on_cpu() else GPU_BATCH_SIZES
                sizes = every_size[:2] if config.quick else every_size
                found = measure([functools.partial(case.ours, n) for n in sizes], 3, 0.2)
                work["scaling"] = [(n, x["median"]) for n, x in zip(sizes, found, strict=True)]
            works.append(work)
            advance(1)
    run.table(
        "speeds",
        (
            {"work": work["name"], "side": side}
            | {key: found[key] for key in ("median", "low", "high")}
            for work in works
            for side, found in _sides(work).items()
        ),
    )
    run.table(
        "scaling",
        (
            {"work": work["name"], "batch_size": size, "median": speed}
            for work in works
            for size, speed in work.get("scaling", ())
        ),
    )
    if any("scaling" in work for work in works):
        run.plot("throughput", _draw, works)
    return {"device": provenance.device(), "devices": config.devices, "works": works}


def _sides(work: Result) -> dict[str, Result]:
    alone = {"bluffbox on one core": work["one_core"]} if "one_core" in work else {}
    return {"bluffbox": work["ours"]} | alone | work["peers"]


def _imported(function: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(f"experiments.benchmarks.{function}")


def summary(result: Result) -> terminal.Summary:
    def rate(found: Result) -> str:
        return "{} ({} to {})".format(
            *(charts.compact(found[k]) for k in ("median", "low", "high"))
        )

    own_rows, peer_rows = [], []
    for work in result["works"]:
        found, peak = work["ours"], work["ours"]["peak_megabytes"]
        memory = "" if peak is None else f"{peak:.0f}"
        own_rows.append((work["title"], rate(found), f"{found['compile_seconds']:.1f}", memory))
        for name, peer in work["peers"].items():
            ratios = (
                f"{work[side]['median'] / peer['median']:,.1f}x" if side in work else ""
                for side in ("ours", "one_core")
            )
            peer_rows.append((work["title"], name, rate(peer), *ratios))
    title = "bluffbox on {kind} ({processor}, {cores} cores)".format(**result["device"])
    own_columns = "Benchmark", "Per second: median (range)", "Compile time (s)", "Extra peak MB"
    peer_columns = "Benchmark", "Peer", "Per second", "Our speed-up", "Our speed-up on one core"
    return [
        terminal.Table(title, own_columns, own_rows),
        terminal.Table("Other implementations (peers), each on one core", peer_columns, peer_rows),
        *(_quality(work) for work in result["works"] if "quality" in work),
    ]


def _quality(work: Result) -> str:
    found = "after {moves:,} moves our {name} is {ours:.3f}, and the peer's is {theirs:.3f}"
    return f"{work['title']}: {found.format(**work['quality'])}."


def _draw(figure: charts.Figure, works: list[Result]) -> None:
    axes = figure.subplots()
    for work in works:
        if "scaling" in work:
            axes.plot(*zip(*work["scaling"], strict=True), "o-", label=work["title"])
    charts.log_scale(axes)
    axes.set(
        xlabel="Batch size",
        ylabel="Count per second",
        title="Throughput against batch size",
    )
    charts.legend(axes)
