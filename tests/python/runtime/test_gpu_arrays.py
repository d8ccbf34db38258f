"""Each job on the arrays of each library: any strides, any stream, many calls, and two threads."""

import ctypes
import gc
import json
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from support import hashed, uniform

JOBS = "voxels", "graph", "knn", "flow"
GPU_LIBRARIES = "torch", "cupy", "jax"
DELAY_CYCLES = 200_000_000


class NumPy:
    def put(self, array):
        return array.copy()

    def get(self, array):
        return np.asarray(array)

    def new_stream(self):
        return nullcontext()


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")

    def put(self, array):
        return self.module.tensor(array, device="cuda")

    def get(self, array):
        return array.cpu().numpy()

    def new_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())

    def delay(self):
        self.module.cuda._sleep(DELAY_CYCLES)

    def synchronize(self):
        self.module.cuda.synchronize()

    def bytes_in_use(self):
        return self.module.cuda.memory_allocated()


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def put(self, array):
        return self.module.array(array, blocking=True)

    def get(self, array):
        return array.get()

    def new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def delay(self):
        loop = f"const long long end = clock64() + {DELAY_CYCLES}; while (clock64() < end) {{}}"
        self.module.RawKernel(f'extern "C" __global__ void spin() {{ {loop} }}', "spin")((1,), (1,), ())

    def synchronize(self):
        self.module.cuda.runtime.deviceSynchronize()

    def bytes_in_use(self):
        return self.module.get_default_memory_pool().used_bytes()


class Jax(NumPy):
    """Its streams are its own affair, and what would be a view elsewhere is a copy."""

    def __init__(self):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.module = pytest.importorskip("jax")
        if self.module.default_backend() != "gpu":
            pytest.skip("this JAX has no GPU")

    def put(self, array):
        return self.module.device_put(array)

    def bytes_in_use(self):
        return self.module.devices()[0].memory_stats()["bytes_in_use"]


@pytest.fixture
def library(request):
    if request.param != "numpy":
        request.getfixturevalue("gpu")
    return {"numpy": NumPy, "torch": Torch, "cupy": CuPy, "jax": Jax}[request.param]()


def libraries(*names):
    return pytest.mark.parametrize("library", names, indirect=True)


@cache
def inputs_of(job, size):
    """About `size` values, of types that JAX holds by default."""
    if job == "voxels":
        return (np.float32(100 * uniform((size // 3, 3))),)
    if job == "graph":
        ends = (np.int32(hashed(size // 3, seed) % np.uint64(size // 8) * np.uint64(7)) for seed in (1, 2))
        return *ends, np.float32(uniform(size // 3))
    if job == "knn":
        return (np.float32(clustered(size // 24, 24)),)
    state = np.zeros((3, int(size**0.5) // 3, int(size**0.5)), np.float32)
    state[0] = 1 + uniform(state.shape[1:])
    return state, np.float32(uniform(state.shape[1:], 1))


def run(job, inputs, **options):
    """The job's result, and the arrays that come of it."""
    if job == "voxels":
        (points,) = inputs
        grid = sw.voxelize(points, 2, **options)
        return grid, [grid.coords, grid.buffer, grid.index_of(points), grid.centroids(points)]
    if job == "graph":
        graph = sw.build_graph(*inputs, order="degree", **options)
        stored = [graph.offsets, graph.neighbors, graph.weights, graph.labels]
        return graph, [*stored, graph.vertex_of(inputs[0]), graph.pagerank(iterations=2)]
    if job == "knn":
        knn = sw.knn_graph(*inputs, 5, **options)
        lists = sw.dedup_neighbors(knn.indices, 3, distances=knn.distances, **options)
        return knn, [knn.indices, knn.distances, lists.indices, lists.distances]
    flood = sw.Simulation("shallow-water", inputs[0], bed=inputs[1], cell_size=1, **options)
    flood.advance(steps=3)
    return flood, [flood.state, flood.field("max_depth")]


@cache
def on_the_cpu(job, size):
    result, arrays = run(job, inputs_of(job, size), device="cpu")
    return result.digest, arrays


def check(job, size, library, inputs, **options):
    result, arrays = run(job, inputs, **options)
    digest, expected = on_the_cpu(job, size)
    assert result.digest == digest
    assert isinstance(inputs[0], np.ndarray) or result.device == "cuda:0"
    for array, values in zip(arrays, expected, strict=True):
        assert type(array) is type(inputs[0])
        assert array.__dlpack_device__() == inputs[0].__dlpack_device__()
        assert_array_equal(library.get(array), values, strict=True)


def spread(array):
    """The array among zeros, and the index that finds it."""
    index = (slice(1, None, 2),) * array.ndim
    wide = np.zeros([2 * length for length in array.shape], array.dtype)
    wide[index] = array
    return wide, index


def laid_out(array, layout, library):
    if layout == "strided":
        wide, index = spread(array)
        return library.put(wide)[index]
    if layout == "transposed":
        return library.put(array.swapaxes(0, -1).copy()).swapaxes(0, -1)
    if layout == "reversed":
        return library.put(np.flip(array).copy())[(slice(None, None, -1),) * array.ndim]
    return library.put(array)


@pytest.mark.parametrize("job", JOBS)
@libraries("numpy", *GPU_LIBRARIES)
def test_any_strides_give_the_same_arrays_in_the_same_library(library, job):
    size = 30_000 if type(library) is NumPy else 210_000  # enough for the approximate k-NN search
    layouts = [("packed", 1), ("packed", 3), ("strided", 1), ("strided", 2), ("transposed", 3)]
    layouts += [] if isinstance(library, Torch) else [("reversed", 1), ("reversed", 2)]
    for layout, shards in layouts:
        print(layout, "on", shards, "shards")
        inputs = [laid_out(array, layout, library) for array in inputs_of(job, size)]
        check(job, size, library, inputs, shards=shards)


@pytest.mark.parametrize("job", JOBS)
@libraries("torch", "cupy")
def test_a_job_waits_for_the_stream_that_writes_its_input(library, job):
    wides, indexes = zip(*map(spread, inputs_of(job, 30_000)), strict=True)
    on_the_cpu(job, 30_000)
    for shards in 1, 2:
        filled, blank = ([library.put(wide * factor) for wide in wides] for factor in (1, 0))
        library.synchronize()
        with library.new_stream():
            library.delay()
            for target, values in zip(blank, filled, strict=True):
                target[...] = values
            views = [wide[index] for wide, index in zip(blank, indexes, strict=True)]
            check(job, 30_000, library, views, shards=shards)


def copies_to_and_from_the_host(work, trace):
    """The size of each that the driver made for anyone in this process."""
    torch = pytest.importorskip("torch")
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        time.sleep(0.02)  # the GPU's clock may differ a little, and what lies outside the trace is dropped
        work()
        torch.cuda.synchronize()
        time.sleep(0.02)
    profile.export_chrome_trace(str(trace))
    events = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
    copies = [event for event in events if event.get("cat") == "gpu_memcpy"]
    return [copy["args"]["bytes"] for copy in copies if "DtoH" in copy["name"] or "HtoD" in copy["name"]]


@pytest.mark.parametrize("job", JOBS)
@libraries(*GPU_LIBRARIES)
def test_only_counts_and_samples_visit_the_host(library, job, tmp_path):
    """Each input has 4 MB or more."""
    inputs = [laid_out(array, "strided", library) for array in inputs_of(job, 3_000_000)]
    run(job, inputs, shards=2)
    sizes = copies_to_and_from_the_host(lambda: run(job, inputs, shards=2), tmp_path / "trace.json")
    assert 0 < sum(sizes) < 2**21, f"{len(sizes)} copies, the largest {sorted(sizes)[-5:]}"


class HeapFigures(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def host_resources():
    figures_of_heap = ctypes.CDLL(None).mallinfo2
    figures_of_heap.restype = HeapFigures
    heap = figures_of_heap()
    return {
        "heap bytes": heap.used + heap.mapped,
        "Python objects": sys.getallocatedblocks(),
        "files": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(list(Path("/proc/self/task").iterdir())),
    }


def growth_over_1000_calls(library, measure, device):
    def call(times):
        for number in range(times):
            job = JOBS[number % 4]
            inputs = [library.put(array) for array in inputs_of(job, 3000)]
            run(job, inputs, device=device, shards=2 if number % 5 == 0 else 1)
        gc.collect()
        sys._clear_type_cache()  # which holds on to thousands of attribute names
        sw.release_cached_memory()
        return measure()

    before, after = call(60), call(1000)
    return {name: after[name] - before[name] for name in before}


def assert_within(growth, limits):
    assert all(growth[name] < limits[name] for name in growth), growth


def host_limits(device):
    """A job is called 250 times, 50 of them on two threads. The CUDA driver keeps caches on the heap."""
    return {
        "heap bytes": 2**16 if device == "cpu" else 2**23,
        "Python objects": 200,
        "files": 10,
        "threads": 40,
    }


def test_a_thousand_calls_leak_nothing_on_the_host(device):
    growth = growth_over_1000_calls(NumPy(), host_resources, device)
    # In a fresh process the pool starts threads during these calls, and each has an arena of its own.
    growth["heap bytes"] -= 2**14 * max(growth["threads"], 0)
    assert_within(growth, host_limits(device))


@pytest.fixture
def pooled_bytes(gpu):
    """Reads what is in use in Shardwork's memory pool, which other processes on the GPU do not disturb."""
    pool_of_pointer, used_now = 17, 7  # CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_MEMPOOL_ATTR_USED_MEM_CURRENT
    driver, pool, used = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()

    def read():
        assert driver.cuMemPoolGetAttribute(pool, used_now, ctypes.byref(used)) == 0
        return used.value

    coords = sw.voxelize(Torch().put(inputs_of("voxels", 3000)[0])).coords
    address = ctypes.c_uint64(coords.data_ptr())
    assert driver.cuPointerGetAttribute(ctypes.byref(pool), pool_of_pointer, address) == 0
    assert pool.value and read() >= coords.nbytes
    return read


@libraries(*GPU_LIBRARIES)
def test_a_thousand_calls_leak_nothing_on_the_gpu(library, pooled_bytes):
    def measure():
        return {"ours": pooled_bytes(), "the library's": library.bytes_in_use()}

    # A job's inputs and results come to 1 MB or more over its calls. JAX may free the last ones late.
    assert_within(growth_over_1000_calls(library, measure, "cuda"), {"ours": 2**19, "the library's": 2**19})


def on_two_threads(work):
    start = threading.Barrier(2, timeout=60)

    def begin(thread):
        start.wait()
        return work(thread)

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(begin, (0, 1)))


def run_jobs_on_two_threads(library, **options):
    for job in JOBS:
        on_the_cpu(job, 30_000)

    def work(thread):
        with library.new_stream():
            for turn, job in enumerate(JOBS + (JOBS[::-1] if thread else JOBS)):
                inputs = [library.put(array) for array in inputs_of(job, 30_000)]
                check(job, 30_000, library, inputs, shards=1 + (turn + thread) % 2, **options)

    on_two_threads(work)


def test_two_threads_run_jobs_at_once(device):
    run_jobs_on_two_threads(NumPy(), device=device)


@libraries(*GPU_LIBRARIES)
def test_two_threads_run_jobs_on_their_own_streams(library):
    run_jobs_on_two_threads(library)


def test_two_threads_share_a_result(device):
    (points,), edges = inputs_of("voxels", 30_000), inputs_of("graph", 30_000)
    grid, graph = (
        sw.voxelize(points, device=device, shards=2),
        sw.build_graph(*edges, device=device, shards=2),
    )

    def ask(thread):
        return np.concatenate([grid.index_of(points[thread::2]), graph.bfs(edges[0][thread])])

    expected = ask(0), ask(1)
    for thread, answers in enumerate(on_two_threads(lambda thread: [ask(thread) for _ in range(10)])):
        assert_array_equal(answers, [expected[thread]] * 10)


@libraries(*GPU_LIBRARIES)
def test_ids_beyond_int32_are_not_cut(library):
    graph = sw.build_graph(*(library.put(np.array(ids, np.uint32)) for ids in ([2**32 - 1, 5], [5, 2**31])))
    assert library.get(graph.labels).tolist() == [5, 2**31, 2**32 - 1]
    assert library.get(graph.bfs(5)).tolist() == [0, 1, sw.UNREACHABLE]


@libraries(*GPU_LIBRARIES)
def test_results_and_chunks_come_to_the_host_when_asked(library):
    (points,), vectors = inputs_of("voxels", 30_000), inputs_of("knn", 30_000)[0].astype(np.float16)
    grid, knn = sw.voxelize(library.put(points), 2), sw.knn_graph(library.put(vectors), 5)
    assert type(grid.coords) is type(knn.to_graph().neighbors) is type(library.put(points))
    assert_array_equal(grid.on_host().coords, library.get(grid.coords), strict=True)
    assert_array_equal(
        pickle.loads(pickle.dumps(knn)).indices, sw.knn_graph(vectors, 5, device="cpu").indices
    )
    assert sw.voxelize(library.put(points), 2, device="cpu").digest == grid.digest
    assert sw.Builder(sw.voxelize, voxel_size=2).add(library.put(points)).build().digest == grid.digest


@libraries("torch")
def test_tensors_that_are_empty_tracked_or_of_an_odd_type(library):
    points = library.put(inputs_of("voxels", 30_000)[0])
    assert sw.voxelize(points[:0]).coords.shape == (0, 3)
    assert sw.voxelize(points.clone().requires_grad_(), 2).digest == on_the_cpu("voxels", 30_000)[0]
    narrow = points.bfloat16()
    assert sw.knn_graph(narrow).digest == sw.knn_graph(narrow.float()).digest
    assert sw.voxelize(narrow, 2).digest == sw.voxelize(narrow.float(), 2).digest
    with pytest.raises(sw.InputError, match="not bfloat16"):
        sw.build_graph(narrow[:, 0], narrow[:, 1])
    with pytest.raises(sw.InputError, match="float16, float32 or float64"):
        sw.knn_graph(points.cfloat())


@libraries(*GPU_LIBRARIES)
def test_a_graphs_answers_stay_in_its_library(library):
    ends = [np.int32(300 * uniform(3000, seed)) for seed in (0, 1)]
    graph, on_cpu = sw.build_graph(*map(library.put, ends)), sw.build_graph(*ends, device="cpu")
    for ask in [
        lambda each: each.leiden().membership,
        lambda each: each.leiden().sizes,
        lambda each: each.degrees,
        lambda each: each.neighbors_of(7),
        lambda each: each.shortest_paths(7),
        lambda each: each.subgraph(each.neighbors_of(7)).labels,
    ]:
        assert type(ask(graph)) is type(graph.offsets)
        assert_array_equal(library.get(ask(graph)), ask(on_cpu))
    assert graph.to_pandas(core=graph.core_numbers()).equals(on_cpu.to_pandas(core=on_cpu.core_numbers()))
