"""The flags of `boxes_train`, and the defaults that suit each board and learner."""

import dataclasses
from typing import Any

from experiments.support.config import Role, Simulation, about, as_text, setting
from qlearn import saved
from qlearn.board import Board, symmetries
from qlearn.notation import parse_board
from qlearn.table import layout
from qlearn.table.exploration import METHODS, parse_schedule
from qlearn.table.learner import MAX_GAMES
from qlearn.table.update import ORDERS, UPDATES

BOARD_HELP = "Rows x columns of boxes, up to 10x10."
_REWARDS = -1e6, 1e6
_MOST_NUMBERS = 2**28  # in a batch's largest array


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(Simulation):
    command = "boxes_train"

    board: str = setting("2x2", BOARD_HELP)
    learner: str = setting("table", "What holds the Q-values.", choices=("table", "network"))
    games: int | None = setting(None, "Games of self-play; 1e6 on 2x2.", 1, MAX_GAMES)
    batch_size: int | None = setting(None, "Games between updates; 1 is sequential.", 1, 2**20)
    learning_rate: float | None = setting(None, "The learning rate; 0.2 on 2x2.", 0, 1)
    discount: float | None = setting(None, "The discount; 0.8 on 2x2, else 1.", 0, 1)
    update: str = setting(
        "negamax", "Whether the opponent's best counts against us.", choices=UPDATES
    )

    order: str | None = setting(None, "Table: the order of a game's updates.", choices=ORDERS)
    exploration: str | None = setting(
        None,
        f"Table: one of {', '.join(METHODS)}; schedule, which goes through them and is the default "
        "on 2x2; or your own shares, as in random:1,greedy:3.",
    )
    k_start: float | None = setting(
        None, "Table: Mitchell's k as its phase starts; 1.", 1e-30, 1e30
    )
    k_end: float | None = setting(None, "Table: Mitchell's k as its phase ends; 100.", 1e-30, 1e30)
    box_reward: float | None = setting(None, "Table: the reward for a box; 1.", *_REWARDS)
    win_reward: float | None = setting(None, "Table: for a win; 2 on 2x2, else 0.", *_REWARDS)
    loss_reward: float | None = setting(None, "Table: for a loss; -2 on 2x2, else 0.", *_REWARDS)
    tie_reward: float | None = setting(None, "Table: for a tie; 0.", *_REWARDS)
    symmetries: bool | None = setting(
        None, "Table: share a row among a position's flips and turns."
    )

    width: int | None = setting(None, "Network: the units in a layer.", 1, saved.MAX_WIDTH)
    depth: int | None = setting(None, "Network: the hidden layers.", 1, saved.MAX_DEPTH)
    backups: int | None = setting(None, "Network: moves given a target in each position.", 2, 64)
    temperature: float | None = setting(None, "Network: noise on a move's value, in boxes.", 0, 1e6)
    epsilon: float | None = setting(None, "Network: the chance of a random move.", 0, 1)

    def resolved(self) -> "TrainConfig":
        """Fills in the defaults, and refuses what this learner cannot do."""
        with about("board"):
            board = parse_board(self.board)
            if self.learner == "table":
                layout.check_size(board)
        table, network = _table_defaults(board, self.symmetries), _network_defaults(board)
        own, other = (table, network) if self.learner == "table" else (network, table)
        for name in other:
            if name not in own and getattr(self, name) is not None:
                raise ValueError(f"--{name} does not apply to --learner={self.learner}")
        if self.learner == "network" and self.update != "negamax":
            raise ValueError("--update=literal is for tables; the network always uses negamax")
        missing = {name: value for name, value in own.items() if getattr(self, name) is None}
        config = dataclasses.replace(self, board=str(board), **missing)
        with about("exploration"):
            parse_schedule(config.exploration or "schedule" * (config.exploration is None))
        each = (config.backups or 1) * max(
            (config.width or 0) * (config.depth or 0), board.lines**2
        )
        if (config.batch_size or 0) * each > _MOST_NUMBERS:
            raise ValueError(f"--batch_size can be at most {_MOST_NUMBERS // each:,} here")
        if config.learner == "network" and (config.games or 0) * board.lines >= 2**31 * (
            config.batch_size or 0
        ):
            raise ValueError(
                "--games is too many steps for this --batch_size; raise the batch size"
            )
        return config

    def stored(self, *roles: Role) -> dict[str, str]:
        """A network's sums depend on the devices, so a resume may not change their number."""
        settings = super().stored(*roles)
        if self.learner == "network" and "result" in roles:
            settings["devices"] = as_text(self.devices)
        return settings

    def values_for(self, kind: type) -> dict[str, Any]:
        """Returns the settings that the dataclass `kind` has fields for."""
        names = {field.name for field in dataclasses.fields(kind) if hasattr(self, field.name)}
        return {name: getattr(self, name) for name in names} | {"board": parse_board(self.board)}


def _table_defaults(board: Board, folded: bool | None) -> dict[str, Any]:
    shared = {"order": "reverse", "k_start": 1, "k_end": 100, "box_reward": 1, "tie_reward": 0}
    if board == Board(2, 2):  # As the method is described.
        return shared | {
            "games": 1_000_000,
            "batch_size": 256,
            "learning_rate": 0.2,
            "discount": 0.8,
            "exploration": "schedule",
            "win_reward": 2,
            "loss_reward": -2,
            "symmetries": False,
        }
    # The game has no chance in it, so with these settings Q is exact once every move is covered.
    rows = 2**board.lines // (1 if folded is False else len(symmetries(board)))
    return shared | {
        "games": max(int(float(f"{40 * rows:.1g}")), 200_000),
        "batch_size": 1024,
        "learning_rate": 1,
        "discount": 1,
        "exploration": "least_visited",
        "win_reward": 0,
        "loss_reward": 0,
        "symmetries": True,
    }


def _network_defaults(board: Board) -> dict[str, Any]:
    # Boards that can be solved get the most games, because there the opponent is perfect.
    games = {13: 20_000, 20: 100_000, 31: 800_000}
    return {
        "games": next((n for lines, n in games.items() if board.lines <= lines), 150_000),
        "batch_size": 256,
        "learning_rate": 1e-3,
        "discount": 1,
        "width": 256,
        "depth": 3,
        "backups": 4,
        "temperature": 0.3,
        "epsilon": 0.05,
    }
