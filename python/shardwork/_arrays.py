"""Takes arrays from NumPy, PyTorch, CuPy and JAX, and gives results back where the input was."""

import importlib
import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._core import InputError

Array: TypeAlias = Any

_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13
_LEGACY_DEFAULT_STREAM = 1
_LIBRARIES = {"torch": "torch", "cupy": "cupy", "jax": "jax", "jaxlib": "jax"}


@dataclass(frozen=True)
class Chunk:
    """Rows of an input, and where they came from, for error messages."""

    array: Array
    name: str = ""
    first_row: int = 0


@dataclass(frozen=True)
class GpuArray:
    """A finished result on a GPU, for any library's `from_dlpack`."""

    rows: _core.Slice
    flat: bool

    def __dlpack__(self, **_: object) -> object:
        return self.rows.capsule(self.flat)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.rows.gpu


@dataclass(frozen=True)
class Home:
    """Where results go: to NumPy, or to the GPU and the library that the input came from."""

    gpu: int = -1
    library: str | None = None

    @classmethod
    def of(cls, array: Array) -> "Home":
        packages = [base.__module__.partition(".")[0] for base in type(array).__mro__]
        # Arrow's arrays have the method, but some raise from it.
        if not hasattr(array, "__dlpack_device__") or {"numpy", "pyarrow"} & set(packages):
            return cls()
        device_type, gpu = array.__dlpack_device__()
        if device_type not in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
            return cls()
        return cls(gpu, next((_LIBRARIES[name] for name in packages if name in _LIBRARIES), None))

    def take(self, result: _core.ShardedArray, *, flat: bool = False) -> Array:
        return self.wrap(result.joined(self.gpu), flat=flat)

    def take_where_it_fits(self, result: _core.ShardedArray) -> Array:
        """A result that the GPU had no room for, or that the CPU made, stays on the host."""
        return (Home() if result.is_on_host else self).take(result)

    def wrap(self, rows: _core.Slice, *, flat: bool = False) -> Array:
        if rows.gpu < 0:
            return rows.numpy(flat)
        return self.adopt(GpuArray(rows, flat))

    def adopt(self, exported: Array) -> Array:
        if self.library is None:
            return exported
        module = importlib.import_module(self.library)
        if self.library != "jax":
            return module.from_dlpack(exported)
        # By default JAX would cut 64-bit values to 32 without a word. Before 0.8 the switch is experimental.
        switches = module if hasattr(module, "enable_x64") else importlib.import_module("jax.experimental")
        with switches.enable_x64(True):
            return module.numpy.from_dlpack(exported)

    def as_current_gpu(self) -> Any:
        """A context: PyTorch and CuPy export an array after the current stream of the current GPU."""
        if self.library == "torch":
            return importlib.import_module("torch").cuda.device(self.gpu)
        if self.library == "cupy":
            return importlib.import_module("cupy").cuda.Device(self.gpu)
        return nullcontext()


def read_only(array: Array) -> Array:
    """Guards memory that a result shares with its owner, where the library can."""
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def chunks_of(data: Array, ndims: tuple[int, ...] = (2,)) -> list[Chunk]:
    """One array, or a list of arrays taken end to end. Lists of numbers are float64, unless int32."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"'{data}' is no array: read the file first, with read_points or read_vectors")
    if not isinstance(data, list | tuple):
        return [Chunk(data)]
    if data and all(getattr(part, "ndim", 0) in ndims for part in data):
        return [Chunk(part) for part in data]
    array = _numbers(data)
    return [Chunk(array if array.dtype == np.int32 else array.astype(np.float64))]


def _numbers(data: Array) -> Array:
    """Data frames with nullable columns arrive as objects."""
    try:
        array = np.asarray(data)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"the input is not a table of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InputError(f"an array must hold numbers, not {array.dtype}")
    return array


def host_numbers(array: Array) -> Array:
    """Any array of numbers as NumPy's. One on a GPU is copied."""
    library = Home.of(array).library
    if hasattr(array, "detach"):
        array = array.detach().cpu()
    elif library == "cupy":
        array = array.get()
    if np.ma.is_masked(array):
        raise InputError("the array has masked values: fill them with NaN, or drop their rows")
    return _numbers(array)


def _importable(array: Array) -> object:
    if (home := Home.of(array)).gpu >= 0:
        with home.as_current_gpu():
            array = array.detach() if hasattr(array, "detach") else array
            # The producer makes this stream wait for its own, and the job waits for this one.
            return array.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
    array = host_numbers(array)
    return np.require(array, np.uint8 if array.dtype == bool else array.dtype.newbyteorder("="), "A")


def source_of(chunks: Iterable[Chunk]) -> _core.Source:
    source = _core.Source()
    for chunk in chunks:
        source.add(_importable(chunk.array), os.fsencode(chunk.name), chunk.first_row)
    return source
