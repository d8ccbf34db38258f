"""Which part of which files a rank reads."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from .._core import Error, FileError, InputError, Ranks
from .._ranks import gather, own_rank

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class Share:
    """A stretch of a file, as fractions of its rows or bytes."""

    begin: Fraction = Fraction(0)
    end: Fraction = Fraction(1)

    def of(self, total: int, start: int = 0) -> tuple[int, int]:
        return start + int(self.begin * total), start + int(self.end * total)

    def has_start(self) -> bool:
        return self.begin == 0 < self.end


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot read: {error.strerror or error}") from None


def first_line(error: BaseException) -> str:
    """A library's message may quote a whole damaged header."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


def listed(paths: Paths) -> list[Path]:
    files = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    if not files:
        raise InputError("no files were given")
    return files


def shares_of(paths: Sequence[Path], ranks: Ranks | None) -> list[Share]:
    """Ranks take equal, consecutive stretches of all the files' bytes, so rank order is file order."""
    if ranks is None:
        return [Share()] * len(paths)
    sizes = []
    for path in paths:
        with reading(path):
            sizes.append(max(1, path.stat().st_size))
    stretch = [Fraction(sum(sizes) * rank, ranks.size) for rank in (ranks.rank, ranks.rank + 1)]
    starts = [sum(sizes[:number]) for number in range(len(sizes))]
    return [
        Share(*(min(max((edge - start) / size, Fraction(0)), Fraction(1)) for edge in stretch))
        for start, size in zip(starts, sizes, strict=True)
    ]


def first_rows(counts: Sequence[int], ranks: Ranks | None) -> list[int]:
    """Collective. From the rows that this rank has of each file, those that the ranks before it have."""
    earlier = gather(ranks, counts)[: own_rank(ranks)]
    return [sum(each[file] for each in earlier) for file in range(len(counts))]
