"""Plays several players in the same seat, on the same dice or openings, against the same opponents.

  bluffbox compare --players=ni,ei,zi --against=bluffer,bluffer,bluffer
  bluffbox compare --game=boxes --board=3x3 --players=chains,greedy --against=random

Each is paired with the first. Without --games, it stops once every pair has a verdict: one is
clearly better, or the two are within --margin.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags.config import listed, setting
from experiments.flags.contest import ENTRANTS_HELP, ContestConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ContestConfig):
    command = "compare"

    players: str = setting("", f"Two or more, with commas. {ENTRANTS_HELP}")
    against: str = setting(
        "",
        "For dice, an agent for every other seat; ei by default. For boxes, opponents to meet in "
        "turn; chains by default.",
    )
    games: int | None = setting(None, "The games of each; by default, until it is clear.", 2, 10**9)
    margin: float = setting(0.02, "A difference in win rate that is too small to matter.", 0, 1)
    max_games: int = setting(
        100_000,
        "Without --games, the most games of each.",
        2,
        10**9,
        needs=[Condition("--games to be left out", lambda config: not config.games)],
    )

    def seat_counts(self) -> Sequence[int | None]:
        return [1 + len(listed(self.against)) if self.against else None]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
