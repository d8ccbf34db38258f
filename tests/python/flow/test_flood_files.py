"""Floods from case files: terrain, series, gauges and maps, and two real sites."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import shardwork as sw
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from shardwork.flow.case_file import load_case
from support import ROOT, figures, refusal, uniform

rasterio = pytest.importorskip("rasterio")

HEADER = "ncols 3\nnrows 3\nxllcorner 340620\nyllcorner 5000\ncellsize 30\nNODATA_value -99999\n"
ROWS = "1 2 3\n4 -99999 6\n7 8 -9999\n"


def case_on(folder, terrain, more=""):
    (folder / "case.toml").write_text(f'until = 60\n[terrain]\nfile = "{terrain}"\n{more}')
    return folder / "case.toml"


def write_tiff(
    path, values, crs="EPSG:32633", transform=(5, 0, 400_000, 0, -4, 5_000_000), unit="", **options
):
    shape = {"width": values.shape[1], "height": len(values), "count": 1, "dtype": values.dtype}
    with rasterio.open(
        path, "w", "GTiff", **shape, crs=crs, transform=rasterio.Affine(*transform), **options
    ) as file:
        file.write(values, 1)
        if unit:
            file.units = [unit]


def test_nodata_and_georeferencing_survive_a_round_trip(tmp_path):
    (tmp_path / "site.asc").write_text(HEADER + ROWS)
    figures("flow", case_on(tmp_path, "site.asc", "[rain]\nrate = 600"), "-o", tmp_path / "flood.nc")
    frames = xr.load_dataset(tmp_path / "flood.nc")
    assert (frames.x[0], frames.y[0]) == (340635, 5015)
    assert_array_equal(frames.bed, [[7, 8, -9999], [4, np.nan, 6], [1, 2, 3]])
    assert frames.h[-1, 1, 1] == 0
    assert frames.h[-1].sum() == pytest.approx(8 * 0.01, rel=1e-5)
    with rasterio.open(tmp_path / "flood_max_depth.tif") as deepest:
        assert deepest.xy(2, 0) == (340635, 5015)
        assert deepest.read(1, masked=True).mask.tolist() == [[False] * 3, [False, True, False], [False] * 3]
        assert deepest.read(1)[2, 2] == frames.h[-1, 0, 2]
    again = load_case(str(case_on(tmp_path, "flood_max_depth.tif")), None, None).arguments
    assert (again["origin"], again["cell_size"]) == ((340620, 5000), (30, 30))


@pytest.mark.parametrize(
    "text",
    [
        (HEADER.upper() + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace(" ", "\t"),
        (HEADER + ROWS).replace("\n", "\r"),
        HEADER.replace("corner 340620", "center 340635").replace("corner 5000", "center 5015")
        + ROWS.replace("\n", " "),
        HEADER + "\n" + ROWS.replace("\n", " \n\n"),
        HEADER + ROWS.replace("1 2", "1,0 2,0"),
        "\ufeff" + HEADER + ROWS,
    ],
)
def test_ascii_grids_as_people_save_them(tmp_path, text):
    (tmp_path / "SITE é.ASC").write_bytes(text.encode())
    read = load_case(str(case_on(tmp_path, "SITE é.ASC")), None, None).arguments
    assert read["origin"] == (340620, 5000)
    assert_array_equal(read["bed"], [[7, 8, -9999], [4, np.nan, 6], [1, 2, 3]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + ROWS[:-8], "promises 9 values, and 7 follow"),
        (HEADER + ROWS + "5\n", "promises 9 values, and 10 follow"),
        (HEADER + ROWS.replace("6", "six"), "line 8"),
        (HEADER.replace("nrows 3", "nrows 9000000") + ROWS, "site.asc"),
        (ROWS, "not a whole GeoTIFF or ESRI ASCII"),
        ({"crs": "EPSG:4326", "transform": (1, 0, 14, 0, -1, 50)}, "degrees: .*gdalwarp -t_srs EPSG:32633"),
        ({"crs": "EPSG:2263"}, "foot"),
        ({"crs": "EPSG:26918+6360"}, "feet"),
        ({"crs": "EPSG:3857"}, "Mercator"),
        (HEADER.replace("xllcorner", "xllcenter") + ROWS, "needs xllcorner and yllcorner"),
        (HEADER.replace("NODATA_value", "NODATA") + ROWS, "has the key 'nodata'"),
        ({"transform": (5, 1, 0, 1, -5, 0)}, "rotated"),
    ],
)
def test_bad_terrain(tmp_path, content, cause):
    if isinstance(content, str):
        (tmp_path / "site.asc").write_text(content)
    else:
        write_tiff(tmp_path / "site.asc", np.ones((3, 3), "f4"), **content)
    with pytest.raises(sw.InputError, match=cause):
        load_case(str(case_on(tmp_path, "site.asc")), None, None)


@pytest.mark.parametrize(
    ("options", "unit", "cause"),
    [
        ({"crs": "EPSG:26910+6360", "geotiff_version": "1.0"}, "", "heights are in US survey feet"),
        ({"crs": "EPSG:32633+5715"}, "", "count downward"),
        ({"crs": 'LOCAL_CS["site",UNIT["foot",0.3048]]'}, "", "its unit is the foot"),
        ({"crs": "EPSG:4087"}, "", "stretches distances there by 4[0-9]%"),
        *(({}, unit, f"band has the unit '{unit}'") for unit in ("Foot", "ftUS", "cm", "mm", "fathom")),
    ],
)
def test_terrain_that_is_not_in_metres(tmp_path, options, unit, cause):
    write_tiff(tmp_path / "site.tif", np.ones((3, 3), "f4"), unit=unit, **options)
    with pytest.raises(sw.InputError, match=cause):
        load_case(str(case_on(tmp_path, "site.tif")), None, None)


@pytest.mark.parametrize("unit", ["", "m", "Meter", "metres above sea level"])
@pytest.mark.parametrize("crs", ["EPSG:32633+5773", "EPSG:5070", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_terrain_in_metres(tmp_path, crs, unit):
    write_tiff(tmp_path / "site.tif", np.ones((3, 3), "f4"), crs, (5, 0, 400_000, 0, -5, 2_000_000), unit)
    assert load_case(str(case_on(tmp_path, "site.tif")), None, None).arguments["bed"].sum() == 9


def test_a_mark_that_the_terrain_does_not_declare(tmp_path):
    write_tiff(tmp_path / "site.tif", np.float32([[1, -9999], [-3.4e38, 2]]))
    with pytest.raises(sw.InputError, match="say missing = -9999"):
        load_case(str(case_on(tmp_path, "site.tif")), None, None)
    case = load_case(str(case_on(tmp_path, "site.tif", "missing = [-9999, -3.4e38]")), None, None)
    assert_array_equal(case.arguments["bed"], [[np.nan, 2], [1, np.nan]])


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ('manning = "other.tif"', {"crs": "EPSG:32632"}, "zone 32N, and the terrain in .*zone 33N"),
        ('[initial]\ndepth = "other.tif"', {"unit": "cm"}, "the unit 'cm'"),
    ],
)
def test_other_rasters_must_agree_with_the_terrain(tmp_path, more, options, cause):
    write_tiff(tmp_path / "site.tif", np.ones((3, 3), "f4"))
    write_tiff(tmp_path / "other.tif", np.ones((3, 3), "f4"), **options)
    with pytest.raises(sw.InputError, match=cause):
        load_case(str(case_on(tmp_path, "site.tif", more)), None, None)


def test_a_dated_flood_follows_the_cf_conventions(tmp_path):
    write_tiff(tmp_path / "site.tif", np.zeros((3, 3), "f4"))
    (tmp_path / "rain.csv").write_text("when,rain_mm\n2021-07-14 10:00,2\n2021-07-14 10:01,1\n")
    more = '[rain]\nrate = "rain.csv"'
    result = figures("flow", case_on(tmp_path, "site.tif", more), "-o", tmp_path / "flood.nc")
    assert result["start"] == "2021-07-14T10:00:00"
    assert result["series"] == ["rain.csv: when as dates and rain_mm in mm a row, falling after its time"]
    frames = xr.load_dataset(tmp_path / "flood.nc")
    assert (frames.Conventions, frames.time.standard_name) == ("CF-1.8", "time")
    assert frames.crs.grid_mapping_name == "transverse_mercator"
    assert_array_equal(frames.time, np.array(["2021-07-14T10:00", "2021-07-14T10:01"], "M8[s]"))
    assert_allclose(frames.h[-1], 0.002, rtol=1e-6)


VALLEY = """manning = "n.tif"
[sides]
east = "open"
[rain]
rate = "rain.csv"
[[inflow]]
x = [400000, 400010]
y = [4999940, 4999960]
discharge = { file = "flows.csv", column = "brook" }
[[gauge]]
name = "bridge"
x = 400052
y = 4999950
[output]
every = 20
gauge_every = 5
"""


@pytest.fixture
def valley(tmp_path):
    row, column = np.mgrid[:25, :30]
    write_tiff(tmp_path / "valley.tif", (np.abs(row - 12) * 3 - column + 500).astype("i2"), nodata=536)
    write_tiff(tmp_path / "n.tif", 0.02 + uniform((25, 30)) / 50)
    (tmp_path / "rain.csv").write_text("time,rain\n0,100\n30,0\n")
    (tmp_path / "flows.csv").write_text("time,river,brook\n0,9,0\n10,9,6\n")
    return case_on(tmp_path, "valley.tif", VALLEY)


def test_a_checkpoint_carries_all_results(device, tmp_path, valley):
    for folder in "straight", "resumed":
        (tmp_path / folder).mkdir()
    straight = figures(
        "flow",
        valley,
        "-o",
        tmp_path / "straight/flood.nc",
        "--plot",
        tmp_path / "depth.png",
        "--device",
        "cpu",
    )
    outputs = "-o", tmp_path / "resumed/flood.nc", "--checkpoint", tmp_path / "run.checkpoint"
    figures("flow", valley, *outputs, "--until", 40, "--shards", 4, "--device", device)
    resumed = figures("flow", "--resume", tmp_path / "run.checkpoint", *outputs, "--until", 60)
    assert (resumed["digest"], resumed["ledger"]) == (straight["digest"], straight["ledger"])
    written = sorted((tmp_path / "straight").iterdir())
    assert len(written) == 7
    for path in written:
        assert path.read_bytes() == (tmp_path / "resumed" / path.name).read_bytes(), path.name

    frames, gauges = (
        xr.load_dataset(written[0]),
        pd.read_csv(tmp_path / "straight/flood_gauges.csv", index_col="time"),
    )
    assert gauges.index.tolist() == list(range(0, 61, 5))
    at_bridge = frames.sel(x=400052, y=4999950, method="nearest")
    assert_allclose(gauges.bridge_level[frames.time.values], at_bridge.h.astype(float) + at_bridge.bed)
    ledger = pd.read_csv(tmp_path / "straight/flood_ledger.csv")
    assert ledger["in"].iloc[-1] == pytest.approx(330 + 748 * 20 * 0.1 * 30 / 3600)
    assert_allclose(ledger.stored, frames.h.astype(float).sum(("x", "y")) * 20)
    assert ledger["out"].iloc[-1] > 10 > 1e5 * ledger.error.abs().max()
    with (
        rasterio.open(tmp_path / "straight/flood_arrival_time.tif") as ours,
        rasterio.open(tmp_path / "valley.tif") as terrain,
    ):
        assert (ours.crs, ours.transform, ours.shape) == (terrain.crs, terrain.transform, terrain.shape)
        assert (np.diff(ours.read(1)[12, 2:]) > 0).all()


def test_gauges_only_observe(device, tmp_path, valley):
    watched = figures("flow", valley, "-o", tmp_path / "flood.nc", "--device", device, "--shards", 2)
    valley.write_text(re.sub(r"\[\[gauge\]\][^[]*", "", valley.read_text()))
    assert figures("flow", valley, "--device", "cpu")["digest"] == watched["digest"]

    case = load_case(str(valley), None, None)
    flood = sw.Simulation(case.equation, **case.arguments)
    times, depths = [0], [0]
    for frame in 20, 40, 60:
        while flood.time < frame:
            flood.advance(frame, steps=1)
            times.append(flood.time)
            depths.append(flood.state[0, 12, 10])
    gauges = pd.read_csv(tmp_path / "flood_gauges.csv")
    assert_allclose(gauges.bridge_depth, np.interp(range(0, 61, 5), times, depths), rtol=1e-12)


@pytest.mark.usefixtures("mpi")
def test_ranks_give_the_same_results(device, tmp_path, valley):
    for name, ranks in ("alone", None), ("ranks", 4):
        figures("flow", valley, "-o", tmp_path / f"{name}.nc", "--device", device, "--until", 20, ranks=ranks)
    for ending in ".nc", "_gauges.csv", "_ledger.csv", "_max_speed.tif":
        assert (tmp_path / f"alone{ending}").read_bytes() == (tmp_path / f"ranks{ending}").read_bytes()


def test_terrain_in_degrees_is_refused(data, tmp_path):
    line = refusal("flow", case_on(tmp_path, data / "terrain/srtm_colorado_degrees.asc"))
    assert "gdalwarp -s_srs EPSG:4326 -t_srs EPSG:32613" in line


@pytest.mark.parametrize("nodata", ["wall", "outlet"])
def test_a_storm_on_hugo_closes_its_ledger(device, data, tmp_path, nodata):
    (tmp_path / "storm.csv").write_text("minutes,rain\n0,20\n10,80\n30,0\n")
    more = f'manning = 0.04\nnodata = "{nodata}"\n[sides]\nall = "open"\n[rain]\nrate = "storm.csv"'
    result = figures(
        "flow", case_on(tmp_path, data / "terrain/hugo_site.asc", more), "--until", 7200, "--device", device
    )
    ledger = result["ledger"]
    assert (result["precision"], ledger["in"]) == ("float32", pytest.approx((76 * 55 - 2028) * 100 * 0.03))
    assert ledger["out"] > ledger["in"] / 2
    assert abs(ledger["error"]) < 1e-4 * ledger["in"]


@pytest.mark.slow
def test_the_monai_experiment(device, data, tmp_path):
    shutil.copytree(data / "terrain/monai", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    figures(
        "flow",
        shutil.copy(ROOT / "examples/monai.toml", tmp_path),
        "-o",
        tmp_path / "monai.nc",
        "--device",
        device,
    )
    gauges = pd.read_csv(tmp_path / "monai_gauges.csv", index_col="time")
    for name, peak, moment in ("ch5", 0.03694, 18.35), ("ch7", 0.03895, 17.05), ("ch9", 0.04535, 16.85):
        assert gauges[f"{name}_level"].max() == pytest.approx(peak, rel=0.15)
        assert gauges[f"{name}_level"].idxmax() == pytest.approx(moment, abs=0.4)
    bed = xr.load_dataset(tmp_path / "monai.nc").bed
    with rasterio.open(tmp_path / "monai_max_depth.tif") as deepest:
        reached = bed.where(deepest.read(1)[::-1] > 0.001)
    assert 0.07 < reached.sel(x=slice(5, 5.3), y=slice(1.7, 2.1)).max() < 0.11


def test_a_checkpoint_keeps_to_its_own_case_and_output(tmp_path, valley):
    checkpoint, other = tmp_path / "run.checkpoint", tmp_path / "other.nc"
    figures("flow", valley, "--until", 5, "--checkpoint", checkpoint)
    (tmp_path / "rain.csv").write_text("time,rain\n0,500\n")
    figures("flow", valley, "--until", 10, "-o", other)
    before = other.read_bytes()
    assert "has changed" in refusal("flow", valley, "--resume", checkpoint)
    assert "another run" in refusal("flow", "--resume", checkpoint, "-o", other)
    assert "no checkpoint, and would be overwritten" in refusal(
        "flow", "--resume", checkpoint, "--checkpoint", other
    )
    assert other.read_bytes() == before
