"""LAS and LAZ output, chosen classes, and scans that are not held in memory, against laspy."""

import laspy
import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from shardwork import _spool
from shardwork.formats import las as las_module
from support import figures, hashed, refusal, summary, uniform
from voxel_oracle import Voxels, indices


def write_tile(path, seed, count=3000, point_format=7, offset=0):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = [0.01] * 3, [offset] * 3
    header.add_extra_dim(laspy.ExtraBytesParams("name", "u8"))
    las = laspy.LasData(header)
    las.xyz = uniform((count, 3), seed) * 20
    las.name, las.classification = hashed(count, seed), hashed(count, seed + 1) % 4
    las.withheld = np.arange(count) % 11 == 0
    las.write(path)
    return las


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    "name", ["autzen_trim.laz", "simple.copc.laz", "file_with_both_wkt_and_geotiff_vlrs.las"]
)
def test_a_thinned_scan_has_real_points_with_all_they_had(data, tmp_path, name, suffix):
    summary("voxels", data / "points" / name, "--voxel-size", 10, "-o", tmp_path / f"thin{suffix}")
    whole, thin = laspy.read(data / "points" / name), laspy.read(tmp_path / f"thin{suffix}")
    rows = {record.tobytes(): row for row, record in enumerate(whole.points.array)}
    chosen = np.array([rows[record.tobytes()] for record in thin.points.array])
    voxels = Voxels(indices(whole.xyz, 10))
    assert sorted(voxels.rows[chosen]) == list(range(len(voxels.coords)))
    distances = np.linalg.norm(whole.xyz - voxels.means(whole.xyz)[voxels.rows], axis=1)
    assert (distances[chosen][np.argsort(voxels.rows[chosen])][voxels.rows] <= distances + 1e-8).all()
    assert_array_equal(thin.xyz, whole.xyz[chosen])
    assert_allclose([thin.header.mins, thin.header.maxs], [thin.xyz.min(axis=0), thin.xyz.max(axis=0)])
    assert thin.header.parse_crs() == whole.header.parse_crs()
    assert thin.header.are_points_compressed == (suffix == ".laz")


def test_tiles_classes_and_withheld_points_on_any_ranks(mpi, tmp_path):
    tiles = [write_tile(tmp_path / "a.laz", 0), write_tile(tmp_path / "b.las", 2, offset=100)]
    arguments = [
        "voxels",
        tmp_path / "a.laz",
        tmp_path / "b.las",
        "--voxel-size",
        4,
        "--classes",
        "1,3",
        "-o",
    ]
    made = summary(*arguments, tmp_path / "one.laz")
    figures(*arguments, tmp_path / "three.laz", ranks=3)
    assert (tmp_path / "one.laz").read_bytes() == (tmp_path / "three.laz").read_bytes()

    places = {
        name: position
        for tile in tiles
        for name, position, kind, is_withheld in zip(
            tile.name, tile.xyz, tile.classification, tile.withheld, strict=True
        )
        if kind in (1, 3) and not is_withheld
    }
    thin = laspy.read(tmp_path / "one.laz")
    assert (made["points"], made["voxels"]) == (len(places), len(thin))
    assert_allclose(thin.xyz, [places[name] for name in thin.name], atol=1e-9)


def test_long_scans_move_to_a_file_and_give_the_same(tmp_path, monkeypatch):
    paths = [tmp_path / f"{number}.las" for number in range(4)]
    for number, path in enumerate(paths):
        write_tile(path, number, 0 if number == 1 else 3000)
    held = sw.read_points(paths, attributes=["name"], classes=[2])
    monkeypatch.setattr(_spool, "MOST_HELD_BYTES", 5000)
    monkeypatch.setattr(las_module, "_STEP", 700)
    spooled = sw.read_points(paths, attributes=["name"], classes=[2])
    assert all(isinstance(each, np.memmap) for each in (spooled.chunks[-1].array, spooled.attributes["name"]))
    assert [len(chunk.array) for chunk in spooled.chunks] == [len(chunk.array) for chunk in held.chunks]
    assert_array_equal(spooled.points, held.points)
    assert_array_equal(spooled.attributes["name"], held.attributes["name"])
    assert spooled.provenance == held.provenance


def test_what_cannot_be_copied_is_refused(tmp_path):
    write_tile(tmp_path / "a.las", 0)
    write_tile(tmp_path / "b.las", 0, point_format=6)
    np.save(tmp_path / "c.npy", np.eye(3))
    thin = ["--voxel-size", 1, "-o", tmp_path / "thin.laz"]
    assert "different point formats" in refusal("voxels", tmp_path / "a.las", tmp_path / "b.las", *thin)
    assert "write .ply instead" in refusal("voxels", tmp_path / "c.npy", *thin)
    assert "no point has class 9; the classes are 0, 1, 2, 3" in refusal(
        "voxels", tmp_path / "a.las", "--classes", 9, *thin
    )
    assert not (tmp_path / "thin.laz").exists()
