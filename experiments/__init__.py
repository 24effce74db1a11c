"""Commands. Each module has a frozen `Config`, whose fields are its flags, and `run(config)`.

None of them imports JAX until it runs, so that `--help` and a mistyped flag answer at once.
"""

import sys
from pathlib import Path

# The working folder is on the import path, and may have a folder of the user's called `ni` or
# `qlearn`. Importing ours from beside this package keeps that folder from taking their place.
sys.path.insert(0, str(Path(__file__).parents[1]))
try:
    import bluffbox_common  # noqa: F401
    import ni  # noqa: F401
    import qlearn  # noqa: F401
finally:
    del sys.path[0]
