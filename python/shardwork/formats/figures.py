"""The figures that a result file carries as JSON."""

import json
from typing import Any


def stored_figures(text: Any) -> dict[str, Any]:
    """Raises ValueError unless they are names with plain values, or lists of those."""
    figures = json.loads(text) if isinstance(text, str | bytes) else None
    if not isinstance(figures, dict):
        raise ValueError("its figures are no JSON object")
    for name, value in figures.items():
        if any(isinstance(each, dict | list) for each in (value if isinstance(value, list) else [value])):
            raise ValueError(f"its figure {name!r} is no plain value")
        if name in ("recall", "seconds") and not isinstance(value, int | float | None):
            raise ValueError(f"its figure {name!r} is no number")
    return figures
