"""Work that is skipped gives what the plain `vmap` gives, and really is skipped."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bluffbox_common import backend, vmap_rules
from bluffbox_common.blocks import map_where, update_where

RANDOM = np.random.RandomState(0)


def noting(calls, name, x):
    jax.debug.callback(lambda x: calls.append(name), x)
    return x


@pytest.mark.parametrize("size, share", [(5, 0.5), (100, 0), (100, 1), (333, 0.4)])
def test_the_chosen_columns_are_mapped_and_the_others_kept(size, share):
    mask, columns = RANDOM.rand(size) < share, RANDOM.rand(3, size).astype("f4")
    found = jax.jit(lambda m, x: map_where(m, 8, lambda x: x[0] + x[2], x, -x[1]))(mask, columns)
    assert (found == np.where(mask, columns[0] + columns[2], -columns[1])).all()


@pytest.mark.optimised
@pytest.mark.parametrize("due", [False, True])
def test_a_batch_of_one_row_does_its_work_outside_any_loop(due):
    """XLA moves the whole body out of a loop over one row, and then runs it even if not due."""
    update = jax.jit(lambda mask, x: update_where(mask, 1, lambda _, x: jnp.sort(x), x))
    given = np.array([due]), np.array([[3, 1, 2]])
    assert update(*given).tolist() == [[1, 2, 3] if due else [3, 1, 2]]
    assert "while" not in update.lower(*given).as_text()


@pytest.mark.parametrize("expensive", [False, True])
def test_under_vmap_a_branch_runs_only_if_an_example_takes_it(expensive):
    def f(x):
        return vmap_rules.cond(
            x > 0, lambda: noting(calls, "yes", 2 * x), lambda: noting(calls, "no", -x), expensive
        )

    def run(*numbers):
        calls.clear()
        found = jax.vmap(f)(jnp.array(numbers)).tolist()
        jax.effects_barrier()
        return found, sorted(calls)

    calls = []
    assert run(1, 2) == ([2, 4], ["yes", "yes"])
    found, branches = run(1, -5, 3)
    assert found == [2, 5, 6]
    if expensive and backend.on_cpu():
        assert branches == ["no", "yes", "yes"]


def test_under_vmap_a_branch_keeps_one_copy_of_its_weights():
    def f(weights, x):
        return vmap_rules.cond(x[0] > 0, lambda: weights @ x, lambda: x)

    traced = jax.make_jaxpr(jax.vmap(f, (None, 0)))(np.ones((3, 3)), np.ones((7, 3)))
    assert "[7,3]" in str(traced) and "[7,3,3]" not in str(traced)


@pytest.mark.parametrize("model_axis", [None, 0])
def test_examples_that_share_a_model_fill_blocks_together(model_axis):
    def scaled(model, context, columns):
        blocks.append(columns.shape)
        return model * columns + context

    def f(mask, model, context, columns):
        return vmap_rules.map_model_where(mask, 4, scaled, model, context, columns, -columns)

    blocks, masks, columns = [], RANDOM.rand(5, 9) < 0.3, RANDOM.randint(9, size=(5, 2, 9))
    models, contexts = np.arange(2, 7) if model_axis == 0 else np.int32(3), 10 * np.arange(5)
    found = jax.vmap(f, (0, model_axis, 0, 0))(masks, models, contexts, columns)
    wanted = np.reshape(models, (-1, 1, 1)) * columns + contexts[:, None, None]
    assert (found == np.where(masks[:, None], wanted, -columns)).all()
    assert ((2, 1) in blocks) == (model_axis is None)  # Pooled columns have contexts of their own.


def test_a_branch_has_its_gradient_also_under_vmap():
    def f(x):
        return vmap_rules.cond(x > 0, lambda: x**2, lambda: -x)

    assert jax.grad(f)(3.0) == 6
    assert jax.grad(lambda x: jax.vmap(f)(x).sum())(jnp.array([2.0, -1])).tolist() == [4, -1]
