"""A case file's text, and the files that it names."""

import hashlib
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..._core import InputError
from ..._execution import number
from ...formats.features import Feature, files_of, read_features
from ...formats.series import DEPTH_KINDS, SeriesKeys, read_series
from ...formats.shares import reading
from ..options import check_keys, numbers
from ..shapes import SHAPE_KEYS

Table = dict[str, Any]

_MOST_BYTES = 16 << 20
_FEATURE_KEYS = ("file", "layer", "where", "columns")
_SHAPEFILE_NAME_LENGTH = 10


def _with_lower_case_keys(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_lower_case_keys, value))
    if not isinstance(value, dict):
        return value
    table = {}
    for key, each in value.items():
        if key.lower() in table:
            raise InputError(f"{key.lower()!r} is given twice, in different letter cases")
        table[key.lower()] = _with_lower_case_keys(each)
    return table


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    if path.suffix.lower() in (".tif", ".tiff", ".asc"):
        raise InputError(f'a raster is no case: write a TOML file with [terrain] and file = "{path.name}"')
    try:
        with reading(path):
            if path.stat().st_size > _MOST_BYTES:
                raise InputError("a case file is at most 16 MiB")
            text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"line {line}: this is not UTF-8 (UTF-16, or an older code page): save it so"
        ) from None
    try:
        return text, _with_lower_case_keys(tomllib.loads(text))
    except ValueError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply") from None


def marks(given: Any) -> list[float]:
    return numbers(given, "missing") if isinstance(given, list) else [number(given, "missing")]


def _checked_texts(table: Table) -> Table:
    for key in table.keys() & {"unit", "time_unit", "date_format", "depths", "variable", "layer", "where"}:
        if not isinstance(table[key], str):
            raise InputError(f"{key} must be text in quotes, not {table[key]!r}")
    if "depths" in table:
        table["depths"] = table["depths"].lower()
        if table["depths"] not in DEPTH_KINDS:
            raise InputError(f"depths must be one of {', '.join(DEPTH_KINDS)}, not {table['depths']!r}")
    return table


def _number_or_text(value: Any) -> Any:
    """A GIS often stores numbers as text."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _values_of(feature: Feature, keys: Collection[str], columns: Mapping[str, Any]) -> Table:
    values = {}
    for key in keys:
        names = [str(columns[key]).lower()] if key in columns else [key, key[:_SHAPEFILE_NAME_LENGTH]]
        if found := [feature.attributes[name] for name in names if name in feature.attributes]:
            values[key] = found[0] if key == "name" else _number_or_text(found[0])
    return values


class Inputs:
    """Names are relative to the case file."""

    def __init__(self, case_file: Path) -> None:
        self.paths = [case_file]
        self.series_read: list[str] = []
        """The columns and units that were taken from each file."""
        self.crs = ""
        """The terrain's, to which shapes are converted."""

    def file(self, name: Any, key: str) -> Path:
        if not isinstance(name, str) or re.search(r"[\0-\x1f]", name):
            raise InputError(f"{key} must name a file, not {name!r}")
        self.paths.append(self.paths[0].parent / name)
        return self.paths[-1]

    def file_with_keys(self, given: Any, known: Collection[str], key: str) -> tuple[Path, Table]:
        """From a file's name, or from a table that has it."""
        table = dict(given) if isinstance(given, Mapping) else {"file": given}
        check_keys(table, ["file", *known], key)
        return self.file(table.pop("file", None), key), _checked_texts(table)

    def series(self, given: Any, key: str) -> Any:
        if not isinstance(given, str | Mapping):
            return number(given, f"{key}, unless it names a file,")
        path, table = self.file_with_keys(given, [each.name for each in fields(SeriesKeys)], key)
        if "missing" in table:
            table["missing"] = marks(table["missing"])
        table["decimal_comma"] = bool(table.get("decimal_comma"))
        return read_series(path, key, SeriesKeys(**table), self.series_read.append)

    def items(self, table: Table, keys: Collection[str], where: str) -> list[Table]:
        """The table itself; or if it names a file, one for each feature, whose attributes come first."""
        check_keys(table, [*keys, *(_FEATURE_KEYS if "file" in table else ["file", *SHAPE_KEYS])], where)
        if "file" not in table:
            return [dict(table)]
        path, query = self.file_with_keys(
            {key: table[key] for key in _FEATURE_KEYS if key in table}, _FEATURE_KEYS, where
        )
        self.paths += files_of(path)[1:]
        check_keys(columns := query.pop("columns", {}), keys, f"columns of {where}")
        features = read_features(path, self.crs, **query)
        for column in columns.values():
            if not any(str(column).lower() in feature.attributes for feature in features):
                raise InputError(f"{path}: no feature has a value for {column!r}")
        shared = {key: value for key, value in table.items() if key not in _FEATURE_KEYS}
        return [
            shared | _values_of(feature, keys, columns) | {"geometry": feature.geometry}
            for feature in features
        ]

    def fingerprint(self, text: str) -> str:
        """Of the text, and of every file so far but the case file."""
        fingerprint = hashlib.sha256(text.encode())
        for path in self.paths[1:]:
            with reading(path), path.open("rb") as file:
                fingerprint.update(hashlib.file_digest(file, "sha256").digest())
        return fingerprint.hexdigest()[:16]
