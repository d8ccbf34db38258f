"""What the results of all jobs have in common."""

from functools import cached_property
from typing import Generic, Self, TypeVar

from . import _core
from ._arrays import Home
from .context import Context

Native = TypeVar("Native", _core.VoxelGrid, _core.Graph, _core.KnnGraph, _core.NeighborLists)
RUN_FIGURES = ("device", "shards", "seconds", "peak_bytes", "bytes_exchanged", "transport")


class Result:
    """What ran, and what it cost."""

    def __init__(self, report: _core.Report) -> None:
        self.device = report.device
        self.shards = report.shards
        self.seconds = report.seconds
        self.peak_bytes = report.peak_bytes
        self.bytes_exchanged = report.bytes_exchanged
        self.transport = report.transport


class ImmutableResult(Result, Generic[Native]):
    """Its arrays are cached properties, which go to its home when they are first asked for."""

    def __init__(self, native: Native, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(native.report)
        self._native: Native = native
        self._home, self._ranks = home, ranks

    @property
    def context(self) -> Context:
        """The devices and the budget that it lives in."""
        return Context._of(self._native.context)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the whole result: the same on any device and split."""
        return self._native.digest()

    def on_host(self) -> Self:
        """The same result, giving NumPy arrays."""
        if self._home.gpu < 0:
            return self
        host = object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(type(self), name, None), cached_property):
                setattr(host, name, value)
        host._home = Home()
        return host
