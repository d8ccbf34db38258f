"""Points, lines and polygons, from coordinates or from GeoJSON's geometries."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._core import InputError, Shape

SHAPE_KEYS = ("point", "line", "polygon", "geometry")
NO_SHAPE = Shape([], False)
_PARTS_OF: dict[str, Callable[[Any], list[Any]]] = {
    "Point": lambda point: [[point]],
    "MultiPoint": lambda points: [[point] for point in points],
    "LineString": lambda line: [line],
    "MultiLineString": lambda lines: lines,
    "Polygon": lambda rings: rings,
    "MultiPolygon": lambda polygons: [ring for rings in polygons for ring in rings],
}


def _parts(given: Mapping[str, Any], where: str) -> tuple[list[Any], bool]:
    """Arrays with a row for each point, and whether they are the rings of an area."""
    keys = [key for key in SHAPE_KEYS if key in given]
    if len(keys) != 1:
        raise InputError(f"{where} needs one of {', '.join(SHAPE_KEYS)}")
    value = given[key := keys[0]]
    try:
        if key == "geometry":
            geometry = getattr(value, "__geo_interface__", value)
            parts, is_area = (
                _PARTS_OF[geometry["type"]](geometry["coordinates"]),
                "Polygon" in geometry["type"],
            )
        else:
            parts, is_area = [[value] if key == "point" else value], key == "polygon"
        arrays = [np.array(part, float) for part in parts]
    except (TypeError, ValueError, LookupError, OverflowError):
        arrays = []
    if not arrays or not all(part.ndim == 2 and part.shape[1] in (2, 3) for part in arrays):
        form = {"point": "[x, y]", "geometry": "a point, a line or a polygon, as in GeoJSON or Shapely"}
        raise InputError(f"the {key} of {where} must be {form.get(key, 'a list of points [x, y]')}")
    return arrays, is_area


def shape_of(given: Mapping[str, Any], where: str) -> Shape:
    parts, is_area = _parts(given, where)
    return Shape([part[:, :2].tolist() for part in parts], is_area)


def area_of(given: Mapping[str, Any], where: str) -> Shape:
    if not (shape := shape_of(given, where)).is_area:
        raise InputError(f"{where} must be a polygon, not a point or a line")
    return shape


def line_of(given: Mapping[str, Any], where: str) -> tuple[list[list[float]], list[float]]:
    """Its points, and their heights if they have any."""
    parts, _ = _parts(given, where)
    if len(parts) != 1 or len(parts[0]) < 2:
        raise InputError(f"{where} must be one line, of at least two points")
    return parts[0][:, :2].tolist(), parts[0][:, 2:].ravel().tolist()
