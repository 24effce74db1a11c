"""The `dice_advise` command: sets up a position from the flags, and gives advice on it."""

import copy
import dataclasses
import functools

from bluffbox_common.compiling import fast_compile
from bluffbox_common.errors import InputError, whole_number
from experiments.dice import advise_interactive
from experiments.dice.table import earlier, hints, people, warmup
from experiments.dice_advise import Config
from experiments.flags.agents import user_code
from experiments.flags.config import prefix_errors, split_commas
from experiments.output import terminal
from experiments.runs import compiling
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from ni.agents.equilibrium import Equilibrium
from ni.equilibrium.sparse_tree import rounds
from ni.game import notation
from ni.game.notation import Move
from ni.game.rules import MAX_DICE, MAX_PLAYERS, Rules
from ni.game.table import Hand
from ni.play.advice import caching_traces
from ni.play.registry import make_agent
from ni.play.seat import Seat


def run(config: Config) -> FinishedRun:
    with fast_compile(), compiling.user_code_errors(user_code([config.agent])):
        return _run(config)


def _run(config: Config) -> FinishedRun:
    with prefix_errors("dice"):
        dice = tuple(whole_number("dice", n, 0, MAX_DICE) for n in config.dice_counts())
        if (seats := len(split_commas(config.names))) and (
            len(dice) == 1 or config.dice == Config.dice
        ):
            dice = dice[:1] * seats
        if not dice[0] or not any(dice[1:]) or len(dice) > MAX_PLAYERS:
            raise InputError(
                f"list your own number of dice, and then that of 1 to {MAX_PLAYERS - 1} other "
                "players, as in 5,5,4; you and at least one other player must have dice"
            )
    # Every position uses the same starting dice, so all share one cached compilation.
    if (start_dice := config.starting_dice()[0]) < max(dice):
        raise InputError(
            f"--start_dice={start_dice} is less than the largest count in --dice; "
            f"raise --start_dice to at least {max(dice)}"
        )
    rules = config.rules_for_seats(len(dice), start_dice)
    names = people.names_of(config.names, [f"player {n + 1}" for n in range(len(dice))])
    if rules.drops == "winner" and 0 in dice:
        raise InputError(
            "with --drops=winner, a player with no dice has won; remove the 0 from --dice"
        )
    seat = _seat(config, rules, dice)
    if config.interactive and (config.hand or config.bids):
        raise InputError("--interactive asks for the hand and the bids; remove --hand and --bids")
    config = dataclasses.replace(config, earlier=earlier.expand_paths(config.earlier))
    (seat,) = earlier.fit_opponent_models(
        [seat], names, earlier.games(config.earlier, rules, names[1:])
    )
    with caching_traces(seat):
        if config.interactive:
            return _advise_interactively(config, seat, names, dice)
        return _advise_once(config, seat, names, dice)


def _seat(config: Config, rules: Rules, dice: tuple[int, ...]) -> Seat:
    with prefix_errors("agent"):
        agent = make_agent(config.agent)
        earlier.check_options(rules, [agent], config.earlier, advises=True)
    if isinstance(agent, Equilibrium) and len(dice) == 2 and not config.interactive:
        opener = len(_position(config, rules, dice[0])[1]) % 2
        agent = agent.only_for(rounds.round_key(rules, dice[opener], dice[1 - opener], opener))
    with prefix_errors("agent"):
        return Seat(rules, agent, 0, config.seed)


def _advise_interactively(
    config: Config, seat: Seat, names: list[str], dice: tuple[int, ...]
) -> FinishedRun:
    def work(run: Run) -> Result:
        advice = advise_interactive.follow(run, seat, names, dice, config.why)
        return _save_outputs(run, advice) | {"followed": True}

    return execute(config, work)


def _advise_once(
    config: Config, seat: Seat, names: list[str], dice: tuple[int, ...]
) -> FinishedRun:
    hand, bids = _position(config, seat.rules, dice[0])

    def work(run: Run) -> Result:
        with terminal.progress_bar("thinking", None):
            advice = hints.advice_of(seat, names)
        return _save_outputs(run, advice)

    # The advice compiles on another thread, while this thread compiles the belief update.
    warmup_tasks = [functools.partial(warmup.compile_advice, copy.copy(seat))] if bids else []
    with warmup.in_background(warmup_tasks):
        _set_up(seat, dice, hand, bids, config.palifico_round)
        normalised = dataclasses.replace(config, hand="".join(map(str, hand)), bids=",".join(bids))
        finished = execute(normalised, work)
    if config.why:
        terminal.show(hints.details(finished.result))
    return finished


def _position(config: Config, rules: Rules, own_dice: int) -> tuple[Hand, list[Move]]:
    if not config.hand:
        raise InputError("--hand is needed, as in --hand=13356; or use --interactive")
    with prefix_errors("bids"):
        bids = notation.parse_moves(config.bids, rules)
        if any(bid.quantity is None for bid in bids):
            raise InputError("a call ends the round, so list only bids")
    with prefix_errors("hand", "dice"):
        hand = notation.parse_hand(config.hand, rules)
        if len(hand) != own_dice:
            held = terminal.pluralise(len(hand), "die", "dice")
            raise InputError(
                f"the hand has {held}, but the first number in --dice says that you have {own_dice}"
            )
    return hand, bids


def _set_up(
    seat: Seat, dice: tuple[int, ...], hand: Hand, bids: list[Move], palifico: bool | None
) -> None:
    playing = [n for n, count in enumerate(dice) if count]
    bidders = [playing[n % len(playing)] for n in range(-len(bids), 1)]
    with prefix_errors("palifico_round"):
        seat.start_round(dice, hand, bidders[0], palifico)
    with prefix_errors("bids"):
        for bidder, bid in zip(bidders, bids, strict=False):
            seat.observe(bidder, bid)


def _save_outputs(run: Run, advice: Result) -> Result:
    if advice:
        run.table("moves", advice["options"])
        run.table("beliefs", hints.belief_rows(advice))
        run.plot("advice", hints.draw, advice, width=9)
    return advice


def summary(result: Result) -> terminal.Summary:
    return [] if "followed" in result else hints.summary(result)
