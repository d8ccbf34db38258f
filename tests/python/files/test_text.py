"""Delimited text as people save it."""

import itertools

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from shardwork import _core

POINTS = [[694386.212, 5155487.512, 381.036], [-1.5, 2, 30]]
ROWS = "694386.212,5155487.512,381.036\n-1.5,2,3e1\n"
SPACED = ROWS.replace(",", " ")


def read(folder, text, **options):
    (folder / "scan é.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sw.read_points(folder / "scan é.csv", **options).points.tolist()


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS.rstrip(),
        *(ROWS.replace(",", separator) for separator in (" ", "   ", "\t", ";", "|", ", ", " ; ")),
        *(
            ROWS.replace("\n", ending)
            for ending in ("\r\n", "\r", " \n", ",\n", "\n\n", "\n,,\n", ",7,ground\n")
        ),
        *(
            header + ROWS
            for header in ("x,y,z\n", "\ufeffX,Y,Z\n", "\ufeff", '"x","y","z"\n', "//X,Y,Z\n", "a,b,c\n")
        ),
        "X (m),Y (m),Z (m)\n" + ROWS,
        "x,y,z\nm,m,m\n" + ROWS,
        "Survey of 12 March 2024,,\n\nEasting,Northing,Elevation\n" + ROWS,
        "My first scan\n# x y z\n" + SPACED + "# the end\n",
        "Scan 7\n" + SPACED,
        "X [m] Y [m] Z [m]\n" + SPACED,
        "id,x,y,z,note\n1,694386.212,5155487.512,381.036,\n2,-1.5,2,30,\n",
        "# id x y z\n1,694386.212,5155487.512,381.036\n2,-1.5,2,30\n",
        "x,y,z\n-,-,-\n" + ROWS,
        "2\n" + SPACED,
        "Exported 2024-03-12 10:15\nx y z\n" + SPACED,
        "0,1,2\n694386.212,5155487.512,381.036\n-1.5,2.0,30.0\n",
        ",0,1,2\n0,694386.212,5155487.512,381.036\n1,-1.5,2,30\n",
        pytest.param("# note\n" * 5000 + "# z y x\n381.036 5155487.512 694386.212\n30 2 -1.5", id="comments"),
        "x;y;z\n" + ROWS.replace(",", ";").replace(".", ","),
        SPACED.replace(".", ","),
        '"694386,212","5155487,512","381,036"\n"-1,5",2,30\n',
        ',name,Z,y,x\n0,"a, ""b""",381.036,5155487.512,694386.212\n1,,+30,"2",-1.5\n',
        "P1,694386.212,5155487.512,381.036\nP2,-1.5,2,30\n",
        "h\xf6he,x,y,z\n".encode("latin-1") + b"0,694386.212,5155487.512,381.036\n0,-1.5,2,30\n",
    ],
)
def test_every_spelling_gives_the_same_points(tmp_path, text):
    assert read(tmp_path, text) == POINTS


@pytest.mark.parametrize("text", ["", "\n\n", "x,y,z\n", "# nothing\n"])
def test_no_rows(tmp_path, text):
    assert read(tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n1,2,3\n\n4,,6\n", "line 4: column 2 is empty"),
        ("1,oops,3\n" + ROWS, "line 1: column 2 holds 'oops'"),
        ("1,oops,oops\n" + ROWS, "line 1: column 2 holds 'oops'"),
        ("x,y,z\nNA,NA,NA\n" + ROWS, "line 2: column 1 holds 'NA'"),
        ("x,y,z\n,,3\n" + ROWS, "line 2: column 1 is empty"),
        ("1 2\n" + SPACED, "line 1: there are 2 fields"),
        ("1 2 3 100\n4 6 100\n1 1 1 100\n", "line 2: there are 3 fields"),
        ("1 2 3\n1 1 1\n4 5 67 8 9\n", "line 3: there are 5 fields"),
        ("1,2,NA,90\n4,5,NA,91\n", "line 1: column 3 holds 'NA'"),
        ('"x" "y" "z"\n"1" 10.5 11.5 12.5\n', "3 names head rows of 4 fields"),
        ("Point ID X Y Z\n1 10 11 12\n", "5 names head rows of 4 fields"),
        ("x,y,z\n1.5m,2.5m,3.5\n" + ROWS, "line 2: column 1 holds '1.5m'"),
        ("x,y,z\n\u22121.5,\u22122.5,3.5\n" + ROWS, "line 2: column 1"),
        ("x,y,z\n1.5\n" + ROWS, "line 2: column 2 is missing"),
        ("1;2;3\n#WERT!;2;3\n", "line 2: column 1"),
        ("1;2;3\n#####;2;3\n", "line 2: column 1"),
        ("colour,x,y,z\n#ff0000,1,2,3\n", "are comments"),
        (ROWS + "#N/A,1,2\n", "line 3: column 1 holds '#N/A'"),
        (ROWS + "Total,1,2\n", "line 3: column 1 holds 'Total'"),
        ("x,y,z\n" + ROWS + "1,234.5,2,3\n", "line 4: there are 4 fields"),
        ("1,234;2,500;3,000\n", "line 1: '1,234' may hold a decimal comma"),
        ("1,5;2,5;3,5\n1.234;1;1\n", "line 2: .* mixes decimal commas and points"),
        ('1,2,3,"a\nb"\n', "line 1: a quote is not closed"),
        (ROWS + "1,2,1e999\n", "line 3: column 3"),
        ("1,2\n3,4\n", "3 columns of numbers"),
        ("id,a,b,c\n1,2,3,4\n", "does not name x, y and z"),
        ("x,y,z,x\n1,2,3,4\n", "several columns are named 'x'"),
        ("some words\nand more words\n", "no rows of numbers"),
        (ROWS.encode("utf-16"), "UTF-16"),
        ("0,1,2\n7,8,9\n", "line 1: is '0 1 2' pandas' header or a row"),
        ("0,1,2\n0.5,1.5,2.5\n" * 2, "line 3: another file starts"),
        ("950;1;2\n1.420;3;4\n", "line 2: '1.420' seems to group thousands"),
        ("colour,x,y,z\n#ff0000,1,2,3\nred,4,5,6\n", "line 2: is '#ff0000' in a comment"),
        ("1 2\n3 4\nx y z\n" + SPACED, "line 1: there are 2 fields"),
        ("x,y,z\na,1,b\na,b,1\n", "no rows of numbers"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(sw.InputError, match=rf"scan é\.csv: .*{cause}"):
        read(tmp_path, text)


def test_options_settle_what_is_ambiguous(tmp_path):
    assert read(tmp_path, "1,234;2,500;3,000\n", decimal_comma=True) == [[1.234, 2.5, 3]]
    assert read(tmp_path, "id,a,b,c\n1,2,3,4\n", columns=["C", "a", "b"]) == [[4, 2, 3]]
    assert read(tmp_path, "1,2,3,4\n", columns=[2, 3, 4]) == [[2, 3, 4]]


@pytest.mark.parametrize("text", ["0 1 2\n3 4 5\n", "0,1,2\n3,4,5\n", "x,y,z\n0,1,2\n3.0,4.0,5.0\n"])
def test_a_point_may_be_0_1_2(tmp_path, text):
    assert read(tmp_path, text) == [[0, 1, 2], [3, 4, 5]]


def test_rows_with_gaps_are_skipped_and_counted_on_request(tmp_path):
    (tmp_path / "scan.csv").write_text("x,y,z\n,2,3\n1,2,3\n4,NA,6\n7,8,\n#N/A,1,1\n5,5,5\n")
    cloud = sw.read_points(tmp_path / "scan.csv", skip_invalid=True)
    grid = sw.voxelize(cloud, skip_invalid=True, device="cpu")
    assert (grid.coords.tolist(), grid.skipped_count) == ([[1, 2, 3], [5, 5, 5]], 4)
    with pytest.raises(sw.InputError, match="line 3: column 2 holds 'oops'"):
        read(tmp_path, ROWS + "1,oops,3\n", skip_invalid=True)


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 3), min_size=1, max_size=8),
    separator=st.sampled_from(",; \t"),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "\n# note\n"]),
    cuts=st.lists(st.integers(0, 300)),
)
def test_byte_ranges_give_each_row_once_and_exactly(tmp_path, rows, separator, ending, cuts):
    path = tmp_path / "table.txt"
    path.write_bytes(ending.join(separator.join(map(str, row)) for row in ["xyz", *rows]).encode())
    layout = _core.inspect_text(path, False)
    ranges = itertools.pairwise([0, *sorted(cuts), 10**6])
    assert_array_equal(
        np.vstack([_core.read_text_numbers(path, layout, [0, 1, 2], *each).numpy(False) for each in ranges]),
        rows,
    )


def test_a_file_that_many_threads_read(tmp_path):
    table = np.arange(300_000).reshape(-1, 3) / 7
    np.savetxt(tmp_path / "large.xyz", table)
    assert_array_equal(sw.read_points(tmp_path / "large.xyz").points, table)
