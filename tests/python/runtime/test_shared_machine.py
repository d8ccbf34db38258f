"""Jobs beside other processes: idle threads sleep, forked workers work, and limits are seen."""

import textwrap
import time
from pathlib import Path

import numpy as np
import shardwork as sw
from support import hashed, run_python, uniform


def printed_by(program):
    done = run_python("-c", textwrap.dedent(program))
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def threads_by_state():
    states = {}
    for task in Path("/proc/self/task").iterdir():
        state = (task / "stat").read_text().rpartition(")")[2].split()[0]
        states.setdefault(state, set()).add(task.name)
    return states


def test_threads_are_kept_and_fall_asleep():
    points = 100 * uniform((200_000, 3))
    sw.voxelize(points, device="cpu", shards=2)
    before = set().union(*threads_by_state().values())
    for _ in range(5):
        sw.voxelize(points, device="cpu", shards=2)
    assert set().union(*threads_by_state().values()) <= before
    for _ in range(3000):  # only threads that never sleep come near
        if len(threads_by_state()["R"]) == 1:
            break
        time.sleep(0.01)
    assert len(threads_by_state()["R"]) == 1


FORKED = """
    import multiprocessing
    import numpy as np
    import shardwork as sw

    points = np.random.default_rng(0).normal(size=(200_000, 3))

    def job(device):
        try:
            grid = sw.voxelize(points, 0.1, device=device, shards=2)
            return grid.device, grid.digest
        except sw.InputError as error:
            return "refused", "spawn" in str(error)

    print(*job("{device}"))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for device in "auto", "{device}":
            print(*pool.apply_async(job, [device]).get(100))
"""


def test_a_forked_worker_runs_on_the_cpu(device):
    _, digest, *in_worker = printed_by(FORKED.format(device=device))
    if device == "cuda":
        assert in_worker == ["cpu", digest, "refused", "True"]
    else:
        assert in_worker[1:] == [digest, "cpu", digest]


def test_the_default_budget_sees_a_limit_on_address_space(tmp_path):
    edges = (hashed(3_000_000) >> np.uint64(24)).reshape(2, -1)
    np.save(tmp_path / "edges.npy", edges)
    free = sw.build_graph(*edges, device="cpu")
    digest, peak = printed_by(f"""
        import os, resource
        os.environ["OMP_NUM_THREADS"] = "1"
        import numpy as np
        import shardwork as sw

        edges = np.load("{tmp_path}/edges.npy")
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, [mapped + (150 << 20)] * 2)
        graph = sw.build_graph(*edges, device="cpu")
        print(graph.digest, graph.peak_bytes)
    """)
    assert digest == free.digest
    assert int(peak) <= 75 << 20 < free.peak_bytes
