"""Shows a trained player's Q-values on the board, in the terminal and as values.svg."""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import config
from experiments.flags.boxes import BOARD_HELP, FIRST_LINE_HELP, LINES_HELP, POSITION_HELP
from experiments.flags.config import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command, positional = "boxes_values", "player"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format"

    player: str = setting(
        "", "A boxes_train run, finished or not, or the import path of a qlearn.Learned."
    )
    board: str | None = setting(None, f"{BOARD_HELP} A saved player brings its own.")
    lines: str = setting("", LINES_HELP)
    position: str | None = setting(None, POSITION_HELP)
    first_line: int = setting(
        1,
        FIRST_LINE_HELP,
        0,
        1,
        needs=[Condition("--position or --lines", lambda config: config.position or config.lines)],
    )
    table: bool = setting(False, "Also write the whole Q-table, as q_table.csv.")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
