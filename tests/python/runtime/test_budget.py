"""Builders in a tenth of the memory that they would use freely, and input that comes in chunks."""

import json
import re

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from hypothesis import given, settings
from hypothesis import strategies as st
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from recorded_digests import GRAPHS, ORIGIN, RECORDED, SIZE
from support import TESTS, hashed, run_python, uniform
from voxel_oracle import terrain


def least_in(refusal):
    return re.search(r"at least (.*?B),", str(refusal.value))[1]


@pytest.mark.parametrize("job", ["index", "density", "points", "graph", "knn"])
def test_a_tenth_of_the_memory_seen_from_outside_too(device, job):
    done = run_python(TESTS / "budget_program.py", job, device)
    assert done.returncode == 0, done.stderr
    run = json.loads(done.stdout)
    assert run["digest"] == run["free_digest"]
    assert run["counted"] <= run["budget"] == run["free_peak"] // 10
    assert run["seen"] <= run["budget"] + run["grain"]


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize(("kind", "dtype"), RECORDED)
def test_grids_in_the_least_that_a_refusal_names(device, kind, dtype, shards, tmp_path):
    points, options = terrain(dtype=dtype), {"grid": kind, "device": device, "shards": shards}
    with pytest.raises(sw.BudgetError) as refusal:
        sw.voxelize(points, SIZE, ORIGIN, memory="10KiB", **options)
    grid = sw.voxelize(points, SIZE, ORIGIN, memory=least_in(refusal), **options)
    grid.save(tmp_path / "grid.nvdb")
    assert grid.digest == sw.load_grid(tmp_path / "grid.nvdb").digest == RECORDED[kind, dtype]
    assert_array_equal(grid.coords, sw.voxelize(points, SIZE, ORIGIN, device="cpu").coords)


def test_scattered_and_invalid_points_in_passes(device):
    points = (uniform((3000, 3)) - 0.5) * 3000
    points[[5, 2900]] = np.nan
    options = {"device": device, "shards": 2, "skip_invalid": True}
    with pytest.raises(sw.BudgetError) as refusal:
        sw.voxelize(points, memory="40KiB", **options)
    tight = sw.voxelize(points, memory=least_in(refusal), **options)
    assert (tight.digest, tight.skipped_count) == (sw.voxelize(points, **options).digest, 2)
    with pytest.raises(sw.InputError, match="point 5 "):
        sw.voxelize(points, memory=least_in(refusal), device=device)


@pytest.mark.parametrize("shards", [1, 3])
def test_graphs_in_the_least_that_a_refusal_names(device, shards):
    for digest, options in GRAPHS.items():
        with pytest.raises(sw.BudgetError) as refusal:
            sw.build_graph(*skewed_edges(), **options, memory="10KiB", device=device, shards=shards)
        graph = sw.build_graph(
            *skewed_edges(), **options, memory=least_in(refusal), device=device, shards=shards
        )
        assert graph.digest == digest
        assert graph.shards == 1 or np.diff(graph.shard_edges).max() < 0.5 * graph.edge_count


GRAPH_OPTIONS = st.fixed_dictionaries(
    {
        "order": st.sampled_from(["id", "degree", "keep"]),
        "duplicates": st.sampled_from(["keep", "first", "min", "sum"]),
        "vertices": st.sampled_from([None, np.arange(20_000, 23_000)]),
        **{name: st.booleans() for name in ("symmetrize", "drop_loops", "transpose", "positions")},
    }
)


@settings(max_examples=12)
@given(GRAPH_OPTIONS, st.sampled_from([30, 900, 30_000]), st.booleans(), st.integers(1, 3))
def test_any_graph_in_passes(device, options, ids, is_weighted, shards):
    sources, targets = (hashed(60_000, seed).astype(np.int64) % ids for seed in (1, 2))
    edges = sources * sources // ids, targets, uniform(60_000) if is_weighted else None
    expected = sw.build_graph(*edges, **options, device="cpu")
    graph = sw.build_graph(*edges, **options, device=device, shards=shards, memory="300KiB")
    figures = "digest", "loop_count", "max_degree", "degree_segments"
    assert [getattr(graph, name) for name in figures] == [getattr(expected, name) for name in figures]


def test_one_edge_repeated_beyond_the_budget(device):
    ends = np.full((2, 200_000), 7)
    graph = sw.build_graph(*ends, positions=True, device=device, memory="400KiB")
    assert_array_equal(graph.positions, np.arange(200_000))


def test_a_builder_takes_chunks_that_are_then_reused(device):
    def built(job, columns, **options):
        builder = sw.Builder(job, device=device, **options)
        for parts in zip(*(np.split(column, [0, 700, 701, 5000]) for column in columns), strict=True):
            copies = [part.copy() for part in parts]
            builder.add(*copies)
            for copy in copies:
                copy[...] = 0
        return builder.build().digest

    vectors, (sources, targets, weights) = clustered(6000, 9), skewed_edges()
    assert built(sw.voxelize, [terrain()], voxel_size=2) == sw.voxelize(terrain(), 2).digest
    assert built(sw.knn_graph, [vectors], k=4) == sw.knn_graph(vectors, 4).digest
    assert built(sw.build_graph, [sources, targets, weights]) == next(iter(GRAPHS))
    words = sources.astype(str), targets.astype(str)
    assert built(sw.build_graph, words) == sw.build_graph(*words).digest


def test_a_chunk_that_is_refused_leaves_no_trace():
    builder = sw.Builder(sw.build_graph).add([1], [2])
    for chunk, cause in (([1, 2], [3]), "differ in length"), (([1], [2], [0.5]), "in all chunks or none"):
        with pytest.raises(sw.InputError, match=cause):
            builder.add(*chunk)
    assert builder.add([2], [5]).build().labels.tolist() == [1, 2, 5]
