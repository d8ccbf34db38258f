"""Seeded damage to a small file of each format: a reader gives a result, or an error of one line.

SHARDWORK_MUTATIONS sets how many of each are tried.
"""

import gzip
import io
import os
import random
import re
import zipfile
from functools import partial

import numpy as np
import pytest
import shardwork as sw
from known_formats import EDGE_FILES, POINT_FILES, VECTOR_FILES
from shardwork.cli.common import print_figures
from shardwork.flow.case_file import load_case
from shardwork.flow.frames import FrameFile, describe_frames
from shardwork.formats.edges.text import read_text_vertices
from shardwork.formats.npz import describe_result, read_member
from shardwork.formats.rasters import RasterGrid, raster_grid, read_raster, write_geotiff
from shardwork.formats.series import read_series
from shardwork.formats.shares import Share
from support import ROOT

MUTATIONS = int(os.environ.get("SHARDWORK_MUTATIONS", "100"))
WORDS = [
    b"",
    b"0",
    b"-1",
    b"1.5",
    b"1e999",
    b"nan",
    b"4294967296",
    b"9" * 18,
    b"9" * 5000,
    b"x",
    b"true",
    b"[]",
]
WORDS += [b"{}", b'"a"', b'"\\u0000"', b"[[1]]", b"[" * 2000, b"1979-05-27", "²".encode(), b"list", b"1,5"]
MARKS = [
    b"\0",
    b"\n",
    b"\r",
    b" ",
    b",",
    b";",
    b'"',
    b"#",
    b"\xff",
    b"\xff\xff\xff\x7f",
    b"\xff" * 8,
    b"\0" * 4,
]
TABLE = np.arange(12, dtype="<f4").reshape(4, 3)


def mutated(original, seed):
    chance, data = random.Random(seed), bytearray(original)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, words = chance.randrange(len(data) + 1), list(re.finditer(rb'"[^"\n]*"|[-\w.]+', bytes(data)))
        match chance.randrange(8):
            case 0:
                del data[at : at + chance.choice([1, 8, len(data)])]
            case 1:
                data[at:at] = chance.choice([*MARKS, data[chance.randrange(at + 1) : at]])
            case 2 | 3 | 4 if words:
                data[slice(*chance.choice(words).span())] = chance.choice([*WORDS, chance.choice(words)[0]])
            case _:
                mark = chance.choice([*MARKS, chance.randbytes(1), chance.randbytes(1)])
                data[at : at + len(mark)] = mark
    return bytes(data)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def ply(encoding, body):
    return (
        f"ply\nformat {encoding} 1.0\nelement face 1\nproperty list uchar int index\nelement vertex 4\n"
        "property float x\nproperty float y\nproperty float z\nend_header\n"
    ).encode() + body


def read_terrain(path):
    nx, ny = raster_grid(path).cells
    read_raster(path, slice(0, min(ny, 99)), slice(0, min(nx, 99)))


def start_case(path):
    (path.parent / "rain.csv").write_text("0,1\n")
    case = load_case(str(path), None, None)
    sw.Simulation(case.equation, **case.arguments, device="cpu", memory="1MiB")
    case.schedule.complete(0, True)


def read_result(path):
    print_figures(describe_result(path), False, None)
    read_member(path, "indices")


def read_as_member(path):
    """With a right checksum, as a forger would leave it."""
    with zipfile.ZipFile(path.with_suffix(".npz"), "w") as archive:
        archive.writestr("shardwork.npy", path.read_bytes())
    print_figures(describe_result(path.with_suffix(".npz")), False, None)


def read_colours(path):
    sw.read_points(path, optional_attributes=["red"])


def write_laz(point_format, path):
    laspy = pytest.importorskip("laspy")
    pytest.importorskip("rasterio")
    scan = laspy.create(point_format=point_format)
    scan.x, scan.y, scan.z = TABLE.T
    keys = np.uint16([1, 1, 0, 2, 3072, 0, 1, 26910, 4096, 0, 1, 5703])
    scan.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=keys.tobytes()))
    scan.write(path)


def write_h5ad(path):
    with pytest.importorskip("h5py").File(path, "w", libver="latest") as file:
        file["obs/_index"], file["obsm/X_pca"] = range(4), TABLE


def write_parquet(path):
    pytest.importorskip("pandas").DataFrame(np.int64(TABLE), columns=["src", "dst", "cost"]).to_parquet(path)


def load_with_member(path):
    """A saved graph in which this file replaces a member, with a right checksum."""
    if not path.with_name("whole.npz").exists():
        sw.build_graph(["a\0", "b"], ["b", "c"], positions=True, device="cpu").save(
            path.with_name("whole.npz")
        )
    with (
        zipfile.ZipFile(path.with_name("whole.npz")) as whole,
        zipfile.ZipFile(path.with_name("a.npz"), "w") as forged,
    ):
        for name in whole.namelist():
            forged.writestr(name, path.read_bytes() if name == path.name else whole.read(name))
    sw.load_graph(path.with_name("a.npz"), device="cpu")


def frame_file(path):
    return FrameFile(path, sw.Simulation("dam-break", cells=(2, 2), device="cpu"), None)


def carry_on(path):
    print_figures(describe_frames(path), False, None)
    frames = frame_file(path)
    frames.carry_on("run")
    frames.append()


FLOOD = b"""equation = "shallow-water"\nuntil = 1\nseed = 1
[grid]\ncells = [4, 3]\ncell_size = 1\norigin = [0, 0]
[terrain]\nmanning = 0.1\n[initial]\nlevel = 1\n[sides]\nwest = { level = "rain.csv" }
[rain]\nrate = { file = "rain.csv", column = 2 }\n[[inflow]]\nx = 1\ny = [0, 2]\ndischarge = 1
[[gauge]]\nname = "a"\nx = 1\ny = 1\n[output]\ntimes = [0.5]\n"""
# The reader, and the file's bytes or what writes them.
FORMATS = {
    "points.csv": (sw.read_points, b'Scan\nid,x (m),y,z\n"a",1.5,2,3\nb,4,5,6\n# end\n'),
    "counted.csv": (sw.read_points, b",0,1,2\n0,1.5,2.0,3.0\n1,4.0,5.0,6.0\n"),
    "ascii.ply": (sw.read_points, ply("ascii", b"2 0 1\n" + b"1 2 3\n" * 4)),
    "binary.ply": (sw.read_points, ply("binary_little_endian", b"\1\0\0\0\0" + TABLE.tobytes())),
    "points.npy": (sw.read_points, npy(np.zeros(2, [(axis, "f4") for axis in "xyz"]))),
    "edges.csv": (sw.read_edges, b"Roads\nsource,target,weight\n1,2,0.5\n2,3,1\n3,1,2\n"),
    "edges.txt": (sw.read_edges, b'# from to\nann bob\n"bob" cy\ncy ann\n'),
    "edges.txt.gz": (sw.read_edges, gzip.compress(b"1 2\n2 3\n", mtime=0)),
    "edges.npy": (sw.read_edges, npy(TABLE)),
    "edges.mtx": (sw.read_edges, b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 3 1\n"),
    "vertices.csv": (lambda path: read_text_vertices(path, Share()), b"label,id\nAnn,1\nBob,2\n"),
    "vectors.csv": (sw.read_vectors, b"id;a;b;label\n1;0,5;2;cat\n2;3;4;dog\n"),
    "lists.csv": (sw.read_vectors, b',text,embedding\n0,a,"[0.5, 1]"\n1,b,[2 3]\n'),
    "vectors.npy": (sw.read_vectors, npy(TABLE)),
    "vectors.fvecs": (sw.read_vectors, (b"\3\0\0\0" + TABLE[0].tobytes()) * 2),
    "vectors.bvecs": (sw.read_vectors, b"\4\0\0\0abcd" * 2),
    "vectors.fbin": (sw.read_vectors, b"\4\0\0\0\3\0\0\0" + TABLE.tobytes()),
    "vectors.u8bin": (sw.read_vectors, b"\2\0\0\0\2\0\0\0abcd"),
    **{name: (read_colours, content) for name, (_, content, _) in POINT_FILES.items()},
    **{name: (sw.read_edges, content) for name, (_, content, _) in EDGE_FILES.items()},
    **{name: (sw.read_vectors, content) for name, (_, content, _) in VECTOR_FILES.items()},
    "plain.las": (read_colours, partial(write_laz, 3)),
    "chunks.laz": (read_colours, partial(write_laz, 3)),
    "layers.laz": (read_colours, partial(write_laz, 7)),
    "cells.h5ad": (sw.read_vectors, write_h5ad),
    "edges.parquet": (sw.read_edges, write_parquet),
    "vectors.parquet": (sw.read_vectors, write_parquet),
    "labels.offsets.npy": (load_with_member, npy(np.int64([0, 2, 3, 4]))),
    "neighbors.npy": (load_with_member, npy(np.int32([1, 2]))),
    "series.csv": (read_series, b"time,rain\nmin,mm/h\n0,1.5\n30,4\n"),
    "series.txt": (read_series, b"elapsed time (h) rain [mm/h]\n0 1.5\n30 4\n"),
    "site.asc": (
        read_terrain,
        b"ncols 2\nnrows 2\nxllcorner 5\nyllcorner 7\ncellsize 3\n1 2\n3 -9\n",
    ),
    "site.tif": (
        read_terrain,
        lambda path: write_geotiff(
            path, [TABLE], TABLE.dtype, RasterGrid((3, 4), (5, 5), (9, 9), "EPSG:32633"), "m"
        ),
    ),
    "gas.toml": (start_case, (ROOT / "examples/jet.toml").read_bytes().replace(b"400, 200", b"8, 4")),
    "flood.toml": (start_case, FLOOD),
    "knn.npz": (read_result, lambda path: sw.knn_graph(TABLE, 1, device="cpu").save(path)),
    "figures.npy": (
        read_as_member,
        npy(np.array(b'{"job": "knn", "rows": 4, "seconds": 0.5, "ids": [1, "a"]}')),
    ),
    "frames.nc": (carry_on, lambda path: frame_file(path).create({"title": "dam", "run": "run"}, "")),
}


@pytest.mark.parametrize("name", FORMATS)
def test_damage_gives_a_result_or_one_line(tmp_path, capfd, name):
    (read, original), path = FORMATS[name], tmp_path / name
    if callable(original):
        original(path)
        original = path.read_bytes()
    path.write_bytes(original)
    read(path)
    faults, refusals = {}, 0
    for seed in range(MUTATIONS):
        path.unlink()  # an earlier result may still map the file
        path.write_bytes(mutated(original, seed))
        try:
            read(path)
        except (sw.InputError, sw.FileError, sw.BudgetError) as error:
            refusals += 1
            if len(str(error).splitlines()) > 1:
                faults[seed] = error
        except Exception as error:
            faults[seed] = error
    assert not faults
    assert capfd.readouterr().err == ""
    assert refusals > MUTATIONS // 10
