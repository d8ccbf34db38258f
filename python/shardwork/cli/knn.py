"""`shardwork knn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._arrays import Array
from .._core import InputError, Ranks
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import gather, is_first, own_rank, together
from .._vectors import metric_named
from ..formats.npy import map_npy
from ..formats.npz import read_member
from ..formats.shares import reading
from ..formats.vectors import read_vectors
from ..knn import KNN_DEFAULTS, KNN_SUFFIXES, KnnGraph, knn_graph
from ..plots import PICTURE_SUFFIXES, plot_knn
from .common import (
    DecimalComma,
    Device,
    Formats,
    Json,
    Memory,
    Plot,
    Shards,
    execution_options,
    print_figures,
    progress_bar,
    run_figures,
    split_list,
)
from .vector_options import Columns, Dataset, Exact, MetricName, Recall, VectorFiles, VectorFormat

KNN_FORMATS: Formats = {"recall": "{:.4f}".format}
_MOST_PRINTED_LINES = 200


def _own_rows_of_start(path: Path, own_rows: int, ranks: Ranks | None) -> Array:
    counts = gather(ranks, own_rows)
    with together(ranks), reading(path):
        ids = read_member(path, "indices") if path.suffix.lower() == ".npz" else map_npy(path)
        if ids.ndim != 2 or len(ids) != sum(counts):
            raise InputError(
                f"{path}: the graph has the shape {ids.shape}, and there are {sum(counts)} vectors"
            )
    first = sum(counts[: own_rank(ranks)])
    return ids[first : first + own_rows]


def _print_neighbors(graph: KnnGraph, ranks: Ranks | None) -> None:
    shown_queries = max(1, _MOST_PRINTED_LINES // graph.k)
    host = graph.on_host()
    parts = gather(ranks, (host.indices[:shown_queries].tolist(), host.distances[:shown_queries].tolist()))
    if not is_first(ranks):
        return
    rows = [row for indices, distances in parts for row in zip(indices, distances, strict=True)]
    print(f"\n{'query':>10} {'rank':>5} {'neighbor':>10} {'distance':>13}")
    for query, row in enumerate(rows[:shown_queries]):
        for rank, (neighbor, distance) in enumerate(zip(*row, strict=True), 1):
            print(f"{query:>10} {rank:>5} {neighbor:>10} {distance:>13.7g}")
    if graph.row_count > shown_queries:
        print(f"and {graph.row_count - shown_queries:,} more queries: -o FILE.csv writes them all")


def knn(
    context: typer.Context,
    files: VectorFiles,
    k: Annotated[int, typer.Option("-k", "--neighbors", help="Neighbours of each row.")] = KNN_DEFAULTS.k,
    metric: MetricName = None,
    exact: Exact = KNN_DEFAULTS.exact,
    include_self: Annotated[
        bool, typer.Option("--include-self", help="List each row first among its k, as UMAP expects.")
    ] = KNN_DEFAULTS.include_self,
    seed: Annotated[
        int, typer.Option(help="Another seed gives another approximate graph.")
    ] = KNN_DEFAULTS.seed,
    recall: Recall = KNN_DEFAULTS.recall,
    start: Annotated[
        str | None,
        typer.Option(metavar="FILE|random", help="Refine this graph (.npz or .npy) by NN-descent."),
    ] = None,
    queries: Annotated[
        list[Path] | None,
        typer.Option(help="Find the neighbours of these vectors in place of the files' own."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the graph (.npz), or a table (.csv)."),
    ] = None,
    file_format: VectorFormat = None,
    columns: Columns = None,
    dataset: Dataset = "train",
    query_dataset: Annotated[str, typer.Option(help="The same, for --queries.")] = "test",
    decimal_comma: DecimalComma = False,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Find each vector's k nearest neighbours."""
    ranks = context.obj
    with together(ranks):
        execution = execution_options(device, shards, memory, ranks)
        metric_named(metric or KNN_DEFAULTS.metric.name)
        inputs = files + (queries or [])
        check_outputs([output], inputs, KNN_SUFFIXES)
        check_outputs([plot], inputs, PICTURE_SUFFIXES)

    with progress_bar(ranks) as progress, on_progress(progress):
        choices: dict[str, Any] = {
            "format": file_format,
            "columns": split_list(columns),
            "decimal_comma": decimal_comma,
            "comm": ranks,
        }
        vectors = read_vectors(files, dataset=dataset, **choices)
        graph = knn_graph(
            vectors,
            k,
            metric=metric,
            exact=exact,
            include_self=include_self,
            seed=seed,
            recall=recall,
            start=start
            if start is None or start == "random"
            else _own_rows_of_start(Path(start), len(vectors), ranks),
            queries=read_vectors(queries, dataset=query_dataset, **choices) if queries else None,
            **execution,
        )
        figures = vectors.provenance | {"ignored_columns": vectors.ignored_columns or None}
        figures |= graph.figures() | run_figures(graph)
        if output:
            graph.save(output)
        if plot:
            progress("drawing", 0)
            plot_knn(graph, plot, ranks)
    print_figures(figures, as_json, ranks, KNN_FORMATS)
    if queries and not (output or as_json):
        _print_neighbors(graph, ranks)
