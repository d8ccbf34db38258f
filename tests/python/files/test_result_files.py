"""The .npz files that the C++ library writes and reads, against NumPy, zipfile and a C++ program."""

import io
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from hypothesis import given
from hypothesis import strategies as st
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from support import ROOT, rewritten, run_python

RESULTS = {
    "graph": (lambda: sw.build_graph(*skewed_edges(300), order="degree", positions=True), sw.load_graph),
    "strings": (lambda: sw.build_graph(["é", "b"], ["b", "😀"]), sw.load_graph),
    "knn": (lambda: sw.knn_graph(clustered(30, 6), 4), sw.load_knn),
}


def run_example(folder):
    """The digests of knn.npz and graph.npz as C++ loads them. It first writes those that are missing."""
    programs = sorted(ROOT.glob("build/*/examples/files_example"), key=lambda path: path.stat().st_mtime)
    if not programs:
        pytest.skip("the C++ examples are not built")
    return subprocess.run(programs[-1], cwd=folder, capture_output=True, text=True, check=True).stdout.split()


def test_python_reads_what_a_cpp_program_wrote(tmp_path):
    digests = run_example(tmp_path)
    knn, graph = sw.load_knn(tmp_path / "knn.npz"), sw.load_graph(tmp_path / "graph.npz")
    assert [knn.digest, graph.digest] == digests
    squares = np.arange(12) ** 2
    assert_array_equal(knn.distances, np.sort(abs(squares - squares[:, None]))[:, 1:3])
    assert_array_equal(graph.neighbors, np.sort(knn.indices).ravel())
    assert_array_equal(np.load(tmp_path / "graph.npz")["pagerank"], graph.pagerank())


def test_a_cpp_program_reads_what_python_wrote(tmp_path):
    knn, graph = RESULTS["knn"][0](), RESULTS["strings"][0]()
    knn.save(tmp_path / "knn.npz")
    graph.save(tmp_path / "graph.npz")
    assert run_example(tmp_path) == [knn.digest, graph.digest]


@pytest.mark.parametrize("name", RESULTS)
def test_each_member_has_the_bytes_that_numpy_writes(tmp_path, name):
    RESULTS[name][0]().save(tmp_path / "a.npz")
    with zipfile.ZipFile(tmp_path / "a.npz") as archive, np.load(tmp_path / "a.npz") as arrays:
        assert archive.testzip() is None
        for member, array in arrays.items():
            np.save(expected := io.BytesIO(), array)
            assert archive.read(f"{member}.npy") == expected.getvalue()


@pytest.mark.parametrize("name", ["graph", "latin-1", "nan"])
def test_a_released_graph_is_saved_as_its_release_saved_it(tmp_path, name):
    for archive in (ROOT / "tests" / "released").glob("*.tar.xz"):
        shutil.unpack_archive(archive, tmp_path, filter="data")
    sw.load_graph(tmp_path / f"{name}.npz").save(tmp_path / "again.npz")
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / f"{name}.npz").read_bytes()


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


REWRITERS = {
    "plain": lambda path, arrays: np.savez(path, **arrays),
    "compressed": lambda path, arrays: np.savez_compressed(path, **arrays),
    "big-endian": lambda path, arrays: np.savez(
        path, **{key: big_endian(each) for key, each in arrays.items()}
    ),
    "by column": lambda path, arrays: np.savez(path, **{key: each.copy("F") for key, each in arrays.items()}),
    "behind other bytes": lambda path, _: path.write_bytes(b"#!/bin/sh\n" + path.read_bytes()),
}


@pytest.mark.parametrize("how", REWRITERS)
@pytest.mark.parametrize("name", RESULTS)
def test_a_file_that_another_program_wrote_again_loads(tmp_path, name, how):
    (make, load), path = RESULTS[name], tmp_path / "a.npz"
    make().save(path)
    REWRITERS[how](path, dict(np.load(path)))
    assert load(path).digest == make().digest


def test_errors_name_a_compressed_file_and_not_its_copy(tmp_path):
    path, knn = tmp_path / "a.npz", RESULTS["knn"][0]()
    knn.save(path)
    np.savez_compressed(path, **dict(np.load(path)) | {"distances": knn.distances + 1})
    with pytest.raises(sw.InputError) as refusal:
        sw.load_knn(path)
    assert str(refusal.value) == f"{path}: its arrays do not match its digest"


@pytest.mark.parametrize(
    ("labels", "members"),
    [
        ([3, 7], {"offsets": np.int8([0, 1, 1]), "neighbors": np.int64([1]), "labels": np.uint64([3, 7])}),
        (["a", "bc"], {"labels": np.array([b"a", b"bc"])}),
    ],
)
def test_equal_values_of_other_types_load(tmp_path, labels, members):
    graph = sw.build_graph(labels[:1], labels[1:])
    graph.save(tmp_path / "a.npz")
    assert sw.load_graph(rewritten(tmp_path / "a.npz", **members)).digest == graph.digest


def test_a_changed_byte_fails_the_checksum(tmp_path):
    path, graph = tmp_path / "a.npz", RESULTS["graph"][0]()
    graph.save(path, extra=np.full(graph.vertex_count, b"needle"))
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    with pytest.raises(
        sw.InputError, match=r"a\.npz: not a whole result of Shardwork: extra\.npy is damaged"
    ):
        sw.load_graph(path, shards=3)


@given(st.sets(st.binary(max_size=6) | st.text(max_size=3).map(str.encode), min_size=1, max_size=5))
def test_numpy_reads_any_label_as_python_decodes_it(tmp_path, ids):
    ids = sorted({each.rstrip(b"\0") for each in ids})
    sw.build_graph(ids, ids, device="cpu").save(tmp_path / "a.npz")
    expected = [each.decode(errors="surrogateescape") for each in ids]
    with np.load(tmp_path / "a.npz") as arrays:
        assert arrays["labels"].tolist() == expected
    assert sw.load_graph(tmp_path / "a.npz", device="cpu").labels.tolist() == expected


def test_vertex_values_of_any_type_keep_it(device, tmp_path):
    types = "?", "f2", "g", ">i4", "c8", "M8[ns]", "m8[25D]", "S3", "U2"
    values = {f"as {each}": np.arange(6)[::2].astype(each) for each in types}
    sw.build_graph([1, 2], [2, 3], device=device, shards=2).save(tmp_path / "a.npz", **values)
    with np.load(tmp_path / "a.npz") as arrays:
        for name, expected in values.items():
            assert_array_equal(arrays[name], expected, strict=True)


def test_arrays_of_many_pieces_have_the_right_checksums(device, tmp_path):
    count = 5_000_000
    graph = sw.graph_from_csr([0, 1, count], np.ones(count, np.int32), device=device)
    graph.save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert (arrays["data"].sum(dtype=float), arrays["indices"].sum()) == (count, count)


ON_RANKS = """
import numpy as np, pytest, shardwork as sw
from mpi4py.MPI import COMM_WORLD as comm
graph = sw.load_graph("compressed.npz", comm=comm)
graph.save("again.npz", degree_as_text=np.diff(graph.offsets).astype(str).astype(object))
with pytest.raises(sw.InputError, match="different names or types"):
    graph.save("again.npz", mixed=np.zeros(len(graph.labels), ["f4", "i8", "f4"][comm.rank]))
with pytest.raises(sw.InputError, match="cut.npz: not a whole result"):
    sw.load_graph("cut.npz", comm=comm)
"""


@pytest.mark.usefixtures("mpi")
def test_ranks_write_one_file_and_fail_together(monkeypatch, tmp_path):
    pytest.importorskip("mpi4py")
    monkeypatch.chdir(tmp_path)
    graph = RESULTS["graph"][0]()
    graph.save("first.npz", degree_as_text=np.diff(graph.offsets).astype(str).astype(object))
    np.savez_compressed("compressed.npz", **np.load("first.npz"))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "first.npz").read_bytes()[:-30])
    done = run_python("-c", ON_RANKS, ranks=3)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "first.npz").read_bytes()
