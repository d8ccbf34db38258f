"""`shardwork cluster`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .. import clusters
from .._core import Ranks
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import gather, own_rank, together
from .._vectors import metric_for
from ..clusters import CLUSTER_DEFAULTS
from ..formats.table_writer import write_csv
from ..formats.vectors import VectorSet, read_vectors
from ..formats.vectors.hdf5 import read_cell_names
from ..plots import PICTURE_SUFFIXES, plot_clusters
from .common import (
    DecimalComma,
    Device,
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
from .knn import KNN_FORMATS
from .vector_options import Columns, Dataset, Exact, MetricName, Recall, VectorFiles, VectorFormat


def _row_columns(vectors: VectorSet, dataset: str, ranks: Ranks | None) -> dict[str, NDArray[Any]]:
    """The rows' numbers, and their names if they are all cells of AnnData files."""
    first = sum(gather(ranks, len(vectors))[: own_rank(ranks)])
    with together(ranks):
        names = [read_cell_names(chunk, dataset) for chunk in vectors.chunks]
    found = [each for each in names if each is not None]
    columns: dict[str, NDArray[Any]] = {"row": np.arange(first, first + len(vectors))}
    if all(gather(ranks, len(found) == len(names))):
        columns["name"] = np.concatenate(found)
    return columns


def cluster(
    context: typer.Context,
    files: VectorFiles,
    k: Annotated[
        int,
        typer.Option("-k", "--neighbors", help="Neighbours of each row, itself among them, as in scanpy."),
    ] = CLUSTER_DEFAULTS.k,
    resolution: Annotated[
        float, typer.Option(help="A higher one gives more and smaller clusters.")
    ] = CLUSTER_DEFAULTS.resolution,
    metric: MetricName = None,
    exact: Exact = CLUSTER_DEFAULTS.exact,
    recall: Recall = CLUSTER_DEFAULTS.recall,
    seed: Annotated[
        int, typer.Option(help="Another seed gives slightly other clusters.")
    ] = CLUSTER_DEFAULTS.seed,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.csv", help="Write each row's cluster.")
    ] = None,
    file_format: VectorFormat = None,
    columns: Columns = None,
    dataset: Dataset = "train",
    decimal_comma: DecimalComma = False,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Cluster vectors: nearest neighbours, UMAP's fuzzy weights, and Leiden's method."""
    ranks = context.obj
    with together(ranks):
        execution = execution_options(device, shards, memory, ranks)
        metric_for(None, metric)
        check_outputs([output], files, (".csv",))
        check_outputs([plot], files, PICTURE_SUFFIXES)

    with progress_bar(ranks) as progress, on_progress(progress):
        vectors = read_vectors(
            files,
            format=file_format,
            columns=split_list(columns),
            dataset=dataset,
            decimal_comma=decimal_comma,
            comm=ranks,
        )
        found = clusters.cluster(
            vectors, k, resolution, metric=metric, exact=exact, recall=recall, seed=seed, **execution
        )
        if output:
            write_csv(output, _row_columns(vectors, dataset, ranks) | {"cluster": found.membership}, ranks)
        if plot:
            progress("drawing", 0)
            plot_clusters(vectors, found, plot, ranks)
    figures = vectors.provenance | {"ignored_columns": vectors.ignored_columns or None}
    figures |= found.figures() | run_figures(found)
    print_figures(figures, as_json, ranks, {**KNN_FORMATS, "modularity": "{:.4f}".format})
