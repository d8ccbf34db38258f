"""Edge files in, and graph files out."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import shardwork as sw
from graph_oracle import rows_of, skewed_edges
from numpy.testing import assert_array_equal
from support import figures, refusal

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def edges_of(table):
    graph = sw.build_graph(table, positions=True, device="cpu")
    columns = [graph.labels[rows_of(graph)], graph.labels[graph.neighbors]] + [graph.weights] * (
        graph.weights is not None
    )
    return list(zip(*(column[np.argsort(graph.positions)].tolist() for column in columns), strict=True))


def read(folder, text, name="edges.txt", **options):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return sw.read_edges(folder / name, **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("karate.mtx", (34, 156, 0, 17, 34, 1, 156)),
        ("west0067.mtx", (67, 294, 2, 6, 10, 1, 576)),
        ("wiki-Vote.txt", (7115, 103_689, 0, 893, 2565, 24, 201_524)),
        ("flights-airport.csv", (305, 5366, 0, 173, "ATL", 1, 5668)),
        ("ldbc/example-directed.e", (10, 17, 0, 4, 3, 1, 30)),
        ("ldbc/example-undirected.e", (9, 24, 0, 5, 6, 1, 24)),
    ],
)
def test_real_graphs(data, device, name, expected):
    table = sw.read_edges(data / "graphs" / name)
    graph = sw.build_graph(table, order="degree", symmetrize="undirected" in name, device=device)
    both_ways = sw.build_graph(table, symmetrize=True, device=device, shards=2)
    counts = graph.vertex_count, graph.edge_count, graph.loop_count, graph.max_degree
    assert (*counts, graph.labels[0], graph.weak_components()[0], both_ways.edge_count) == expected


@pytest.mark.parametrize("name", ["edges.txt", "EDGES.CSV", "edges.tsv.gz"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# note\r\n1\t2\t3\r\n", [(1, 2, 3)]),
        ("a#x b\na#y b\n", [("a#x", "b"), ("a#y", "b")]),
        ("9007199254740993 -9223372036854775808\n", [(9007199254740993, -(2**63))]),
        ("9223372036854775808 1\n", [("9223372036854775808", "1")]),
        ("007 7\n", [("007", "7")]),
        ("a 1\n1 2\n2 3\n", [("a", "1"), ("1", "2"), ("2", "3")]),
        ("1 2\n2 3\n3 x", [("1", "2"), ("2", "3"), ("3", "x")]),
        ("", []),
        ("source,target\n", []),
        ("\ufeffSource;Target;Weight\n\n1;2;0,5\n;;\n", [(1, 2, 0.5)]),
        ("Routes of 2024,,\nuser,item,rating\n1,2,5\n3,4,4\n", [(1, 2, 5), (3, 4, 4)]),
        ("# Nodes: 3\n# ToNodeId\tFromNodeId\n1\t2\n", [(2, 1)]),
        ("day,dst,note,src,cost\n5,1,hi,2,0.5\n", [(2, 1, 0.5)]),
        (",source,target\n0,7,8\n", [(7, 8)]),
        ('from,to\nNew York,"Washington, ""DC"""\n', [("New York", 'Washington, "DC"')]),
        ("Route 66,Route 1\nRoute 1,Route 2\n", [("Route 66", "Route 1"), ("Route 1", "Route 2")]),
        ("u,v,w\nann,bob,1\n", [("ann", "bob", 1)]),
        ("1 2 0.5 1700000000\n", [(1, 2, 0.5)]),
        ("1 2 friend\n", [(1, 2)]),
        ("1 2 0,5\n", [(1, 2, 0.5)]),
        ("1 2 {}\n", [(1, 2)]),
        ("src,dst\n1.0,20.0\n", [(1, 20)]),
        ("node1 node2\nnode2 end\n", [("node1", "node2"), ("node2", "end")]),
        (
            "Apollo 11\tApollo 12\nApollo 12\tApollo 13\n",
            [("Apollo 11", "Apollo 12"), ("Apollo 12", "Apollo 13")],
        ),
        ('source,target\n"#ai",#ml\n', [("#ai", "#ml")]),
        ("Source,Target,Id\n1,2,3\n", [(1, 2)]),
        ("source,target,count,weight\n1,2,3,4\n", [(1, 2, 4)]),
        ("# edges from source to target\n1 2 3 4 5\n", [(1, 2, 3)]),
        ("Edge list\nsource target\nann bob\n", [("ann", "bob")]),
        ("Rome [1]\tOslo [2]\nOslo [2]\tRome [1]\n", [("Rome [1]", "Oslo [2]"), ("Oslo [2]", "Rome [1]")]),
        ("Routes, March\nfrom,to\nann,bob\n", [("ann", "bob")]),
        (",0,1\n0,5,6\n1,6,7\n", [(5, 6), (6, 7)]),
        ("1 2\n#3 4\n2 3\n", [(1, 2), (2, 3)]),
        ("source,target\nann,bob\n# bob,cy\n", [("ann", "bob")]),
        ('1 2\n2 3\n"end" "NA"\n', [("1", "2"), ("2", "3"), ("end", "NA")]),
    ],
)
def test_text(tmp_path, name, text, expected):
    assert edges_of(read(tmp_path, text, name)) == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "1 2\n3 4\n5\n", "line 3: column 2 is missing"),
        ("a.txt.gz", "1,2\n3,4\n,6\n", "line 3: column 1 is empty"),
        ("a.txt", "1 2 3\n1 2 3\n1 2 heavy\n", "line 3: column 3 holds 'heavy'"),
        ("a.txt", "a b\nb c\nNew York c\n", "line 3: there are 3 fields"),
        ("a.txt", "1\n2\n", "two columns"),
        ("a.csv", "person,friend\nann,bob\n", "a header or an edge"),
        ("a.csv", "a,b,c,d\n1,2,3,4\n", "--columns"),
        ("a.mtx", f"{BANNER}3 3 3\n1 2 1\n2 3 1\n", "promises 3 entries, but there are 2"),
        ("a.mtx", f"{BANNER}3 3 1\n1 2 1\n2 3 1\n", "promises 1 entries, but there are 2"),
        ("a.mtx", f"{BANNER}3 3 2\n1 2 1\n\n0 3 1\n", "line 5: index 0 is not in 1 to 3"),
        ("a.mtx", f"{BANNER}3 3 1\n1 x 1\n", "line 3: index x"),
        ("a.mtx", f"{BANNER}3 3\n", "line 2: expected rows, columns and entries"),
        ("a.mtx", BANNER.replace("coordinate", "array"), "line 1: expected a banner"),
        ("a.txt", "a b\nb c\nfrom to\nc d\n", "a header or an edge"),
        ("a.txt", '"from" "to"\n"1" 10 20\n"2" 20 30\n', "2 names head rows of 3 fields"),
        ("a.csv", "weight,u,v\n1,2,3\n", "--columns"),
        ("a.csv", "source,target\n#ai,#ml\nbob,#ai\n", "Quote ids"),
        ("a.txt", "0 1 {'weight': 4}\n", "write_weighted_edgelist"),
        ("a.txt", "% bip unweighted\n1 1\n", "bipartite"),
        ("a.txt", "1.0e+00 2.0e+00\n", "through a float"),
        ("a.sif", "A pp B\n", "not from .sif"),
        ("a.parquet", "1 2\n", "not a Parquet table"),
        ("a.csv", "1,\n2,3\n3,4\n", "line 1: column 2 is empty"),
        ("a.tsv", "about 1\t2\n2\t3\n3\t1\n", "line 1: there are 3 fields"),
        ("a.csv", "source,target,weight\n1,2,\n2,3,\n3,1,5\n", "line 2: column 3 is empty"),
        ("a.csv", "0,1,2\n5,6,0.5\n", "line 1: .*a header or an edge"),
        ("a.csv", '"Ann\nLee",Bob\nBob,Cy\n', "line 1: .*cannot span lines"),
        ("a.csv", "source,target\nann,bob\nSource,Target\nbob,cy\n", "line 3: another file starts"),
        ("a.tsv", "1\t2\n2\t3.000\n3.000\t1\n", "line 3: .*groups thousands"),
        ("a.tsv", "1E+00\t2\n2E+00\t3\n", "line 1: .*through a float"),
        ("a.txt", "#ai #ml\nbob #ai\n", "line 1: .*Quote ids"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, name, text, cause):
    with pytest.raises(sw.InputError, match=f"{name}: .*{cause}"):
        read(tmp_path, text, name)


@pytest.mark.parametrize("rows", [3, 1500])
@pytest.mark.parametrize(
    ("row", "stray", "cause"),
    [
        *(("1 2", stray, "among integer ids") for stray in ("source target", "(3 rows)", "total: 3")),
        *(("1 2", f"1 {gap}", f"'{gap}' among integer ids") for gap in ("NaN", "NULL", "#REF!", "2.5")),
        ("1.0 2.0", "1.5 2.0", "'1.5' is not"),
        ("ann bob", "#ai bob", "is '#ai' in a comment"),
        ("ann,bob,1", "%,bob,2", "is '%' in a comment"),
    ],
)
def test_a_stray_line_is_named_wherever_it_is(tmp_path, rows, row, stray, cause):
    with pytest.raises(sw.InputError, match=f"line {rows + 1}: .*{cause}"):
        read(tmp_path, f"{row}\n" * rows + f"{stray}\n{row}\n")


def test_words_among_integer_ids_are_names_unless_they_end_the_file(tmp_path):
    assert edges_of(read(tmp_path, "1 2\n" * 3 + "hub depot\n2 3\n"))[3:] == [("hub", "depot"), ("2", "3")]
    with pytest.raises(sw.InputError, match=r"line 4: .*among integer ids"):
        read(tmp_path, "1 2\n" * 3 + "exported 2024-01-01\n\n")


def test_options_settle_what_is_ambiguous(tmp_path):
    assert edges_of(read(tmp_path, "p,q\nann,bob\n", "a.csv", header=True)) == [("ann", "bob")]
    assert edges_of(read(tmp_path, "to,from\n", header=False)) == [("to", "from")]
    assert edges_of(read(tmp_path, "a,b,c,d\n1,2,3,4\n", columns=["D", "b", "a"])) == [(4, 2, 1)]
    assert edges_of(read(tmp_path, "a,b,c,d\n1,2,3,4\n", columns=[3, 1])) == [(3, 1)]
    assert edges_of(read(tmp_path, "a,b:c,d\n", separator=":")) == [("a,b", "c,d")]
    assert edges_of(read(tmp_path, "1 2 3\n", weights=False)) == [(1, 2)]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("5\n7\n", [5, 7]),
        ("airport number\n5\n7\n", [5, 7]),
        ("node_id\nNew York\nLos Angeles\n", ["Los Angeles", "New York"]),
        ("New York\nLos Angeles\n", ["Los Angeles", "New York"]),
        ("Label,Id\nAnn,ann\n", ["ann"]),
    ],
)
def test_vertex_files(tmp_path, text, labels):
    (tmp_path / "vertices.txt").write_text(text)
    assert sw.build_graph(read(tmp_path, "", vertices=tmp_path / "vertices.txt")).labels.tolist() == labels


def test_matrix_market_spellings_and_unused_vertices(tmp_path):
    graph = sw.build_graph(
        read(
            tmp_path,
            "%%matrixMARKET Matrix COORDINATE Integer General\r\n% note\n\n5 4 1\n\n 2 3 7\n\n",
            "a.MTX",
        )
    )
    assert (graph.labels.tolist(), graph.neighbors.tolist(), graph.weights.tolist()) == (
        [1, 2, 3, 4, 5],
        [2],
        [7],
    )
    with pytest.raises(sw.InputError, match="too many vertices"):
        sw.build_graph(read(tmp_path, f"{BANNER}{10**17} 1 0\n", "a.mtx"))


@pytest.mark.parametrize(("symmetry", "sign", "stored"), [("symmetric", 1, 16), ("skew-symmetric", -1, 12)])
def test_a_lower_triangle_is_mirrored(tmp_path, symmetry, sign, stored):
    square = np.arange(1.0, 17).reshape(4, 4)
    square += sign * square.T
    scipy.io.mmwrite(tmp_path / "a.mtx", scipy.sparse.coo_array(square), symmetry=symmetry)
    graph = sw.build_graph(sw.read_edges(tmp_path / "a.mtx"))
    assert graph.edge_count == stored
    assert_array_equal(graph.to_scipy().toarray(), square)


def test_parquet_and_npy(tmp_path):
    pd.DataFrame({"weight": [0.5, 1], "dst": ["x", "y"], "src": ["y", "z"]}, index=[7, 3]).to_parquet(
        tmp_path / "a.parquet"
    )
    assert edges_of(sw.read_edges(tmp_path / "a.parquet")) == [("y", "x", 0.5), ("z", "y", 1)]
    pd.DataFrame({"u": [1], "v": [2]}, index=pd.Index([9], name="edge")).to_parquet(
        tmp_path / "a.parquet", index=True
    )
    assert edges_of(sw.read_edges(tmp_path / "a.parquet")) == [(1, 2)]
    pairs = [(1, 2), (3, 4), (5, 6), (7, 8)]
    for array in (
        np.array(pairs),
        np.array(pairs).T,
        np.array(pairs, float),
        np.array(pairs, [("src", "i4"), ("dst", "u2")]),
    ):
        np.save(tmp_path / "a.npy", array)
        assert edges_of(sw.read_edges(tmp_path / "a.npy")) == pairs
    np.save(tmp_path / "a.npy", [[1.5, 2, 3]])
    with pytest.raises(sw.InputError, match="whole numbers"):
        sw.read_edges(tmp_path / "a.npy")


def test_scipy_opens_what_is_saved(tmp_path):
    graph = sw.build_graph(*skewed_edges(2000), duplicates="sum", positions=True, shards=3)
    graph.save(tmp_path / "a.npz", rank=graph.pagerank())
    graph.save(tmp_path / "a.mtx")
    for matrix in scipy.sparse.load_npz(tmp_path / "a.npz"), scipy.io.mmread(tmp_path / "a.mtx"):
        assert_array_equal(matrix.toarray(), graph.to_scipy().toarray())
    with np.load(tmp_path / "a.npz") as arrays:
        for name in "offsets", "neighbors", "weights", "labels", "positions":
            assert_array_equal(arrays[name], getattr(graph, name), strict=True)
        assert_array_equal(arrays["rank"], graph.pagerank())


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("from,to\nann,bob\nbob,cy\ncy,cy\n")
    (tmp_path / "more.txt").write_text("id\ndee\n")
    options = "--vertices more.txt --order degree --symmetrize --drop-loops --components --bfs cy --pagerank"
    job = figures("graph", "a.csv", *options.split(), "-o", "a.npz", "-o", "b.csv", "--plot", "a.png")
    assert [job[name] for name in ("vertices", "edges", "components", "reached", "top_ranked")] == [
        4,
        4,
        2,
        3,
        "bob",
    ]
    table = pd.read_csv("b.csv")
    assert table.drop(columns="pagerank").to_numpy().tolist() == [
        ["bob", 2, "ann", 1],
        ["ann", 1, "ann", 2],
        ["cy", 1, "ann", 0],
        ["dee", 0, "dee", sw.UNREACHABLE],
    ]
    assert np.load("a.npz")["labels"].tolist() == table.label.tolist()
    assert figures("info", "a.npz")["digest"] == job["digest"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "no vertex with the label eve" in refusal("graph", "a.csv", "--bfs", "eve")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:900])
    assert "a.npz: not a whole result" in refusal("info", "a.npz")


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize("last_line", ["", "1 word 2\n"])
def test_ranks_write_the_files_of_one_process(tmp_path, monkeypatch, device, last_line):
    """With a word on the last line, which one rank alone sees, all ids are strings."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(dict(zip(["src", "dst", "weight"], skewed_edges(3000), strict=True)))
    frame[:1000].to_csv("a.csv.gz", index=False)
    frame[1000:2000].to_parquet("b.parquet", row_group_size=300)
    (tmp_path / "c.txt").write_text(frame[2000:].to_csv(sep=" ", index=False, header=False) + last_line)
    options = "--order degree --symmetrize --duplicates sum --positions --components --pagerank"
    options += f" --bfs {frame.src[0]}"
    jobs = []
    for ranks in None, 3:
        outputs = [part for suffix in ("npz", "mtx", "csv") for part in ("-o", f"{ranks}.{suffix}")]
        files = "a.csv.gz", "b.parquet", "c.txt"
        jobs.append(
            figures(
                "graph",
                *files,
                *options.split(),
                *outputs,
                "--device",
                device if ranks else "cpu",
                ranks=ranks,
            )
        )
    for name in "digest", "components", "reached", "top_ranked":
        assert jobs[0][name] == jobs[1][name]
    for suffix in "npz", "mtx", "csv":
        assert (tmp_path / f"3.{suffix}").read_bytes() == (tmp_path / f"None.{suffix}").read_bytes()
    assert np.load("3.npz")["labels"].dtype.kind == ("U" if last_line else "i")
