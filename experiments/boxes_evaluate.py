"""Plays a Dots and Boxes player against an opponent, from both seats."""

import dataclasses

from experiments import cli, commands
from experiments.flags import boxes
from experiments.flags.config import Simulation, setting
from qlearn.game.options import MAX_SIMULATIONS

MAX_BATCH = 2**18


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command = "boxes_evaluate"

    player: str = setting("", boxes.PLAYER_HELP)
    opponent: str = setting("random", boxes.PLAYER_HELP)
    board: str | None = setting(None, f"{boxes.BOARD_HELP} A saved player brings its own.")
    games: int = setting(1000, "Games from each seat.", 1, 1_000_000_000)
    simulations: int | None = setting(None, boxes.SIMULATIONS_HELP, 0, MAX_SIMULATIONS)
    opponent_simulations: int | None = setting(
        None, "The same for the opponent.", 0, MAX_SIMULATIONS
    )
    opening: int | None = setting(
        None, "Lines drawn at random first; by default none, unless neither player varies.", 0
    )
    batch_size: int | None = setting(None, "Games in play at once.", 1, MAX_BATCH, role="speed")
    judged: int = setting(0, boxes.JUDGED_HELP, 0, boxes.MAX_JUDGED)
    log_games: bool = setting(False, "Write every game to games.jsonl.")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
