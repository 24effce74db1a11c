"""Plays a Dots and Boxes player against an opponent, from both seats."""

import dataclasses

from experiments import cli, commands
from experiments.flags.boxes import (
    BOARD_HELP,
    JUDGED_HELP,
    MAX_JUDGED,
    PLAYER_HELP,
    SIMULATIONS_HELP,
)
from experiments.flags.config import Simulation, setting
from qlearn.game.options import MAX_SIMULATIONS

MAX_BATCH = 2**18


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command = "boxes_evaluate"

    player: str = setting("", PLAYER_HELP)
    opponent: str = setting("random", PLAYER_HELP)
    board: str | None = setting(None, f"{BOARD_HELP} A saved player brings its own.")
    games: int = setting(1000, "Games from each seat.", 1, 1_000_000_000)
    simulations: int | None = setting(None, SIMULATIONS_HELP, 0, MAX_SIMULATIONS)
    opponent_simulations: int | None = setting(
        None, "The same for the opponent.", 0, MAX_SIMULATIONS
    )
    opening: int | None = setting(
        None, "Lines drawn at random first; by default none, unless neither player varies.", 0
    )
    batch_size: int | None = setting(None, "Games in play at once.", 1, MAX_BATCH, role="speed")
    judged: int = setting(0, JUDGED_HELP, 0, MAX_JUDGED)
    log_games: bool = setting(False, "Write every game to games.jsonl.")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
