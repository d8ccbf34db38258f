"""`shardwork info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _core
from .._ranks import has_mpi
from ..flow.frames import describe_frames
from ..flow.simulation import Simulation, is_checkpoint
from ..formats.npz import describe_result
from ..voxels import load_grid
from .common import Json, print_figures
from .knn import KNN_FORMATS
from .voxels import GRID_FORMATS


def _build_figures() -> dict[str, Any]:
    build = _core.build_info()
    return {
        "version": build.version,
        "cuda": build.cuda,
        "mpi": has_mpi(),
        "avx2": build.avx2,
        "threads": build.threads,
        "gpus": [
            f"cuda:{number} {gpu.name}, {gpu.bytes / 2**30:.0f} GiB"
            + ("" if gpu.usable else ", which this build has no code for")
            for number, gpu in enumerate(build.gpus)
        ],
    }


def _grid_figures(file: Path, ranks: _core.Ranks | None) -> dict[str, Any]:
    try:
        return load_grid(file, device="cpu", comm=ranks).figures()
    except _core.InputError as error:
        if file.suffix.lower() == ".nvdb":
            raise
        raise _core.InputError(
            f"{error}; info reads only .nvdb, .npz and .nc files, and checkpoints"
        ) from None


def info(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="A .nvdb, .npz or .nc file, or a checkpoint.")] = None,
    as_json: Json = False,
) -> None:
    """Describe this build and its devices, or check a result file and say what it holds."""
    if file is None:
        figures = _build_figures()
    elif file.suffix.lower() == ".npz":
        figures = describe_result(file)
    elif file.suffix.lower() == ".nc":
        figures = describe_frames(file)
    elif is_checkpoint(file):
        figures = {"job": "flow checkpoint"} | Simulation.resume(
            file, device="cpu", comm=context.obj
        ).figures()
    else:
        figures = _grid_figures(file, context.obj)
    print_figures(figures, as_json, context.obj, {**GRID_FORMATS, **KNN_FORMATS})
