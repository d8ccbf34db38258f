"""Digests recorded from the CPU, and what they are of. Changing one changes the format."""

import numpy as np
import shardwork as sw
from flow_oracle import EVERY_SCHEME
from graph_oracle import planted_edges
from knn_oracle import clustered
from support import uniform

RECORDED = {
    ("index", "float32"): "v1:0b67a9b633ad8bd7",
    ("density", "float64"): "v1:71063d7f906c43cf",
    ("points", "float32"): "v1:339426fd67bb540c",
    ("points", "float64"): "v1:22f858dc32ebad2c",
}
SIZE, ORIGIN = (0.7, 0.9, 1.1), (0.3, -20, 5)


GRAPHS = {
    "v1:66b4378c261d7527": {},
    "v1:97e0e607f0cf12f7": {"order": "degree", "positions": True, "transpose": True},
    "v1:fd5f77cebb9de755": {"order": "degree", "symmetrize": True, "drop_loops": True, "duplicates": "sum"},
}
RMAT = "v1:3e51d2c068f1db2e"


LEIDEN = {
    ("planted", 0.47685989885830116): "v1:ee740c98fe9d7f3a",
    ("weighted", 0.12517257603421247): "v1:85d287025e12b217",
    ("unweighted", 0.10465473320800811): "v1:62cc50ee415eb4a7",
}


def leiden_graph(kind, **split):
    if kind == "planted":
        return sw.build_graph(*planted_edges(6000, 30, 0.5), symmetrize=True, drop_loops=True, **split)
    sources, targets = sw.rmat_edges(12, **split)  # directed, with loops, repeats and long rows
    return sw.build_graph(sources, targets, uniform(len(sources)) if kind == "weighted" else None, **split)


KNN = {
    "v1:9612f046662f4263": {},
    "v1:367410cb4f4cf11e": {"exact": True, "metric": "inner_product", "include_self": True},
    "v1:fa78d97b0ba57187": {"metric": "cosine", "start": "random", "seed": 5},
}
SEARCHES = {
    "index": "v1:d25123e7f52de83e",
    "hits": "v1:4e04bbfc9e653d46",
    "masked hits": "v1:9dac9291017c6da4",
    "points": "v1:a4f76a8697bd58e7",
    "copies": "v1:c7bfedb693b78352",
    "manhattan": "v1:331ca79875b29eca",
    "hamming": "v1:ad3abc9a4e897840",
    "correlation": "v1:5e4fb9c85207c60e",
    "radius": "v1:fac532c93f185430",
    "radius of points": "v1:9a9d454936217db5",
    "clusters": "v1:60b457bbc7b62249",
}
FLOWS = {"float32": "7452c55d8e82e51d", "float64": "88d0183abaa3d2f8"}
FLOOD = "v1:dbddd0d4987af7a0"
STUDIES = {1: "v1:4b1e47398ac868b3", 3: "v1:cc2509f4f9a7195f"}


def searches(own=lambda rows: rows, **split):
    """The digests of SEARCHES. `own` picks this rank's rows."""
    table = clustered(10_600, 20)
    vectors, more, queries = map(own, np.split(table, [9000, 10_200]))
    index = sw.VectorIndex(vectors, metric="cosine", **split)
    index.add(more)
    points = own(table[:, :3].astype(np.float64) + 1e6)
    copies = own(table[np.maximum(np.arange(len(table)), 1500)])
    return {
        "index": index.digest,
        "hits": index.search(queries, 7).digest,
        "masked hits": index.search(queries, 7, mask=uniform(10_200) < 0.6).digest,
        "points": sw.knn_graph(points, 9, **split).digest,
        "copies": sw.knn_graph(copies, 9, **split).digest,
        "manhattan": sw.knn_graph(queries, 9, metric="manhattan", **split).digest,
        "hamming": sw.knn_graph(queries > 0, 9, metric="hamming", **split).digest,
        "correlation": sw.knn_graph(queries, 9, metric="correlation", **split).digest,
        "radius": sw.radius_graph(vectors, 2.5, **split).digest,
        "radius of points": sw.radius_graph(points, 0.3, **split).digest,
        "clusters": sw.cluster(vectors, **split).digest,
    }


def every_scheme(dtype, **split):
    """One digest for all schemes, each on a case with walls, a fixed side, or gravity."""
    digests = []
    for number, (equation, scheme) in enumerate(EVERY_SCHEME):
        name = (
            ["rayleigh-taylor", "shock-bubble", "vortex"][number % 3] if equation == "euler" else "dam-break"
        )
        simulation = sw.Simulation(name, cells=(83, 38), scheme=scheme, dtype=dtype, **split)
        simulation.advance(steps=15)
        digests.append(int(simulation.digest[3:], 16))
    return f"{sum(digests) % 2**64:016x}"


def flood(part=np.s_[:, :], **split):
    bed = np.where(uniform((40, 70), 1) < 0.02, np.nan, uniform((40, 70))).astype(np.float32)
    sides = {"west": {"level": ([0, 9], [0.5, 1.5])}, "north": "open"}
    simulation = sw.Simulation(
        "shallow-water", bed=bed[part], manning=0.03, level=0.5, rain=900, boundaries=sides, **split
    )
    simulation.advance(steps=60)
    return simulation


def study(coarsen, part=np.s_[:, :], **split):
    """A flood with every feature, whose structures cross the seams of any split."""
    shape = (48, 72)
    bed = np.where(uniform(shape, 1) < 0.02, np.nan, 0.3 * uniform(shape)) - 0.01 * np.arange(72)
    rating = {"levels": [-1, 1], "discharges": [0, 2]}
    return sw.Simulation(
        "shallow-water",
        bed=bed.astype(np.float32)[part],
        cells=shape[::-1],
        coarsen=coarsen,
        manning=0.03,
        level=0.1,
        hazard=True,
        soil=(uniform(shape, 2) < 0.5).astype(np.int32)[part],
        losses=[{"initial": 1, "continuing": 50}, {"conductivity": 20, "suction": 100, "deficit": 0.3}],
        rain_grid={"times": [0, 3], "rates": 2000 * uniform((2, 3, 4), 3), "cell_size": 20},
        inflows=[{"line": [(2, 3), (5, 45)], "discharge": ([0, 5], [5, 20])}],
        levels=[{"polygon": [(60, 15), (70, 15), (70, 33)], "level": ([0, 9], [0.1, -0.1])}],
        outlets=[
            {"line": [(72, 0), (72, 14)], "slope": 0.01},
            {"line": [(20, 48), (60, 48)], "rating": rating},
        ],
        weirs=[{"line": [(30, 48), (42, 0)], "crest": [0, 0.2]}],
        culverts=[{"line": [(10.5, 5.5), (60.5, 40.5)], "diameter": 0.5}],
        pumps=[
            {"line": [(55.5, 4.5), (15.5, 40.5)], "discharge": 0.2, "start_level": 0.08, "stop_level": 0.05}
        ],
        sections=[{"line": [(15, 48), (50, 0)]}],
        **split,
    )
