"""The questions that `shardwork graph` answers, and how its summary shows the answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import InputError, Ranks
from .._ranks import gather
from ..graph import LEIDEN_DEFAULTS, PAGERANK_DEFAULTS, UNREACHABLE, Communities, Graph, Label
from .common import Formats

_SHOWN = 5
ANSWER_FORMATS: Formats = {
    "top_ranked": str,
    "top_ranks": lambda top: ", ".join(f"{each['label']} {each['rank']:.4g}" for each in top) or "none",
    "modularity": "{:.4f}".format,
    "largest": lambda top: ", ".join(f"{each['size']:,} around {each['hub']}" for each in top) or "none",
}


@dataclass
class Answers:
    figures: dict[str, Any] = field(default_factory=dict)
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    """For each of this rank's vertices."""
    communities: Communities | None = None


def _label(graph: Graph, text: str) -> Label:
    if graph.has_string_labels:
        return text
    if not text.removeprefix("-").isdecimal() or not -(2**63) <= int(text) < 2**63:
        raise InputError(f"the graph has no vertex with the label {text}")
    return int(text)


def _highest(
    labels: NDArray[Any], scores: NDArray[Any], count: int, ranks: Ranks | None
) -> list[tuple[Label, Any]]:
    """Collective. The labels with the highest scores; of equal ones, the first vertices'."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    rows = np.concatenate([np.flatnonzero(scores > least), np.flatnonzero(scores == least)[:count]])
    mine = list(zip(labels[rows].tolist(), scores[rows].tolist(), strict=True))
    return sorted((each for part in gather(ranks, mine) for each in part), key=lambda each: -each[1])[:count]


@dataclass(frozen=True)
class Analysis:
    components: bool
    bfs: str | None
    shortest_paths: str | None
    pagerank: bool
    personalize: list[str] | None
    damping: float | None
    iterations: int | None
    weighted: bool
    leiden: bool
    resolution: float | None
    seed: int
    cores: bool
    triangles: bool

    def __post_init__(self) -> None:
        if not self.pagerank and (self.damping is not None or self.iterations is not None):
            raise InputError("--damping and --iterations need --pagerank")
        if self.weighted and not (self.pagerank or self.leiden or self.shortest_paths is not None):
            raise InputError("--weighted needs --pagerank, --leiden or --shortest-paths")
        if self.resolution is not None and not self.leiden:
            raise InputError("--resolution needs --leiden")

    def run(self, graph: Graph, ranks: Ranks | None) -> Answers:
        """Collective. The graph gives NumPy arrays."""
        if self.weighted and not graph.is_weighted:
            raise InputError("--weighted: the edges have no weights; --columns can name them")
        if self.weighted and graph.weights_are_distances and (self.pagerank or self.leiden):
            raise InputError("--weighted: neighbours' distances would make far ones count for more")
        answers = Answers()
        figures, values = answers.figures, answers.values
        if self.components:
            figures["components"], values["component"] = graph.weak_components()
        if self.bfs is not None:
            values["depth"] = graph.bfs(_label(graph, self.bfs))
            figures["reached"] = sum(gather(ranks, int((values["depth"] != UNREACHABLE).sum())))
        if self.shortest_paths is not None:
            values["distance"] = graph.shortest_paths(_label(graph, self.shortest_paths))
            finite = values["distance"][np.isfinite(values["distance"])]
            figures["paths"] = sum(gather(ranks, len(finite)))
            figures["longest_path"] = max(gather(ranks, float(finite.max(initial=0))))
        if self.leiden:
            self._find_communities(graph, ranks, answers)
        if self.pagerank:
            self._rank(graph, ranks, answers)
        if self.cores:
            values["core"] = graph.core_numbers()
            figures["highest_core"] = max(gather(ranks, int(values["core"].max(initial=0))))
        if self.triangles:
            values["triangles"] = graph.triangle_counts()
            figures["triangles"] = sum(gather(ranks, int(values["triangles"].sum()))) // 3
        return answers

    def _find_communities(self, graph: Graph, ranks: Ranks | None, answers: Answers) -> None:
        found = graph.leiden(
            LEIDEN_DEFAULTS.resolution if self.resolution is None else self.resolution, self.seed
        )
        largest = []
        for number, size in enumerate(found.sizes[:_SHOWN].tolist()):
            members = found.membership == number
            ((hub, _),) = _highest(graph.labels[members], graph.degrees[members], 1, ranks)
            largest.append({"size": size, "hub": hub})
        answers.communities, answers.values["community"] = found, found.membership
        answers.figures |= {
            "leiden": "weighted" if graph.is_weighted and not graph.weights_are_distances else "unweighted",
            "communities": found.count,
            "modularity": found.modularity,
            "largest": largest,
            "leiden_digest": found.digest,
        }

    def _rank(self, graph: Graph, ranks: Ranks | None, answers: Answers) -> None:
        answers.values["pagerank"] = graph.pagerank(
            PAGERANK_DEFAULTS.damping if self.damping is None else self.damping,
            personalization=None
            if self.personalize is None
            else [_label(graph, text) for text in self.personalize],
            iterations=self.iterations,
            weighted=self.weighted,
        )
        top = _highest(graph.labels, answers.values["pagerank"], _SHOWN, ranks)
        answers.figures |= {
            "pagerank": "weighted" if self.weighted else "unweighted",
            "top_ranked": top[0][0] if top else None,
            "top_ranks": [{"label": label, "rank": rank} for label, rank in top],
        }
