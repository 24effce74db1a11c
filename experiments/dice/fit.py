"""A fit of principles: its games, its steps, and its judgement on the games kept out."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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


class Batch(NamedTuple):
    """Games to play and log. The first seats have `agent`, and the rest probers."""

    tournament: Tournament
    agent: str
    games: range
    size: int


def run(config: Config) -> Finished:
    if config.processes > 1:
        raise InputError("--processes does not apply: dice_fit runs in one process")
    if bool(config.agent) == bool(config.games):
        raise InputError("give either --agent=NAME, whose games it plays, or --games=FILE")
    if config.who and config.agent:
        raise InputError("--who is for --games")
    if not config.fresh and config.styles > (known := len(fit_file.shipped().traits)):
        raise InputError(f"--styles can be at most {known} without --fresh")
    config = devices.start(config)
    data: FitData | None
    if config.games:
        names = filter(None, map(str.strip, config.games.split(";")))
        paths = [Path(name).expanduser().absolute() for name in names]
        config = dataclasses.replace(config, games=";".join(map(str, paths)))
        batches, data = [], _read(config, paths)
        steps = MOST_PASSES * data.moves // (fitting.SUBJECTS * fitting.MOVES)
    else:
        batches, data = list(_batches(config)), None
        steps = 3 * config.logged_games * len(dice_flags.listed(config.agent))
    config = dataclasses.replace(config, steps=config.steps or min(max(steps, 1), USUAL_STEPS))
    return execute(config, lambda run: _work(run, config, batches, data))


def _read(config: Config, paths: list[Path]) -> FitData:
    with about("games"):
        read = (logs.read(path, lambda seats: config.tables(seats - 1)[0]) for path in paths)
        games = list(itertools.chain.from_iterable(read))
    _check_size(len(games))
    return FitData(games, config.who)


def _batches(config: Config) -> Iterator[Batch]:
    names, each = dice_flags.listed(config.agent), config.logged_games
    _check_size(len(names) * len(config.tables()) * each)
    for number, (rules, name) in enumerate(itertools.product(config.tables(), names)):
        probers = rules.players // 2
        seats: list[Any] = [*[name] * (rules.players - probers), *[Prober()] * probers]
        tournament = Tournament(rules, seats, config.seed, 1, config.ni_principles, "agent")
        size = min(GAMES_AT_ONCE, tournament.batch_size(), each)  # The same on any devices.
        tournament = dataclasses.replace(tournament, devices=config.devices or 1)
        games = range(number * each, (number + 1) * each)
        yield from (
            Batch(tournament, name, games[n : n + size], size) for n in range(0, each, size)
        )


def _records(batch: Batch) -> Iterator[dict[str, Any]]:
    tournament, name = batch.tournament, dice_flags.public_name(batch.agent)
    names = [name if seat == batch.agent else "prober" for seat in tournament.names]
    rules = dataclasses.asdict(tournament.rules)
    for game in tournament.record(batch.games.start, batch.games.stop, batch.size)[1]:
        yield game | {"agents": [names[n] for n in game["agents"]], "rules": rules}


def _check_size(games: int) -> None:
    if games > MOST_GAMES:
        raise InputError(f"that is {games:,} games, and a fit takes at most {MOST_GAMES:,}")


def _work(run: Run, config: Config, batches: list[Batch], given: FitData | None) -> Result:
    """The first steps of the plan each log a batch of games, and the rest each fit for a while."""
    steps = config.steps or 1

    @functools.cache
    def data() -> FitData:
        if given is not None:
            return given
        records = logs.records(game_log.unfinished(run))
        return FitData(logs.games_of(records, config.game, []), "", skipped="prober")

    def advance(state: dict[str, Any], number: int, _: int) -> dict[str, Any]:
        if number < len(batches):
            return state | {
                "log_size": game_log.append(run, state["log_size"], _records(batches[number]))
            }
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
    run.table("styles", result["styles"])
    run.table("calibration", fit_report.calibration_rows(result))
    run.plot("calibration", fit_report.draw, result, width=6.4, height=5)
    return result


def _nearest_known(subjects: fitting.Subjects, styles: int) -> Model:
    """Returns the default family's styles that best explain the subjects, and its stranger."""
    known = fit_file.shipped().model
    ranked = np.argsort(-fitting.shares(subjects.log_likelihoods(known)[:, :-1])[0], stable=True)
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
