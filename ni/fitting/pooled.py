"""Maximum a posteriori fits of several players at once, with partial pooling.

Each player's weights are the sum of three terms: initial weights, an offset that all players share,
and the player's own offset. A Gaussian prior keeps both offsets small. So the weights stay near
their initial values where the games give no evidence, and similar players are learned together.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.pytrees import Tree

Params = dict[str, Any]


class Objective(NamedTuple):
    """The objective of a fit: a likelihood, and the precisions of the Gaussian prior.

    Attributes:
        log_likelihoods: Maps one player's weights, M moves and a floor to log-likelihoods [M].
        shared_precision: The prior's precision for each weight of the shared offset.
        own_precision: The prior's precision for each weight of a player's own offset.
    """

    log_likelihoods: Callable[[Params, Tree, float], Array]
    shared_precision: float
    own_precision: float


class Schedule(NamedTuple):
    """Adam's learning rate at each step, the batch size per player, and the batches' generator."""

    rates: np.ndarray
    batch_size: int
    random: np.random.RandomState


class PooledFit(NamedTuple):
    """The training state of a fit to N players.

    Attributes:
        shared: The offset to the weights that all players share.
        own: [N, ...] Each player's own offset. It may cover only some of the weights.
        moments: Adam's state.
    """

    shared: Params
    own: Params
    moments: Tree

    @classmethod
    def of(cls, like: Mapping[str, Any], own: Sequence[str], players: int) -> Self:
        """Returns a fit whose offsets are zeros, shaped like the weights `like`.

        Each player has its own offset only for the weights that are named in `own`.
        """
        import optax  # It is slow to import, and most NIs never learn.

        shared = {name: np.zeros_like(weights) for name, weights in like.items()}
        offsets = shared, {name: np.stack([shared[name]] * players) for name in own}
        return cls(*offsets, optax.ScaleByAdamState(np.int32(0), offsets, offsets))

    def weights(self, start: Params) -> Params:
        """Returns each player's weights [N, ...], given the initial weights `start`."""
        return {name: x + self.shared[name] + self.own.get(name, 0) for name, x in start.items()}

    def reset_players(self, players: Sequence[int]) -> Self:
        """Returns the fit with the own offsets of `players` reset to zero."""
        own = {name: np.array(offset) for name, offset in self.own.items()}
        for offset in own.values():
            offset[list(players)] = 0
        return self._replace(own=own)

    def train(
        self,
        objective: Objective,
        start: Params,
        moves: Sequence[Tree | None],
        schedule: Schedule,
        floor: float,
    ) -> "PooledFit":
        """Takes gradient steps on each player's `moves`, which are None for an unseen player."""

        def count(player_moves: Tree | None) -> int:
            return 0 if player_moves is None else len(jax.tree.leaves(player_moves)[0])

        def sample_batches(player_moves: Tree) -> Tree:
            shape = len(schedule.rates), schedule.batch_size
            return pytrees.rows(
                player_moves, schedule.random.randint(count(player_moves), size=shape)
            )

        padding = next(filter(None, moves))  # Padding for unseen players, whose count is 0.
        batches = jax.tree.map(
            lambda *x: np.stack(x, 1), *(sample_batches(m or padding) for m in moves)
        )
        counts, rates = np.array(list(map(count, moves)), np.float32), np.float32(schedule.rates)
        return jax.device_get(_fit_map(objective, self, start, batches, counts, rates, floor))


@jit(static="objective", tuning=SMALL_OPERATIONS)
def _fit_map(
    objective: Objective,
    fit: PooledFit,
    start: Params,
    batches: Tree,
    counts: Array,
    rates: Array,
    floor: float,
) -> PooledFit:
    """Takes Adam steps on `batches` [steps, N, moves]. `counts` [N] is each dataset's size."""
    import optax

    def negative_log_likelihood(weights: Params, moves: Tree, count: Array) -> Array:
        return -count * objective.log_likelihoods(weights, moves, floor).mean()

    def step(fit: PooledFit, step_inputs: tuple[Tree, Array]) -> tuple[PooledFit, None]:
        batch, rate = step_inputs
        players = fit.weights(start), batch, counts  # One player at a time fits in a CPU's cache.
        grads = lax.map(lambda player: jax.grad(negative_log_likelihood)(*player), players)
        gradient = (
            {n: grads[n].sum(0) + objective.shared_precision * x for n, x in fit.shared.items()},
            {n: grads[n] + objective.own_precision * x for n, x in fit.own.items()},
        )
        per_move = jax.tree.map(lambda dx: dx / counts.sum(), gradient)
        direction, moments = optax.scale_by_adam(b2=0.99).update(per_move, fit.moments)
        shared, own = jax.tree.map(lambda x, dx: x - rate * dx, (fit.shared, fit.own), direction)
        return PooledFit(shared, own, moments), None

    return lax.scan(step, fit, (batches, rates))[0]
