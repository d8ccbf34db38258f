"""Arrays on a GPU that are known by a protocol alone: DLPack, or `__cuda_array_interface__`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._core import InputError

DLPACK_CUDA = 2
DLPACK_CUDA_MANAGED = 13
LEGACY_DEFAULT_STREAM = 1


@dataclass(frozen=True)
class GpuArray:
    """A finished result on a GPU, for any library that reads either protocol."""

    rows: _core.Slice
    flat: bool

    def __dlpack__(self, **_: object) -> object:
        return self.rows.capsule(self.flat)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self.rows.gpu

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self.rows.address, False),
            "shape": (self.rows.rows,) if self.flat else (self.rows.rows, self.rows.columns),
            "typestr": np.dtype(self.rows.dtype).str,
        }


class DlpackArray:
    """Gives a shape to an object that has DLPack."""

    def __init__(self, exporter: Any) -> None:
        self._exporter = exporter

    def __dlpack__(self, **options: object) -> object:
        return self._exporter.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._exporter.__dlpack_device__()

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(_core.shape_of(self.__dlpack__(stream=LEGACY_DEFAULT_STREAM)))

    @property
    def ndim(self) -> int:
        return len(self.shape)


class CudaInterface:
    """Gives DLPack to an object that has `__cuda_array_interface__`."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._interface = owner.__cuda_array_interface__
        self._address = self._interface["data"][0] or 0
        self._dtype = np.dtype(self._interface["typestr"])
        self._strides = self._interface.get("strides") or ()
        if self._interface.get("mask") is not None:
            raise InputError("the array has masked values: fill them with NaN, or drop their rows")
        if self._dtype.kind not in "biuf" or not self._dtype.isnative:
            raise InputError(f"an array on a GPU must hold numbers in its byte order, not {self._dtype}")
        if any(stride % self._dtype.itemsize for stride in self._strides):
            raise InputError(f"an array is not aligned for {self._dtype}")
        self._gpu = _core.gpu_that_holds(self._address) if self._address else 0

    def __dlpack__(self, **_: object) -> object:
        if self._interface.get("stream") is not None:
            _core.wait_until_idle(self._gpu)
        like = np.empty(1, np.uint8 if self._dtype.kind == "b" else self._dtype)
        strides = [stride // like.itemsize for stride in self._strides]
        shape = list(self._interface["shape"])
        return _core.export_gpu_memory(self._address, self._gpu, like, shape, strides, self._owner)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._gpu


def with_dlpack(array: Any) -> Any:
    """The array itself, unless `__cuda_array_interface__` is the only way to it."""
    if not hasattr(array, "__dlpack__") and hasattr(array, "__cuda_array_interface__"):
        return CudaInterface(array)
    return array
