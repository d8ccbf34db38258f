"""What `shardwork graph` answers."""

import pandas as pd
import pytest
import shardwork as sw
from knn_oracle import clustered
from support import figures, run_python, summary

TRIANGLES = "from,to,count\na,b,9\nb,c,8\nc,a,7\nc,d,1\nd,e,5\ne,f,6\nf,d,4\ne,g,2\n"
QUESTIONS = (
    "--symmetrize",
    "--leiden",
    "--pagerank",
    "--weighted",
    "--cores",
    "--triangles",
    "--shortest-paths",
    "a",
)


@pytest.fixture
def edges(tmp_path):
    (tmp_path / "edges.csv").write_text(TRIANGLES)
    return tmp_path / "edges.csv"


def test_every_answer_is_printed_and_saved(device, edges, tmp_path):
    table, picture = tmp_path / "vertices.csv", tmp_path / "sizes.png"
    done = run_python(
        "-m", "shardwork", "graph", edges, *QUESTIONS, "--device", device, "-o", table, "--plot", picture
    )
    assert done.returncode == 0, done.stderr
    saved = pd.read_csv(table, index_col="label")
    assert saved.drop(columns="pagerank").to_dict("list") == {
        "degree": [2, 2, 3, 3, 3, 2, 1],
        "distance": [0, 9, 7, 8, 13, 12, 15],
        "community": [1, 1, 1, 0, 0, 0, 0],
        "core": [2, 2, 2, 2, 2, 2, 1],
        "triangles": [1, 1, 1, 1, 1, 1, 0],
    }
    printed = {line[:15].strip(): line[16:] for line in done.stdout.splitlines()}
    top = saved.pagerank.nlargest(5)
    assert printed["top ranks"] == ", ".join(f"{label} {rank:.4g}" for label, rank in top.items())
    assert printed["largest"] == "4 around d, 3 around c"
    assert (printed["pagerank"], printed["leiden"], printed["triangles"]) == ("weighted", "weighted", "2")
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("mpi")
def test_ranks_give_the_same_answers(device, edges):
    alone = summary("graph", edges, *QUESTIONS, "--device", "cpu")
    together = figures("graph", edges, *QUESTIONS, "--device", device, ranks=3)
    for name in (
        "largest",
        "leiden_digest",
        "modularity",
        "top_ranks",
        "triangles",
        "highest_core",
        "longest_path",
    ):
        assert together[name] == alone[name]


def test_a_file_of_neighbours(tmp_path):
    vectors, path = clustered(300, 6), tmp_path / "knn.npz"
    knn = sw.knn_graph(vectors, 8)
    knn.save(path)
    found = summary("graph", path, "--symmetrize", "--leiden", "--resolution", 2, "--seed", 4)
    expected = knn.to_graph(symmetrize=True).leiden(2, 4, weighted=False)
    assert (found["leiden"], found["leiden_digest"]) == ("unweighted", expected.digest)
    with pytest.raises(sw.InputError, match="distances"):
        summary("graph", path, "--pagerank", "--weighted")
    sw.knn_graph(vectors, 8, queries=vectors).save(path)
    with pytest.raises(sw.InputError, match="queries are not vertices"):
        summary("graph", path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--weighted"], "--weighted needs"),
        (["--resolution", 2], "--resolution needs --leiden"),
        (["--no-weights", "--pagerank", "--weighted"], "have no weights"),
    ],
)
def test_options_that_would_do_nothing_are_refused(edges, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        summary("graph", edges, *options)
