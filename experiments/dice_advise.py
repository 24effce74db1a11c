"""Ranks your moves in a Liar's Dice position, and shows the agent's beliefs about the others.

You are the first player in --dice and it is your turn, so the last player made the last bid. With
--interactive, the command follows a whole game instead. It then learns how the opponents play as
the game goes on, and keeps a log.
"""

import dataclasses
from collections.abc import Sequence

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import setting
from ni.game.rules import MAX_DICE

_ONE_POSITION = Condition("--interactive to be left out", lambda config: not config.interactive)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig):
    command = "dice_advise"
    unused = ("checkpoint_seconds",)

    dice: str = setting(
        "5,5,5,5",
        "The number of dice that each player has now, in turn order and starting with you.",
        guesses=[hints.SEATS],
    )
    names: str = setting(
        "", "The players' names in turn order, as in Ann,Bob,Cy.", guesses=[hints.PEOPLE]
    )
    earlier: str = setting("", dice_flags.EARLIER_HELP, joiner=";", guesses=[hints.LOGS])
    hand: str = setting("", "The faces of your dice, as in 13356.")
    bids: str = setting("", "This round's bids so far, each as QUANTITYxFACE, as in 3x4,4x4.")
    agent: str = setting(
        "ni:rollouts=2048",
        f"The agent that gives the advice. {agent_flags.AGENTS_HELP}",
        resolve_paths=agent_flags.resolve_paths,
        guesses=[hints.AGENTS],
    )
    start_dice: int | None = setting(
        None,
        "The number of dice that each player had at the start of the game. The default is 5, or "
        "the largest number in --dice if that is more.",
        1,
        MAX_DICE,
    )
    palifico_round: bool | None = setting(
        None,
        "Whether this is a palifico round. By default it is one if the rules are perudo and the "
        "opener has one die.",
        needs=[_ONE_POSITION],
    )
    interactive: bool = setting(False, "Follow a whole game at a real table.")
    why: bool = setting(
        False,
        "Also show each move's value, and the agent's belief about each player.",
        role="launch",
    )

    def seat_counts(self) -> Sequence[int | None]:
        return [len(self.dice_counts())]

    def starting_dice(self) -> list[int]:
        return [self.start_dice or max(5, *self.dice_counts())]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
