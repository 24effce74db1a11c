"""A fit of principles: its games, its steps, and its judgement on the games kept out."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bluffbox_common.errors import InputError
from experiments.dice import fit_report, logs
from experiments.dice.fit_data import FitData
from experiments.dice.games import Tournament
from experiments.dice_fit import Config
from experiments.flags import dice as dice_flags
from experiments.flags.config import about
from experiments.runs import devices, game_log
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import Finished, Result
from ni.naive import family, fit_file, fitting
from ni.naive.fitted import Model
from ni.naive.population import Prober

summary = fit_report.summary

GAMES_AT_ONCE, STEPS_AT_ONCE = 250, 50
USUAL_STEPS, MOST_PASSES = 3000, 20  # A short log is not passed over more often than that.
MOST_GAMES = 40_000  # Their moves take about 0.3 MB for each game.
LEAST_SHARE = 0.02  # of the players, which a hand-written principle must explain to be kept


def run(config: Config) -> Finished:
    if config.processes > 1:
        raise InputError("--processes does not apply: dice_fit runs in one process")
    if bool(config.agent) == bool(config.games):
        raise InputError("give either --agent=NAME, whose games it plays, or --games=FILE")
    config = devices.start(config)
    if config.games:
        paths = [
            Path(name.strip()).expanduser().absolute()
            for name in config.games.split(";")
            if name.strip()
        ]
        with about("games"):
            games = [
                game
                for path in paths
                for game in logs.read(path, lambda seats: config.tables(seats - 1)[0])
            ]
        _check_size(len(games))
        data = FitData(games, config.who)
        steps = config.steps or int(
            np.clip(MOST_PASSES * data.moves // (fitting.SUBJECTS * fitting.MOVES), 1, USUAL_STEPS)
        )
        config = dataclasses.replace(config, games=";".join(map(str, paths)), steps=steps)
        return execute(config, lambda run: _work(run, config, [], data))
    if config.who:
        raise InputError("--who is for --games")
    names, batches = dice_flags.listed(config.agent), []
    _check_size(len(names) * len(config.tables()) * config.logged_games)
    for rules in config.tables():
        for name in names:
            probers = rules.players // 2
            seats: list[Any] = [*[name] * (rules.players - probers), *[Prober()] * probers]
            tournament = Tournament(
                rules, seats, config.seed, config.devices or 1, config.ni_principles, "agent"
            )
            size = min(GAMES_AT_ONCE, tournament.batch_size(), config.logged_games)
            batches += [
                (tournament, name, min(size, config.logged_games - n), size)
                for n in range(0, config.logged_games, size)
            ]
    steps = config.steps or min(USUAL_STEPS, 3 * config.logged_games * len(names))
    config = dataclasses.replace(config, steps=steps)
    return execute(config, lambda run: _work(run, config, batches, None))


def _check_size(games: int) -> None:
    if games > MOST_GAMES:
        raise InputError(f"that is {games:,} games, and a fit takes at most {MOST_GAMES:,}")


def _work(run: Run, config: Config, batches: list[Any], given: FitData | None) -> Result:
    """The first steps of the plan each log a batch of games, and the rest each fit for a while."""
    steps = config.steps or 1

    @functools.cache
    def data() -> FitData:
        if given is not None:
            return given
        records = logs.records(game_log.unfinished(run))
        return FitData(logs.games_of(records, config.game, []), "", skipped="prober")

    def log(size: np.ndarray, number: int) -> np.ndarray:
        tournament, name, count, padded = batches[number]
        first = sum(batch[2] for batch in batches[:number])
        names = [
            dice_flags.public_name(name) if seat == name else "prober" for seat in tournament.names
        ]
        rules, games = (
            dataclasses.asdict(tournament.rules),
            tournament.record(first, first + count, padded)[1],
        )
        return game_log.append(
            run,
            size,
            (
                game | {"agents": [names[n] for n in game["agents"]], "rules": rules}
                for game in games
            ),
        )

    def advance(state: dict[str, Any], number: int, _: int) -> dict[str, Any]:
        if number < len(batches):
            return state | {"log_size": log(state["log_size"], number)}
        first, fitter = (number - len(batches)) * STEPS_AT_ONCE, state["fitter"]
        if first == 0 and not config.fresh:
            fitter = fitting.init(_nearest_known(data().fitted, config.styles))
        for step in range(first, min(first + STEPS_AT_ONCE, steps)):
            moves = data().fitted.draw(np.random.RandomState([config.seed, step]))
            fitter = fitting.step(fitter, *moves, config.learning_rate, step / steps)
        return state | {"fitter": fitter}

    start: dict[str, Any] = {
        "fitter": fitting.init(fitting.random_model(jax.random.key(config.seed), config.styles)),
        "log_size": np.zeros((), np.int64),
    }
    with game_log.writing(run):
        plan = Plan("batches", len(batches) + -(-steps // STEPS_AT_ONCE), 1)
        model = jax.device_get(run_chunks(run, plan, start, advance)["fitter"].model)
        if not all(np.isfinite(part).all() for part in model):
            raise InputError("the fit diverged; lower --learning_rate")
        fit = _finished(model, data(), config.fresh)
    assert run.folder is not None
    fit.save(run.folder / fit_file.FILE_NAME)
    result = fit_report.judge(fit, data(), config.fresh)
    run.plot("calibration", fit_report.draw, result, width=6.4, height=5)
    return result


def _nearest_known(subjects: fitting.Subjects, styles: int) -> Model:
    """Returns the default family's styles that best explain the subjects, and its stranger."""
    known = fit_file.shipped().model
    ranked = np.argsort(-fitting.shares(subjects.log_likelihoods(known)[:, :-1])[0], stable=True)
    if styles > len(ranked):
        raise InputError(f"--styles can be at most {len(ranked)} without --fresh")
    return known.only(np.append(ranked[:styles], -1))


def _finished(model: Model, data: FitData, fresh: bool) -> fit_file.Fit:
    """Works out how common each principle is, and how it plays."""
    subjects, count = data.fitted, len(model.compares)
    logs_of = subjects.log_likelihoods(model)
    prior, posterior = fitting.shares(logs_of)
    wide_prior = np.zeros(len(family.WIDE))
    if fresh:
        some, wide = data.log_likelihoods(family.WIDE)
        beside = fitting.shares(np.hstack([logs_of[np.searchsorted(subjects.names, some)], wide]))[
            0
        ][count:]
        wide_prior = beside * (beside >= LEAST_SHARE)
    sums = np.einsum(
        "sk,sij->kij", posterior[:, :-1] + 1e-9, subjects.totals(subjects.moves.traits)
    )
    # Players never seen are the stranger's, so it keeps a share that the fit cannot show.
    prior = 0.9 * (0.8 * prior + 0.2 / count) + 0.1 * (np.arange(count) == count - 1)
    traits = sums[..., 0] / np.maximum(sums[..., 1], 1e-30)
    own = int(posterior[data.of_last_player(subjects.names)].sum(0).argmax())
    return fit_file.Fit(model, np.float32(prior), traits, wide_prior, data.powers(), own)
