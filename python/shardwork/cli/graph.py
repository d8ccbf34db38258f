"""`shardwork graph`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .._core import InputError
from .._execution import make_execution
from .._ranks import gather, together
from ..formats.edges import read_edges
from ..formats.graph_files import GRAPH_SUFFIXES, graph_figures
from ..graph import UNREACHABLE, Graph, Label, build_graph, rmat_edges
from ..plots import plot_graph
from .common import (
    DecimalComma,
    Device,
    Json,
    Memory,
    Plot,
    Shards,
    check_outputs,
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


def _highest(graph: Graph, ranks_of_vertices: Any, ranks: Any) -> Label | None:
    """The label with the highest rank; of several, the first vertex's."""
    labels = graph.labels
    best = ranks_of_vertices.argmax() if len(labels) else None
    candidates = gather(
        ranks, None if best is None else (ranks_of_vertices[best], labels[best : best + 1].tolist()[0])
    )
    return max(filter(None, candidates), key=lambda candidate: candidate[0], default=(0, None))[1]


def graph(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Text (gzipped too), Matrix Market, Parquet or .npy.")
    ] = None,
    order: Annotated[
        Order, typer.Option(help="Number vertices by id, by descending out-degree, or keep the ids.")
    ] = Order.id,
    symmetrize: Annotated[bool, typer.Option("--symmetrize", help="Add each edge's mirror.")] = False,
    drop_loops: Annotated[
        bool, typer.Option("--drop-loops", help="Drop edges from a vertex to itself.")
    ] = False,
    duplicates: Annotated[
        Duplicates | None, typer.Option(help="How parallel edges merge: keep, or min when symmetrizing.")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="Reverse every edge.")] = False,
    positions: Annotated[
        bool, typer.Option("--positions", help="Store each edge's place in the input.")
    ] = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="The graph (.npz, .mtx) or its vertices (.csv). May be repeated."
        ),
    ] = None,
    vertices: Annotated[
        list[Path] | None, typer.Option(help="A file of further vertices, one id a row.")
    ] = None,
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
    seed: Annotated[int, typer.Option(help="For --rmat.")] = 0,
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
        float | None, typer.Option(help="For PageRank; 0.85 by default.", rich_help_panel=_ANALYSIS)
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
        make_execution(device, shards, memory, ranks, None)
        check_outputs(outputs or [], GRAPH_SUFFIXES, plot, (files or []) + (vertices or []))

    with progress_bar(ranks) as progress:
        options: dict[str, Any] = {"device": device, "shards": shards, "memory": memory, "comm": ranks}
        if rmat is not None:
            edges: tuple[Any, ...] = rmat_edges(rmat, seed=seed, **options)
        else:
            choices: dict[str, Any] = {
                "columns": split_list(columns),
                "header": header,
                "decimal_comma": decimal_comma,
            }
            choices["separator"] = "\t" if separator == "\\t" else separator
            edges = (
                read_edges(
                    files or [], vertices=vertices or None, weights=not no_weights, comm=ranks, **choices
                ),
            )
        options |= {
            "order": order.value,
            "symmetrize": symmetrize,
            "drop_loops": drop_loops,
            "transpose": transpose,
        }
        options |= {
            "duplicates": duplicates and duplicates.value,
            "positions": positions,
            "progress": progress,
        }
        result = build_graph(*edges, **options)
        figures = graph_figures(result) | run_figures(result)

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
                0.85 if damping is None else damping, personalization=restarts, iterations=iterations
            )
            figures["top_ranked"] = _highest(result, values["pagerank"], ranks)
        for output in outputs or []:
            result.save(output, **values)
        if plot:
            progress("drawing", 0)
            plot_graph(result, plot, ranks)
    print_figures(figures, as_json, ranks)
