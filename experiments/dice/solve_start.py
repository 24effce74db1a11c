"""`dice_solve --start`: saves the regrets of a solve, and loads them so that it can continue."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import formats, pytrees, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytrees import Tree
from experiments.dice_solve import Config
from experiments.flags.config import prefix_errors, settings_of
from experiments.runs import stored
from experiments.runs.folder import Run
from experiments.runs.stored import Result
from ni.equilibrium.full_tree import cfr
from ni.equilibrium.full_tree.options import Discounts
from ni.equilibrium.full_tree.strategy import Strategy
from ni.equilibrium.sparse_tree import rounds
from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.rounds import RoundKey
from ni.equilibrium.sparse_tree.solver import Attempt, EarlierSolve
from ni.equilibrium.sparse_tree.strategy import SparseStrategy, load_strategy

NOT_INHERITED = "start", "iterations", "target", "seed"
MISSING_REGRETS_NOTE = (
    "The run in --start kept no regrets, so this solve started from that run's strategy. An "
    "uninterrupted solve would be closer to equilibrium."
)


class WarmStart(NamedTuple):
    folder: Path
    settings: dict[str, str]
    result: Result
    strategy: Strategy

    @property
    def iterations(self) -> int:
        return _iterations_of(self.result)


def load(config: Config) -> WarmStart | None:
    if config.start is None:
        return None
    folder, settings, result = stored.finished_run(config.start, Config)
    with prefix_errors("start"):
        return WarmStart(folder, settings, result, load_strategy(folder))


def inherit_settings(config: Config, start: WarmStart | None) -> Config:
    """Returns `config` with the game and the algorithm of `start`. Conflicting flags are errors."""
    if start is None:
        return config
    decisive = [name for name, one in settings_of(Config).items() if one.role == "result"]
    names = (name for name in (*decisive, "memory") if name not in NOT_INHERITED)
    inherited: dict[str, Any] = {n: start.settings[n] for n in names if n in start.settings}
    then, now = Config(**inherited), Config(**inherited | config.given)
    if now.rules_for_seats(2) != then.rules_for_seats(2):
        raise InputError(
            "the run in --start has its own rules and dice; remove the conflicting flags"
        )
    for flag in ("whole_game", "algorithm"):
        if getattr(now, flag) != getattr(then, flag):
            raise InputError(f"--{flag} conflicts with --start, which has {getattr(then, flag)}")
    if now.uses_sparse_tree != isinstance(start.strategy, SparseStrategy):
        raise InputError(
            f"--memory={now.memory:g} would need a different kind of tree (full or sparse) "
            "from that of the run in --start"
        )
    if (
        now.target is not None
        and not now.whole_game
        and start.strategy.exploitability <= now.target
    ):
        raise InputError(f"the run in --start has reached --target={now.target:g} already")
    return now


def save_full_solver(run: Run, solver: cfr.State) -> None:
    _save(run, formats.SOLVER.file, solver)


def load_full_solver(run: Run, start: WarmStart, discounts: Discounts) -> cfr.State:
    if not (path := start.folder / formats.SOLVER.file).exists():
        run.notes.append(MISSING_REGRETS_NOTE)
        return cfr.warm_start(start.strategy, start.iterations, discounts)
    like, archive = jax.eval_shape(lambda: cfr.init(start.strategy.rules)), _archive(path)
    return jax.tree.map_with_path(
        lambda at, x: jnp.asarray(archive.weights(pytrees.name_of(at), x.shape)), like
    )


def save_attempt(run: Run, one: RoundKey, attempt: Attempt) -> None:
    _save(run, _file_of(one), attempt)


def earlier_solve(run: Run, start: WarmStart) -> EarlierSolve:
    strategy = start.strategy
    assert isinstance(strategy, SparseStrategy)
    listed = start.result.get("rounds") or [start.result]
    in_order = sorted(strategy.books, key=rounds.sort_key)
    iterations = dict(zip(in_order, map(_iterations_of, listed), strict=True))
    # The files are opened now, so that a resumed run also lists all of them among its inputs.
    paths = {one: start.folder / _file_of(one) for one in in_order}
    archives = {one: _archive(path) for one, path in paths.items() if path.exists()}
    if len(archives) < len(paths):
        run.notes.append(MISSING_REGRETS_NOTE)

    def attempt(one: RoundKey) -> Attempt | None:
        if (archive := archives.get(one)) is None:
            return None
        tree, count = trees.empty(rounds.single_round_duel(strategy.rules, one, 0)), np.array(0)
        like = Attempt((tree, tree), count, count, count, np.array(0.0))
        found = jax.tree.map_with_path(
            lambda at, x: archive.array(pytrees.name_of(at), None, x.dtype), like
        )
        with archive.reading():
            if found.done <= 0 or found.spent + found.done != iterations[one]:
                raise InputError("this file does not match the result.json in its folder")
        return found

    return EarlierSolve(strategy, iterations, attempt)


def _iterations_of(result: Result) -> int:
    with prefix_errors("start"):
        return whole_number("its iterations", result.get("iterations"), 1, 2**30)


def _file_of(one: RoundKey) -> str:
    return f"{formats.SOLVER.kind}-{'v'.join(map(str, one))}.npz"


def _archive(path: Path) -> storage.Archive:
    with prefix_errors("start"):
        return storage.Archive(path, formats.SOLVER)


def _save(run: Run, name: str, arrays: Tree) -> None:
    if run.folder is not None:
        storage.save(run.folder / name, formats.SOLVER, {}, pytrees.named_leaves(arrays))
