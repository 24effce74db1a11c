"""Shows a trained player's Q-values on the board, in the terminal and as values.svg."""

import dataclasses

from experiments import cli, commands
from experiments.flags import boxes, config, hints
from experiments.flags.config import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    command, positional = "boxes_values", "player"
    unused = "seed", "checkpoint_seconds", "plot", "plot_format"

    player: str = setting(
        "",
        "The trained player. Give a boxes_train run, finished or not, or the import path of a "
        "qlearn.Learned.",
        guesses=[hints.AGENTS],
    )
    board: str | None = setting(None, f"{boxes.BOARD_HELP} A saved player sets the board itself.")
    lines: str = setting("", boxes.LINES_HELP)
    position: str | None = setting(None, boxes.POSITION_HELP)
    first_line: int = boxes.first_line_setting(boxes.HAS_POSITION)
    table: bool = setting(False, "Also write the whole Q-table, as q_table.csv.")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
