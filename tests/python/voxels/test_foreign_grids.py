"""Other programs' .nvdb files in our reader, and ours in OpenVDB's tools."""

import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import summary
from voxel_oracle import terrain


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    if not Path("/usr/include/nanovdb/util/GridBuilder.h").exists():
        pytest.skip("the headers of NanoVDB 32.3 (libnanovdb-dev) are missing")
    folder = tmp_path_factory.mktemp("foreign")
    source = Path(__file__).with_name("nanovdb_writer.cpp")
    subprocess.run(["c++", "-O1", "-w", "-pthread", source, "-o", folder / "writer"], check=True)
    subprocess.run([folder / "writer"], cwd=folder, check=True)
    return folder


def listed_voxels(path):
    return np.fromfile(path.with_suffix(".voxels"), np.int32).reshape(-1, 3)


@pytest.mark.parametrize("name", ["level_set", "fog", "packed", "double", "vec3f", "vec3d", "vec4f"])
def test_any_type_gives_the_voxels_that_nanovdb_calls_active(device, written, name):
    grid, voxels = (
        sw.load_grid(written / f"{name}.nvdb", device=device, shards=3),
        listed_voxels(written / name),
    )
    assert grid.voxel_count == len(voxels) > 0
    assert grid.digest == sw.voxelize(voxels, grid.voxel_size, grid.origin, device="cpu").digest
    if name == "double":
        assert (grid.voxel_size, grid.origin) == ((0.5, 0.5, 0.5), (1, 2, 3))


def test_empty_bare_several_and_compressed(written, tmp_path):
    sphere = sw.load_grid(written / "level_set.nvdb")
    assert sw.load_grid(written / "empty.nvdb").voxel_count == 0
    assert sw.load_grid(written / "bare.nvdb").digest == sphere.digest

    first, second = ((written / name).read_bytes() for name in ("double.nvdb", "level_set.nvdb"))
    path = tmp_path / "grids.nvdb"
    path.write_bytes(first + second)
    assert sw.load_grid(path, name="sphere").digest == sphere.digest
    with pytest.raises(sw.InputError, match="2 grids, so give the name of one: 'double', 'sphere'"):
        sw.load_grid(path)
    path.write_bytes(second[:14] + b"\1" + second[15:])
    with pytest.raises(sw.InputError, match="compressed with ZIP"):
        sw.load_grid(path)


def test_a_damaged_foreign_file_loads_or_is_refused(written, tmp_path):
    whole, path = np.fromfile(written / "double.nvdb", np.uint8), tmp_path / "damaged.nvdb"
    refused = 0
    for at in np.random.default_rng(0).choice(np.flatnonzero(whole), 300):
        damaged = whole.copy()
        damaged[at] ^= 0xA0
        damaged.tofile(path)
        try:
            grid = sw.load_grid(path, device="cpu")
            assert_array_equal(grid.index_of(grid.coords), np.arange(grid.voxel_count))
        except sw.InputError:
            refused += 1
    assert refused > 20


def test_warps_index_grid_loads(tmp_path):
    warp = pytest.importorskip("warp")
    ours = sw.voxelize(terrain(3000), device="cpu")
    ours.save(tmp_path / "ours.nvdb")
    volume = warp.Volume.load_from_nvdb((tmp_path / "ours.nvdb").read_bytes(), device="cpu")
    volume.save_to_nvdb(tmp_path / "theirs.nvdb")
    assert_array_equal(sw.load_grid(tmp_path / "theirs.nvdb").coords, ours.coords)


def test_a_density_grid_goes_through_openvdb_and_back(tmp_path):
    if not shutil.which("nanovdb_convert"):
        pytest.skip("nanovdb_convert (libnanovdb-tools) is missing")
    np.save(tmp_path / "points.npy", terrain(5000))
    ours, open_vdb, theirs = (tmp_path / name for name in ("ours.nvdb", "scan.vdb", "theirs.nvdb"))
    summary(
        "voxels", tmp_path / "points.npy", "--voxel-size", 2, "--grid", "density", "--old-magic", "-o", ours
    )
    subprocess.run(["nanovdb_convert", ours, open_vdb], check=True)
    subprocess.run(["nanovdb_convert", open_vdb, theirs], check=True)
    expected = sw.voxelize(terrain(5000), 2, grid="density")
    assert_array_equal(sw.load_grid(ours).counts(), expected.counts())
    assert_array_equal(sw.load_grid(theirs).coords, expected.coords)


def test_an_index_grid_with_a_channel_of_values_gives_its_voxels(tmp_path):
    grid = sw.voxelize(terrain(3000), device="cpu")
    buffer = bytearray(grid.buffer.tobytes() + bytes(288 + 4 * 3200))
    struct.pack_into("<Q", buffer, 8, 12345)  # a checksum
    struct.pack_into("<q", buffer, 32, len(buffer))
    struct.pack_into("<I", buffer, 648, 1)  # the count of channels
    (tmp_path / "bare.nvdb").write_bytes(buffer)
    assert sw.load_grid(tmp_path / "bare.nvdb").digest == grid.digest
