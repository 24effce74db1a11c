"""Dots and Boxes in JAX: the game, Q-learning with a table or a network, and an exact solver.

`__init__.pyi` lists the public names. They are imported lazily, so JAX loads only on first use.
"""

import lazy_loader

from bluffbox_common.errors import InputError as InputError

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["InputError"]


def __dir__() -> list[str]:
    return sorted(__all__)
