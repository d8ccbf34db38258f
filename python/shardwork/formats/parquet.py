"""A rank's rows of a Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._core import InputError
from .shares import Share, first_line


@contextmanager
def parquet_errors(path: Path, subject: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a Parquet table of {subject}: {first_line(error)}") from None


def read_share(file: Any, names: Sequence[str], share: Share) -> Any:
    """An Arrow table. Only the row groups that the share touches are read."""
    begin, end = share.of(file.metadata.num_rows)
    starts = np.cumsum(
        [0, *(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))]
    )
    groups = np.flatnonzero((starts[:-1] < end) & (starts[1:] > begin)).tolist()
    return file.read_row_groups(groups, names).slice(begin - starts[groups[0]] if groups else 0, end - begin)


def index_names(schema: Any) -> list[str]:
    """The columns in which pandas stored its index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in schema.names]
