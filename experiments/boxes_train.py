"""Learns Dots and Boxes by self-play Q-learning, and judges the result by exact play.

A table serves boards up to 3x3, and a network any board. A setting left at auto takes the value
that suits the board, and the run's config.flags records it.
"""

import dataclasses

from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags.boxes import BOARD_HELP, JUDGED_HELP, MAX_JUDGED, PLAYER_HELP
from experiments.flags.config import TENSORBOARD_HELP, Simulation, setting
from experiments.runs.stored import Finished
from qlearn.game.options import (
    MAX_DEPTH,
    MAX_GAMES,
    MAX_SIMULATIONS,
    MAX_WIDTH,
    METHODS,
    MODELS,
    ORDERS,
    UPDATES,
)

BUILT_IN = "table", "network"
_REWARDS = -1e6, 1e6


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command = "boxes_train"

    board: str | None = setting(None, f"{BOARD_HELP} By default 2x2.")
    learner: str | None = setting(
        None,
        "What holds the Q-values, by default a table; or your own qlearn.Learner, with its options "
        "after colons.",
        choices=BUILT_IN,
        importable=True,
    )
    start: str | None = setting(
        None,
        "A boxes_train run, finished or not, to train on from. It brings its board and shape, "
        "but a graph network may move to another --board.",
    )
    opponent: str | None = setting(
        None,
        "Whom to train against, in place of itself. It may be a pool, as in "
        f"greedy+chains, from which one is drawn for each game. {PLAYER_HELP}",
    )
    opponent_simulations: int | None = setting(
        None, "Its search, if it is a network; none by default.", 0, MAX_SIMULATIONS
    )
    games: int | None = setting(
        None,
        "Games to learn from; 1e6 for a table on 2x2, and 1e5 for your own learner.",
        1,
        MAX_GAMES,
    )
    batch_size: int | None = setting(None, "Games between updates; 1 is sequential.", 1, 2**20)
    learning_rate: float | None = setting(None, "The learning rate; 0.2 on 2x2.", 0, 1)
    discount: float | None = setting(None, "The discount; 0.8 on 2x2, else 1.", 0, 1)
    update: str = setting(
        "negamax", "Table: the target of an update.", choices=UPDATES, importable=True
    )

    order: str | None = setting(None, "Table: the order of a game's updates.", choices=ORDERS)
    exploration: str | None = setting(
        None,
        f"Table: one of {', '.join(METHODS)}; schedule, which goes through them and is the default "
        "on 2x2; a function's import path; or your own shares, as in random:1,greedy:3.",
    )
    k_start: float | None = setting(
        None, "Table: Mitchell's k as its phase starts; 1.", 1e-30, 1e30
    )
    k_end: float | None = setting(None, "Table: Mitchell's k as its phase ends; 100.", 1e-30, 1e30)
    box_reward: float | None = setting(None, "The reward for a box; 1.", *_REWARDS)
    win_reward: float | None = setting(
        None, "For a win; 5 for a graph network, 2 for a table on 2x2, else 0.", *_REWARDS
    )
    loss_reward: float | None = setting(
        None, "For a loss; by default minus that usual reward for a win.", *_REWARDS
    )
    tie_reward: float | None = setting(None, "For a tie; 0.", *_REWARDS)
    symmetries: bool | None = setting(
        None, "Table: share a row among a position's flips and turns."
    )

    model: str | None = setting(
        None,
        "Network: its kind; by default graph.",
        choices=tuple(MODELS),
    )
    chain_features: bool | None = setting(None, "Graph network: show it the chains; true.")
    width: int | None = setting(None, "Network: the units for a box, or in a layer.", 1, MAX_WIDTH)
    depth: int | None = setting(
        None, "Network: the rounds of messages, or the layers.", 1, MAX_DEPTH
    )
    backups: int | None = setting(None, "Network: moves given a target in each position.", 2, 64)
    temperature: float | None = setting(None, "Network: noise on a move's value, in boxes.", 0, 1e6)
    epsilon: float | None = setting(
        None,
        "The chance of a random move: 0.05 for a network, and 1 as epsilon_greedy starts.",
        0,
        1,
    )
    epsilon_end: float | None = setting(None, "Table: the same as epsilon_greedy ends; 0.05.", 0, 1)
    judged: int = setting(100, JUDGED_HELP, 0, MAX_JUDGED)
    memory: float = setting(DEFAULT_GIGABYTES, "The most gigabytes to use.", 0, role="speed")
    tensorboard: bool = setting(False, TENSORBOARD_HELP, role="speed")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start is None:
            vars(self).update(
                board="2x2" if self.board is None else self.board, learner=self.learner or "table"
            )

    @property
    def sums_over_devices(self) -> bool:
        return self.learner == "network"


def run(config: Config) -> Finished:
    return commands.run(config)


if __name__ == "__main__":
    cli.main(Config.command)
