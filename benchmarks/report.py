"""Runs the benchmarks, and rewrites their tables in the docs, the summary and the chart.

A table stands between `<!-- NAME -->` and `<!-- end -->`. A benchmark that is not run, or that skips, keeps
the table it has, so each can come from the machine that suits it.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from summary import Tables, draw_chart, growth_table, readme_table, summary_table

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "docs" / "performance.md", ROOT / "docs" / "scaling.md", ROOT / "README.md"]
PROGRAMS = ["voxels", "graph", "knn", "flow", "budget"]
SCRIPTS = [
    "voxels_everyday",
    "graph_pytorch",
    "graph_everyday",
    "knn_everyday",
    "small_jobs",
    "files",
    "scaling",
    "voxels_cpu",
    "graph_cpu",
    "graph_everyday_cpu",
    "knn_cpu",
    "knn_everyday_cpu",
    "flow_cpu",
]
BLOCK = re.compile(r"(?<=<!-- )(\w+) -->\n(.*?)\n<!-- end -->", re.DOTALL)


def run(name: str, build: Path) -> str:
    program = [build / "benchmarks" / f"{name}_benchmark"]
    command = program if name in PROGRAMS else [sys.executable, ROOT / "benchmarks" / f"{name}.py"]
    printed = subprocess.check_output(command, text=True).strip()
    print(printed, end="\n\n", flush=True)
    # Digests are for comparing runs, and always the last column.
    return re.sub(r"(?m)[^|\n]*\|$", "", printed) if "| digest |" in printed else printed


def read_blocks() -> dict[str, str]:
    return {name: text.strip() for page in PAGES for name, text in BLOCK.findall(page.read_text())}


def write_block(name: str, text: str) -> None:
    if name not in read_blocks():
        raise SystemExit(f"no page has a place for {name}")
    for page in PAGES:
        page.write_text(
            BLOCK.sub(
                lambda old: f"{name} -->\n\n{text}\n\n<!-- end -->" if old[1] == name else old[0],
                page.read_text(),
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "gpu", help="holds the GPU benchmarks")
    parser.add_argument("--only", nargs="*", choices=PROGRAMS + SCRIPTS, default=PROGRAMS + SCRIPTS)
    options = parser.parse_args()
    for name in options.only:
        if printed := run(name, options.build):
            write_block(name, printed)
    tables = Tables(read_blocks())
    write_block("summary", summary_table(tables))
    write_block("growth", growth_table(tables))
    write_block("headlines", readme_table(tables))
    draw_chart(tables, ROOT / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
