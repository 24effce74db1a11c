"""The rewards that NI's option `reward` selects. The default is defined in `ni.naive.reward`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common.errors import InputError
from ni.fitting import saved
from ni.game import calls
from ni.game.rules import Rules
from ni.naive.reward import Reward, RoundEnd, relative_power

NAMES = "power", "win", "greedy"
NUM_TEST_ENDINGS = 1024  # The number of round endings on which a user's reward is checked.
DiceReward = Callable[[Array, Array], Array]  # from the dice [P] before and after, to rewards [P]


def power(phi: Callable[[Array], Array], rules: Rules, ending: RoundEnd) -> Array:
    """Returns each player's relative power ω [P], with `phi` as φ."""
    return relative_power(rules, ending.after, phi)


def win(powers: saved.AnyArray, rules: Rules, ending: RoundEnd) -> Array:
    """Returns each player's probability [P] of winning the game, estimated from fitted `powers`."""
    return saved.win_chance(rules, ending.after, powers)


def greedy(rules: Rules, ending: RoundEnd) -> Array:
    """Returns 1 for each player who lost no die, or under `drops="winner"` who put a die away."""
    _, before, after = ending
    return (after < before if rules.drops == "winner" else after >= before).astype(jnp.float32)


def round_payoff(rules: Rules, ending: RoundEnd) -> Array:
    """Returns 1 for the winner of the call, 0 for its loser, and a half for everyone else."""
    seats, call = jnp.arange(rules.players), ending.call
    to_caller = (seats == call.caller) * 1.0 - (seats == call.bidder)
    return (1 + (to_caller if call.right else -to_caller)) / 2


def of_dice(function: DiceReward, rules: Rules, ending: RoundEnd) -> Array:
    """Returns the rewards [P] of a user's `function`."""
    return jnp.asarray(function(ending.before, ending.after), jnp.float32)


def or_greedy(reward: Reward, survival: ArrayLike, rules: Rules, ending: RoundEnd) -> Array:
    """Returns the greedy reward if `survival` is true, and otherwise `reward`."""
    return jnp.where(survival, greedy(rules, ending), reward(rules, ending))


def check(rules: Rules, function: DiceReward) -> None:
    """Raises an InputError if a user's reward has the wrong shape, or a value outside [0, 1].

    The function is tested on a sample of the ways in which a round can end.
    """
    before, after = _some_endings(rules)
    try:
        with jax.ensure_compile_time_eval():
            rewards = jax.vmap(lambda *dice: jnp.asarray(function(*dice), jnp.float32))(
                before, after
            )
    except Exception as error:  # The user's code can raise anything.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(
            f"reward must be a JAX function of (before, after), but it raised {cause}"
        ) from error
    if rewards.shape != before.shape:
        raise InputError(
            f"reward must give one number for each of the {rules.players} seats, but it gives the "
            f"shape {rewards.shape[1:]}"
        )
    if isinstance(rewards, jax.core.Tracer):  # With traced weights, there are no values to check.
        return
    if len(bad_rows := np.flatnonzero(~np.all((rewards >= 0) & (rewards <= 1), 1))):
        row = bad_rows[0]
        raise InputError(
            f"reward must be from 0 to 1, but it gives {np.asarray(rewards[row])} for "
            f"before={before[row].tolist()} and after={after[row].tolist()}"
        )


def _some_endings(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Returns the dice [N, P] before and after random calls.

    In the first rows, every player has all its starting dice before the call.
    """
    random, shape = np.random.RandomState(0), (NUM_TEST_ENDINGS, rules.players)
    fewest = 1 if rules.drops == "winner" else 0  # Under drops=winner, 0 dice ends the game.
    before = random.randint(fewest, np.add(rules.dice, 1), shape, np.int32)
    before[: NUM_TEST_ENDINGS if rules.one_round else NUM_TEST_ENDINGS // 16] = rules.dice
    before = before[np.count_nonzero(before, 1) >= 2]
    caller, bidder = np.argsort(random.rand(*before.shape) + (before == 0))[:, :2].T
    exact, right = random.rand(2, len(before)) < 0.5
    call = calls.Call(caller, bidder, exact & (rules.exact != "none"), right)
    return before, np.stack(calls.settle(rules, tuple(before.T), call, np), 1, dtype=np.int32)
