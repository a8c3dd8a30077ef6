import numpy as np
import pytest
from PIL import Image

from stormgrove.report import Picture, save_picture
from stormgrove.report.figures.maps import bounds_around, field_map, site_map


def test_a_site_map_has_borders_offline():
    figure = site_map(np.array([38, 42.0]), np.array([-100, -90.0]), np.array([1, np.nan]), label="x")
    borders = np.concatenate(figure.axes[0].collections[0].get_segments())
    assert np.hypot(*(borders - (-102.05, 40)).T).min() < 0.1  # where Kansas, Nebraska and Colorado meet


def test_a_map_crosses_the_date_line():
    west, _, east, _ = bounds_around([50, 55], [175, -170])
    assert 170 < west < 175
    assert 190 < east < 195


def test_one_site_makes_a_map(tmp_path):
    picture = Picture("one", lambda: site_map(np.array([60.0]), np.array([10.0]), np.array([0.0]), label="x"))
    assert save_picture(picture, tmp_path / "one.png").height > 300


def test_a_storm_of_one_cell_stays_on_a_map_of_a_fine_grid(tmp_path):
    longitude, latitude = np.meshgrid(np.linspace(-110, -80, 1100), np.linspace(30, 45, 30))
    field = np.zeros(latitude.shape)
    field[15, 551] = 1
    figure = field_map(latitude, longitude, field, label="x")
    mesh = figure.axes[0].collections[-1]
    row, column = np.argwhere(mesh.get_array() == 1)[0]
    assert mesh.get_array().size < field.size / 4
    assert mesh.get_coordinates()[row, column].tolist() == pytest.approx(
        [longitude[15, 551], latitude[15, 551]], abs=0.3
    )


def test_a_global_field_from_greenwich_is_drawn_in_place(tmp_path):
    longitude, latitude = np.meshgrid((np.arange(0, 360, 5.0) + 180) % 360 - 180, np.arange(-85, 90, 5.0))
    options = {"label": "x", "levels": [0.5, 2], "colors": ["#FF0000"], "points": {"Reports": ([0], [100])}}
    save_picture(
        Picture("x", lambda: field_map(latitude, longitude, 1.0 * (longitude < -90), **options)),
        tmp_path / "x.png",
    )
    pixels = np.asarray(Image.open(tmp_path / "x.png"))
    red = np.flatnonzero((pixels[pixels.shape[0] // 4] == (255, 0, 0)).all(axis=1))
    assert 0 < red.max() < pixels.shape[1] * 0.4
