"""Writes the API reference in docs/, from the installed package's docstrings and from the public headers."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import shardwork as sw

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "`make reference` writes this page from {}, so change those and not the page."
SHARED_OPTIONS = ("device", "shards", "memory", "comm", "context", "progress")


def call_of(name: str, function: Any) -> str:
    """Without annotations, and with "..." for the options that every job has."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    is_job = sum(each.name in SHARED_OPTIONS for each in parameters) >= 5
    shown = [
        each.replace(annotation=each.empty)
        for each in parameters
        if not (is_job and each.name in SHARED_OPTIONS)
    ]
    listed = str(inspect.Signature(shown))[1:-1]
    return f"{name}({listed}{', ...' if is_job else ''})"


def members_of(kind: type) -> Iterator[str]:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("shardwork")]
    listed_elsewhere = {name for base in ours[1:] if base.__name__ in sw.__all__ for name in dir(base)}
    for name in sorted({name for base in ours for name in vars(base) if not name.startswith("_")}):
        member = inspect.getattr_static(kind, name)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if (is_method or isinstance(member, property | cached_property)) and (
            name in vars(kind) or name not in listed_elsewhere
        ):
            text = " ".join((inspect.getdoc(getattr(kind, name)) or "").split())
            yield f"- `{call_of(name, getattr(kind, name)) if is_method else name}`{text and ': '}{text}"


def python_entry(name: str) -> str:
    thing = getattr(sw, name)
    parts = [f"## {name}"]
    is_class = inspect.isclass(thing)
    if is_class and issubclass(thing, Exception):
        return f"## {name}\n\nAn exception, which [Running jobs](running.md#errors) describes."
    if type(thing).__module__ == "nanobind":  # its docstring starts with its signature
        return f"## {name}\n\n    sw.{thing.__doc__}"
    if not callable(thing):
        return f"## {name}\n\nThe constant {thing}."
    if not is_class or name in ("Builder", "Context", "Simulation", "VectorIndex", "KNeighborsTransformer"):
        parts.append(
            textwrap.fill(
                call_of(f"sw.{name}", thing), 116, initial_indent="    ", subsequent_indent="        "
            )
        )
    parts += [inspect.getdoc(thing) or "", "\n".join(members_of(thing)) if is_class else ""]
    return "\n\n".join(filter(None, parts))


def python_page() -> str:
    opening = (
        f"# Python reference\n\n{NOTICE.format('the docstrings')}\n\n"
        f"`...` stands for [the options of every job](running.md): `{'`, `'.join(SHARED_OPTIONS)}`."
    )
    names = sorted([*sw.__all__, "KNeighborsTransformer"], key=str.lower)
    return "\n\n".join([opening, *map(python_entry, names)]) + "\n"


def cpp_entry(header: Path) -> str:
    """The header's purpose, and its declarations without their private parts."""
    opening, _, rest = header.read_text().partition("#pragma once")
    body = re.sub(r"(?ms)^ (private|protected):\n.*?^(?=};)", "", rest)
    body = re.sub(r"(?m)^(#.*|namespace shardwork.*|}  // namespace shardwork.*)\n", "", body)
    body = re.sub(r"\n{3,}", "\n\n", body).replace("\n\n};", "\n};").strip()
    purpose = " ".join(line.removeprefix("//").strip() for line in opening.splitlines())
    return "\n\n".join(filter(None, [f"## shardwork/{header.name}", purpose, textwrap.indent(body, "    ")]))


def cpp_page() -> str:
    opening = (
        f"# C++ reference\n\n{NOTICE.format('the public headers')}\n\n"
        "All names are in the namespace `shardwork`. [The C++ library](cpp.md) shows how to build and link."
    )
    return "\n\n".join([opening, *map(cpp_entry, sorted(ROOT.glob("include/shardwork/*.hpp")))]) + "\n"


PAGES = {"docs/reference-python.md": python_page, "docs/reference-cpp.md": cpp_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        (ROOT / path).write_text(page())
