"""`shardwork knn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._arrays import Array
from .._core import InputError, Ranks
from .._execution import on_progress
from .._ranks import gather, own_rank, together
from ..formats.npy import map_npy
from ..formats.npz import read_member
from ..formats.shares import reading
from ..formats.vectors import VECTOR_FORMATS, read_vectors
from ..knn import KNN_DEFAULTS, knn_graph, metric_named
from ..plots import PICTURE_SUFFIXES, plot_knn
from .common import (
    DecimalComma,
    Device,
    Formats,
    Json,
    Memory,
    Plot,
    Shards,
    check_outputs,
    execution_options,
    format_option,
    print_figures,
    progress_bar,
    run_figures,
    split_list,
)

KNN_FORMATS: Formats = {"recall": "{:.4f}".format}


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


def knn(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(help=f"{VECTOR_FORMATS.titles()}; .gz too."),
    ],
    k: Annotated[int, typer.Option("-k", "--neighbors", help="Neighbours of each row.")] = KNN_DEFAULTS.k,
    metric: Annotated[
        str | None,
        typer.Option(
            help=f"euclidean, sqeuclidean, cosine or inner_product; {KNN_DEFAULTS.metric.name} by default, "
            "unless an HDF5 file names another."
        ),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Compare all pairs.")] = KNN_DEFAULTS.exact,
    include_self: Annotated[
        bool, typer.Option("--include-self", help="List each row first among its k, as UMAP expects.")
    ] = KNN_DEFAULTS.include_self,
    seed: Annotated[
        int, typer.Option(help="Another seed gives another approximate graph.")
    ] = KNN_DEFAULTS.seed,
    recall: Annotated[
        float, typer.Option(help="Work until a sample shows this recall. Lower is faster.")
    ] = KNN_DEFAULTS.recall,
    start: Annotated[
        str | None,
        typer.Option(metavar="FILE|random", help="Refine this graph (.npz or .npy) by NN-descent."),
    ] = None,
    queries: Annotated[
        list[Path] | None,
        typer.Option(help="Find the neighbours of these vectors in place of the files' own."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.npz", help="Write the graph.")
    ] = None,
    file_format: Annotated[str | None, format_option(VECTOR_FORMATS)] = None,
    columns: Annotated[
        str | None, typer.Option(help="In a table: names, numbers or ranges from 1, such as 2-129.")
    ] = None,
    dataset: Annotated[str, typer.Option(help="In an HDF5 or safetensors file.")] = "train",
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
        check_outputs([output], inputs, (".npz",))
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
