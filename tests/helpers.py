import json
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples" / "version1"


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())
