"""The records of a LAZ file, chunk by chunk.

lazrs seeks wrongly where chunks vary in size, and panics or aborts on counts that it believes. So the table
of chunks is checked and followed here, and lazrs only decodes.
"""

import os
import struct
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..._core import InputError
from ..claims import refuse_beyond_memory

_POINT_BY_POINT, _IN_CHUNKS, _IN_LAYERED_CHUNKS = 1, 2, 3
_VARYING = 0, 2**32 - 1
_CHUNK_POINTS_AT, _LARGEST_CHUNK = 12, 2**32 - 2
_DESCRIPTION, _ITEM = struct.Struct("<H10xI16xH"), struct.Struct("<HH2x")
# For each type of item in a record: its size, and its layers. Extra bytes are as many as they say.
_ITEMS = {0: (0, 0), 6: (20, 0), 7: (8, 0), 8: (6, 0), 9: (29, 0)}
_LAYERED_ITEMS = {10: (30, 9), 11: (6, 1), 12: (8, 2), 13: (29, 1), 14: (0, 0)}
_STEP = 1 << 20


class _Chunk(NamedTuple):
    first: int
    points: int
    offset: int
    size: int


class LazRecords:
    def __init__(self, path: Path, header: Any) -> None:
        self._path, self._start = path, header.offset_to_point_data
        self._count, self._record_size = header.point_count, header.point_format.size
        if not (descriptions := header.vlrs.get("LasZipVlr")):
            raise self._refusal("its points are compressed, but it has no LASzip record")
        description = bytearray(descriptions[0].record_data)
        self._description = bytes(description)
        compressor, self._chunk_points, _ = _DESCRIPTION.unpack_from(self._description)
        self._layers = self._count_layers(compressor)
        self._chunks = None
        if compressor == _POINT_BY_POINT:  # lazrs would look for chunks, if their size were not the greatest
            struct.pack_into("<I", description, _CHUNK_POINTS_AT, _LARGEST_CHUNK)
            self._description = bytes(description)
            return
        with path.open("rb") as file:
            self._chunks = self._read_table(file)
            if self._chunks is None and self._layers:
                self._chunks = self._follow_layered_chunks(file)
        if self._chunks is None:
            raise self._refusal("the table of its chunks is missing or damaged: is it cut short?")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._path}: {cause}")

    def _count_layers(self, compressor: int) -> int:
        *_, count = _DESCRIPTION.unpack_from(self._description)
        items = [
            _ITEM.unpack_from(self._description, _DESCRIPTION.size + _ITEM.size * n) for n in range(count)
        ]
        known = _LAYERED_ITEMS if any(kind in _LAYERED_ITEMS for kind, _ in items) else _ITEMS
        if (
            compressor not in (_POINT_BY_POINT, _IN_CHUNKS, _IN_LAYERED_CHUNKS)
            or any(kind not in known or size != (known[kind][0] or max(size, 1)) for kind, size in items)
            or sum(size for _, size in items) != self._record_size
        ):
            raise self._refusal(f"its LASzip record does not describe points of {self._record_size} bytes")
        return sum(known[kind][1] or size for kind, size in items) if known is _LAYERED_ITEMS else 0

    def _read_table(self, file: BinaryIO) -> list[_Chunk] | None:
        """None if it is missing, as when the writer was stopped."""
        import lazrs

        size = self._path.stat().st_size
        file.seek(self._start)
        table_at = int.from_bytes(file.read(8), "little", signed=True)
        if table_at <= self._start:  # a writer that could not seek puts it last
            file.seek(-8, os.SEEK_END)
            table_at = int.from_bytes(file.read(8), "little", signed=True)
        if not self._start < table_at <= size - 8:
            return None
        file.seek(table_at)
        _, count = struct.unpack("<2I", file.read(8))
        if count > size:
            raise self._refusal(f"it claims {count} chunks, more than the file holds")
        file.seek(self._start)
        try:
            table = lazrs.read_chunk_table(file, lazrs.LazVlr(self._description))
        except lazrs.LazrsError:
            return None
        self._refuse_huge_chunk(max((points for points, _ in table), default=0))
        firsts = list(accumulate((points for points, _ in table), initial=0))
        offsets = list(accumulate((stored for _, stored in table), initial=self._start + 8))
        if offsets[-1] > table_at:
            raise self._refusal("its chunks claim more bytes than the file holds")
        # Where all chunks have one size, the last need not be full.
        fewest = firsts[-1] if self._chunk_points in _VARYING else firsts[-1] - self._chunk_points
        if not fewest <= self._count <= firsts[-1]:
            raise self._refusal(
                f"the header promises {self._count} points, which its {len(table)} chunks do not match"
            )
        return [
            _Chunk(first, min(points, self._count - first), offset, stored)
            for (points, stored), first, offset in zip(table, firsts, offsets, strict=False)
        ]

    def _layered_chunk(self, file: BinaryIO, first: int, offset: int, end: int) -> _Chunk:
        """Such a chunk starts with a plain record, its count of points, and the size of each layer."""
        counts = struct.Struct(f"<{self._record_size}x{1 + self._layers}I")
        file.seek(offset)
        points, *layers = counts.unpack(file.read(counts.size).ljust(counts.size, b"\0"))
        chunk = _Chunk(first, points, offset, counts.size + sum(layers))
        if offset + chunk.size > end:
            raise self._refusal(f"the chunk at byte {offset} is damaged or cut short")
        return chunk

    def _follow_layered_chunks(self, file: BinaryIO) -> list[_Chunk]:
        chunks, first, offset, size = [], 0, self._start + 8, self._path.stat().st_size
        while first < self._count:
            chunk = self._layered_chunk(file, first, offset, size)
            chunks.append(chunk._replace(points=min(chunk.points, self._count - first)))
            self._refuse_huge_chunk(chunks[-1].points)
            first, offset = first + chunk.points, offset + chunk.size
        return chunks

    def _refuse_huge_chunk(self, points: int) -> None:
        refuse_beyond_memory(self._path, f"{points} points in one chunk", points * self._record_size)

    def _read_chunk(self, file: BinaryIO, chunk: _Chunk) -> bytes:
        if self._layers:  # lazrs allocates what the layers claim
            self._layered_chunk(file, chunk.first, chunk.offset, chunk.offset + chunk.size)
        file.seek(chunk.offset)
        return file.read(chunk.size)

    def _by_chunks(self, file: BinaryIO, chunks: list[_Chunk]) -> Iterator[tuple[int, bytearray]]:
        """Several at a time, which lazrs gives to its threads."""
        import lazrs

        batches: dict[int, list[_Chunk]] = {}
        for chunk in chunks:
            batches.setdefault(chunk.first // _STEP, []).append(chunk)
        for batch in batches.values():
            packed = b"".join(self._read_chunk(file, chunk) for chunk in batch)
            records = bytearray(sum(chunk.points for chunk in batch) * self._record_size)
            table = [(chunk.points, chunk.size) for chunk in batch]
            lazrs.decompress_points_with_chunk_table(packed, self._description, records, table)
            yield batch[0].first, records

    def _in_order(self, file: BinaryIO, end: int) -> Iterator[tuple[int, bytearray]]:
        import lazrs

        file.seek(self._start)
        decoder = lazrs.LasZipDecompressor(file, self._description)
        for first in range(0, end, _STEP):
            records = bytearray(min(_STEP, end - first) * self._record_size)
            decoder.decompress_many(records)
            yield first, records

    def read(self, begin: int, end: int) -> Iterator[memoryview]:
        """The records [begin, end), in steps."""
        with self._path.open("rb") as file:
            if self._chunks is None:
                steps = self._in_order(file, end)
            else:
                mine = [
                    each
                    for each in self._chunks
                    if max(each.first, begin) < min(each.first + each.points, end)
                ]
                steps = self._by_chunks(file, mine)
            for first, records in steps:
                yield memoryview(records)[
                    max(0, begin - first) * self._record_size : (end - first) * self._record_size
                ]
