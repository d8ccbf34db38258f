"""Reads point files of any format, each rank its own part."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Chunk
from ..._core import InputError, Ranks
from ..._execution import number, whole_number
from ..._ranks import Comm, gather, ranks_of, together
from ..._spool import end_to_end
from ..las import LasFile
from ..las.systems import CoordinateSystem, common_system
from ..missing_marks import refuse_likely_marks
from ..npy import open_npy
from ..point_file import AXES, CLASS, Column, PointChoices, PointFile, PointPart
from ..provenance import Provenance, check_row_counts, merged_provenance
from ..recognition import TEXT, Format, FormatTable, InputFile
from ..shares import Paths, Share, first_rows, listed, shares_of
from .colmap import has_colmap_heading, open_colmap, opens_as_colmap
from .colours import DEPTH_TITLES, unify_colours
from .lidar_frames import open_kitti, open_nuscenes, opens_as_kitti
from .obj import ObjFile
from .pcd import PcdFile
from .ply import open_ply
from .pts import PtsFile, opens_as_pts
from .steps import ClassError, StepCollector, chosen_steps, refuse_absent_classes
from .text import open_text

OpenedFile: TypeAlias = PointFile | LasFile
_Opener: TypeAlias = Callable[[Path, PointChoices], OpenedFile]
POINT_FORMATS = FormatTable[_Opener](
    "points",
    [
        Format("las", "LAS", LasFile, ["*.las", "*.laz"]),
        Format("ply", "PLY", open_ply, ["*.ply"]),
        Format("pcd", "PCD", PcdFile, ["*.pcd"]),
        Format("obj", "OBJ", ObjFile, ["*.obj"]),
        Format("pts", "PTS", PtsFile, ["*.pts"], opens_as_pts, has_columns=True),
        Format("colmap", "COLMAP", open_colmap, ["points3d.txt"], opens_as_colmap, has_colmap_heading, True),
        Format("nuscenes", "nuScenes", open_nuscenes, ["*.pcd.bin"]),
        Format("kitti", "KITTI", open_kitti, ["*.bin"], opens_as_kitti),
        Format("npy", ".npy", open_npy, ["*.npy"]),
        Format(TEXT, "delimited text", open_text, has_columns=True),
    ],
    [".nvdb", ".vdb", ".npz", ".e57", ".stl", ".off", ".ptx", ".nvm", ".dxf", ".pdb", ".zip", ".xlsx"],
)


@dataclass(frozen=True)
class PointCloud:
    """This rank's points from some files. Pass it wherever points are taken: errors then name the file."""

    chunks: list[Chunk]
    attributes: dict[str, Column]
    provenance: dict[str, Any] = field(default_factory=dict)
    """The formats, columns and units that were read, and the points that were left out, as in the summary."""
    units: Sequence[str] = ("", "", "")
    """Of x, y and z; empty where no file states one."""
    full_colour: int | None = None
    """The value of a colour at full light: 1, 255 or 65535."""
    system: CoordinateSystem = field(default_factory=CoordinateSystem)

    def __repr__(self) -> str:
        return f"<PointCloud: {len(self):,} points; attributes: {', '.join(self.attributes) or 'none'}>"

    def __len__(self) -> int:
        return sum(len(chunk.array) for chunk in self.chunks)

    @property
    def points(self) -> Column:
        """All positions as one (n, 3) array."""
        return np.concatenate([chunk.array for chunk in self.chunks])


def _attribute_names(
    files: Sequence[Path], opened: Sequence[OpenedFile], required: Sequence[str], optional: Sequence[str]
) -> list[str]:
    names = [name.strip().lower() for name in ([required] if isinstance(required, str) else required)]
    for path, file in zip(files, opened, strict=True):
        if missing := [name for name in names if name not in file.attributes]:
            raise InputError(
                f"{path}: no attribute '{missing[0]}'; there are: {', '.join(file.attributes) or 'none'}"
            )
    return names + [name for name in optional if all(name in file.attributes for file in opened)]


def open_point_file(file: InputFile[_Opener], choices: PointChoices) -> OpenedFile:
    with file.reading():
        opened = file.format.read(file.plain, choices)
    if choices.classes is not None and CLASS not in opened.attributes:
        raise ClassError(
            f"{file.path}: its points have no classes, such as the ground: there is no '{CLASS}'"
        )
    return opened


def _read(
    inputs: Sequence[InputFile[_Opener]],
    opened: Sequence[OpenedFile],
    shares: Sequence[Share],
    names: Sequence[str],
    choices: PointChoices,
) -> list[PointPart]:
    collector = StepCollector(len(names))
    whole: dict[int, PointPart] = {}
    for place, (file, each, share) in enumerate(zip(inputs, opened, shares, strict=True)):
        with file.reading():
            steps = chosen_steps(each, share, names, choices)
            if isinstance(each, LasFile):
                collector.add_file(steps)
            else:
                whole[place] = next(steps)
    collected = iter(collector.parts())
    return [whole[place] if place in whole else next(collected) for place in range(len(inputs))]


def _left_out(parts: Sequence[PointPart], ranks: Ranks | None) -> dict[str, int]:
    counts = Counter[str]()
    for left_out in chain(*gather(ranks, [part.left_out for part in parts])):
        counts.update(left_out)
    return {f"{reason}_left_out": count for reason, count in sorted(counts.items())}


def _joined(
    files: Sequence[Path],
    provenances: Sequence[Provenance],
    parts: Sequence[PointPart],
    names: Sequence[str],
    ranks: Ranks | None,
) -> PointCloud:
    """Collective."""
    check_row_counts(files, [part.row_count for part in parts], ranks)
    figures = merged_provenance(files, provenances, ranks) | _left_out(parts, ranks)
    if full_colour := unify_colours(files, names, [part.values for part in parts], ranks):
        figures["colours"] = DEPTH_TITLES[full_colour]
    stated = [each.units for each in provenances if each.units] or [("",) * len(AXES)]
    firsts = first_rows([len(part.positions) for part in parts], ranks)
    return PointCloud(
        [
            Chunk(part.positions, str(path), first)
            for path, part, first in zip(files, parts, firsts, strict=True)
        ],
        {name: end_to_end([part.values[column] for part in parts]) for column, name in enumerate(names)},
        figures,
        [max(by_file) for by_file in zip(*stated, strict=True)],
        full_colour,
    )


def read_points(
    paths: Paths,
    *,
    format: str | None = None,
    attributes: Sequence[str] = (),
    optional_attributes: Sequence[str] = (),
    columns: Sequence[str | int] | None = None,
    decimal_comma: bool = False,
    skip_invalid: bool = False,
    nodata: float | None = None,
    keep_withheld: bool = False,
    classes: Sequence[int] | None = None,
    comm: Comm = None,
) -> PointCloud:
    """Read point files end to end; with `comm`, each rank its own part. `format` overrules what they seem.

    Every file must have the `attributes`; `optional_attributes` are read if every file has them.
    In text, `columns` picks x, y and z by name or by number, from 1, and with `skip_invalid` an empty
    cell is NaN, for `voxelize(skip_invalid=True)` to skip and count. A point with the coordinate `nodata`
    is left out, and an attribute with that value is NaN. `classes` keeps the points with one of these
    values of `classification`. Large LAS and LAZ files are unpacked into a temporary file, not into memory.
    """
    ranks = ranks_of(comm)
    with together(ranks), ExitStack() as scratch:
        files = listed(paths)
        if columns is not None and len(columns) != 3:
            raise InputError(f"columns must name x, y and z: three, not {len(columns)}")
        mark = None if nodata is None else number(nodata, "nodata")
        wanted = None if classes is None else [whole_number(each, "a class") for each in np.ravel(classes)]
        choices = PointChoices(columns, decimal_comma, skip_invalid, keep_withheld, wanted, mark)
        inputs = [POINT_FORMATS.open(path, format, columns is not None, scratch) for path in files]
        opened = [open_point_file(file, choices) for file in inputs]
        system = common_system(
            files, [file.system if isinstance(file, LasFile) else CoordinateSystem() for file in opened]
        )
        names = _attribute_names(files, opened, attributes, optional_attributes)
        parts = _read(inputs, opened, shares_of(files, ranks), names, choices)

    if wanted is not None:
        refuse_absent_classes(files, parts, wanted, ranks)
    if mark is None:
        tables = [n for n, file in enumerate(inputs) if file.format.name == TEXT]
        refuse_likely_marks([files[n] for n in tables], [parts[n].positions[:, 2] for n in tables], ranks)
    provenances = [
        replace(each.provenance, format=file.format.name) for file, each in zip(inputs, opened, strict=True)
    ]
    return replace(_joined(files, provenances, parts, names, ranks), system=system)
