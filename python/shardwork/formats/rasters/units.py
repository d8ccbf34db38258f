"""Whether a raster is in metres, in all three directions."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._core import InputError

_METRES = re.compile(
    r"(m|met(er|re)s?)(\b.*)?|masl|unknown|unspecified|none|elevation|height|-|", re.IGNORECASE
)
_MOST_STRETCH = 0.05


def coordinate_system(path: Path, wkt: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS(wkt)
    except pyproj.exceptions.CRSError:
        raise InputError(f"{path}: its coordinate system cannot be read") from None


def _refuse_degrees(path: Path, bounds: Sequence[float], is_declared: bool) -> None:
    west, south, east, north = bounds
    zone = (32600 if south + north >= 0 else 32700) + int(((west + east) / 2 + 180) % 360 // 6) + 1
    source = "" if is_declared else "-s_srs EPSG:4326 "
    doubt = "" if is_declared else '; if they are metres, say units = "metres" under [terrain]'
    raise InputError(
        f"{path}: its cells are in degrees: reproject it to metres with "
        f"`gdalwarp {source}-t_srs EPSG:{zone} -r bilinear {path.name} projected.tif`{doubt}"
    )


def _looks_like_degrees(bounds: Sequence[float], cell_size: float) -> bool:
    """A laboratory's grid is as fine, but starts at or near 0."""
    west, south, east, north = bounds[0], min(bounds[1::2]), bounds[2], max(bounds[1::2])
    is_on_globe = -180 <= west < east <= 360 and -90 <= south < north <= 90
    return cell_size < 0.1 and is_on_globe and max(abs(west), abs(south)) > 1


def _check_axis(path: Path, axis: Any) -> None:
    if axis.direction == "down":
        raise InputError(f"{path}: it holds depths, which count downward: convert them to heights in metres")
    if axis.unit_conversion_factor == 1:
        return
    if axis.direction == "up":
        unit = axis.unit_name.replace("foot", "feet")
        raise InputError(f"{path}: its heights are in {unit}: convert them to metres")
    raise InputError(f"{path}: its unit is the {axis.unit_name}: reproject it, and its heights, to metres")


def _check_stretch(path: Path, system: Any, bounds: Sequence[float]) -> None:
    import pyproj

    west, south, east, north = bounds
    try:
        projection = pyproj.Proj(system.to_2d())
        middle = projection((west + east) / 2, (south + north) / 2, inverse=True)
        factors = projection.get_factors(*middle, errcheck=True)
    except (pyproj.exceptions.ProjError, pyproj.exceptions.CRSError):
        return  # a projection that PROJ cannot compute says nothing against the raster
    scales = factors.tissot_semimajor, factors.tissot_semiminor
    if (stretch := max(abs(scale - 1) for scale in scales)) > _MOST_STRETCH:
        raise InputError(
            f"{path}: {system.name} stretches distances there by {stretch:.0%}: reproject it to the local "
            "UTM zone with gdalwarp -t_srs"
        )


def check_place_in_metres(path: Path, wkt: str, bounds: Sequence[float], cell_size: float) -> None:
    if not wkt:
        if _looks_like_degrees(bounds, cell_size):
            _refuse_degrees(path, bounds, is_declared=False)
        return
    system = coordinate_system(path, wkt)
    if system.is_geographic:
        _refuse_degrees(path, bounds, is_declared=True)
    for axis in system.axis_info:
        _check_axis(path, axis)
    if system.is_projected:
        _check_stretch(path, system, bounds)


def check_band_in_metres(path: Path, unit: str) -> None:
    if not _METRES.fullmatch(unit.strip()):
        raise InputError(
            f"{path}: its band has the unit {unit!r}: convert it to metres, or if it is in metres, say "
            'units = "metres" under [terrain]'
        )


def check_same_place(path: Path, wkt: str, terrain_wkt: str) -> None:
    """A raster that states no coordinate system is taken to be in the terrain's."""
    if not wkt or not terrain_wkt or wkt == terrain_wkt:
        return
    own, terrain = (coordinate_system(path, each).to_2d() for each in (wkt, terrain_wkt))
    codes = own.to_epsg(), terrain.to_epsg()
    if all(codes) and codes[0] != codes[1]:
        raise InputError(f"{path} is in {own.name}, and the terrain in {terrain.name}: reproject it")
