"""A graph in other libraries' types. A `Graph` that is given here gives NumPy arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Array
from ..formats.graph_files import vertex_columns

if TYPE_CHECKING:
    from .result import Graph


def to_scipy(graph: "Graph") -> Any:
    from scipy.sparse import csr_array

    values = np.ones(len(graph.neighbors), np.float32) if graph.weights is None else graph.weights
    offsets = graph.offsets - graph.offsets[0]
    if offsets[-1] <= np.iinfo(np.int32).max:  # scikit-learn refuses wider indices
        offsets = offsets.astype(graph.neighbors.dtype)
    return csr_array((values, graph.neighbors, offsets), (len(offsets) - 1, graph.vertex_count), copy=True)


def to_torch(vertex_count: int, dtype: Any, offsets: Any, neighbors: Any, weights: Any = None) -> Any:
    import torch

    if weights is None:
        values = torch.ones_like(neighbors, dtype=dtype or torch.float32)
    else:
        values = weights.to(dtype or weights.dtype, copy=True)
    size = len(offsets) - 1, vertex_count
    return torch.sparse_csr_tensor(
        offsets - offsets[0], neighbors.long(), values, size, check_invariants=False
    )


def edge_index(offsets: Any, neighbors: Any, first_row: int, transpose: bool) -> Any:
    import torch

    ends = [torch.repeat_interleave(offsets.diff()) + first_row, neighbors.long()]
    return torch.stack(ends[::-1] if transpose else ends)


def to_networkx(graph: "Graph", create_using: Any) -> Any:
    import networkx

    result = networkx.empty_graph(graph.labels.tolist(), create_using, default=networkx.MultiDiGraph)
    columns = [np.repeat(graph.labels, graph.degrees), graph.label_of(graph.neighbors)]
    if graph.weights is None:
        result.add_edges_from(zip(*(column.tolist() for column in columns), strict=True))
    else:
        result.add_weighted_edges_from(
            zip(*(column.tolist() for column in (*columns, graph.weights)), strict=True)
        )
    return result


def to_pandas(graph: "Graph", values: Mapping[str, Array]) -> Any:
    import pandas

    labels = pandas.Index(graph.labels, name="label", copy=True)
    return pandas.DataFrame({"degree": graph.degrees} | vertex_columns(values, len(labels)), labels)
