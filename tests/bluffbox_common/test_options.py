"""A stored learner gets its options back after its class's defaults have been edited."""

import dataclasses
import enum
import json
from typing import Any

import pytest

from bluffbox_common import options


class Kind(enum.Enum):
    RELU = 1
    TANH = 2


@dataclasses.dataclass(frozen=True)
class Layer:
    width: int


@dataclasses.dataclass(frozen=True)
class Mine:
    option: Any


def reopened(trained, default):
    stored = json.loads(json.dumps(options.of(Mine(trained))))
    return options.applied(Mine(default), stored).option


@pytest.mark.parametrize(
    ("trained", "default"),
    [
        ((Layer(8), Layer(4)), (Layer(16), Layer(4))),
        ([Kind.RELU, 0.5], [Kind.TANH, 0.5, 3]),
        ({"actor": Layer(8), "critic": (Kind.RELU,)}, {"critic": (Kind.TANH,), "actor": Layer(2)}),
        ((1, (2, 3)), None),
    ],
)
def test_dataclasses_and_enums_come_back_inside_containers(trained, default):
    assert reopened(trained, default) == trained


@pytest.mark.parametrize(
    ("trained", "default"),
    [(Layer(8), None), ((Layer(8), Layer(4)), (Layer(8),)), ([Kind.RELU], [1])],
)
def test_an_option_whose_class_is_no_longer_known_is_refused(trained, default):
    with pytest.raises(ValueError, match="the default no longer"):
        reopened(trained, default)
