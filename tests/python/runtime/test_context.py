"""Results share a context, and progress belongs to a call."""

import gc
import weakref

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from support import hashed, uniform

EDGES = (hashed(6000) % np.uint64(500)).reshape(2, -1)
JOBS = {
    "voxels": lambda **options: sw.voxelize(100 * uniform((3000, 3)), 4, **options),
    "graph": lambda **options: sw.build_graph(*EDGES, **options),
    "csr": lambda **options: sw.graph_from_csr([0, 1, 2], [1, 0], **options),
    "knn": lambda **options: sw.knn_graph(clustered(500, 8), 5, **options),
    "flow": lambda **options: sw.Simulation("dam-break", cells=(32, 32), **options),
}
each_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


@each_job
def test_a_job_runs_in_the_context_that_it_is_given(device, job):
    context = sw.Context(device, shards=3)
    result = job(context=context)
    assert (result.context, result.shards, result.device) == (context, 3, context.device)
    assert result.digest == job(device="cpu").digest


def test_jobs_that_agree_share_a_default(device):
    results = [job(device=device, shards=2) for job in JOBS.values()]
    assert len({result.context for result in results}) == 1
    assert JOBS["graph"](device=device, shards=3).context != results[0].context


def test_a_result_of_a_result_stays_in_the_context(device):
    context = sw.Context(device, shards=2)
    assert JOBS["knn"](context=context).to_graph().context == context


@each_job
@pytest.mark.parametrize("option", [{"device": "cpu"}, {"shards": 2}, {"memory": "1GiB"}])
def test_a_job_cannot_contradict_its_context(job, option):
    with pytest.raises(sw.InputError, match="context"):
        job(context=sw.Context("cpu", memory="64MiB"), **option)


def test_live_results_divide_the_budget_of_a_context(device):
    def flow():
        return sw.Simulation("dam-break", cells=(256, 256), context=context)

    one_flow = sw.Simulation("dam-break", cells=(256, 256), device=device).peak_bytes
    context = sw.Context(device, memory=one_flow * 3 // 2)
    first = flow()
    assert one_flow / 2 < context.held_bytes <= one_flow
    with pytest.raises(sw.BudgetError, match="the context's other results hold"):
        flow()
    del first
    assert context.held_bytes == 0
    assert flow().peak_bytes <= context.memory


@each_job
def test_an_object_that_hears_its_own_job_is_freed(job):
    class Owner:
        def __init__(self):
            self.result = job(device="cpu", progress=self.hear)

        def hear(self, stage, fraction):
            pass

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


def test_progress_hears_one_call_and_on_progress_a_block(device):
    of_job, of_block = [], []
    graph = JOBS["graph"](device=device, progress=lambda stage, _: of_job.append(stage))
    heard_in_job = len(of_job)
    with sw.on_progress(lambda stage, _: of_block.append(stage)):
        graph.pagerank()
    heard_in_block = len(of_block)
    graph.pagerank()
    assert len(of_job) == heard_in_job > 0
    assert len(of_block) == heard_in_block > 0


def test_raising_from_on_progress_stops_an_operation(device):
    def stop(_stage, _fraction):
        raise TimeoutError

    graph = JOBS["graph"](device=device, shards=2)
    with sw.on_progress(stop), pytest.raises(TimeoutError):
        graph.pagerank()
    assert graph.pagerank().sum() == pytest.approx(1)


def test_a_listener_may_run_other_jobs_but_not_the_busy_result(device):
    def listen(_stage, _fraction):
        counts.append(sw.voxelize(np.eye(3), device=device).voxel_count)
        with pytest.raises(sw.InputError, match="busy"):
            graph.weak_components()

    counts = []
    graph = JOBS["graph"](device=device)
    with sw.on_progress(listen):
        graph.pagerank(iterations=2)
    assert set(counts) == {3}
