import errno
import json
from pathlib import Path

import numpy as np
from scipy import stats

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples" / "version1"


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def break_off(bluffbox, monkeypatch, line, out):
    """Runs until the disk fills in the middle of the fourth checkpoint."""
    saves, real = [], np.savez

    def savez(file, **arrays):
        saves.append(file)
        if len(saves) == 4:
            file.write(b"PK half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", savez)
        error = bluffbox(*line.split(), f"--out={out}", "--checkpoint_seconds=0", fails=True)
    assert "checkpoint.npz: No space left on device" in error


def wilson(wins, games):
    return 100 * np.array(stats.binomtest(round(wins), games).proportion_ci(method="wilson"))
