"""The vertices of a Wavefront OBJ file, with the colours that some programs write after them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows
from ..point_file import AXES, COLOURS, PointChoices, PointPart
from ..provenance import Provenance
from ..recognition import start_of
from ..shares import Share
from ..signatures import is_binary

_VERTEX = re.compile(rb"^[ \t]*v[ \t]([^#\n]*)", re.MULTILINE)
_NUMBERS = (*AXES, *COLOURS)


class ObjFile:
    provenance = Provenance(AXES)

    def __init__(self, path: Path, _: PointChoices) -> None:
        self._path = path
        start = start_of(path)
        if is_binary(start) or not (first := _VERTEX.search(start)):
            raise InputError(f"{path}: no line near its start is an OBJ vertex, such as 'v 0 1.5 2'")
        self.attributes = list(COLOURS) if len(first[1].split()) >= len(_NUMBERS) else []

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        rows = NumberRows(self._path, LineGrammar(comment="#", tag="v"), share)
        least = len(_NUMBERS if attributes else AXES)
        rows.check_lengths(rows.lengths >= least, f"a vertex needs {', '.join(_NUMBERS[:least])}")
        x, y, z, *values = (rows.numbers[rows.starts + _NUMBERS.index(name)] for name in (*AXES, *attributes))
        return PointPart(np.column_stack([x, y, z]), values)
