"""What is shipped, and each way to install it. `make test-install` runs those that compile."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import ROOT, blocks_of

# All that the builds may run. pip fetches CMake and Ninja, as it does for a user who has neither.
TOOLS = ("gcc", "g++", "as", "ld", "ar", "ranlib", "strip", "uname", "git", "ccache")


def run(*command, **options):
    done = subprocess.run([str(each) for each in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def path_with(tools, folder):
    folder.mkdir()
    for tool in tools:
        (folder / tool).symlink_to(shutil.which(tool) or pytest.skip(f"{tool} is missing"))
    return str(folder)


def files_in_git(*paths):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *paths, cwd=ROOT)
    return {name for name in listed.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def sdist(folder):
    pytest.importorskip("scikit_build_core")
    program = f"from scikit_build_core.build import build_sdist; build_sdist({str(folder)!r})"
    run(sys.executable, "-c", program, cwd=ROOT)
    (path,) = folder.glob("*.tar.gz")
    return path


@pytest.fixture(scope="module")
def bare_machine(folder):
    """An environment with a C++ compiler, and neither nvcc nor MPI anywhere that is searched."""
    # CMake looks in the system's folders too, whatever PATH says.
    (folder / "toolchain.cmake").write_text("set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)\n")
    hints = ("CUDA", "MPI", "NCCL", "LIBRARY_PATH", "PYTHON", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if not any(hint in name for hint in hints)} | {
        "PATH": path_with(TOOLS, folder / "bin"),
        "CMAKE_TOOLCHAIN_FILE": str(folder / "toolchain.cmake"),
        # With the same relative paths in each of pip's builds, they compile the library only once.
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_DIR": str(ROOT / "build" / "ccache"),
        "CCACHE_BASEDIR": str(folder),
        "TMPDIR": str(folder),
        "PIP_CACHE_DIR": str(folder / "pip"),  # so that no wheel of an earlier run is taken
        "SKBUILD_BUILD_DIR": "build/release",
    }


@pytest.fixture(scope="module")
def wheel(sdist, folder, bare_machine):
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-cache-dir",
        sdist,
        cwd=folder,
        env=bare_machine,
    )
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture
def git_url():
    files_in_git()
    return f"git+{ROOT.as_uri()}"


def takes_the_arguments(signature, declared):
    signature = re.sub(r"ndarray\[.*?\]", "ndarray", signature)
    bound = ast.parse(re.sub(r"\\\d+", "...", f"{signature}: ...")).body[0].args
    if len(declared.posonlyargs + declared.args) != len(bound.posonlyargs + bound.args):
        return False
    keywords = [each.arg for each in declared.args if each.arg != "self"]
    return keywords in ([], [each.arg for each in bound.args if each.arg != "self"])


def assert_described(scope, stub):
    """By nanobind's own record of each signature, since `inspect`, and so mypy's stubtest, sees none."""
    members = [node for node in stub.body if not isinstance(node, ast.Import | ast.ImportFrom | ast.Expr)]
    names = [getattr(node, "name", None) or re.match(r"\w+", ast.unparse(node))[0] for node in members]
    assert {name for name in names if name[0] != "_"} == {name for name in vars(scope) if name[0] != "_"}
    for name, node in zip(names, members, strict=True):
        if isinstance(node, ast.ClassDef):
            assert_described(getattr(scope, name), node)
        elif isinstance(node, ast.FunctionDef):
            overloads = [overload[0] for overload in getattr(scope, name).__nb_signature__]
            assert any(takes_the_arguments(each, node.args) for each in overloads), overloads


@pytest.mark.parametrize("name", ["_core", "_mpi"])
def test_the_installed_stubs_match_the_compiled_modules(name):
    module = pytest.importorskip(f"shardwork.{name}", exc_type=ImportError)
    package = Path(module.__file__).parent
    assert (package / "py.typed").exists()
    assert_described(module, ast.parse((package / f"{name}.pyi").read_text()))


def test_the_sdist_holds_the_sources_and_nothing_else(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names == files_in_git() | {"PKG-INFO"}


@pytest.mark.install
def test_the_wheel_holds_the_package_its_stubs_and_the_licence(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/")}
    sources = {name.removeprefix("python/") for name in files_in_git("python/shardwork")}
    assert {"shardwork/py.typed", "shardwork/_core.pyi"} <= sources <= names
    others = {Path(name).name.partition(".")[0] for name in names - sources}
    assert others == {"_core", "LICENSE", "METADATA", "RECORD", "WHEEL", "entry_points"}


@pytest.mark.install
@pytest.mark.parametrize("route", ["wheel", "sdist", "git_url"])
def test_the_demo_runs_in_a_fresh_environment(route, request, bare_machine, tmp_path):
    options = {"cwd": tmp_path, "env": bare_machine}
    run(sys.executable, "-m", "venv", "venv", **options)
    run("venv/bin/pip", "install", "--no-compile", request.getfixturevalue(route), **options)
    build = json.loads(run("venv/bin/shardwork", "info", "--json", **options))
    assert (build["cuda"], build["mpi"]) == (False, False)
    assert "the digests match" in run("venv/bin/shardwork", "demo", **options)
    assert {path.stem for path in tmp_path.glob("demo/*.png")} == {"voxels", "graph", "knn", "flow"}
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.install
def test_the_cpp_page_from_top_to_bottom(sdist, folder, bare_machine):
    install, *files, use = blocks_of("docs/cpp.md")
    home = folder / "home"
    (home / "app").mkdir(parents=True)
    (home / "source").mkdir()
    run("tar", "xf", sdist, "--strip-components=1", cwd=home / "source")
    for block in files:
        (home / "app" / block.file_name).write_text(block.text)
    machine = bare_machine | {"HOME": str(home), "PATH": path_with((*TOOLS, "cmake", "make"), home / "bin")}
    assert "CUDA NOTFOUND, NCCL OFF, MPI FALSE" in run(
        "/bin/sh", "-ec", install.text, cwd=home / "source", env=machine
    )
    assert run("/bin/sh", "-ec", use.text, cwd=home / "app", env=machine).endswith("\n2 voxels\n")
