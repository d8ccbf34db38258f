"""Rasters with their georeferencing: GeoTIFF and ESRI ASCII in, GeoTIFF out.

In memory row 0 is the southernmost.
"""

import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._core import InputError
from ..claims import refuse_beyond_memory
from ..shares import first_line, reading
from .units import check_band_in_metres, check_place_in_metres

_NODATA = -9999
_USUAL_MARKS = (-9999, -32767, -32768, -99999, -999999, 32767, 65535, 99999)
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_ASCII_KEYS = {
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
}


@dataclass(frozen=True)
class RasterGrid:
    cells: tuple[int, int]
    cell_size: tuple[float, float]
    origin: tuple[float, float]
    """The south-west corner."""
    crs: str = ""
    band_unit: str = ""

    def lines_up_with(self, other: "RasterGrid") -> bool:
        ours, theirs = (
            np.array([grid.origin, np.multiply(grid.cells, grid.cell_size)]) for grid in (self, other)
        )
        return self.cells == other.cells and np.allclose(
            ours, theirs, rtol=0, atol=0.01 * min(self.cell_size)
        )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import rasterio

    with reading(path), path.open("rb") as file:
        skipped = f"/vsisubfile/{len(BOM_UTF8)}," * (file.read(3) == BOM_UTF8)
    try:
        with warnings.catch_warnings(), rasterio.Env(AAIGRID_DATATYPE="Float64", GTIFF_REPORT_COMPD_CS="YES"):
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.io.DatasetReader(
                f"{skipped}{path.resolve()}", driver=["GTiff", "AAIGrid"]
            ) as raster:
                yield raster
    except rasterio.errors.RasterioError as error:
        raise InputError(
            f"{path}: not a whole GeoTIFF or ESRI ASCII raster: {first_line(error.__cause__ or error)}"
        ) from None


def raster_grid(path: Path, is_known_in_metres: bool = False) -> RasterGrid:
    with _opened(path) as raster:
        transform = raster.transform
        is_sane = np.isfinite(raster.bounds).all() and transform.a > 0 and transform.e
        if transform.is_identity or transform.b or transform.d or not is_sane:
            raise InputError(
                f"{path}: the raster has no georeferencing, or is rotated: gdalwarp makes it north-up"
            )
        if raster.count != 1:
            raise InputError(f"{path}: the raster must have one band, not {raster.count}")
        south = min(transform.f, transform.f + transform.e * raster.height)
        grid = RasterGrid(
            (raster.width, raster.height),
            (transform.a, abs(transform.e)),
            (transform.c, south),
            raster.crs.to_wkt() if raster.crs else "",
            raster.units[0] or "",
        )
        if not is_known_in_metres:
            check_place_in_metres(path, grid.crs, raster.bounds, max(grid.cell_size))
            check_band_in_metres(path, grid.band_unit)
        if raster.driver == "AAIGrid":
            _check_ascii_values(path, raster.width * raster.height)
        return grid


def _count_numbers(path: Path, line: int, words: list[bytes]) -> int:
    if b"_" not in b"".join(words):  # Python reads 1_000 as 1000, and GDAL as 1
        with suppress(ValueError):
            return len(np.array(words, np.float64))
    odd = next((word for word in words if not _NUMBER.fullmatch(word)), words[0])
    raise InputError(f"{path}: line {line}: {odd[:40].decode('latin-1')!a} is not a number")


def _check_ascii_values(path: Path, expected: int) -> None:
    """GDAL reads a word as 0, and passes over values that are too many and keys that it does not know."""
    count, keys = 0, set()
    with path.open(encoding="latin-1") as file:
        for number, text in enumerate(file, 1):
            line = text.encode("latin-1").removeprefix(BOM_UTF8)
            words = line.replace(b",", b".").split()
            if count == 0 and len(words) == 2 and words[0][:1].isalpha() and words[0].lower() != b"nan":
                keys.add(words[0].decode(errors="replace").lower())
                if words[1] != b"null":
                    _count_numbers(path, number, words[1:])
            else:
                count += _count_numbers(path, number, words)
    if unknown := sorted(keys - _ASCII_KEYS):
        raise InputError(
            f"{path}: its header has the key {unknown[0]!r}, and may have: {', '.join(sorted(_ASCII_KEYS))}"
        )
    if not ({"xllcorner", "yllcorner"} <= keys or {"xllcenter", "yllcenter"} <= keys):
        raise InputError(f"{path}: its header needs xllcorner and yllcorner, or xllcenter and yllcenter")
    if count != expected:
        raise InputError(f"{path}: its header promises {expected} values, and {count} follow")


def read_raster(path: Path, rows: slice, columns: slice) -> NDArray[np.float64]:
    """NODATA becomes NaN."""
    with _opened(path) as raster:
        cells = (rows.stop - rows.start) * (columns.stop - columns.start)
        refuse_beyond_memory(path, f"{raster.width} x {raster.height} cells", 8 * cells)
        is_north_up = raster.transform.e < 0
        stored = (
            (raster.height - rows.stop, raster.height - rows.start)
            if is_north_up
            else (rows.start, rows.stop)
        )
        values = raster.read(
            1, window=(stored, (columns.start, columns.stop)), masked=True, out_dtype=np.float64
        )
        scaled: NDArray[np.float64] = values.filled(np.nan) * raster.scales[0] + raster.offsets[0]
        return scaled[::-1] if is_north_up else scaled


def read_heights(
    path: Path, rows: slice, columns: slice, missing: Sequence[float] | None
) -> NDArray[np.float64]:
    """The values `missing` are NODATA too. Where neither they nor the file name a mark, none may occur."""
    heights = read_raster(path, rows, columns)
    with _opened(path) as raster:
        must_have_no_mark = missing is None and raster.nodata is None
    if must_have_no_mark and (marks := heights[np.isin(heights, _USUAL_MARKS)]).size:
        raise InputError(
            f"{path}: it declares no NODATA value, and has cells at {marks[0]:g}: if that marks missing "
            f"cells say missing = {marks[0]:g} under [terrain], and if not, missing = []"
        )
    marks = np.array(missing or [])
    heights[np.isin(heights, [*marks, *marks.astype(np.float32)])] = np.nan
    return heights


def write_geotiff(
    path: Path, bands: Iterable[NDArray[Any]], dtype: np.dtype[Any], grid: RasterGrid, unit: str
) -> None:
    """From bands of rows, the southernmost first; only the compressed file is held. NaN becomes NODATA."""
    import rasterio

    (nx, ny), (dx, dy), (west, south) = grid.cells, grid.cell_size, grid.origin
    form = {
        "driver": "GTiff",
        "width": nx,
        "height": ny,
        "count": 1,
        "dtype": dtype,
        "nodata": _NODATA,
        "compress": "deflate",
        "blockysize": 1,
        "bigtiff": "if_safer",
    }
    with rasterio.MemoryFile() as file:
        with file.open(
            **form, crs=grid.crs or None, transform=rasterio.Affine(dx, 0, west, 0, -dy, south + ny * dy)
        ) as raster:
            top = ny
            for band in bands:
                top -= len(band)
                raster.write(
                    np.nan_to_num(band[::-1], nan=_NODATA), 1, window=((top, top + len(band)), (0, nx))
                )
            raster.units = [unit]
        _core.write_file(path, [np.frombuffer(file.read(), np.uint8)], None)
