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

MAX_GAMES = 300  # Only the latest games are used. This many hold more moves than NI keeps.


def games(flag: str, usual: Rules, names: Sequence[str]) -> list[LoggedGame]:
    """Returns the games in --earlier (`flag`) in which any of `names` played.

    A log that states no rules is read with the `usual` rules.
    """

    def rules_for(seats: int, preset: str | None) -> Rules:
        dice = (max(usual.dice),) * seats
        return (
            Rules.preset(preset, seats, dice) if preset else dataclasses.replace(usual, dice=dice)
        )

    with prefix_errors("earlier"):
        found, faults = files.games_of(files.entries(_listed(flag)), rules_for)
        for fault in faults[:1]:
            raise InputError(f"{fault.path}, line {fault.line}: {fault.reason}")
        wanted = set(map(normalised_name, names))
        shared = [g for g in found if wanted & {normalised_name(one.name) for one in g.players}]
        if found and not shared:
            theirs = dict.fromkeys(one.name or "no name" for g in found for one in g.players)
            raise InputError(
                f"the players in those games are {', '.join(theirs)}, which includes none of "
                f"{', '.join(names)}; use --names to match them"
            )
    return duplicates.deduplicate(shared)[-MAX_GAMES:]


def check_options(rules: Rules, agents: Sequence[Agent], flag: str, advises: bool = False) -> None:
    """Rejects an agent's option that would have no effect, given the value of --earlier."""
    no_series = "" if flag else "this is a single game; give earlier games with --earlier"
    PlayContext(rules, no_series, reports_values=advises).check(agents)


def fit_opponent_models(
    seats: Sequence[Seat], names: Sequence[str], played: Sequence[LoggedGame]
) -> list[Seat]:
    """Returns the seats after each NI has learned from `played`, and prints what was learned."""
    if not played:
        return list(seats)
    known: dict[int, OpponentData] = {}
    ready = []
    for seat in seats:
        if isinstance(seat.agent, NI):
            others = [(seat.seat + n) % len(names) for n in range(1, len(names))]
            fitter = _fitter(seat.agent, [names[n] for n in others], played)
            seat = with_fitter(seat, fitter)
            known = dict(zip(others, fitter.opponents, strict=True)) | known
        ready.append(seat)
    if not known:
        raise InputError("--earlier is for NI, but none of the agents is NI")
    count = terminal.pluralise(len(played), "earlier game")
    findings = (f"{names[n]}: {_describe_opponent(known[n])}" for n in sorted(known))
    terminal.say(f"NI has learned from {count}. {'. '.join(findings)}.")
    return ready


def expand_paths(flag: str) -> str:
    """Returns the value of --earlier, extended with the --earlier of each run folder that it names.

    So the user needs to name only the latest game.
    """
    paths = dict[Path, None]()
    with prefix_errors("earlier"):
        for path in _listed(flag):
            is_sitting = path.is_dir() and stored.command_of(path) in files.INTERACTIVE_COMMANDS
            before = _listed(stored.settings(path).get("earlier", "")) if is_sitting else []
            # A game that was quit before any move is skipped, but its earlier games are kept.
            is_link = before and not files.has_moves(path)
            paths |= dict.fromkeys(before if is_link else [*before, path])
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
    seen = terminal.pluralise(len(opponent.moves.choice), "move")
    share = sum(opponent.record.priors)
    trust = f"has a prior of {share:.0%}" if share else "is not trusted yet"
    since = " since a change of style" if opponent.changed else ""
    return f"{style} ({seen} seen{since}; the fitted model {trust})"
