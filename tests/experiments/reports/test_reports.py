import json
import re
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from experiments.output import plots
from experiments.reports import overlay
from tests.helpers import SAMPLES, result


def test_a_report_is_self_contained_and_keeps_text_as_text(bluffbox):
    bluffbox("boxes_solve", "--out=<i>[bold]a")
    assert "Saved in [red]b" in bluffbox("boxes_evaluate", "--player=random", "--out=[red]b")
    bluffbox("report", "<i>[bold]a", "[red]b", "--title=<script>&", "--out=c")
    page = Path("c/report.html").read_text()
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;&amp;" in page
    assert re.findall(r'(?:src|href)="(.{4})', page) == ["#run", "#run", "data", "data"]
    assert "Moving second" in page and "<td>opponent</td><td>random</td>" in page
    Path("[red]b/result.json").write_text('{"format": "bluffbox result", "version": 1}')
    assert "not a complete boxes_evaluate result" in bluffbox("report", "[red]b", fails=True)


@pytest.mark.optimised
def test_the_demo_shows_both_games(bluffbox):
    text = bluffbox("demo", "--games=2", "--out=a", "--plot_format=pdf", "--devices=1")
    assert len(list(Path("a").glob("*/*.pdf"))) == 2
    assert "2 games of classic" in text and "100.00%" in text
    assert sum(agent["wins"] for agent in result("a/dice")["agents"]) == 2


@pytest.mark.slow
def test_a_report_overlays_like_runs_and_has_a_frame_for_each_move(bluffbox):
    for out, board in (("a", "1x2"), ("b", "1x2"), ("c", "1x3")):
        bluffbox("boxes_train", f"--board={board}", "--games=64", f"--out={out}")
    logged = "--games=4", "--log_games"
    bluffbox("boxes_evaluate", "--player=a", "--opponent=random", *logged, "--out=d")
    bluffbox("dice_tournament", "--agents=zi,zi", "--dice=2", *logged, "--out=e")
    bluffbox("report", *"abcde", "--game=3", "--out=page")
    page, log = Path("page/report.html").read_text(), Path("e/games.jsonl")
    assert re.findall(r"<h2>(\d runs of \w+)", page) == ["2 runs of boxes_train"]
    boxes, dice = (part.count('class="frame"') for part in page.split('class="stepper"')[1:])
    rounds = json.loads(log.read_text().splitlines()[4])["rounds"]
    assert boxes == 1 + 7 and dice == sum(len(one["moves"]) + 1 for one in rounds)
    log.write_text(log.read_text().replace('"hands"', '"feet"'))
    assert "games.jsonl is damaged" in bluffbox("report", "e", fails=True)


@pytest.mark.parametrize(
    ("command", "unit", "scale"),
    [("boxes_train", "games", "log"), ("dice_train", "moves", "linear")],
)
def test_an_overlay_has_the_x_axis_of_its_commands_own_curve(monkeypatch, command, unit, scale):
    figure = Figure()
    monkeypatch.setattr(plots, "render", lambda file, kind, draw, *data, **_: draw(figure, *data))
    curve = {unit: [10, 1000, 100_000], "win_rate": [0.2, 0.6, 0.9], "loss": [3, 2, 1]}
    run = {"board": "2x2", "learner": "network", "tables": [{}], "against": "ei", "curve": curve}
    assert len(list(overlay.pictures([("a", command, run), ("b", command, run)]))) == 1
    assert [(axes.get_xscale(), axes.get_yscale()) for axes in figure.axes] == [
        (scale, "linear")
    ] * 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[1:], "line 1: the header with its version is missing"),
        (lambda lines: [lines[0].replace(":1,", ":9,"), *lines[1:]], "upgrade bluffbox"),
        (lambda lines: [lines[0], *lines[2:]], "line 2 should be game 0"),
        (lambda lines: [lines[0], lines[1][:-9]], "line 2: expected one game as JSON"),
        (lambda lines: [x.replace('"hands"', '"feet"') for x in lines], 'it needs "hands"'),
    ],
)
def test_the_message_on_an_edited_log_names_the_cause(bluffbox, edit, message):
    log = shutil.copytree(SAMPLES / "tournament", Path("run")) / "games.jsonl"
    log.write_text("".join(edit(log.read_text().splitlines(keepends=True))))
    assert message in bluffbox("replay", "run", "--game=0", fails=True)
