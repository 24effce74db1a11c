"""Whole-game solutions for an agent that was given none: shipped, cached, or solved on the spot."""

import dataclasses
import functools
import hashlib
import json
from pathlib import Path

from bluffbox_common import formats, sources, storage
from ni.core.rules import Rules
from ni.exact import size
from ni.grown import rounds, strategy
from ni.grown.duel import check_size
from ni.grown.solver import Effort, GameSolver
from ni.grown.strategy import GrownStrategy

# Each is the strategy.npz of a run whose command is in docs/equilibrium.md.
SHIPPED = {
    Rules.preset(name, players=2): Path(__file__).with_name(f"{name}.npz")
    for name in ("classic", "common")
}
FIRST_USE = Effort(target=0.02, iterations=510)
METHOD = 2  # Part of a cached file's name. A solver that gives other results needs a new one.


def solution(rules: Rules, most_dice: int) -> GrownStrategy:
    """Returns one that has all the rounds of two players with at most `most_dice` between them."""
    game = rounds.heads_up(rules)
    for shipped, path in SHIPPED.items():
        covered = min(max(game.dice), most_dice - 1) <= max(shipped.dice)
        if covered and dataclasses.replace(game, dice=shipped.dice) == shipped:
            return _read(path)
    return _cached(game, min(most_dice, sum(game.dice)), storage.cache_folder())


@functools.cache
def _cached(game: Rules, most_dice: int, cache: Path) -> GrownStrategy:
    wanted = json.dumps([METHOD, dataclasses.asdict(game), most_dice]).encode()
    path = cache / "equilibria" / f"{hashlib.sha256(wanted).hexdigest()[:16]}.npz"
    if not path.exists():
        pairs = size.pairs_of_dice(game, most_dice)
        check_size(rounds.round_rules(game, pairs[0]))
        path.parent.mkdir(parents=True, exist_ok=True)
        solved = _solved(GameSolver(game, pairs, FIRST_USE))
        with storage.atomic(path) as file:
            solved.write(file)
    return _read(path)


def _solved(solver: GameSolver) -> GrownStrategy:
    from rich import console, progress

    state, words = solver.start(), "Solving these rules, once"
    numbers = range(len(solver.rounds))
    for number in progress.track(numbers, words, console=console.Console(stderr=True)):
        while len(solver.finished(state)) <= number:  # `Effort.iterations` bounds a round.
            state = solver.advance(state)
    return solver.strategy(state)


@functools.cache
def _read(path: Path) -> GrownStrategy:
    with sources.unnoted():  # A run does not count these files among its inputs.
        return strategy.read(storage.Archive(path, formats.STRATEGY))
