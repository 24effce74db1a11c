"""`--earlier`: lets NI learn its opponent models from earlier games with the same people."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from bluffbox_common.errors import InputError
from experiments.dice.logs import duplicates, files
from experiments.flags.config import absolute, prefix_errors
from experiments.output import terminal
from experiments.runs import stored
from ni.agents.base import Agent, PlayContext
from ni.fitting import saved
from ni.fitting.online import OnlineFitter, OpponentData
from ni.game.notation import normalised_name
from ni.game.rules import Rules
from ni.play.logged import LoggedGame
from ni.play.naive_intelligence import NI, family_of
from ni.play.seat import Seat, with_fitter

MAX_GAMES = 300  # Only the latest games are used. They hold more moves than NI keeps.


def games(flag: str, default_rules: Rules, names: Sequence[str]) -> list[LoggedGame]:
    """Returns the games in --earlier (`flag`) in which any of `names` played.

    A log that states no rules is read with the `default_rules`.
    """

    def rules_for(seats: int, preset: str | None) -> Rules:
        dice = (max(default_rules.dice),) * seats
        return (
            Rules.preset(preset, seats, dice)
            if preset
            else dataclasses.replace(default_rules, dice=dice)
        )

    with prefix_errors("earlier"):
        logged, invalid_games = files.games_of(files.entries(_listed(flag)), rules_for)
        for invalid in invalid_games[:1]:
            raise InputError(f"{invalid.path}, line {invalid.line}: {invalid.reason}")
        wanted = set(map(normalised_name, names))
        matching = [
            game for game in logged if wanted & {normalised_name(p.name) for p in game.players}
        ]
        if logged and not matching:
            logged_names = dict.fromkeys(
                p.name or "no name" for game in logged for p in game.players
            )
            raise InputError(
                f"none of {', '.join(names)} played in those games, whose players are "
                f"{', '.join(logged_names)}; use --names to give the same names as in those games"
            )
    return duplicates.deduplicate(matching)[-MAX_GAMES:]


def check_options(rules: Rules, agents: Sequence[Agent], flag: str, advises: bool = False) -> None:
    """Rejects an agent's option that would have no effect, given the value of --earlier."""
    no_series_reason = "" if flag else "this is a single game; give earlier games with --earlier"
    PlayContext(rules, no_series_reason, reports_values=advises).check(agents)


def fit_opponent_models(
    seats: Sequence[Seat], names: Sequence[str], played: Sequence[LoggedGame]
) -> list[Seat]:
    """Returns the seats after each NI has learned from `played`, and prints what was learned."""
    if not played:
        return list(seats)
    data_by_seat: dict[int, OpponentData] = {}
    fitted_seats = []
    for seat in seats:
        if isinstance(seat.agent, NI):
            others = [(seat.seat + n) % len(names) for n in range(1, len(names))]
            fitter = _fitter(seat.agent, [names[n] for n in others], played)
            seat = with_fitter(seat, fitter)
            data_by_seat = dict(zip(others, fitter.opponents, strict=True)) | data_by_seat
        fitted_seats.append(seat)
    if not data_by_seat:
        raise InputError(
            "only NI learns from --earlier, and none of the agents is NI; remove --earlier"
        )
    count = terminal.pluralise(len(played), "earlier game")
    descriptions = (
        f"{names[n]}: {_describe_opponent(data_by_seat[n])}" for n in sorted(data_by_seat)
    )
    terminal.say(f"NI has learned from {count}. {'. '.join(descriptions)}.")
    return fitted_seats


def expand_paths(flag: str) -> str:
    """Returns the value of --earlier, extended with the --earlier of each run folder that it names.

    So the user needs to name only the latest game.
    """
    paths = dict[Path, None]()
    with prefix_errors("earlier"):
        for path in _listed(flag):
            is_interactive = path.is_dir() and stored.command_of(path) in files.INTERACTIVE_COMMANDS
            its_earlier = (
                _listed(stored.settings(path).get("earlier", "")) if is_interactive else []
            )
            # A game that was quit before any move is skipped, but its earlier games are kept.
            is_skipped = its_earlier and not files.has_moves(path)
            paths |= dict.fromkeys(its_earlier if is_skipped else [*its_earlier, path])
    return ";".join(map(str, paths))


def _listed(flag: str) -> list[Path]:
    return [Path(absolute(name.strip())) for name in flag.split(";") if name.strip()]


def _fitter(agent: NI, opponents: Sequence[str], played: Sequence[LoggedGame]) -> OnlineFitter:
    fitter = OnlineFitter.of(family_of(agent), agent.floor, len(opponents))
    row_of = {normalised_name(name): row for row, name in enumerate(opponents)}
    with terminal.progress_bar("learning", len(played)) as advance:
        for game in played:
            rows = [row_of.get(normalised_name(person.name), -1) for person in game.players]
            fitter = fitter.after_game(game.rules, game.rounds, rows)
            advance(1)
    return fitter


def _describe_opponent(opponent: OpponentData) -> str:
    if opponent.moves is None:
        return "no hand seen"
    sums, counts = opponent.moves.traits.sum(0).T
    style = saved.describe(*(sums / counts.clip(1)))
    moves = terminal.pluralise(len(opponent.moves.choice), "move")
    prior = sum(opponent.record.priors)
    trust = f"has a prior of {prior:.0%}" if prior else "is not trusted yet"
    since = " since a change of style" if opponent.changed else ""
    return f"{style} ({moves} seen{since}; the fitted model {trust})"
