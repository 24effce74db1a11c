"""What a stranger's flagfile or folder may call."""

import sys
from pathlib import Path

import pytest

from bluffbox_common import formats, storage

PLANTED = "import pathlib\npathlib.Path('IT RAN').touch()\ndef bot(turn): return turn.legal[0]\n"
SMALL = "--dice=1\n--faces=2\n--games=2\n--plot=false\n--devices=1\n"


@pytest.fixture(autouse=True)
def planted(bluffbox, monkeypatch):
    Path("theirs/point0-seed0").mkdir(parents=True)
    Path("theirs/planted.py").write_text(PLANTED)
    Path("own_bot.py").write_text("def bot(turn): return turn.legal[-1]\n")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for name in ("theirs", "theirs.planted", "planted", "own_bot"):
        sys.modules.pop(name, None)


def write(path, flags, header=""):
    Path(path).write_text(f"{header}{flags}\n{SMALL}")


@pytest.mark.parametrize("header", ["", "# bluffbox dice_tournament, version 1\n"])
@pytest.mark.parametrize(
    "file, flags",
    [
        ("theirs/config.flags", "--agents=os.mkdir:path=IT RAN,random"),
        ("theirs/config.flags", "--agents=theirs.planted.bot,random"),
        ("theirs/point0-seed0/config.flags", "--agents=theirs.planted.bot,random"),
        ("copied.flags", "--agents=os.mkdir:path=IT RAN,random"),
        ("copied.flags", "--agents=os.mkdir:path=IT RAN,random\n--allow=os.mkdir"),
        ("copied.flags", "--agents=ni:phi=os.mkdir,random"),
    ],
)
def test_a_flagfile_calls_nothing(bluffbox, file, flags, header):
    write(file, flags, header)
    Path("outer.flags").write_text(f"--flagfile={file}")
    for given in (file, "outer.flags"):
        assert "--allow" in bluffbox("dice_tournament", f"--flagfile={given}", fails=True)
    assert not Path("IT RAN").exists()


def test_a_flagfile_cannot_name_a_target_either(bluffbox):
    Path("a.flags").write_text("--update=os.getenv")
    assert "--allow=os.getenv" in bluffbox("boxes_train", "--flagfile=a.flags", fails=True)


@pytest.mark.slow
def test_a_flagfile_may_name_own_code_and_what_is_allowed(bluffbox):
    write("mine.flags", "--agents=own_bot.bot,random")
    assert "2 games" in bluffbox("dice_tournament", "--flagfile=mine.flags", "--out=runs/a")
    assert "2 games" in bluffbox("dice_tournament", "--flagfile=runs/a/config.flags")
    write("theirs/a.flags", "--agents=theirs.planted.bot,random")
    bluffbox("dice_tournament", "--flagfile=theirs/a.flags", "--allow=theirs.planted.bot")
    assert Path("IT RAN").exists()


def test_a_sweeps_folder_runs_no_code_that_lies_in_it(bluffbox, monkeypatch):
    point = "theirs/point0-seed0"
    header = "# bluffbox dice_tournament, version 1\n"
    write(f"{point}/config.flags", "--agents=theirs.planted.bot,random", header)
    facts = {"learner": "theirs.planted.bot", "total_moves": 1, "game": {}, "arrays": []}
    storage.save(Path(point, "learner.npz"), formats.LEARNER._replace(version=1), facts, {})
    sweep = f"--swept=dice_tournament\n--set=agents={Path(point).resolve()},zi\n"
    Path("theirs/config.flags").write_text(f"# bluffbox sweep, version 1\n{sweep}")
    for line in (
        f"replay {point}",
        f"dice_tournament --resume --out={point}",
        f"dice_tournament --agents={point},zi",
        "sweep --resume --out=theirs",
    ):
        assert "--allow=theirs.planted.bot" in bluffbox(*line.split(), fails=True)
    write(f"{point}/config.flags", "--agents=planted.bot,random", header)
    monkeypatch.chdir("theirs")
    monkeypatch.syspath_prepend(Path.cwd())
    assert "--allow=planted.bot" in bluffbox("replay", "point0-seed0", fails=True)
    assert not list(Path("..").rglob("IT RAN"))
