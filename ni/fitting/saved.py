"""What `dice_fit` stores: fitted principles, how common each is, and what dice are worth."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bluffbox_common import formats, storage
from bluffbox_common.errors import InputError, whole_number
from bluffbox_common.pytree_base import PyTree
from bluffbox_common.pytrees import static
from ni.fitting.fitted import BASIS, HIDDEN, INPUTS, Fitted, Model
from ni.game.options import MAX_PRINCIPLES
from ni.game.rules import Rules
from ni.naive.reward import relative_power

SHIPPED = Path(__file__).with_name("default.npz")
Numbers = np.ndarray | jax.Array  # In compiled code they are traced.
STRANGER = "fits no known style"


@dataclasses.dataclass(frozen=True)
class Fit(PyTree):
    """K + 1 principles: K styles, and last the stranger, which is fitted to all players at once.

    Attributes:
        model: The principles.
        prior: [K + 1] The share of players that each explains.
        traits: [K, 4] What `describe` puts in words.
        wide_prior: [40] The share explained by each hand-written principle, if it earns a place.
        powers: [3, 2] The numbers of `win_chance`.
        own: The principle that NI expects itself to follow.
        hand_written: Those that have a share. Compiled code could not tell from `wide_prior`.
    """

    model: Model
    prior: Numbers
    traits: Numbers
    wide_prior: Numbers
    powers: Numbers
    own: int = static(0)
    hand_written: tuple[int, ...] = static(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "hand_written", tuple(np.flatnonzero(self.wide_prior).tolist()))

    def principles(self) -> tuple[Fitted, ...]:
        traced = isinstance(self.traits, jax.Array)  # Compiled code has no use for the words.
        styles = [""] * len(self.traits) if traced else [describe(*row) for row in self.traits]
        return tuple(Fitted(self.model, n, style) for n, style in enumerate([*styles, STRANGER]))

    def save(self, path: Path) -> None:
        arrays = self.model._asdict() | {name: getattr(self, name) for name in _shapes(0)}
        header = {"styles": len(self.traits), "own": self.own}
        storage.save(
            path, formats.PRINCIPLES, header, {n: np.float32(x) for n, x in arrays.items()}
        )


def win_chance(rules: Rules, dice: Array, powers: ArrayLike) -> Array:
    """Returns each player's chance of winning the game, as ω under a φ that was fitted to games.

    log φ(n) = a · log n + b · n, where `powers` [3, 2] has a and b for two, three and more players.
    """
    a, b = jnp.asarray(powers)[jnp.clip(jnp.sum(dice > 0) - 2, 0, 2)]
    return relative_power(rules, dice, lambda n: jnp.exp(a * jnp.log(jnp.maximum(n, 1)) + b * n))


def describe(honesty: float, skipped: float, following: float, calling: float) -> str:
    """Puts a style in words.

    Args:
        honesty: Its matching dice on the face that it bids, less the average hand's.
        skipped: The bids that its raises skip, on average.
        following: The share of its raises that stay on the standing face.
        calling: How often it calls a bid that is 25% to 55% likely.
    """
    hand = "honest" if honesty > 0.55 else "often honest" if honesty > 0.2 else "hides its hand"
    raises = "follows the face" if following > 0.5 else "jumps" if skipped > 5 else "small raises"
    size = f"{following:.0%} of raises" if following > 0.5 else f"skips {skipped:.1f} bids"
    return (
        f"{hand} ({honesty:+.1f} dice over average on its face), {raises} ({size}), "
        f"calls {calling:.0%} of doubtful bids"
    )


def load(run: str | os.PathLike[str]) -> Fit:
    """Opens the principles of a `dice_fit` run, given its folder or its file."""
    path = Path(run).expanduser()
    archive = storage.Archive(
        path / formats.PRINCIPLES.file if path.is_dir() else path, formats.PRINCIPLES
    )
    with archive.reading():
        styles = whole_number("its styles", archive.header["styles"], 1, MAX_PRINCIPLES)
        own = whole_number("its own principle", archive.header["own"], 0, styles)
    shapes = {
        "hidden": (HIDDEN, INPUTS),
        "basis": (BASIS - 1, INPUTS + HIDDEN),
        "heads": (4, styles + 1, BASIS),
        "step_logit": (styles + 1,),
        "compares": (styles + 1,),
    }
    model: dict[str, Any] = {name: archive.weights(name, shape) for name, shape in shapes.items()}
    rest: dict[str, Any] = {
        name: archive.weights(name, shape) for name, shape in _shapes(styles).items()
    }
    with archive.reading():
        if rest["prior"].min() <= 0 or rest["wide_prior"].min() < 0:
            raise InputError("its shares are not positive")
    return Fit(Model(**model), own=own, **rest)


@functools.cache
def shipped() -> Fit:
    return load(SHIPPED)


def _shapes(styles: int) -> dict[str, tuple[int, ...]]:
    return {"prior": (styles + 1,), "traits": (styles, 4), "wide_prior": (40,), "powers": (3, 2)}
