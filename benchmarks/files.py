"""Times the command line from file to file, in a new process each time. The input is in the page cache."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import shardwork as sw
from inputs import mixture, torus
from pyarrow import csv
from timing import median_seconds

COMMANDS = {
    "start-up: 1,000 points": "voxels few.npy --voxel-size 1 -o out.nvdb",
    "torus, 100M points, `.npy`": "voxels torus.npy --voxel-size 1 -o out.nvdb",
    "graph, scale 22, text": "graph edges.txt --order degree -o out.npz",
    "mixture 1M x 128, `.npy`": "knn mixture.npy -k 32 -o out.npz",
    "Euler, 4096 x 4096, to t = 0.05": "flow kelvin-helmholtz --cells 4096 4096 --until 0.05 -o out.nc",
}


def write_inputs(folder: Path) -> None:
    np.save(folder / "few.npy", torus(1000))
    np.save(folder / "torus.npy", torus(100_000_000))
    np.save(folder / "mixture.npy", mixture(1_000_000))
    edges = pa.table(list(sw.rmat_edges(22, device="cpu")), ["source", "target"])
    csv.write_csv(edges, folder / "edges.txt", csv.WriteOptions(include_header=False, delimiter="\t"))


def time_command(name: str, arguments: list[str], folder: Path) -> None:
    command = [sys.executable, "-m", "shardwork", *arguments, "--json"]
    seconds, printed = median_seconds(lambda: subprocess.check_output(command, cwd=folder), 3, warm_up=False)
    read, written = (
        path.stat().st_size / 1e6 if path.exists() else 0
        for path in (folder / arguments[1], folder / arguments[-1])
    )
    print(f"| {name} | {read:,.0f} | {written:,.0f} | {seconds:.2f} | {json.loads(printed)['seconds']:.2f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        print("| input | read, MB | written, MB | s | of which the job |\n|---|---|---|---|---|")
        for name, command in COMMANDS.items():
            time_command(name, command.split(), Path(folder))


if __name__ == "__main__":
    main()
