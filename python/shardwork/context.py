"""What outlives a call: the devices, the ranks and the memory budget."""

from typing import Self

from . import _core
from ._execution import make_execution
from ._ranks import Comm, ranks_of


class Context:
    """Give it to jobs as `context=`, in place of `device`, `shards` and `comm`.

    `memory` is one budget for each shard, which all jobs and live results of the context divide.
    """

    def __init__(
        self,
        device: str = "auto",
        *,
        shards: int | None = None,
        memory: int | str | None = None,
        comm: Comm = None,
    ) -> None:
        self._native = _core.Context(make_execution(device, shards, memory, ranks_of(comm), None))

    @classmethod
    def _of(cls, native: _core.Context) -> Self:
        context = object.__new__(cls)
        context._native = native
        return context

    @property
    def device(self) -> str:
        """The CPU, or this process's GPUs, as "cuda:0,1"."""
        return self._native.device

    @property
    def shards(self) -> int:
        """How many there are, over all ranks."""
        return self._native.shards

    @property
    def memory(self) -> int | None:
        """The budget of each shard in bytes, if it was given one."""
        return self._native.memory or None

    @property
    def held_bytes(self) -> int:
        """What live results hold of the budget, on this process's fullest shard."""
        return self._native.held_bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self._native.identity == other._native.identity

    def __hash__(self) -> int:
        return hash(self._native.identity)

    def __repr__(self) -> str:
        budget = f", {self.memory:,} bytes each" if self.memory else ""
        return f"<Context: {self.device}, shards {self.shards}{budget}>"
