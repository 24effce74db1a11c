"""The result of `dice_fit`: fitted principles, their prior, and a model of the win probability."""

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
AnyArray = np.ndarray | jax.Array  # NumPy on the host, and traced in compiled code.
STRANGER_LABEL = "a style that NI does not know"


@dataclasses.dataclass(frozen=True)
class Fit(PyTree):
    """K + 1 fitted principles: K styles, and then the *stranger*, which is fitted to all players.

    Attributes:
        model: The parameters of the principles.
        prior: [K + 1] The fraction of players that each principle explains.
        traits: [K, 4] Statistics of each style, which are the arguments of `describe`.
        wide_prior: [40] The fraction explained by each hand-written principle of the family `wide`,
            or 0 for a principle that the fit did not keep.
        powers: [3, 2] The parameters of `win_chance`.
        own: The index of the principle that NI expects to follow itself.
        hand_written: The indices at which `wide_prior` is not 0. They are stored as a static field,
            because `wide_prior` is traced in compiled code.
    """

    model: Model
    prior: AnyArray
    traits: AnyArray
    wide_prior: AnyArray
    powers: AnyArray
    own: int = static(0)
    hand_written: tuple[int, ...] = static(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "hand_written", tuple(np.flatnonzero(self.wide_prior).tolist()))

    def principles(self) -> tuple[Fitted, ...]:
        traced = isinstance(self.traits, jax.Array)  # Compiled code needs no labels.
        styles = [""] * len(self.traits) if traced else [describe(*row) for row in self.traits]
        return tuple(
            Fitted(self.model, n, style) for n, style in enumerate([*styles, STRANGER_LABEL])
        )

    def save(self, path: Path) -> None:
        arrays = self.model._asdict() | {name: getattr(self, name) for name in _shapes(0)}
        header = {"styles": len(self.traits), "own": self.own}
        storage.save(
            path, formats.PRINCIPLES, header, {n: np.float32(x) for n, x in arrays.items()}
        )


def win_chance(rules: Rules, dice: Array, powers: ArrayLike) -> Array:
    """Returns each player's probability of winning the game, as `relative_power` with a fitted φ.

    log φ(n) = a · log n + b · n. The rows of `powers` [3, 2] have a and b for two players, three
    players, and more than three.
    """
    a, b = jnp.asarray(powers)[jnp.clip(jnp.sum(dice > 0) - 2, 0, 2)]
    return relative_power(rules, dice, lambda n: jnp.exp(a * jnp.log(jnp.maximum(n, 1)) + b * n))


def describe(honesty: float, skipped: float, following: float, calling: float) -> str:
    """Returns a short description of a style.

    Args:
        honesty: The player's matching dice on the face that it bids, minus those of an average
            hand.
        skipped: The mean number of bids that its raises skip.
        following: The fraction of its raises that keep the face of the standing bid.
        calling: How often it calls a bid whose probability is between 25% and 55%.
    """
    kind = "honest" if honesty > 0.55 else "often honest" if honesty > 0.2 else "hides its hand"
    raises = f"skips {skipped:.1f} bids per raise"
    if following > 0.5:
        raises = f"keeps the same face in {following:.0%} of raises"
    return (
        f"{kind} (holds {abs(honesty):.1f} {'more' if honesty >= 0 else 'fewer'} dice of the face "
        f"it bids than an average hand), {raises}, calls liar on {calling:.0%} of doubtful bids"
    )


def load(run: str | os.PathLike[str]) -> Fit:
    """Loads the principles of a `dice_fit` run, given its folder or its file."""
    path = Path(run).expanduser()
    archive = storage.Archive(
        path / formats.PRINCIPLES.file if path.is_dir() else path, formats.PRINCIPLES
    )
    with archive.reading():
        styles = whole_number("its number of styles", archive.header["styles"], 1, MAX_PRINCIPLES)
        own = whole_number("the index of NI's own principle", archive.header["own"], 0, styles)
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
            raise InputError("it has a prior probability that is negative or zero")
    return Fit(Model(**model), own=own, **rest)


@functools.cache
def shipped() -> Fit:
    return load(SHIPPED)


def _shapes(styles: int) -> dict[str, tuple[int, ...]]:
    return {"prior": (styles + 1,), "traits": (styles, 4), "wide_prior": (40,), "powers": (3, 2)}
