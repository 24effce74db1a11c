"""The benchmarks, each measured beside its peers."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from bluffbox_common import backend
from bluffbox_common.errors import InputError
from experiments.benchmark import Config
from experiments.benchmarks import ours, timing
from experiments.output import charts, terminal
from experiments.runs import devices, provenance
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from qlearn.core.board import Board

BATCH_SIZES = 16, 256, 4096, 65536
GPU_BATCH_SIZES = 2**10, 2**14, 2**18
PEERS = {
    "openspiel": "OpenSpiel",
    "scalar": "Numba",
    "scalar_games": "Numba",
    "ours": "one seed at a time",
}


class Case(NamedTuple):
    title: str
    ours: Callable[..., timing.Work]
    peers: tuple[tuple[Any, ...], ...] = ()  # each a module, its function and the arguments
    scales: bool = False  # whether it takes a batch size


def cases(count: int, quick: bool, principles: str = "fitted") -> dict[str, Case]:
    bind, scale = functools.partial, 100 if quick else 1
    games, solved, small, large = 10**6 // scale, Board(3 - quick, 3), Board(2, 2), Board(5, 5)
    rounds = ("openspiel", "random_rounds", 10**4 // scale)
    return {
        "q_learning": Case(
            "Q-learning games, 2x2",
            bind(ours.q_learning, games),
            (("openspiel", "q_learning", 500 // scale), ("scalar", "q_learning", games)),
            True,
        ),
        "ten_seeds": Case(
            "Q-learning games, ten seeds",
            bind(ours.q_learning_seeds, count, games // 5, 10),
            (("ours", "q_learning_seeds", 1, games // 5, 1),),
        ),
        "env_boxes": Case(
            f"Env moves, {large}",
            bind(ours.env_boxes, count, large),
            (("scalar_games", "env_boxes", large, games),),
            True,
        ),
        "env_dice": Case(
            "Env moves, 4 x 5 dice",
            bind(ours.env_dice, count),
            (("scalar_games", "env_dice", games),),
            True,
        ),
        **{
            f"random_{board}": Case(
                f"Random games, {board}",
                bind(ours.random_boxes, count, board),
                (
                    ("openspiel", "random_boxes", board, 10**4 // scale),
                    ("scalar_games", "random_boxes", board, games),
                ),
                True,
            )
            for board in (small, large)
        },
        "random_rounds": Case(
            "Random rounds, 2 x 5 dice", bind(ours.random_rounds, count), (rounds,), True
        ),
        "ni_rollouts": Case(
            "Sampled NI rollouts, 4 x 5 dice",
            bind(ours.ni_rollouts, principles, count, 2048 // scale),
        ),
        "ni_games": Case(
            "Games, NI against 3 ZI", bind(ours.ni_games, principles, count, 8 if quick else None)
        ),
        "ni_decisions": Case("Decisions of a Seat", bind(ours.ni_decisions, principles)),
        "seat_moves": Case("Moves observed by a Seat", bind(ours.seat_moves, principles)),
        "self_play": Case("Moves of dice_train", bind(ours.self_play, count, 1 if quick else 16)),
        "cfr_plus": Case(
            "CFR+ iterations, 1 die",
            bind(ours.cfr_plus, 1000 // scale),
            (("openspiel", "cfr_plus"),),
        ),
        "solve": Case(
            f"Positions solved, {solved}",
            bind(ours.solving, solved),
            (("scalar", "solving", solved),),
        ),
    }


def run(config: Config) -> Finished:
    if config.processes > 1:
        raise InputError("--processes does not apply: benchmark measures one process")
    config = devices.start(config)
    known = cases(config.devices or 1, config.quick, config.ni_principles)
    names = [name.strip() for name in config.only.split(",") if name.strip()] or list(known)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"--only takes {', '.join(known)}, not {unknown[0]!r}")
    cache = jax.config.values["jax_enable_compilation_cache"]
    jax.config.update("jax_enable_compilation_cache", False)  # Compile times must be real.
    try:
        return execute(
            config, lambda run: _work(run, config, {name: known[name] for name in names})
        )
    finally:
        jax.config.update("jax_enable_compilation_cache", cache)


def _work(run: Run, config: Config, chosen: dict[str, Case]) -> Result:
    def measure(sides: list[Any], repeats: int, seconds: float) -> list[Result]:
        return timing.measure(sides, repeats, seconds * (not config.quick), config.seed)

    works = []
    with terminal.progress_bar("works", len(chosen)) as advance:
        for name, case in chosen.items():
            peers = {}
            for module, function, *given in case.peers:
                try:
                    peer = importlib.import_module(f"experiments.benchmarks.{module}")
                except ImportError as missing:
                    run.notes.append(f"{name} has no {PEERS[module]} figure: {missing}")
                else:
                    peers[PEERS[module]] = functools.partial(getattr(peer, function), *given)
            own, *theirs = measure([case.ours, *peers.values()], config.repeats, 1)
            work: Result = {"name": name, "title": case.title, "ours": own}
            work["peers"] = dict(zip(peers, theirs, strict=True))
            if case.scales and config.scaling:
                sizes = (BATCH_SIZES if backend.on_cpu() else GPU_BATCH_SIZES)[
                    : 2 if config.quick else None
                ]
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
            for side, found in ({"bluffbox": work["ours"]} | work["peers"]).items()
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


def summary(result: Result) -> terminal.Summary:
    def rate(found: Result) -> str:
        return "{} ({} to {})".format(
            *(charts.compact(found[k]) for k in ("median", "low", "high"))
        )

    own, beside = [], []
    for work in result["works"]:
        found, peak = work["ours"], work["ours"]["peak_megabytes"]
        memory = "" if peak is None else f"{peak:.0f}"
        own.append((work["title"], rate(found), f"{found['compile_seconds']:.1f}", memory))
        for name, peer in work["peers"].items():
            beside.append(
                (work["title"], name, rate(peer), f"{found['median'] / peer['median']:,.1f}x")
            )
    title = "bluffbox on {kind} ({processor}, {cores} cores)".format(**result["device"])
    return [
        terminal.Table(title, ("Work", "Per second: median (range)", "Compile s", "Peak +MB"), own),
        terminal.Table("The peers, on one core", ("Work", "Peer", "Per second", "We are"), beside),
    ]


def _draw(figure: charts.Figure, works: list[Result]) -> None:
    axes = figure.subplots()
    for work in works:
        if "scaling" in work:
            axes.plot(*zip(*work["scaling"], strict=True), "o-", label=work["title"])
    charts.log_scale(axes)
    axes.set(xlabel="Batch size", ylabel="Per second", title="Throughput against batch size")
    charts.legend(axes)
