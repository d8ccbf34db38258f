import enum
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from os import PathLike
from typing import Any, overload

from numpy.typing import NDArray

max_shards: int
progress_listener: ContextVar[Callable[[str, float], None] | None]

class Error(Exception): ...
class InputError(Error, ValueError): ...
class FileError(Error, OSError): ...
class BudgetError(Error, MemoryError): ...

class Source:
    def add(self, array: object, name: bytes, first_row: int, /) -> None: ...

class Slice:
    offset: int
    rows: int
    columns: int
    dtype: str
    address: int
    gpu: int
    def on_host(self) -> Slice: ...
    def numpy(self, flat: bool, /) -> NDArray[Any]: ...
    def capsule(self, flat: bool, /) -> object: ...

class ShardedArray:
    is_on_host: bool
    def joined(self, gpu: int, /) -> Slice: ...

def shape_of(array: object, /) -> list[int]: ...
def copy_to_host(array: object, /) -> Slice: ...
def share_rows(array: NDArray[Any], /) -> Slice: ...
def export_gpu_memory(
    address: int, gpu: int, like: NDArray[Any], shape: list[int], strides: list[int], owner: object, /
) -> object: ...
def gpu_that_holds(address: int, /) -> int: ...
def wait_until_idle(gpu: int, /) -> None: ...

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
        context: Context | None = None,
    ) -> None: ...

class Context:
    def __init__(self, execution: Execution, /) -> None: ...
    device: str
    shards: int
    memory: int
    held_bytes: int
    ranks: Ranks | None
    identity: int

class Report:
    device: str
    shards: int
    seconds: float
    peak_bytes: int
    bytes_exchanged: int
    transport: str

class GpuInfo:
    name: str
    bytes: int
    usable: bool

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
    separator: str
    most_fields: int
    least_fields: int
    ids_have_point: bool
    may_end_in_words: bool
    numeric: list[bool]
    headers: list[list[bytes]]
    names: list[str]
    ids_are_integers: bool
    gaps_are_nan: bool

class TextLine:
    offset: int
    number: int
    is_comment: bool
    fields: list[bytes]

class TextSample:
    layout: TextLayout
    lines: list[TextLine]

class TextIds:
    ids: list[Slice]
    numbers: Slice

def sample_text(path: str | PathLike[str], decimal_comma: bool, separator: str, /) -> TextSample: ...
def read_text_ids(
    path: str | PathLike[str],
    layout: TextLayout,
    ids: Sequence[int],
    numbers: Sequence[int],
    begin: int,
    end: int,
    /,
) -> TextIds | None: ...
def read_text_words(
    path: str | PathLike[str],
    layout: TextLayout,
    ids: Sequence[int],
    numbers: Sequence[int],
    begin: int,
    end: int,
    /,
) -> tuple[list[Strings], Slice]: ...
def read_text_lists(
    path: str | PathLike[str], layout: TextLayout, column: int, length: int, begin: int, end: int, /
) -> Slice: ...
def line_of_text_row(path: str | PathLike[str], layout: TextLayout, row: int, /) -> int: ...
def read_text_strings(
    path: str | PathLike[str], layout: TextLayout, column: int, begin: int, end: int, /
) -> Strings: ...
def inspect_text(path: str | PathLike[str], decimal_comma: bool, /) -> TextLayout: ...
def read_text_numbers(
    path: str | PathLike[str], layout: TextLayout, columns: Sequence[int], begin: int, end: int, /
) -> Slice: ...
def skip_text_rows(path: str | PathLike[str], layout: TextLayout, rows: int, /) -> int: ...

class LineGrammar:
    begin: int
    def __init__(
        self,
        begin: int = 0,
        comment: str = "",
        tag: str = "",
        starts_with_word: bool = False,
        blank_is_row: bool = False,
    ) -> None: ...

class NumberLines:
    numbers: Slice
    lengths: Slice

class Word2vecHeader:
    def __init__(self, size: int, rows: int, length: int, /) -> None: ...

def read_number_lines(
    path: str | PathLike[str], grammar: LineGrammar, begin: int, end: int, /
) -> NumberLines: ...
def count_number_lines(path: str | PathLike[str], grammar: LineGrammar, end: int, /) -> int: ...
def line_of_number_row(path: str | PathLike[str], grammar: LineGrammar, begin: int, row: int, /) -> int: ...
def read_word2vec_rows(
    path: str | PathLike[str], header: Word2vecHeader, first: int, end: int, /
) -> Slice: ...
def unpack_lzf(packed: NDArray[Any], plain: NDArray[Any], /) -> bool: ...
def write_file(path: str | PathLike[str], sections: Sequence[NDArray[Any]], ranks: Ranks | None) -> None: ...

class GridKind(enum.Enum):
    index = 0
    density = 1
    points = 2

class Reduction(enum.Enum):
    mean = 0
    direction = 1
    mode = 2
    min = 3
    max = 4
    sum = 5

class VoxelOptions:
    voxel_size: Sequence[float]
    origin: Sequence[float]
    grid: GridKind
    skip_invalid: bool
    with_buffer: bool
    execution: Execution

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
    clouds: int | None
    shard_leaves: list[int]

class VoxelGrid:
    context: Context
    info: GridInfo
    report: Report
    def digest(self) -> str: ...
    def buffer(self, gpu: int, /) -> Slice: ...
    def save(self, path: str | PathLike[str], has_old_magic: bool, /) -> None: ...
    def coords(self) -> ShardedArray: ...
    def points(self) -> ShardedArray: ...
    def stored_counts(self) -> ShardedArray: ...
    def counts(self, points: Source, batch: Source, /) -> ShardedArray: ...
    def index_of(self, points: Source, batch: Source, /) -> ShardedArray: ...
    def representatives(self, points: Source, batch: Source, /) -> ShardedArray: ...
    def reduce(self, points: Source, values: Source, rule: Reduction, batch: Source, /) -> ShardedArray: ...
    def batch_offsets(self) -> Slice: ...
    def neighbor_table(self, size: int, /) -> ShardedArray: ...
    def dilate(self, radius: int, /) -> VoxelGrid: ...
    def coarsen(self, factor: int, /) -> VoxelGrid: ...
    def refine(self, factor: int, /) -> VoxelGrid: ...
    def select(self, mask: Source, /) -> VoxelGrid: ...
    def select_cloud(self, cloud: int, /) -> VoxelGrid: ...
    def union(self, other: VoxelGrid, /) -> VoxelGrid: ...
    def intersection(self, other: VoxelGrid, /) -> VoxelGrid: ...

def voxelize(points: Source, options: VoxelOptions, batch: Source, /) -> VoxelGrid: ...
def voxelize_mesh(vertices: Source, faces: Source, options: VoxelOptions, /) -> VoxelGrid: ...
def load_grid(path: str | PathLike[str], execution: Execution, name: str, /) -> VoxelGrid: ...
def choose_voxel_size(points: Source, wanted: float, options: VoxelOptions, /) -> float: ...

class Strings:
    def __init__(self, data: NDArray[Any], offsets: NDArray[Any], /) -> None: ...
    def __len__(self) -> int: ...
    def tolist(self) -> list[str]: ...

class Dictionary:
    def find(self, strings: Strings, /) -> list[int]: ...
    def decode(self, codes: NDArray[Any], /) -> Strings: ...

def encode_strings(columns: Sequence[Strings], ranks: Ranks | None) -> tuple[Dictionary, list[Slice]]: ...

class VertexOrder(enum.Enum):
    id = 0
    degree = 1
    keep = 2

class Duplicates(enum.Enum):
    keep = 0
    first = 1
    min = 2
    max = 3
    sum = 4

class GraphOptions:
    order: VertexOrder
    symmetrize: bool
    drop_loops: bool
    duplicates: Duplicates | None
    transpose: bool
    positions: bool
    execution: Execution

class CsrOptions:
    in_degree_order: bool
    allows_nan: bool
    execution: Execution

class PageRankOptions:
    damping: float
    max_iterations: int
    tolerance: float
    personalization: list[tuple[int, float]]
    weighted: bool

class LeidenOptions:
    resolution: float
    seed: int
    iterations: int
    weighted: bool

class RmatOptions:
    scale: int
    edges: int | None
    quadrants: Sequence[float]
    scramble: bool
    seed: int
    execution: Execution

class GraphInfo:
    vertices: int
    edges: int
    loops: int
    max_degree: int
    weighted: bool
    has_positions: bool
    degree_segments: list[int] | None
    shard_rows: list[int]
    shard_edges: list[int]

class GraphBlock:
    place: list[int]
    row_range: tuple[int, int]
    column_range: tuple[int, int]
    rows: Slice | None
    offsets: Slice
    neighbors: Slice
    weights: Slice | None
    positions: Slice | None

class Components:
    labels: ShardedArray
    count: int

class PageRank:
    ranks: ShardedArray
    iterations: int
    converged: bool

class Communities:
    membership: ShardedArray
    sizes: Slice
    count: int
    modularity: float
    report: Report
    digest: str

class Graph:
    context: Context
    info: GraphInfo
    names: Dictionary | None
    report: Report
    def digest(self) -> str: ...
    def offsets(self) -> ShardedArray: ...
    def neighbors(self) -> ShardedArray: ...
    def labels(self) -> ShardedArray: ...
    def weights(self) -> ShardedArray: ...
    def positions(self) -> ShardedArray: ...
    def vertex_of(self, labels: Source, /) -> ShardedArray: ...
    def label_of(self, vertices: Source, /) -> ShardedArray: ...
    def row_ranges(self, parts: int, /) -> list[int]: ...
    def blocks(self, rows: int, columns: int, /) -> list[GraphBlock]: ...
    def weak_components(self) -> Components: ...
    def bfs(self, source: int, /) -> ShardedArray: ...
    def pagerank(self, options: PageRankOptions, /) -> PageRank: ...
    def degrees(self) -> ShardedArray: ...
    def neighbors_of(self, label: int, /) -> Slice: ...
    def subgraph(self, labels: Source, /) -> Graph: ...
    def shortest_paths(self, source: int, /) -> ShardedArray: ...
    def leiden(self, options: LeidenOptions, /) -> Communities: ...
    def core_numbers(self) -> ShardedArray: ...
    def triangle_counts(self) -> ShardedArray: ...

def build_graph(
    columns: Sequence[Source],
    vertex_range: tuple[int, int],
    allows_nan: bool,
    names: Dictionary | None,
    options: GraphOptions,
) -> Graph: ...
def graph_from_csr(arrays: Sequence[Source], names: Dictionary | None, options: CsrOptions) -> Graph: ...
def check_vertex_values_name(name: bytes, /) -> None: ...
def save_graph(
    graph: Graph,
    path: str | PathLike[str],
    values: Sequence[tuple[str, Strings | tuple[str, NDArray[Any]]]],
    /,
) -> None: ...
def load_graph(path: str | PathLike[str], execution: Execution, /) -> Graph: ...
def rmat_edges(options: RmatOptions, /) -> tuple[ShardedArray, ShardedArray]: ...

class Metric(enum.Enum):
    euclidean = 0
    sqeuclidean = 1
    cosine = 2
    inner_product = 3
    manhattan = 4
    hamming = 5
    correlation = 6

class KnnMethod(enum.Enum):
    exact = 0
    cells = 1
    descent = 2

class KnnOptions:
    k: int
    metric: Metric
    exact: bool
    include_self: bool
    seed: int
    recall: float
    random_start: bool
    execution: Execution

class KnnInfo:
    rows: int
    vectors: int
    length: int
    k: int
    method: KnnMethod
    recall: float
    sampled_rows: int
    probes: int
    rounds: int
    underflowed_rows: int
    metric: Metric
    include_self: bool
    answers_queries: bool

class DedupOptions:
    k: int
    seed: int
    execution: Execution

class KnnGraph:
    context: Context
    info: KnnInfo
    report: Report
    def digest(self) -> str: ...
    def indices(self) -> ShardedArray: ...
    def distances(self) -> ShardedArray: ...
    def edge_sources(self) -> ShardedArray: ...

class NeighborLists:
    context: Context
    filled: int
    report: Report
    def digest(self) -> str: ...
    def indices(self) -> ShardedArray: ...
    def distances(self) -> ShardedArray | None: ...

def knn_graph(vectors: Source, options: KnnOptions, start: Source, queries: Source, /) -> KnnGraph: ...
def knn_from_arrays(indices: Slice, distances: Slice, info: KnnInfo, execution: Execution, /) -> KnnGraph: ...
def save_knn(graph: KnnGraph, path: str | PathLike[str], /) -> None: ...
def load_knn(path: str | PathLike[str], execution: Execution, /) -> KnnGraph: ...
def dedup_neighbors(candidates: Source, distances: Source, options: DedupOptions, /) -> NeighborLists: ...

class IndexOptions:
    metric: Metric
    seed: int
    execution: Execution

class SearchOptions:
    k: int
    exact: bool
    recall: float

class IndexInfo:
    vectors: int
    length: int
    metric: Metric
    is_precise: bool
    cells: int

class VectorIndex:
    context: Context
    report: Report
    def digest(self) -> str: ...
    def info(self) -> IndexInfo: ...
    def add(self, vectors: Source, /) -> None: ...
    def search(self, queries: Source, options: SearchOptions, mask: Source, /) -> KnnGraph: ...

def build_index(vectors: Source, options: IndexOptions, /) -> VectorIndex: ...
def save_index(index: VectorIndex, path: str | PathLike[str], /) -> None: ...
def load_index(path: str | PathLike[str], execution: Execution, /) -> VectorIndex: ...

class RadiusOptions:
    radius: float
    metric: Metric
    execution: Execution

class ClusterOptions:
    k: int
    metric: Metric
    exact: bool
    recall: float
    resolution: float
    seed: int
    execution: Execution

class Clusters:
    neighbors: KnnGraph
    graph: Graph
    communities: Communities

def radius_graph(vectors: Source, options: RadiusOptions, /) -> Graph: ...
def duplicate_groups(vectors: Source, options: RadiusOptions, /) -> ShardedArray: ...
def cluster(vectors: Source, options: ClusterOptions, /) -> Clusters: ...
def fuzzy_graph(neighbors: KnnGraph, /) -> Graph: ...

class NormalOptions:
    k: int
    viewpoint: Sequence[float] | None
    execution: Execution

class OutlierOptions:
    k: int
    deviations: float
    execution: Execution

class TerrainSurface(enum.Enum):
    mean = 0
    top = 1

class TerrainOptions:
    cell_size: float
    horizontal_unit: float
    vertical_unit: float
    surface: TerrainSurface
    fill_holes: bool
    skip_invalid: bool
    execution: Execution

class Terrain:
    heights: Slice
    origin: list[float]
    points: int
    measured_cells: int
    filled_cells: int
    digest: str
    report: Report

def estimate_normals(points: Source, options: NormalOptions, /) -> ShardedArray: ...
def find_outliers(points: Source, options: OutlierOptions, /) -> ShardedArray: ...
def make_terrain(points: Source, options: TerrainOptions, /) -> Terrain: ...

class Equation(enum.Enum):
    euler = 0
    shallow_water = 1

class SideKind(enum.Enum):
    wall = 0
    periodic = 1
    outflow = 2
    fixed = 3
    open = 4
    level = 5

class TimeSeries:
    def __init__(self, times: Sequence[float], values: Sequence[float], /) -> None: ...

class Side:
    kind: SideKind
    def __init__(self, kind: SideKind, state: Sequence[float], level: TimeSeries, /) -> None: ...

_Points = Sequence[Sequence[float]]

class Shape:
    parts: list[list[list[float]]]
    is_area: bool
    def __init__(self, parts: Sequence[_Points], is_area: bool, /) -> None: ...

class Inflow:
    def __init__(self, cells: Sequence[int], discharge: TimeSeries, shape: Shape, /) -> None: ...

class HeldLevel:
    def __init__(self, name: str, shape: Shape, level: TimeSeries, /) -> None: ...

class Outlet:
    def __init__(
        self, name: str, shape: Shape, slope: float, levels: Sequence[float], discharges: Sequence[float], /
    ) -> None: ...

class CrossSection:
    def __init__(self, name: str, line: _Points, /) -> None: ...

class Weir:
    coefficient: float
    def __init__(self, name: str, line: _Points, crest: Sequence[float], /) -> None: ...

class Culvert:
    height: float | None
    length: float | None
    manning: float
    entry_loss: float
    exit_loss: float
    barrels: int
    inverts: Sequence[float]
    def __init__(self, name: str, ends: _Points, width: float, /) -> None: ...

class Pump:
    start_level: float | None
    stop_level: float | None
    def __init__(self, name: str, source: Shape, target: Shape, discharge: TimeSeries, /) -> None: ...

class Soil:
    def __init__(self, initial_loss: float, rate: float, suction: float, /) -> None: ...

class RainGrid:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        times: Sequence[float],
        rates: NDArray[Any],
        origin: Sequence[float],
        cell_size: Sequence[float],
        /,
    ) -> None: ...

class Region:
    x: Sequence[float]
    y: Sequence[float]
    centre: Sequence[float]
    radius: float
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        primitive: Sequence[float],
        x: Sequence[float],
        y: Sequence[float],
        centre: Sequence[float],
        radius: float,
        /,
    ) -> None: ...

class FlowOptions:
    equation: Equation
    scheme: str
    cells: Sequence[int]
    is_double: bool
    cell_size: Sequence[float]
    origin: Sequence[float]
    sides: list[Side]
    gamma: float
    gravity: float | None
    cfl: float | None
    theta: float
    manning: float
    rain: TimeSeries
    inflows: list[Inflow]
    nodata_is_outlet: bool
    arrival_depth: float
    start: str
    levels: list[HeldLevel]
    outlets: list[Outlet]
    weirs: list[Weir]
    culverts: list[Culvert]
    pumps: list[Pump]
    sections: list[CrossSection]
    soils: list[Soil]
    rain_grid: RainGrid
    records_hazard: bool
    coarsen: int

class FlowFields:
    seed: int
    level: float | None
    regions: list[Region]

class FlowCase:
    options: FlowOptions
    fields: FlowFields
    until: float

class VolumeLedger:
    initial: float
    entered: float
    left: float
    stored: float
    error: float
    rain: float
    lost: float

class Simulation:
    context: Context
    time: float
    steps: int
    options: FlowOptions
    note: str
    variables: int
    field_names: list[str]
    report: Report
    def digest(self) -> str: ...
    def advance(self, time: float, steps: int, /) -> None: ...
    def save(self, checkpoint: str | PathLike[str], note: str, /) -> None: ...
    def fields(self, first: int, count: int, gpu: int, /) -> Slice: ...
    def gather(self, field: int, cells: Sequence[int], /) -> Slice: ...
    def set_state(self, state: Source, /) -> None: ...
    def set_forcing(self, options: FlowOptions, /) -> None: ...
    def flows(self) -> list[float]: ...
    def totals(self) -> list[float]: ...
    def ledger(self) -> VolumeLedger | None: ...

class Gauge:
    def __init__(self, name: str, x: float, y: float, /) -> None: ...

class Schedule:
    until: float
    gauge_every: float | None
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        until: float,
        every: float | None,
        times: Sequence[float],
        gauges: Sequence[Gauge],
        gauge_every: float | None,
        /,
    ) -> None: ...

class TimeTable:
    columns: list[str]
    rows: list[list[float]]
    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[float]], /) -> None: ...

class RunRecords:
    gauges: TimeTable
    ledger: TimeTable
    def __init__(self, gauges: TimeTable, ledger: TimeTable, /) -> None: ...

class FlowRun:
    is_over: bool
    fraction_done: float
    records: RunRecords
    def __init__(
        self, simulation: Simulation, schedule: Schedule, steps: int | None, earlier: RunRecords | None, /
    ) -> None: ...
    def advance(self, most_steps: int, pause: float, /) -> bool: ...

def checked_schedule(
    schedule: Schedule, now: float, has_step_limit: bool, has_flows: bool, /
) -> Schedule: ...
def flow_names(options: FlowOptions, /) -> list[str]: ...
def itemizes_ledger(options: FlowOptions, /) -> bool: ...
def areas_over(areas: Sequence[Shape], grid: FlowOptions, cells: Sequence[int], /) -> NDArray[Any]: ...
def flow_case_names() -> list[str]: ...
def flow_case(name: str, cells: Sequence[int] | None) -> FlowCase: ...
def conserved_from(options: FlowOptions, primitive: Sequence[float], /) -> list[float]: ...
def subdomain(cells: Sequence[int], shard: int, shards: int, coarsen: int, /) -> list[int]: ...
def start_simulation(
    options: FlowOptions,
    fields: FlowFields,
    state: Source,
    bed: Source,
    manning: Source,
    soil: Source,
    execution: Execution,
    /,
) -> Simulation: ...
def checkpoint_magic() -> bytes: ...
def resume_simulation(checkpoint: str | PathLike[str], execution: Execution, /) -> Simulation: ...
