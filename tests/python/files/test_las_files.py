"""What LAS and LAZ files say beyond their positions, and every way in which LAZ is cut into chunks."""

import io
import struct

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from shardwork.formats.las import LasFile
from shardwork.formats.point_file import PointChoices
from support import figures, shares, summary, uniform

laspy, lazrs = pytest.importorskip("laspy"), pytest.importorskip("lazrs")
CHUNK_POINTS = [7, 300, 1, 64, 128]
KEYS = {"model": 1024, "geographic": 2048, "projected": 3072, "unit": 3076, "vertical": 4096, "z_unit": 4099}


def scan(point_format=7, count=500, **values):
    cloud = laspy.create(point_format=point_format)
    cloud.x, cloud.y, cloud.z = uniform((3, count)) * 90
    for name, column in values.items():
        cloud[name] = np.array(column)
    return cloud


def split_laz(cloud):
    """The header, the place of its LASzip record, and the packed points."""
    file = io.BytesIO()
    cloud.write(file, do_compress=True)
    whole = file.getvalue()
    (start,) = struct.unpack_from("<I", whole, 96)
    return bytearray(whole[:start]), whole.index(b"laszip encoded") + 52, whole[start:]


def write_varying_chunks(path, cloud):
    header, record_at, _ = split_laz(cloud)
    struct.pack_into("<I", header, record_at + 12, 2**32 - 1)
    with path.open("wb") as file:
        file.write(header)
        packer = lazrs.LasZipCompressor(file, lazrs.LazVlr(bytes(header[record_at:])))
        packer.compress_chunks(
            [rows.tobytes() for rows in np.split(cloud.points.array, np.cumsum(CHUNK_POINTS)[:-1])]
        )
        packer.done()


def write_without_chunks(path, cloud):
    header, record_at, packed = split_laz(cloud)
    struct.pack_into("<H", header, record_at, 1)
    struct.pack_into("<I", header, record_at + 12, 0)
    path.write_bytes(header + packed[8 : struct.unpack_from("<q", packed)[0] - len(header)])


def write_without_table(path, cloud):
    header, _, packed = split_laz(cloud)
    path.write_bytes(
        header + struct.pack("<q", -1) + packed[8 : struct.unpack_from("<q", packed)[0] - len(header)]
    )


@pytest.mark.parametrize(
    ("write", "point_format"),
    [
        (write_varying_chunks, 3),
        (write_varying_chunks, 7),
        (write_without_chunks, 3),
        (write_without_table, 7),
    ],
)
def test_any_count_of_ranks_reads_each_point_once(tmp_path, capfd, write, point_format):
    cloud = scan(point_format, intensity=range(500))
    write(tmp_path / "a.laz", cloud)
    for ranks in 1, 2, 4, 7:
        parts = [
            part
            for share in shares(ranks)
            for part in LasFile(tmp_path / "a.laz", PointChoices()).steps(share, ["intensity"])
        ]
        assert_array_equal(np.vstack([part.positions for part in parts]), cloud.xyz)
        assert_array_equal(np.hstack([part.values[0] for part in parts]), range(500))
    assert capfd.readouterr().err == ""


def test_older_points_cannot_be_found_without_their_table(tmp_path):
    write_without_table(tmp_path / "a.laz", scan(3))
    with pytest.raises(sw.InputError, match="the table of its chunks is missing"):
        sw.read_points(tmp_path / "a.laz")


@pytest.mark.slow
@pytest.mark.usefixtures("mpi")
def test_a_real_copc_file_on_ranks(data):
    pytest.importorskip("rasterio")
    path = data / "points" / "simple.copc.laz"
    result = figures("voxels", path, "--voxel-size", 1, ranks=4)
    assert (result["voxels"], result["units"]) == (1065, "m, m, ftUS")
    assert result["digest"] == sw.voxelize(laspy.read(path).xyz).digest


def test_a_panic_is_an_input_error(tmp_path, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic(*_):
        raise PanicException("index out of bounds\nstack backtrace")

    scan().write(tmp_path / "a.laz")
    monkeypatch.setattr(lazrs, "decompress_points_with_chunk_table", panic)
    with pytest.raises(sw.InputError, match=r"a\.laz: not a whole LAS or LAZ file: index out of bounds$"):
        sw.read_points(tmp_path / "a.laz")


def write_in(path, system):
    """`system` is GeoTIFF's keys, or an EPSG code and the kind of record that holds its WKT."""
    crs = pytest.importorskip("rasterio.crs")
    cloud = scan(count=3)
    if isinstance(system, dict):
        keys = [(1, 1, 0, len(system)), *((KEYS[name], 0, 1, code) for name, code in system.items())]
        cloud.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=np.uint16(keys).tobytes()))
    elif system:
        code, place = system
        text = crs.CRS.from_user_input(code).to_wkt(version="WKT1_ESRI" if place == "esri" else "WKT1_GDAL")
        cloud.evlrs = laspy.vlrs.vlrlist.VLRList()
        (cloud.evlrs if place == "extended" else cloud.vlrs).append(
            laspy.vlrs.known.WktCoordinateSystemVlr(text)
        )
    cloud.write(path)
    return path


@pytest.mark.parametrize(
    ("system", "units"),
    [
        (None, "not stated"),
        ({"model": 1}, "not stated"),
        ({"model": 1, "unit": 9002}, "ft, ft, not stated"),
        ({"projected": 26910, "vertical": 32767}, "m, m, not stated"),
        ({"projected": 26910, "vertical": 5703, "z_unit": 9003}, "m, m, ftUS"),
        ({"projected": 26910, "vertical": 5715, "z_unit": 9001}, "m, m, m downward"),
        ({"geographic": 4326}, "degree, degree, not stated"),
        (("EPSG:2994+8228", "plain"), "ft"),
        (("EPSG:2227", "extended"), "ftUS, ftUS, not stated"),
    ],
)
def test_units_are_those_that_the_file_states(tmp_path, system, units):
    assert sw.read_points(write_in(tmp_path / "a.las", system)).provenance["units"] == units


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (None, None),
        (("EPSG:26910", "esri"), None),
        (("EPSG:26910+5703", "extended"), None),
        ({"projected": 26911}, r"a\.las is in NAD83 / UTM zone 10N.*b\.las in NAD83 / UTM zone 11N"),
        (("EPSG:32610", "plain"), r"b\.las in WGS 84 / UTM zone 10N"),
        ({"projected": 12345}, r"b\.las in a system that GDAL does not know"),
        (("EPSG:26910+3855", "plain"), "NAVD88 height.*EGM2008 height"),
        (("EPSG:26910+6360", "plain"), r"a\.las has m where .*b\.las has ftUS"),
    ],
)
def test_files_are_merged_only_in_one_system(tmp_path, second, cause):
    files = (
        write_in(tmp_path / "a.las", {"projected": 26910, "vertical": 5703}),
        write_in(tmp_path / "b.las", second),
    )
    if cause is None:
        assert len(sw.read_points(files)) == 6
    else:
        with pytest.raises(sw.InputError, match=cause):
            sw.read_points(files)


@pytest.mark.parametrize("name", ["autzen_trim.laz", "file_with_both_wkt_and_geotiff_vlrs.las"])
def test_the_keys_and_the_wkt_of_a_real_file_are_one_system(data, tmp_path, name):
    pytest.importorskip("rasterio")
    original = data / "points" / name
    flipped = bytearray(original.read_bytes())
    flipped[6] ^= 16  # the flag that says which counts
    (tmp_path / name).write_bytes(flipped)
    assert sw.read_points([original, tmp_path / name]).units[0] in ("ft", "ftUS")


def test_degrees_need_a_size_for_each_axis(tmp_path):
    cloud = sw.read_points(write_in(tmp_path / "a.las", {"model": 2, "geographic": 4326}))
    for job in sw.voxelize, sw.choose_voxel_size:
        with pytest.raises(sw.InputError, match=r"a\.las: x and y are degrees"):
            job(cloud, 2)
    assert sw.voxelize(cloud, (1e-5, 1e-5, 1)).voxel_count == 3


def test_one_size_for_mixed_units_gets_a_remark(tmp_path, capsys):
    path = write_in(tmp_path / "a.las", ("EPSG:26910+6360", "plain"))
    assert summary("voxels", path, "--voxel-size", "1,1,3.28")["coordinate_system"].endswith("height (ftUS)")
    assert capsys.readouterr().err == ""
    summary("voxels", path, "--voxel-size", 1)
    assert "differ in their units (m, m, ftUS)" in capsys.readouterr().err


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_points_are_left_out_and_counted(tmp_path, point_format):
    cloud = scan(point_format, 4, withheld=[0, 1, 1, 0], intensity=[5, 6, 7, 8])
    cloud.write(tmp_path / "a.las")
    read = sw.read_points(tmp_path / "a.las", attributes=["intensity"])
    assert_array_equal(read.points, cloud.xyz[[0, 3]])
    assert (read.attributes["intensity"].tolist(), read.provenance["withheld_left_out"]) == ([5, 8], 2)
    assert summary("voxels", tmp_path / "a.las", "--voxel-size", 1, "--keep-withheld")["points"] == 4


def test_an_extra_dimension_declares_its_missing_mark(tmp_path):
    cloud = scan(count=3)
    cloud.add_extra_dim(laspy.ExtraBytesParams("range", "i2", scales=[0.5], offsets=[0], no_data=[-1]))
    cloud["range"] = np.array([4, -0.5, -1])
    cloud.write(tmp_path / "a.las")
    assert_array_equal(
        sw.read_points(tmp_path / "a.las", attributes=["range"]).attributes["range"], [4, np.nan, -1]
    )


def test_tiles_of_8_and_16_bits_get_one_depth(tmp_path):
    for name, red in {"a": [200, 9], "b": [200 * 257, 100], "c": [0, 0]}.items():
        scan(count=2, red=red).write(tmp_path / f"{name}.las")
    cloud = sw.read_points(sorted(tmp_path.iterdir()), attributes=["red"])
    assert cloud.attributes["red"].tolist() == [200 * 257, 9 * 257, 200 * 257, 100, 0, 0]
    assert (cloud.full_colour, cloud.provenance["colours"]) == (65535, "16 bits")
