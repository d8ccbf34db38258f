"""`shardwork graph`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .._core import InputError
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import together
from ..formats.edges import EDGE_FORMATS, read_edges
from ..formats.edges.saved import read_saved_edges
from ..formats.graph_files import GRAPH_SUFFIXES
from ..formats.provenance import Provenance, provenance_figures
from ..graph import (
    GRAPH_DEFAULTS,
    LEIDEN_DEFAULTS,
    PAGERANK_DEFAULTS,
    RMAT_DEFAULTS,
    build_graph,
    rmat_edges,
)
from ..plots import PICTURE_SUFFIXES, plot_communities, plot_graph
from .common import (
    DecimalComma,
    Device,
    Json,
    Memory,
    Plot,
    Shards,
    execution_options,
    format_option,
    print_figures,
    progress_bar,
    run_figures,
    split_list,
)
from .graph_analysis import ANSWER_FORMATS, Analysis

Order = StrEnum("Order", "id degree keep")
Duplicates = StrEnum("Duplicates", "keep first min max sum")
_ANALYSIS = "Analysis"


def graph(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help=f"{EDGE_FORMATS.titles()}; .gz too. Or one saved graph or k-NN file (.npz)."),
    ] = None,
    order: Annotated[
        Order, typer.Option(help="Number vertices by id, by descending out-degree, or keep the ids.")
    ] = Order[GRAPH_DEFAULTS.order.name],
    symmetrize: Annotated[
        bool, typer.Option("--symmetrize", help="Add each edge's mirror.")
    ] = GRAPH_DEFAULTS.symmetrize,
    drop_loops: Annotated[
        bool, typer.Option("--drop-loops", help="Drop edges from a vertex to itself.")
    ] = GRAPH_DEFAULTS.drop_loops,
    duplicates: Annotated[
        Duplicates | None, typer.Option(help="How parallel edges merge: keep, or min when symmetrizing.")
    ] = None,
    transpose: Annotated[
        bool, typer.Option("--transpose", help="Reverse every edge.")
    ] = GRAPH_DEFAULTS.transpose,
    positions: Annotated[
        bool, typer.Option("--positions", help="Store each edge's place in the input.")
    ] = GRAPH_DEFAULTS.positions,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="The graph (.npz, .mtx) or its vertices (.csv). May be repeated."
        ),
    ] = None,
    vertices: Annotated[
        list[Path] | None, typer.Option(help="A file of further vertices, one id a row.")
    ] = None,
    file_format: Annotated[str | None, format_option(EDGE_FORMATS)] = None,
    bipartite: Annotated[
        bool, typer.Option("--bipartite", help="A matrix's rows and columns are different vertices.")
    ] = False,
    columns: Annotated[
        str | None, typer.Option(help="source,target or source,target,weight: names, or numbers from 1.")
    ] = None,
    no_weights: Annotated[bool, typer.Option("--no-weights", help="Ignore any column of weights.")] = False,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Where a text file leaves it open.")
    ] = None,
    separator: Annotated[
        str | None, typer.Option(help="In text files; found by default. \\t is a tab.")
    ] = None,
    decimal_comma: DecimalComma = False,
    rmat: Annotated[
        int | None, typer.Option(metavar="SCALE", help="Generate R-MAT edges in place of reading files.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For --rmat and --leiden.")] = RMAT_DEFAULTS.seed,
    components: Annotated[
        bool, typer.Option("--components", help="Find weak components.", rich_help_panel=_ANALYSIS)
    ] = False,
    bfs: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Find depths from this vertex.", rich_help_panel=_ANALYSIS),
    ] = None,
    shortest_paths: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="Find distances by weight from this vertex.", rich_help_panel=_ANALYSIS
        ),
    ] = None,
    leiden: Annotated[
        bool, typer.Option("--leiden", help="Find communities.", rich_help_panel=_ANALYSIS)
    ] = False,
    resolution: Annotated[
        float | None,
        typer.Option(
            help=f"Higher for smaller communities; {LEIDEN_DEFAULTS.resolution:g} by default.",
            rich_help_panel=_ANALYSIS,
        ),
    ] = None,
    cores: Annotated[
        bool, typer.Option("--cores", help="Find each vertex's core number.", rich_help_panel=_ANALYSIS)
    ] = False,
    triangles: Annotated[
        bool, typer.Option("--triangles", help="Count each vertex's triangles.", rich_help_panel=_ANALYSIS)
    ] = False,
    pagerank: Annotated[
        bool, typer.Option("--pagerank", help="Rank the vertices.", rich_help_panel=_ANALYSIS)
    ] = False,
    weighted: Annotated[
        bool, typer.Option("--weighted", help="PageRank that follows the weights.", rich_help_panel=_ANALYSIS)
    ] = False,
    personalize: Annotated[
        str | None,
        typer.Option(metavar="ID,ID", help="PageRank that restarts here.", rich_help_panel=_ANALYSIS),
    ] = None,
    damping: Annotated[
        float | None,
        typer.Option(
            help=f"For PageRank; {PAGERANK_DEFAULTS.damping} by default.", rich_help_panel=_ANALYSIS
        ),
    ] = None,
    iterations: Annotated[
        int | None,
        typer.Option(min=0, max=10**9, help="Exactly so many of PageRank.", rich_help_panel=_ANALYSIS),
    ] = None,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Turn an edge list with any ids into a CSR graph, and find its communities, ranks or paths."""
    ranks = context.obj
    with together(ranks):
        analysis = Analysis(
            components=components,
            bfs=bfs,
            shortest_paths=shortest_paths,
            pagerank=pagerank or personalize is not None,
            personalize=split_list(personalize),
            damping=damping,
            iterations=iterations,
            weighted=weighted,
            leiden=leiden,
            resolution=resolution,
            seed=seed,
            cores=cores,
            triangles=triangles,
        )
        if bool(files) == (rmat is not None) or (vertices and not files):
            raise InputError("give either edge files or --rmat SCALE")
        execution = execution_options(device, shards, memory, ranks)
        inputs = (files or []) + (vertices or [])
        check_outputs(outputs or [], inputs, GRAPH_SUFFIXES)
        check_outputs([plot], inputs, PICTURE_SUFFIXES)

    with progress_bar(ranks) as progress, on_progress(progress):
        edges: tuple[Any, ...]
        if rmat is not None:
            edges = rmat_edges(rmat, seed=seed, **execution)
            provenance = provenance_figures([Provenance(["source", "target"], format="generated")])
        elif [path.suffix.lower() for path in inputs] == [".npz"] and file_format is None:
            if columns is not None:
                raise InputError(f"{inputs[0]}: a saved graph has no columns to choose")
            table = read_saved_edges(inputs[0], ranks)
            edges, provenance = (replace(table, weights=[]) if no_weights else table,), table.provenance
        else:
            table = read_edges(
                files or [],
                format=file_format,
                vertices=vertices or None,
                columns=split_list(columns),
                weights=not no_weights,
                header=header,
                separator="\t" if separator == "\\t" else separator,
                decimal_comma=decimal_comma,
                bipartite=bipartite,
                comm=ranks,
            )
            edges, provenance = (table,), table.provenance
        options: dict[str, Any] = dict(
            execution, order=order.value, duplicates=duplicates and duplicates.value
        )
        result = build_graph(
            *edges,
            symmetrize=symmetrize,
            drop_loops=drop_loops,
            transpose=transpose,
            positions=positions,
            **options,
        )
        figures = provenance | result.figures() | run_figures(result)

        answers = analysis.run(result, ranks)
        for output in outputs or []:
            result.save(output, **answers.values)
        if plot:
            progress("drawing", 0)
            if answers.communities is None:
                plot_graph(result, plot, ranks)
            else:
                plot_communities(answers.communities, plot, ranks)
    print_figures(figures | answers.figures, as_json, ranks, ANSWER_FORMATS)
