"""Which columns of a plain table are read, in which units, and which values are missing."""

import h5py
import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import summary

JOBS = {"voxels": ["--voxel-size", "1,1,1"], "graph": [], "knn": ["-k", 1]}
NUMBERED = "17,5000.25,8000.5,100.5\n3,5003.25,7998.5,100.75\n"


def table(folder, text, name="a.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("job", "text", "columns", "units"),
    [
        ("voxels", "P1,1.5,2,3\n", "column 2, column 3, column 4", "not stated"),
        ("voxels", "Northing (ft),Easting (Feet),Elev [m]\n1,2,3\n", "easting, northing, elev", "ft, ft, m"),
        ("voxels", "X [mm] Y [mm] Z [mm]\n1 2 3\n", "x, y, z", "mm"),
        ("voxels", "x,y,z\nm,m,cm\n1,2,3\n", "x, y, z", "m, m, cm"),
        ("voxels", "x_km,y_km,depth\n1,2,3\n", "x_km, y_km, depth", "km, km, not stated"),
        ("voxels", "lon,lat,height\n1,2,3\n", "lon, lat, height", "degree, degree, not stated"),
        ("graph", "1 2\n", "column 1, column 2", "not stated"),
        ("graph", "to,lanes,from,Length (miles)\n1,2,3,4\n", "from, to, Length (miles)", "miles"),
        ("graph", "Time (s),a,b\n100,7,8\n", "a, b", "not stated"),
        ("graph", "time,a,b,note\n100,7,8,\n", "a, b", "not stated"),
        ("graph", "lanes,Node_2,Node_1,note\n2,7,8,x\n", "Node_1, Node_2", "not stated"),
        ("graph", "PAR1\tF2R\nF2R\tPAR1\n", "column 1, column 2", "not stated"),
        ("graph", "day,a,b,trips\n100,7,8,2\n", "a, b, trips", "not stated"),
        ("knn", "id,mass (kg),size_cm\n1,2,3\n2,4,5\n", "mass (kg), size_cm", "kg, cm"),
        ("knn", "a,b,c,d,e,f,g\n" + "1,2,3,4,5,6,7\n" * 2, "a, b, c, ..., g (7 in all)", "not stated"),
    ],
)
def test_the_summary_says_what_was_read(tmp_path, job, text, columns, units):
    figures = summary(job, table(tmp_path, text), *JOBS[job])
    assert (figures["format"], figures["columns_read"], figures["units"]) == ("text", columns, units)


def test_the_summary_of_other_graphs(tmp_path):
    ranked = summary("graph", table(tmp_path, "1,2,9\n"), "--pagerank", "-o", tmp_path / "a.npz")
    assert (ranked["weighted"], ranked["pagerank"]) == (True, "unweighted")
    assert summary("graph", tmp_path / "a.npz")["format"] == "npz"
    assert summary("graph", "--rmat", 3)["format"] == "generated"


@pytest.mark.parametrize(
    ("read", "header"),
    [(sw.read_points, "x,y,z ({})"), (sw.read_edges, "from,to,length ({})"), (sw.read_vectors, "a,b,c ({})")],
)
def test_files_in_different_units_are_refused(tmp_path, read, header):
    metres, meters, feet = (
        table(tmp_path, header.format(unit) + "\n1,2,3\n", f"{unit}.csv") for unit in ("m", "meters", "ft")
    )
    assert read([metres, meters]).provenance["units"].endswith("m")
    with pytest.raises(sw.InputError, match=r"m\.csv has m where .*ft\.csv has ft"):
        read([metres, meters, feet])


def test_a_first_column_that_may_be_ids_must_be_settled(tmp_path):
    path = table(tmp_path, NUMBERED)
    for read in sw.read_points, sw.read_vectors:
        with pytest.raises(sw.InputError, match=r"a\.csv: is column 1 .*--columns"):
            read(path)
    assert sw.read_points(path, columns=[3, 2, 4]).points[0].tolist() == [8000.5, 5000.25, 100.5]
    assert sw.read_vectors(path, columns=["1-4"]).vectors[:, 0].tolist() == [17, 3]
    assert sw.read_points(table(tmp_path, "1,2,0.5,9\n2,2,0.25,9\n")).points[:, 0].tolist() == [1, 2]


def test_an_adjacency_matrix_is_no_edge_list(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.ones((9, 9)) - np.eye(9), "%d", ",")
    with pytest.raises(sw.InputError, match=r"9 columns .*--columns"):
        sw.read_edges(tmp_path / "a.csv")


@pytest.mark.parametrize("mark", ["-9999", "-32768", "-3.4028234663852886e+38"])
def test_a_height_that_looks_like_a_missing_mark_must_be_settled(tmp_path, mark):
    path = table(tmp_path, f"x,y,z,range\n0,0,{mark},1\n1,0,20.5,{mark}\n2,0,-3,7\n")
    with pytest.raises(sw.InputError, match=f"say --nodata {mark.replace('+', '.')},"):
        sw.read_points(path)
    cloud = sw.read_points(path, nodata=float(mark), attributes=["range"])
    assert_array_equal([cloud.points[:, 2], cloud.attributes["range"]], [[20.5, -3], [np.nan, 7]])
    assert summary("voxels", path, "--voxel-size", 1, "--nodata", mark)["missing_left_out"] == 1
    assert len(sw.read_points(path, nodata=np.nan)) == 3


def test_a_deep_trench_is_no_missing_mark(tmp_path):
    assert len(sw.read_points(table(tmp_path, "0,0,-9999\n1,0,-9950\n"))) == 2


def test_hdf5_declares_its_missing_mark_and_its_scale(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["t"] = np.int16([[2, -1], [4, 6]])
        file["t"].attrs.update({"_FillValue": -1, "scale_factor": 0.5, "units": "K"})
    vectors = sw.read_vectors(tmp_path / "a.h5")
    assert_array_equal(vectors.vectors, [[1, np.nan], [2, 3]])
    assert vectors.provenance["units"] == "K"
