import numpy as np
import pandas as pd
import pytest

from stormgrove import learn
from stormgrove.errors import InputError
from tests.builders.learning import AMOUNT, as_data


def forecast(name, frame, trained):
    data = as_data(frame.assign(x=1.0))
    return learn.climatology(name, data, AMOUNT, np.arange(trained), np.arange(trained, len(frame)))


def test_means_by_hand():
    times = pd.to_datetime(
        ["2020-01-05", "2020-01-09", "2020-02-01", "2020-02-02", "2021-01-01", "2021-03-01"]
    )
    frame = pd.DataFrame({"time": times, "station": [*"aabbac"], "y": [1, 3, 8, np.nan, 99, 99]})
    assert forecast("climatology", frame, 4).tolist() == [4, 4]
    assert forecast("monthly_climatology", frame, 4) == pytest.approx([2, 4])
    assert forecast("local_climatology", frame, 4) == pytest.approx([(1 + 3 + 5 * 4) / 7, 4])
    with pytest.raises(InputError, match="needs times or sites"):
        forecast("local_climatology", frame.drop(columns="station"), 4)


def test_the_smoothed_form_reaches_a_new_site_nearby_and_across_new_year():
    days = pd.date_range("2010", "2019-12-31")
    seasons = pd.DataFrame({"time": days, "y": days.month.isin([11, 12, 1, 2]) * 1.0})
    known = pd.concat([seasons.assign(lat=40, lon=-100), seasons.assign(lat=40, lon=-80, y=0.0)])
    times = pd.to_datetime(["2021-01-01", "2021-07-01", "2021-01-01"])
    new = pd.DataFrame({"time": times, "lat": 40.2, "lon": [-100, -100, -80], "y": 0.0})
    found = forecast("local_seasonal_climatology", pd.concat([known, new], ignore_index=True), len(known))
    assert found == pytest.approx([1, 0, 0], abs=0.015)
