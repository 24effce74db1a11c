"""Learns Dots and Boxes by self-play Q-learning, and evaluates the result against perfect play.

A Q-table works on boards up to 3x3, and a network on any board. A flag left at auto gets a value
that suits the board, and the run's config.flags records that value.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from bluffbox_common.conditions import Condition
from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags import hints
from experiments.flags.boxes import BOARD_HELP, JUDGED_HELP, MAX_JUDGED, PLAYER_HELP
from experiments.flags.config import TENSORBOARD_HELP, MultiDeviceConfig, setting
from qlearn.game.options import (
    EXPLORATION_METHODS,
    MAX_DEPTH,
    MAX_GAMES,
    MAX_SIMULATIONS,
    MAX_WIDTH,
    MODELS,
    UPDATE_ORDERS,
    UPDATE_RULES,
    has_phase,
)
from qlearn.play.names import LEARNERS

BUILT_IN = tuple(LEARNERS)
_REWARDS = -1e6, 1e6


# With --start, the learner and the board are None until the earlier run has been read. Until then,
# the conditions on them count as met. They are checked again afterwards.
def _learner_is(learner: str) -> Condition:
    return Condition(f"--learner={learner}", lambda config: config.learner in (None, learner))


def _sides(config: "Config") -> list[int]:
    return list(map(int, re.findall("[0-9]{1,9}", config.board or "")))


def _explores_with(method: str) -> Condition:
    def holds(config: "Config") -> bool:
        default = "schedule" if set(_sides(config)) <= {2} else "least_visited"
        return config.learner != "table" or has_phase(method, config.exploration or default)

    return Condition(f"{method} in --exploration", holds)


_BUILT_IN = Condition(
    "--learner=table or --learner=network; your own learner takes its options after colons, "
    "as in --learner=my_module.Mine:OPTION=VALUE",
    lambda config: config.learner in (None, *BUILT_IN),
)
_TABLE, _NETWORK = _learner_is("table"), _learner_is("network")
_MITCHELL, _EPSILON_GREEDY = _explores_with("mitchell"), _explores_with("epsilon_greedy")
_OPPONENT = Condition("--opponent", lambda config: config.opponent)
_EVEN_BOARD = Condition(
    "a board with an even number of boxes",
    lambda config: {side % 2 for side in _sides(config)} != {1},
)


def _option(help: str, *limits: float, needs: Sequence[Condition] = (), **details: Any) -> Any:
    """Declares a flag of the built-in learners. It is `auto` until the run chooses its value."""
    return setting(None, help, *limits, needs=[_BUILT_IN, *needs], **details)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(MultiDeviceConfig):
    command = "boxes_train"

    board: str | None = setting(None, f"{BOARD_HELP} By default 2x2.")
    learner: str | None = setting(
        None,
        "The learner. The default, table, keeps the Q-values in a table, and network keeps them "
        "in a neural network. You may also give the import path of your own qlearn.Learner, with "
        "its options after colons.",
        choices=BUILT_IN,
        importable=True,
        guesses=[hints.AGENTS],
    )
    start: str | None = setting(
        None,
        "A boxes_train run, finished or not, whose table or network to train further. That run "
        "sets the board and the model's shape, but a graph network may move to another --board.",
        needs=[_BUILT_IN],
    )
    opponent: str | None = setting(
        None,
        "A fixed opponent to train against, instead of self-play. It may be a pool such as "
        f"greedy+chains, from which one player is drawn for each game. {PLAYER_HELP}",
        guesses=[hints.OPPONENTS, hints.AGENTS],
    )
    opponent_simulations: int | None = setting(
        None,
        "The search simulations for each move of the opponent, if it is a network. By default it "
        "does not search.",
        0,
        MAX_SIMULATIONS,
        needs=[_OPPONENT],
    )
    games: int | None = setting(
        None,
        "The number of training games. The default is 1e6 for a table on 2x2, and 1e5 for your "
        "own learner.",
        1,
        MAX_GAMES,
        guesses=[hints.GAMES, hints.STEPS],
    )
    batch_size: int | None = _option(
        "The number of games between updates. With 1, learning is sequential.", 1, 2**20
    )
    learning_rate: float | str | None = _option(
        "The learning rate. The default on 2x2 is 0.2. For a table it may also be the import path "
        "of a function.",
        0,
        1,
        importable=True,
    )
    discount: float | None = _option(
        "The discount factor. The default is 0.8 on 2x2, and 1 on other boards.", 0, 1
    )
    update: str = setting(
        "negamax",
        "For a table: the target of each Q-update.",
        choices=UPDATE_RULES,
        importable=True,
        needs=[_BUILT_IN, _TABLE],
    )

    order: str | None = _option(
        "For a table: the order in which a game's moves are updated.",
        choices=UPDATE_ORDERS,
        needs=[_TABLE],
    )
    exploration: str | None = _option(
        f"For a table: the exploration method. Give one of {', '.join(EXPLORATION_METHODS)}, or "
        "the import path of a function. With --exploration=schedule, training goes through the "
        "methods in phases. That is the default on 2x2. For your own schedule, give each method's "
        "share, as in random:1,greedy:3.",
        needs=[_TABLE],
    )
    k_start: float | None = _option(
        "For a table: k at the start of the mitchell phase of exploration, which picks a move "
        "with probability proportional to k^Q. The default is 1.",
        1e-30,
        1e30,
        needs=[_TABLE, _MITCHELL],
    )
    k_end: float | None = _option(
        "For a table: k at the end of the mitchell phase. The default is 100.",
        1e-30,
        1e30,
        needs=[_TABLE, _MITCHELL],
    )
    box_reward: float | None = _option(
        "The reward for completing a box. The default is 1.", *_REWARDS
    )
    win_reward: float | None = _option(
        "The reward for a win. The default is 5 for a graph network, 2 for a table on 2x2, and "
        "otherwise 0.",
        *_REWARDS,
    )
    loss_reward: float | None = _option(
        "The reward for a loss. The default is minus --win_reward.", *_REWARDS
    )
    tie_reward: float | None = _option(
        "The reward for a tie. The default is 0.", *_REWARDS, needs=[_EVEN_BOARD]
    )
    symmetries: bool | None = _option(
        "For a table: let all reflections and rotations of a position share one row.",
        needs=[_TABLE],
    )

    model: str | None = _option(
        "For a network: the architecture. The default is graph.",
        choices=tuple(MODELS),
        needs=[_NETWORK],
    )
    chain_features: bool | None = _option(
        "For a graph network: add the chains of boxes to its input. The default is true.",
        needs=[_NETWORK],
    )
    width: int | None = _option(
        "For a network: the hidden units for each box of a graph network, or in each layer of a "
        "perceptron.",
        1,
        MAX_WIDTH,
        needs=[_NETWORK],
    )
    depth: int | None = _option(
        "For a network: the message-passing rounds of a graph network, or the hidden layers of a "
        "perceptron.",
        1,
        MAX_DEPTH,
        needs=[_NETWORK],
    )
    backups: int | None = _option(
        "For a network: the number of moves that get a Q-target in each position.",
        2,
        64,
        needs=[_NETWORK],
    )
    temperature: float | None = _option(
        "For a network: the scale of the exploration noise on each move's value, in boxes.",
        0,
        1e6,
        needs=[_NETWORK],
    )
    epsilon: float | None = _option(
        "The probability of a random move. For a network the default is 0.05. For a table this is "
        "the value at the start of the epsilon_greedy phase, and the default is 1.",
        0,
        1,
        needs=[_EPSILON_GREEDY],
    )
    epsilon_end: float | None = _option(
        "For a table: the probability of a random move at the end of the epsilon_greedy phase. "
        "The default is 0.05.",
        0,
        1,
        needs=[_TABLE, _EPSILON_GREEDY],
    )
    judged: int = setting(100, JUDGED_HELP, 0, MAX_JUDGED)
    memory: float = setting(
        DEFAULT_GIGABYTES, "The memory limit, in gigabytes.", 0, role="speed", needs=[_BUILT_IN]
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
