import tomllib
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.errors import InputError
from stormgrove.recipe.case_studies import CaseStudy
from stormgrove.recipe.files import parse_recipe
from stormgrove.recipe.variability import Variability
from stormgrove.report import Picture, save_picture
from stormgrove.report.figures.cases import Layer
from stormgrove.study.case_studies import eventful_times
from stormgrove.study.variability import nearby_pairs, pair_statistics
from stormgrove.tables import to_samples
from tests.builders.pages import parts_of, section_of
from tests.builders.sampling import COLUMNS, IOWA, START, hourly
from tests.builders.station_table import station_table

TABLE = """
table = { path = "gusts.parquet", site = "station", ignore = "model_gust" }
targets = [{ column = "gust" }]
learner = { name = "glm-identity" }
explanation = { enabled = false }
verification = { resamples = 100 }
[[case_studies]]
"""
GRID = """
features = [{ field = "max_updraft_helicity_2_5km" }, { name = "air", field = "temperature_2m" }]
sources.model = { path = "{valid:%Y%m%d%H}.grib2", lead = "2 h" }
observations.storms = { path = "hail.csv", options = { kind = "hail", units = "mm", zone = "UTC" } }
cases = { start = 2021-01-10, end = 2021-01-17, hours = [12], window = ["0 h", "6 h"], issued = "1 h" }
places.grid = "native"
labels.hail = { type = "reports", threshold = ">= 25 mm" }
targets = [{ column = "hail" }]
split = { folds = 2, gap = "6 h" }
learner = { name = "forest", calibration = "none", settings = { n_estimators = 10, min_samples_leaf = 2 } }
explanation = { enabled = false }
verification = { resamples = 100 }
[[case_studies]]
most_eventful = 1
forecast = { colors = "spc" }
contours = [{ column = "air", level = 283.5, name = "Front" }]
contribution_maps = "feature"
[[case_studies]]
times = 2021-01-11
overlay = "labels"
top = 0
"""


def run_table(folder, text):
    table = station_table(days=40)
    number = table["station"].astype(int)
    table.assign(lat=40 + number % 3, lon=-100 + number).to_parquet(folder / "gusts.parquet")
    return sg.run(parse_recipe(tomllib.loads(TABLE + text), "recipe"), data=folder, out=folder / "run")


def pictures_of(page):
    return parts_of(section_of(page, "Case studies"), Picture)


def test_a_table_gives_series_and_dots_whose_contributions_sum_to_the_forecast(tmp_path, pages):
    text = 'times = [2020-01-20]\nsites = ["0003"]\nspan = ["-5 days", "5 days"]\nseries = ["wind"]\n'
    run = run_table(tmp_path, text + 'contribution_maps = "feature"\narea = [-101, 39, -93.5, 43]')
    series, forecast, observed, *parts, _ = pictures = pictures_of(pages[0])
    rows = run.predictions[(run.predictions["time"] == "2020-01-20") & (run.predictions["longitude"] < -93.5)]
    assert run.scores["case_studies"][0]["n"] == len(rows) == 7
    assert forecast.draw.args[0].values.tolist() == rows["forecast"].tolist()
    assert observed.draw.args[0].values.tolist() == rows["observed"].tolist()
    base = rows["forecast"] - sum(each.draw.args[0].values for each in parts)
    assert np.ptp(base) < 1e-5 and parts[0].name.endswith("wind")
    assert [len(line) for line in series.draw.args[0][0].lines.values()] == [11, 11]
    for picture in (*pictures[:2], pictures[-1]):
        assert save_picture(picture, tmp_path / "figure.png").width > 500


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("times = [2021-01-01T06:00:00]", "nearest held-out time is 2020-02-09"),
        ('most_eventful = 1\nsites = ["003"]', "no site '003'"),
        ('most_eventful = 1\nmaps = ["wnd"]', "no column 'wnd'"),
        ('most_eventful = 1\nmaps = ["site"]', "cannot draw 'site'"),
        ('most_eventful = 1\nforecast.colors = "spx"', "no colour map 'spx'"),
        ('most_eventful = 1\nforecast = { levels = [0, 1], colors = ["rouge"] }', "not a colour"),
        ("most_eventful = 1\narea = [0, 50, 10, 60]", "No held-out row lies in"),
        ('most_eventful = 1\nsites = 1\nprecipitation = "asos"', "not in .observations"),
        ("top = 3", "exactly one of"),
    ],
)
def test_a_case_that_cannot_be_drawn_is_refused_before_any_fit(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run_table(tmp_path, text)
    assert not (tmp_path / "run" / "cache" / "forecasts").exists()


def test_grid_rows_give_fields_with_reports_contours_and_outlines(tmp_path, pages):
    def storms(day):
        return [(day % 6, column) for column in range(1, 6 if day == 5 else 3)]

    def fields(hour):
        helicity = np.zeros(IOWA.shape)
        helicity[tuple(np.transpose(storms(hour // 24)))] = 150
        return {"max_updraft_helicity_2_5km": helicity + COLUMNS, "temperature_2m": 280 + COLUMNS}

    hourly(tmp_path, range(12, 8 * 24, 24), fields)
    reports = [
        (START + timedelta(days=day, hours=hour), *map(float, IOWA.position(*place)), size)
        for day in range(-1, 9)
        for place in storms(day)[day % 2 :]
        for hour, size in ((13, 30), (14, 10), (20, 30))
    ]
    pd.DataFrame(reports, columns=["time", "lat", "lon", "size"]).to_csv(tmp_path / "hail.csv", index=False)
    run = sg.run(parse_recipe(tomllib.loads(GRID), "recipe"), data=tmp_path, out=tmp_path / "run")
    assert [each["time"] for each in run.scores["case_studies"]] == [
        "2021-01-15T12:00:00",
        "2021-01-11T12:00:00",
    ]
    forecast, *_, outlined = pictures_of(pages[0])
    issued = run.predictions.loc[run.predictions["time"] == "2021-01-15 12:00", "forecast"]
    assert forecast.draw.args[0].values.ravel() == pytest.approx(issued.to_numpy())
    options = forecast.draw.keywords
    assert list(options["points"]) == ["Reports (4)"] and options["levels"][:2] == (0.05, 0.15)
    ((north, east),) = options["lines"]["Front"]
    assert IOWA.locate(north, east)[1] == pytest.approx(3.5, abs=0.01)
    assert len(outlined.draw.keywords["lines"]["Observed events"]) == 1
    assert save_picture(forecast, tmp_path / "figure.png").width > 500


def test_a_jump_from_one_sign_to_the_other_is_no_contour():
    east, north = np.meshgrid(np.arange(6.0), np.arange(2.0))
    layer = Layer(north, east, np.tile([-50.0, 50, 150, 400, -400, -150], (2, 1)))
    assert [line[1][0] for line in layer.contour(0)] == [0.5, 3.5]
    assert [line[1][0] for line in layer.contour(0, within=100)] == [0.5]


@pytest.mark.parametrize(("rank_by", "days"), [("events", [2, 4]), ("onsets", [2, 5]), ("errors", [1, 5])])
def test_eventful_times_are_ranked_and_kept_apart(rank_by, days):
    observed = [[0, 0, 0], [1, 1, 1], [1, 1, 1], [1, 1, 0], [0, 0, 1]]
    times = np.repeat(pd.date_range("2020-01-01", periods=5), 3)
    rows = pd.DataFrame({"time": times, "site": [*"abc"] * 5, "observed": np.ravel(observed), "forecast": 1})
    found = eventful_times(CaseStudy(most_eventful=2, rank_by=rank_by), rows, "event")
    assert [time.day for time in found] == days


def test_nearby_sites_are_compared_at_the_same_time():
    # 0.03° of latitude is 3.3 km, so a and c are too far apart.
    north = {"a": 40, "b": 40.03, "c": 40.06}
    rows = [(1, "a", -1), (1, "b", 1), (1, "c", 5), (2, "a", 0), (2, "b", -1), (3, "c", 9)]
    table = pd.DataFrame(
        [(pd.Timestamp(2020, 1, day), site, north[site], -90.0, road, day) for day, site, road in rows],
        columns=["time", "site", "lat", "lon", "road", "x"],
    )
    settings = Variability(column="road", large=3, event="<= 0")
    pairs = nearby_pairs(to_samples(table, targets=["road"], site="site"), settings)
    # The differences are 2, 4 and 1, and only the first lies across freezing.
    assert pair_statistics(pairs, settings, None) == pytest.approx([3, 2, 3, 100 / 3, 100 / 3])
