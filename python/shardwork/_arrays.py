"""Takes arrays from NumPy, PyTorch, CuPy, JAX and others, and gives results back where the input was."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._core import InputError
from ._gpu_protocols import (
    DLPACK_CUDA,
    DLPACK_CUDA_MANAGED,
    LEGACY_DEFAULT_STREAM,
    DlpackArray,
    GpuArray,
    with_dlpack,
)
from ._host_arrays import float64_if_exact, numbers_of

Array: TypeAlias = Any

_LIBRARIES = {"torch": "torch", "cupy": "cupy", "jax": "jax", "jaxlib": "jax"}


@lru_cache
def _kind_of(array_type: type) -> tuple[bool, str | None]:
    """Whether its arrays always lie on the host, and its library. Arrow's may raise when they are asked."""
    packages = [base.__module__.partition(".")[0] for base in array_type.__mro__]
    library = next((_LIBRARIES[name] for name in packages if name in _LIBRARIES), None)
    return bool({"numpy", "pyarrow"} & set(packages)), library


def _is_plain_gpu_tensor(array: Array) -> bool:
    """PyTorch's side of the DLPack protocol is slow Python, a third of a small job. These can do without."""
    torch = sys.modules.get("torch")
    return (
        torch is not None and type(array) is torch.Tensor and array.is_cuda and array.layout == torch.strided
    )


@dataclass(frozen=True)
class Chunk:
    """Rows of an input, and where they came from, for error messages."""

    array: Array
    name: str = ""
    first_row: int = 0


@dataclass(frozen=True)
class Home:
    """Where results go: to NumPy, or to the GPU and the library that the input came from."""

    gpu: int = -1
    library: str | None = None

    @classmethod
    def of(cls, array: Array) -> "Home":
        if _is_plain_gpu_tensor(array):
            return cls(array.get_device(), "torch")
        array = with_dlpack(array)
        array_type: type = type(array)
        is_on_host, library = _kind_of(array_type)
        if is_on_host or not hasattr(array, "__dlpack_device__"):
            return cls()
        device_type, gpu = array.__dlpack_device__()
        return cls(gpu, library) if device_type in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else cls()

    def take(self, result: _core.ShardedArray, *, flat: bool = False) -> Array:
        return self.wrap(result.joined(self.gpu), flat=flat)

    def take_where_it_fits(self, result: _core.ShardedArray) -> Array:
        """A result that the GPU had no room for, or that the CPU made, stays on the host."""
        return (Home() if result.is_on_host else self).take(result)

    def take_slice(self, values: _core.Slice) -> Array:
        return self.wrap(values if self.gpu >= 0 else values.on_host(), flat=True)

    def wrap(self, rows: _core.Slice, *, flat: bool = False) -> Array:
        if rows.gpu < 0:
            return rows.numpy(flat)
        if self.library == "torch":
            return sys.modules["torch"].from_dlpack(rows.capsule(flat))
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
            cuda = importlib.import_module("torch").cuda
            return nullcontext() if cuda.current_device() == self.gpu else cuda.device(self.gpu)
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
        return [Chunk(as_array(data))]
    if data and all(_is_array(part, ndims) for part in data):
        return [Chunk(as_array(part)) for part in data]
    array = numbers_of(data)
    return [Chunk(array if array.dtype == np.int32 else float64_if_exact(array))]


def mask_chunk(mask: Array, item: str) -> Chunk:
    # Ids in place of booleans would pass for a mask whenever there are as many.
    mask = np.asarray(mask, None if mask else bool) if isinstance(mask, list | tuple) else as_array(mask)
    if len(mask.shape) != 1 or not str(getattr(mask, "dtype", "bool")).endswith("bool"):
        raise InputError(f"the mask must hold one boolean for each {item}")
    return Chunk(mask)


def _is_array(part: Array, ndims: tuple[int, ...]) -> bool:
    if isinstance(part, list | tuple | None) or np.isscalar(part):
        return False
    return getattr(part, "ndim", 0) in ndims or as_array(part).ndim in ndims


def as_array(data: Array) -> Array:
    """Anything that holds numbers, as an array with a shape. One on a GPU stays there."""
    home = Home.of(data)
    if home.gpu < 0:
        return host_numbers(data)
    return data if home.library else DlpackArray(_exporter_of(data))


def _exporter_of(array: Array) -> Array:
    return array.detach() if hasattr(array, "detach") else with_dlpack(array)


def _exported_from_gpu(array: Array, home: Home) -> object:
    if _is_plain_gpu_tensor(array):
        torch = sys.modules["torch"]
        if torch.cuda.current_stream(home.gpu).cuda_stream == 0:  # the default stream, which a job waits for
            return torch.utils.dlpack.to_dlpack(array)
    with home.as_current_gpu():
        # The producer makes this stream wait for its own, and the job waits for this one.
        return _exporter_of(array).__dlpack__(stream=LEGACY_DEFAULT_STREAM)


def _needs_dlpack(array: Array) -> bool:
    """Whether NumPy cannot read this host array by itself."""
    if not hasattr(array, "__dlpack__"):
        return False
    return not hasattr(array, "__array__") or str(getattr(array, "dtype", "")) == "torch.bfloat16"


def _copied_to_host(export: Callable[[], object]) -> Array:
    shape = _core.shape_of(export())
    return _core.copy_to_host(export()).numpy(False).reshape(shape)


def host_numbers(array: Array) -> Array:
    """Any array of numbers as NumPy's. One on a GPU is copied."""
    home = Home.of(array)
    if hasattr(array, "detach"):
        array = array.detach().cpu()
    elif home.library == "cupy":
        array = array.get()
    elif home.gpu >= 0 and home.library is None:
        return _copied_to_host(partial(_exported_from_gpu, array, home))
    if _needs_dlpack(array):
        try:
            return numbers_of(np.from_dlpack(array))
        except (BufferError, RuntimeError):  # NumPy lacks its type
            return _copied_to_host(array.__dlpack__)
    if np.ma.is_masked(array):
        raise InputError("the array has masked values: fill them with NaN, or drop their rows")
    return numbers_of(array)


def _importable(array: Array) -> object:
    if (home := Home.of(array)).gpu >= 0:
        return _exported_from_gpu(array, home)
    array = host_numbers(array)
    return np.require(array, np.uint8 if array.dtype == bool else array.dtype.newbyteorder("="), "A")


def source_of(chunks: Iterable[Chunk]) -> _core.Source:
    source = _core.Source()
    for chunk in chunks:
        source.add(_importable(chunk.array), os.fsencode(chunk.name), chunk.first_row)
    return source
