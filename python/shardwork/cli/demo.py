"""`shardwork demo`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray

from .._core import Error, FileError, InputError
from ..plots import plot_grid
from ..voxels import voxelize
from .common import Device


def _trefoil_points(count: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    along = random.uniform(0, 2 * np.pi, count)
    centres = np.column_stack(
        [np.sin(along) + 2 * np.sin(2 * along), np.cos(along) - 2 * np.cos(2 * along), -np.sin(3 * along)]
    )
    around = random.normal(size=(count, 3))
    return np.asarray(centres + 0.4 * around / np.linalg.norm(around, axis=1, keepdims=True), np.float32)


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder for the pictures.")] = Path(
        "demo"
    ),
    device: Device = "auto",
) -> None:
    """Run each job on 1 and on 4 shards: times, matching digests, pictures."""
    if context.obj is not None and context.obj.size > 1:
        raise InputError("the demo chooses its own shards: run it without mpirun")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"{folder}: cannot make the folder: {error.strerror}") from None

    points = _trefoil_points(2_000_000)
    voxelize(points, 0.02, device=device, shards=4)  # starts the devices, off the clock
    grids = [voxelize(points, 0.02, device=device, shards=shards) for shards in (1, 4)]
    print(f"voxels: {len(points):,} points on a knot to {grids[0].voxel_count:,} voxels")
    for grid in grids:
        print(f"  {grid.device}, shards {grid.shards}: {1000 * grid.seconds:7.1f} ms  {grid.digest}")
    if grids[0].digest != grids[1].digest:
        raise Error("the digests differ")
    plot_grid(grids[0], folder / "voxels.png")
    print(f"  the digests match; picture in {folder / 'voxels.png'}")
