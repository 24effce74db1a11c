"""Plays Dots and Boxes against the computer in the terminal.

At the prompt, type a line to draw, or one of hint, values, undo, rules and quit. Without --player,
the computer trains a Q-table on boards up to 2x3, and uses the built-in player `expert` on larger
boards.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import boxes, config, hints
from experiments.flags.config import setting
from qlearn.game.options import MAX_SIMULATIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command = "boxes_play"
    unused = "checkpoint_seconds", "plot", "plot_format", "tex"

    player: str | None = setting(
        None, f"The computer's player. {boxes.PLAYER_HELP}", guesses=[hints.AGENTS, hints.OPPONENTS]
    )
    board: str | None = setting(None, f"{boxes.BOARD_HELP} A saved player sets the board itself.")
    position: str | None = setting(None, boxes.POSITION_HELP)
    first_line: int = boxes.first_line_setting(
        Condition("--position", lambda config: config.position)
    )
    seat: str = setting("first", "Whether you move first or second.", choices=("first", "second"))
    simulations: int | None = setting(None, boxes.SIMULATIONS_HELP, 0, MAX_SIMULATIONS)
    seed: int | None = setting(
        None, "The random seed. By default a new one is drawn for each run.", 0, 2**32 - 1
    )  # type: ignore[assignment]


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
