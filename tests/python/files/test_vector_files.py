"""Vector files as people save them, and `shardwork knn`."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import figures, refusal, uniform

VECTORS = (uniform((60, 6)) * 100).astype(np.int64)
NAMES = [f"f{column}" for column in range(6)]


def frame(**options):
    return pd.DataFrame(VECTORS, **options)


def with_lengths(dtype):
    return b"".join(np.int32(6).tobytes() + row.astype(dtype).tobytes() for row in VECTORS)


def with_header(dtype):
    return np.uint32(VECTORS.shape).tobytes() + VECTORS.astype(dtype).tobytes()


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["train"], file["test"], file.attrs["distance"] = VECTORS, VECTORS[:9] + 1, "angular"


def write_lists(path, rows):
    pq.write_table(pa.table({"id": range(len(rows)), "embedding": rows}), path, row_group_size=25)


WRITERS = {
    "a.npy": lambda path: np.save(path, np.asfortranarray(VECTORS, np.float16)),
    "a.fvecs": lambda path: path.write_bytes(with_lengths("<f4")),
    "A.BVECS": lambda path: path.write_bytes(with_lengths("u1")),
    "a.fbin": lambda path: path.write_bytes(with_header("<f4")),
    "a.u8bin": lambda path: path.write_bytes(with_header("u1")),
    "a.i8bin": lambda path: path.write_bytes(with_header("i1")),
    "a.hdf5": write_hdf5,
    "lists.parquet": lambda path: write_lists(path, VECTORS.tolist()),
    "columns.parquet": lambda path: frame(columns=NAMES, index=np.arange(60) ** 2).to_parquet(path),
    "plain.txt": lambda path: np.savetxt(path, VECTORS),
    "counted.csv": lambda path: frame().to_csv(path, index=False),
    "indexed.csv": lambda path: frame().to_csv(path),
    "labelled.csv": lambda path: frame(columns=NAMES).assign(Label=1, kind="a b").to_csv(path, index=False),
    "words.tsv": lambda path: frame(index=[f"w{row}" for row in range(60)]).to_csv(
        path, sep="\t", header=False
    ),
    "counted words.csv": lambda path: frame().assign(word="cat").to_csv(path),
    "wavelengths.csv": lambda path: frame(columns=range(400, 406)).to_csv(path, index_label="id"),
    "from r.txt": lambda path: frame(columns=NAMES, index=map(str, range(60))).to_csv(
        path, sep=" ", index_label=False, quoting=2
    ),
    "from r.csv": lambda path: frame(columns=NAMES).to_csv(path, index_label=False),
    "lists.csv": lambda path: pd.DataFrame({"text": "a, b", "v": VECTORS.tolist(), "n": 3}).to_csv(path),
    "arrays.tsv": lambda path: pd.DataFrame({"v": list(VECTORS * 1.0)}).to_csv(path, sep="\t", header=False),
    "empty notes.csv": lambda path: frame(columns=NAMES).assign(note=None).to_csv(path, index_label="id"),
    "units.csv": lambda path: path.write_text(
        frame(columns=NAMES).assign(label="a").to_csv(index_label="id").replace("\n", "\n,m,m,m,m,m,m,\n", 1)
    ),
    "titled.csv": lambda path: np.savetxt(path, VECTORS, "%.1f", ",", header="A,b,c,d,e", comments=""),
    "excel.csv": lambda path: path.write_text(
        "Embeddings, March\n\n" + (frame(columns=NAMES) * 1.0).to_csv(sep=";", decimal=",", index=False),
        encoding="utf-8-sig",
        newline="\r\n",
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(sw.read_vectors(tmp_path / name).vectors, VECTORS)


@pytest.mark.usefixtures("mpi")
def test_all_formats_end_to_end_on_ranks(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    result = figures(
        "knn", *(tmp_path / name for name in WRITERS), "-k", 20, "-o", tmp_path / "knn.npz", ranks=3
    )
    expected = sw.knn_graph(np.tile(VECTORS, (len(WRITERS), 1)), 20)
    assert result["digest"] == expected.digest
    assert_array_equal(np.load(tmp_path / "knn.npz")["indices"], expected.indices)


def test_columns_are_chosen_or_named_as_ignored(tmp_path):
    path = tmp_path / "labelled.csv"
    WRITERS[path.name](path)
    assert sw.read_vectors(path).ignored_columns == ["Label", "kind"]
    assert_array_equal(sw.read_vectors(path, columns=["2-4", "F0"]).vectors, VECTORS[:, [1, 2, 3, 0]])
    with pytest.raises(sw.InputError, match="'2-9' does not pick from its 8 columns"):
        sw.read_vectors(path, columns=["2-9"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.fvecs", with_lengths("<f4")[:-3], "cut short"),
        ("a.fvecs", with_lengths("<f4") + bytes(28), "row 60 claims 0 values"),
        ("a.bvecs", b"", "empty"),
        ("a.u8bin", b"\xff" * 20, "claims 4294967295 x 4294967295"),
        ("a.fbin", with_header("u1"), "claims 60 x 6 float32, but 360 bytes"),
        ("a.hdf5", b"text", "cannot read"),
        ("a.parquet", b"text", "not a Parquet table"),
        ("a.csv", b"1,2,3\n4,,6\n7,8,9\n", "line 2"),
        ("a.csv", b"1,2,3\n4,5,6\n7,8,9,10\n", "line 3"),
        ("a.csv", b"1,2,3\n4,5,nan\n7,8,9\n", "row 1, column 2 is NaN"),
        ("a.csv", b"a,b,c\n1,,3\n4,,6\n7,8,9\n", "line 2: column 2 is empty"),
        ("a.csv", b"a,b,c\n1,2,\n4,5,\n7,8,9\n", "line 2: column 3 is empty"),
        ("a.csv", b"", "no rows"),
        ("a.csv", b'v\n"[1, 2]"\n"[1, 2, 3]"\n', "line 3: .*has 3 numbers, and the first 2"),
        ("a.csv", b"v\n[1. 2. ... 8. 9.]\n", r"line 2: .*holds '\.\.\.'"),
        ("a.csv", b"id,v\n1,[1, 2]\n", "line 2: a list must be quoted"),
        ("a.csv", b'id,v\n1,"[1. 2.\n 3.]"\n', "line 2: .*cannot span lines"),
        ("a.csv", b"u,v\n[1 2],[3 4]\n", "choose one column of lists"),
        ("a.txt", b"# 1 2\ncat 3 4\nowl 5 6\n", "line 1: is '#' in a comment"),
        ("a.txt", b"cat 1 2\n#dog 3 4\nowl 5 6\n", "'#dog' in a comment"),
        ("a.npz", b"", "not from .npz"),
    ],
)
def test_bad_files(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(sw.Error, match=f"{name}: .*{cause}"):
        sw.knn_graph(sw.read_vectors(tmp_path / name), 1)


def test_ragged_lists_and_files_that_differ(tmp_path):
    write_lists(tmp_path / "a.parquet", [[1.0, 2.0], [3.0, 4.0], None])
    with pytest.raises(sw.InputError, match="row 2 of 'embedding' holds 0 values"):
        sw.read_vectors(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", VECTORS)
    np.save(tmp_path / "b.npy", VECTORS[:, :2])
    with pytest.raises(sw.InputError, match=r"b\.npy: its vectors are 2 long"):
        sw.read_vectors([tmp_path / "a.npy", tmp_path / "b.npy"])


def test_columns_in_another_order_are_refused():
    with pytest.raises(sw.InputError, match="another order"):
        sw.knn_graph(frame(columns=NAMES), 1, queries=frame(columns=NAMES[::-1]))


def test_the_command(tmp_path):
    path, saved, picture = tmp_path / "a.hdf5", tmp_path / "knn.npz", tmp_path / "knn.png"
    write_hdf5(path)
    result = figures("knn", path, "-k", 4, "--include-self", "-o", saved, "--plot", picture, "--shards", 2)
    expected = sw.knn_graph(VECTORS, 4, metric="cosine", include_self=True)
    assert (result["rows"], result["k"], result["digest"]) == (60, 4, expected.digest)
    assert_array_equal(np.load(saved)["distances"], expected.distances, strict=True)
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert figures("info", saved).items() >= {"job": "knn", "version": 1, "digest": expected.digest}.items()
    assert figures("knn", path, "-k", 4, "--start", saved)["method"] == "descent"
    assert figures("knn", path, "--queries", path, "--metric", "euclidean")["rows"] == 9
    assert "k is 60, but 60 vectors allow at most 59" in refusal("knn", path, "-k", 60)
    assert "no dataset 'x'" in refusal("knn", path, "--dataset", "x")
