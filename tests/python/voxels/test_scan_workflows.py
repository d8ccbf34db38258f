"""Normals and outliers against SciPy's tree and NumPy's eigenvectors."""

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from support import uniform
from voxel_oracle import terrain


def fitted_normals(points, k):
    around = points[cKDTree(points).query(points, k)[1]]
    around -= around.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    return normals * np.sign(normals[:, 2:])


@pytest.mark.parametrize("split", [{}, {"shards": 3}, {"memory": "2MiB"}])
def test_normals_match_numpy_on_any_split(device, split):
    points = terrain(5000)
    normals = sw.estimate_normals(points, 12, device=device, **split)
    assert_allclose(normals, fitted_normals(points, 12), atol=1e-7)
    assert_array_equal(normals, sw.estimate_normals(points, 12, device="cpu"))


def test_normals_follow_a_turn_and_ignore_units_and_offsets(device):
    points, turn = terrain(2000), np.linalg.qr(uniform((3, 3)))[0]
    eye = np.array([0, 0, 1e4])
    normals = sw.estimate_normals(points, viewpoint=eye, device=device)
    assert ((normals * (eye - points)).sum(axis=1) > 0).all()
    moved, moved_eye = (each @ turn * 0.3048 + (6e5, 4e6, 100) for each in (points, eye))
    assert_allclose(sw.estimate_normals(moved, viewpoint=moved_eye, device=device), normals @ turn, atol=1e-6)


def test_a_line_or_one_place_has_no_normal(device):
    points = np.vstack([np.outer(np.arange(20), [1.0, 2, 3]), np.full((20, 3), 900.0)])
    assert_array_equal(sw.estimate_normals(points, 5, device=device), 0)


def outliers_of(points, k, deviations):
    spacings = cKDTree(points).query(points, k + 1)[0][:, 1:].mean(axis=1)
    return spacings > spacings.mean() + deviations * spacings.std(ddof=1)


@pytest.mark.parametrize("shards", [1, 3])
def test_outliers_match_scipy(device, shards):
    points = terrain(4000)[1:]
    marks = sw.find_outliers(points, 8, 1.5, device=device, shards=shards)
    assert marks.dtype == bool
    assert_array_equal(marks, outliers_of(points, 8, 1.5))
    assert_array_equal(marks, sw.find_outliers(points[::-1] * 1024 + 5e6, 8, 1.5, device=device)[::-1])


def test_a_real_scan(device, data):
    cloud = sw.read_points(data / "points" / "autzen_trim.laz")
    assert_array_equal(sw.find_outliers(cloud, device=device), outliers_of(cloud.points, 16, 2))
    agreement = np.abs(
        (sw.estimate_normals(cloud, device=device) * fitted_normals(cloud.points, 16)).sum(axis=1)
    )
    assert (agreement > 1 - 1e-9).mean() > 0.999  # the others have neighbours that tie


def test_wrong_arguments_are_named():
    points = terrain(50)
    for call, cause in [
        (lambda: sw.estimate_normals(points, 2), "at least 3"),
        (lambda: sw.estimate_normals(points[:, :2]), "shape"),
        (lambda: sw.estimate_normals(points, viewpoint=(0, np.nan, 0)), "must be finite"),
        (lambda: sw.find_outliers(points, 4, -1), "not negative"),
        (lambda: sw.find_outliers(points, 50), "50"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            call()
