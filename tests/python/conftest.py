import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from shardwork import _core
from shardwork._ranks import has_mpi
from support import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With SHARDWORK_STRICT_SKIPS set, as in CI, a skip for any other reason is a failure.
EXPECTED_SKIPS = (
    "there is no GPU",
    "the real data is absent",
    "it needs a Slurm cluster",
    "it runs these tests",
    "this kernel does not list a process's children",
)


def fail_if_skipped_unexpectedly(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("SHARDWORK_STRICT_SKIPS"):
        _, _, reason = report.longrepr
        if not any(expected in reason for expected in EXPECTED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nThat reason is not among the EXPECTED_SKIPS of conftest.py."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_unexpectedly((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_unexpectedly((yield))


@pytest.fixture(scope="session")
def gpu():
    if not _core.build_info().gpus:
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def mpi():
    if not (has_mpi() and shutil.which("mpirun")):
        pytest.skip("this build has no MPI, or mpirun is missing")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SHARDWORK_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data is absent: set SHARDWORK_DATA to its folder")
    return folder
