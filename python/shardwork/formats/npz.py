"""Reads .npz files with NumPy. The C++ library writes them, and loads graphs and neighbours from them."""

import lzma
import math
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Error, InputError, Ranks
from .._ranks import together
from .claims import refuse_beyond_memory
from .figures import stored_figures
from .npy import NPY_ERRORS
from .shares import first_line, reading


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            yield arrays
    except Error:
        raise
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, *NPY_ERRORS) as error:
        raise InputError(f"{path}: not a whole result of Shardwork: {first_line(error)}") from None


def _header(arrays: Any, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran's order, and the type."""
    with arrays.zip.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            return np.lib.format.read_array_header_1_0(file)
        return np.lib.format.read_array_header_2_0(file)


def _load(path: Path, arrays: Any, name: str) -> NDArray[Any]:
    """NumPy allocates what the member's header claims, before it reads."""
    member = arrays.zip.getinfo(f"{name}.npy")
    shape, _, dtype = _header(arrays, name)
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


def _in_native_order(array: NDArray[Any]) -> Any:
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _is_plain(arrays: Any, names: Collection[str]) -> bool:
    members = arrays.zip.infolist()
    if any(member.compress_type for member in members) or all(member.header_offset for member in members):
        return False
    headers = (_header(arrays, name) for name in names if name in arrays)
    return all(dtype.isnative and not is_fortran for _, is_fortran, dtype in headers)


@contextmanager
def in_plain_form(path: Path, names: Collection[str], ranks: Ranks | None) -> Iterator[Path]:
    """The file as the C++ library reads it: itself, unless another program has compressed it or changed its
    byte order. Then NumPy copies the figures and the named arrays to a temporary file. Collective.
    """
    names = [*names, "shardwork"]
    with ExitStack() as scratch:
        plain = path
        with together(ranks), _opened(path) as arrays:
            if not _is_plain(arrays, names):
                plain = Path(scratch.enter_context(tempfile.TemporaryDirectory())) / "plain.npz"
                found = {name: _load(path, arrays, name) for name in names if name in arrays}
                np.savez(plain, **{name: _in_native_order(array) for name, array in found.items()})
        try:
            yield plain
        except Error as error:
            raise type(error)(str(error).replace(str(plain), str(path))) from None
