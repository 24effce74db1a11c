"""Ranks your moves in a position of Liar's Dice, and shows what the agent believes of the others.

You are first in --dice and are to move, so the last bid is the last player's. With --interactive
it follows a whole game instead, learns the opponents as it goes, and keeps a log.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import setting
from ni.game.rules import MAX_DICE

_ONE_POSITION = Condition(
    "one position, and not --interactive", lambda config: not config.interactive
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig):
    command = "dice_advise"
    unused = ("checkpoint_seconds",)

    dice: str = setting("5,5,5,5", "Each player's dice now, in turn order, yours first.")
    names: str = setting("", "Everyone's names in the same order, as in Ann,Bob,Cy.")
    earlier: str = setting("", dice_flags.EARLIER_HELP, joiner=";")
    hand: str = setting("", "Your dice, as in 13356.")
    bids: str = setting("", "This round's bids so far, as in 3x4,4x4.")
    agent: str = setting(
        "ni:rollouts=2048", f"The adviser. {agent_flags.AGENTS_HELP}", anchor=agent_flags.anchored
    )
    start_dice: int | None = setting(
        None, "Everyone's dice at the start; at least 5 by default.", 1, MAX_DICE
    )
    palifico_round: bool | None = setting(
        None,
        "Whether this is a palifico round; by default, if the opener has one die in perudo.",
        needs=[_ONE_POSITION],
    )
    interactive: bool = setting(False, "Follow a whole game at a real table.")
    why: bool = setting(
        False, "Also show each move's value, and what is believed of each player.", role="launch"
    )

    def seat_counts(self) -> Sequence[int | None]:
        return [len(self.dice_counts())]

    def starting_dice(self) -> list[int]:
        return [self.start_dice or max(5, *self.dice_counts())]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
