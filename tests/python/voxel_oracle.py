"""Voxels by NumPy alone, and clouds to try."""

import numpy as np
from support import uniform


def indices(points, size=1.0, origin=(0, 0, 0)):
    scaled = (np.asarray(points, np.float64) - np.asarray(origin, np.float64)) * (
        1 / np.asarray(size, np.float64)
    )
    return np.floor(scaled + 0.5).astype(np.int64)


class Voxels:
    """The voxels of integer coordinates, in NanoVDB's order."""

    def __init__(self, coords):
        paths = np.hstack([np.asarray(coords, np.int64) >> shift for shift in (12, 7, 3, 0)])
        unique, self.rows, self.counts = np.unique(paths, axis=0, return_inverse=True, return_counts=True)
        self.coords = unique[:, 9:]
        self.nodes = [len(np.unique(self.coords >> shift, axis=0)) for shift in (3, 7, 12)]

    def means(self, values):
        sums = np.zeros((len(self.coords), values.shape[1]), np.longdouble)
        np.add.at(sums, self.rows, values.astype(np.longdouble))
        return (sums / self.counts[:, None]).astype(np.float64)


def terrain(count=60_000, dtype=np.float64):
    """A rough sheet across the origin, some points to a voxel at size 1, with a few strays."""
    points = (uniform((count, 3)) - 0.5) * (300, 140, 1)
    points[:, 2] += points[:, 0] * points[:, 1] / 500
    points[::5000] *= 60
    return points.astype(dtype)
