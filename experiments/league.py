"""Seats 2 to 30 entrants at balanced tables, and rates them.

  bluffbox league --players=ni,selfplay,ei,zi,bluffer
  bluffbox league --game=boxes --board=3x3 --players=random,greedy,chains

It also gives Nash averages, which survive cycles, and the pairings that the ratings fail to
explain. Entrants with one label are one, as in --players=Ours=runs/seed0,Ours=runs/seed1,zi.
"""

import dataclasses
from collections.abc import Sequence

from experiments import cli, commands
from experiments.flags.config import listed, setting
from experiments.flags.contest import ENTRANTS_HELP, ContestConfig
from experiments.flags.dice import PLAYS_DICE
from ni.game.rules import MAX_PLAYERS

MAX_ENTRANTS, MAX_MEMBERS = 30, 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ContestConfig):
    command = "league"

    players: str = setting("", f"The entrants, with commas. {ENTRANTS_HELP}")
    games: int = setting(2000, "The games of the whole league.", 2, 10**9)
    anchor: str = setting("", "The entrant whose rating is 0; by default their mean is.")
    seats: int | None = setting(
        None,
        "Seats at a dice table; the preset's, or the entrants if fewer.",
        2,
        MAX_PLAYERS,
        needs=[PLAYS_DICE],
    )

    def seat_counts(self) -> Sequence[int | None]:
        is_pair = (
            self.seats is None and len(self.dice_counts()) == 1 and len(listed(self.players)) == 2
        )
        return [2 if is_pair else self.seats]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
