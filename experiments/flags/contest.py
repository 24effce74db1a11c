"""The flags that `compare` and `league` share. These two commands serve both games."""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments.flags import hints
from experiments.flags.agents import AGENTS_HELP
from experiments.flags.boxes import BOARD_HELP, PLAYER_HELP
from experiments.flags.config import MultiDeviceConfig, setting
from experiments.flags.dice import GameConfig, series_setting

ENTRANTS_HELP = (
    f"{AGENTS_HELP} With --game=boxes, name players of Dots and Boxes instead. {PLAYER_HELP} To "
    "turn off a network's search, write RUN:simulations=0."
)
_PLAYS_BOXES = Condition("--game=boxes", lambda config: config.game == "boxes")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ContestConfig(GameConfig, MultiDeviceConfig):
    """The flags of both games. A run plays one game, and may set only that game's flags."""

    game: str = setting(
        "dice", "The game to play.", choices=("dice", "boxes"), guesses=[hints.WHICH_GAME]
    )
    board: str | None = setting(
        None, f"{BOARD_HELP} A saved player sets the board itself.", needs=[_PLAYS_BOXES]
    )
    opening: int | None = setting(
        None,
        "The number of random lines that start each game of boxes. By default there are none, "
        "unless two deterministic players meet.",
        0,
        needs=[_PLAYS_BOXES],
    )
    series: int = series_setting()
    batch_size: int | None = setting(
        None, "The number of games, or series, played in parallel.", 1, 2**18, role="speed"
    )

    @property
    def plays_dice(self) -> bool:
        return self.game == "dice"
