"""`dice_solve` on sparse trees, for a whole game or a round that is too large for the full tree."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bluffbox_common.errors import InputError
from bluffbox_common.memory import available
from experiments.dice import solve_start, strategy_plots
from experiments.dice.solve_start import WarmStart
from experiments.dice_solve import Config
from experiments.flags import dice as dice_flags
from experiments.flags.config import prefix_errors
from experiments.output import charts, terminal
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.equilibrium.full_tree import size
from ni.equilibrium.full_tree.options import SPARSE_ITERATIONS, SPARSE_TARGET
from ni.equilibrium.sparse_tree import rounds
from ni.equilibrium.sparse_tree.duel import check_rules, check_size
from ni.equilibrium.sparse_tree.solver import GameSolver, SolverBudget, SolverState
from ni.equilibrium.sparse_tree.strategy import SparseStrategy
from ni.game.rules import Rules

ALGORITHM = "cfr_plus"


def run(config: Config, given: Mapping[str, Any], start: WarmStart | None) -> FinishedRun:
    """Runs a sparse solve. `given` holds the settings that the user gave explicitly."""
    rules = dataclasses.replace(config.rules_for_seats(2), palifico=False)
    check_rules(rules)
    with prefix_errors("dice"):
        check_size(rules)
    if given.get("algorithm", ALGORITHM) != ALGORITHM:
        raise InputError(f"this game needs a sparse tree, whose --algorithm is always {ALGORITHM}")
    if start and config.target is None and "iterations" not in given:
        raise InputError("--start needs --iterations or --target, to say how far to continue")
    default_target = 0.0 if start else SPARSE_TARGET
    resolved = dataclasses.replace(
        config,
        algorithm=ALGORITHM,
        iterations=given.get("iterations", SPARSE_ITERATIONS),
        target=default_target if config.target is None else config.target,
    )
    game = rules if config.whole_game else size.one_round(rules)
    return execute(resolved, lambda run: _work(run, resolved, game, start))


def _work(run: Run, config: Config, rules: Rules, start: WarmStart | None) -> Result:
    first = rounds.first_round(rules)
    round_keys = rounds.all_rounds(rules, sum(rules.dice)) if config.whole_game else [first]
    budget = SolverBudget(config.target or 0, config.iterations, available(config.memory))
    solver = GameSolver(
        rules,
        round_keys,
        budget,
        solve_start.earlier_solve(run, start) if start else None,
        functools.partial(solve_start.save_attempt, run),
    )
    with terminal.status("Starting") as set_status:

        def advance(state: SolverState, start: int, stop: int) -> SolverState:
            set_status(_progress(solver, state))
            return solver.advance(state)

        plan = Plan("steps", solver.max_steps, 1, open_ended=True)
        state = run_chunks(run, plan, solver.start(), advance, enough=solver.is_finished)
        set_status("Computing exact bounds for the stored strategy")
        solved = solver.strategy(state)

    curves = dict(
        zip(
            solver.rounds,
            (solved_round.curve for solved_round in solver.finished_rounds(state)),
            strict=True,
        )
    )
    iterations, *guarantees = curves[first].T
    result: Result = {
        "rules": {"preset": config.rules, **dataclasses.asdict(rules)},
        "algorithm": ALGORITHM,
        "iterations": int(iterations[-1]),
        "target": (config.target or None) if start else config.target,
        "information_states": _information_states(solved),
        "value": solved.value,
        "value_bounds": [-solved.best_responses[1], solved.best_responses[0]],
        "exploitability": solved.exploitability,
        "curve": {
            "iterations": iterations.astype(int).tolist(),
            "exploitability": (-np.mean(guarantees, 0)).tolist(),
        },
    }
    if config.whole_game:
        result["guarantee"] = solved.guarantee
        result["rounds"] = [_round(solved, dice, curve) for dice, curve in curves.items()]
        run.table("rounds", map(_row, result["rounds"]))
        run.plot("rounds", _draw_rounds, result)
    strategy_plots.save_solution(run, solved, result)
    return result


def _progress(solver: GameSolver, state: SolverState) -> str:
    number = len(solver.finished_rounds(state))
    text = f"{rounds.in_words(solver.rounds[number])} dice, iteration {state.spent + state.done:,}"
    if len(state.solved[number].curve):
        text += f", exploitability {state.solved[number].exploitability:.4f}"
    if len(solver.rounds) == 1:
        return text
    stage = "Estimating the value of round" if state.quick_sweeps else "Round"
    return f"{stage} {number + 1} of {len(solver.rounds)}: {text}"


def _information_states(solved: SparseStrategy) -> int:
    books = (book for pair in solved.books.values() for book in pair)
    return sum(len(book.parent) * book.parts.shape[1] for book in books)


def _round(solved: SparseStrategy, dice: rounds.RoundKey, curve: np.ndarray) -> Result:
    (opening, second), (iterations, *guarantees) = solved.sure[dice], curve[-1].tolist()
    return {
        "dice": list(dice[:2]),
        **({"opener_seat": dice[2]} if dice[2:] else {}),
        "iterations": int(iterations),
        "round_value_bounds": [guarantees[0], -guarantees[1]],
        "exploitability": -sum(guarantees) / 2,
        "win_bounds": [(1 + opening) / 2, (1 - second) / 2],
    }


def _row(entry: Result) -> Result:
    pairs = {
        ("opener_dice", "other_dice"): entry["dice"],
        ("value_low", "value_high"): entry["round_value_bounds"],
        ("win_low", "win_high"): entry["win_bounds"],
    }
    flat = {k: v for keys, values in pairs.items() for k, v in zip(keys, values, strict=True)}
    return flat | {
        k: entry[k] for k in ("opener_seat", "exploitability", "iterations") if k in entry
    }


def summary(result: Result) -> terminal.Summary:
    """Returns the extra parts of the summary that only a sparse solve has."""
    if "rounds" not in result:
        target = math.inf if result["target"] is None else result["target"]
        missed = result["exploitability"] > target
        warning = (
            f"The solver stopped before --target={result['target']} was met. It reached the limit "
            "of --iterations or --memory, or it stopped improving."
        )
        return [warning] if missed else []
    rows = [
        (
            rounds.in_words(
                (*entry["dice"], *([entry["opener_seat"]] if "opener_seat" in entry else []))
            ),
            "{:.1%} to {:.1%}".format(*entry["win_bounds"]),
            f"{entry['exploitability']:.4f}",
            f"{entry['iterations']:,}",
        )
        for entry in result["rounds"]
    ]
    columns = "Dice", "Opener's chance to win the game", "Exploitability", "Iterations"
    return [
        terminal.Table("Each round, with the opener's dice first", columns, rows),
        "If the players take turns to open the game, this strategy's expected win rate is at least "
        f"{result['guarantee']:.2%} against any opponent.",
    ]


def _draw_rounds(figure: charts.Figure, result: Result) -> None:
    max_dice, axes = max(result["rules"]["dice"]), figure.subplots()
    wins = np.full((max_dice, max_dice), np.nan)
    for entry in result["rounds"]:
        opener, other = entry["dice"]
        if not entry.get("opener_seat"):
            wins[opener - 1, other - 1] = np.mean(entry["win_bounds"])
    charts.percent_grid(axes, wins, range(1, max_dice + 1), range(1, max_dice + 1))
    whose = ", when seat 0 opens" if "opener_seat" in result["rounds"][0] else ""
    axes.set(xlabel="The other player's dice", ylabel=f"The opener's dice{whose}")
    axes.set_title(
        f"The opener's chance to win the game (%)\n{dice_flags.describe_rules(result['rules'])}"
    )
