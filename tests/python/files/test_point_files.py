"""PLY, LAS and .npy files, written by other libraries or by hand."""

import struct
from fractions import Fraction

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from shardwork.formats.las import LasFile
from shardwork.formats.point_file import PointChoices
from shardwork.formats.shares import Share
from voxel_oracle import Voxels, indices, terrain

XYZ = "property float x\nproperty float y\nproperty float z\n"


@pytest.mark.parametrize(
    ("name", "size", "counts"),
    [
        ("bun_zipper.ply", 0.001953125, (35_947, 16_568, 298, 4, 4)),
        ("bunny_part1.xyz", 0.25, (20_702, 6_181, 128, 4, 4)),
        ("file_with_both_wkt_and_geotiff_vlrs.las", 0.5, (25_408, 21_096, 708, 2, 1)),
        ("autzen_trim.laz", 2, (110_000, 89_327, 3_211, 17, 1)),
    ],
)
def test_real_scans(data, device, name, size, counts):
    if ".la" in name:
        pytest.importorskip("laspy")
        pytest.importorskip("rasterio")
    cloud = sw.read_points(data / "points" / name)
    grid = sw.voxelize(cloud, size, device=device)
    assert (grid.point_count, grid.voxel_count, grid.leaf_count, grid.lower_count, grid.upper_count) == counts
    assert_array_equal(grid.coords, Voxels(indices(cloud.points, size)).coords)


@pytest.mark.parametrize("layout", [{"byte_order": "<"}, {"byte_order": ">"}, {"text": True}])
@pytest.mark.parametrize("faces_first", [False, True])
def test_ply_from_plyfile(tmp_path, layout, faces_first):
    plyfile = pytest.importorskip("plyfile")
    points = terrain(100)
    vertices = np.rec.fromarrays([np.arange(100, dtype="u1"), *points.T[::-1]], names="Red,z,y,x")
    faces = np.array([([0, 1, 2],), ([3, 4, 5],)], [("vertex_indices", "i4", 3)])
    elements = [plyfile.PlyElement.describe(vertices, "vertex"), plyfile.PlyElement.describe(faces, "face")]
    plyfile.PlyData(elements[:: -1 if faces_first else 1], **layout).write(tmp_path / "mesh.PLY")
    cloud = sw.read_points(tmp_path / "mesh.PLY", attributes=["red"])
    assert_array_equal(cloud.points, points)
    assert_array_equal(cloud.attributes["red"], np.arange(100))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("first_byte", [b"\n", b"\r", b" "])
def test_binary_ply_whose_data_starts_like_a_line_end(tmp_path, line_end, first_byte):
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex 2\n{XYZ}end_header\n".replace(
        "\n", line_end
    )
    body = first_byte + struct.pack("<6f", 1, 2, 3, 4, 5, 6)[1:]
    (tmp_path / "scan.ply").write_bytes(header.encode() + body)
    assert_array_equal(
        sw.read_points(tmp_path / "scan.ply").points, np.frombuffer(body, "<f4").reshape(2, 3), strict=True
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("solid cube\n", "starts with 'ply'"),
        (f"ply\nformat ascii 1.0\nelement vertex 1\n{XYZ}", "no end_header"),
        (f"ply\nformat ascii 1.0\nelement vertex -1\n{XYZ}end_header\n", "line 3: cannot read"),
        ("ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nend_header\n1\n", "x, y and z"),
        (
            f"ply\nformat ascii 1.0\nelement vertex 3\n{XYZ}end_header\n1 2 3\n",
            "3 rows are promised, but there are 1",
        ),
        (
            f"ply\nformat ascii 1.0\nelement vertex 2\n{XYZ}end_header\n1 2 3\n3 0 1 2\n",
            "line 9: there are 4 fields",
        ),
        (f"ply\nformat ascii 1.0\nelement vertex 1\n{XYZ}end_header\n1 2 3\n4 5 6\n", "more rows than the 1"),
        (
            f"ply\nformat binary_big_endian 1.0\nelement vertex {10**17}\n{XYZ}end_header\n{'a' * 13}",
            "but there are 1$",
        ),
    ],
)
def test_broken_ply(tmp_path, text, cause):
    (tmp_path / "scan.ply").write_text(text)
    with pytest.raises(sw.InputError, match=rf"scan\.ply: .*{cause}"):
        sw.read_points(tmp_path / "scan.ply")


def write_las(path, count=1000):
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    header.scales, header.offsets = [0.001] * 3, [690_000, 5_150_000, 0]
    scan = laspy.LasData(header)
    stored = np.arange(3 * count).reshape(-1, 3) * 1234
    scan.X, scan.Y, scan.Z = stored.T
    scan.intensity = np.arange(count) % 1000
    scan.write(path)
    return stored * 0.001 + header.offsets


def test_las_with_no_legacy_count_and_longer_records(tmp_path):
    points = write_las(tmp_path / "scan.las")
    stored = bytearray((tmp_path / "scan.las").read_bytes())
    assert struct.unpack_from("<HI", stored, 105) == (30 + 4, 0)
    undescribed = stored.replace(b"LASF_Spec", b"Elsewhere")
    for content in stored, undescribed:
        (tmp_path / "scan.las").write_bytes(content)
        cloud = sw.read_points(tmp_path / "scan.las", attributes=["Intensity"])
        assert_array_equal(cloud.points, points)
        assert_array_equal(cloud.attributes["intensity"], np.arange(1000))


@pytest.mark.parametrize("name", ["scan.las", "scan.laz"])
def test_las_in_parts_and_truncated(tmp_path, name):
    points = write_las(tmp_path / name, 120_000)
    parts = [
        step.positions
        for part in range(7)
        for step in LasFile(tmp_path / name, PointChoices()).steps(
            Share(Fraction(part, 7), Fraction(part + 1, 7)), []
        )
    ]
    assert_array_equal(np.vstack(parts), points)
    whole = (tmp_path / name).read_bytes()
    for length in 100, len(whole) // 2:
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(sw.InputError, match=name):
            sw.read_points(tmp_path / name)


def test_las_whose_writer_never_set_the_count(tmp_path):
    write_las(tmp_path / "scan.las")
    stored = bytearray((tmp_path / "scan.las").read_bytes())
    struct.pack_into("<Q", stored, 247, 0)
    (tmp_path / "scan.las").write_bytes(stored)
    with pytest.raises(sw.InputError, match="counts no points, but there is room for 1000"):
        sw.read_points(tmp_path / "scan.las")


def test_colours_of_different_depths_are_not_averaged(tmp_path):
    for depth in "u1", "u2":
        np.save(
            tmp_path / f"{depth}.npy", np.ones(2, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("red", depth)])
        )
    with pytest.raises(sw.InputError, match="colours differ in type"):
        sw.read_points(tmp_path.iterdir(), attributes=["red"])


def test_npy_tables_and_records_end_to_end(tmp_path):
    points = terrain(30)
    np.save(tmp_path / "wide.npy", np.asfortranarray(np.hstack([points[:10], points[:10]])))
    np.save(tmp_path / "records.npy", np.rec.fromarrays(points[10:].T, names="X,Y,Z"))
    assert_array_equal(sw.read_points([tmp_path / "wide.npy", tmp_path / "records.npy"]).points, points)


@pytest.mark.parametrize("array", [np.zeros((3, 2)), np.zeros((3, 3), np.int64), np.array([None] * 3)])
def test_npy_that_holds_no_points(tmp_path, array):
    np.save(tmp_path / "other.npy", array)
    with pytest.raises(sw.InputError, match=r"other\.npy: "):
        sw.read_points(tmp_path / "other.npy")
