"""Our .nvdb files in other people's readers, and damaged files in ours."""

import ctypes
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from voxel_oracle import Voxels, indices, terrain

KINDS = ["index", "density", "points"]
ANSWER = np.dtype(
    [("value", "f8"), ("first_point_at", "i8"), ("boxes", "i4", (4, 2, 3)), ("statistics", "f4", (4, 4))]
)


@pytest.fixture(scope="session")
def warp():
    module = pytest.importorskip("warp")
    module.config.quiet = True
    return module


@pytest.fixture(scope="session")
def describe(warp, tmp_path_factory):
    library = tmp_path_factory.mktemp("pnanovdb") / "reader.so"
    headers = Path(warp.__file__).parent / "native" / "nanovdb"
    source = Path(__file__).with_name("pnanovdb_reader.c")
    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", "-isystem", headers, source, "-o", library, "-lm"], check=True
    )

    def call(buffer, coords):
        coords, answers = np.ascontiguousarray(coords, np.int32), np.zeros(len(coords), ANSWER)
        words, voxels, out = (ctypes.c_void_p(array.ctypes.data) for array in (buffer, coords, answers))
        ctypes.CDLL(library).describe(
            words, ctypes.c_uint64(len(buffer) // 4), voxels, ctypes.c_int64(len(coords)), out
        )
        return answers

    return call


def saved(folder, points, *arguments, **options):
    sw.voxelize(points, *arguments, **options).save(folder / "grid.nvdb")
    return folder / "grid.nvdb"


def test_warp_lists_the_same_voxels_and_transform(warp, device, tmp_path):
    size, origin = (0.5, 0.25, 2), (3, -4, 5)
    path = saved(tmp_path, terrain(), size, origin, device=device, shards=3)
    volume = warp.Volume.load_from_nvdb(path.read_bytes(), device="cpu")
    assert_array_equal(volume.get_voxels().numpy(), Voxels(indices(terrain(), size, origin)).coords)
    info = volume.get_grid_info()
    assert (info.name, tuple(info.translation)) == ("index", origin)
    assert_array_equal(np.reshape(info.transform_matrix, (3, 3)), np.diag(size))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [0, 3000])
def test_warp_accepts_every_kind_and_finds_its_leaves(warp, tmp_path, kind, count):
    volume = warp.Volume.load_from_nvdb(saved(tmp_path, terrain(count), grid=kind).read_bytes(), device="cpu")
    assert {tuple(tile) for tile in volume.get_tiles().numpy().tolist()} == {
        tuple(leaf) for leaf in (indices(terrain(count)) & ~7).tolist()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_pnanovdb_reads_every_value_box_and_statistic(describe, device, kind):
    points = terrain(20_000)
    buffer = sw.voxelize(points, 2, grid=kind, device=device, shards=3).buffer
    expected = Voxels(indices(points, 2))
    answers = describe(buffer, expected.coords)
    assert_array_equal(answers["value"], np.arange(len(answers)) + 1 if kind == "index" else expected.counts)
    if kind == "points":
        stored = np.concatenate(
            [
                buffer[at : at + 24 * count]
                for at, count in zip(answers["first_point_at"], expected.counts, strict=True)
            ]
        )
        assert_array_equal(
            stored.view(np.float64).reshape(-1, 3), points[np.argsort(expected.rows, kind="stable")]
        )

    for level, nodes in enumerate([*(expected.coords >> shift for shift in (3, 7, 12)), expected.coords * 0]):
        for voxels in np.split(np.arange(len(nodes)), 1 + np.flatnonzero(np.diff(nodes, axis=0).any(axis=1))):
            coords, counts, answer = expected.coords[voxels], expected.counts[voxels], answers[voxels[0]]
            assert_array_equal(answer["boxes"][level], [coords.min(axis=0), coords.max(axis=0)])
            if kind == "density":
                assert_allclose(
                    answer["statistics"][level],
                    [counts.min(), counts.max(), counts.mean(), counts.std()],
                    rtol=1e-7,
                )


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_loads_whole_on_another_split_and_saves_the_same(device, tmp_path, kind):
    path = saved(tmp_path, terrain(), (1, 2, 3), (4, 5, 6), grid=kind, device="cpu")
    grid = sw.load_grid(path, device=device, shards=3)
    expected = Voxels(indices(terrain(), (1, 2, 3), (4, 5, 6)))
    assert (grid.kind, grid.voxel_size, grid.origin) == (kind, (1, 2, 3), (4, 5, 6))
    assert_array_equal(grid.bounds, [expected.coords.min(axis=0), expected.coords.max(axis=0)])
    assert_array_equal(grid.index_of(terrain()), expected.rows)
    assert_array_equal(grid.counts(terrain() if kind == "index" else None), expected.counts)
    grid.save(tmp_path / "again.nvdb")
    assert (tmp_path / "again.nvdb").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_truncated_files_are_refused(tmp_path, kind):
    path = saved(tmp_path, np.eye(3), grid=kind)
    whole = path.read_bytes()
    for length in 0, 7, 15, 191, 195, 900, 5000, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(sw.InputError, match=r"grid\.nvdb: .*truncated"):
            sw.load_grid(path)


@pytest.mark.parametrize("wild", [2**40, -(2**40), 32])
def test_offsets_that_point_elsewhere_are_refused(tmp_path, wild):
    path = saved(tmp_path, np.eye(3), grid="points")
    whole = path.read_bytes()
    grid = 192 + len("points\0")
    tree = grid + 672
    leaf, lower, upper, root = (tree + at for at in struct.unpack_from("<4q", whole, tree))
    sizes_and_sections = [16, grid + 32, grid + 640, *range(tree, tree + 40, 8), tree + 56]
    children_and_points = [
        root + 96 + 8,
        upper + 8256,
        lower + 1088,
        leaf + 80,
        leaf + 88,
        leaf + 1120,
        leaf + 1128,
    ]
    for at in sizes_and_sections + children_and_points:
        path.write_bytes(whole[:at] + struct.pack("<q", wild) + whole[at + 8 :])
        with pytest.raises(sw.InputError, match=r"grid\.nvdb: "):
            sw.load_grid(path, shards=2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_byte_is_refused_or_changes_no_voxel(tmp_path, kind):
    path = saved(tmp_path, terrain(40)[1:] / 8 + 30, grid=kind)
    whole, coords = np.fromfile(path, np.uint8), sw.load_grid(path).coords
    refused = 0
    for at in np.random.default_rng(0).choice(np.flatnonzero(whole), 200):
        damaged = whole.copy()
        damaged[at] = 0
        damaged.tofile(path)
        try:
            assert_array_equal(sw.load_grid(path, device="cpu").coords, coords)
        except sw.InputError:
            refused += 1
    assert refused > 40


def test_a_failed_save_leaves_the_old_file_and_no_draft(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "grid.nvdb"
    path.write_text("earlier")
    grid = sw.voxelize(terrain(), device="cpu", shards=3)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (grid.nbytes // 2, limits[1]))
    try:
        with pytest.raises(sw.FileError, match=r"grid\.nvdb: cannot write: File too large"):
            grid.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
