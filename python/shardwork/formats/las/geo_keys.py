"""GeoTIFF's keys, in which older LAS files state their coordinate system."""

import struct
from dataclasses import dataclass
from typing import Any

_MODEL, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_PROJECTION_KEYS = 3074, 3075
_USER_DEFINED = 32767
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "ftUS"}
DIRECTORY, DOUBLES, STRINGS = 34735, 34736, 34737
_ASCII, _SHORT, _DOUBLE = 2, 3, 12
# The width, the height, the bits, the meaning of 0, and the pixel's place and size.
_ONE_PIXEL = {256: 1, 257: 1, 258: 8, 262: 1, 273: 0, 279: 1}


@dataclass(frozen=True)
class GeoKeys:
    directory: bytes
    doubles: bytes
    strings: bytes

    def _entries(self) -> dict[int, tuple[Any, ...]]:
        """The place, count and value of each key. Some writers pad the directory with zeros."""
        rows = struct.iter_unpack("<4H", self.directory[8 : len(self.directory) // 8 * 8])
        return {row[0]: row[1:] for row in rows if row[0]}

    def _code(self, key: int) -> int:
        return int(self._entries().get(key, [0])[-1])

    def names_a_system(self) -> bool:
        is_projected = 0 < self._code(_PROJECTED) < _USER_DEFINED or any(map(self._code, _PROJECTION_KEYS))
        return is_projected or self._model() == 2

    def names_a_vertical_system(self) -> bool:
        return 0 < self._code(_VERTICAL) < _USER_DEFINED

    def stated_units(self) -> list[str]:
        """Of x, y and z. They overrule those of the named systems."""
        horizontal = 0 if self._model() == 2 else self._code(_LINEAR_UNIT)
        return [_UNIT_CODES.get(code, "") for code in (horizontal, horizontal, self._code(_VERTICAL_UNIT))]

    def _model(self) -> int:
        """1 for a map, 2 for longitude and latitude. Writers leave it out."""
        return self._code(_MODEL) or (2 if self._code(_GEOGRAPHIC) and not self._code(_PROJECTED) else 1)

    def as_tiff(self) -> bytes:
        """An image of one pixel, since GDAL reads the keys from nothing but a TIFF file."""
        keys = self._entries() | {_MODEL: (0, 1, self._model())}
        rows = [(1, 1, 0, len(keys)), *((key, *keys[key]) for key in sorted(keys))]
        arrays = [
            (DIRECTORY, _SHORT, 2, b"".join(struct.pack("<4H", *row) for row in rows)),
            (DOUBLES, _DOUBLE, 8, self.doubles + bytes(8 + -len(self.doubles) % 8)),
            (STRINGS, _ASCII, 1, self.strings.replace(b"\0", b"|") + b"||||\0"),
        ]
        tags, body = [(tag, _SHORT, 1, value) for tag, value in _ONE_PIXEL.items()], b""
        for tag, kind, item_size, data in arrays:
            tags.append((tag, kind, len(data) // item_size, 8 + len(body)))
            body += data
        table = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        return struct.pack("<2sHI", b"II", 42, 8 + len(body)) + body + table + bytes(4)
