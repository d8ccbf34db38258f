"""Ids that lie close together take a way of their own, which must give the canonical graph too."""

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import hashed

OPTIONS = [
    {},
    {"order": "degree"},
    {"symmetrize": True},
    {"drop_loops": True, "duplicates": "sum", "transpose": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("least", "span"), [(0, 64), (-70, 3000), (-(2**63), 100_000), (2**63 - 500, 500)])
def test_any_narrow_span_gives_the_rows_of_spread_ids(device, options, least, span):
    places = (hashed(5000) % np.uint64(span)).astype(np.int64).reshape(2, -1)
    weights = np.arange(2500.0)
    spread = sw.build_graph(*(places << 40), weights, vertices=[(span - 1) << 40], **options, device="cpu")
    ends = places + least
    if device == "cuda":  # edges on the host would be hashed
        ends = pytest.importorskip("cupy").asarray(ends)
    for split in {"shards": 1}, {"shards": 3}, {"memory": "260KiB"}:
        graph = sw.build_graph(
            *ends, weights, vertices=[least + span - 1], **options, device=device, **split
        ).on_host()
        assert_array_equal(graph.labels, (spread.labels >> 40) + least)
        for name in "offsets", "neighbors", "weights":
            assert_array_equal(getattr(graph, name), getattr(spread, name))


def test_one_far_id_after_many_close_ones(device):
    sources = np.append(np.arange(200_000) % 1000, -(2**63))
    graph = sw.build_graph(sources, np.roll(sources, 1), device=device)
    assert_array_equal(graph.labels, np.unique(sources))
    assert_array_equal(graph.degrees, np.unique(sources, return_counts=True)[1])
