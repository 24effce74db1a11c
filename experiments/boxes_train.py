"""Learns Dots and Boxes by self-play Q-learning, and judges the result by exact play.

A table serves boards up to 3x3, and a network any board. A setting left at auto takes the value
that suits the board, and the run's config.flags records it.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from bluffbox_common.conditions import Condition
from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags.boxes import BOARD_HELP, JUDGED_HELP, MAX_JUDGED, PLAYER_HELP
from experiments.flags.config import TENSORBOARD_HELP, Simulation, setting
from qlearn.game.options import (
    MAX_DEPTH,
    MAX_GAMES,
    MAX_SIMULATIONS,
    MAX_WIDTH,
    METHODS,
    MODELS,
    ORDERS,
    UPDATES,
    explores_by,
)
from qlearn.play.names import LEARNERS

BUILT_IN = tuple(LEARNERS)
_REWARDS = -1e6, 1e6


# With --start, the learner and the board are None until that run is open. The conditions on them
# hold until then, and are checked again.
def _for(learner: str) -> Condition:
    return Condition(f"--learner={learner}", lambda config: config.learner in (None, learner))


def _sides(config: "Config") -> list[int]:
    return list(map(int, re.findall("[0-9]{1,9}", config.board or "")))


def _phase_of(method: str) -> Condition:
    def holds(config: "Config") -> bool:
        usual = "schedule" if set(_sides(config)) <= {2} else "least_visited"
        return config.learner != "table" or explores_by(method, config.exploration or usual)

    return Condition(f"{method} in --exploration", holds)


_BUILT_IN = Condition(
    "a table or a network; your own learner takes its options after colons, as in "
    "--learner=my_module.Mine:OPTION=VALUE",
    lambda config: config.learner in (None, *BUILT_IN),
)
_TABLE, _NETWORK = _for("table"), _for("network")
_MITCHELL, _EPSILON_GREEDY = _phase_of("mitchell"), _phase_of("epsilon_greedy")
_OPPONENT = Condition("--opponent", lambda config: config.opponent)
_EVEN_BOARD = Condition(
    "an even number of boxes", lambda config: {side % 2 for side in _sides(config)} != {1}
)


def _option(help: str, *limits: float, needs: Sequence[Condition] = (), **details: Any) -> Any:
    """Declares a flag of the built-in learners. It is `auto` until the run fills it in."""
    return setting(None, help, *limits, needs=[_BUILT_IN, *needs], **details)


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
        needs=[_BUILT_IN],
    )
    opponent: str | None = setting(
        None,
        "Whom to train against, in place of itself. It may be a pool, as in "
        f"greedy+chains, from which one is drawn for each game. {PLAYER_HELP}",
    )
    opponent_simulations: int | None = setting(
        None,
        "Its search, if it is a network; none by default.",
        0,
        MAX_SIMULATIONS,
        needs=[_OPPONENT],
    )
    games: int | None = setting(
        None,
        "Games to learn from; 1e6 for a table on 2x2, and 1e5 for your own learner.",
        1,
        MAX_GAMES,
    )
    batch_size: int | None = _option("Games between updates; 1 is sequential.", 1, 2**20)
    learning_rate: float | str | None = _option(
        "The learning rate; 0.2 on 2x2. A table also takes a function's import path.",
        0,
        1,
        importable=True,
    )
    discount: float | None = _option("The discount; 0.8 on 2x2, else 1.", 0, 1)
    update: str = setting(
        "negamax",
        "Table: the target of an update.",
        choices=UPDATES,
        importable=True,
        needs=[_BUILT_IN, _TABLE],
    )

    order: str | None = _option(
        "Table: the order of a game's updates.", choices=ORDERS, needs=[_TABLE]
    )
    exploration: str | None = _option(
        f"Table: one of {', '.join(METHODS)}; schedule, which goes through them and is the default "
        "on 2x2; a function's import path; or your own shares, as in random:1,greedy:3.",
        needs=[_TABLE],
    )
    k_start: float | None = _option(
        "Table: Mitchell's k as its phase starts; 1.", 1e-30, 1e30, needs=[_TABLE, _MITCHELL]
    )
    k_end: float | None = _option(
        "Table: Mitchell's k as its phase ends; 100.", 1e-30, 1e30, needs=[_TABLE, _MITCHELL]
    )
    box_reward: float | None = _option("The reward for a box; 1.", *_REWARDS)
    win_reward: float | None = _option(
        "For a win; 5 for a graph network, 2 for a table on 2x2, else 0.", *_REWARDS
    )
    loss_reward: float | None = _option(
        "For a loss; by default minus the reward for a win.", *_REWARDS
    )
    tie_reward: float | None = _option("For a tie; 0.", *_REWARDS, needs=[_EVEN_BOARD])
    symmetries: bool | None = _option(
        "Table: share a row among a position's flips and turns.", needs=[_TABLE]
    )

    model: str | None = _option(
        "Network: its kind; by default graph.", choices=tuple(MODELS), needs=[_NETWORK]
    )
    chain_features: bool | None = _option(
        "Graph network: show it the chains; true.", needs=[_NETWORK]
    )
    width: int | None = _option(
        "Network: the units for a box, or in a layer.", 1, MAX_WIDTH, needs=[_NETWORK]
    )
    depth: int | None = _option(
        "Network: the rounds of messages, or the layers.", 1, MAX_DEPTH, needs=[_NETWORK]
    )
    backups: int | None = _option(
        "Network: moves given a target in each position.", 2, 64, needs=[_NETWORK]
    )
    temperature: float | None = _option(
        "Network: noise on a move's value, in boxes.", 0, 1e6, needs=[_NETWORK]
    )
    epsilon: float | None = _option(
        "The chance of a random move: 0.05 for a network, and 1 as epsilon_greedy starts.",
        0,
        1,
        needs=[_EPSILON_GREEDY],
    )
    epsilon_end: float | None = _option(
        "Table: the same as epsilon_greedy ends; 0.05.", 0, 1, needs=[_TABLE, _EPSILON_GREEDY]
    )
    judged: int = setting(100, JUDGED_HELP, 0, MAX_JUDGED)
    memory: float = setting(
        DEFAULT_GIGABYTES, "The most gigabytes to use.", 0, role="speed", needs=[_BUILT_IN]
    )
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


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
