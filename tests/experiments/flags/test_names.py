"""Different agents get different names in results, and none of them holds an absolute path."""

import shutil
from pathlib import Path

import pytest

from experiments.flags import agents
from experiments.output import charts
from tests.helpers import result

QUIET = "--noplot", "--tex", "--devices=1"


def copies(source, *folders):
    for folder in folders:
        shutil.copytree(source, folder)


def texts(folder):
    files = [Path(folder, "result.json"), *Path(folder).glob("*.csv"), *Path(folder).glob("*.tex")]
    return "".join(file.read_text() for file in files)


@pytest.mark.parametrize(
    "given, wanted",
    [
        ("ni:principles=runs/a,ni:principles=runs/b", "ni:principles=a,ni:principles=b"),
        ("x/run,y/run,runs/a,runs/a", "x/run,y/run,a,a"),
        ("x/run,ni:own_principle=y/run", "x/run,ni:own_principle=y/run"),
        ("runs/zi,zi,ni:principles=runs/wide", "runs/zi,zi,ni:principles=runs/wide"),
        ("runs/a/agent.npz,runs/b/agent.npz", "a,b"),
        ("runs/a/agent.npz,runs/a/checkpoint.npz", "agent.npz,checkpoint.npz"),
        (
            "Mine=x/run,my.Bot:file=/data/1/w,my.Bot:file=/data/2/w",
            "Mine,my.Bot:file=1/w,my.Bot:file=2/w",
        ),
    ],
)
def test_a_name_is_the_shortest_unique_suffix_of_its_path(bluffbox, given, wanted):
    for folder in ("runs/a", "runs/b", "runs/zi", "runs/wide", "x/run", "y/run"):
        Path(folder).mkdir(parents=True)
        for file in ("agent.npz", "checkpoint.npz"):
            Path(folder, file).touch()
    for text in (given, agents.resolve_paths(given)):
        assert agents.display_names(text.split(",")) == wanted.split(",")


@pytest.mark.slow
def test_a_tournament_tells_saved_agents_apart(bluffbox):
    rules = "--rules=openspiel", "--dice=1", "--faces=2"
    bluffbox("dice_solve", *rules, "--iterations=4", "--noplot", "--out=x/run")
    copies("x/run", "y/run")
    names = ["equilibrium:strategy=x/run", "equilibrium:strategy=y/run"]
    bluffbox(
        "dice_tournament", f"--agents={','.join(names)}", *rules, "--games=4", *QUIET, "--out=a"
    )
    assert [agent["name"] for agent in result("a")["agents"]] == names
    assert all(
        name in Path(f"a/win_rates.{kind}").read_text() for name in names for kind in ("csv", "tex")
    )


@pytest.mark.slow
def test_every_command_of_boxes_tells_saved_players_apart(bluffbox):
    train = "boxes_train", "--board=1x1", "--games=8", "--judged=0", *QUIET
    bluffbox(*train, "--out=x/run")
    copies("x/run", "y/run")
    bluffbox("boxes_evaluate", "--player=x/run", "--opponent=y/run", "--games=2", *QUIET, "--out=a")
    assert (result("a")["player"], result("a")["opponent"]) == ("x/run (table)", "y/run (table)")
    contest = "--game=boxes", "--games=4", *QUIET
    bluffbox("league", "--players=x/run,y/run", "--anchor=./y/run/", *contest, "--out=b")
    assert {one["name"] for one in result("b")["ratings"]} == {"x/run", "y/run"}
    assert result("b")["anchor"] == "y/run"
    bluffbox("compare", "--players=x/run,random", "--against=y/run", *contest, "--out=c")
    assert (result("c")["players"][0]["name"], result("c")["against"]) == ("x/run", ["y/run"])
    bluffbox(*train, "--opponent=x/run+y/run", "--out=d")
    assert result("d")["opponent"] == "x/run (table)+y/run (table)"
    grid = f"--grid=player={Path('x/run').absolute()},{Path('y/run').absolute()}"
    bluffbox("sweep", "boxes_evaluate", grid, "--set=games=2", "--seeds=1", *QUIET, "--out=e")
    assert result("e")["axes"] == {"player": ["x/run", "y/run"]}
    assert not any(str(Path.cwd()) in texts(folder) for folder in "abcde")


def test_different_names_stay_different_when_a_plot_shortens_them():
    names = [f"ni:rollouts=256:principles={run}:discount=0.95:power=2:floor=0.1" for run in "aab"]
    short = charts.shorten_all(names, 22)
    assert short[0] == short[1] != short[2] and len(short[2]) < len(names[2])
