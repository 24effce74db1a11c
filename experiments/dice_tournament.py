"""Plays Liar's Dice agents against each other, rotating the seats and the opener."""

import dataclasses
from collections.abc import Sequence

from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import MultiDeviceConfig, setting, split_commas


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig, MultiDeviceConfig):
    command = "dice_tournament"

    agents: str = setting(
        "ni,zi,zi,zi",
        f"The list of agents, one for each seat. {agent_flags.AGENTS_HELP}",
        resolve_paths=agent_flags.resolve_paths,
        guesses=[hints.AGENTS, hints.LINE_UP, hints.OPPONENTS, hints.SEATS],
    )
    games: int = setting(1000, "The number of games.", 1, 2_000_000_000, guesses=[hints.GAMES])
    series: int = dice_flags.series_setting()
    fixed_seats: bool = setting(
        False, "In every game, seat the agents in the order given, and let the first one open."
    )
    batch_size: int | None = setting(
        None, "The number of games, or series, played in parallel.", 1, 1_000_000, role="speed"
    )
    log_games: bool = setting(False, "Write every game to games.jsonl.")

    def seat_counts(self) -> Sequence[int | None]:
        return [len(split_commas(self.agents))]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
