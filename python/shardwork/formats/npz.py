"""Results as .npz files, of which each rank writes some rows.

No zip library shares a member among processes.
"""

import json
import lzma
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import Error, InputError
from .._ranks import gather, is_first, own_rank
from .claims import refuse_beyond_memory
from .figures import stored_figures
from .npy import NPY_ERRORS, npy_header
from .shares import first_line, reading

_IN_ZIP64 = 0xFFFFFFFF
_ZIP64_VERSION = 45
_NAME_IS_UTF8 = 0x800
_FIRST_OF_1980 = 0x21  # a fixed date, so that equal results are equal files


def _checksums(headers: list[bytes], rows: list[NDArray[np.uint8]], ranks: _core.Ranks | None) -> list[int]:
    """One for each member. Each rank in turn carries them on."""
    checksums = [zlib.crc32(header) for header in headers]
    for rank in range(ranks.size if ranks else 1):
        if own_rank(ranks) == rank:
            with ThreadPoolExecutor() as threads:
                checksums = list(threads.map(zlib.crc32, (each.data for each in rows), checksums))
        checksums = gather(ranks, checksums)[rank]
    return checksums


def _entry(name: bytes, checksum: int, extra: bytes) -> bytes:
    """The fields that a member's two headers share."""
    return struct.pack(
        "<5H3L2H",
        _ZIP64_VERSION,
        0 if name.isascii() else _NAME_IS_UTF8,
        0,
        0,
        _FIRST_OF_1980,
        checksum,
        _IN_ZIP64,
        _IN_ZIP64,
        len(name),
        len(extra),
    )


def _ending(members: int, directory_at: int, directory_size: int) -> bytes:
    wide = struct.pack(
        "<4sQ2H2L4Q",
        b"PK\6\6",
        44,
        _ZIP64_VERSION,
        _ZIP64_VERSION,
        0,
        0,
        members,
        members,
        directory_size,
        directory_at,
    )
    locator = struct.pack("<4sLQL", b"PK\6\7", 0, directory_at + directory_size, 1)
    return (
        wide + locator + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, members, members, _IN_ZIP64, _IN_ZIP64, 0)
    )


def write_npz(
    path: Path,
    sharded: Mapping[str, NDArray[Any]],
    whole: Mapping[str, NDArray[Any]],
    ranks: _core.Ranks | None,
) -> None:
    """Collective. `sharded` arrays are joined in rank order; of `whole` ones the first rank's is written."""

    def from_first(data: bytes) -> NDArray[np.uint8]:
        return np.frombuffer(data if is_first(ranks) else b"", np.uint8)

    arrays, headers, contents = {**sharded, **whole}, [], []
    for key, array in arrays.items():
        if key in sharded:
            shape = (sum(gather(ranks, len(array))), *array.shape[1:])
            rows = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        else:
            shape, rows = array.shape, from_first(array.tobytes())
        headers.append(npy_header(array.dtype, shape))
        contents.append(rows)

    sections, directory, offset = [], b"", 0
    checksums = _checksums(headers, contents, ranks)
    for key, header, rows, checksum in zip(arrays, headers, contents, checksums, strict=True):
        name, size = f"{key}.npy".encode(), len(header) + sum(gather(ranks, len(rows)))
        sizes, place = (
            struct.pack("<2H2Q", 1, 16, size, size),
            struct.pack("<2H3Q", 1, 24, size, size, offset),
        )
        local = b"PK\3\4" + _entry(name, checksum, sizes) + name + sizes
        directory += struct.pack("<4sH", b"PK\1\2", _ZIP64_VERSION) + _entry(name, checksum, place)
        directory += struct.pack("<3H2L", 0, 0, 0, 0, _IN_ZIP64) + name + place
        sections += [from_first(local + header), rows]
        offset += len(local) + size
    sections.append(from_first(directory + _ending(len(sharded) + len(whole), offset, len(directory))))
    _core.write_file(path, sections, ranks)


def write_result(
    path: Path,
    figures: Mapping[str, Any],
    sharded: Mapping[str, NDArray[Any]],
    whole: Mapping[str, NDArray[Any]],
    ranks: _core.Ranks | None,
) -> None:
    """As `write_npz`, with the job, the format's version and the figures in the member `shardwork`."""
    write_npz(path, sharded, {**whole, "shardwork": np.array(json.dumps(figures))}, ranks)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            yield arrays
    except Error:
        raise
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, *NPY_ERRORS) as error:
        raise InputError(f"{path}: not a whole result of Shardwork: {first_line(error)}") from None


def _load(path: Path, arrays: Any, name: str) -> NDArray[Any]:
    """NumPy allocates what the member's header claims, before it reads."""
    member = arrays.zip.getinfo(f"{name}.npy")
    with arrays.zip.open(member) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
    claimed = math.prod(shape) * dtype.itemsize
    held = member.file_size if member.compress_type else min(member.file_size, path.stat().st_size)
    if claimed > held:
        raise InputError(f"{path}: '{name}' claims {claimed} bytes, and has {held}")
    refuse_beyond_memory(path, f"'{name}' of the shape {shape}", claimed)
    return np.asarray(arrays[name])


def read_member(path: Path, name: str) -> NDArray[Any]:
    with _opened(path) as arrays:
        return _load(path, arrays, name)


def describe_result(path: Path) -> dict[str, Any]:
    """The figures that were stored with a result, once the file's checksums are found right."""
    with _opened(path) as arrays:
        if damaged := arrays.zip.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        return stored_figures(_load(path, arrays, "shardwork").item()) | {"arrays": list(arrays)}
