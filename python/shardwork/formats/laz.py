"""The counts of a LAS or LAZ file that laspy and lazrs believe: one would loop for hours, the other abort."""

import os
import struct
from pathlib import Path
from typing import Any

from .._core import InputError
from .claims import refuse_beyond_memory

_RECORD_COUNT_AT = 100
_RECORD_HEADER_BYTES = 54


def check_record_count(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(_RECORD_COUNT_AT + 4)
    count = int.from_bytes(start[_RECORD_COUNT_AT:], "little")
    if start.startswith(b"LASF") and count * _RECORD_HEADER_BYTES > path.stat().st_size:
        raise InputError(
            f"{path}: the header claims {count} variable-length records, more than the file holds"
        )


def check_chunks(path: Path, header: Any) -> None:
    """A LAZ file with no table of its chunks is left to lazrs, which reads it in order."""
    import lazrs

    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        (table_at,) = struct.unpack("<q", file.read(8))
        if table_at <= header.offset_to_point_data:  # a writer that could not seek puts it last
            file.seek(-8, os.SEEK_END)
            (table_at,) = struct.unpack("<q", file.read(8))
        if not header.offset_to_point_data < table_at <= size - 8:
            return
        file.seek(table_at)
        _, count = struct.unpack("<2I", file.read(8))
        if count > size:
            raise InputError(f"{path}: it claims {count} chunks, more than the file holds")
        file.seek(header.offset_to_point_data)
        try:
            chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data))
        except lazrs.LazrsError:
            return
    if sum(stored for _, stored in chunks) > size:
        raise InputError(f"{path}: its chunks claim more bytes than the file holds")
    points = max((points for points, _ in chunks), default=0)
    refuse_beyond_memory(path, f"{points} points in one chunk", points * header.point_format.size)
