"""Tells a file's format, from a job's table of them. Only what is no known format is a plain table."""

import codecs
import gzip
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Generic, TypeVar

from .._core import FileError, InputError
from .._temporary import temporary_folder
from .shares import reading
from .signatures import SIGNATURES, StartTest, is_binary

Reader = TypeVar("Reader")
TEXT = "text"
_START_BYTES = 64 << 10


def start_of(path: Path) -> bytes:
    """The first bytes, without a byte-order mark."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileError(f"{path}: cannot read: not a regular file")
    with path.open("rb") as file:
        return file.read(_START_BYTES).removeprefix(codecs.BOM_UTF8)


def _has_lines_that_end_in_cr(start: bytes) -> bool:
    return b"\r" in start and b"\n" not in start and start.isascii() and not is_binary(start)


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _unpack(path: Path, scratch: ExitStack) -> Path:
    """A gzipped file cannot be cut or mapped, so it is streamed into a temporary file."""
    plain = Path(scratch.enter_context(tempfile.TemporaryDirectory(dir=temporary_folder())), path.stem)
    try:
        with gzip.open(path) as packed, plain.open("wb") as file:
            shutil.copyfileobj(packed, file, 1 << 20)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: not a whole gzip file: {error}") from None
    return plain


@contextmanager
def _naming(path: Path, plain: Path, advice: str = "") -> Iterator[None]:
    """Errors name the user's file, and not its unpacked copy."""
    try:
        with reading(path):
            yield
    except InputError as error:
        raise InputError(str(error).replace(str(plain), str(path)) + advice) from None


@dataclass(frozen=True)
class Format(Generic[Reader]):
    name: str
    """What --format takes."""
    title: str
    read: Reader
    file_names: Sequence[str] = ()
    """Patterns in lower case."""
    opening: StartTest | None = None
    """Where other files have such names too, it tells them apart."""
    signature: StartTest | None = None
    """Tells the format under any name. By default it is the one that `SIGNATURES` has for the title."""
    has_columns: bool = False

    def is_named(self, path: Path, start: bytes) -> bool:
        has_name = any(fnmatchcase(path.name.lower(), pattern) for pattern in self.file_names)
        return has_name and (self.opening is None or bool(self.opening(start)))

    def signature_test(self) -> StartTest | None:
        return self.signature or SIGNATURES.get(self.title)

    def is_signed(self, start: bytes) -> bool:
        test = self.signature_test()
        return test is not None and bool(test(start))


@dataclass(frozen=True)
class InputFile(Generic[Reader]):
    path: Path
    plain: Path
    """Where to read it."""
    format: Format[Reader]
    advice: str

    def reading(self) -> AbstractContextManager[None]:
        return _naming(self.path, self.plain, self.advice)


@dataclass(frozen=True)
class FormatTable(Generic[Reader]):
    subject: str
    formats: Sequence[Format[Reader]]
    other_suffixes: Sequence[str]
    """Of formats that would pass for a plain table, and are not read."""
    other_signatures: Mapping[str, StartTest] = field(default_factory=dict)

    def names(self) -> str:
        return ", ".join(each.name for each in self.formats)

    def titles(self) -> str:
        *others, last = (each.title for each in self.formats)
        return f"{', '.join(others)} and {last}"

    def named(self, name: str) -> Format[Reader]:
        for each in self.formats:
            if each.name == str(name).lower():
                return each
        raise InputError(f"the format of {self.subject} must be one of {self.names()}, not {name!r}")

    def open(
        self, path: Path, name: str | None, picks_columns: bool, scratch: ExitStack
    ) -> InputFile[Reader]:
        """In the format that `name` gives, or else that it shows. It can be read until `scratch` closes."""
        asked = None if name is None else self.named(name)
        with reading(path):
            plain = _unpack(path, scratch) if is_gzipped(path) else path
        with _naming(path, plain):
            start = start_of(plain)
            found = asked or self._recognise(plain, start)
        if found.name != TEXT and _has_lines_that_end_in_cr(start):
            raise InputError(f"{path}: the lines of {found.title} files must end in LF or CRLF, not in CR")
        advice = "" if asked or is_binary(start) else self._advice(found, start)
        if picks_columns and not found.has_columns:
            raise InputError(f"{path}: columns cannot be chosen in {found.title} files{advice}")
        return InputFile(path, plain, found, advice)

    def _recognise(self, path: Path, start: bytes) -> Format[Reader]:
        """Where the name and the signature disagree, the signature is right."""
        named = next((each for each in self.formats if each.is_named(path, start)), None)
        if named and (named.signature_test() is None or named.is_signed(start)):
            return named
        if signed := next((each for each in self.formats if each.is_signed(start)), None):
            return signed
        if not named and path.suffix.lower() in self.other_suffixes:
            raise self._refusal(path, path.suffix.lower())
        for title, is_signed in {**SIGNATURES, **self.other_signatures}.items():
            if is_signed(start):
                raise self._refusal(path, title)
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # the text reader says so
        if not named and not is_utf16 and is_binary(start):
            raise self._refusal(
                path, f"this binary file. If it is one of them, give --format: {self.names()}"
            )
        if not named and all(each.name != TEXT for each in self.formats):
            raise self._refusal(path, "plain text")
        return named or self.named(TEXT)

    def _advice(self, found: Format[Reader], start: bytes) -> str:
        """For errors, where only its name tells a format from a plain table."""
        if found.opening is not None:
            return f" (read as {found.title}; for a plain table say --format {TEXT})"
        for each in self.formats if found.name == TEXT else ():
            if each.opening is not None and each.opening(start):
                return f" (read as a plain table; for {each.title} say --format {each.name})"
        return ""

    def _refusal(self, path: Path, other: str) -> InputError:
        return InputError(f"{path}: {self.subject} are read from {self.titles()}, not from {other}")
