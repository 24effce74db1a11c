from experiments.output import latex


def test_a_table_has_headings_in_words_and_one_column_for_an_interval():
    rows = [{"lose_die": 0.25, "win_rate": 0.5, "ci95": [0.4, 0.625], "gap_stderr": 0.125}]
    text = latex.text_of(latex.table_of("moves", rows))
    headings = r"Chance of losing a die (\%) & Win rate (\%) & 95\% interval & Standard error"
    assert headings in text and "25.0 & 50.0 & 40.0 to 62.5 & 0.125" in text
