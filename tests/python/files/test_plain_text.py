"""Users' text in CSV files, plots and the terminal."""

import csv
import io

import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from shardwork.cli.common import print_figures, remark
from shardwork.formats.plain_text import csv_line, plot_text

CELLS = {
    "=SUM(A1)": "'=SUM(A1)",
    "'=SUM(A1)": "''=SUM(A1)",
    "@ann": "'@ann",
    "+cmd|x": "'+cmd|x",
    "-2+3": "'-2+3",
    "\t=1": "'\t=1",
    "-5\n=1": "'-5\n=1",
    "-5": "-5",
    "+1.5e3": "+1.5e3",
    "'tis": "'tis",
    'a,"b";c\rd\ne ': 'a,"b";c\rd\ne ',
}


def parsed(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_headings_labels_and_values_follow_one_rule(tmp_path):
    assert parsed(csv_line(CELLS)) == [list(CELLS.values())]
    graph = sw.build_graph([], [], vertices=list(CELLS))
    graph.save(tmp_path / "a.csv", **dict.fromkeys(CELLS, graph.labels), signed=[-1] * len(CELLS))
    header, *rows = parsed((tmp_path / "a.csv").read_bytes().decode())
    assert header == ["label", "degree", *CELLS.values(), "signed"]
    assert rows == [[CELLS[label], "0", *[CELLS[label]] * len(CELLS), "-1"] for label in graph.labels]


@given(st.lists(st.text("='@-+1.a,\"\r\n\t "), min_size=2, unique=True))
def test_distinct_texts_stay_distinct_cells(texts):
    (cells,) = parsed(csv_line(texts))
    assert len(set(cells)) == len(texts)


@pytest.mark.filterwarnings("error")
def test_a_plot_draws_text_as_it_is():
    figure = Figure(figsize=(2, 2))
    axes = figure.add_subplot(title=plot_text("$5_to_$10 \\$ \x1b\udcfc"))
    axes.plot([0], label=plot_text("_$^$"))
    assert len(axes.legend().get_texts()) == 1
    figure.savefig(picture := io.StringIO(), format="svg")
    assert r"\x1b\xfc" in picture.getvalue()


def test_the_terminal_gets_no_control_code(capsys):
    print_figures({"top\x07": "[red]é\x1b[2J\n\u202e\udcfc"}, False, None)
    remark("a\x9b31m.csv: bad", None)
    printed = capsys.readouterr()
    assert printed.out.split() == [r"top\x07", r"[red]é\x1b[2J\n\u202e\xfc"]
    assert printed.err == "shardwork: a\\x9b31m.csv: bad\n"
