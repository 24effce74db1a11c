import os
import zipfile
from pathlib import Path

import pytest

from bluffbox_common.specs import Kind, Spec, pool


@pytest.fixture(autouse=True)
def some_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("ni", "run", "my.run", "at 12:30"):
        os.mkdir(folder)
    zipfile.ZipFile("best", "w").close()
    Path("bot.py").write_text("")
    Path("damaged.npz").write_text("")


@pytest.mark.parametrize(
    "text, kind, name, options",
    [
        (" NI : power = 2:react", Kind.BUILT_IN, "NI", (("power", "2"), ("react", ""))),
        (r"ni:principles=C:\runs\a", Kind.BUILT_IN, "ni", (("principles", r"C:\runs\a"),)),
        (Path("ni"), Kind.SAVED, "ni", ()),
        ("my.run", Kind.SAVED, "my.run", ()),
        ("best", Kind.SAVED, "best", ()),
        ("damaged.npz", Kind.SAVED, "damaged.npz", ()),
        ("at 12:30:simulations=9", Kind.SAVED, "at 12:30", (("simulations", "9"),)),
        ("bot.py", Kind.USER_CODE, "bot.py", ()),
        ("my.Agent:depth=2", Kind.USER_CODE, "my.Agent", (("depth", "2"),)),
        ("missing.npz", Kind.UNKNOWN, "missing.npz", ()),
        ("", Kind.UNKNOWN, "", ()),
    ],
)
def test_a_name_is_told_apart_from_its_options(text, kind, name, options):
    assert Spec.parse(text, ["ni"]) == Spec(kind, name, options, str(text))


def test_a_spec_keeps_its_text_until_it_is_changed():
    spec = Spec.parse("ni: a=1 :b=x", ["ni"])
    assert spec.with_paths(str.upper).text == "ni: a=1 :b=x"
    assert spec.with_paths(str.upper, lambda option: option.name == "b").text == "ni:a=1:b=X"
    assert spec.with_option("a", 2).text == "ni:b=x:a=2"
    assert Spec.parse("run:b=x", ["ni"]).with_paths(str.upper).text == "RUN:b=x"


@pytest.mark.parametrize(
    "text, members",
    [
        ("ni + zi+run", ["ni", "zi", "run"]),
        ("A+B=zi", ["A+B=zi"]),
        ("C++=zi+ni:power=1e+1", ["C++=zi", "ni:power=1e+1"]),
        ("One=ni+A+B=zi+run", ["One=ni", "A+B=zi", "run"]),
        ("zi+a+b+ni:principles=a+b", ["zi", "a+b", "ni:principles=a+b"]),
        ("Mine=a+b+zi", ["Mine=a+b", "zi"]),
    ],
)
def test_a_plus_in_a_label_or_a_path_makes_no_pool(text, members):
    os.mkdir("a+b")
    assert pool(text, ["ni", "zi"]) == members


def test_a_label_that_could_be_a_pool_is_refused():
    with pytest.raises(ValueError, match="label each member"):
        pool("ni+search=zi", ["ni", "zi"])
