"""The flags of the commands that serve both games."""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments.flags.agents import AGENTS_HELP
from experiments.flags.boxes import BOARD_HELP, PLAYER_HELP
from experiments.flags.config import Simulation, setting
from experiments.flags.dice import GameConfig, series_setting

ENTRANTS_HELP = (
    f"For dice: {AGENTS_HELP} For boxes: {PLAYER_HELP} A network takes RUN:simulations=0."
)
_PLAYS_BOXES = Condition("--game=boxes", lambda config: config.game == "boxes")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ContestConfig(GameConfig, Simulation):
    """The flags of the other game must keep their defaults."""

    game: str = setting("dice", "The game.", choices=("dice", "boxes"))
    board: str | None = setting(
        None, f"{BOARD_HELP} A saved player brings its own.", needs=[_PLAYS_BOXES]
    )
    opening: int | None = setting(
        None,
        "Lines drawn at random first; by default none, unless two who meet never vary.",
        0,
        needs=[_PLAYS_BOXES],
    )
    series: int = series_setting()
    batch_size: int | None = setting(
        None, "Games or series in play at once.", 1, 2**18, role="speed"
    )

    @property
    def plays_dice(self) -> bool:
        return self.game == "dice"
