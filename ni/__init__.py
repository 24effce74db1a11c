"""Liar's Dice: the game as pure arrays, the agents that play it, and exact answers.

`__init__.pyi` lists the public names. Each is imported on first use, and JAX with it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
