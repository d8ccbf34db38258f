"""Sets the measured figures beside the peers' and the hardware's limits."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

CELLS = 8192**2


class Tables:
    """The benchmarks' Markdown, by their names."""

    def __init__(self, blocks: dict[str, str]) -> None:
        self._blocks = blocks

    def rows(self, name: str) -> list[list[str]]:
        """Without the header; none if there is no such table."""
        lines = self._blocks.get(name, "").splitlines()[2:]
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]

    def figure(self, job: str, row: str, column: str) -> float:
        header, *rows = (
            [cell.strip() for cell in line.split("|")[1:]] for line in self._blocks[job].splitlines()
        )
        return next(float(cells[header.index(column)]) for cells in rows if cells[:1] == [row])

    def ms(self, job: str, row: str) -> float:
        return self.figure(job, row, "ms a step" if job == "flow" else "ms")

    def limit_ms(self, job: str, row: str) -> float:
        return (
            step_ms(self.figure(job, row, "limit")) if job == "flow" else self.figure(job, row, "limit, ms")
        )


def step_ms(giga_updates_a_second: float) -> float:
    return CELLS / giga_updates_a_second / 1e6


@dataclass(frozen=True)
class Comparison:
    job: str
    row: str
    title: str
    peer: str
    peer_ms: float  # measured separately, on the same kind of GPU
    is_headline: bool = False


COMPARISONS = [
    Comparison("voxels", "torus, 10M, index", "10M points on a torus to an index grid", "NanoVDB", 3.11),
    Comparison(
        "voxels", "torus, 100M, index", "100M points on a torus to an index grid", "NanoVDB", 19.5, True
    ),
    Comparison("voxels", "cube, 10M, index", "10M points in a cube to an index grid", "NanoVDB", 9.62),
    Comparison(
        "voxels", "torus, 100M, Point grid", "100M points on a torus to a Point grid", "NanoVDB", 27.1
    ),
    Comparison("graph", "scale 22, plain", "67M edges to CSR", "cuGraph", 36.5),
    Comparison("graph", "scale 24, plain", "268M edges to CSR", "cuGraph", 167, True),
    Comparison("graph", "scale 26, plain", "1,074M edges to CSR", "cuGraph", 1037),
    Comparison(
        "knn", "mixture 1M x 128, k 32, default", "1M x 128 vectors to 32 neighbours", "cuVS", 5500, True
    ),
    Comparison(
        "knn", "mixture 2.5M x 128, k 56, default", "2.5M x 128 vectors to 56 neighbours", "cuVS", 17900
    ),
    Comparison("knn", "Fashion-MNIST 60k x 784, k 32", "Fashion-MNIST to 32 neighbours", "cuVS", 640),
    Comparison(
        "flow",
        "Euler kp07-split, float32",
        "an Euler step on 8192² cells",
        "FiniteVolumeGPU",
        step_ms(8.5),
        True,
    ),
    Comparison(
        "flow",
        "shallow water kp07-split, float32",
        "a shallow-water step, split",
        "FiniteVolumeGPU",
        step_ms(9.8),
    ),
    Comparison(
        "flow",
        "shallow water kp07, float32",
        "a shallow-water step, two stages",
        "FiniteVolumeGPU",
        step_ms(7.1),
    ),
]

# A job, a smaller and a larger row of its table, and how many times as large that is.
GROWTH = [
    ("voxels", "torus, 10M, index", "torus, 100M, index", 10),
    ("voxels", "torus, 100M, index", "torus, 1G, index", 10),
    ("graph", "scale 22, plain", "scale 26, plain", 16),
    ("knn", "mixture 1M x 128, k 32, default", "mixture 10M x 128, k 32", 10),
    ("flow", "Euler kp07-split, float32, 2592 x 2592", "Euler kp07-split, float32", 10),
]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _shown(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}" if ms >= 1 else f"{ms:.2f}"


def _cells(tables: Tables, each: Comparison) -> list[str]:
    ours = tables.ms(each.job, each.row)
    return [each.title, _shown(ours), f"{each.peer}: {_shown(each.peer_ms)}", f"{each.peer_ms / ours:.1f}"]


def summary_table(tables: Tables) -> str:
    rows = [[*_cells(tables, each), _shown(tables.limit_ms(each.job, each.row))] for each in COMPARISONS]
    return _table(["work", "Shardwork, ms", "peer †, ms", "times as fast", "hardware limit, ms"], rows)


def _least_favourable(tables: Tables, job: str) -> list[str]:
    """Against a peer, or against the few lines of PyTorch that a user would write."""
    rows = [_cells(tables, each) for each in COMPARISONS if each.job == job]
    for title, ours, plain in tables.rows(f"{job}_everyday"):
        if plain:
            ratio = float(plain.replace(",", "")) / float(ours.replace(",", ""))
            rows.append([title, ours, f"plain PyTorch: {plain}", f"{ratio:.1f}"])
    return min(rows, key=lambda cells: float(cells[-1]))


def readme_table(tables: Tables) -> str:
    rows = []
    for each in COMPARISONS:
        if each.is_headline:
            rows += [[each.job, *_cells(tables, each)], ["", *_least_favourable(tables, each.job)]]
    return _table(["job", "work", "Shardwork, ms", "the usual tool, ms", "times as fast"], rows)


def growth_table(tables: Tables) -> str:
    rows = []
    for job, small, large, size in GROWTH:
        column, per_item = ("peak bytes an edge", size) if job == "graph" else ("peak, MB", 1)
        memory = per_item * tables.figure(job, large, column) / tables.figure(job, small, column)
        rows.append(
            [small, large, str(size), f"{tables.ms(job, large) / tables.ms(job, small):.1f}", f"{memory:.1f}"]
        )
    return _table(["from", "to", "times the size", "times the time", "times the memory"], rows)


def draw_chart(tables: Tables, path: Path) -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    titles = [each.title for each in COMPARISONS]
    limits = [tables.limit_ms(each.job, each.row) for each in COMPARISONS]
    theirs = [each.peer_ms for each in COMPARISONS]
    axes.hlines(titles, limits, theirs, color="0.85", zorder=0)
    axes.scatter(limits, titles, marker="|", s=120, color="0.3", label="hardware limit")
    axes.scatter(
        [tables.ms(each.job, each.row) for each in COMPARISONS], titles, color="C0", label="Shardwork"
    )
    axes.scatter(theirs, titles, facecolor="white", edgecolor="C1", label="peer, measured separately")
    for each in COMPARISONS:
        axes.annotate(each.peer, (each.peer_ms, each.title), (7, -3), textcoords="offset points", color="C1")
    axes.set(xscale="log", xlabel="milliseconds on one H100", xlim=(min(limits) / 2, 4 * max(theirs)))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
