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
    from experiments.runs.stored import FinishedRun, Result


class Command(NamedTuple):
    """One entry in the list of commands.

    A command's flags are in `experiments/NAME.py`. Its implementation is in a subfolder, so for
    example `dice_train` is implemented in `dice/train.py`.

    Attributes:
        folder: The folder under `experiments` that has the implementation.
        about: One line for the list of commands.
        cpu_only: Whether the command runs on the CPU even if there is a GPU. A GPU is no
            faster for one decision at a time. JAX would also be slow to start the GPU, and would
            take most of its memory.
    """

    folder: str
    about: str
    cpu_only: bool = False


COMMANDS = {
    "demo": Command("reports", "Watch NI win a tournament and a Q-learner master Dots and Boxes"),
    "dice_tournament": Command("dice", "Play Liar's Dice agents against each other"),
    "dice_play": Command("dice", "Play Liar's Dice against agents", cpu_only=True),
    "dice_advise": Command(
        "dice", "Rank the moves in a position, or follow a game at a real table", cpu_only=True
    ),
    "dice_train": Command("dice", "Train a Liar's Dice agent with a built-in learner or your own"),
    "dice_fit": Command("dice", "Fit an opponent model to an agent, or to logged games"),
    "dice_solve": Command("dice", "Solve a round or a game between two players"),
    "dice_exploit": Command("dice", "Measure how exploitable an agent is, with a best response"),
    "boxes_train": Command("boxes", "Learn Dots and Boxes by self-play Q-learning"),
    "boxes_evaluate": Command("boxes", "Play a trained player against an opponent"),
    "boxes_play": Command("boxes", "Play Dots and Boxes against the computer"),
    "boxes_values": Command("boxes", "Show a trained player's Q-values on the board"),
    "boxes_solve": Command("boxes", "Find the value of a position under perfect play"),
    "compare": Command("contests", "Find which agents are better, in paired games"),
    "league": Command("contests", "Rate 2 to 30 agents against each other"),
    "sweep": Command("sweeps", "Run a command over a grid of settings and seeds"),
    "study": Command("studies", "Test a claim about NI or Q-learning"),
    "replay": Command("reports", "Show one game of a run or a file, move by move, and review it"),
    "report": Command("reports", "Write one HTML page about some runs"),
    "benchmark": Command("benchmarks", "Compare speed with OpenSpiel and Numba"),
}


def load(name: str) -> ModuleType:
    """Returns the module that has the command's `Config` and `run`."""
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"did you mean {close[0]}?" if close else f"the commands are {', '.join(COMMANDS)}"
        raise InputError(f"there is no command {name!r}; {hint}")
    return importlib.import_module(f"experiments.{name}")


def implementation(name: str) -> ModuleType:
    """Returns the module that implements the command. Importing that module imports JAX."""
    folder = COMMANDS[load(name).Config.command].folder
    return importlib.import_module(f"experiments.{folder}.{name.removeprefix(f'{folder}_')}")


def run(config: "Config") -> "FinishedRun":
    """Runs a command with JAX's settings fixed. A resumed run's folder supplies its flags."""
    from bluffbox_common import sources
    from experiments.runs import compiling, stored, trust

    full_config, resumed_folder = stored.with_resumed_settings(config)
    full_config.refuse_inactive(config.given)
    compiling.configure()
    with (
        compiling.fixed_settings(),
        sources.recording(),
        trust.limiting_imports(config, resumed_folder),
    ):
        return implementation(config.command).run(full_config)


def summary(folder: Path, result: "Result") -> "Summary":
    """Returns the terminal summary of a result that was read from `folder`."""
    from experiments.runs import stored

    command = stored.command_of(folder)
    try:
        return implementation(command).summary(result)
    except (KeyError, TypeError, IndexError, AttributeError, ValueError) as error:
        raise InputError(
            f"{folder / stored.RESULT} is damaged, or is not a complete {command} result: {error!r}"
        ) from error
