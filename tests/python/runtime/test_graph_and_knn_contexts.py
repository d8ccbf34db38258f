"""Graphs and neighbours in a context, and what they keep alive."""

import pickle
import weakref

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from knn_oracle import clustered
from support import run_python

JOBS = {
    "build_graph": lambda **split: sw.build_graph(*skewed_edges(300), **split),
    "strings": lambda **split: sw.build_graph(["a", "b"], ["b", "c"], **split),
    "graph_from_csr": lambda **split: sw.graph_from_csr([0, 2, 3], [1, 0, 0], **split),
    "knn_graph": lambda **split: sw.knn_graph(clustered(100, 6), 4, **split),
    "dedup_neighbors": lambda **split: sw.dedup_neighbors(np.arange(200).reshape(40, 5) % 9, 3, **split),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_runs_in_its_context(device, job):
    context = sw.Context(device, shards=3, memory="64MiB")
    result = JOBS[job](context=context)
    assert (result.context, result.shards, result.digest) == (context, 3, JOBS[job](device="cpu").digest)
    with pytest.raises(sw.InputError, match="a context settles"):
        JOBS[job](context=context, shards=2)


@pytest.mark.parametrize(("job", "load"), [("strings", sw.load_graph), ("knn_graph", sw.load_knn)])
def test_a_file_loads_into_a_context(device, tmp_path, job, load):
    context, saved = sw.Context(device, shards=2), JOBS[job]()
    saved.save(tmp_path / "a.npz")
    loaded = load(tmp_path / "a.npz", context=context)
    assert (loaded.context, loaded.shards, loaded.digest) == (context, 2, saved.digest)


def test_to_graph_stays_in_the_context_unless_told_otherwise(device, tmp_path):
    context, other = sw.Context(device, shards=3), sw.Context("cpu")
    knn = JOBS["knn_graph"](context=context)
    knn.save(tmp_path / "a.npz")
    graphs = [
        knn.to_graph(),
        knn.to_graph(memory="16MiB"),
        sw.load_knn(tmp_path / "a.npz", context=context).to_graph(),
        knn.to_graph(context=other),
        knn.to_graph(shards=2),
    ]
    assert [graph.context for graph in graphs[:4]] == [context, context, context, other]
    assert (graphs[4].shards, graphs[4].device) == (2, knn.device)
    assert len({graph.digest for graph in graphs}) == 1


def test_an_unpickled_graph_is_on_the_cpu(device):
    knn = JOBS["knn_graph"](context=sw.Context(device, shards=2))
    again = pickle.loads(pickle.dumps(knn))
    assert (again.context.device, again.to_graph().digest) == ("cpu", knn.to_graph().digest)


@pytest.mark.parametrize("job", JOBS)
def test_a_result_does_not_keep_its_listener(job):
    class Owner:
        def tick(self, _stage, _fraction):
            self.has_heard = True

    owner = Owner()
    owner.result = JOBS[job](progress=owner.tick)
    assert owner.has_heard
    reference = weakref.ref(owner)
    del owner
    assert reference() is None


ON_RANKS = """
import numpy as np, shardwork as sw
from mpi4py.MPI import COMM_WORLD as comm
context, whole = sw.Context(comm=comm), sw.load_knn("knn.npz")
knn = sw.load_knn("knn.npz", context=context)
assert np.array_equal(knn.indices, np.split(whole.indices, 2)[comm.rank])
knn.save("again.npz")
graph = knn.to_graph()
assert (graph.context, graph.digest) == (context, whole.to_graph().digest)
sw.build_graph([f"from {comm.rank}"], ["to"], context=context).save("graph.npz")
assert sw.load_graph("graph.npz", context=context).vertex_of(["to"]).tolist() == [2]
"""


@pytest.mark.usefixtures("mpi")
def test_a_context_brings_its_ranks(monkeypatch, tmp_path):
    pytest.importorskip("mpi4py")
    monkeypatch.chdir(tmp_path)
    JOBS["knn_graph"]().save("knn.npz")
    done = run_python("-c", ON_RANKS, ranks=2)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "knn.npz").read_bytes()
