"""The commands. Each module has a frozen `Config`, whose fields are its flags, and `run(config)`.

No command imports JAX until it runs, so that `--help` and a mistyped flag get an answer at once.
"""

import sys
from pathlib import Path

# The working folder is on the import path, and may have a folder of the user's called `ni` or
# `qlearn`. Import our packages first, by their location, so that it cannot shadow them.
sys.path.insert(0, str(Path(__file__).parents[1]))
try:
    import bluffbox_common  # noqa: F401
    import ni  # noqa: F401
    import qlearn  # noqa: F401
finally:
    del sys.path[0]
