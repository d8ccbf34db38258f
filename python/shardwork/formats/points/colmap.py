"""COLMAP's points3D.txt. Each row ends in the point's track, of any length, which is passed over."""

from codecs import BOM_UTF8
from pathlib import Path

from ... import _core
from ..point_file import AXES, COLOURS, PointChoices, TextRows, chosen_axes
from ..signatures import starts_with

has_colmap_heading = starts_with(rb"(#.*\n)*#\s*POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK")
opens_as_colmap = starts_with(rb"(#.*\n)*\d+( \S+){3}( \d+){3} \S+( \d+ \d+)*\s*(\n|$)")
_NAMES = ("point3d_id", *AXES, *COLOURS, "error")


def open_colmap(path: Path, choices: PointChoices) -> TextRows:
    layout = _core.TextLayout()
    with path.open("rb") as file:
        layout.begin = len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0
    layout.end, layout.least_fields = path.stat().st_size, len(_NAMES)
    return TextRows(path, layout, chosen_axes(path, _NAMES, choices), _NAMES)
