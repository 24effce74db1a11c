import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from experiments.output import latex
from experiments.output.terminal import Table
from tests.helpers import result

BOXES = "--game=boxes --board=1x2 --noplot --tex --out=a"


def cells(text):
    """Returns the rows under the headings."""
    body = re.search(r"midrule\n(.*?)\n.bottomrule", text, re.DOTALL)[1].replace("$-$", "-")
    return [row.removesuffix(r" \\").split(" & ") for row in body.splitlines()]


def numbers(text):
    return [float(number) for number in re.findall(r"-?[0-9.]+", text)]


def test_a_table_has_headings_in_words_and_one_column_for_an_interval():
    rows = [{"lose_die": 0.25, "win_rate": 0.5, "ci95": [0.4, 0.625], "gap_stderr": 0.125}]
    text = latex.text_of(latex.table_of("moves", rows))
    headings = r"Chance of losing a die (\%) & Win rate (\%) & 95\% interval & Standard error"
    assert headings in text and "25.0 & 50.0 & 40.0 to 62.5 & 0.125" in text


def test_a_column_has_one_number_of_decimal_places_and_an_empty_one_is_left_out():
    rows = [{"seed": 1000, "error": x, "gap": None, "true": 0.5} for x in (0.5, 0.03125, 2.5e-5)]
    assert cells(latex.text_of(latex.table_of("curve", rows))) == [
        ["1000", error, "50.0"] for error in ("0.500000", "0.031250", "0.000025")
    ]


@pytest.mark.slow
def test_a_comparisons_difference_is_in_the_unit_of_its_scores(bluffbox):
    bluffbox("compare", "--players=chains,random", "--games=64", *BOXES.split())
    ((_, _, a, b, _, difference, interval, _),) = cells(Path("a/difference.tex").read_text())
    assert float(difference) == pytest.approx(float(a) - float(b), abs=0.11) and float(a) > float(b)
    assert numbers(interval) == pytest.approx([100 * x for x in result("a")["ci95"]], abs=0.051)
    assert cells(Path("a/curve.tex").read_text())[-1] == ["64", difference, interval]


@pytest.mark.slow
def test_a_sweeps_means_have_one_form_of_interval(bluffbox):
    flags = "--grid=player=random,greedy,perfect", "--set=board=1x2; opponent=random; games=20"
    bluffbox("sweep", "boxes_evaluate", *flags, "--seeds=3", "--noplot", "--tex", "--out=a")
    text = Path("a/means.tex").read_text()
    _, *columns = zip(*cells(text), strict=True)
    for column in columns:
        places = len(column[0].split()[0].partition(".")[2])
        number = rf"-?[0-9]+\.[0-9]{{{places}}}"
        assert all(re.fullmatch(rf"{number} \({number} to {number}\)", cell) for cell in column)
    with open("a/means.csv") as file:
        wins = [row for row in csv.DictReader(file) if row["metric"] == "first.win"]
    for cell, row in zip(columns[0], wins, strict=True):
        wanted = [100 * float(row[key]) for key in ("mean", "low", "high")]
        assert numbers(cell) == pytest.approx(wanted, abs=0.051)
    assert r"(\%)" in text and "first.win" not in Path("a/runs.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_wide_tables_fit_a_page_and_keep_every_cell(tmp_path):
    figures = [f"{n}.5 (10.0 to 99.9)" for n in range(10, 19)]
    wide = Table("", ["Player", *["Draws, moving second (%)"] * 9], [["[a]_b", *figures]] * 2)
    wordy = Table("", ["Claim", "Verdict"], [["One * method [learns] faster, " * 6, "holds"]])
    assert all(latex.text_of(wide).count(figure) == 2 for figure in figures)
    start = r"\documentclass{article}\usepackage{booktabs}\textwidth6.5in\parindent0pt"
    tables = "\n".join(map(latex.text_of, (wide, wordy)))
    (tmp_path / "paper.tex").write_text(f"{start}\\begin{{document}}\n{tables}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60, capture_output=True)
    assert "Overfull" not in (tmp_path / "paper.log").read_text()
