"""Distances and recall in float64, and seeded vectors."""

import numpy as np
from scipy.spatial.distance import cdist
from support import uniform


def true_distances(rows, vectors, metric="euclidean"):
    rows, vectors = np.asarray(rows, np.float64), np.asarray(vectors, np.float64)
    if metric == "inner_product":
        return -rows @ vectors.T
    if metric == "correlation":
        rows, vectors = (each - each[:, :1] for each in (rows, vectors))
        rows, vectors = (each - each.mean(axis=1, keepdims=True) for each in (rows, vectors))
    elif metric != "cosine":
        return cdist(rows, vectors, metric.replace("manhattan", "cityblock"))
    is_zero = ~rows.any(axis=1)[:, None], ~vectors.any(axis=1)
    return np.where(is_zero[0] | is_zero[1], 1.0 * (is_zero[0] != is_zero[1]), cdist(rows, vectors, "cosine"))


def checked_recall(graph, vectors, queries=None, sample=400):
    """Checks the canonical form of all rows, and the distances of a sample, whose recall it returns."""
    indices, distances = graph.indices, graph.distances
    assert (indices.dtype, distances.dtype) == (np.int32, np.float32)
    assert indices.shape == distances.shape == (len(vectors if queries is None else queries), graph.k)
    assert np.isfinite(distances).all()
    if graph.include_self:
        assert (indices[:, 0] == np.arange(len(indices))).all()
        indices, distances = indices[:, 1:], distances[:, 1:]
    assert indices.min() >= 0
    assert (np.diff(np.sort(indices)) > 0).all()
    steps = np.diff(distances)
    assert ((steps > 0) | ((steps == 0) & (np.diff(indices) > 0))).all()

    rows = np.unique(np.linspace(0, len(indices) - 1, sample).astype(int))
    truth = true_distances((vectors if queries is None else queries)[rows], vectors, graph.metric)
    noise = {"cosine": 1e-7, "correlation": 1e-7, "inner_product": 1e-6 * np.abs(truth).max()}.get(
        graph.metric, 0
    )
    if queries is None:
        assert (indices != np.arange(len(indices))[:, None]).all()
        truth[np.arange(len(rows)), rows] = np.inf
    listed = np.take_along_axis(truth, indices[rows], axis=1)
    np.testing.assert_allclose(distances[rows], listed, rtol=1e-5, atol=noise)
    limits = np.partition(truth, indices.shape[1] - 1)[:, indices.shape[1] - 1, None]
    return np.mean(listed <= limits + 1e-5 * np.abs(limits) + noise)


def bell(shape, seed=0):
    """Nearly normal, from arithmetic that is the same on every machine."""
    return (sum(uniform(shape, 4 * seed + part) for part in range(4)) - 2) * 3**0.5


def clustered(rows, length, latent=6, clusters=40, seed=0):
    centres = bell((clusters, latent), seed + 1)[(uniform(rows, seed) * clusters).astype(int)]
    places, axes = centres + 0.6 * bell((rows, latent), seed + 2), bell((latent, length), seed + 3)
    mixed = sum(places[:, axis, None] * axes[axis] for axis in range(latent))
    return (mixed + 0.1 * (uniform((rows, length), seed + 40) - 0.5)).astype(np.float32)
