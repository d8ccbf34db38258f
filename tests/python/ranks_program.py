"""Run by test_ranks.py under mpirun: each rank brings its own slice and checks its own part."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from knn_oracle import clustered
from mpi4py import MPI
from numpy.testing import assert_array_equal
from recorded_digests import (
    FLOOD,
    FLOWS,
    GRAPHS,
    KNN,
    ORIGIN,
    RECORDED,
    RMAT,
    SEARCHES,
    SIZE,
    STUDIES,
    every_scheme,
    flood,
    searches,
    study,
)
from voxel_oracle import Voxels, indices, terrain

device, folder = sys.argv[1], Path(sys.argv[2])
comm = MPI.COMM_WORLD
options = {"device": device, "comm": comm}
if "nccl" in sys.argv[3:]:  # it refuses ranks that share a GPU, unless they seem to be on different machines
    os.environ |= {"NCCL_HOSTID": f"host{comm.rank}", "NCCL_SOCKET_IFNAME": "lo"}


def own(rows, cuts=(20_000, 20_000, 21_000, 50_000)):
    """Uneven slices; the second rank's is empty."""
    return np.split(rows, cuts[: comm.size - 1])[comm.rank]


def joined(rows):
    return np.concatenate(comm.allgather(rows))


for (kind, dtype), digest in RECORDED.items():
    assert sw.voxelize(own(terrain(dtype=dtype)), SIZE, ORIGIN, grid=kind, **options).digest == digest

points = terrain()
expected, alone = Voxels(indices(points)), sw.voxelize(points, grid="points", device="cpu")
sw.voxelize(own(points), grid="points", **options).save(folder / "grid.nvdb")
grid = sw.load_grid(folder / "grid.nvdb", **options)
assert len(grid.coords) < 2 * grid.voxel_count / comm.size
assert_array_equal(joined(grid.coords), expected.coords)
assert_array_equal(joined(grid.counts()), expected.counts)
assert_array_equal(grid.index_of(own(points)), own(expected.rows))
assert_array_equal(joined(grid.centroids(own(points))), alone.centroids(points))
assert_array_equal(grid.buffer, alone.buffer)
clouds = np.arange(len(points)) % 3
batch, whole = (
    sw.voxelize(own(points), 4, batch=own(clouds), **options),
    sw.voxelize(points, 4, batch=clouds, device="cpu"),
)
assert_array_equal(batch.batch_offsets, whole.batch_offsets)
assert_array_equal(joined(batch.neighbor_table()), whole.neighbor_table())
assert_array_equal(
    joined(batch.representatives(own(points), batch=own(clouds))), whole.representatives(points, batch=clouds)
)
assert (
    batch.select(batch.coords[:, 0] > 0).dilate().digest
    == whole.select(whole.coords[:, 0] > 0).dilate().digest
)
assert_array_equal(batch.cloud(1).buffer, whole.cloud(1).buffer)
assert_array_equal(
    sw.estimate_normals(own(points), **options), own(sw.estimate_normals(points, device="cpu"))
)

points[59_000, 2] = np.nan
with pytest.raises(sw.InputError, match="point 59000 "):
    sw.voxelize(own(points), **options)
with pytest.raises(sw.InputError, match="shape"):
    sw.voxelize(np.zeros((4, 2 if comm.rank == comm.size - 1 else 3)), **options)
if comm.size > 1:
    with pytest.raises(sw.InputError, match="different voxel sizes"):
        sw.voxelize(np.eye(3), 1 + comm.rank, **options)
assert sw.voxelize(own(points), skip_invalid=True, **options).skipped_count == 1
if comm.size > 1:
    with pytest.raises(sw.InputError, match="different files"):
        grid.save(folder / f"{comm.rank}.nvdb")
    with pytest.raises(sw.InputError, match="different densities"):
        sw.choose_voxel_size(np.eye(3), 1 + comm.rank, **options)

sources, targets, weights = skewed_edges()
for digest, choices in GRAPHS.items():
    assert sw.build_graph(own(sources), own(targets), own(weights), **choices, **options).digest == digest
assert sw.build_graph(*sw.rmat_edges(14, **options), order="degree", **options).digest == RMAT

for ends in (sources, targets), (sources.astype(str), targets.astype(str)):
    graph, whole = sw.build_graph(*map(own, ends), **options), sw.build_graph(*ends, device="cpu")
    assert graph.digest == whole.digest
    assert_array_equal(joined(graph.labels), whole.labels)
    assert_array_equal(graph.label_of(graph.vertex_of(own(ends[1]))), own(ends[1]))
    assert_array_equal(
        joined(graph.pagerank(personalization=ends[0][:2])), whole.pagerank(personalization=ends[0][:2])
    )
    found, expected = graph.leiden(), whole.leiden()
    assert (found.digest, found.modularity) == (expected.digest, expected.modularity)
    assert_array_equal(joined(found.membership), expected.membership)
    assert_array_equal(found.sizes, expected.sizes)
    assert_array_equal(joined(graph.core_numbers()), whole.core_numbers())
    assert_array_equal(joined(graph.triangle_counts()), whole.triangle_counts())
    assert_array_equal(joined(graph.shortest_paths(ends[0][0])), whole.shortest_paths(ends[0][0]))
    assert_array_equal(joined(graph.weak_components()[1]), whole.weak_components()[1])
    assert_array_equal(graph.neighbors_of(ends[0][0]), whole.neighbors_of(ends[0][0]))
    assert graph.subgraph(own(ends[0])).digest == whole.subgraph(ends[0]).digest
    blocks = comm.allreduce([block.neighbors.tolist() for block in graph.blocks(2, 3)])
    assert blocks == [block.neighbors.tolist() for block in whole.blocks(2, 3)]

vectors, cuts = clustered(9000, 20), (4000, 4000, 4001, 8000)
for digest, choices in KNN.items():
    knn = sw.knn_graph(own(vectors, cuts), 9, **choices, **options)
    assert (knn.digest, len(knn.indices)) == (digest, len(own(vectors, cuts)))
whole = sw.knn_graph(vectors, 9, **choices, device="cpu")
assert_array_equal(knn.to_umap()[0], own(whole.to_umap()[0], cuts))
assert knn.to_graph().digest == whole.to_graph().digest
assert sw.dedup_neighbors(knn.indices, 12, **options).digest == sw.dedup_neighbors(whole, 12).digest

assert searches(lambda rows: own(rows, cuts), **options) == SEARCHES
sw.VectorIndex(own(vectors, cuts), **options).save(folder / "index.npz")
hits = sw.load_index(folder / "index.npz", **options).search(own(vectors, cuts), 3)
assert_array_equal(hits.indices, own(sw.VectorIndex(vectors, device="cpu").search(vectors, 3).indices, cuts))
for job in lambda rows, **split: sw.cluster(rows, **split).membership, partial(sw.duplicate_groups, radius=2):
    assert_array_equal(job(own(vectors, cuts), **options), own(job(vectors, device="cpu"), cuts))

assert {dtype: every_scheme(dtype, **options) for dtype in FLOWS} == FLOWS
part = sw.subdomain((40, 70), comm)
simulation = flood(part, **options)
assert simulation.digest == FLOOD
assert_array_equal(simulation.state, flood(device="cpu").state[:, *part])
for coarsen, digest in STUDIES.items():
    simulation = study(coarsen, sw.subdomain((48, 72), comm, coarsen=coarsen), **options)
    simulation.advance(steps=80)
    assert simulation.digest == digest
for shape in (3, 8, 8 * comm.size), (3, 8 * comm.size, 8):
    assert (
        sw.Simulation("shallow-water", np.ones(shape)[sw.subdomain(shape, comm)], **options).cells
        == shape[:0:-1]
    )

# MPICH has 2,046 communicators to give, so results must share their context's.
if device == "cpu" and comm.size == 2:
    live = [sw.voxelize(np.eye(3), **options) for _ in range(2100)]
    assert all(grid.context == live[0].context for grid in live)

tight = options | {"memory": "400KiB"}
for digest, choices in GRAPHS.items():
    assert sw.build_graph(own(sources), own(targets), own(weights), **choices, **tight).digest == digest
grid = sw.voxelize(own(terrain(dtype="float32")), SIZE, ORIGIN, grid="points", **tight)
assert grid.digest == RECORDED["points", "float32"]
(folder / f"passed-{comm.rank}").write_text(grid.transport)
