"""Finds which agents are better, in paired games.

Every agent plays in the same seat, with the same dice or openings, against the same opponents.

    bluffbox compare --players=ni,ei,zi --against=bluffer,bluffer,bluffer
    bluffbox compare --game=boxes --board=3x3 --players=chains,greedy --against=random

Each agent is compared with the first in --players. Without --games, the run stops once every
comparison is decided: either one agent is clearly better, or the two are within --margin of each
other.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.config import setting, split_commas
from experiments.flags.contest import ENTRANTS_HELP, ContestConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ContestConfig):
    command = "compare"

    players: str = setting(
        "",
        f"The list of agents to compare. Give two or more, separated by commas. {ENTRANTS_HELP}",
        guesses=[hints.AGENTS],
    )
    against: str = setting(
        "",
        "The list of opponents, which sets the number of seats. For dice, list one agent for each "
        "of the other seats. The default is ei. For boxes, list the opponents to meet in turn. The "
        "default is chains.",
        guesses=[hints.OPPONENTS, hints.SEATS],
    )
    games: int | None = setting(
        None,
        "The number of games for each agent. By default, play goes on until every comparison is "
        "decided.",
        2,
        10**9,
        guesses=[hints.GAMES],
    )
    margin: float = setting(0.02, "A difference in win rate that is too small to matter.", 0, 1)
    max_games: int = setting(
        100_000,
        "Without --games: the maximum number of games for each agent.",
        2,
        10**9,
        needs=[Condition("--games to be left out", lambda config: not config.games)],
    )

    def seat_counts(self) -> Sequence[int | None]:
        return [1 + len(split_commas(self.against)) if self.against else None]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
