"""Rates 2 to 30 agents, called entrants, on a balanced schedule of games among them.

    bluffbox league --players=ni,selfplay,ei,zi,bluffer
    bluffbox league --game=boxes --board=3x3 --players=random,greedy,chains

The command also reports Nash averages: each entrant's payoff against a mixture of entrants that no
entrant beats. These averages stay meaningful when entrants beat each other in a cycle. The command
lists the pairings that the ratings fail to explain. Agents with the same label count as one
entrant, as in --players=Ours=runs/seed0,Ours=runs/seed1,zi.
"""

import dataclasses
from collections.abc import Sequence

from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.config import setting, split_commas
from experiments.flags.contest import ENTRANTS_HELP, ContestConfig
from experiments.flags.dice import PLAYS_DICE
from ni.game.rules import MAX_PLAYERS

MAX_ENTRANTS, MAX_MEMBERS = 30, 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ContestConfig):
    command = "league"

    players: str = setting(
        "",
        f"The list of agents to rate. Separate them with commas. {ENTRANTS_HELP}",
        guesses=[hints.AGENTS, hints.LINE_UP, hints.OPPONENTS],
    )
    games: int = setting(
        2000, "The total number of games in the league.", 2, 10**9, guesses=[hints.GAMES]
    )
    anchor: str = setting(
        "", "The entrant whose rating is fixed at 0. By default the mean rating is 0."
    )
    seats: int | None = setting(
        None,
        "The number of seats in each dice game. The default is the preset's number, or the number "
        "of entrants if that is smaller.",
        2,
        MAX_PLAYERS,
        needs=[PLAYS_DICE],
        guesses=[hints.SEATS],
    )

    def seat_counts(self) -> Sequence[int | None]:
        is_pair = (
            self.seats is None
            and len(self.dice_counts()) == 1
            and len(split_commas(self.players)) == 2
        )
        return [2 if is_pair else self.seats]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
