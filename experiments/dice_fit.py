"""Fits an opponent model: either response principles for NI, or a policy network.

A response principle is NI's model of how one style of player responds to a bid. The command plays
and logs games against --agent, or reads the logs in --games. A fifth of the games are held out to
evaluate the fit. Afterwards the agent ni:principles=RUN plays with the fitted model.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from experiments import cli, commands
from experiments.flags import agents as agent_flags
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import MultiDeviceConfig, absolute, setting, with_conditions
from ni.game.options import MAX_PRINCIPLES, MAX_WIDTH
from ni.game.rules import Rules

_PLAYS = Condition(
    "--agent, because it applies only to games that dice_fit plays itself",
    lambda config: config.agent or not config.games,
)
_READS = Condition("--games", lambda config: config.games)
_POLICY = Condition("--model=policy", lambda config: config.model == "policy")
_FRESH = Condition("--fresh", lambda config: config.fresh)
_NOT_FRESH = Condition("--fresh to be left out", lambda config: not config.fresh)
_PRINCIPLES = Condition("--model=principles", lambda config: config.model == "principles")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.MultiRulesConfig, MultiDeviceConfig):
    command = "dice_fit"

    agent: str = setting(
        "",
        f"The agents to model, separated by commas. {agent_flags.AGENTS_HELP}",
        resolve_paths=agent_flags.resolve_paths,
        guesses=[hints.AGENTS, hints.OPPONENTS],
    )
    games: str = setting(
        "",
        "The path of a log of games. The fit then uses the log instead of playing against "
        "--agent. Give a games.jsonl file or a run that has one, and separate several with "
        "semicolons. If a logged game names no rules, the flags give them.",
        joiner=";",
        guesses=[hints.LOGS],
    )
    players: str | None = with_conditions(dice_flags.MultiRulesConfig, "players", _PLAYS)
    who: str = setting(
        "",
        "The players in the logs whose moves to fit. Give their names, or their numbers from 0. "
        "By default all players are fitted. It needs --games.",
        needs=[_READS],
        guesses=[hints.PEOPLE],
    )
    skip_bad: bool = setting(
        False, "With --games: skip the games that contain an error.", needs=[_READS]
    )
    logged_games: int = setting(
        1000,
        "The number of games to play and log. This many are played for each agent, and for each "
        "combination of --rules and --players.",
        5,
        100_000,
        needs=[_PLAYS],
        guesses=[hints.GAMES],
    )
    model: str = setting(
        "principles",
        "The kind of model. A policy network is more expressive and needs more games. It can also "
        "play as an agent.",
        choices=("principles", "policy"),
    )
    styles: int = setting(
        2,
        "The number of principles to fit, one for each style of play. One more principle is "
        "fitted to all the players together.",
        1,
        MAX_PRINCIPLES,
        needs=[_PRINCIPLES],
    )
    steps: int | None = setting(
        None,
        "The number of gradient steps. The default is about one for each game, up to 3,000.",
        1,
        10**7,
        guesses=[hints.STEPS],
    )
    learning_rate: float | None = setting(
        None,
        "Adam's peak learning rate. The default is 0.01 for principles, and 0.004 for a policy.",
        0,
        1,
    )
    fresh: bool = setting(
        False,
        "Start from random weights. Fitted principles then form a complete set of opponent "
        "models, together with the hand-written principles.",
    )
    start: str = setting(
        "selfplay",
        "The initial network of a policy. Give a dice_train or dice_fit run, or selfplay for the "
        "shipped network.",
        needs=[_POLICY, _NOT_FRESH],
        resolve_paths=lambda start: start if start.lower() == "selfplay" else absolute(start),
    )
    logit_scale: float = setting(
        1.0,
        "A factor on the logits of the --start network. Below 1, the fit starts from a softer "
        "policy.",
        0,
        100,
        needs=[_POLICY, _NOT_FRESH],
    )
    width: int = setting(
        48,
        "With --fresh: the policy network's hidden units for each face.",
        1,
        MAX_WIDTH,
        needs=[_POLICY, _FRESH],
    )

    def requested_rules(self) -> list[Rules]:
        # A log has its own numbers of seats.
        return [] if self.games else super().requested_rules()


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
