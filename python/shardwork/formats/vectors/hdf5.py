"""Vectors in HDF5 files, such as those of ann-benchmarks and AnnData."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._arrays import Chunk
from ..._core import Error, InputError
from ..claims import refuse_beyond_memory
from ..missing_marks import marks_as_nan
from ..point_file import Column
from ..provenance import Provenance
from ..shares import Share, first_line
from .part import VectorChoices, VectorPart, chosen_dataset, share_of_matrix


def _dataset_name(path: Path, file: Any, wanted: str) -> str:
    import h5py

    if isinstance(file.get(wanted), h5py.Dataset):
        return wanted
    if isinstance(file.get(wanted), h5py.Group) and "indptr" in file[wanted]:
        raise InputError(f"{path}: '{wanted}' is a sparse matrix: choose a dense one with --dataset")
    shapes = {
        name: getattr(item, "shape", None) or () for name, item in file.items() if not hasattr(item, "keys")
    }
    # AnnData's one matrix at the top is the raw data, which is seldom the one that is meant.
    if "obs" in file or sum(len(shape) == 2 for shape in shapes.values()) != 1:
        file.visititems(
            lambda name, item: shapes.update({str(name): item.shape or ()} if hasattr(item, "shape") else {})
        )
    return chosen_dataset(path, shapes, wanted)


def read_cell_names(chunk: Chunk, dataset: str) -> NDArray[np.object_] | None:
    """The names of a chunk's rows, if it is from an AnnData file and has a row for each observation."""
    if Path(chunk.name).suffix.lower() != ".h5ad":
        return None
    import h5py

    with h5py.File(chunk.name) as file:
        matrix = _dataset_name(Path(chunk.name), file, dataset).lstrip("/")
        if matrix.partition("/")[0] not in ("X", "obsm", "layers") or "obs" not in file:
            return None
        index = f"obs/{_text(file['obs'].attrs.get('_index'))}"
        names = file.get(f"{index}/values" if isinstance(file.get(index), h5py.Group) else index)
        if names is None or names.shape != file[matrix].shape[:1] or not h5py.check_string_dtype(names.dtype):
            return None
        return np.asarray(names.asstr(errors="replace")[chunk.first_row : chunk.first_row + len(chunk.array)])


def _text(value: Any) -> str | None:
    return (
        value.decode(errors="replace") if isinstance(value, bytes) else None if value is None else str(value)
    )


def _unpacked(rows: Column, attributes: Any) -> Column:
    """By NetCDF's conventions. A missing value becomes NaN, which the job names."""
    for name in "_FillValue", "missing_value":
        for mark in np.ravel(attributes.get(name, [])):
            rows = marks_as_nan(rows, mark)
    if "scale_factor" in attributes or "add_offset" in attributes:
        return np.asarray(rows * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0))
    return rows


def read_hdf5(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    import h5py

    try:
        with h5py.File(path) as file:
            name = _dataset_name(path, file, choices.dataset)
            matrix = file[name]
            if matrix.ndim == 2:
                rows, length = matrix.shape
                begin, end = share.of(rows)
                refuse_beyond_memory(
                    path, f"{rows} x {length} values", (end - begin) * length * matrix.dtype.itemsize
                )
            return VectorPart(
                _unpacked(share_of_matrix(path, matrix, share), matrix.attrs),
                Provenance([name], [_text(matrix.attrs.get("units")) or ""]),
                metric=_text(file.attrs.get("distance")),
            )
    except Error:
        raise
    except (RuntimeError, LookupError, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{path}: not a whole HDF5 file: {first_line(error)}") from None
