import base64
import re

import numpy as np
import pytest
from PIL import Image

from stormgrove.report import Estimate, Page, Picture, Section, Table, write_report
from stormgrove.report.figures.style import new_figure
from stormgrove.report.numbers import format_estimate, format_number

HOSTILE = '<script>alert("x")</script> $\\frac$ {{ 7 * 7 }}'


def labelled(text="plain"):
    figure, axes = new_figure(height=1)
    axes.set_xlabel(text)
    return figure


def test_users_text_stays_text(tmp_path):
    parts = [
        HOSTILE,
        Table([HOSTILE], [[HOSTILE]], HOSTILE),
        Picture("../../" + HOSTILE, lambda: labelled(HOSTILE), HOSTILE),
    ]
    page = Page(HOSTILE, [Section(HOSTILE, parts)], HOSTILE, [HOSTILE], [HOSTILE])
    html = write_report(page, tmp_path / "é run").read_text("utf-8")
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == html.count("{{ 7 * 7 }}") == 12
    assert [path.parent.name for path in tmp_path.rglob("*.png")] == ["figures"]


def test_pictures_are_saved_once_each_and_embedded(tmp_path):
    calls = []
    twice = Picture("roc", lambda: calls.append(1) or labelled())
    page = Page("T", [Section("A", [twice, Section("B", [twice, Picture("ROC", labelled)])])])
    html = write_report(page, tmp_path, formats=["pdf"]).read_text("utf-8")
    assert calls == [1]
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        "roc.png",
        "roc.pdf",
        "roc-2.png",
        "roc-2.pdf",
    }
    assert base64.b64encode((tmp_path / "figures/roc.png").read_bytes()).decode() in html
    assert all(each.startswith(("data:", "#")) for each in re.findall(r'(?:src|href)="([^"]*)', html))


@pytest.mark.parametrize("simulated", [False, True])
def test_simulated_data_marks_the_page_and_each_figure(tmp_path, simulated):
    page = Page(
        "T",
        [Section("A", [Picture("x", labelled)])],
        verdict=["Good."],
        notices=["Mind."],
        simulated=simulated,
    )
    html = write_report(page, tmp_path).read_text("utf-8")
    assert ("Simulated data." in html) == simulated
    assert html.index("Mind.") < html.index("Good.")
    pixels = np.asarray(Image.open(tmp_path / "figures/x.png"), dtype=int)
    assert (pixels[..., 0] - pixels[..., 2] > 100).any() == simulated


def test_numbers():
    values = [1234567, 0.09, -2.5, 99.99, None, np.nan, np.float32(0.5), "007", 1e-17]
    assert [format_number(each) for each in values] == [
        "1,234,567",
        "0.0900",
        "−2.50",
        "100",
        "–",
        "–",
        "0.500",
        "007",
        "0",
    ]
    assert format_estimate(-1e-5, -0.25, 0.125) == ("0.000", "−0.250 to 0.125")
    assert format_estimate(1.5, None, None) == ("1.50", "")


def test_a_wide_table_does_not_widen_a_phones_page(tmp_path):
    import shutil

    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    wide = Picture("wide", lambda: new_figure(width=7.2, height=1)[0])
    table = Table(["Name", *"abcdefghij"], [["x" * 200, *[Estimate(1, 0.5, 2)] * 10]])
    path = write_report(Page("y" * 200, [Section("A", [table, wide, Picture("narrow", labelled)])]), tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 360, "height": 700}
        )
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.images].every(each => each.naturalWidth > 0)")
