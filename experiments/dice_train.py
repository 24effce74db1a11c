"""Trains a policy network for Liar's Dice, by self-play or against fixed opponents.

The run's folder then names the agent, as in: dice_tournament --agents=runs/mine,ni. With lists for
--rules and --players, one network learns every pairing of them, in turn.
"""

import dataclasses

from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import Simulation, setting
from experiments.runs.stored import Finished
from ni.core.options import MAX_WIDTH


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.TablesConfig, dice_flags.DiceOnly, Simulation):
    command = "dice_train"

    opponents: str = setting(
        "",
        f"An agent for every other seat, in place of itself. {agent_flags.AGENTS_HELP}",
        anchor=agent_flags.anchored,
    )
    moves: int = setting(5_000_000, "The learner's moves.", 1, 10**12)
    batch_size: int = setting(256, "Games side by side; each makes 8 moves an update.", 1, 2**16)
    width: int = setting(48, "The policy's units for each face.", 1, MAX_WIDTH)
    learning_rate: float = setting(0.01, "Muon's first rate, which falls to 0.", 0, 1)
    entropy: float = setting(0.05, "The weight of the policy's entropy at the start.", 0, 100)
    entropy_end: float = setting(0.01, "The same at the end.", 0, 100)

    @property
    def sums_over_devices(self) -> bool:
        return True


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
