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
    result_settings = [
        name for name, setting in settings_of(Config).items() if setting.role == "result"
    ]
    names = (name for name in (*result_settings, "memory") if name not in NOT_INHERITED)
    inherited: dict[str, Any] = {n: start.settings[n] for n in names if n in start.settings}
    earlier, merged = Config(**inherited), Config(**inherited | config.given)
    if merged.rules_for_seats(2) != earlier.rules_for_seats(2):
        raise InputError(
            "the run in --start has its own rules and dice; remove the flags that change them"
        )
    for flag in ("whole_game", "algorithm"):
        if getattr(merged, flag) != getattr(earlier, flag):
            raise InputError(
                f"--{flag} conflicts with --start, whose run has "
                f"--{flag}={getattr(earlier, flag)}; remove --{flag}"
            )
    if merged.uses_sparse_tree != isinstance(start.strategy, SparseStrategy):
        raise InputError(
            f"--memory={merged.memory:g} would need a different kind of tree (full or sparse) "
            "from that of the run in --start"
        )
    if (
        merged.target is not None
        and not merged.whole_game
        and start.strategy.exploitability <= merged.target
    ):
        raise InputError(
            f"the run in --start has already reached --target={merged.target:g}; "
            "give a lower target"
        )
    return merged


def save_full_solver(run: Run, solver: cfr.State) -> None:
    _save(run, formats.SOLVER.file, solver)


def load_full_solver(run: Run, start: WarmStart, discounts: Discounts) -> cfr.State:
    if not (path := start.folder / formats.SOLVER.file).exists():
        run.notes.append(MISSING_REGRETS_NOTE)
        return cfr.warm_start(start.strategy, start.iterations, discounts)
    template, archive = jax.eval_shape(lambda: cfr.init(start.strategy.rules)), _archive(path)
    return jax.tree.map_with_path(
        lambda key_path, x: jnp.asarray(archive.weights(pytrees.name_of(key_path), x.shape)),
        template,
    )


def save_attempt(run: Run, round_key: RoundKey, attempt: Attempt) -> None:
    _save(run, _file_of(round_key), attempt)


def earlier_solve(run: Run, start: WarmStart) -> EarlierSolve:
    strategy = start.strategy
    assert isinstance(strategy, SparseStrategy)
    round_results = start.result.get("rounds") or [start.result]
    in_order = sorted(strategy.books, key=rounds.sort_key)
    iterations = dict(zip(in_order, map(_iterations_of, round_results), strict=True))
    # The files are opened now, so that a resumed run also lists all of them among its inputs.
    paths = {round_key: start.folder / _file_of(round_key) for round_key in in_order}
    archives = {round_key: _archive(path) for round_key, path in paths.items() if path.exists()}
    if len(archives) < len(paths):
        run.notes.append(MISSING_REGRETS_NOTE)

    def attempt(round_key: RoundKey) -> Attempt | None:
        if (archive := archives.get(round_key)) is None:
            return None
        tree, count = (
            trees.empty(rounds.single_round_duel(strategy.rules, round_key, 0)),
            np.array(0),
        )
        template = Attempt((tree, tree), count, count, count, np.array(0.0))
        loaded = jax.tree.map_with_path(
            lambda key_path, x: archive.array(pytrees.name_of(key_path), None, x.dtype), template
        )
        with archive.reading():
            if loaded.done <= 0 or loaded.spent + loaded.done != iterations[round_key]:
                raise InputError("this file does not match the result.json in its folder")
        return loaded

    return EarlierSolve(strategy, iterations, attempt)


def _iterations_of(result: Result) -> int:
    with prefix_errors("start"):
        return whole_number(
            "the number of iterations in that run's result.json", result.get("iterations"), 1, 2**30
        )


def _file_of(round_key: RoundKey) -> str:
    return f"{formats.SOLVER.kind}-{'v'.join(map(str, round_key))}.npz"


def _archive(path: Path) -> storage.Archive:
    with prefix_errors("start"):
        return storage.Archive(path, formats.SOLVER)


def _save(run: Run, name: str, arrays: Tree) -> None:
    if run.folder is not None:
        storage.save(run.folder / name, formats.SOLVER, {}, pytrees.named_leaves(arrays))
