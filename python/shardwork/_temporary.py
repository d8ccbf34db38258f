"""Where temporary files go."""

import os
from pathlib import Path

from ._core import FileError


def temporary_folder() -> str:
    """TMPDIR, or /tmp. Left to itself, `tempfile` would pass over a bad one, as far as the working folder."""
    folder = os.environ.get("TMPDIR") or "/tmp"
    if not (Path(folder).is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise FileError(f"cannot create a temporary file in {folder}: set TMPDIR to a writable folder")
    return folder
