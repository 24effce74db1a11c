"""The list of commands. It imports none of them, so that listing them is instant."""

import difflib
import importlib
from types import ModuleType

COMMANDS = {
    "demo": "Watch NI win a tournament and a Q-learner master Dots and Boxes",
    "dice_tournament": "Play Liar's Dice agents against each other",
    "dice_play": "Play Liar's Dice against agents",
    "dice_advise": "Rank the moves in a position, or follow a game at a real table",
    "dice_solve": "Solve one round between two players by CFR",
    "dice_exploit": "Find the exact best response to an agent",
    "boxes_train": "Learn Dots and Boxes by self-play Q-learning",
    "boxes_evaluate": "Play a trained player against an opponent",
    "boxes_play": "Play Dots and Boxes against the computer",
    "boxes_solve": "Find the value of a position under perfect play",
    "sweep": "Run a command over a grid of settings and seeds",
    "study": "Test one of the methods' claims",
    "replay": "Show one game of a tournament or an evaluation, move by move",
    "report": "Write one HTML page about some runs",
    "benchmark": "Measure speed beside OpenSpiel and Numba",
}


def load(name: str) -> ModuleType:
    """Returns the module that has the command's `Config` and `run`."""
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"did you mean {close[0]}?" if close else f"the commands are {', '.join(COMMANDS)}"
        raise ValueError(f"there is no command {name!r}; {hint}")
    return importlib.import_module(f"experiments.{name}")


def work(name: str) -> ModuleType:
    """Returns the module that does the command's work. This is what imports JAX."""
    return importlib.import_module(f"experiments.work.{load(name).Config.command}")
