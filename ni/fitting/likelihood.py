"""Fits a mixture of principles by maximum likelihood.

A *subject* is one player in one game, and is assumed to follow one principle throughout. So the
likelihood of a subject's moves is Σ_k prior_k · Π_t π_k(move t | the real hand). Maximising it
clusters the subjects, and each of the K components is a *style*. One more principle, the
*stranger*, is fitted to all subjects at once.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import backend, pytrees
from bluffbox_common.compiling import jit
from bluffbox_common.pytrees import Tree
from ni.fitting import fitted, saved
from ni.fitting.fitted import BASIS, HIDDEN, INPUTS, Model
from ni.fitting.move_data import FLOOR, PrincipleExample
from ni.game.rules import Rules
from ni.inference.response import move_type_chances

# A batch has this many subjects, and this many moves of each.
BATCH_SUBJECTS, MOVES_PER_SUBJECT = 32, 16
STRANGER_WEIGHT = 0.1  # The weight of the stranger's log-likelihood, relative to the mixture's.


class TrainState(NamedTuple):
    """The training state: the model, the logits of the prior, and the optimiser's state."""

    model: Model
    prior_logits: Array  # [K]
    optimiser: Tree


def random_model(key: Array, styles: int) -> Model:
    hidden, basis, heads = jax.random.split(key, 3)
    return Model(
        hidden=jax.random.normal(hidden, (HIDDEN, INPUTS), "f4") * (2 / INPUTS) ** 0.5,
        basis=jax.random.normal(basis, (BASIS - 1, INPUTS + HIDDEN), "f4")
        * (INPUTS + HIDDEN) ** -0.5,
        heads=0.05 * jax.random.normal(heads, (4, styles + 1, BASIS), "f4"),
        step_logit=jnp.full(styles + 1, 2, jnp.float32),
        compares=jnp.float32(np.arange(styles, -1, -1) % 2 == 0),
    )


def init(model: Model) -> TrainState:
    weights = jax.tree.map(jnp.asarray, model), jnp.zeros(len(model.compares) - 1, jnp.float32)
    return TrainState(*weights, _optimiser(0).init(weights))


def log_likelihoods(model: Model, moves: PrincipleExample, floor: float = FLOOR) -> Array:
    """Returns log π_k(move) [K + 1, M], with uniform play mixed in at the weight `floor`."""
    basis = fitted.basis_of(model, jnp.moveaxis(moves.inputs, 1, 0))  # [J, M, W + 1]
    log_step = jax.nn.log_sigmoid(model.step_logit)[:, None, None]
    log_bid, log_follow = fitted.log_weights(model.heads[:2], basis[..., :-1])
    raises = jnp.exp(log_bid + log_step * moves.skips.bid)
    raises += moves.skips.same_face * jnp.exp(log_follow + log_step * moves.skips.follow)
    total = jnp.sum(raises * moves.multiplicity, -1)
    liar, exact = (
        jnp.exp(fitted.log_weights(model.heads[2:], basis[..., -1])) * moves.calls.T[:, None]
    )
    liar, exact, raise_chance = move_type_chances(liar, exact, total, model.compares[:, None] > 0)
    made_raise_chance = raise_chance * (raises[..., 0] / jnp.maximum(total, 1e-15))
    chance = jnp.select([moves.choice == 0, moves.choice == 1], [made_raise_chance, liar], exact)
    return jnp.log((1 - floor) * chance + floor / moves.legal)


@jit(donate=0)
def step(
    state: TrainState, moves: PrincipleExample, valid: Array, rate: float, progress: float
) -> TrainState:
    """Takes one gradient step on `moves` [BATCH_SUBJECTS · MOVES_PER_SUBJECT].

    The mask `valid` [BATCH_SUBJECTS, MOVES_PER_SUBJECT] is false for padding. `progress` goes from
    0 to 1 over the fit.
    """

    def loss(weights: tuple[Model, Array], moves: PrincipleExample, valid: Array) -> Array:
        by_principle = jnp.sum(log_likelihoods(weights[0], moves) * valid, 1)
        # Annealing: early on, each subject is shared among the styles, so that no style is unused.
        temperature = jnp.maximum(8 * (1 - 3 * progress), 1)
        prior = jax.nn.log_softmax(weights[1] * (progress > 0.5))
        return (
            -temperature * jax.nn.logsumexp(prior + by_principle[:-1] / temperature)
            - STRANGER_WEIGHT * by_principle[-1]
        )

    weights = state.model, state.prior_logits
    by_subject = jax.tree.map(lambda x: x.reshape(*valid.shape, *x.shape[1:]), moves), valid
    # One subject fits in a CPU's cache, so a loop over subjects is five times as fast as a batch.
    batch_size = None if backend.on_cpu() else len(valid)
    gradients = jax.lax.map(
        lambda subject: jax.grad(loss)(weights, *subject), by_subject, batch_size=batch_size
    )
    gradient = jax.tree.map(lambda x: x.sum(0) / jnp.maximum(valid.sum(), 1), gradients)
    schedule = jnp.minimum(50 * progress + 0.02, 1) * (1 + jnp.cos(jnp.pi * progress)) / 2
    updates, opt_state = _optimiser(rate * schedule).update(gradient, state.optimiser)
    model, prior_logits = jax.tree.map(jnp.add, weights, updates)
    return TrainState(model, prior_logits, opt_state)


class SubjectDataset:
    """A dataset of moves, grouped by subject, from which batches are sampled."""

    def __init__(self, subjects: np.ndarray, moves: PrincipleExample):
        self.moves, order = moves, np.argsort(subjects, kind="stable")
        self.names, starts = np.unique(subjects[order], return_index=True)
        self.rows = np.split(order, starts[1:])

    def sample_batch(self, random: np.random.RandomState) -> tuple[PrincipleExample, np.ndarray]:
        """Returns a batch of moves for one `step`, and the mask of those that are not padding."""
        chosen = [
            random.permutation(self.rows[n])[:MOVES_PER_SUBJECT]
            for n in random.randint(len(self.rows), size=BATCH_SUBJECTS)
        ]
        valid = np.arange(MOVES_PER_SUBJECT) < np.array([len(rows) for rows in chosen])[:, None]
        rows = np.concatenate([np.resize(rows, MOVES_PER_SUBJECT) for rows in chosen])
        return pytrees.rows(self.moves, rows), valid

    def totals(self, by_move: Array | np.ndarray) -> np.ndarray:
        """Sums [M, ...] over each subject's moves."""
        return np.array([by_move[rows].sum(0) for rows in self.rows])

    def log_likelihoods(self, model: Model, floor: float = FLOOR) -> np.ndarray:
        """Returns the log-likelihood [subjects, K + 1] of each subject under each principle."""
        count, size = len(self.moves.choice), 4 * MOVES_PER_SUBJECT
        blocks = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
        by_block = [
            _log_likelihoods(model, pytrees.rows(self.moves, rows), floor) for rows in blocks
        ]
        return self.totals(np.concatenate(by_block, 1).T)


def fit_prior(log_likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the likeliest prior [K], found by EM, and each subject's posterior [subjects, K]."""
    likelihood = np.exp(log_likelihoods - log_likelihoods.max(1, keepdims=True), dtype=float)
    prior = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    for _ in range(50):
        posterior = likelihood * prior / (likelihood @ prior)[:, None]
        prior = posterior.mean(0) + 1e-12
    return prior, posterior


def fit_powers(dice: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Fits the parameters [3, 2] of `saved.win_chance` to `dice` [N, P] and the `winners` [N]."""
    from scipy import optimize  # It is slow to import.

    linear = np.array([1.0, 0] * 3)  # φ(n) = n. An L2 penalty keeps a fit to few games near it.

    @jit
    @jax.value_and_grad
    def loss(powers: Array, dice: Array, winners: Array) -> Array:
        chances = jax.vmap(lambda row: saved.win_chance(Rules(), row, powers.reshape(3, 2)))(dice)
        negative_log_likelihood = -jnp.log(
            jnp.sum(chances * jax.nn.one_hot(winners, dice.shape[1]), 1)
        )
        return (negative_log_likelihood.sum() + jnp.sum((powers - linear) ** 2)) / (len(dice) + 1)

    def as_floats(powers: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(np.float32(powers), dice, winners)
        return float(value), np.asarray(gradient, float)

    return optimize.minimize(
        as_floats, linear, jac=True, method="L-BFGS-B", bounds=[(-3, 3)] * 6
    ).x.reshape(3, 2)


_log_likelihoods = jit(log_likelihoods)


def _optimiser(rate: float | Array) -> Any:
    import optax  # It is slow to import, and most NIs never learn.

    return optax.chain(optax.clip_by_global_norm(2.0), optax.adam(rate, b2=0.99))
