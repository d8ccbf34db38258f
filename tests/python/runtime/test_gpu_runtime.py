"""What a call costs on the GPU, and what it leaves to the user's streams."""

import json
from collections import Counter

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import uniform

pytestmark = pytest.mark.usefixtures("gpu")

# It gives up after some twenty seconds, so that a library that waits for it fails and does not hang.
WAIT_FOR_FLAG = """
extern "C" __global__ void wait_for_flag(const volatile int* flag) {
  const long long end = clock64() + 40000000000;
  while (*flag == 0 && clock64() < end) {}
}"""


def test_dropping_a_result_neither_waits_nor_frees_what_a_stream_still_reads():
    cupy = pytest.importorskip("cupy")
    points, others = (cupy.asarray(np.float32(300 * uniform((1_000_000, 3), seed))) for seed in (0, 1))
    expected = sw.voxelize(points).coords.get()
    grid = sw.voxelize(points)
    coords, copy = grid.coords, cupy.empty(expected.shape, expected.dtype)
    pinned = cupy.cuda.alloc_pinned_memory(4)
    flag = np.frombuffer(pinned, np.int32, 1)
    flag[0] = 0
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.RawKernel(WAIT_FOR_FLAG, "wait_for_flag")((1,), (1,), (np.uint64(pinned.ptr),))
        copy.data.copy_from_device_async(coords.data, coords.nbytes, stream)
    del grid, coords
    assert not stream.done
    assert len(sw.voxelize(others).coords) > 0
    flag[0] = 1
    stream.synchronize()
    assert_array_equal(copy.get(), expected)


def calls_to_cuda(work, trace):
    torch = pytest.importorskip("torch")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    profile.export_chrome_trace(str(trace))
    events = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
    return Counter(event["name"] for event in events if event.get("cat") in ("cuda_runtime", "cuda_driver"))


def test_a_small_job_sets_nothing_up(tmp_path):
    torch = pytest.importorskip("torch")
    points = torch.tensor(np.float32(10 * uniform((1000, 3))), device="cuda")
    ids = torch.arange(1000, device="cuda")

    def jobs():
        sw.voxelize(points), sw.build_graph(ids, ids), sw.knn_graph(points, 5)

    jobs()
    calls = calls_to_cuda(jobs, tmp_path / "trace.json")
    idle = calls_to_cuda(lambda: None, tmp_path / "idle.json")
    assert calls["cudaStreamSynchronize"] > 0
    for slow in "cudaDeviceSynchronize", "cudaStreamCreateWithPriority", "cudaHostAlloc", "cudaHostRegister":
        assert calls[slow] <= idle[slow], slow
