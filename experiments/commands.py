"""The list of commands. It imports none of them, so that listing them is instant."""

import difflib
import importlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from bluffbox_common.errors import InputError

if TYPE_CHECKING:
    from experiments.flags.config import Config
    from experiments.output.terminal import Summary
    from experiments.runs.stored import Finished, Result


class Command(NamedTuple):
    work: str  # the module under `experiments` that has its `run` and `summary`
    about: str


COMMANDS = {
    "demo": Command(
        "reports.demo", "Watch NI win a tournament and a Q-learner master Dots and Boxes"
    ),
    "dice_tournament": Command(
        "dice.tournaments.tally", "Play Liar's Dice agents against each other"
    ),
    "dice_play": Command("dice.table.play", "Play Liar's Dice against agents"),
    "dice_advise": Command(
        "dice.table.adviser", "Rank the moves in a position, or follow a game at a real table"
    ),
    "dice_train": Command(
        "dice.fitting.policy", "Run a learner of Liar's Dice: a built-in one, or your own"
    ),
    "dice_fit": Command(
        "dice.fitting.principles", "Fit NI's principles to an agent, or to logged games"
    ),
    "dice_solve": Command("dice.exact.solve", "Solve a round or a game between two players"),
    "dice_exploit": Command(
        "dice.exact.exploit", "Find a best response to an agent, exact, bounded or learned"
    ),
    "boxes_train": Command("boxes.train", "Learn Dots and Boxes by self-play Q-learning"),
    "boxes_evaluate": Command("boxes.evaluate", "Play a trained player against an opponent"),
    "boxes_play": Command("boxes.play", "Play Dots and Boxes against the computer"),
    "boxes_values": Command("boxes.values", "Show a trained player's Q-values on the board"),
    "boxes_solve": Command("boxes.solve", "Find the value of a position under perfect play"),
    "compare": Command("contests.compare", "Find which of two agents is better, in paired games"),
    "league": Command("contests.league", "Rate 2 to 30 agents against each other"),
    "sweep": Command("sweeps.points", "Run a command over a grid of settings and seeds"),
    "study": Command("studies.verdicts", "Test one of the methods' claims"),
    "replay": Command(
        "reports.replay", "Show one game of a tournament or an evaluation, move by move"
    ),
    "report": Command("reports.page", "Write one HTML page about some runs"),
    "benchmark": Command("benchmarks.suite", "Measure speed beside OpenSpiel and Numba"),
}


def load(name: str) -> ModuleType:
    """Returns the module that has the command's `Config` and `run`."""
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"did you mean {close[0]}?" if close else f"the commands are {', '.join(COMMANDS)}"
        raise InputError(f"there is no command {name!r}; {hint}")
    return importlib.import_module(f"experiments.{name}")


def work(name: str) -> ModuleType:
    """Returns the module that does the command's work. This is what imports JAX."""
    return importlib.import_module(f"experiments.{COMMANDS[load(name).Config.command].work}")


def run(config: "Config") -> "Finished":
    """Runs a command, with JAX's settings fixed and with what a resumed folder supplies."""
    from bluffbox_common import sources
    from experiments.runs import compiling, stored, trust

    whole, supplier = stored.completed(config)
    whole.refuse_idle(config.given)
    with compiling.fixed_settings(), sources.recording(), trust.only(config, supplier):
        return work(config.command).run(whole)


def summary(folder: Path, result: "Result") -> "Summary":
    """Returns what to show of a result that was read from `folder`."""
    from experiments.runs import stored

    command = stored.command_of(folder)
    try:
        return work(command).summary(result)
    except (KeyError, TypeError, IndexError, AttributeError, ValueError) as error:
        raise InputError(
            f"{folder / stored.RESULT} is not a whole {command} result: {error!r}"
        ) from error
