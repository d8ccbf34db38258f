"""One point for each voxel: its centroid, its count, and one value of each attribute."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ._core import InputError, Ranks, Reduction
from ._ranks import gather
from ._spool import MOST_HELD_BYTES
from .formats.point_file import AXES, Column
from .formats.points import PointCloud
from .voxels import VoxelGrid

_NORMALS = [[f"{stem}{axis}" for axis in AXES] for stem in ("n", "normal_", "normal")]
# LAS's codes and flags, and the usual names of labels. CloudCompare puts scalar_ before them.
_CATEGORY = re.compile(
    r"(scalar_)?(.*[_ ])?(classification|class|label|category|instance|segment|ring|id|index|flags?|channel)"
    r"|(scalar_)?(user_?data|return_?number|number_?of_?returns|point_?source_?id|edge_?of_?flight_?line"
    r"|synthetic|key_?point|withheld|overlap|rgba?)"
)


def split_rule(attribute: str) -> tuple[str, Reduction | None]:
    """From "species:mode", or from a bare name."""
    name, _, rule = attribute.lower().rpartition(":")
    if name and rule in ("mean", "mode", "min", "max", "sum"):
        return name.strip(), Reduction[rule]
    return attribute.lower(), None


def choose_rules(
    attributes: Mapping[str, Column], asked: Mapping[str, Reduction | None]
) -> dict[str, Reduction]:
    """By default a category's commonest value, the direction of normals, and else the mean."""
    rules = {
        name: Reduction.mode if values.dtype == bool or _CATEGORY.fullmatch(name) else Reduction.mean
        for name, values in attributes.items()
    }
    for normal in _NORMALS:
        if all(name in rules and asked.get(name) is None for name in normal):
            rules |= dict.fromkeys(normal, Reduction.direction)
    return rules | {name: rule for name, rule in asked.items() if rule is not None}


def _groups(rules: Mapping[str, Reduction], is_long: bool) -> list[Sequence[str]]:
    """The attributes that are reduced in one call. That copies them, so a long cloud's go one by one."""
    alike = [
        [name for name in rules if rules[name] == rule] for rule in Reduction if rule != Reduction.direction
    ]
    if is_long:
        alike = [[name] for names in alike for name in names]
    normals = [normal for normal in _NORMALS if rules.get(normal[0]) == Reduction.direction]
    return [names for names in alike + normals if names]


def downsample(
    grid: VoxelGrid, cloud: PointCloud, rules: Mapping[str, Reduction], ranks: Ranks | None = None
) -> dict[str, Column]:
    """Collective. Columns of float64."""
    centroids = grid.centroids(cloud)
    if cloud.chunks[0].array.dtype.kind == "i":
        centroids = centroids * grid.voxel_size + grid.origin
    columns = dict(zip(AXES, centroids.T, strict=True))
    columns["count"] = grid.counts(cloud).astype(np.float64)
    reduced: dict[str, Column] = {}
    is_long = any(gather(ranks, sum(each.nbytes for each in cloud.attributes.values()) > MOST_HELD_BYTES))
    for names in _groups(rules, is_long):
        given = [cloud.attributes[name] for name in names]
        values = np.column_stack(given) if len(given) > 1 else given[0][:, None]
        reduced.update(zip(names, grid.reduce(cloud, values, rules[names[0]].name).T, strict=True))
    for name, rule in rules.items():
        title = f"{rule.name}_{name}" if name in (*AXES, "count") else name
        if title in columns:
            raise InputError(f"two columns would be named {title}: leave one out of --attributes")
        columns[title] = reduced[name]
    return columns
