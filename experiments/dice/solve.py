"""The `dice_solve` command: runs CFR on the full tree, and records how the exploitability falls.

A game that needs a sparse tree is passed to `solve_sparse`.
"""

import bisect
import dataclasses
from typing import Any

import numpy as np

from experiments.dice import solve_sparse, solve_start, strategy_plots
from experiments.dice.solve_start import WarmStart
from experiments.dice_solve import Config
from experiments.flags import dice as dice_flags
from experiments.output import terminal
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.equilibrium.full_tree import cfr, size, tree
from ni.game.rules import Rules

LoopState = dict[str, Any]  # The solver's state, the curve, and the iteration that met the target.
# Once the exploitability is within this factor of the target, it is measured each time that the
# number of iterations grows by 10%.
NEAR_TARGET_FACTOR = 4


def run(config: Config) -> FinishedRun:
    given, start = config.given, solve_start.load(config)
    config = solve_start.inherit_settings(config, start)
    if config.uses_sparse_tree:
        return solve_sparse.run(config, given, start)
    rules = size.one_round(config.rules_for_seats(2))
    return execute(config, lambda run: _work(run, config, rules, start))


def _work(run: Run, config: Config, rules: Rules, earlier: WarmStart | None) -> Result:
    """Runs the solve. The loop counts its iterations from the end of the `earlier` run, if any."""
    total, discounts = config.iterations, cfr.ALGORITHMS[config.algorithm]
    offset = earlier.iterations if earlier else 0
    # A mark is an iteration that gets a point on the curve: each power of two, and the last.
    marks = [2**n - offset for n in range((offset + total - 1).bit_length()) if 2**n > offset]
    marks.append(total)
    target = -np.inf if config.target is None else config.target

    def advance(state: LoopState, start: int, stop: int) -> LoopState:
        solver = cfr.iterate(rules, discounts, state["solver"], offset + start, offset + stop)
        return state | {"solver": solver}

    def measure(state: LoopState, done: int) -> LoopState:
        point = bisect.bisect_left(marks, done)
        if done not in marks and state["curve"][point - 1] > NEAR_TARGET_FACTOR * target:
            return state
        # If a measurement between two marks meets the target, it replaces the later mark's point.
        state["curve"][point] = exploitability = cfr.average(rules, state["solver"]).exploitability
        return state | {"met_at": np.array(done)} if exploitability <= target else state

    extra_checks = {round(1.1**n) - offset for n in range(200)} if config.target else set()
    chunk = max(int(10 / size.gigabytes(rules)), 1)
    plan = Plan("iterations", total, chunk, marks=extra_checks | set(marks))
    solver = solve_start.load_full_solver(run, earlier, discounts) if earlier else cfr.init(rules)
    start: LoopState = {"solver": solver, "curve": np.zeros(len(marks))}
    start["met_at"] = np.array(0)
    state = run_chunks(run, plan, start, advance, measure, lambda state: bool(state["met_at"]))
    if met_at := int(state["met_at"]):
        marks = [*(mark for mark in marks if mark < met_at), met_at]
    solved = cfr.average(rules, state["solver"])
    steps = [offset + mark for mark in marks]
    curve = state["curve"][: len(marks)].tolist()
    solve_start.save_full_solver(run, state["solver"])
    result: Result = {
        "rules": {"preset": config.rules, **dataclasses.asdict(rules)},
        "algorithm": config.algorithm,
        "iterations": steps[-1],
        "information_states": tree.information_states(rules),
        "value": solved.value,
        "value_bounds": [-solved.best_responses[1], solved.best_responses[0]],
        "exploitability": solved.exploitability,
        "curve": {"iterations": steps, "exploitability": curve},
    }
    strategy_plots.save_solution(run, solved, result)
    return result


def summary(result: Result) -> terminal.Summary:
    rows = [
        ("Value for the opening player", f"{result['value']:+.6f}"),
        ("Bounds on the equilibrium value", "{:+.6f} to {:+.6f}".format(*result["value_bounds"])),
        ("Exploitability", f"{result['exploitability']:.2e}"),
        ("Information states", f"{result['information_states']:,}"),
    ]
    columns = result["algorithm"], f"{result['iterations']:,} iterations"
    table = terminal.Table(dice_flags.describe_rules(result["rules"]), columns, rows)
    return [table, *(solve_sparse.summary(result) if "target" in result else ())]
