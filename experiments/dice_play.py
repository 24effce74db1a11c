"""Plays Liar's Dice against agents in the terminal.

At the prompt, type a move, or one of hint, why, undo, rules and quit.
"""

import dataclasses
from collections.abc import Sequence

from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import setting, split_commas


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig):
    command = "dice_play"
    unused = "checkpoint_seconds", "plot", "plot_format", "tex"

    agents: str = setting(
        "human,ni,ei",
        "The list of agents, one for each seat. Exactly one must be human, which is you. "
        f"{agent_flags.AGENTS_HELP}",
        resolve_paths=agent_flags.resolve_paths,
        guesses=[hints.AGENTS, hints.LINE_UP, hints.OPPONENTS, hints.SEATS],
    )
    names: str = setting("", "A name for each seat, as in Ann,Rex,Max.")
    earlier: str = setting("", dice_flags.EARLIER_HELP, joiner=";", guesses=[hints.LOGS])
    seed: int | None = setting(
        None, "The random seed. By default a new one is drawn for each run.", 0, 2**32 - 1
    )  # type: ignore[assignment]

    def seat_counts(self) -> Sequence[int | None]:
        return [len(split_commas(self.agents))]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
