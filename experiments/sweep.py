"""Runs a command at every point of a grid of settings, with several seeds.

  bluffbox sweep boxes_train --grid="learning_rate=0.1,0.5; discount=0.8,1"
  bluffbox sweep dice_tournament --grid=ni.power=1,2 --set="agents=ni,ei; games=200"
  bluffbox sweep dice_train --grid=learner=mmd,nfsp --set="rules=openspiel; dice=1"

Where the runs have curves, it draws each point's mean with its band.
The runs share one process, and one compilation wherever only the seed and rates differ.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags.config import Simulation, setting

MAX_RUNS = 10_000
SWEEPABLE = (
    "dice_tournament",
    "dice_train",
    "dice_fit",
    "dice_solve",
    "dice_exploit",
    "boxes_train",
    "boxes_evaluate",
)

_RANDOM_RUNS = Condition(
    "a command that draws random numbers",
    lambda config: config.seeds == 1 or "seed" not in commands.load(config.swept).Config.unused,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command, positional = "sweep", "swept"

    swept: str = setting("boxes_train", "The command to run.", choices=SWEEPABLE)
    grid: str = setting(
        "",
        "NAME=VALUE,VALUE for a flag or for an option, such as ni.power or mmd.magnet; ; between "
        "axes. "
        "Use | between values that hold commas.",
        joiner=";",
    )
    set: str = setting("", "NAME=VALUE for what every run shares; ; between them.", joiner=";")
    base: str | None = setting(
        None, "The folder that relative paths start from; by default this one.", role="speed"
    )
    seeds: int = setting(
        5, "Runs at each point, with seeds from --seed up.", 1, MAX_RUNS, needs=[_RANDOM_RUNS]
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
