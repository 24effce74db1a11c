"""Shows one game move by move, from a tournament, an evaluation, a game with a person or a file.

A run's game is read from the run's log. If there is no log, the game is played again from the run's
settings and the game's number. A file is read as a log of dice games, or with --board as moves of
Dots and Boxes. If a logged dice game names no rules, the flags give them.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import boxes, hints
from experiments.flags import dice as dice_flags
from experiments.flags.config import setting, with_conditions
from ni.game.rules import Rules

_REVIEW = Condition("--review", lambda config: config.review)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.GameConfig):
    command, positional = "replay", "run"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format"

    run: str = setting(
        "",
        "The run folder or file to replay. It may be given as a plain argument.",
        guesses=[hints.LOGS],
    )
    game: int = setting(
        0, "The game's number in the run, or its position in the file, counted from 0.", 0
    )
    review: bool = setting(
        False, "Also mark each mistake, with a better move and the cost of the mistake."
    )
    board: str | None = setting(
        None, f"{boxes.BOARD_HELP} Give it to read the file as moves of Dots and Boxes."
    )
    first_line: int = boxes.first_line_setting()
    tex: bool = with_conditions(dice_flags.GameConfig, "tex", _REVIEW)

    def requested_rules(self) -> list[Rules]:
        return []  # The game has its own number of seats.


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
