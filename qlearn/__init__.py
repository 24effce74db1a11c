"""Dots and Boxes: the game as pure arrays, the players that Q-learning makes, and a solver.

`__init__.pyi` lists the public names. Each is imported on first use, and JAX with it.
"""

import lazy_loader

from bluffbox_common.errors import InputError as InputError

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["InputError"]


def __dir__() -> list[str]:
    return sorted(__all__)
