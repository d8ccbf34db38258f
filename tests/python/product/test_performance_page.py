"""The summaries of the figures must follow from the benchmarks' own tables."""

import importlib

import pytest
from support import ROOT


@pytest.fixture
def report(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("report")


def test_the_summaries_are_up_to_date(report):
    blocks = report.read_blocks()
    tables = report.Tables(blocks)
    assert all(blocks[name] for name in report.PROGRAMS + report.SCRIPTS)
    assert blocks["summary"] == report.summary_table(tables)
    assert blocks["growth"] == report.growth_table(tables)
    assert blocks["headlines"] == report.readme_table(tables)


def test_a_benchmark_replaces_its_own_table_alone(report, monkeypatch, tmp_path):
    program, page = tmp_path / "benchmarks" / "knn_benchmark", tmp_path / "page.md"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho '| ms | digest |\n|---|---|\n| 2.5 | v1:ab |'\n")
    program.chmod(0o700)
    page.write_text("<!-- knn -->\n\nold\n\n<!-- end -->\nprose\n<!-- flow -->\n\nkept\n\n<!-- end -->\n")
    monkeypatch.setattr(report, "PAGES", [page])
    report.write_block("knn", report.run("knn", tmp_path))
    assert report.read_blocks() == {"knn": "| ms |\n|---|\n| 2.5 |", "flow": "kept"}
    assert "\nprose\n" in page.read_text()
