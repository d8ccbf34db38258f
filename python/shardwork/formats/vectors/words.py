"""Rows of a word, in any spelling, and its values. word2vec puts two counts above them, and GloVe none."""

import re
from pathlib import Path

from ... import _core
from ..._core import InputError
from ..number_lines import NumberRows, are_counts, header_lines
from ..point_file import Column
from ..provenance import Provenance
from ..recognition import start_of
from ..shares import Share
from ..signatures import NUMBER, is_binary, starts_with
from .part import VectorChoices, VectorPart, listed_columns

_COUNTS = re.compile(rb"\s*\d{1,18}[ \t]+(\d{1,18})[ \t\r]*\n")
_WORD_AND_VALUES = rb"\s*\S+([ \t]+%s){2,}[ \t\r]*(\n|$)" % NUMBER
# Without counts, a first word that is a number could as well be a value.
opens_as_glove = starts_with(rb"(?!\s*%s\s)" % NUMBER + _WORD_AND_VALUES)


def has_word2vec_counts(start: bytes) -> bool:
    """Whether the first row is one field longer than the counts above it say, or is binary."""
    if not (counts := _COUNTS.match(start)) or int(counts[1]) < 2:
        return False
    first_row = start[counts.end() :].lstrip().partition(b"\n")[0]
    return len(first_row.split()) == int(counts[1]) + 1 or is_binary(start)


def _part(path: Path, values: Column, choices: VectorChoices, promised_rows: int | None = None) -> VectorPart:
    """Columns count as in a table, where the words are the first."""
    length = values.shape[1]
    if not choices.columns:
        return VectorPart(values, Provenance([f"2 to {length + 1}"]), (), ["column 1"], None, promised_rows)
    names = [f"column {column + 1}" for column in range(length + 1)]
    if 0 in (chosen := listed_columns(path, choices.columns, names)):
        raise InputError(f"{path}: column 1 holds the words")
    provenance = Provenance([names[column] for column in chosen])
    return VectorPart(values[:, [column - 1 for column in chosen]], provenance, promised_rows=promised_rows)


def read_word2vec(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    with path.open("rb") as file:
        number, words = next(header_lines(file), (1, []))
        begin, size = file.tell(), path.stat().st_size
    if len(words) != 2 or not are_counts(words) or not 0 < int(words[1]) < size:
        raise InputError(
            f"{path}: line {number}: a word2vec file starts with the count of words and their length"
        )
    count, length = map(int, words)
    start = start_of(path)
    is_text = re.match(rb"\s*.*\n" + _WORD_AND_VALUES, start) or not (
        is_binary(start) or path.suffix.lower() == ".bin"
    )
    if not is_text:
        header = _core.Word2vecHeader(begin, count, length)
        return _part(path, _core.read_word2vec_rows(path, header, *share.of(count)).numpy(False), choices)
    rows = NumberRows(path, _core.LineGrammar(begin, starts_with_word=True), share)
    return _part(path, rows.table(length, f"the header promises {length}"), choices, count)


def read_glove(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    grammar = _core.LineGrammar(starts_with_word=True)
    lengths = _core.read_number_lines(path, grammar, 0, len(start_of(path))).lengths.numpy(True)
    if not len(lengths) or not (length := int(lengths[0])):
        raise InputError(f"{path}: its first row is not a word and its values")
    return _part(path, NumberRows(path, grammar, share).table(length, f"the first row has {length}"), choices)
