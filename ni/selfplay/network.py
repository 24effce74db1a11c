"""The policy and critic networks. All faces share the same layers, with pooling across faces."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from bluffbox_common.products import matrix_times, not_overwritten
from ni.selfplay.features import (
    FACE_INPUTS,
    GROUPS,
    PRIVILEGED_INPUTS,
    RAISES_PER_FACE,
    SHARED_INPUTS,
    Inputs,
)

Params = dict[str, Array]
ILLEGAL = -1e9


def shapes(width: int, critic: bool = False) -> dict[str, tuple[int, ...]]:
    outputs = (
        {"whole": (width, GROUPS)}
        if critic
        else {"whole": (width, 2), "raises": (width, RAISES_PER_FACE)}
    )
    return {
        "face": (FACE_INPUTS + critic * PRIVILEGED_INPUTS, width),
        "shared": (SHARED_INPUTS + 1, width),
        "summary": (2 * width + 1, width),
        "mix": (width, width),
        "last_summary": (2 * width + 1, width),
        **outputs,
    }


def critic_width(policy_width: int) -> int:
    return -(-2 * policy_width // 3)


def init(key: Array, width: int, critic: bool = False) -> Params:
    sizes = shapes(width, critic)
    return {
        name: jax.random.normal(key, shape, jnp.float32)
        * (0.01 if name in ("whole", "raises") else shape[0] ** -0.5)
        for (name, shape), key in zip(sizes.items(), jax.random.split(key, len(sizes)), strict=True)
    }


def log_policy(weights: Params, inputs: Inputs) -> Array:
    """Returns the log-probability [F · R + 2] of each of the policy's moves."""
    by_face, pooled = _body(weights, inputs.by_face, inputs)
    logits = jnp.concatenate(
        [_dot(by_face, weights["raises"]).ravel(), _dot(pooled, weights["whole"])]
    )
    return jax.nn.log_softmax(jnp.where(inputs.legal, logits, ILLEGAL))


def batched_logits(weights: Params, inputs: Inputs) -> Array:
    """Returns the logits [F · R + 2, N] of `log_policy`, for inputs with a last axis of N.

    This is the same network with the batch axis last. A CPU runs it much faster than a `vmap` of
    `log_policy`.
    """

    def layer(name: str, x: Array) -> Array:
        return matrix_times(weights[name].T, x)

    def units_of(x: Array, shared: Array) -> Array:  # [width, F, N], and [width, N]
        return lax.optimization_barrier(jax.nn.relu(x + shared[:, None]))

    def summary(units: Array) -> Array:
        faces = jnp.unstack(units, axis=1)
        standing = sum(row * face for row, face in zip(inputs.standing, faces, strict=True))
        return jnp.concatenate(lax.optimization_barrier((sum(faces) / len(faces), standing)))

    def affine(name: str, x: Array) -> Array:
        return matrix_times(weights[name][:-1].T, x) + weights[name][-1, :, None]

    shared = affine("shared", inputs.shared)
    first = units_of(layer("face", inputs.by_face.swapaxes(0, 1)), shared)
    second = units_of(layer("mix", first), affine("summary", summary(first)))
    # The units are first + second. The next layers are linear, so that sum need not be stored.
    pooled = jax.nn.relu(affine("last_summary", summary(first) + summary(second)) + shared)
    raises = layer("raises", first) + layer("raises", second)
    logits = jnp.concatenate([lax.collapse(raises.swapaxes(0, 1), 0, 2), layer("whole", pooled)])
    return not_overwritten(jnp.where(inputs.legal, logits, ILLEGAL))


def values(weights: Params, inputs: Inputs, privileged: Array) -> Array:
    """Returns the critic's estimate [GROUPS] of the round's reward, for a player in each group."""
    _, pooled = _body(weights, jnp.concatenate([inputs.by_face, privileged], 1), inputs)
    return _dot(pooled, weights["whole"])


def _body(weights: Params, by_face: Array, inputs: Inputs) -> tuple[Array, Array]:
    """Returns the hidden units of each face [F, width], and those pooled over the faces [width]."""

    def summary(units: Array) -> Array:
        # On a CPU, adding the rows one by one is several times faster than a reduction.
        mean, standing = sum(units) / len(units), sum(inputs.standing[:, None] * units)
        return jnp.concatenate([mean, standing, jnp.ones(1, "f4")])

    shared = _dot(jnp.append(inputs.shared, 1), weights["shared"])
    units = jax.nn.relu(_dot(by_face, weights["face"]) + shared)
    units += jax.nn.relu(_dot(units, weights["mix"]) + _dot(summary(units), weights["summary"]))
    return units, jax.nn.relu(_dot(summary(units), weights["last_summary"]) + shared)


def _dot(x: Array, matrix: Array) -> Array:
    return jnp.dot(x, matrix, precision="highest")  # By default a GPU keeps about three digits.
