"""Plays Dots and Boxes against the computer. Type a line, or hint, values, undo, rules or quit.

With no --player it trains a table on boards up to 2x3, and is expert on larger ones.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import boxes, config
from experiments.flags.config import setting
from qlearn.game.options import MAX_SIMULATIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command = "boxes_play"
    unused = "checkpoint_seconds", "plot", "plot_format", "tex"

    player: str | None = setting(None, f"The computer. {boxes.PLAYER_HELP}")
    board: str | None = setting(None, f"{boxes.BOARD_HELP} A saved player brings its own.")
    position: str | None = setting(None, boxes.POSITION_HELP)
    first_line: int = boxes.first_line_setting(
        Condition("--position", lambda config: config.position)
    )
    seat: str = setting("first", "When you move.", choices=("first", "second"))
    simulations: int | None = setting(None, boxes.SIMULATIONS_HELP, 0, MAX_SIMULATIONS)
    seed: int | None = setting(None, "The seed; by default a new one.", 0, 2**32 - 1)  # type: ignore[assignment]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
