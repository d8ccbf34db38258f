"""A k-NN graph that saves also loads, and one that was changed does neither."""

import json

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from support import rewritten


def edited(array, value):
    array = array.copy()
    array[3, 1] = value
    return array


KNN_EDITS = {
    "the id -5": lambda knn: {"indices": edited(knn.indices, -5)},
    "the id 30": lambda knn: {"indices": edited(knn.indices, 30)},
    "do not match its digest": lambda knn: {"indices": edited(knn.indices, 3)},
    "its digest": lambda knn: {"distances": edited(knn.distances, 0)},
    "not int32 and float32": lambda knn: {"indices": knn.indices.view(np.uint32)},
}


@pytest.mark.parametrize("cause", KNN_EDITS)
def test_neighbours_that_were_changed_are_neither_loaded_nor_saved(tmp_path, cause):
    path, knn = tmp_path / "knn.npz", sw.knn_graph(clustered(30, 6), 4)
    knn.save(path)
    changes = KNN_EDITS[cause](knn)
    with pytest.raises(sw.InputError, match=rf"knn\.npz: .*{cause}"):
        sw.load_knn(rewritten(path, **changes))
    vars(knn).update(changes)
    with pytest.raises(sw.InputError, match=r"were changed|not int32"):
        knn.save(path)


@pytest.mark.parametrize(
    "change",
    [{"vectors": 3}, {"vectors": "30"}, {"metric": "taxi"}, {"recall": 7}, {"k": None}, {"rows": 29}],
)
def test_neighbours_with_impossible_figures_are_refused(tmp_path, change):
    path, knn = tmp_path / "knn.npz", sw.knn_graph(clustered(30, 6), 4)
    knn.save(path)
    with pytest.raises(sw.InputError, match=r"knn\.npz: it"):
        sw.load_knn(
            rewritten(path, shardwork=json.dumps({"job": "knn", "version": 1} | knn.figures() | change))
        )


@pytest.mark.parametrize(
    "options", [{"queries": np.empty((0, 6))}, {"include_self": True}, {"metric": "dot"}]
)
def test_neighbours_that_save_load(tmp_path, device, options):
    knn = sw.knn_graph(clustered(30, 6), 1, device=device, shards=3, **options)
    knn.save(tmp_path / "knn.npz")
    assert sw.load_knn(tmp_path / "knn.npz").figures() == knn.figures()
