"""Plays a Dots and Boxes player against an opponent, from both seats."""

import dataclasses

from experiments import cli, commands
from experiments.flags import boxes, hints
from experiments.flags.config import MultiDeviceConfig, setting
from qlearn.game.options import MAX_SIMULATIONS

MAX_BATCH = 2**18


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(MultiDeviceConfig):
    command = "boxes_evaluate"

    player: str = setting(
        "", f"The player to evaluate. {boxes.PLAYER_HELP}", guesses=[hints.AGENTS]
    )
    opponent: str = setting(
        "random", f"The opponent. {boxes.PLAYER_HELP}", guesses=[hints.OPPONENTS, hints.AGENTS]
    )
    board: str | None = setting(None, f"{boxes.BOARD_HELP} A saved player sets the board itself.")
    games: int = setting(
        1000,
        "The number of games from each of the two seats.",
        1,
        1_000_000_000,
        guesses=[hints.GAMES],
    )
    simulations: int | None = setting(None, boxes.SIMULATIONS_HELP, 0, MAX_SIMULATIONS)
    opponent_simulations: int | None = setting(
        None, "Like --simulations, but for the opponent.", 0, MAX_SIMULATIONS
    )
    opening: int | None = setting(
        None,
        "The number of random lines that start each game. By default there are none, unless both "
        "players are deterministic.",
        0,
    )
    batch_size: int | None = setting(
        None, "The number of games played in parallel.", 1, MAX_BATCH, role="speed"
    )
    judged: int = setting(0, boxes.JUDGED_HELP, 0, boxes.MAX_JUDGED)
    log_games: bool = setting(False, "Write every game to games.jsonl.")


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
