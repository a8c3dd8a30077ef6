"""The benchmarks cover the product, survive a failing job, and rewrite only their own figures."""

import ast
import re
import sys
from pathlib import Path

import pytest

import stormgrove as sg
from benchmarks import groups, page, rows
from benchmarks.harness import Result, Size
from stormgrove.cli import app

FOLDER = Path(groups.__file__).parent
SOURCES = [(FOLDER / f"time_{name}.py").read_text(encoding="utf-8") for name in groups.NAMES]
JOBS = [
    node
    for source in SOURCES
    for node in ast.walk(ast.parse(source))
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "Job"
]
FAULTY_GROUP = """
import os
import numpy as np
from benchmarks.harness import Result, attempt

def greedy():
    yield Result("greedy", seconds=float(np.empty(9 * 2**30, np.uint8).size))

def run(size):
    yield Result("first", seconds=1)
    yield from attempt(greedy)
    yield Result("third", seconds=3)
    os._exit(9)
"""


@pytest.fixture
def speed(tmp_path):
    marks = "".join(f"Words.\n\n<!-- {name} -->\n<!-- end -->\n\n" for name in ("one", "two", "growth"))
    (tmp_path / "speed.md").write_text(marks)
    return tmp_path / "speed.md"


def write(speed, group, size, *results):
    page.write_size(speed, group, size, [rows.row(each, size) for each in results])


def cells(speed, name):
    return [list(row.values()) for row in page.read_table(speed, name)]


def test_every_command_has_a_row():
    timed = {re.search(r"[\w-]{2,}", ast.unparse(job.args[1]))[0] for job in JOBS}
    commands = {each.name or each.callback.__name__ for each in app.registered_commands}
    assert "train" in commands and commands - timed == set()


def test_every_public_function_has_a_row():
    """A row has the function in its title, or is made by a `Job` that calls it."""
    titled = re.findall(r'"`(?:sg\.)?([\w.]+)`', "".join(SOURCES))
    called = re.findall(r"partial\(sg\.(\w+)", "".join(map(ast.unparse, JOBS)))
    assert {*sg._HOMES, "Model.predict"} - {*titled, *called} == set()


def test_the_page_has_a_place_for_every_table():
    for name in [
        *groups.NAMES,
        *(f"{each} at the paper's size" for each in groups.WITH_PAPER_SIZE),
        "growth",
    ]:
        assert all("Job" in row for row in page.read_table(page.PAGE, name))


def test_sizes_share_a_row_and_a_rerun_replaces_only_its_own(speed):
    write(speed, "two", "usual", Result("other", "5 rows", 1))
    write(speed, "one", "usual", Result("fit", "10 rows", 2, "peer", 30, 10, "a|b"), Result("gone", "", 1))
    write(speed, "one", "small", Result("fit", "1 row", 1, "peer", 3, 10, "small's"))
    fit = ["fit", "peer", "1 row", "1 / 3", "3×"]
    assert cells(speed, "one")[0] == [*fit, "10 rows", "2 / 30", "15×", "10×", "a¦b"]
    write(speed, "one", "usual", Result("fit", "10 rows", 4, "peer", 30, 10))
    assert cells(speed, "one") == [[*fit, "10 rows", "4 / 30", "7.5× **missed**", "10×", ""]]
    assert [row[0] for row in cells(speed, "two")] == ["other"]
    assert speed.read_text(encoding="utf-8").count("Words.\n\n<!--") == 3


def test_growth_is_flagged_past_13_times(speed):
    usual = [Result("even", "1", 1, peak=100), Result("steep", "1", 1, peak=100), Result("fixed", "", 1)]
    large = [Result("even", "10", 12, peak=200), Result("steep", "10", 14, peak=1400)]
    page.write_growth(speed, "two", rows.growth_rows("two", usual, [Result("even", note="why", failed=True)]))
    for _ in range(2):
        page.write_growth(speed, "one", rows.growth_rows("one", usual, large))
    assert cells(speed, "growth") == [
        ["one", "even", "1", "10", "1 → 12", "12.0×", "100 → 200", "2.0×"],
        ["one", "steep", "1", "10", "1 → 14", "14.0× **steep**", "100 → 1,400", "14.0× **steep**"],
        ["two", "even", "", "**failed**: why", "", "", "", ""],
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_job_past_the_memory_cap_and_a_crash_lose_no_other_result(tmp_path, monkeypatch):
    (tmp_path / "faulty_group.py").write_text(FAULTY_GROUP)
    monkeypatch.syspath_prepend(tmp_path)
    results = list(groups.results_of("faulty_group", Size("large", for_growth=True)))
    assert [(each.job, each.failed) for each in results] == [
        ("first", False),
        ("greedy", True),
        ("third", False),
        ("The rest", True),
    ]
    assert "MemoryError" in results[1].note and results[0].peak > 10
