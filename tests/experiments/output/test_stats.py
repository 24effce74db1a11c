import numpy as np
import pytest

from experiments.output import stats


def test_the_bootstrap_interval_has_its_width():
    values = np.random.default_rng(0).normal(size=400)
    assert stats.bootstrap(values) == pytest.approx(
        values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.005
    )
