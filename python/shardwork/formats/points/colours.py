"""The depth of colours. LAS asks for 16 bits and often holds 8, and text says nothing, so the values tell."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._core import InputError, Ranks
from ..._ranks import gather
from ..point_file import COLOURS, Column

CHANNELS = (*COLOURS, "alpha")
FULL_FRACTION, FULL_BYTE, FULL_WORD = 1, 255, 65535
DEPTH_TITLES = {FULL_FRACTION: "0 to 1", FULL_BYTE: "8 bits", FULL_WORD: "16 bits"}
_ADVICE = "leave the colours out with --attributes"


def _full_value(type_name: str, brightest: float) -> int | None:
    """None for a file that is all black, which fits any depth, or that is too bright for all of them."""
    if type_name == "uint8":
        return FULL_BYTE
    depths = [FULL_FRACTION] * type_name.startswith("float") + [FULL_BYTE, FULL_WORD]
    return next((full for full in depths if 0 < brightest <= full), None)


def _survey(channels: Sequence[Column]) -> tuple[str, float] | None:
    if not channels or not len(channels[0]):
        return None
    return channels[0].dtype.name, max(float(np.fmax.reduce(channel, initial=0)) for channel in channels)


def unify_colours(
    files: Sequence[Path], names: Sequence[str], values: Sequence[list[Column]], ranks: Ranks | None
) -> int | None:
    """Collective. Widens 8-bit `values` where other files have 16 bits. Returns the value of full light."""
    channels = [column for column, name in enumerate(names) if name in CHANNELS]
    surveys = gather(ranks, [_survey([columns[channel] for channel in channels]) for columns in values])
    types: dict[str, Path] = {}
    full_values: list[int | None] = []
    for path, *by_rank in zip(files, *surveys, strict=True):
        type_name, brightest = max(filter(None, by_rank), default=("", 0))
        if type_name:
            types.setdefault(type_name, path)
        full_values.append(_full_value(type_name, brightest))
    if len(types) > 1:
        found = ", ".join(f"{type_name} in {path}" for type_name, path in types.items())
        raise InputError(f"the files' colours differ in type ({found}): {_ADVICE}")

    depths = {full: path for full, path in zip(full_values, files, strict=True) if full}
    if len(depths) > 1 and "uint16" not in types:
        found = ", ".join(f"{DEPTH_TITLES[full]} in {path}" for full, path in depths.items())
        raise InputError(f"the files' colours differ in depth ({found}): {_ADVICE}")
    for full, columns in zip(full_values, values, strict=True):
        if full == FULL_BYTE and FULL_WORD in depths:
            for channel in channels:
                columns[channel] = columns[channel] * np.uint16(FULL_WORD // FULL_BYTE)
    return max(depths, default=None)
