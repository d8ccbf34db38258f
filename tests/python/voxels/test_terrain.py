"""Rasters from scans: the cells against SciPy, the holes against planes, and the place against PROJ."""

import laspy
import numpy as np
import pyproj
import pytest
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, stats
from support import figures, refusal, summary, uniform

rasterio = pytest.importorskip("rasterio")


def centres_of(terrain):
    along = [
        start + (np.arange(count) + 0.5) * terrain.cell_size
        for start, count in zip(terrain.origin, terrain.cells, strict=True)
    ]
    return np.meshgrid(*along)


def plane(x, y):
    return 100 + 0.3 * x - 0.2 * y


@pytest.mark.parametrize(("surface", "statistic"), [("mean", "mean"), ("top", "max")])
@pytest.mark.parametrize("split", [{}, {"shards": 3, "memory": "400KiB"}])
def test_cells_match_scipy(device, surface, statistic, split):
    points = (uniform((3000, 3)) - 0.6) * (90, 50, 10)
    terrain = sw.make_terrain(points, 1.5, surface=surface, fill_holes=False, device=device, **split)
    assert (terrain.origin, terrain.cells) == ((-54, -30), (60, 34))
    edges = [-30 + 1.5 * np.arange(35), -54 + 1.5 * np.arange(61)]
    expected = stats.binned_statistic_2d(points[:, 1], points[:, 0], points[:, 2], statistic, edges).statistic
    assert_allclose(terrain.heights, expected, atol=1e-12)


@pytest.mark.parametrize("share", [0.9, 0.03])
def test_holes_in_a_plane_are_the_plane_and_the_outside_stays_empty(device, share):
    x, y = np.mgrid[-40:40, -40:40].reshape(2, -1) + 0.5
    is_kept = (np.hypot(x, y) < 38) & (np.hypot(x - 5, y) > 15) & (uniform(len(x)) < share)
    points = np.column_stack([x, y, plane(x, y)])[is_kept]
    terrain = sw.make_terrain(points, 1, device=device, shards=2)
    x, y = centres_of(terrain)
    is_known = np.isfinite(terrain.heights)
    assert is_known[np.hypot(x, y) < 30].all()
    assert not is_known[np.hypot(x, y) > 38].any()
    assert_allclose(terrain.heights[is_known], plane(x, y)[is_known], atol=1e-9)
    assert is_known.sum() == terrain.measured_count + terrain.filled_count
    assert terrain.digest == sw.make_terrain(points[::-1], 1, device="cpu").digest


def test_a_quarter_turn_turns_the_raster(device):
    points = uniform((700, 3)) * (60, 40, 5)
    turned = sw.make_terrain(points[:, [1, 0, 2]] * (-1, 1, 1), 1, device=device)
    assert_allclose(
        turned.heights, np.rot90(sw.make_terrain(points, 1, device=device).heights, -1), atol=1e-12
    )


def test_autzen_becomes_metres_in_the_same_place_and_floods(data, tmp_path):
    scan, ground = data / "points" / "autzen_trim.laz", tmp_path / "ground.tif"
    assert "say --z-unit ft or --z-unit m" in refusal("terrain", scan, "--cell-size", 2)
    made = summary(
        "terrain", scan, "--cell-size", 2, "--z-unit", "ft", "-o", ground, "--plot", tmp_path / "ground.png"
    )
    las = laspy.read(scan)
    x, y, z = las.xyz[las.classification == 2].T
    assert made["points"] == len(x)
    with rasterio.open(ground) as raster:
        heights = raster.read(1, masked=True).filled(np.nan)
        to_raster = pyproj.Transformer.from_crs(las.header.parse_crs(), raster.crs, always_xy=True)
        east, north = to_raster.transform(x, y)
        rows, columns = np.indices(heights.shape) + 0.5
        centres = raster.bounds.left + 2 * columns, raster.bounds.top - 2 * rows
    assert_allclose([east, north], [0.3048 * x, 0.3048 * y], atol=1e-3, rtol=0)
    triangulated = interpolate.griddata((east, north), 0.3048 * z, centres)
    assert np.isfinite(heights[np.isfinite(triangulated)]).mean() > 0.97
    assert np.nanmedian(np.abs(heights - triangulated)) < 0.02

    (tmp_path / "rain.toml").write_text(
        'until = 20\n[terrain]\nfile = "ground.tif"\nmanning = 0.03\n[rain]\nrate = 90\n'
    )
    summary("flow", tmp_path / "rain.toml", "-o", tmp_path / "flood.nc")
    with rasterio.open(tmp_path / "flood_max_depth.tif") as depths:
        assert_array_equal(depths.read_masks(1) > 0, np.isfinite(heights))


def test_heights_in_feet_over_a_map_in_metres(data, tmp_path):
    scan = data / "points" / "simple.copc.laz"
    summary("terrain", scan, "--cell-size", 100, "--top", "-o", tmp_path / "top.tif")
    with rasterio.Env(GTIFF_REPORT_COMPD_CS="YES"), rasterio.open(tmp_path / "top.tif") as raster:
        assert raster.read(1).max() == pytest.approx(laspy.read(scan).xyz[:, 2].max() * 1200 / 3937)
        system = pyproj.CRS(raster.crs)
    assert [axis.unit_conversion_factor for axis in system.axis_info] == [1, 1, 1]
    assert system.sub_crs_list[0].to_epsg() == 2991
    assert "1988" in system.sub_crs_list[1].datum.name


def test_ranks_write_the_same_file(mpi, data, tmp_path):
    scan = data / "points" / "file_with_both_wkt_and_geotiff_vlrs.las"
    summary("terrain", scan, "--cell-size", 0.25, "-o", tmp_path / "one.tif")
    figures("terrain", scan, "--cell-size", 0.25, "-o", tmp_path / "three.tif", ranks=3)
    assert (tmp_path / "one.tif").read_bytes() == (tmp_path / "three.tif").read_bytes()


def test_a_file_with_no_ground_is_told_so(tmp_path):
    las = laspy.create(point_format=0)
    las.xyz = uniform((10, 3))
    las.classification = [1] * 5 + [6] * 5
    las.write(tmp_path / "roofs.las")
    line = refusal("terrain", tmp_path / "roofs.las", "--cell-size", 1)
    assert "no point has the ground class, 2; the classes are 1, 6" in line
    assert "--top" in line
    np.save(tmp_path / "plain.npy", uniform((10, 3)))
    assert "--classes all" in refusal("terrain", tmp_path / "plain.npy", "--cell-size", 1)
    assert summary("terrain", tmp_path / "plain.npy", "--cell-size", 1, "--classes", "all")["points"] == 10


def test_what_cannot_be_a_raster_is_refused():
    for points, size, cause in [
        (np.empty((0, 3)), 1, "no points"),
        (np.eye(3), 0, "cell size must be positive"),
        (np.eye(3) * 1e6, 1, "leave out stray points"),
        (np.eye(3) * (1, 1, -3e38), 1, "--nodata"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            sw.make_terrain(points, size)
    with pytest.raises(sw.BudgetError, match="needs at least"):
        sw.make_terrain(np.eye(3) * 1000, 1, memory="1MiB")
