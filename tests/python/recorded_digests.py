"""Digests recorded from the CPU, and what they are of. Changing one changes the format."""

import numpy as np
import shardwork as sw
from flow_oracle import EVERY_SCHEME
from graph_oracle import planted_edges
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
    "v1:6ea6daadaeac74d1": {},
    "v1:367410cb4f4cf11e": {"exact": True, "metric": "inner_product", "include_self": True},
    "v1:fa78d97b0ba57187": {"metric": "cosine", "start": "random", "seed": 5},
}
FLOWS = {"float32": "7452c55d8e82e51d", "float64": "88d0183abaa3d2f8"}
FLOOD = "v1:42faefd59906f193"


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
