"""Formats that are told by a signature, a name or an option, and never taken for a plain table."""

import gzip
from contextlib import ExitStack

import h5py
import numpy as np
import pytest
import shardwork as sw
from graph_oracle import rows_of
from known_formats import (
    ARCS,
    COLOURS,
    EDGE_FILES,
    POINT_FILES,
    POINTS,
    VECTOR_FILES,
    VECTORS,
    lines,
    safetensors,
)
from numpy.testing import assert_array_equal
from shardwork import _core
from shardwork.formats.edges import EDGE_FORMATS
from shardwork.formats.edges.part import EdgeChoices
from shardwork.formats.point_file import PointChoices
from shardwork.formats.points import POINT_FORMATS
from shardwork.formats.vectors import VECTOR_FORMATS
from shardwork.formats.vectors.part import VectorChoices
from support import run_python, shares, summary

FILES = POINT_FILES | EDGE_FILES | VECTOR_FILES
BANNER = b"%%MatrixMarket matrix coordinate pattern general\n"


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def arcs_of(table):
    graph = sw.build_graph(table, device="cpu")
    weights = [] if graph.weights is None else [graph.weights]
    columns = graph.labels[rows_of(graph)], graph.labels[graph.neighbors], *weights
    return graph.vertex_count, list(zip(*(column.tolist() for column in columns), strict=True))


def check(name, path, **options):
    if name in POINT_FILES:
        read = sw.read_points(path, optional_attributes=["red", "green", "blue"], **options)
        assert_array_equal(read.points, POINTS)
        assert name.endswith(".bin") or np.array_equal(list(read.attributes.values()), COLOURS.T)
    elif name in EDGE_FILES:
        read = sw.read_edges(path, **options)
        assert arcs_of(read) == (7, ARCS)
    else:
        read = sw.read_vectors(path, **options)
        assert_array_equal(read.vectors, VECTORS)
    assert read.provenance["format"] == FILES[name][0]


@pytest.mark.parametrize("name", FILES)
def test_by_name_by_signature_and_by_option(tmp_path, name):
    format_name, content, is_signed = FILES[name]
    check(name, written(tmp_path, name, content))
    check(name, written(tmp_path, f"{name}.gz", gzip.compress(content)))
    check(name, written(tmp_path, "other.csv", content), format=format_name.upper())
    if is_signed:
        check(name, tmp_path / "other.csv")
        check(name, written(tmp_path, "other.npy", content))
    if content.isascii() and b"\0" not in content:
        check(name, written(tmp_path, name, b"\xef\xbb\xbf" + content.replace(b"\n", b" \r\n")))


def rows_by_share(name, path, share):
    table = POINT_FORMATS if name in POINT_FILES else EDGE_FORMATS if name in EDGE_FILES else VECTOR_FORMATS
    read = table.open(path, None, False, ExitStack()).format.read
    if name in POINT_FILES:
        return read(path, PointChoices()).read(share, []).positions
    if name in VECTOR_FILES:
        return read(path, share, VectorChoices()).rows
    part = read(path, share, EdgeChoices())
    return np.column_stack([part.sources, part.targets, part.weights])


@pytest.mark.parametrize("name", FILES)
def test_shares_give_each_row_once(tmp_path, name):
    path = written(tmp_path, name, FILES[name][1])
    (whole,) = (rows_by_share(name, path, share) for share in shares(1))
    for ranks in 2, 5, 97:
        assert_array_equal(np.vstack([rows_by_share(name, path, share) for share in shares(ranks)]), whole)


RANKS_PROGRAM = """
import sys, pytest, shardwork as sw
from pathlib import Path
from mpi4py.MPI import COMM_WORLD as comm
from shardwork.cli import app
from shardwork._ranks import ranks_of

def in_folder(name):
    return sorted(Path(sys.argv[1], name).iterdir())

for name, read, job in (
    ("points", sw.read_points, sw.voxelize),
    ("edges", sw.read_edges, sw.build_graph),
    ("vectors", sw.read_vectors, sw.knn_graph),
):
    for files in in_folder(name), *([path] for path in in_folder(name)):
        alone, split = read(files), read(files, comm=comm)
        options = {"k": 3} if name == "vectors" else {}
        assert split.provenance == alone.provenance
        assert job(split, comm=comm, **options).digest == job(alone, **options).digest
with pytest.raises(sw.InputError, match="promises 10 neighbours, but there are 9"):
    sw.read_edges(Path(sys.argv[1], "short.graph"), comm=comm)
command = "voxels", sys.argv[1] + "/classes.csv", "--voxel-size", "9", "--attributes", "class,red"
app([*command, "-o", sys.argv[1] + "/ranks.ply"], standalone_mode=False, obj=ranks_of(comm))
"""


@pytest.mark.usefixtures("mpi")
def test_ranks_read_what_one_process_reads(tmp_path):
    pytest.importorskip("mpi4py")
    for folder, files in ("points", POINT_FILES), ("edges", EDGE_FILES), ("vectors", VECTOR_FILES):
        (tmp_path / folder).mkdir()
        for name, (_, content, _) in files.items():
            written(tmp_path / folder, name, content)
        written(tmp_path / folder, f"{name}.gz", gzip.compress(content))
    written(tmp_path, "short.graph", FILES["a.graph"][1].replace(b"\n5 9\n", b"\n\n"))
    rows = [[row % 40, 0, 0, row % 7, 300 if row == 99 else 9] for row in range(100)]
    classes = written(tmp_path, "classes.csv", lines([["x y z class red"], *rows]))
    done = run_python("-m", "mpi4py", "-c", RANKS_PROGRAM, tmp_path, ranks=3)
    assert done.returncode == 0, done.stderr
    summary("voxels", classes, "--voxel-size", 9, "--attributes", "class,red", "-o", tmp_path / "alone.ply")
    assert (tmp_path / "ranks.ply").read_bytes() == (tmp_path / "alone.ply").read_bytes()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("ascii.pcd", b"POINTS 13", b"POINTS 14", "promises 14 points, but there are 13"),
        ("binary.pcd", b"POINTS 13", b"POINTS 99", "promises 99 points, but there are 14"),
        ("binary.pcd", b"SIZE 8", b"SIZE 3", "'z' is repeated, or has an unknown TYPE or SIZE"),
        ("packed.PCD", b"POINTS 13", b"POINTS 12", "not that of 12 points"),
        ("mesh.obj", b"\nvn 0 0 1", b"\nv 0 1", "line 4: there are 2 numbers, and a vertex needs x, y, z"),
        ("mesh.obj", b"\nvn 0 0 1", b"\nv 0 1,5 2", "line 4: '1,5' is not a number"),
        ("two scans.pts", b"\n7\n", b"\n8\n", "promise 13 points, but there are 12"),
        ("two scans.pts", b"\n7\n", b"\n7 8\n", "line 7: there are 2 numbers.*say --format text"),
        ("a.graph", b"\n5 9\n", b"\n0 9\n", "line 9: vertex 0 is not in 1 to 7"),
        ("a.graph", b"\n5 9\n", b"\n5\n", "line 9: there are 1 numbers"),
        ("a.graph", b"7 5 1", b"5 5 1", "line 9: the header promises 5 vertices"),
        ("roads.gr", b"a 5 6 9", b"a 5 8 9", "line 20: vertex 8 is not in 1 to 7"),
        ("roads.gr", b"a 5 6 9", b"e 5 6", "promises 10 edges, but there are 9"),
        ("roads.gr", b"p sp", b"p min", "line 3: expected DIMACS's p"),
        ("words.vec", b"12 4", b"13 4", "promises 13 vectors, but there are 12"),
        ("words.vec", b"\n% ", b"\n% 1 ", "line 4: there are 5 numbers, and the header promises 4"),
        ("words.bin", b"12 4", b"11 4", "more follows"),
        ("words.bin", b"12 4", b"13 4", "too short"),
        ("a.safetensors", b"F16", b"F8_", "the type of 'weight'"),
        ("a.safetensors", b"99]", b"98]", "not a whole safetensors file"),
    ],
)
def test_damage_is_named(tmp_path, name, old, new, cause):
    read = sw.read_points if name in POINT_FILES else sw.read_edges if name in EDGE_FILES else sw.read_vectors
    with pytest.raises(sw.InputError, match=f"{name}: .*{cause}"):
        read(written(tmp_path, name, FILES[name][1].replace(old, new, 1)))


@pytest.mark.parametrize(
    ("read", "content", "other"),
    [
        (sw.read_points, b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n", "OFF"),
        (sw.read_points, b"ncols 3\nnrows 1\ncellsize 1\n1 2 3\n", "an ESRI ASCII raster"),
        (sw.read_points, BANNER + b"3 3 1\n1 2\n", "Matrix Market"),
        (sw.read_points, b"version https://git-lfs.github.com/spec/v1\nsize 5\n", "a Git LFS pointer"),
        (sw.read_edges, b"*Vertices 2\n1 a\n2 b\n*Edges\n1 2\n", "Pajek"),
        (sw.read_edges, b"digraph G {\n a -> b\n}\n", "DOT"),
        (sw.read_edges, FILES["mesh.obj"][1], "OBJ"),
        (sw.read_vectors, b"1 1:0.5 3:2 9:1\n-1 2:1 3:1 4:1\n", "LIBSVM"),
        (sw.read_vectors, FILES["ascii.pcd"][1], "PCD"),
        *(
            (read, POINTS.tobytes(), r"this binary file.*--format: .*npy")
            for read in (sw.read_points, sw.read_edges, sw.read_vectors)
        ),
    ],
)
def test_another_format_gets_the_list(tmp_path, read, content, other):
    with pytest.raises(
        sw.InputError, match=rf"a\.dat: \w+ are read from .* and delimited text, not from {other}"
    ):
        read(written(tmp_path, "a.dat", content))


@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
def test_not_every_bin_file_is_kitti(tmp_path, dtype):
    with pytest.raises(sw.InputError, match="not from this binary file"):
        sw.read_points(written(tmp_path, "a.bin", POINTS.astype(dtype).tobytes()))


def test_plain_tables_under_the_names_of_formats(tmp_path):
    assert_array_equal(sw.read_points(written(tmp_path, "a.pts", lines(POINTS))).points, POINTS)
    assert_array_equal(sw.read_vectors(written(tmp_path, "a.vec", lines(VECTORS))).vectors, VECTORS)
    assert arcs_of(sw.read_edges(written(tmp_path, "a.graph", b"1 2\n2 3\n3 1\n"))) == (
        3,
        [(1, 2), (2, 3), (3, 1)],
    )
    assert arcs_of(sw.read_edges(written(tmp_path, "b.graph", b"9 2\n2 3\n"), format="text")) == (
        3,
        [(2, 3), (9, 2)],
    )
    with pytest.raises(sw.InputError, match=r"one of mtx, metis, .*not 'gml'"):
        sw.read_edges(tmp_path / "a.graph", format="gml")


def test_an_error_says_what_the_file_was_taken_for(tmp_path):
    with pytest.raises(sw.InputError, match="read as a plain table; for GloVe say --format glove"):
        sw.read_vectors(written(tmp_path, "words.txt", FILES["glove.6B.4d.txt"][1]))
    with pytest.raises(sw.InputError, match="the lines of OBJ files must end in LF or CRLF"):
        sw.read_points(written(tmp_path, "a.obj", FILES["mesh.obj"][1].replace(b"\n", b"\r")))


def test_lzf_from_another_compressor(tmp_path):
    plain = np.tile(VECTORS.view(np.uint8).reshape(-1), 30)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("a", data=plain, chunks=plain.shape, compression="lzf")
        packed = np.frombuffer(stored.id.read_direct_chunk((0,))[1], np.uint8)
    unpacked = np.empty_like(plain)
    assert len(packed) < len(plain) / 9 and _core.unpack_lzf(packed, unpacked)
    assert_array_equal(unpacked, plain)
    assert not _core.unpack_lzf(packed, unpacked[1:]) and not _core.unpack_lzf(packed[:-1], unpacked)


def test_columns_of_formats_that_are_tables(tmp_path):
    paths = {name: written(tmp_path, name, content) for name, (_, content, _) in FILES.items()}
    assert_array_equal(sw.read_points(paths["points3D.txt"], columns=[4, 3, "X"]).points, POINTS[:, ::-1])
    assert_array_equal(
        sw.read_points(paths["two scans.pts"], attributes=["5"]).attributes["5"], COLOURS[:, 0]
    )
    assert_array_equal(sw.read_vectors(paths["words.vec"], columns=["3-5"]).vectors, VECTORS[:, 1:])
    with pytest.raises(sw.InputError, match="columns cannot be chosen in PCD files"):
        sw.read_points(paths["ascii.pcd"], columns=[1, 2, 3])


def test_undirected_formats_without_weights(tmp_path):
    both_ways = 4, [(1, 2), (2, 1), (2, 3), (3, 2)]
    assert arcs_of(sw.read_edges(written(tmp_path, "a.col", b"p edge 4 2\ne 1 2\ne 3 2\n"))) == both_ways
    assert arcs_of(sw.read_edges(written(tmp_path, "a.graph", b"4 2\n2\n1 3\n2"))) == both_ways


def test_the_two_sides_of_a_matrix(tmp_path):
    oblong, square = (
        written(tmp_path, f"{rows}.mtx", BANNER + b"%d 3 2\n1 1\n2 3\n" % rows) for rows in (2, 3)
    )
    assert arcs_of(sw.read_edges(oblong, bipartite=True)) == (5, [(1, 3), (2, 5)])
    assert arcs_of(sw.read_edges(oblong)) == (3, [(1, 1), (2, 3)])
    assert arcs_of(sw.read_edges(square, bipartite=True)) == (6, [(1, 4), (2, 6)])
    assert summary("graph", oblong)["matrix"].startswith("2 x 3 is not square")
    assert (
        summary("graph", oblong, "--bipartite")["bipartite"]
        == "the rows are the vertices 1 to 2, and the columns 3 to 5"
    )
    with pytest.raises(sw.InputError, match=r"3\.mtx and .*2\.mtx are bipartite, with different counts"):
        sw.read_edges([oblong, square], bipartite=True)


def test_one_of_several_matrices_must_be_named(tmp_path):
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        file["X"], file["obsm/X_pca"], file["obs/_index"] = np.ones((12, 9)), VECTORS, range(12)
        file["layers/counts/indptr"] = range(13)
    tensors = written(
        tmp_path, "a.safetensors", safetensors(X=("F64", POINTS), **{"obsm/X_pca": ("F64", VECTORS)})
    )
    for path in tmp_path / "cells.h5ad", tensors:
        assert_array_equal(sw.read_vectors(path, dataset="obsm/X_pca").vectors, VECTORS)
        with pytest.raises(sw.InputError, match=r"choose with --dataset among: X, obsm/X_pca$"):
            sw.read_vectors(path)
    with pytest.raises(sw.InputError, match="'layers/counts' is a sparse matrix"):
        sw.read_vectors(tmp_path / "cells.h5ad", dataset="layers/counts")
    options = "--dataset", "obsm/X_pca", "--queries", tensors, "--query-dataset", "obsm/X_pca"
    assert summary("knn", tmp_path / "cells.h5ad", "-k", 2, *options)["columns_read"] == "obsm/X_pca"
