import re
from pathlib import Path

from tests.helpers import result


def test_a_report_is_self_contained_and_keeps_text_as_text(bluffbox):
    bluffbox("boxes_solve", "--out=<i>[bold]a")
    assert "Saved in [red]b" in bluffbox("boxes_evaluate", "--player=random", "--out=[red]b")
    bluffbox("report", "<i>[bold]a", "[red]b", "--title=<script>&", "--out=c")
    page = Path("c/report.html").read_text()
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;&amp;" in page
    assert re.findall(r'(?:src|href)="(.{4})', page) == ["#run", "#run", "data", "data"]
    assert "Moving second" in page and "<td>opponent</td><td>random</td>" in page
    Path("[red]b/result.json").write_text('{"format": "bluffbox result", "version": 1}')
    assert "not a whole boxes_evaluate result" in bluffbox("report", "[red]b", fails=True)


def test_the_demo_shows_both_games(bluffbox):
    text = bluffbox("demo", "--games=2", "--out=a", "--noplot", "--devices=1")
    assert "2 games of classic" in text and "100.00%" in text
    assert sum(agent["wins"] for agent in result("a/dice")["agents"]) == 2
