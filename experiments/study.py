"""Tests a claim about NI or Q-learning, with paired seeds and 95% intervals.

agents       NI > EI > ZI, and what inference and rollouts each add
power        phi = x^2 targets the leader, and what that does to the win rate
discount     discounting makes NI slightly better
rollouts     error against the number of rollouts, and the coverage of the bound
order        reverse-chronological updates learn faster than forward ones
learning     ways to explore, literal against negamax, learning rate and discount
field        NI and EI against every bot
rules        NI and EI at other tables and under other rules
options      reacting opponents, the two estimators, and the equilibrium endgame
calibration  NI's P(bid true) against the showdowns
"""

import dataclasses

from experiments import cli
from experiments.studies import calibration, learning, rewards, sampling, strength
from experiments.studies.findings import Setup
from experiments.support import devices, terminal
from experiments.support.config import Simulation, setting
from experiments.support.folder import Finished, Result, Run, execute

STUDIES = {
    "agents": strength.agents,
    "power": rewards.power,
    "discount": rewards.discount,
    "rollouts": sampling.rollouts,
    "order": learning.order,
    "learning": learning.learning,
    "field": strength.field,
    "rules": strength.rules,
    "options": strength.options,
    "calibration": calibration.calibration,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Simulation):
    command, positional = "study", "name"

    name: str | None = setting(None, "The study.", choices=tuple(STUDIES))
    quick: bool = setting(False, "Use small games and few arms: a check, not evidence.")
    size: int | None = setting(
        None,
        "Games an arm; seeds for order and learning; 16,384s of draws for rollouts.",
        2,
        10_000,
    )


def run(config: Config) -> Finished:
    if config.name is None:
        raise ValueError(f"name a study, as in 'bluffbox study order': one of {', '.join(STUDIES)}")
    return execute(config := devices.start(config), lambda run: _work(run, config))


def _work(run: Run, config: Config) -> Result:
    found = STUDIES[str(config.name)](Setup(run, config.devices or 1, config.quick, config.size))
    return {
        "study": config.name,
        "quick": config.quick,
        "tables": [table._asdict() for table in found.tables],
        "verdicts": [verdict._asdict() for verdict in found.verdicts],
        "data": found.data,
    }


def summary(result: Result) -> terminal.Summary:
    return [
        *(terminal.Table(**table) for table in result["tables"]),
        *("{verdict:<8}{claim}: {evidence}".format(**verdict) for verdict in result["verdicts"]),
        *["This was the quick form, which is too small to be evidence."] * result["quick"],
    ]


if __name__ == "__main__":
    cli.main(Config.command)
