"""The `dice_fit` command: collects games, fits a model of the players, and evaluates the fit.

The model is a policy network (see `fit_policy`) or a set of principles. A principle predicts how a
player responds to a bid. A fit has K principles for distinct styles of play, and one more, the
stranger, for players who match no style. A family is a set of principles with a prior over them. A
subject is one player in one game.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from bluffbox_common import formats, logs
from bluffbox_common.errors import InputError
from experiments.dice import fit_policy, fit_quality
from experiments.dice.fit_data import Split
from experiments.dice.games.batches import Tournament
from experiments.dice.logs import duplicates, files
from experiments.dice_fit import Config
from experiments.flags import agents as agent_flags
from experiments.flags.config import prefix_errors, split_commas
from experiments.output import terminal
from experiments.runs import devices, game_log
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.agents.base import Agent
from ni.fitting import cloning, likelihood, saved
from ni.fitting.fitted import Model
from ni.fitting.population import Prober
from ni.game.rules import Rules
from ni.naive.principles import family
from ni.play.logged import LoggedGame
from ni.play.records import Record

summary = fit_quality.summary

GAMES_PER_BATCH, STEPS_PER_CHUNK = 250, 50
DEFAULT_STEPS, MAX_EPOCHS = 3000, 20  # By default, a short log gets at most 20 epochs.
DEFAULT_LEARNING_RATES = {"principles": 0.01, "policy": 0.004}
MAX_GAMES = 40_000  # The moves of each game take about 0.3 MB of memory.
MIN_SHARE = 0.02  # A hand-written principle is kept if it explains this share of the players.
# This share of the prior is uniform, so that a rare style can be recognised.
UNIFORM_PRIOR_SHARE = 0.2
STRANGER_PRIOR = 0.1  # The prior reserved for the stranger: a player unlike any in the data.
LoopState = dict[str, Any]  # The loop's state: the fitter, and the size of the game log.


class ProbeBatch(NamedTuple):
    """One batch of games to play and log, as data for the fit.

    `agent` takes the first seats. The other seats have probers, which sometimes raise at random so
    that the log covers unusual positions.
    """

    tournament: Tournament
    agent: str
    games: range
    size: int


def run(config: Config) -> FinishedRun:
    if config.processes > 1:
        raise InputError("--processes does not apply: dice_fit runs in one process")
    if bool(config.agent) == bool(config.games):
        raise InputError(
            "give either --agent=NAME, to play and fit that agent's games, "
            "or --games=FILE, to fit logged games"
        )
    if not config.fresh and config.styles > (max_styles := len(saved.shipped().traits)):
        raise InputError(
            f"--styles can be at most {max_styles}, which is the number of built-in styles "
            "that a fit starts from; for more, add --fresh"
        )
    if config.learning_rate is None:
        config = dataclasses.replace(config, learning_rate=DEFAULT_LEARNING_RATES[config.model])
    config = devices.start(config)
    network = fit_policy.initial_network(config) if config.model == "policy" else None
    data: Split | None
    skipped: Result = {}
    if config.games:
        names = filter(None, map(str.strip, config.games.split(";")))
        paths = [Path(name).expanduser().absolute() for name in names]
        config = dataclasses.replace(config, games=";".join(map(str, paths)))
        games, invalid_games = _read(config, paths)
        if config.model == "policy" and len({game.rules.faces for game in games}) > 1:
            raise InputError("--model=policy needs the same number of faces in all the games")
        distinct = duplicates.deduplicate(games)
        batches, data = [], Split(distinct, config.who)
        skipped |= {"repeated": len(games) - len(distinct)} if len(distinct) < len(games) else {}
        skipped["skipped"] = [
            {"file": invalid.path.name, "line": invalid.line, "reason": invalid.reason}
            for invalid in invalid_games
        ]
        steps = (
            MAX_EPOCHS * data.moves // (likelihood.BATCH_SUBJECTS * likelihood.MOVES_PER_SUBJECT)
        )
    else:
        batches, data = list(_batches(config)), None
        steps = (3 if config.fresh else 1) * config.logged_games * len(split_commas(config.agent))
    config = dataclasses.replace(config, steps=config.steps or min(max(steps, 1), DEFAULT_STEPS))
    return execute(config, lambda run: _work(run, config, batches, data, network) | skipped)


def _read(config: Config, paths: list[Path]) -> tuple[list[LoggedGame], list[files.InvalidGame]]:
    def rules_for(seats: int, preset: str | None) -> Rules:
        if preset is None and len(split_commas(config.rules)) > 1:
            raise InputError(
                "this game does not say which rules it used, "
                "so --rules must give exactly one preset"
            )
        return dataclasses.replace(config, rules=preset or config.rules).all_rules(seats - 1)[0]

    with prefix_errors("games"):
        _check_size(len(entries := files.entries(paths)))
        with terminal.progress_bar("checking the games", None):
            games, invalid_games = files.games_of(entries, rules_for)
        if invalid_games and not (config.skip_bad and games):
            lines = [
                f"{invalid.path}, line {invalid.line}: {invalid.reason}"
                for invalid in invalid_games
            ]
            remedy = (
                "or add --skip_bad to fit without them" if games else "because no game is valid"
            )
            title = f"{len(invalid_games):,} of the {len(entries):,} games cannot be used"
            raise InputError(
                "\n".join(
                    [f"{title}:", *lines, f"Check --rules and correct those lines, {remedy}."]
                )
            )
    return games, invalid_games


def _batches(config: Config) -> Iterator[ProbeBatch]:
    names, games_per_agent = split_commas(config.agent), config.logged_games
    _check_size(len(names) * len(config.all_rules()) * games_per_agent)
    for number, (rules, name) in enumerate(itertools.product(config.all_rules(), names)):
        probers = rules.players // 2
        seats: list[str | Agent] = [*[name] * (rules.players - probers), *[Prober()] * probers]
        tournament = Tournament(rules, seats, config.seed, 1, "agent")
        # The batch size is chosen for one device, so that it does not depend on --devices.
        size = min(GAMES_PER_BATCH, tournament.batch_size(), games_per_agent)
        tournament = dataclasses.replace(tournament, devices=config.devices or 1)
        games = range(number * games_per_agent, (number + 1) * games_per_agent)
        yield from (
            ProbeBatch(tournament, name, games[n : n + size], size)
            for n in range(0, games_per_agent, size)
        )


def _records(batch: ProbeBatch, agents: list[str]) -> Iterator[Record]:
    tournament, name = batch.tournament, agent_flags.display_name(batch.agent, agents)
    names = [name if seat == batch.agent else "prober" for seat in tournament.names]
    rules = dataclasses.asdict(tournament.rules)
    for game in tournament.record(batch.games, batch.size)[1]:
        yield game | {"agents": [names[n] for n in game["agents"]], "rules": rules}


def _check_size(games: int) -> None:
    if games > MAX_GAMES:
        raise InputError(f"dice_fit can use at most {MAX_GAMES:,} games, not {games:,}")


def _work(
    run: Run,
    config: Config,
    batches: list[ProbeBatch],
    logged_data: Split | None,
    network: fit_policy.InitialNetwork | None,
) -> Result:
    """Fits a policy that starts from `network`, or fits principles if `network` is None.

    Each of the plan's first steps plays and logs one batch of games. Each later step takes up to
    `STEPS_PER_CHUNK` gradient steps.
    """
    steps = config.steps or 1

    @functools.cache
    def data() -> Split:
        if logged_data is not None:
            return logged_data
        records = logs.records(game_log.unfinished(run))
        games, invalid_games = files.games_of(
            records, lambda seats, _: config.rules_for_seats(seats)
        )
        assert not invalid_games, invalid_games[0]
        return Split(games, "", skipped="prober")

    def advance(state: LoopState, number: int, _: int) -> LoopState:
        if number < len(batches):
            records = _records(batches[number], split_commas(config.agent))
            return state | {"log_size": game_log.append(run, state["log_size"], records)}
        first, fitter = (number - len(batches)) * STEPS_PER_CHUNK, state["fitter"]
        numbers = range(first, min(first + STEPS_PER_CHUNK, steps))
        if network:
            return state | {
                "fitter": fit_policy.gradient_steps(fitter, network, data(), config, numbers)
            }
        if first == 0 and not config.fresh:
            fitter = likelihood.init(_nearest_shipped_model(data().train_subjects, config.styles))
        for step in numbers:
            moves = data().train_subjects.sample_batch(np.random.RandomState([config.seed, step]))
            fitter = likelihood.step(fitter, *moves, config.learning_rate, step / steps)
        return state | {"fitter": fitter}

    start: LoopState = {"log_size": np.zeros((), np.int64)}
    if network:
        start["fitter"] = cloning.new_fit(network.weights, 1)
    else:
        model = likelihood.random_model(jax.random.key(config.seed), config.styles)
        start["fitter"] = likelihood.init(model)
    with game_log.writing(run):
        plan = Plan("batches", len(batches) + -(-steps // STEPS_PER_CHUNK), 1)
        fitter = run_chunks(run, plan, start, advance)["fitter"]
        if network:
            result = fit_policy.finish(run, fitter, network, data())
        else:
            result = _finish(run, jax.device_get(fitter.model), data(), config.fresh)
    run.table("calibration", fit_quality.calibration_rows(result))
    run.plot("calibration", fit_quality.draw, result, width=6.4, height=5)
    return result


def _finish(run: Run, model: Model, data: Split, fresh: bool) -> Result:
    """Saves the principles, and evaluates them on the held-out moves."""
    if not all(np.isfinite(part).all() for part in model):
        raise InputError("the fit diverged; lower --learning_rate")
    fit = _make_fit(model, data, fresh)
    assert run.folder is not None
    fit.save(run.folder / formats.PRINCIPLES.file)
    result = fit_quality.evaluate_principles(fit, data, fresh)
    run.table("styles", result["styles"])
    return result


def _nearest_shipped_model(subjects: likelihood.SubjectDataset, styles: int) -> Model:
    """Returns the default family's styles that best explain the subjects, and its stranger."""
    shipped = saved.shipped().model
    ranked = np.argsort(
        -likelihood.fit_prior(subjects.log_likelihoods(shipped)[:, :-1])[0], stable=True
    )
    return shipped.select(np.append(ranked[:styles], -1))


def _make_fit(model: Model, data: Split, fresh: bool) -> saved.Fit:
    """Returns the fit to save: the model, the prior of each principle, and each style's traits."""
    subjects = data.train_subjects
    log_likelihoods = subjects.log_likelihoods(model)  # [subjects, K + 1]
    shares, posterior = likelihood.fit_prior(log_likelihoods)
    wide_prior = (
        _hand_written_shares(data, log_likelihoods) if fresh else np.zeros(len(family.WIDE))
    )
    return saved.Fit(
        model=model,
        prior=_smoothed_prior(shares),
        traits=_mean_traits(subjects, posterior[:, :-1]),
        wide_prior=wide_prior,
        powers=data.fit_win_chance(),
        own=int(posterior[data.of_last_player(subjects.names)].sum(0).argmax()),
    )


def _smoothed_prior(shares: np.ndarray) -> np.ndarray:
    """Returns the prior [K + 1] for a new opponent. The stranger is the last principle."""
    is_stranger = np.arange(len(shares)) == len(shares) - 1
    smoothed = (1 - UNIFORM_PRIOR_SHARE) * shares + UNIFORM_PRIOR_SHARE / len(shares)
    return ((1 - STRANGER_PRIOR) * smoothed + STRANGER_PRIOR * is_stranger).astype(np.float32)


def _mean_traits(subjects: likelihood.SubjectDataset, posterior: np.ndarray) -> np.ndarray:
    """Returns each style's mean traits [K, 4], with each subject weighted by its posterior."""
    by_subject = subjects.totals(subjects.moves.traits)  # [subjects, 4, a sum and a count]
    by_style = np.einsum("sk,sij->kij", posterior + 1e-9, by_subject)
    return by_style[..., 0] / np.maximum(by_style[..., 1], 1e-30)


def _hand_written_shares(data: Split, fitted: np.ndarray) -> np.ndarray:
    """Returns the share of the subjects that each hand-written principle explains.

    These principles compete with the fitted ones, whose log-likelihoods are in `fitted`. A share
    below `MIN_SHARE` becomes 0.
    """
    sampled, hand_written = data.log_likelihoods(family.WIDE)
    both = np.hstack([fitted[np.searchsorted(data.train_subjects.names, sampled)], hand_written])
    shares = likelihood.fit_prior(both)[0][-len(family.WIDE) :]
    return np.where(shares >= MIN_SHARE, shares, 0)
