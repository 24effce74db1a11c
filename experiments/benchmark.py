"""Measures the speed of bluffbox, OpenSpiel and Numba on the same workloads, in one run.

Install the extra bluffbox[benchmark] for OpenSpiel, and bluffbox[benchmark-nfsp] for OpenSpiel's
NFSP. A library that is not installed is skipped. The result holds timings, so it differs from run
to run, unlike the results of other commands.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

from bluffbox_common.registry import Registry
from experiments import cli, commands
from experiments.flags.config import MultiDeviceConfig, setting

# The workloads. Each is a function from a `Scale` to a `Case`.
WORKLOADS: Registry[Callable[..., Any]] = Registry(
    {
        "q_learning": "experiments.benchmarks.cases:q_learning",
        "ten_seeds": "experiments.benchmarks.cases:ten_seeds",
        "env_boxes": "experiments.benchmarks.cases:env_boxes",
        "env_dice": "experiments.benchmarks.cases:env_dice",
        "own_jit_boxes": "experiments.benchmarks.cases:own_jit_boxes",
        "own_jit_dice": "experiments.benchmarks.cases:own_jit_dice",
        "plain_boxes": "experiments.benchmarks.cases:plain_boxes",
        "plain_dice": "experiments.benchmarks.cases:plain_dice",
        "random_2x2": "experiments.benchmarks.cases:random_small",
        "random_5x5": "experiments.benchmarks.cases:random_large",
        "random_rounds": "experiments.benchmarks.cases:random_rounds",
        "ni_rollouts": "experiments.benchmarks.cases:ni_rollouts",
        "ni_games": "experiments.benchmarks.cases:ni_games",
        "ni_network_games": "experiments.benchmarks.cases:ni_network_games",
        "ni_decisions": "experiments.benchmarks.cases:ni_decisions",
        "seat_moves": "experiments.benchmarks.cases:seat_moves",
        "self_play": "experiments.benchmarks.cases:self_play",
        "graph_learning": "experiments.benchmarks.cases:graph_learning",
        "nfsp": "experiments.benchmarks.cases:nfsp",
        "cfr_plus": "experiments.benchmarks.cases:cfr_plus",
        "solve": "experiments.benchmarks.cases:solve",
    }
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(MultiDeviceConfig):
    command = "benchmark"
    unused = "checkpoint_seconds", "allow"

    only: str = setting(
        "",
        f"The workloads to run, separated by commas. By default all run: {', '.join(WORKLOADS)}.",
    )
    repeats: int = setting(5, "The number of timed repetitions of each workload.", 1, 1000)
    scaling: bool = setting(True, "Also measure throughput against batch size.")
    quick: bool = setting(
        False, "Run very small workloads. This checks that they work, and is not a measurement."
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
