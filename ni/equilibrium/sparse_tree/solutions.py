"""Finds a whole-game solution for an agent that was given none: shipped, cached or newly solved."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from pathlib import Path

from bluffbox_common import formats, sources, storage
from bluffbox_common.errors import InputError
from ni.equilibrium.sparse_tree import rounds, strategy
from ni.equilibrium.sparse_tree.duel import check_size
from ni.equilibrium.sparse_tree.solver import GameSolver, SolverBudget
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.game.rules import Rules

# Each is the strategy.npz of a run whose command is in docs/equilibrium.md.
SHIPPED = {
    Rules.preset(name, players=2): Path(__file__).with_name(f"{name}.npz")
    for name in ("classic", "common")
}
FIRST_USE_BUDGET = SolverBudget(target=0.02, iterations=510)
# A game with at most FEW_BIDS possible bids reaches the tighter target in a few seconds.
FEW_BIDS, FEW_BIDS_TARGET = 24, 0.002
SOLVER_VERSION = 3  # Part of the cache key. Increase it whenever the solver's results change.


def solution(rules: Rules, max_dice: int) -> SparseStrategy:
    """Returns a strategy for all the two-player rounds with at most `max_dice` dice in total."""
    game = rounds.heads_up(rules)
    for shipped, path in SHIPPED.items():
        covered = min(max(game.dice), max_dice - 1) <= max(shipped.dice)
        if covered and dataclasses.replace(game, dice=shipped.dice) == shipped:
            return _read(path)
    return _cached(game, min(max_dice, sum(game.dice)), storage.cache_folder())


@functools.cache
def _cached(game: Rules, max_dice: int, cache: Path) -> SparseStrategy:
    cache_key = json.dumps([SOLVER_VERSION, dataclasses.asdict(game), max_dice]).encode()
    path = cache / "equilibria" / f"{hashlib.sha256(cache_key).hexdigest()[:16]}.npz"
    round_keys = rounds.all_rounds(game, max_dice)
    with contextlib.suppress(InputError, OSError):  # A missing or damaged file is rebuilt.
        stored = _read(path)
        if stored.rules == game and stored.books.keys() == set(round_keys):
            return stored
    for key in round_keys:
        check_size(rounds.round_rules(game, key))
    is_small = max_dice * game.faces <= FEW_BIDS
    budget = FIRST_USE_BUDGET._replace(target=FEW_BIDS_TARGET) if is_small else FIRST_USE_BUDGET
    solved = _run_solver(GameSolver(game, round_keys, budget))
    with contextlib.suppress(OSError):  # Without a cache, the next run is only slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.atomic(path) as file:
            solved.write(file)
    return solved


def _run_solver(solver: GameSolver) -> SparseStrategy:
    from rich import console, progress

    state = solver.start()
    with progress.Progress(console=console.Console(stderr=True)) as bar:
        task = bar.add_task(
            "Computing the equilibrium for these rules (first use only)", total=len(solver.rounds)
        )
        while not solver.is_finished(state):  # `solver.max_steps` bounds this loop.
            state = solver.advance(state)
            bar.update(task, completed=0 if state.quick_sweeps else int(state.number))
    return solver.strategy(state)


@functools.cache
def _read(path: Path) -> SparseStrategy:
    with sources.not_recording():  # A run does not count these files among its inputs.
        return strategy.read(storage.Archive(path, formats.STRATEGY))
