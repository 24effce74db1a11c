"""Measures our speed beside OpenSpiel's and Numba's, in one run and on the same work.

OpenSpiel comes with the extra bluffbox[benchmark], and is left out if it is missing. Unlike every
other result, this one holds timings, so it does not repeat.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags.config import Simulation, setting
from experiments.flags.dice import NIConfig
from experiments.runs.stored import Finished


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(NIConfig, Simulation):
    command = "benchmark"

    only: str = setting(
        "",
        "Some of q_learning, ten_seeds, env_boxes, env_dice, random_2x2, random_5x5, "
        "random_rounds, ni_rollouts, ni_games, ni_decisions, seat_moves, self_play, cfr_plus and "
        "solve, with commas.",
    )
    repeats: int = setting(5, "Timed spells of each work.", 1, 1000)
    scaling: bool = setting(True, "Also measure throughput against batch size.")
    quick: bool = setting(False, "Do very little work: a check, not a measurement.")


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
