"""`shardwork graph`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .._core import InputError, Ranks
from .._execution import on_progress
from .._ranks import gather, together
from ..formats.edges import EDGE_FORMATS, read_edges
from ..formats.edges.saved import read_saved_edges
from ..formats.graph_files import GRAPH_SUFFIXES
from ..formats.provenance import Provenance, provenance_figures
from ..graph import (
    GRAPH_DEFAULTS,
    PAGERANK_DEFAULTS,
    RMAT_DEFAULTS,
    UNREACHABLE,
    Graph,
    Label,
    build_graph,
    rmat_edges,
)
from ..plots import PICTURE_SUFFIXES, plot_graph
from .common import (
    DecimalComma,
    Device,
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

Order = StrEnum("Order", "id degree keep")
Duplicates = StrEnum("Duplicates", "keep first min max sum")
_ANALYSIS = "Analysis"


def _label(graph: Graph, text: str) -> Label:
    if graph.has_string_labels:
        return text
    if not text.removeprefix("-").isdecimal() or not -(2**63) <= int(text) < 2**63:
        raise InputError(f"the graph has no vertex with the label {text}")
    return int(text)


def _highest(graph: Graph, pageranks: Any, ranks: Ranks | None) -> Label | None:
    """The label with the highest rank; of several, the first vertex's."""
    labels = graph.labels
    best = pageranks.argmax() if len(labels) else None
    candidates = gather(
        ranks, None if best is None else (pageranks[best], labels[best : best + 1].tolist()[0])
    )
    return max(filter(None, candidates), key=lambda candidate: candidate[0], default=(0, None))[1]


def graph(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help=f"{EDGE_FORMATS.titles()}; .gz too. Or one saved graph (.npz)."),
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
    seed: Annotated[int, typer.Option(help="For --rmat.")] = RMAT_DEFAULTS.seed,
    components: Annotated[
        bool, typer.Option("--components", help="Find weak components.", rich_help_panel=_ANALYSIS)
    ] = False,
    bfs: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Find depths from this vertex.", rich_help_panel=_ANALYSIS),
    ] = None,
    pagerank: Annotated[
        bool, typer.Option("--pagerank", help="Rank the vertices.", rich_help_panel=_ANALYSIS)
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
    """Turn an edge list with any ids into a renumbered CSR graph."""
    ranks = context.obj
    with together(ranks):
        if not (pagerank or personalize is not None) and (damping is not None or iterations is not None):
            raise InputError("--damping and --iterations need --pagerank")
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

        values = {}
        if components:
            figures["components"], values["component"] = result.weak_components()
        if bfs is not None:
            values["depth"] = result.bfs(_label(result, bfs))
            figures["reached"] = sum(gather(ranks, int((values["depth"] != UNREACHABLE).sum())))
        if pagerank or personalize is not None:
            restarts = (
                None
                if personalize is None
                else [_label(result, text) for text in split_list(personalize) or []]
            )
            values["pagerank"] = result.pagerank(
                PAGERANK_DEFAULTS.damping if damping is None else damping,
                personalization=restarts,
                iterations=iterations,
            )
            figures["pagerank"] = "unweighted"
            figures["top_ranked"] = _highest(result, values["pagerank"], ranks)
        for output in outputs or []:
            result.save(output, **values)
        if plot:
            progress("drawing", 0)
            plot_graph(result, plot, ranks)
    print_figures(figures, as_json, ranks, {"top_ranked": str})
