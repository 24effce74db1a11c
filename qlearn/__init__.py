"""Dots and Boxes: the game as pure arrays, the players that Q-learning makes, and a solver.

`__init__.pyi` lists the public names. Each is imported on first use, and JAX with it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
