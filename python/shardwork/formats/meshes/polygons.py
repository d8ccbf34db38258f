"""Polygons as triangles."""

import numpy as np

from ..point_file import Column


def fans_of(corners: Column, starts: Column, lengths: Column) -> Column:
    """Each polygon has so many `corners` from its start. One or two make a triangle with no area."""
    counts = np.where(lengths > 0, np.maximum(lengths - 2, 1), 0)
    first, last = np.repeat(starts, counts), np.repeat(starts + lengths - 1, counts)
    second = first + 1 + np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    places = np.column_stack([first, np.minimum(second, last), np.minimum(second + 1, last)])
    return np.asarray(corners[places], np.int64)


def fans_of_packed(corners: list[int], lengths: list[int]) -> Column:
    """For polygons that follow one another."""
    counts = np.array(lengths, np.int64)
    return fans_of(np.array(corners, np.int64), np.cumsum(counts) - counts, counts)
