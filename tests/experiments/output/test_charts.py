import pytest

from experiments.output import charts


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.25, "0.25"), (999.4, "999"), (999.6, "1k"), (999_600, "1M"), (-1_520_000, "-1.52M")],
)
def test_a_number_that_rounds_up_takes_the_next_suffix(value, text):
    assert charts.compact(value) == text
