"""Points, lines and polygons with their attributes, from GeoJSON, GeoPackage and shapefiles."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core import InputError
from .rasters.units import coordinate_system
from .shares import first_line, reading

SUFFIXES = (".geojson", ".json", ".gpkg", ".shp")


class Feature(NamedTuple):
    geometry: Any
    """Shapely's."""
    attributes: dict[str, Any]
    """By name in lower case, without those that are empty."""


def files_of(path: Path) -> list[Path]:
    """A shapefile keeps its attributes and its coordinate system beside it."""
    spelled = str.upper if path.suffix.isupper() else str.lower
    parts = [path.with_suffix(spelled(suffix)) for suffix in (".dbf", ".prj")]
    return [path, *(part for part in parts if path.suffix.lower() == ".shp" and part.is_file())]


def _layer_named(path: Path, layers: list[str], wanted: str | None) -> str:
    found = [name for name in layers if wanted is None or name.lower() == wanted.lower()]
    if len(found) != 1:
        raise InputError(
            f"{path}: choose one of its layers with layer = ...: {', '.join(layers) or 'it has none'}"
        )
    return found[0]


def _reprojected(path: Path, geometries: Any, own_crs: str | None, crs: str) -> Any:
    import pyproj
    import shapely

    if not own_crs or not crs:
        return geometries
    own, wanted = (coordinate_system(path, each).to_2d() for each in (own_crs, crs))
    points = shapely.get_coordinates(geometries)
    # GeoJSON that names no system counts as degrees, but many hold the project's own coordinates.
    if own.equals(wanted) or (own.is_geographic and np.abs(points).max() > 360):
        return geometries
    try:
        points = np.column_stack(
            pyproj.Transformer.from_crs(own, wanted, always_xy=True).transform(*points.T)
        )
    except pyproj.exceptions.ProjError:
        raise InputError(f"{path}: cannot convert from {own.name} to the terrain's {wanted.name}") from None
    heights = shapely.get_coordinates(geometries, include_z=True)[:, 2]
    return shapely.set_coordinates(geometries, np.column_stack([points, heights]))


def read_features(path: Path, crs: str, layer: str | None = None, where: str | None = None) -> list[Feature]:
    """In the coordinate system `crs`, if both it and the file's are known. `where` is an SQL condition."""
    import pyogrio
    import shapely

    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: shapes are read from {', '.join(SUFFIXES)}")
    with reading(path):
        path.open("rb").close()
    try:
        with warnings.catch_warnings(action="ignore"):
            layers = [name for name, geometry in pyogrio.list_layers(path.resolve()) if geometry]
            about, _, packed, columns = pyogrio.raw.read(
                path.resolve(), layer=_layer_named(path, layers, layer), where=where
            )
            geometries = shapely.from_wkb(packed)
    except InputError:
        raise
    except (RuntimeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path}: cannot read its shapes: {first_line(error)}") from None
    if not len(geometries):
        raise InputError(f"{path}: it has no features{f' where {where}' if where else ''}")
    if (lacks_shape := shapely.is_missing(geometries) | shapely.is_empty(geometries)).any():
        raise InputError(f"{path}: feature {lacks_shape.argmax() + 1} has no shape")
    table = {name.lower(): column.tolist() for name, column in zip(about["fields"], columns, strict=True)}
    return [
        Feature(geometry, {name: column[row] for name, column in table.items() if not _is_empty(column[row])})
        for row, geometry in enumerate(_reprojected(path, geometries, about["crs"], crs))
    ]


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | float) and (value == "" or value != value))
