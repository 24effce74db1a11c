"""`boxes_evaluate`: plays a match between two players, and counts the outcomes by seat.

A seat is the first or the second mover. A margin is a player's boxes minus its opponent's. An
opening is a number of random lines that start each game, so that the games differ.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bluffbox_common import backend
from bluffbox_common.compiling import BIT_OPERATIONS, WIDE_OPERATIONS
from bluffbox_common.errors import InputError
from experiments.boxes import judging, players
from experiments.boxes_evaluate import MAX_BATCH, Config
from experiments.flags.boxes import PLAYER_HELP
from experiments.flags.config import MultiDeviceConfig
from experiments.output import charts, stats, terminal
from experiments.runs import compiling, devices, game_log
from experiments.runs.chunks import Plan, run_chunks
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from qlearn.game import bitsets
from qlearn.game.board import Board, describe
from qlearn.game.notation import parse_board
from qlearn.play import match
from qlearn.play.names import parse
from qlearn.players.base import Learned, Player
from qlearn.players.plain import PythonPlayer
from qlearn.table.player import TablePlayer

SEATS, OUTCOMES = ("first", "second"), ("win", "draw", "loss")
TRIAL_GAMES, TRIAL_BATCH = 32, 4
REPEATED_GAMES_NOTE = (
    "Deterministic players repeat the same game, so their games count as one from each seat. "
    "Set --opening to 2 or more to vary the games."
)
Tally = dict[str, np.ndarray]


class MatchPlayer(NamedTuple):
    """One of the two players of a match, with the flag and the name that error messages show."""

    flag: str
    name: str
    player: Player
    compiled: Player  # `player`, or an equivalent that shares compiled code with other players


class Pairing(NamedTuple):
    """The two loaded players of a match and its settings, as `load_pairing` returns them."""

    config: Config  # with every default filled in
    player: Player
    opponent: Player
    repeats: bool = False  # whether all games from the same seat are identical

    def play(self, start: int, stop: int, log: bool) -> tuple[np.ndarray, np.ndarray]:
        """Plays the games numbered from `start` up to `stop`. See `play_games` for the result."""
        size, opening = self.config.batch_size or 1, self.config.opening or 0
        return play_games(
            self.config, self.sides, np.arange(start, stop, dtype=np.int32), size, opening, log
        )

    @property
    def sides(self) -> list[MatchPlayer]:
        return [
            MatchPlayer(flag, getattr(self.config, flag), player, player)
            for flag, player in (("player", self.player), ("opponent", self.opponent))
        ]


def play_games(
    config: MultiDeviceConfig,
    sides: Sequence[MatchPlayer],
    games: np.ndarray,
    size: int,
    opening: int,
    log: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Plays the games with the numbers `games` [G], padded to a batch of `size`.

    `sides[0]` moves first in the even-numbered games.

    Returns:
        The boxes [G] that the first mover won, and the lines in the order of play, numbered from 1.
        The lines are [G, L] with `log`, and otherwise empty.
    """
    # Wider SIMD vectors would sum floats in a different order, and so change the rounding.
    sums_floats = any(side.player.sums_floats for side in sides)
    tuning = BIT_OPERATIONS if sums_floats else WIDE_OPERATIONS
    play = devices.shard_games(_play, config.devices or 1, tuning, opening, log)
    with compiling.user_code_errors(
        flag for s in sides for flag in players.user_code_flags(s.flag, s.name)
    ):
        padded = np.pad(games, (0, size - len(games)), constant_values=-1)
        outputs = play(tuple(side.compiled for side in sides), config.seed, padded)
    first_boxes, lines = (x[: len(games)] for x in outputs)
    for n in np.flatnonzero(first_boxes < 0)[:1]:
        side = sides[int(~first_boxes[n] != games[n] % 2)]
        raise InputError(f"in game {games[n]}, the {side.flag} {side.name} {side.player.failure()}")
    return first_boxes, lines


def runs_python(contestants: Sequence[Player]) -> bool:
    return any(isinstance(player, PythonPlayer) for player in contestants)


def are_deterministic(config: MultiDeviceConfig, sides: Sequence[MatchPlayer]) -> bool:
    """Returns whether two players, with no random opening, always repeat one game from each seat.

    A user's player may declare `deterministic` wrongly, so some trial games are played to check.
    """
    user_code = [bool(players.user_code_flags(side.flag, side.name)) for side in sides]
    if not all(
        is_user_code or side.player.deterministic
        for is_user_code, side in zip(user_code, sides, strict=True)
    ):
        return False
    distinct_games = set[tuple[int, ...]]()
    for first in range(0, TRIAL_GAMES if any(user_code) else 0, TRIAL_BATCH):
        games = np.arange(first, first + TRIAL_BATCH)
        _, lines = play_games(config, sides, games, TRIAL_BATCH, opening=0, log=True)
        distinct_games |= set(map(tuple, np.column_stack([games % 2, lines]).tolist()))
        if len(distinct_games) > len(SEATS):
            return False
    return True


def opening_length(requested: int | None, board: Board, deterministic: bool) -> int:
    """Returns the number of random lines that start a game.

    Unless a number is `requested`, there is an opening only if both players are `deterministic`.
    """
    default = max(2, board.lines // 8) if deterministic else 0
    opening = default if requested is None else requested
    if opening >= board.lines:
        raise InputError(f"--opening must be less than the board's {board.lines} lines")
    return opening


def load_pairing(config: Config) -> Pairing:
    """Loads both players, and fills in the defaults of the flags."""
    if not config.player:
        raise InputError(f"--player is needed. {PLAYER_HELP}")
    board, loaded = players.board_of(config.board), {}
    simulations = {"player": config.simulations, "opponent": config.opponent_simulations}
    # A saved player is loaded first, because it determines the board.
    for flag in sorted(simulations, key=lambda flag: not players.is_saved(getattr(config, flag))):
        loaded[flag] = players.load(flag, getattr(config, flag), board, simulations[flag])
        board = loaded[flag].board
    player, opponent = both = loaded["player"], loaded["opponent"]
    deterministic = not config.opening and are_deterministic(config, Pairing(config, *both).sides)
    opening = opening_length(config.opening, player.board, deterministic)
    resolved = dataclasses.replace(
        config,
        player=players.with_absolute_paths(config.player),
        opponent=players.with_absolute_paths(config.opponent),
        board=str(board),
        opening=opening,
        batch_size=min(
            config.batch_size
            or default_batch_size(config.devices or 1, 2 * config.games, config.log_games, both),
            max(1 << (2 * config.games).bit_length(), 1024),
        ),
        simulations=players.simulations(config.player, player),
        opponent_simulations=players.simulations(config.opponent, opponent),
    )
    return Pairing(resolved, player, opponent, repeats=deterministic and not opening)


def default_batch_size(
    num_devices: int, games: int, logged: bool, contestants: Sequence[Player]
) -> int:
    """Returns the default batch size for a match of that many `games`.

    A batch must finish quickly, so that Ctrl-C takes effect promptly. It should also not be much
    larger than the whole match.
    """
    scale = 1 if backend.on_cpu() else 64
    if any(player.one_at_a_time for player in contestants):
        return num_devices * scale * 4
    whole_match = 1 << (games // num_devices).bit_length()
    max_size = 1024 if logged or any(p.sums_floats or p.is_slow for p in contestants) else 131072
    return num_devices * min(max(whole_match, 1024), scale * max_size, MAX_BATCH // num_devices)


def run(config: Config) -> FinishedRun:
    pairing = load_pairing(devices.start(config))
    return execute(pairing.config, lambda run: _work(run, pairing))


def _work(run: Run, pairing: Pairing) -> Result:
    config, boxes = pairing.config, pairing.player.board.boxes

    def advance(tally: Tally, start: int, stop: int) -> Tally:
        first_boxes, lines = pairing.play(start, stop, config.log_games)
        scores = first_boxes, boxes - first_boxes
        for seat, games in enumerate(tally["boxes_won"]):
            games += np.bincount(scores[seat][(start + seat) % 2 :: 2], minlength=boxes + 1)
        if config.log_games:
            games = (
                {"game": n, "seat": SEATS[n % 2], "lines": moves, "scores": score}
                for n, moves, score in zip(
                    range(start, stop), lines.tolist(), np.transpose(scores).tolist(), strict=True
                )
            )
            tally["log_size"] = game_log.append(run, tally["log_size"], games)
        return tally

    tally = {"boxes_won": np.zeros((2, boxes + 1), np.int64), "log_size": np.zeros((), np.int64)}
    with game_log.writing(run):
        adaptive_multiple = 2 * runs_python((pairing.player, pairing.opponent))
        plan = Plan(
            "games", 2 * config.games, config.batch_size or 1, adaptive_multiple=adaptive_multiple
        )
        tally = run_chunks(run, plan, tally, advance)
    spec = parse(config.player)
    is_user_player = spec.is_user_code or (
        spec.is_saved and not isinstance(pairing.player, Learned)
    )
    is_judged = is_user_player or isinstance(pairing.player, TablePlayer)
    result = {
        "board": config.board,
        "player": players.public_name(config.player, pairing.player, [config.opponent]),
        "opponent": players.public_name(config.opponent, pairing.opponent, [config.player]),
        "games": config.games,
        "opening": config.opening,
        **({"repeats": True} if pairing.repeats else {}),
        **{
            seat: _outcomes(games, pairing.repeats)
            for seat, games in zip(SEATS, tally["boxes_won"], strict=True)
        },
        **(judging.optimality_metrics(pairing.player) if is_judged else {}),
        **judging.by_stage(run, pairing.player, config.judged),
    }
    run.table(
        "outcomes",
        (
            {"player": result["player"], "opponent": result["opponent"], "seat": seat, "outcome": o}
            | {
                "games": result[seat]["counts"][o],
                "share": result[seat][o],
                "ci95": result[seat]["ci95"][o],
            }
            for seat in SEATS
            for o in OUTCOMES
        ),
    )
    run.plot("outcomes", _draw, result)
    return result


def _outcomes(games: np.ndarray, repeats: bool) -> Result:
    """Returns the outcomes from one seat. `games[n]` counts the games with n boxes won."""
    margins, total = 2 * np.arange(len(games)) - (len(games) - 1), int(games.sum())
    counts = {
        o: int(games[np.sign(margins) == s].sum())
        for o, s in zip(OUTCOMES, (1, 0, -1), strict=True)
    }
    copies = total if repeats else 1  # Identical games count as one sample in the intervals.
    return {
        **{outcome: count / total for outcome, count in counts.items()},
        "counts": counts,
        "ci95": {
            outcome: stats.wilson(n // copies, total // copies) for outcome, n in counts.items()
        },
        "mean_margin": int(games @ margins) / total,
    }


def _play(
    opening: int, log: bool, both: tuple[Player, Player], key: jax.Array, indices: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the first mover's boxes, and the lines played.

    If a player forfeits, the number of boxes is replaced by `~seat`, which is negative. A game
    whose index is -1 is padding.
    """
    ends, actions = match.play_batch(*both, key, indices, indices >= 0, opening)
    first_boxes = jnp.where(ends.illegal, ~ends.current_player, bitsets.count(ends.boxes[0]))
    return jnp.int8(first_boxes), actions[:, : None if log else 0] + 1


def summary(result: Result) -> terminal.Summary:
    rows = [
        (
            outcome.title(),
            *(terminal.percent(result[s][outcome], result[s]["ci95"][outcome]) for s in SEATS),
        )
        for outcome in OUTCOMES
    ]
    rows.append(("Mean margin", *(f"{result[seat]['mean_margin']:+.2f}" for seat in SEATS)))
    opening = f", each starting with {result['opening']} random lines" if result["opening"] else ""
    return [
        terminal.Table(_title(result), ("", "Moving first", "Moving second"), rows),
        f"{terminal.pluralise(result['games'], 'game')} from each seat{opening}. "
        "Brackets show 95% confidence intervals.",
        *([REPEATED_GAMES_NOTE] if result.get("repeats") else []),
        *judging.summary(result),
    ]


def _title(result: Result) -> str:
    board = describe(parse_board(result["board"]))
    return f"{result['player']} against {result['opponent']} on {board}"


def _draw(figure: charts.Figure, result: Result) -> None:
    axes, cases = figure.subplots(), [(seat, outcome) for seat in SEATS for outcome in OUTCOMES]
    names = [f"Moving {seat}: {outcome}" for seat, outcome in cases]
    shares, intervals = [result[s][o] for s, o in cases], [result[s]["ci95"][o] for s, o in cases]
    charts.interval_bars(axes, names, shares, intervals)
    axes.set_xlabel(
        f"% of {terminal.pluralise(result['games'], 'game')}, with 95% confidence intervals"
    )
    figure.suptitle(_title(result))
