"""Liar's Dice in JAX: the game as pure functions, the agents that play it, and its solvers.

`__init__.pyi` lists the public names. They are imported lazily, so importing `ni` does not import
JAX until one of them is used.
"""

import lazy_loader

from bluffbox_common.errors import InputError as InputError

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["InputError"]


def __dir__() -> list[str]:
    return sorted(__all__)
