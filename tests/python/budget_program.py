"""Run by test_budget.py: builds under a tenth of the free peak, while the system's own count of memory is
watched.
"""

import ctypes
import json
import re
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import shardwork as sw
from knn_oracle import clustered

job, device = sys.argv[1:]
scale = 1 if device == "cpu" else 8
if job == "graph":
    build = partial(sw.build_graph, *sw.rmat_edges(18, 2**23 * scale, device=device), order="degree")
elif job == "knn":
    build = partial(sw.knn_graph, clustered(20_000 * scale, 128), 8)
else:
    points = np.random.default_rng(0).random((1_500_000 * scale, 3), np.float32) * (1000 * scale ** (1 / 3))
    build = partial(sw.voxelize, points, grid=job)


def host_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def free_gpu_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    context = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


def watch(readings, finished):
    while not finished.wait(0.002):
        readings.append(free_gpu_bytes())


free = build(device=device)
run = {"free_digest": free.digest, "free_peak": free.peak_bytes, "budget": free.peak_bytes // 10}
del free
if device == "cpu":
    sw.release_cached_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = host_bytes("VmRSS")
    tight = build(device=device, memory=run["budget"])
    result = host_bytes("VmRSS") - before  # which the budget leaves out
    run |= {"seen": host_bytes("VmHWM") - before - result, "grain": 2**20}
else:
    driver = ctypes.CDLL("libcuda.so.1")
    build(device=device, memory=run["budget"])  # loads the kernels
    sw.release_cached_memory()
    readings, finished = [free_gpu_bytes()], threading.Event()
    watcher = threading.Thread(target=watch, args=(readings, finished))
    watcher.start()
    tight = build(device=device, memory=run["budget"])
    finished.set()
    watcher.join()
    run |= {
        "seen": readings[0] - min(*readings, free_gpu_bytes()),
        "grain": 2**25,
    }  # the pool grows by so much
print(json.dumps(run | {"digest": tight.digest, "counted": tight.peak_bytes}))
