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
    cases = {name: WORKLOADS[name](scale) for name in names}
    cache_was_enabled = jax.config.values["jax_enable_compilation_cache"]
    jax.config.update("jax_enable_compilation_cache", False)  # A cache would hide compile times.
    try:
        return execute(config, lambda run: _work(run, config, cases))
    finally:
        jax.config.update("jax_enable_compilation_cache", cache_was_enabled)


def _work(run: Run, config: Config, cases: dict[str, Case]) -> Result:
    def measure(
        implementations: Sequence[Callable[[], timing.Workload]],
        repeats: int,
        seconds: float,
        *pinned: int,
    ) -> list[Result]:
        return timing.measure(
            implementations, repeats, seconds * (not config.quick), config.seed, pinned
        )

    benchmarks = []
    with terminal.progress_bar("benchmarks", len(cases)) as advance:
        for name, case in cases.items():
            peers = {}
            for peer in case.peers:
                try:
                    function = _imported(peer.function)
                except ImportError as missing:
                    run.notes.append(f"{name} was not measured in {peer.name}: {missing}")
                else:
                    peers[peer.name] = functools.partial(function, *peer.arguments)
            benchmark: Result = {"name": name, "title": case.title}
            implementations: list[Callable[[], timing.Workload]] = [case.ours, *peers.values()]
            if "Numba" in peers and backend.on_cpu() and timing.CAN_PIN_TO_ONE_CORE:
                on_one_device = WORKLOADS[name](Scale(1, config.quick)).ours
                timings = measure(
                    [*implementations, on_one_device], config.repeats, 1, len(implementations)
                )
                benchmark["ours"], *peer_timings, benchmark["one_core"] = timings
            else:
                benchmark["ours"], *peer_timings = measure(implementations, config.repeats, 1)
            benchmark["peers"] = dict(zip(peers, peer_timings, strict=True))
            if (quality := case.quality) and peers:
                benchmark["quality"] = {
                    "name": quality.name,
                    "moves": quality.moves,
                    "ours": quality.ours(quality.moves, config.seed),
                    "theirs": _imported(quality.theirs)(quality.moves, config.seed),
                }
            if case.takes_batch_size and config.scaling:
                all_sizes = BATCH_SIZES if backend.on_cpu() else GPU_BATCH_SIZES
                sizes = all_sizes[:2] if config.quick else all_sizes
                timings = measure([functools.partial(case.ours, n) for n in sizes], 3, 0.2)
                benchmark["scaling"] = [
                    (n, x["median"]) for n, x in zip(sizes, timings, strict=True)
                ]
            benchmarks.append(benchmark)
            advance(1)
    run.table(
        "speeds",
        (
            {"work": benchmark["name"], "side": implementation}
            | {key: speed_stats[key] for key in ("median", "low", "high")}
            for benchmark in benchmarks
            for implementation, speed_stats in _sides(benchmark).items()
        ),
    )
    run.table(
        "scaling",
        (
            {"work": benchmark["name"], "batch_size": size, "median": speed}
            for benchmark in benchmarks
            for size, speed in benchmark.get("scaling", ())
        ),
    )
    if any("scaling" in benchmark for benchmark in benchmarks):
        run.plot("throughput", _draw, benchmarks)
    return {"device": provenance.device(), "devices": config.devices, "works": benchmarks}


def _sides(benchmark: Result) -> dict[str, Result]:
    """Returns the timing of each implementation of one benchmark, by name."""
    one_core = {"bluffbox on one core": benchmark["one_core"]} if "one_core" in benchmark else {}
    return {"bluffbox": benchmark["ours"]} | one_core | benchmark["peers"]


def _imported(function: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(f"experiments.benchmarks.{function}")


def summary(result: Result) -> terminal.Summary:
    def rate(speed_stats: Result) -> str:
        return "{} ({} to {})".format(
            *(charts.compact(speed_stats[k]) for k in ("median", "low", "high"))
        )

    our_rows, peer_rows = [], []
    for benchmark in result["works"]:
        speed_stats, peak = benchmark["ours"], benchmark["ours"]["peak_megabytes"]
        memory = "" if peak is None else f"{peak:.0f}"
        our_rows.append(
            (benchmark["title"], rate(speed_stats), f"{speed_stats['compile_seconds']:.1f}", memory)
        )
        for name, peer in benchmark["peers"].items():
            ratios = (
                f"{benchmark[side]['median'] / peer['median']:,.1f}x" if side in benchmark else ""
                for side in ("ours", "one_core")
            )
            peer_rows.append((benchmark["title"], name, rate(peer), *ratios))
    title = "bluffbox on {kind} ({processor}, {cores} cores)".format(**result["device"])
    our_columns = (
        "Benchmark",
        "Per second: median (range)",
        "Compile time (s)",
        "Extra peak memory (MB)",
    )
    peer_columns = "Benchmark", "Peer", "Per second", "Our speed-up", "Our speed-up on one core"
    return [
        terminal.Table(title, our_columns, our_rows),
        terminal.Table("Other implementations (peers), each on one core", peer_columns, peer_rows),
        *(_quality(benchmark) for benchmark in result["works"] if "quality" in benchmark),
    ]


def _quality(benchmark: Result) -> str:
    template = "after {moves:,} moves our {name} is {ours:.3f}, and the peer's is {theirs:.3f}"
    return f"{benchmark['title']}: {template.format(**benchmark['quality'])}."


def _draw(figure: charts.Figure, benchmarks: list[Result]) -> None:
    axes = figure.subplots()
    for benchmark in benchmarks:
        if "scaling" in benchmark:
            axes.plot(*zip(*benchmark["scaling"], strict=True), "o-", label=benchmark["title"])
    charts.log_scale(axes)
    axes.set(
        xlabel="Batch size",
        ylabel="Throughput, per second",
        title="Throughput against batch size",
    )
    charts.legend(axes)
