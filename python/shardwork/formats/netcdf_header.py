"""Walks the header of a classic NetCDF file, since the library allocates whatever a count in it claims."""

import os
from collections.abc import Callable
from typing import BinaryIO

_COUNT_BYTES = {b"CDF\1": 4, b"CDF\2": 4, b"CDF\5": 8}
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}
_LONGEST_NAME = 256
_MOST_ENTRIES = 1024


class _Header:
    def __init__(self, file: BinaryIO, magic: bytes) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self._count_bytes, self._offset_bytes = _COUNT_BYTES[magic], 4 if magic == b"CDF\1" else 8
        self.offsets: list[int] = []

    def _require(self, holds: bool) -> None:
        if not holds:
            raise ValueError(f"its header is damaged or cut short, before byte {self._file.tell()}")

    def _skip(self, length: int) -> None:
        self._require(self._file.tell() + length <= self._size)
        self._file.seek(length + -length % 4, os.SEEK_CUR)

    def _count(self, most: int) -> int:
        count = int.from_bytes(self._file.read(self._count_bytes))
        self._require(count <= most)
        return count

    def _type_bytes(self) -> int:
        kind = int.from_bytes(self._file.read(4))
        self._require(kind in _TYPE_BYTES)
        return _TYPE_BYTES[kind]

    def _list(self, entry: Callable[[], object]) -> None:
        self._skip(4)
        for _ in range(self._count(_MOST_ENTRIES)):
            self._skip(self._count(_LONGEST_NAME))
            entry()

    def _attribute(self) -> None:
        self._skip(self._type_bytes() * self._count(self._size))

    def _variable(self) -> None:
        self._skip(self._count(_MOST_ENTRIES) * self._count_bytes)
        self._list(self._attribute)
        self._type_bytes()
        self._skip(self._count_bytes)
        self._require(self._file.tell() + self._offset_bytes <= self._size)
        self.offsets.append(int.from_bytes(self._file.read(self._offset_bytes)))

    def walk(self) -> None:
        self._count(self._size)  # of the frames
        self._list(lambda: self._count(self._size))
        self._list(self._attribute)
        self._list(self._variable)


def check_netcdf_header(file: BinaryIO) -> None:
    """Raises ValueError if a count exceeds the file. Any other format is left to the library."""
    if (magic := file.read(4)) in _COUNT_BYTES:
        _Header(file, magic).walk()


def first_variable_offset(file: BinaryIO) -> int:
    header = _Header(file, file.read(4))
    header.walk()
    return header.offsets[0]
