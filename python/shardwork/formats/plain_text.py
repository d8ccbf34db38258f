"""Users' text stays text: a spreadsheet, Matplotlib and a terminal would each run some of it."""

import re
from collections.abc import Iterable
from typing import Any

# Arrow reads these two as well. Apostrophes that are there already count, so distinct texts stay distinct.
_FORMULA = r"^'*[-=+@\t\r]"
_SIGNED_NUMBER = r"^[-+]([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]|^ | $')
# Control codes, line and direction marks, and the surrogates that stand for bytes which are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ZERO_WIDTH_SPACE = "\u200b"


def csv_cell(text: str) -> str:
    """One field. An apostrophe goes before what a spreadsheet would take for a formula."""
    if re.match(_FORMULA, text) and not re.fullmatch(_SIGNED_NUMBER, text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_line(cells: Iterable[str]) -> str:
    """With its line end."""
    return ",".join(map(csv_cell, cells)) + "\n"


def without_formulas(column: Any) -> Any:
    """The apostrophes of `csv_cell` for an Arrow column. Arrow's CSV writer does the quoting."""
    import pyarrow.compute as pc

    if str(column.type) not in ("string", "binary"):
        return column
    is_number = pc.match_substring_regex(column, _SIGNED_NUMBER)
    is_formula = pc.and_not(pc.match_substring_regex(column, _FORMULA), is_number)
    return pc.if_else(is_formula, pc.binary_replace_slice(column, 0, 0, "'"), column)


def _escaped(letter: re.Match[str]) -> str:
    return letter[0].encode("unicode_escape").decode().replace(r"\udc", r"\x")


def terminal_text(text: str) -> str:
    r"""One line that moves no cursor: an escape shows as \x1b, and a line end as \n."""
    return _UNPRINTABLE.sub(_escaped, text)


def plot_text(text: str) -> str:
    """For a title, a label or a legend, which would hide an entry that starts with an underscore."""
    shown = terminal_text(text).replace("$", r"\$")
    return _ZERO_WIDTH_SPACE + shown if shown.startswith("_") else shown
