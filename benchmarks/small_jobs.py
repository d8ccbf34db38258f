"""What a small job costs on the GPU: its time from Python, its kernel launches and its waits."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import shardwork as sw
import torch
from timing import median_seconds


def count_calls(job: Callable[[], object]) -> tuple[int, int]:
    """The kernels that it launches, and the times that it waits for its stream."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        job()
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        profile.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
    launches = sum(event.get("cat") == "kernel" for event in events)
    return launches, sum(event["name"] == "cudaStreamSynchronize" for event in events)


def main() -> None:
    torch.manual_seed(0)
    points = 10 * torch.rand(1000, 3, device="cuda")
    sources, targets = torch.randint(500, (2, 1000), device="cuda")
    simulation = sw.Simulation("dam-break", cells=(32, 32), device="cuda")
    jobs = {
        "1,000 points to a grid": lambda: sw.voxelize(points),
        "1,000 edges to CSR": lambda: sw.build_graph(sources, targets),
        "1,000 points to 5 neighbours": lambda: sw.knn_graph(points, 5),
        "one step of 32 x 32 cells": lambda: simulation.advance(steps=1),
    }
    print("| job | µs | launches | waits |\n|---|---|---|---|")
    times = {name: median_seconds(job, repeats=201)[0] for name, job in jobs.items()}
    for name, job in jobs.items():
        launches, waits = count_calls(job)
        print(f"| {name} | {1e6 * times[name]:.0f} | {launches} | {waits} |")


if __name__ == "__main__":
    main()
