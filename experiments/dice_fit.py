"""Fits a model of the way that someone plays: NI's response principles, or a policy network.

It plays and logs games against --agent, or reads the logs in --games. A fifth of the games are kept
out of the fit, to judge it. Then ni:principles=RUN plays with the result.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags.config import Simulation, absolute, also_needing, setting
from ni.game.options import MAX_PRINCIPLES, MAX_WIDTH
from ni.game.rules import Rules

_PLAYS = Condition("--agent, whose games it plays", lambda config: config.agent or not config.games)
_READS = Condition("--games", lambda config: config.games)
_POLICY = Condition("--model=policy", lambda config: config.model == "policy")
_FRESH = Condition("--fresh", lambda config: config.fresh)
_NOT_FRESH = Condition("--fresh to be left out", lambda config: not config.fresh)
_PRINCIPLES = Condition("--model=principles", lambda config: config.model == "principles")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.TablesConfig, Simulation):
    command = "dice_fit"

    agent: str = setting(
        "",
        f"Whom to fit, or several with commas. {agent_flags.AGENTS_HELP}",
        anchor=agent_flags.anchored,
    )
    games: str = setting(
        "",
        "Logged games instead: a games.jsonl, or a run that has one; ; between "
        "several. The flags give the rules of those that name none.",
        joiner=";",
    )
    players: str | None = also_needing(dice_flags.TablesConfig, "players", _PLAYS)
    who: str = setting(
        "",
        "With --games, whose moves to fit, by name or by number from 0; by default all.",
        needs=[_READS],
    )
    skip_bad: bool = setting(
        False, "With --games, leave out the games that have a fault.", needs=[_READS]
    )
    logged_games: int = setting(
        1000, "The games to play, for each agent at each table.", 5, 100_000, needs=[_PLAYS]
    )
    model: str = setting(
        "principles",
        "What to fit. A policy can describe more, needs more games, and is an agent too.",
        choices=("principles", "policy"),
    )
    styles: int = setting(
        2,
        "The principles to fit, beside one for all the players at once.",
        1,
        MAX_PRINCIPLES,
        needs=[_PRINCIPLES],
    )
    steps: int | None = setting(
        None, "Gradient steps; about one for each game, up to 3,000.", 1, 10**7
    )
    learning_rate: float | None = setting(
        None, "Adam's highest rate: 0.01 for principles, and 0.004 for a policy.", 0, 1
    )
    fresh: bool = setting(
        False,
        "Start from random weights. Principles are then a whole family, beside the hand-written.",
    )
    start: str = setting(
        "selfplay",
        "The network that a policy starts from: a dice_train or dice_fit run, or selfplay.",
        needs=[_POLICY, _NOT_FRESH],
        anchor=lambda start: start if start.lower() == "selfplay" else absolute(start),
    )
    logit_scale: float = setting(
        1.0,
        "A factor on that network's logits. Below 1, the fit starts less sure of its moves.",
        0,
        100,
        needs=[_POLICY, _NOT_FRESH],
    )
    width: int = setting(
        48, "A fresh policy's units for each face.", 1, MAX_WIDTH, needs=[_POLICY, _FRESH]
    )

    def games_played(self) -> list[Rules]:
        return [] if self.games else super().games_played()  # A log has its own numbers of seats.


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
