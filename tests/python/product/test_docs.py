"""Runs the fenced code of README.md and docs/, on small files with the names that it uses."""

import gzip
import os
import re
import runpy
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from shardwork.cli.help import EXAMPLES
from support import ROOT, blocks_of, hashed, run_python, uniform, write_anndata

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
BLOCKS = [block for page in PAGES for block in blocks_of(page)]
OUTPUT_FLAGS = "-o", "--plot", "--animation", "--checkpoint"

# The commands that are not run here, by how they begin.
RUN_BY_ANOTHER_TEST = {
    "pip install .": "test_install.py::test_the_demo_runs_in_a_fresh_environment",
    "shardwork demo": "test_cli.py::test_the_demo",
    "nanovdb_convert": "../voxels/test_foreign_grids.py::test_a_density_grid_goes_through_openvdb_and_back",
    "cmake --preset release": "test_install.py::test_the_cpp_page_from_top_to_bottom",
    "cmake --install build/release": "test_install.py::test_the_cpp_page_from_top_to_bottom",
    "cmake -B build": "test_install.py::test_the_cpp_page_from_top_to_bottom",
}
NOT_RUN = {"srun ": "it needs a Slurm cluster", "make test": "it runs these tests"}

POINTS = uniform((2000, 3)) * (40, 30, 4)
EDGES = (hashed(600) % np.uint64(50)).astype(np.int64).reshape(-1, 2)


def write_las(name):
    laspy = pytest.importorskip("laspy")
    scan = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    scan.x, scan.y, scan.z = POINTS.T
    scan.classification[:] = 2
    scan.write(name)


def write_ply(name):
    properties = "".join(f"property double {axis}\n" for axis in "xyz")
    np.savetxt(
        name,
        POINTS,
        header=f"ply\nformat ascii 1.0\nelement vertex {len(POINTS)}\n{properties}end_header",
        comments="",
    )


def write_csv(name):
    np.savetxt(name, EDGES, "%d", ",", header="source,target", comments="")


def write_snap(name):
    with gzip.open(name, "wt") as file:
        np.savetxt(file, EDGES, "%d", "\t", header="FromNodeId\tToNodeId")


def write_parquet(name):
    pytest.importorskip("pandas").DataFrame(EDGES, columns=["source", "target"]).to_parquet(name)


def write_vectors(name):
    np.save(name, clustered(300, 16, seed=len(name)))


def write_valley(name):
    rasterio = pytest.importorskip("rasterio")
    rows, columns = np.mgrid[:10, :12]
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 5_000_000)}
    with rasterio.open(name, "w", "GTiff", 12, 10, 1, dtype="float32", **place) as file:
        file.write(np.float32(100 + 0.5 * abs(rows - 4.5) - 0.1 * columns), 1)


def write_catchment(name):
    """A stand-in for Landlab's, of its size and with a valley where it has one."""
    rows, columns = np.mgrid[54:-1:-1, :76]
    heights = np.where(columns < 50, -9999, 1680 - 0.25 * columns + 0.8 * abs(rows - 27))
    header = "ncols 76\nnrows 55\nxllcorner 0\nyllcorner 0\ncellsize 10\nNODATA_value -9999"
    np.savetxt(name, heights, "%g", header=header, comments="")


INPUTS = {
    "hugo_site.asc": write_catchment,
    "buildings.geojson": lambda _: shutil.copytree(ROOT / "examples/hugo", ".", dirs_exist_ok=True),
    "scan.laz": write_las,
    "autzen_trim.laz": write_las,
    "a.laz": write_las,
    "b.laz": write_las,
    "scan.ply": write_ply,
    "edges.csv": write_csv,
    "routes.csv": write_csv,
    "flights.csv": lambda name: np.savetxt(
        name, np.column_stack([EDGES, 1 + EDGES.sum(1)]), "%d", ",", header="from,to,count", comments=""
    ),
    "votes.txt.gz": write_snap,
    "edges.parquet": write_parquet,
    "embeddings.npy": write_vectors,
    "vectors.npy": write_vectors,
    "new.npy": write_vectors,
    "cells.h5ad": lambda name: write_anndata(name, clustered(300, 16), list(map(str, range(300)))),
    "valley.tif": write_valley,
    "storm.csv": lambda name: Path(name).write_text("time,rate\n0,40\n1800,0\n"),
    "examples/jet.toml": lambda _: shutil.copytree(ROOT / "examples", "examples"),
}


def provide(text):
    """Writes the files that the text names: those that the manual shows, and what they name in turn."""
    shown = {block.file_name: block.text for block in BLOCKS if block.file_name}
    for name in re.findall(r"[\w./]+", text):
        if Path(name).exists():
            continue
        if name in shown:
            Path(name).write_text(shown[name])
            provide(shown[name])
        elif name in INPUTS:
            INPUTS[name](name)


def blocks(*languages):
    chosen = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", chosen, ids=lambda block: f"{block.page}:{block.line}")


def commands_of(block):
    lines = block.text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def entry_for(words, table):
    return next((table[start] for start in table if " ".join(words).startswith(start)), None)


@pytest.fixture(autouse=True)
def scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@blocks("sh")
def test_commands(block, request):
    for words in commands_of(block):
        if entry_for(words, RUN_BY_ANOTHER_TEST | NOT_RUN):
            continue
        ranks = None
        if words[:2] == ["mpirun", "-n"]:
            request.getfixturevalue("mpi")
            ranks, words = words[2], words[3:]
        assert words[0] == "shardwork", f"say which test runs this, or why none can: {shlex.join(words)}"
        provide(" ".join(words))
        done = run_python("-m", *words, ranks=ranks)
        assert done.returncode == 0 and "digest" in done.stdout, done.stderr
        for output in (Path(name) for flag, name in pairwise(words) if flag in OUTPUT_FLAGS):
            written = list(Path().glob(f"{output.stem}*{output.suffix}"))  # each storm adds its name
            assert written and all(path.stat().st_size for path in written)


@pytest.mark.parametrize("start", RUN_BY_ANOTHER_TEST | NOT_RUN)
def test_commands_that_are_not_run_here(start):
    assert any(
        entry_for(words, {start: True})
        for block in BLOCKS
        if block.language == "sh"
        for words in commands_of(block)
    )
    if start in NOT_RUN:
        pytest.skip(f"{start.strip()}: {NOT_RUN[start]}")
    file, test = RUN_BY_ANOTHER_TEST[start].split("::")
    assert f"\ndef {test}(" in (Path(__file__).parent / file).read_text()


@blocks("python")
def test_python(block, capsys):
    """A comment after `print` is a line of its output."""
    provide(block.text)
    exec(compile("\n" * block.line + block.text, ROOT / block.page, "exec"), {})
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) >= block.text.count("print(")
    assert set(re.findall(r"^print\(.*\)  # (.*)$", block.text, re.MULTILINE)) <= set(printed)


@blocks("cpp")
def test_cpp_compiles_with_the_public_headers_alone(block):
    compiler = shutil.which(os.environ.get("CXX", "c++")) or pytest.skip("there is no C++ compiler")
    command = compiler, "-std=c++20", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc++", "-"
    done = subprocess.run(command, input=block.text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_other_block_is_a_file_that_is_used():
    """Case files by a command above, and the C++ page's by test_install.py."""
    run_here = [
        words
        for block in BLOCKS
        if block.language == "sh"
        for words in commands_of(block)
        if words[0] == "shardwork"
    ]
    for block in BLOCKS:
        if block.language == "toml":
            assert any(block.file_name in words for words in run_here), block
        elif block.language == "cpp" and not block.file_name:
            assert "int main()" in block.text, block  # a whole program, which is compiled above
        elif block.language not in ("sh", "python"):
            assert block.page == "docs/cpp.md" and block.language in ("cmake", "cpp") and block.file_name, (
                block
            )
    assert 2 * len(BLOCKS) == sum((ROOT / page).read_text().count("```") for page in PAGES)


@pytest.mark.parametrize("command", EXAMPLES)
def test_the_help_shows_examples_that_run_and_no_python_types(command):
    shown = run_python("-m", "shardwork", command, "--help").stdout
    assert f"shardwork {command} {EXAMPLES[command][0]}" in shown
    assert not re.search(r"<(bool|str|int|float|list|path)", shown, re.IGNORECASE)
    for example in EXAMPLES[command] if command not in ("info", "demo") else []:
        provide(example)
        done = run_python("-m", "shardwork", command, *example.split())
        assert done.returncode == 0, done.stderr


def test_the_reference_is_what_make_reference_writes():
    for path, page in runpy.run_path(str(ROOT / "scripts/api_reference.py"))["PAGES"].items():
        assert (ROOT / path).read_text() == page(), path


def test_inputs_and_parts_describe_themselves():
    provide("edges.csv vectors.npy")
    assert repr(sw.read_edges(["edges.csv"])) == "<EdgeTable: 300 edges, without weights>"
    assert repr(sw.read_vectors(["vectors.npy"])) == "<VectorSet: 300 vectors of 16>"
    assert repr(sw.Builder(sw.voxelize).add(POINTS)) == "<Builder for voxelize: 2,000 rows>"
    (block,) = sw.build_graph([0, 1], [1, 2]).blocks(1, 1)
    assert repr(block) == "<GraphBlock: rows 0 to 3, columns 0 to 3, 2 edges>"
