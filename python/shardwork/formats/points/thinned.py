"""Copies some points of LAS files into another, with every attribute."""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._core import FileError, InputError
from ..._temporary import temporary_folder
from ..las import RECORD, LasFile
from ..las.systems import projection_records
from ..point_file import Column, PointChoices
from ..shares import Share
from . import POINT_FORMATS, open_point_file
from .steps import chosen_steps

LAS_SUFFIXES = (".las", ".laz")
_PROJECTION = "LASF_Projection"


class LasCopier:
    """It opens the files at once, so that what cannot be copied is refused before the work."""

    def __init__(
        self, files: Sequence[Path], format: str | None, choices: PointChoices, scratch: ExitStack
    ) -> None:
        self._choices = choices
        self._inputs = [POINT_FORMATS.open(path, format, False, scratch) for path in files]
        self._files: list[LasFile] = []
        for file in self._inputs:
            if not isinstance(opened := open_point_file(file, choices), LasFile):
                raise InputError(
                    f"{file.path}: LAS output copies the records of LAS input: write .ply instead"
                )
            self._files.append(opened)
            if opened.header.point_format.dtype() != self._files[0].header.point_format.dtype():
                raise InputError(
                    f"{files[0]} and {file.path} have different point formats: thin them one at a time"
                )

    def _header(self) -> Any:
        """The first that states a coordinate system, with the finest scales of all."""
        import laspy

        first = next((number for number, file in enumerate(self._files) if file.system.horizontal), 0)
        header = copy.deepcopy(self._files[first].header)
        header.scales = np.min([np.abs(file.header.scales) for file in self._files], axis=0)
        header.vlrs = [record for record in header.vlrs if record.user_id != "copc"]
        kept = {record.record_id for record in header.vlrs if record.user_id == _PROJECTION}
        for number, data in projection_records(self._inputs[first].plain, header).items():
            if number not in kept:  # it came after the points
                header.vlrs.append(laspy.VLR(_PROJECTION, number, record_data=data))
        header.start_of_first_evlr = header.number_of_evlrs = header.start_of_waveform_data_packet_record = 0
        header.global_encoding.waveform_data_packets_internal = False
        return header

    def _points(self, rows: Column) -> Iterator[Any]:
        import laspy

        first = 0
        for source, file in zip(self._inputs, self._files, strict=True):
            header = file.header
            with source.reading():
                for step in chosen_steps(file, Share(), [RECORD], self._choices):
                    begin, end = np.searchsorted(rows, [first, first + len(step.positions)])
                    records = step.values[0][rows[begin:end] - first]
                    first += len(step.positions)
                    yield laspy.ScaleAwarePointRecord(
                        records, header.point_format, header.scales, header.offsets
                    )

    def write(self, path: Path, rows: Column) -> None:
        """Atomically, and in the input's order. `rows` count the points that `read_points` keeps."""
        import laspy

        is_packed = path.suffix.lower() == ".laz"
        with tempfile.TemporaryFile(dir=temporary_folder()) as draft:
            try:
                with laspy.open(
                    draft, "w", header=self._header(), do_compress=is_packed, closefd=False
                ) as writer:
                    for points in self._points(np.sort(rows)):
                        writer.write_points(points)
                draft.flush()
            except OverflowError:
                raise InputError(f"{path}: the files lie too far apart for one scale and offset") from None
            except _core.Error:
                raise
            except OSError as error:
                raise FileError(f"{path}: cannot write its draft in {temporary_folder()}: {error}") from None
            _core.write_file(path, [np.memmap(draft, np.uint8, "r")], None)
