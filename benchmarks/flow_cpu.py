"""Times Kelvin-Helmholtz in float64 on one core, beside PyClaw's classic second-order Euler solver."""

import importlib.util
import os
import time

os.environ["OMP_NUM_THREADS"] = "1"

import shardwork as sw
from timing import skip

CELLS, STEPS = (1024, 512), 20


def pyclaw_rate(start: sw.Simulation, is_split: bool) -> float:
    from clawpack import pyclaw, riemann

    solver = pyclaw.ClawSolver2D(riemann.euler_4wave_2D)
    solver.all_bcs, solver.dimensional_split, solver.dt_initial = pyclaw.BC.periodic, is_split, 1e-4
    domain = pyclaw.Domain([0, 0], [2, 1], CELLS)
    solution = pyclaw.Solution(4, domain)
    solution.problem_data["gamma"] = 1.4
    solution.q[...] = start.state.transpose(0, 2, 1)
    solver.setup(solution)
    solver.evolve_to_time(solution)
    began = time.perf_counter()
    for _ in range(STEPS):
        solver.evolve_to_time(solution)
    return CELLS[0] * CELLS[1] * STEPS / (time.perf_counter() - began)


def main() -> None:
    if importlib.util.find_spec("clawpack") is None:
        skip("PyClaw is not installed")
    simulation = sw.Simulation("kelvin-helmholtz", cells=CELLS, dtype="float64", device="cpu")
    simulation.advance(steps=5 * STEPS)
    ours = CELLS[0] * CELLS[1] * simulation.steps / simulation.seconds
    print(f"| one core | M updates a second | ratio |\n|---|---|---|\n| Shardwork | {ours / 1e6:.1f} | |")
    for name, is_split in ("split", True), ("unsplit", False):
        theirs = pyclaw_rate(simulation, is_split)
        print(f"| PyClaw, {name} | {theirs / 1e6:.2f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
