"""Shows one game of a tournament, an evaluation, a person or a file, move by move.

A run's game is read from its log. Without one it is played again, from the settings and its number.
A file is a log of dice games, or with --board the moves of Dots and Boxes. The flags give the rules
of a dice game whose log names none.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import boxes
from experiments.flags import dice as dice_flags
from experiments.flags.config import also_needing, setting
from ni.game.rules import Rules

_REVIEW = Condition("--review", lambda config: config.review)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig):
    command, positional = "replay", "run"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format"

    run: str = setting("", "The folder of a run, or a file of games.")
    game: int = setting(0, "The game's number, or its place in a file, from 0.", 0)
    review: bool = setting(False, "Also mark each mistake, with the better move and what it cost.")
    board: str | None = setting(None, f"For a file of Dots and Boxes. {boxes.BOARD_HELP}")
    first_line: int = boxes.first_line_setting()
    tex: bool = also_needing(dice_flags.GameConfig, "tex", _REVIEW)

    def games_played(self) -> list[Rules]:
        return []  # The game has its own number of seats.


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
