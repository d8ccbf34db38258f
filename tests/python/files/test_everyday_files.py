"""Every text input as people save it: the clean file's values, or a refusal that names the line."""

import re

import numpy as np
import pytest
import shardwork as sw
from shardwork.flow.case_file import load_case
from shardwork.formats.series import read_series


def edges(path):
    table = sw.read_edges(path)
    columns = [column[0].array.tolist() for column in (table.sources, table.targets, table.weights) if column]
    return [list(row) for row in zip(*columns, strict=True)]


def points(path):
    return sw.read_points(path).points.tolist()


def vectors(path):
    return sw.read_vectors(path).vectors.tolist()


def series(path):
    return np.transpose(read_series(path)).tolist()


NUMBERS = [[0.5, 1250.25, -3], [4.125, 5, 6.5], [7, 8.5, 9]]
LINKS = [[7, 3000, 0.5], [3000, 2, 1250.25], [2, 7, 4]]
ROUTES = [["São Paulo", "Oslo", 0.5], ["Oslo", "Lima", 1250.25], ["Lima", "São Paulo", 4]]
RAIN = [[0, 1.5], [30, 1250.25], [60, 0]]
# The reader, the header, the rows, and what they mean.
TABLES = {
    "points": (points, ["z", "y", "x"], [row[::-1] for row in NUMBERS], NUMBERS),
    "bare points": (points, [], NUMBERS, NUMBERS),
    "edges": (edges, ["source", "target", "weight"], LINKS, LINKS),
    "bare edges": (edges, [], LINKS, LINKS),
    "named edges": (edges, ["source", "target", "weight"], ROUTES, ROUTES),
    "vectors": (vectors, ["id", "a", "b", "c"], [[9, *row] for row in NUMBERS], NUMBERS),
    "bare vectors": (vectors, [], NUMBERS, NUMBERS),
    "lists": (vectors, ["text", "embedding"], [["a, b", str(row)] for row in NUMBERS], NUMBERS),
    "series": (series, ["time (min)", "rain (mm/h)"], RAIN, [[0, 1.5], [1800, 1250.25], [3600, 0]]),
}


def text_of(header, rows, separator=",", quote_all=False, point="."):
    def cell(value):
        text = value if isinstance(value, str) else str(value).replace(".", point)
        return f'"{text}"' if quote_all or separator in text else text

    return "".join(separator.join(map(cell, row)) + "\n" for row in [header, *rows] if row)


def edited(edit):
    return lambda header, rows: edit(text_of(header, rows))


SAME = {
    "clean": text_of,
    "BOM": edited(lambda text: "\ufeff" + text),
    "CRLF": edited(lambda text: text.replace("\n", "\r\n")),
    "CR": edited(lambda text: text.replace("\n", "\r")),
    "no last line end": edited(str.rstrip),
    "blank lines": edited(lambda text: "\n" + text.replace("\n", "\n\n \n")),
    "blank rows": edited(lambda text: ",,\n" * 1500 + text.replace("\n", "\n,,\n")),
    "trailing spaces": edited(lambda text: text.replace("\n", "  \n")),
    "title": edited(lambda text: "Survey of the north site\n\n" + text),
    "title in a row": edited(lambda text: "Survey,,\n,,\n" + text),
    "comments": edited(lambda text: "# made by hand\n" + text + "# the end\n"),
    "quoted": lambda header, rows: text_of(header, rows, quote_all=True),
    "tabs": lambda header, rows: text_of(header, rows, "\t"),
    "semicolons": lambda header, rows: text_of(header, rows, ";"),
    "decimal commas": lambda header, rows: text_of(header, rows, ";", point=","),
    "quoted decimal commas": lambda header, rows: text_of(header, rows, point=","),
    "upper case": lambda header, rows: text_of([name.upper() for name in header], rows),
    "title case": lambda header, rows: text_of([name.title() for name in header], rows),
    "dated title": lambda header, rows: "Site 4, 12 March, 2024\n" * bool(header) + text_of(header, rows),
    "all at once": lambda header, rows: (
        "\ufeffMessung\n\n" + text_of([name.upper() for name in header], rows, ";", True, ",")
    ).replace("\n", " \r\n"),
}


@pytest.mark.parametrize("table", TABLES)
def test_tables_give_the_clean_values(tmp_path, table):
    read, header, rows, expected = TABLES[table]
    (tmp_path / "données d'été").mkdir()
    for variation, write in SAME.items():
        for name in "table.csv", "données d'été/Größe 1.CSV":
            (tmp_path / name).write_bytes(write(header, rows).encode())
            assert read(tmp_path / name) == expected, variation


def with_last_cell(rows, row, cell):
    return [[*each[:-1], cell] if number == row else each for number, each in enumerate(rows)]


@pytest.mark.parametrize("table", TABLES)
def test_what_is_ambiguous_in_a_table_is_refused_with_its_line(tmp_path, table):
    read, header, rows, _ = TABLES[table]
    first = 1 + bool(header)
    cases = [
        (text_of(header, rows).encode("utf-16"), 1, "UTF-16"),
        *((text_of(header, with_last_cell(rows, row, "")), first + row, "is empty") for row in range(3)),
        (text_of(header, with_last_cell(rows, 1, "n/a")), first + 1, "'n/a'"),
        (text_of(header, with_last_cell(rows, 0, '"1\n2"')), first, "cannot span lines"),
        (text_of(header, [*rows, ["Total", *rows[0][1:]]]), first + 3, "'Total'"),
        (text_of(header, rows) + "\ufeff" + text_of(header, rows), first + 3, "another file starts"),
        (text_of(header, rows).replace("\n", "\r", 1), 1, "both CR and LF"),
    ]
    if table != "lists":
        whole = [[cell if isinstance(cell, str) else int(cell) for cell in row] for row in rows]
        cases += [
            (text_of(header, with_last_cell(whole, 1, "1,250"), ";"), first + 1, "say --decimal-comma"),
            (text_of(header, with_last_cell(rows, 2, "1.425"), ";", point=","), first + 2, "thousands"),
        ]
    if header:
        cases.append((text_of(header, rows) * 2, first + 3, "another file starts|not a number|no list"))
    for content, line, cause in cases:
        (tmp_path / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.raises(sw.InputError, match=rf"table\.csv: line {line}: .*({cause})"):
            read(tmp_path / "table.csv")


CASE = """equation = "shallow-water"
until = 2
[grid]
cells = [4, 3]
size = [8, 3]
[sides]
west = "open"
[rain]
rate = "pluie d'été.csv"
[[region]]
h = 0.5
"""
KEY = re.compile(r"\w+(?= =|\])(?<!\d)")
CASES = {
    "clean": CASE,
    "BOM": "\ufeff" + CASE,
    "CRLF": CASE.replace("\n", "\r\n"),
    "blank lines and trailing spaces": "\n" + CASE.replace("\n", " \n\n"),
    "tabs": CASE.replace(" = ", "\t=\t"),
    "quoted": KEY.sub(r'"\g<0>"', CASE),
    "upper case": CASE.upper().replace("PLUIE D'ÉTÉ.CSV", "pluie d'été.csv"),
    "title": "# Storm, 12 March\n" + CASE,
}


@pytest.mark.parametrize("variation", CASES)
def test_case_files_give_the_clean_values(tmp_path, variation):
    (tmp_path / "pluie d'été.csv").write_text("0,1.5\n60,0\n")
    (tmp_path / "Été 1.TOML").write_bytes(CASES[variation].encode())
    case = load_case(str(tmp_path / "Été 1.TOML"), None, None)
    simulation = sw.Simulation(case.equation, **case.arguments, device="cpu")
    assert (case.schedule.until, case.arguments["rain"]) == (2, ([0, 60], [1.5, 0]))
    assert (simulation.cells, simulation.totals()["h"]) == ((4, 3), 12)
    assert simulation.settings()["sides"] == "open wall wall wall"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CASE.encode("utf-16"), "line 1: this is not UTF-8"),
        (CASE.encode("cp1252"), "line 9: this is not UTF-8"),
        (CASE.replace("0.5", "0,5").encode(), "line 11"),
        (CASE.replace("0.5", "").encode(), "line 11"),
        (b"Storm of May\n" + CASE.encode(), "line 1"),
        (b"UNTIL = 3\n" + CASE.encode(), "'until' is given twice"),
    ],
)
def test_what_is_ambiguous_in_a_case_file_is_refused(tmp_path, content, cause):
    (tmp_path / "case.toml").write_bytes(content)
    with pytest.raises(sw.InputError, match=rf"case\.toml: .*{cause}"):
        load_case(str(tmp_path / "case.toml"), None, None)
