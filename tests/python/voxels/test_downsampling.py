"""One point for each voxel: classes, normals and colours."""

import numpy as np
import pytest
import scipy.stats
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from support import hashed, summary, uniform
from voxel_oracle import Voxels, indices

POINTS = uniform((6000, 3)) * (20, 9, 2) - 4
SPLITS = [{}, {"shards": 3}, {"shards": 2, "memory": "1MiB"}]


def thinned(folder, text, *options):
    plyfile = pytest.importorskip("plyfile")
    (folder / "a.csv").write_text(text)
    figures = summary("voxels", folder / "a.csv", "--voxel-size", 1, "-o", folder / "few.ply", *options)
    return plyfile.PlyData.read(folder / "few.ply")["vertex"].data, figures


def test_the_mode_is_scipys_on_any_split(device):
    choices = np.array([-np.inf, -2.5, -0.0, 0.0, 1e-320, 7, 2**53, np.nan])
    values = choices[hashed(2 * len(POINTS), 1) % np.uint64(8)].reshape(-1, 2)
    rows = Voxels(indices(POINTS)).rows
    values[rows == 5, 0] = np.nan
    by_voxel = [values[rows == voxel].T for voxel in range(rows.max() + 1)]
    expected = [
        [
            scipy.stats.mode(each[~np.isnan(each)]).mode + 0.0 if not np.isnan(each).all() else np.nan
            for each in columns
        ]
        for columns in by_voxel
    ]
    outside = np.vstack([POINTS, [[900, 0, 0]]]), np.vstack([values, [[1, 1]]])
    for split in SPLITS:
        modes = sw.voxelize(POINTS, device=device, **split).reduce(*outside, "mode")
        assert modes.tobytes() == np.array(expected).tobytes()


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_directions_have_length_one_on_any_split(device, scale):
    normals = uniform(POINTS.shape, 2) - 0.5
    means = Voxels(indices(POINTS)).means(normals)
    reference = sw.voxelize(POINTS, device="cpu").reduce(POINTS, scale * normals, "direction")
    assert_allclose(reference, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-12)
    grid = sw.voxelize(POINTS, device=device, shards=3)
    assert grid.reduce(POINTS, scale * normals, "direction").tobytes() == reference.tobytes()


def test_categories_are_known_by_name_or_on_request(tmp_path):
    names = "classification", "tree_id", "scalar_UserData", "species", "label", "range"
    text = f"x,y,z,{','.join(names)}\n" + "".join(f"0,0,0{f',{value}' * 6}\n" for value in (6, 2, 6, 2, 9))
    asked = "classification,tree_id,scalar_UserData,Species:mode,label:mean,range"
    (row,), figures = thinned(tmp_path, text, "--attributes", asked)
    assert [row[name.lower()] for name in names] == [2, 2, 2, 2, 5, 5]
    assert figures["commonest_of"] == ["classification", "tree_id", "scalar_userdata", "species"]


def test_normals_that_meet_cancel_or_are_missing(tmp_path):
    rows = "0,0,0,0,3,0\n0,0,0,4,0,0\n1,0,0,0,0,1\n1,0,0,0,0,-1\n2,0,0,nan,0,1\n"
    vertices, _ = thinned(tmp_path, "x,y,z,nx,ny,nz\n" + rows)
    assert_allclose(vertices[["nx", "ny", "nz"]].tolist(), [[0.8, 0.6, 0], [0, 0, 0], [np.nan] * 3])


@pytest.mark.parametrize(
    ("reds", "expected"),
    [
        ([0.5, 1], np.float64([0.75])),
        ([0, 2], np.uint8([1])),
        ([0, 400], np.uint8([1])),
        ([257, 65535], np.uint8([128])),
    ],
)
def test_the_depth_of_colours_is_that_of_the_file_and_not_of_the_means(tmp_path, reds, expected):
    vertices, _ = thinned(tmp_path, "x,y,z,red\n" + "".join(f"0,0,0,{red}\n" for red in reds))
    assert_array_equal(vertices["red"], expected, strict=True)


def test_text_files_whose_colours_differ_in_depth_are_refused(tmp_path):
    for name, red in ("a", 0.5), ("b", 200):
        (tmp_path / f"{name}.csv").write_text(f"x,y,z,red\n1,2,3,{red}\n")
    with pytest.raises(sw.InputError, match=r"0 to 1 in .*a\.csv, 8 bits in .*b\.csv"):
        sw.read_points(sorted(tmp_path.iterdir()), attributes=["red"])


def test_any_heading_gives_a_file_that_loads(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,a b,a_b,höhe\x1b,count\n0,0,0,1,2,3,4\n")
    job = "voxels", tmp_path / "a.csv", "--voxel-size", 1, "-o", tmp_path / "few.ply", "--attributes"
    summary(*job, "a b,höhe\x1b,count")
    cloud = sw.read_points(tmp_path / "few.ply", attributes=["a_b", r"höhe\x1b", "mean_count", "count"])
    assert [values[0] for values in cloud.attributes.values()] == [1, 3, 4, 1]
    with pytest.raises(sw.InputError, match="one name"):
        summary(*job, "a b,a_b")
