"""A study as one case file: GIS files in, and maps, tables and pictures out."""

import json
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
import shardwork as sw
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, blocks_of, figures, refusal, run_python, uniform
from test_flood_files import write_tiff

pyogrio, pyproj, rasterio, shapely = map(pytest.importorskip, ("pyogrio", "pyproj", "rasterio", "shapely"))

WEST, SOUTH, UTM = 400_000, 5_000_000, "EPSG:32633"
X, Y = np.meshgrid(WEST + np.arange(1, 80, 2), SOUTH + np.arange(1, 60, 2))
BED = (10 - 0.01 * (X - WEST) + 0.05 * np.abs(Y - SOUTH - 30)).astype("f4")


def placed(geometry):
    return shapely.transform(geometry, lambda points: points + np.array([WEST, SOUTH]))


def write_raster(path, values, corner=(0, 0), size=2, **options):
    top = SOUTH + corner[1] + size * len(values)
    write_tiff(path, values[::-1], transform=(size, 0, WEST + corner[0], 0, -size, top), **options)


def write_shapes(path, geometries, crs=UTM, layer=None, **columns):
    convert = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform
    converted = shapely.transform(geometries, lambda points: np.column_stack(convert(*points.T)))
    values = [np.array(each, object if isinstance(each[0], str) else None) for each in columns.values()]
    kind = geometries[0].geom_type
    pyogrio.raw.write(
        path, shapely.to_wkb(converted), values, list(columns), crs=crs, geometry_type=kind, layer=layer
    )


def write_case(folder, text, terrain='file = "ground.tif"\nmanning = 0.03', top="until = 60"):
    write_raster(folder / "ground.tif", BED)
    (folder / "case.toml").write_text(f"{top}\n[terrain]\n{terrain}\n{text}")
    return folder / "case.toml"


def read_map(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True).filled(np.nan)[::-1]


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.gpkg", UTM), ("a.shp", UTM), ("a.gpkg", "EPSG:3035")]
)
def test_polygons_raise_buildings_in_any_format_and_coordinate_system(tmp_path, name, crs):
    courtyard = placed(shapely.Point(20, 30).buffer(12.3).difference(shapely.Point(22, 30).buffer(4.4)))
    shed = placed(shapely.Polygon([(50.2, 3), (90, 10.1), (60.4, 25)]))
    write_shapes(tmp_path / name, [courtyard, shed], crs, Height=[8, np.nan])
    flood = sw.load_case(write_case(tmp_path, f'[[building]]\nfile = "{name}"\nheight = 3'))
    raised = 8 * shapely.contains_xy(courtyard, X, Y) + 3 * shapely.contains_xy(shed, X, Y)
    assert_allclose(flood.field("bed") - BED, raised, atol=1e-5)


def test_polygons_bound_the_domain_and_set_roughness_and_lakes(tmp_path):
    domain, wood, pond = (
        placed(shapely.Point(x, 30.3).buffer(radius)) for x, radius in [(40, 28), (30, 9), (55, 11)]
    )
    (tmp_path / "domain.geojson").write_text(shapely.to_geojson(domain))
    write_shapes(
        tmp_path / "site.gpkg", [wood, pond], layer="cover", kind=["wood", "pond"], n=["0.1", "0.02"]
    )
    write_shapes(tmp_path / "site.gpkg", [pond], layer="Ponds", level=[9.7])
    text = """
        [domain]
        file = "domain.geojson"
        [[roughness]]
        file = "site.gpkg"
        layer = "cover"
        where = "kind = 'wood'"
        columns = { manning = "N" }
        [[lake]]
        file = "site.gpkg"
        layer = "ponds"
    """
    flood = sw.load_case(write_case(tmp_path, text))
    is_inside = shapely.contains_xy(domain, X, Y)
    assert_array_equal(flood.field("bed"), np.where(is_inside, BED, np.nan))
    assert_allclose(
        flood.field("manning")[is_inside], np.where(shapely.contains_xy(wood, X, Y), 0.1, 0.03)[is_inside]
    )
    assert_allclose(flood.field("h"), np.maximum(9.7 - BED, 0) * shapely.contains_xy(pond, X, Y), atol=1e-6)


def test_structures_and_gauges_come_from_layers_with_their_attributes(tmp_path):
    lines = [placed(shapely.LineString(each)) for each in ([(10, 30), (70, 30)], [(12, 26), (60, 34)])]
    write_shapes(tmp_path / "pipes.shp", lines, NAME=["old", "new"], DIAMETER=[0.3, 0.6], BARRELS=[1.0, 2.0])
    write_shapes(tmp_path / "gauges.geojson", [placed(shapely.Point(41, 31))], "EPSG:4326", name=["ford"])
    (tmp_path / "rating.csv").write_text("Gauge 12\nFlow (l/s);Stage (m)\n0;9,2\n\n5000;10,2\n")
    end = [[WEST + 80, SOUTH + 20], [WEST + 80, SOUTH + 40]]
    text = f"""
        [initial]
        level = 10.2
        [[culvert]]
        file = "pipes.shp"
        manning = 0.02
        [[outlet]]
        line = {end}
        rating = "rating.csv"
        [[gauge]]
        file = "gauges.geojson"
    """
    study = sw.load_case(write_case(tmp_path, text))
    study.advance()
    direct = sw.Simulation(
        "shallow-water",
        bed=BED,
        origin=(WEST, SOUTH),
        cell_size=2,
        manning=0.03,
        level=10.2,
        culverts=[
            {"geometry": lines[0], "diameter": 0.3, "manning": 0.02},
            {"geometry": lines[1], "diameter": 0.6, "manning": 0.02, "barrels": 2},
        ],
        outlets=[{"line": end, "rating": {"levels": [9.2, 10.2], "discharges": [0, 5]}}],
    )
    direct.advance(60)
    assert study.digest == direct.digest
    last = pd.DataFrame(study.gauges).iloc[-1]
    assert (last.time, last.ford_depth) == (60, direct.field("h")[15, 20])
    assert [last.outlet1_flow, last.old_flow, last.new_flow] == list(direct.flows().values())


@pytest.mark.parametrize(
    "table",
    [
        "class,manning,initial,continuing\n10,0.1,15,5\n40,0.04,,\n",
        "Land cover\n\nCODE;Name;Manning's n;Initial loss (cm);Continuing loss (mm/h)\n"
        "10;Trees;0,1;1,5;5\n40;Crops;0,04;;\n",
        "class,manning,initial,continuing\n-,-,cm,cm/h\n10,0.1,1.5,0.5\n40,0.04,,\n",
        None,
    ],
)
def test_a_land_use_raster_on_its_own_cells_gives_friction_and_losses(tmp_path, table):
    classes = np.where(uniform((7, 6)) < 0.5, 10, 40).astype("u1")
    write_raster(tmp_path / "cover.tif", classes, corner=(-4, -6), size=10)
    (tmp_path / "cover.csv").write_text(table or "")
    inline = "classes = { 10 = { manning = 0.1, initial = 15, continuing = 5 }, 40 = 0.04 }"
    text = '[land_use]\nfile = "cover.tif"\n' + ('table = "cover.csv"' if table else inline) + "\n"
    flood = sw.load_case(
        write_case(tmp_path, text + "[losses]\ninitial = 2\n[initial]\nlevel = 20", top="until = 36")
    )
    flood.advance()
    under = np.pad(classes, ((0, 0), (0, 3)))[(Y - SOUTH + 6) // 10, (X - WEST + 4) // 10]
    assert_allclose(flood.field("manning"), np.select([under == 10, under == 40], [0.1, 0.04], 0.03))
    assert_allclose(flood.field("infiltrated"), np.where(under == 10, 0.01505, 0.002), rtol=1e-3)


def test_tiles_make_one_terrain(tmp_path):
    write_raster(tmp_path / "a.tif", BED[10:, 15:], corner=(30, 20))
    write_raster(tmp_path / "b.tif", np.where(X > WEST + 32, -9999, BED)[:, :20], nodata=-9999)
    flood = sw.load_case(write_case(tmp_path, "", 'file = ["a.tif", "b.tif"]\nmanning = 0.03'))
    assert flood.origin == (WEST, SOUTH)
    assert_array_equal(flood.field("bed"), np.where((X > WEST + 32) & (Y < SOUTH + 20), np.nan, BED))


def radar(units="mm/h", scale=1.0):
    """Two hours on cells of 40 m, north first: 6 and 12 mm/h in the north-east, and half that elsewhere."""
    rates = np.array([6.0, 12])[:, None, None] * [[0.5, 0.5, 1, 1], [0.5, 0.5, 1, 1], [0.5] * 4, [0.5] * 4]
    axes = {
        "time": pd.to_datetime(["2024-05-01 12:00", "2024-05-01 13:00"]),
        "y": SOUTH + np.array([100.0, 60, 20, -20]),
        "x": WEST + np.array([-20.0, 20, 60, 100]),
    }
    return xr.Dataset({"rain": (tuple(axes), rates * scale, {"units": units})}, axes)


def in_degrees(rain):
    longitude, latitude = pyproj.Transformer.from_crs(UTM, 4326, always_xy=True).transform(
        WEST + 40, SOUTH + 40
    )
    steps = np.array([-1.5, -0.5, 0.5, 1.5]) * 1e-3
    return rain.assign_coords(x=longitude + steps, y=latitude - steps).rename(x="lon", y="lat")


@pytest.mark.parametrize(
    ("rain", "keys", "tolerance"),
    [
        (radar(), "", 1e-4),
        (radar("kg m-2 s-1", 1 / 3600).transpose("x", "time", "y").sortby("y"), "", 1e-4),
        (radar("m", 1e-3), ', depths = "after"', 1e-4),
        (radar("").assign(other=radar().rain), ', variable = "Rain", unit = "mm/h"', 1e-4),
        (in_degrees(radar()), "", 0.05),
    ],
)
def test_gridded_rain_from_netcdf(tmp_path, rain, keys, tolerance):
    rain.to_netcdf(tmp_path / "radar.nc")
    text = f'[rain]\ngrid = {{ file = "radar.nc"{keys} }}\n[losses]\ninitial = 100'
    flood = sw.load_case(write_case(tmp_path, text, top="until = 9000"))
    flood.advance()
    assert str(flood.start) == "2024-05-01 12:00:00"
    expected = np.where((X > WEST + 40) & (Y > SOUTH + 40), 0.018, 0.009)
    assert_allclose(
        flood.field("infiltrated")[[0, 0, -1, -1], [0, -1, 0, -1]], [0.009] * 3 + [0.018], rtol=1e-4
    )
    assert flood.ledger()["rain"] == pytest.approx(4 * expected.sum(), rel=tolerance)


STORMS = f"""
    coarsen = 2
    [sides]
    east = "open"
    [[inflow]]
    name = "Brook"
    point = [{WEST + 1}, {SOUTH + 30}]
    discharge = 0
    [[section]]
    name = "bridge"
    line = [[{WEST + 40}, {SOUTH + 60}], [{WEST + 40}, {SOUTH}]]
    [[storm]]
    name = "cloudburst"
    rain = 900
    [[storm]]
    name = "river"
    until = 200
    inflows = {{ brook = 2 }}
    [output]
    hazard = true
    every = 50
    dry_depth = 0.02
"""


def storm_case(folder):
    return write_case(folder, STORMS, top="until = 100\nstart = 2024-05-01T12:00:00")


def test_storms_give_their_own_results_and_their_envelope(device, tmp_path):
    pictures = "--plot", tmp_path / "map.png", "--hydrographs", tmp_path / "flows.png", "--field", "hazard"
    runs = figures("flow", storm_case(tmp_path), "-o", tmp_path / "f.nc", *pictures, "--device", device)[
        "storms"
    ]
    assert [(run["case"], run["time"]) for run in runs] == [
        ("case.toml, cloudburst", 100),
        ("case.toml, river", 200),
    ]
    assert runs[1]["peak_flows"]["bridge"] == pytest.approx(2, rel=0.1)
    for name in "max_depth", "max_level", "max_speed", "max_depth_speed", "hazard", "arrival_time":
        maps = [read_map(tmp_path / f"f_{storm}_{name}.tif") for storm in ("cloudburst", "river")]
        assert maps[0].shape == BED.shape
        assert_array_equal(
            read_map(tmp_path / f"f_{name}.tif"), (np.fmin if "arr" in name else np.fmax)(*maps)
        )
    assert read_map(tmp_path / "f_critical_storm.tif")[[0, 15], 10].tolist() == [1, 2]
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        name + storm for name in ("map", "flows") for storm in ("", "_cloudburst", "_river")
    }

    frames = xr.load_dataset(tmp_path / "f_river.nc")
    assert str(frames.time.values[-1]).startswith("2024-05-01T12:03:20")
    last = frames.isel(time=-1)
    assert_allclose(last.level, (last.bed + last.h).where(last.h > 1e-6), rtol=1e-6)
    assert_allclose(last.u * last.h, last.hu, atol=1e-6)


def test_load_case_writes_what_the_command_does(device, tmp_path):
    for folder in "command", "python":
        (tmp_path / folder).mkdir()
    case = storm_case(tmp_path)
    figures("flow", case, "--storm", "River", "-o", tmp_path / "command/f.nc", "--device", "cpu")
    study = sw.load_case(case, storm="river", output=tmp_path / "python/f.nc", device=device, shards=2)
    study.advance(steps=7)
    study.advance(150)
    study.advance()
    for path in (tmp_path / "command").iterdir():
        assert path.read_bytes() == (tmp_path / "python" / path.name).read_bytes(), path.name
    with pytest.raises(sw.InputError, match="the case ended"):
        study.advance(steps=1)
    study.set_forcing(inflows=[])
    study.advance(400)
    assert (study.gauges["time"][-1], study.gauges["bridge_flow"][-1] < 0.1) == (400, True)
    study.plot(tmp_path / "depth.png")
    study.plot_hydrographs(tmp_path / "flows.svg")
    assert "bridge" in (tmp_path / "flows.svg").read_text()
    study.set_forcing(sections=[])
    with pytest.raises(sw.InputError, match="cannot change"):
        study.advance(500)


def test_a_study_resumes_on_ranks_to_the_same_files(mpi, tmp_path):
    write_shapes(tmp_path / "houses.gpkg", [placed(shapely.Point(40, 22).buffer(7))], height=[4])
    case = storm_case(tmp_path)
    case.write_text(case.read_text() + '[[building]]\nfile = "houses.gpkg"')
    for folder in "straight", "resumed":
        (tmp_path / folder).mkdir()
    command = "flow", case, "--storm", "river", "--device", "cpu", "-o"
    figures(*command, tmp_path / "straight/f.nc")
    figures(*command, tmp_path / "resumed/f.nc", "--steps", 0, "--checkpoint", tmp_path / "saved", ranks=3)
    figures(*command, tmp_path / "resumed/f.nc", "--resume", tmp_path / "saved", ranks=2)
    for path in (tmp_path / "straight").iterdir():
        assert path.read_bytes() == (tmp_path / "resumed" / path.name).read_bytes(), path.name


def test_several_storms_need_a_choice_where_there_is_room_for_one(tmp_path):
    with pytest.raises(sw.InputError, match="choose a storm: cloudburst, river"):
        sw.load_case(storm_case(tmp_path))
    assert "--storm" in refusal("flow", tmp_path / "case.toml", "--checkpoint", tmp_path / "saved")


@pytest.mark.parametrize(
    ("terrain", "cause"),
    [
        ('file = "ground.tif"\nmanning = "cover.tif"', "land-cover classes"),
        ('file = "ground.tif"', "no friction is given"),
        (
            'file = "cut.tif"\nmanning = 0.03\n[sides]\neast = "open"',
            "east side is open, but all of it is NODATA",
        ),
    ],
)
def test_a_doubtful_case_runs_with_a_warning(tmp_path, terrain, cause):
    write_raster(tmp_path / "cover.tif", np.where(X > WEST + 30, 10, 40).astype("u1"))
    write_raster(tmp_path / "cut.tif", np.where(X > WEST + 76, -9999, BED), nodata=-9999)
    with pytest.warns(UserWarning, match=cause):
        sw.load_case(write_case(tmp_path, "", terrain))
    printed = run_python("-m", "shardwork", "flow", tmp_path / "case.toml", "--json")
    assert (cause in printed.stderr, json.loads(printed.stdout)["time"]) == (True, 60)
    with warnings.catch_warnings(action="error"):
        sw.load_case(write_case(tmp_path, ""))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[land_use]\nfile = "other.tif"\nclasses = { 10 = 0.1 }', "other.tif is in .* zone 32N"),
        ('[land_use]\nfile = "cover.tif"\nclasses = { 10 = 0.1 }', "the class 40, which the table"),
        ('[land_use]\nfile = "cover.tif"', "either a table"),
        ('[[building]]\nfile = "site.gpkg"\nheight = 3', "choose one of its layers"),
        ('[[building]]\nfile = "site.gpkg"\nlayer = "roads"\nheight = 3', "must be a polygon"),
        ('[[building]]\nfile = "site.gpkg"\nlayer = "houses"', "the height of building 1"),
        ('[[building]]\nfile = "site.gpkg"\nlayer = "houses"\ncolumns = { height = "z" }', "a value for 'z'"),
        ('[[building]]\nfile = "site.gpkg"\nlayer = "houses"\nwhere = "floors >"', "site.gpkg: cannot read"),
        ("[[building]]\npolygon = [[15, 45], [16, 45], [16, 46]]\nheight = 3", "one coordinate system"),
        ('[[weir]]\nfile = "broken.geojson"', "broken.geojson: cannot read"),
        ('[rain]\ngrid = "depths.nc"', 'depths = "before"'),
        ('[rain]\ngrid = "small.nc"', "must cover the terrain"),
        ('[rain]\ngrid = "gaps.nc"', "frame 2 has missing"),
        ('[rain]\ngrid = "cover.tif"', "cover.tif"),
        ("[[storm]]\ninflows = { river = 1 }", "no key 'river'"),
        ('[[storm]]\nname = "../up"', "names of files"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    classes = np.where(X > WEST + 30, 10, 40).astype("u1")
    write_raster(tmp_path / "cover.tif", classes)
    write_raster(tmp_path / "other.tif", classes, crs="EPSG:32632")
    write_shapes(tmp_path / "site.gpkg", [placed(shapely.box(2, 2, 9, 9))], layer="houses", floors=[2])
    write_shapes(tmp_path / "site.gpkg", [placed(shapely.LineString([(2, 2), (9, 9)]))], layer="roads")
    (tmp_path / "broken.geojson").write_text('{"type": "FeatureCollection", "features": [{')
    radar("mm").to_netcdf(tmp_path / "depths.nc")
    radar().isel(x=slice(2)).to_netcdf(tmp_path / "small.nc")
    radar().where(radar().rain < 12).to_netcdf(tmp_path / "gaps.nc")
    with pytest.raises((sw.InputError, sw.FileError), match=cause):
        sw.load_case(write_case(tmp_path, text))


def test_the_manuals_study_gives_the_flows_that_it_quotes(data, tmp_path):
    shutil.copytree(ROOT / "examples/hugo", tmp_path, dirs_exist_ok=True)
    shutil.copy(data / "terrain/hugo_site.asc", tmp_path)
    (tmp_path / "study.toml").write_text(next(iter(blocks_of("docs/flood-studies.md"))).text)
    peaks = [run["peak_flows"] for run in figures("flow", tmp_path / "study.toml")["storms"]]
    assert [(round(peak["pipe"], 1), round(peak["road"], 1)) for peak in peaks] == [(1, 2.8), (1, 1.4)]
