"""The NetCDF file of a run, which grows by whole frames.

It has the classic layout: a header, and then one record for each frame. A frame is appended and flushed
before the header counts it, so the file is whole whenever the run stops. The library writes the header.
A run holds a lock on its file, so that no other writes into it.
"""

import fcntl
import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._core import Error, FileError, InputError, Ranks
from .._ranks import is_first, together
from ..formats.figures import stored_figures
from ..formats.netcdf_header import check_netcdf_header, first_variable_offset
from ..formats.shares import first_line, reading
from .simulation import Simulation

MEANINGS = {
    "rho": ("density", "kg m-3"),
    "rho_u": ("momentum in x", "kg m-2 s-1"),
    "rho_v": ("momentum in y", "kg m-2 s-1"),
    "E": ("total energy", "J m-3"),
    "h": ("depth", "m"),
    "hu": ("discharge in x", "m2 s-1"),
    "hv": ("discharge in y", "m2 s-1"),
    "max_depth": ("greatest depth", "m"),
    "max_speed": ("greatest speed", "m s-1"),
    "arrival_time": ("time of arrival", "s"),
    "bed": ("bed elevation", "m"),
    "manning": ("Manning's n", "s m-1/3"),
    "soil": ("place in the list of losses", "1"),
    "infiltrated": ("depth lost to the ground", "m"),
    "level": ("water level", "m"),
    "max_level": ("greatest water level", "m"),
    "u": ("velocity in x", "m s-1"),
    "v": ("velocity in y", "m s-1"),
    "speed": ("speed", "m s-1"),
    "max_depth_speed": ("greatest depth x speed", "m2 s-1"),
    "hazard": ("hazard class, H1 to H6", "1"),
}
_ADDED_BY_VERSION = {1: (), 2: ("level", "u", "v")}
"""What a frame holds after the conserved variables. Only floods have version 2."""
_BAND_CELLS = 1 << 23
_COUNT_AT = 4


def bands_of(simulation: Simulation, name: str, step: int = 1) -> Iterator[NDArray[Any]]:
    """Collective. Every `step`-th cell of a field, from the south, in pieces that the first rank can hold."""
    nx, ny = simulation.cells
    rows = max(1, _BAND_CELLS // nx // step) * step
    for first in range(0, ny, rows):
        yield np.ascontiguousarray(
            simulation.gather(name, range(first, min(ny, first + rows), step), range(0, nx, step))
        )


@contextmanager
def _writing(path: Path, ranks: Ranks | None) -> Iterator[None]:
    with together(ranks):
        try:
            yield
        except Error:
            raise
        except (OSError, RuntimeError) as error:
            raise FileError(f"{path}: cannot write: {getattr(error, 'strerror', error)}") from None


def _locked(path: Path) -> BinaryIO:
    file = path.open("r+b")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise FileError(f"{path}: another run is writing this file: wait for it, or choose another") from None
    except OSError:
        pass  # some cluster file systems have no locks
    return file


def _time_attributes(start: datetime | None) -> dict[str, str]:
    if start is None:
        return {"long_name": "time", "units": "s", "axis": "T"}
    return {
        "long_name": "time",
        "standard_name": "time",
        "units": f"seconds since {start.replace(tzinfo=None)}",
        "calendar": "proleptic_gregorian",
        "axis": "T",
    }


def _grid_mapping(crs: str) -> dict[str, Any]:
    import pyproj

    return {**pyproj.CRS(crs).to_cf(), "crs_wkt": crs, "spatial_ref": crs}


class FrameFile:
    """All calls are collective, and the first rank writes."""

    def __init__(self, path: Path, simulation: Simulation, ranks: Ranks | None) -> None:
        self._path, self._simulation, self._ranks = path, simulation, ranks
        self._field_bytes = simulation.cells[0] * simulation.cells[1] * simulation.dtype.itemsize
        self._set_version(2 if simulation.is_flood else 1)
        self._is_wide = self._field_bytes > 2**32 - 4
        self._count = self._first_frame_at = 0
        self._file: BinaryIO | None = None

    def _set_version(self, version: int) -> None:
        self._version, self._names = version, (*self._simulation.variable_names, *_ADDED_BY_VERSION[version])
        self._frame_bytes = 8 + len(self._names) * self._field_bytes

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write_header(self, draft: Path, attributes: Mapping[str, Any], crs: str) -> None:
        import netCDF4

        simulation = self._simulation
        mapping = _grid_mapping(crs) if crs else {}
        source = f"Shardwork {version('shardwork')}"
        # CF has no time without a date, and names only some projections.
        follows_cf = simulation.start is not None and (not crs or "grid_mapping_name" in mapping)
        with netCDF4.Dataset(
            draft, "w", format="NETCDF3_64BIT_DATA" if self._is_wide else "NETCDF3_64BIT_OFFSET"
        ) as file:
            file.set_fill_off()
            file.setncatts({"Conventions": "CF-1.8", "history": f"made by {source}"} if follows_cf else {})
            file.setncatts({"source": source, "shardwork_version": self._version, "first_frame_at": 0.0})
            file.setncatts(
                {**attributes, **simulation.settings(), "settings": json.dumps(simulation.settings())}
            )
            file.createDimension("time", None)
            file.createVariable("time", "f8", "time").setncatts(_time_attributes(simulation.start))
            for axis, name in (1, "y"), (0, "x"):
                file.createDimension(name, simulation.cells[axis])
                file.createVariable(name, "f8", name).setncatts(
                    {
                        "standard_name": f"projection_{name}_coordinate",
                        "long_name": f"{name} of the cell centre",
                        "units": "m",
                        "axis": name.upper(),
                    }
                )
            if crs:
                file.createVariable("crs", "i4").setncatts(mapping)
            for name in (*self._names, *["bed"] * simulation.is_flood):
                variable = file.createVariable(
                    name,
                    simulation.dtype.str[1:],
                    ("y", "x") if name == "bed" else ("time", "y", "x"),
                    fill_value=np.nan if name == "level" else None,
                )
                variable.setncatts(
                    {"long_name": MEANINGS[name][0], "units": MEANINGS[name][1]}
                    | ({"grid_mapping": "crs"} if crs else {})
                )
            for axis, name in enumerate("xy"):
                file[name][:] = (
                    simulation.origin[axis]
                    + (np.arange(simulation.cells[axis]) + 0.5) * simulation.cell_size[axis]
                )
        with draft.open("rb") as header:
            self._first_frame_at = first_variable_offset(header)  # the time, with which a frame begins
        with netCDF4.Dataset(draft, "a") as file:
            file.first_frame_at = float(self._first_frame_at)
        os.truncate(draft, self._first_frame_at)  # the library may have padded it

    def _at(self, offset: int) -> BinaryIO:
        assert self._file is not None
        self._file.seek(offset)
        return self._file

    def _write_field(self, name: str, offset: int) -> None:
        for band in bands_of(self._simulation, name):
            with _writing(self._path, self._ranks):
                if is_first(self._ranks):
                    offset += self._write(offset, band.astype(band.dtype.newbyteorder(">")).data)

    def _write(self, offset: int, data: bytes | memoryview) -> int:
        count = self._at(offset).write(data)
        self._at(0).flush()
        return count

    def _set_count(self, count: int) -> None:
        os.fsync(self._at(0).fileno())
        self._write(_COUNT_AT, count.to_bytes(8 if self._is_wide else 4))
        self._count = count

    def _append_frame(self) -> None:
        start = self._first_frame_at + self._count * self._frame_bytes
        for number, name in enumerate(self._names):
            self._write_field(name, start + 8 + number * self._field_bytes)
        with _writing(self._path, self._ranks):
            if is_first(self._ranks):
                self._write(start, np.array(self._simulation.time, ">f8").tobytes())
                self._set_count(self._count + 1)

    def append(self) -> None:
        with _writing(self._path, self._ranks):
            if self._file and not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                raise FileError(f"{self._path}: another run has replaced this file")
        self._append_frame()

    def create(self, attributes: Mapping[str, Any], crs: str) -> None:
        """With the present state as its first frame. An earlier file stays until that is whole."""
        draft = self._path.with_name(f".shardwork-{os.getpid()}.draft")
        with ExitStack() as cleanup:
            with _writing(self._path, self._ranks):
                if is_first(self._ranks):
                    if self._path.is_file() and os.access(self._path, os.W_OK):
                        cleanup.enter_context(_locked(self._path))
                    cleanup.callback(draft.unlink, missing_ok=True)
                    self._write_header(draft, attributes, crs)
                    self._file = _locked(draft)
            if self._simulation.is_flood:
                self._write_field("bed", self._first_frame_at - self._field_bytes)
            self._append_frame()
            with _writing(self._path, self._ranks):
                if is_first(self._ranks):
                    draft.replace(self._path)

    def _check_frames_lie_as_said(self, times: NDArray[np.float64]) -> None:
        """The file is about to be cut, and written into, at the offsets that its header gives."""
        if self._path.stat().st_size < self._first_frame_at + len(times) * self._frame_bytes:
            raise InputError(f"{self._path}: it is cut short: write to a new file")
        for frame, time in enumerate(times):
            stored = self._at(self._first_frame_at + frame * self._frame_bytes).read(8)
            if stored != np.array(time, ">f8").tobytes():
                raise InputError(
                    f"{self._path}: frame {frame} is not where its header says: write to a new file"
                )

    def carry_on(self, run_id: str) -> int:
        """Keeps the frames up to the simulation's time.

        Returns, on the first rank, how many later ones went.
        """
        with _writing(self._path, self._ranks):
            if not is_first(self._ranks):
                return 0
            self._file = _locked(self._path)
            with opened_frames(self._path) as file:
                settings = json.loads(file.settings)
                if self._simulation.is_flood:  # earlier releases gave a flood's one scheme another name
                    settings["scheme"] = self._simulation.scheme
                if (getattr(file, "run", ""), settings) != (run_id, self._simulation.settings()):
                    raise InputError(
                        f"{self._path}: it belongs to another run than the checkpoint: write to a new file"
                    )
                times, self._first_frame_at = file["time"][:], int(file.first_frame_at)
                self._set_version(int(file.shardwork_version))
            count, kept = len(times), int(np.sum(times <= self._simulation.time))
            self._check_frames_lie_as_said(times)
            self._set_count(kept)
            self._file.truncate(self._first_frame_at + kept * self._frame_bytes)
            return count - kept


def _check_header(file: Any, size: int) -> None:
    """The library reads what a file lacks as zeros, however much the header claims."""
    is_compressible = file.data_model.startswith("NETCDF4")
    stored = [file["time"]] if is_compressible else file.variables.values()
    claimed = sum(math.prod(each.shape) * each.dtype.itemsize for each in stored)
    if claimed > size:
        raise ValueError(f"it is cut short: its header claims {claimed} bytes, and it has {size}")
    stored_figures(file.settings)
    has_names = all(isinstance(name, str) for name in (file.title, getattr(file, "run", "")))
    has_times = file["time"].dimensions == ("time",) and file["time"].dtype == np.float64
    if not (has_names and has_times and 0 < float(file.first_frame_at) <= size):
        raise ValueError("its header is damaged")


@contextmanager
def opened_frames(path: Path) -> Iterator[Any]:
    import netCDF4

    with reading(path), ExitStack() as stack:
        try:
            check_netcdf_header(stack.enter_context(path.open("rb")))
            file = stack.enter_context(netCDF4.Dataset(path.resolve()))
            stated = getattr(file, "shardwork_version", 0)
            if not any(np.array_equal(stated, known) for known in _ADDED_BY_VERSION):
                raise ValueError("not the output of a flow of this release")
            _check_header(file, path.stat().st_size)
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            raise InputError(f"{path}: {first_line(error)}") from None
        file.set_auto_maskandscale(False)
        yield file


def describe_frames(path: Path) -> dict[str, Any]:
    with opened_frames(path) as file:
        times = file["time"][:].tolist()
        figures = {
            "job": "flow",
            "version": int(file.shardwork_version),
            "case": file.title,
            **json.loads(file.settings),
        }
        return figures | {
            "frames": len(times),
            "time": max(times, default=None),
            "arrays": list(file.variables),
        }
