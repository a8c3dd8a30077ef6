import shutil

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.products.reasons import highest_in_squares
from tests.builders.freezing import FEATURES, freezing_model, place

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as opened:
        yield opened


@pytest.fixture(scope="module")
def viewer(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    pd.DataFrame([{"site": HOSTILE, "time": "2024-01-10T08:00Z", "t": -1.5} | place(4, 3)]).to_csv(
        folder / "seen.csv", index=False
    )
    model = freezing_model({"features": [FEATURES[0] | {"name": HOSTILE}, *FEATURES[1:]]}, target=HOSTILE)
    options = {"values": {"road_temperature": "t"}, "units": "degC"}
    sg.forecast(
        model, files, out=folder / "a.html", observations=folder / "seen.csv", observation_options=options
    )
    return folder / "a.html"


@pytest.fixture
def show(browser, viewer):
    faults, pages = [], []

    def opened(**options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url == viewer.as_uri() or faults.append(request.url))
        page.goto(viewer.as_uri())
        page.wait_for_selector("body[data-drawn='0']")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


def spot(page, row, column):
    return dict(zip("xy", page.evaluate(f"toScreen({column}, {row})"), strict=True))


def colour(page, row, column):
    page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 60))")
    return page.evaluate(f"[...pen.getImageData(...toScreen({column}, {row}), 1, 1).data].slice(0, 3)")


def test_a_click_gives_the_value_series_and_reasons(show):
    page = show()
    page.locator("#time").fill("1")
    page.wait_for_selector("body[data-drawn='1']")
    page.click("#map", position=spot(page, 4, 3))
    page.wait_for_selector("#reasons")
    # There, at 08 UTC, the skin is at −1.5 °C, and 1 / (1 + e^−1.5) is 0.818.
    assert page.inner_text("#value") == "82%"
    assert page.inner_text("#position") == "{latitude:.2f}°N {longitude:.2f}°W".format(**place(4, 3)).replace(
        "-", ""
    )
    cells = [row.locator("td").all_inner_texts() for row in page.locator("#reasons tr").all()]
    assert [row[-1] for row in cells] == ["50%", "+31.8%", "0%", "81.8%"]
    assert cells[1][0].startswith(HOSTILE) and cells[1][1] == "−1.5 °C"
    assert f"Observed, {HOSTILE}: -1.5 °C" in page.inner_text("#place")
    assert page.locator("#series").count() == 1 and page.locator("img").count() == 0
    assert "08:00 UTC" in page.inner_text("#valid") and page.inner_text("#lead").startswith("2 h")


def test_layers_zoom_and_pan(show):
    page = show()
    page.uncheck("#marked")
    # The chances there are 87 % and almost nil, and the tenth level is 80 %.
    assert (colour(page, 1, 0), colour(page, 1, 14)) == (page.evaluate("levelColour(9)"), [255, 255, 255])
    page.select_option("#layer", label="Contribution of temperature")
    (red, _, blue), (warm_red, _, warm_blue) = colour(page, 1, 0), colour(page, 1, 14)
    assert red > blue and warm_red < warm_blue
    page.hover("#map", position=(held := spot(page, 6, 6)))
    page.mouse.wheel(0, -400)
    assert page.evaluate("new Promise((done) => setTimeout(() => done(view.zoom), 100))") > 2
    assert spot(page, 6, 6) == pytest.approx(held, abs=3)
    frame = page.locator("#map").bounding_box()
    page.mouse.down()
    page.mouse.move(frame["x"] + held["x"] + 50, frame["y"] + held["y"])
    page.mouse.up()
    assert spot(page, 6, 6)["x"] == pytest.approx(held["x"] + 50, abs=4)
    assert page.locator("#value").count() == 0


def test_on_a_phone(show):
    page = show(viewport={"width": 340, "height": 660}, has_touch=True, is_mobile=True)
    page.tap("#map", position=spot(page, 0, 13))
    page.wait_for_selector("#reasons")
    assert "Inputs outside the training range" in page.inner_text("#place")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_highest_box_of_each_square_is_explained():
    field = np.array([[1, 5, np.nan], [2, 3, np.nan], [0, -1, 7]])
    assert highest_in_squares(field, 2).tolist() == [1, -1, 6, 8]
