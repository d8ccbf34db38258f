"""Graphs: building them, and what can be asked of them."""

from .build import GRAPH_DEFAULTS, RMAT_DEFAULTS, build_graph, graph_from_csr, load_graph, rmat_edges
from .communities import Communities
from .result import LEIDEN_DEFAULTS, PAGERANK_DEFAULTS, UNREACHABLE, Graph, GraphBlock, Label

__all__ = [
    "GRAPH_DEFAULTS",
    "LEIDEN_DEFAULTS",
    "PAGERANK_DEFAULTS",
    "RMAT_DEFAULTS",
    "UNREACHABLE",
    "Communities",
    "Graph",
    "GraphBlock",
    "Label",
    "build_graph",
    "graph_from_csr",
    "load_graph",
    "rmat_edges",
]
