"""How the files of well-known formats start, whether or not some job reads them."""

import re
from collections.abc import Callable
from typing import TypeAlias

StartTest: TypeAlias = Callable[[bytes], object]
"""Says whether a file's first bytes are those of a format."""

NUMBER = rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_OBJ_LINE = re.compile(rb"\s*(#|$|(v|vn|vt|vp|f|l|p|o|g|s|mtllib|usemtl)(\s|$))")
_OBJ_VERTEX = re.compile(rb"^[ \t]*v([ \t]+%s){3}" % NUMBER, re.MULTILINE)
_CONTROL_CODE = re.compile(rb"[\x00-\x08\x0e-\x1a\x7f]")


def starts_with(pattern: bytes) -> StartTest:
    return re.compile(pattern).match


def is_binary(start: bytes) -> bool:
    """One byte in ten of random data is a control code."""
    return 50 * len(_CONTROL_CODE.findall(start)) > len(start)


def _is_obj(start: bytes) -> bool:
    """A table may have a row named v, so the other lines count too."""
    lines = start.splitlines()[:-1] or [start]
    return all(map(_OBJ_LINE.match, lines)) and _OBJ_VERTEX.search(start) is not None


SIGNATURES: dict[str, StartTest] = {
    ".npy": starts_with(rb"\x93NUMPY"),
    "Parquet": starts_with(rb"PAR1\x15"),
    "HDF5": starts_with(rb"\x89HDF\r\n"),
    "safetensors": starts_with(rb'(?s).{4}\0{4}\{\s*"'),
    "LAS": starts_with(rb"(?s)LASF.{20}\x01"),
    "PLY": starts_with(rb"(?i)ply\s+(format|comment) "),
    "PCD": starts_with(rb"(?i)(#.*\n\s*)*(VERSION +[\d.]+\s+)?FIELDS .*\n\s*SIZE "),
    "OBJ": _is_obj,
    "Matrix Market": starts_with(rb"(?i)\s*%%? ?MatrixMarket[ \t]+(matrix|vector)"),
    "DIMACS": starts_with(rb"\s*(c(?:[ \t].*|\r?)\n\s*)*p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d+\s"),
    "gzip under another name than .gz": starts_with(rb"\x1f\x8b\x08"),
    "a ZIP archive": starts_with(rb"PK\x03\x04"),
    "a Git LFS pointer, which stands for a file that was not fetched": starts_with(
        rb"version https://git-lfs"
    ),
    "XML or HTML": starts_with(rb"(?i)\s*<(\?xml|!doctype|html|graphml|gexf)"),
    "JSON": starts_with(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "OFF": starts_with(rb"(ST)?C?N?OFF\s+\d+\s+\d+\s+\d+\s"),
    "STL": starts_with(rb"\s*solid\b.*\n\s*facet"),
    "VTK": starts_with(rb"# vtk DataFile"),
    "Gmsh": starts_with(rb"\$MeshFormat"),
    "Bundler": starts_with(rb"# Bundle file"),
    "an ESRI ASCII raster": starts_with(rb"(?i)ncols\s+\d+\s+nrows\s"),
    "Pajek": starts_with(rb"(?i)(%.*\n\s*)*\*(vertices|network)\s"),
    "GML": starts_with(rb"((#|Creator|Version).*\n\s*)*graph\s+\[\s"),
    "DOT": starts_with(rb"\s*(strict\s+)?(di)?graph\b[^\n{,]*\s\{\s"),
    "GDF": starts_with(rb"(?i)nodedef>"),
    "UCINET": starts_with(rb"(?i)dl\s+n\s*="),
    "LEDA": starts_with(rb"LEDA\.GRAPH"),
    "Ligra": starts_with(rb"(Weighted)?AdjacencyGraph\s"),
    "LIBSVM": starts_with(rb"[-+.\d]+( qid:\d+)?( \d+:[-+.\de]+){3}"),
}
