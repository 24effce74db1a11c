"""Runs a command at every point of a grid of settings, with several seeds.

    bluffbox sweep boxes_train --grid="learning_rate=0.1,0.5; discount=0.8,1"
    bluffbox sweep dice_tournament --grid=ni.power=1,2 --set="agents=ni,ei; games=200"
    bluffbox sweep dice_train --grid=learner=mmd,nfsp --set="rules=openspiel; dice=1"

If the runs have learning curves, the sweep plots each point's mean curve with its 95% confidence
band. All runs share one process. Runs also share one compilation if they differ only in the seed
and in rates, such as the learning rate.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.config import MultiDeviceConfig, setting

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
class Config(MultiDeviceConfig):
    command, positional = "sweep", "swept"

    swept: str = setting(
        "boxes_train",
        "The command to sweep. It may be given as a plain argument.",
        choices=SWEEPABLE,
    )
    grid: str = setting(
        "",
        "The settings to vary, as NAME=VALUE,VALUE. NAME is a flag of the command, or an option "
        "of an agent or learner, such as ni.power or mmd.magnet. Separate the axes with "
        "semicolons. If the values contain commas, separate them with |.",
        joiner=";",
    )
    set: str = setting(
        "",
        "The flags that every run shares, as NAME=VALUE. Separate them with semicolons.",
        joiner=";",
        guesses=hints.ALL,
    )
    base: str | None = setting(
        None,
        "The folder that relative paths start from. By default it is the working folder.",
        role="speed",
        is_folder=True,
    )
    seeds: int = setting(
        5,
        "The number of runs at each point. Their seeds count up from --seed.",
        1,
        MAX_RUNS,
        needs=[_RANDOM_RUNS],
    )


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
