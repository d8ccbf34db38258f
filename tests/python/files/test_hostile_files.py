"""What fuzzing found, and headers that claim absurd sizes."""

import io
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import shardwork as sw
from shardwork.flow.case_file import load_case
from shardwork.flow.frames import FrameFile, describe_frames
from shardwork.formats.npy import npy_header
from shardwork.formats.npz import describe_result, read_member
from shardwork.formats.rasters import raster_grid, read_raster

rasterio = pytest.importorskip("rasterio")

HUGE_NPY = npy_header(np.dtype("f4"), (10**12, 3)) + bytes(64)
PLY = "ply\nformat {} 1.0\n{}element vertex {}\n"
PLY += "property float x\nproperty float y\nproperty float z\nend_header\n"
ASC = "ncols 2\nnrows {}\nxllcorner {}\nyllcorner 0\ncellsize 1\n1 2\n3 {}\n"
BANNER = "%%MatrixMarket matrix coordinate pattern"


def zipped(name, member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(f"{name}.npy", member)
    return file.getvalue()


def result_with(figures):
    return zipped("shardwork", npy_header(np.dtype(f"S{len(figures)}"), ()) + figures)


def case(path):
    return load_case(str(path), None, None)


def graph(path):
    return sw.build_graph(sw.read_edges(path), device="cpu")


def indices(path):
    return read_member(path, "indices")


CASES = {
    "wide.csv": (sw.read_vectors, "1," * 9999 + "1\n" + "1\n" * 10**6, "line 2: .*too short"),
    "long list.csv": (sw.read_vectors, f'"[{"1," * 9999}1]"\n' + "[1]\n" * 10**6, "line 2: .*too short"),
    "long line.xyz": (sw.read_points, "1 2 3\n" * 1000 + "1 " * 2**20, "line 1001: .*1 MiB"),
    "binary.ply": (sw.read_points, PLY.format("binary_big_endian", "", 10**17), "promises 10000"),
    "ascii.ply": (sw.read_points, PLY.format("ascii", f"element a {'9' * 18}\n" * 10, 1), "promised"),
    "more.ply": (sw.read_points, PLY.format("binary_big_endian", "", 1) + "\0" * 24, "there are 2"),
    "short row.ply": (sw.read_points, PLY.format("ascii", "", "1\nproperty int a") + "1 2 3\n", "3 fields"),
    "huge.npy": (sw.read_points, HUGE_NPY, "not a whole .npy"),
    "overflow.npy": (sw.read_vectors, npy_header(np.dtype("f4"), (2**62, 2**62)), "not a whole .npy"),
    "huge.fvecs": (sw.read_vectors, b"\xff" * 64, "no whole number of rows"),
    "huge.fbin": (sw.read_vectors, b"\xff" * 64, "claims 4294967295 x 4294967295"),
    "entries.mtx": (graph, f"{BANNER} general\n2 2 {10**17}\n1 2\n", "promises 10000"),
    "digits.mtx": (graph, f"{BANNER} general\n2 2 1\n1 {'9' * 5000}\n", "line 3: index 999"),
    "oblong.mtx": (graph, f"{BANNER} symmetric\n3 2 1\n3 1\n", "line 2: .*square"),
    "huge.npz": (indices, zipped("indices", HUGE_NPY), "claims 12000000000000 bytes"),
    "list.npz": (describe_result, result_with(b"[1]"), "no JSON object"),
    "nested.npz": (describe_result, result_with(b'{"a": {"b": "c"}}'), "no plain value"),
    "recall.npz": (describe_result, result_with(b'{"recall": "high"}'), "no number"),
    "key.asc": (raster_grid, ASC.format(2, "0\na\x1cb 1", 4), r"the key 'a\\x1cb'"),
    "deep.npz": (describe_result, result_with(b"[" * 10**5), "not a whole result"),
    "rows.asc": (raster_grid, ASC.format(999_999, 0, 4), "promises 1999998 values"),
    "corner.asc": (raster_grid, ASC.format(2, "west", 4), "line 3: 'west' is not a number"),
    "grouped.asc": (raster_grid, ASC.format(2, 0, "4_000"), "line 7: '4_000' is not a number"),
    "deep.toml": (case, "until = " + "[" * 5000, "nested too deeply"),
    "digits.toml": (case, "until = " + "9" * 5000, "digits"),
    "nul.toml": (case, '[terrain]\nfile = "a\\u0000"', "must name a file"),
}


@pytest.mark.parametrize("name", CASES)
def test_refused_in_little_memory(tmp_path, name):
    read, content, cause = CASES[name]
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    tracemalloc.start()
    try:
        with pytest.raises(sw.InputError, match=f"{name}: .*{cause}"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("claim", ["variable-length records", "chunks", "points in one chunk"])
def test_counts_that_the_laz_libraries_would_believe(tmp_path, claim):
    laspy = pytest.importorskip("laspy")
    scan = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    scan.add_extra_dims([laspy.ExtraBytesParams(f"wide{number}", "3f8") for number in range(100)])
    scan.x = scan.y = scan.z = np.arange(10.0)
    scan.write(tmp_path / "scan.laz")
    stored = bytearray((tmp_path / "scan.laz").read_bytes())
    (table_at,) = struct.unpack_from("<q", stored, *struct.unpack_from("<I", stored, 96))
    places = {"chunks": table_at + 4, "points in one chunk": stored.index(b"laszip encoded") + 52 + 12}
    struct.pack_into("<I", stored, places.get(claim, 100), 2**32 - 2)
    (tmp_path / "scan.laz").write_bytes(stored)
    with pytest.raises(sw.InputError, match=rf"scan\.laz: .*claims 4294967294 {claim}"):
        sw.read_points(tmp_path / "scan.laz")


def test_sparse_files_that_no_memory_holds(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("train", (10**12, 128), "f4", chunks=(1, 128))
    with pytest.raises(sw.InputError, match=r"a\.h5: it claims 1000000000000 x 128 values"):
        sw.read_vectors(tmp_path / "a.h5")
    side, tiles = 2**21, {"tiled": True, "blockxsize": 2**14, "blockysize": 2**14, "sparse_ok": True}
    transform = rasterio.Affine(5, 0, 0, 0, -5, 0)
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", side, side, 1, None, transform, "uint8", **tiles).close()
    with pytest.raises(sw.InputError, match=r"a\.tif: it claims 2097152 x 2097152 cells"):
        read_raster(tmp_path / "a.tif", slice(0, side), slice(0, side))


@pytest.mark.parametrize("shards", [1, 2])
def test_a_grid_has_the_bounds_of_its_voxels_whatever_its_root_says(tmp_path, shards):
    path = tmp_path / "grid.nvdb"
    sw.voxelize(np.int32([[1, -2, 30], [9, 5, 3], [10, 4, 4]]), device="cpu").save(path)
    whole, root = bytearray(path.read_bytes()), 192 + len("index\0") + 736
    assert struct.unpack_from("<6i", whole, root) == (1, -2, 3, 10, 5, 30)
    struct.pack_into("<6i", whole, root, 5, 5, 5, 2**31 - 1, 0, 0)
    path.write_bytes(whole)
    assert sw.load_grid(path, device="cpu", shards=shards).bounds == ((1, -2, 3), (10, 5, 30))


def with_right_hash(checkpoint):
    (size,), word = struct.unpack_from("<Q", checkpoint, 16), 0
    for byte in checkpoint[32 : 32 + size]:
        word += byte + 1
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            word %= 2**64
            word = (word ^ word >> shift) * factor
    return checkpoint[:24] + struct.pack("<Q", word) + checkpoint[32:]


@pytest.mark.parametrize(
    ("layout", "stored", "forged", "cause"),
    [
        ("<4sqd", (b"time", 8, 0.125), (b"time", 8, np.nan), "time nan"),
        ("<4sqd", (b"time", 8, 0.125), (b"time", 8, -1), "time -1"),
        ("<4sqq", (b"step", 8, 1), (b"step", 8, -(2**63)), "step -9"),
        ("<4sqd", (b"left", 8, 0), (b"left", 8, np.inf), "not finite"),
        ("<8sqi", (b"exponent", 4, 0), (b"exponent", 4, 16), "units are out of range"),
        ("<5s", (b"theta",), (b"sn\new",), "uses 'sn.ew', which this release does not know"),
        ("<q2s", (2, b"hv"), (2, b"hw"), "fields are not those of its equation"),
        ("<q4s", (10, b"kp07"), (10, b"kp\n7"), "its scheme has no name"),
        ("<q4s", (10, b"kp07"), (2**60, b"kp07"), "cut short"),
        ("<qq", (5, 3), (2**30, 2**30), "cut short"),
    ],
)
def test_forged_checkpoints(tmp_path, layout, stored, forged, cause):
    path = tmp_path / "run.checkpoint"
    simulation = sw.Simulation("shallow-water", cells=(5, 3), cell_size=99, initial={"h": 1}, device="cpu")
    simulation.advance(0.125)
    simulation.save(path)
    whole = path.read_bytes()
    assert with_right_hash(whole) == whole
    before, _, after = whole.rpartition(struct.pack(layout, *stored))
    path.write_bytes(with_right_hash(before + struct.pack(layout, *forged) + after))
    with pytest.raises(sw.InputError, match=rf"run\.checkpoint: cannot resume: .*{cause}"):
        sw.Simulation.resume(path, device="cpu")


def test_frames_whose_header_lies_are_left_as_they_are(tmp_path):
    path, simulation = tmp_path / "out.nc", sw.Simulation("dam-break", cells=(2, 2), device="cpu")
    FrameFile(path, simulation, None).create({"title": "dam", "run": "a"}, "")
    whole, most = path.read_bytes(), b"\x7f\xff\xff\xff"
    first_frame_at = len(whole) - 8 - 3 * 4 * 4
    for forged, cause in [
        (whole[:4] + most + whole[8:], "header is damaged"),
        (whole[:12] + most + whole[16:], "header is damaged"),
        (whole.replace(b"\0\0\0\3dam", most + b"dam"), "header is damaged"),
        (whole[:7] + b"\xff" + whole[8:], "cut short"),
        (whole.replace(b"settings", b"sittings"), "not found|settings"),
        (
            whole.replace(struct.pack(">d", first_frame_at), struct.pack(">d", 64)),
            "not where its header says",
        ),
    ]:
        path.write_bytes(forged)
        with pytest.raises(sw.InputError, match=rf"out\.nc: .*({cause})"):
            describe_frames(path)
            FrameFile(path, simulation, None).carry_on("a")
        assert path.read_bytes() == forged
