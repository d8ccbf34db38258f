import enum
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from numpy.typing import NDArray

max_shards: int

class Error(Exception): ...
class InputError(Error, ValueError): ...
class FileError(Error, OSError): ...
class BudgetError(Error, MemoryError): ...

class Source:
    def add(self, array: object, name: bytes, first_row: int, /) -> None: ...

class Slice:
    offset: int
    gpu: int
    def numpy(self, flat: bool, /) -> NDArray[Any]: ...
    def capsule(self, flat: bool, /) -> object: ...

class ShardedArray:
    def joined(self, gpu: int, /) -> Slice: ...

class Ranks:
    rank: int
    size: int
    def gather(self, mine: bytes, /) -> list[bytes]: ...

class Execution:
    def __init__(
        self,
        device: str,
        shards: int,
        memory: int,
        ranks: Ranks | None,
        progress: Callable[[str, float], None] | None,
    ) -> None: ...

class Report:
    device: str
    shards: int
    seconds: float
    peak_bytes: int
    bytes_exchanged: int

class GpuInfo:
    name: str
    bytes: int

class BuildInfo:
    version: str
    cuda: bool
    avx2: bool
    threads: int
    gpus: list[GpuInfo]

def build_info() -> BuildInfo: ...
def release_cached_memory() -> None: ...

class TextLayout:
    begin: int
    end: int
    most_fields: int
    numeric: list[bool]
    headers: list[list[bytes]]

def inspect_text(path: str | PathLike[str], decimal_comma: bool, /) -> TextLayout: ...
def read_text_numbers(
    path: str | PathLike[str], layout: TextLayout, columns: Sequence[int], begin: int, end: int, /
) -> Slice: ...
def skip_text_rows(path: str | PathLike[str], layout: TextLayout, rows: int, /) -> int: ...
def write_file(path: str | PathLike[str], pieces: Sequence[NDArray[Any]], ranks: Ranks | None) -> None: ...

class GridKind(enum.Enum):
    index = 0
    density = 1
    points = 2

class VoxelOptions:
    def __init__(
        self,
        voxel_size: Sequence[float],
        origin: Sequence[float],
        grid: GridKind,
        skip_invalid: bool,
        execution: Execution,
        /,
    ) -> None: ...

class GridInfo:
    kind: GridKind
    voxel_size: list[float]
    origin: list[float]
    points: int | None
    skipped: int
    voxels: int
    leaves: int
    lower_nodes: int
    upper_nodes: int
    lowest: list[int]
    highest: list[int]
    bytes: int
    shard_leaves: list[int]

class VoxelGrid:
    info: GridInfo
    report: Report
    def digest(self) -> str: ...
    def buffer(self, gpu: int, /) -> Slice: ...
    def save(self, path: str | PathLike[str], /) -> None: ...
    def coords(self) -> ShardedArray: ...
    def points(self) -> ShardedArray: ...
    def stored_counts(self) -> ShardedArray: ...
    def counts(self, points: Source, /) -> ShardedArray: ...
    def index_of(self, points: Source, /) -> ShardedArray: ...
    def means(self, points: Source, values: Source, /) -> ShardedArray: ...

def voxelize(points: Source, options: VoxelOptions, /) -> VoxelGrid: ...
def load_grid(path: str | PathLike[str], execution: Execution, /) -> VoxelGrid: ...
def choose_voxel_size(points: Source, wanted: float, options: VoxelOptions, /) -> float: ...
