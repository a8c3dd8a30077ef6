"""Simulated stations, and slices of the real tables, in the units of training and in others."""

import warnings

import numpy as np
import pandas as pd
import pytest

from stormgrove.errors import InputError
from stormgrove.tables import Feature, check_new_rows
from stormgrove.tables.training_record import TrainingRecord, feature_quantiles, find_habits


def stations(seed, start="2023-01-01", days=365):
    random = np.random.default_rng(seed)
    times = pd.date_range(start, periods=days).repeat(20)
    spell = random.normal(size=(2, days)).repeat(20, axis=1)
    temp = 10 - 12 * np.cos(times.day_of_year / 58) + 3 * spell[0] + random.normal(0, 2, len(times))
    return pd.DataFrame(
        {
            "time": times,
            "site": np.tile(np.arange(20), days),
            "air_temp": temp,
            "radiation": 300 + 5 * temp + random.normal(0, 8, len(times)),
            "wind": np.exp(0.2 * spell[1]) * random.gamma(6, 1, len(times)),
            "pressure": random.normal(1010, 8, len(times)),
            "cloud": random.normal(0.3, 0.6, len(times)).clip(0, 1),
            "humidity": random.uniform(30, 100, len(times)),
        }
    )


def checker(training, names):
    values = training[names].to_numpy(np.float32)
    record = TrainingRecord(
        [Feature(name) for name in names],
        feature_quantiles(values),
        np.isnan(values).mean(axis=0),
        find_habits(values, training),
        training["time"].dt.month.unique().tolist(),
        {key: key for key in ("time", "site") if key in training},
    )

    def check(rows, confirm=()):
        with warnings.catch_warnings(action="ignore"):
            return check_new_rows(rows, rows[names].to_numpy(np.float32), record, confirm)

    return check


YEAR, NEXT = stations(0), stations(1, "2024-01-01")
NAMES = list(YEAR)[2:]
ALONE = [name for name in NAMES if name != "radiation"]
DAY, JULY = NEXT[200:220], NEXT[NEXT["time"].dt.month == 7]


def in_fahrenheit(rows, names=("air_temp",)):
    return rows.assign(**{name: rows[name] * 1.8 + 32 for name in names})


@pytest.mark.parametrize("names", [NAMES, ALONE], ids=["with radiation", "alone"])
@pytest.mark.parametrize("rows", [NEXT, NEXT.drop(columns="time"), DAY, JULY, JULY[:1]], ids=len)
def test_fahrenheit_is_refused(names, rows):
    with pytest.raises(InputError, match=r"'air_temp'.*°F in place of °C.*--confirm"):
        checker(YEAR, names)(in_fahrenheit(rows))


@pytest.mark.parametrize(
    ("rows", "name", "factor", "unit"),
    [
        (NEXT, "wind", 1.944, "knots in place of m/s"),
        (NEXT, "wind", 3.6, "km/h in place of m/s"),
        (NEXT, "wind", 1 / 1.944, "m/s in place of knots"),
        (JULY, "wind", 3.6, "km/h in place of m/s"),
        (DAY[:1], "pressure", 100, "100 times"),
        (DAY[:1], "pressure", 1 / 33.86, "0.02953 times"),
        (DAY, "cloud", 100, "percent in place of fractions"),
        (DAY[:1], "humidity", 0.01, "fractions in place of percent"),
    ],
)
def test_other_scales_are_refused_unless_confirmed(rows, name, factor, unit):
    check, rows = checker(YEAR, NAMES), rows.assign(**{name: rows[name] * factor})
    with pytest.raises(InputError, match=f"'{name}'.*{unit}"):
        check(rows)
    assert not check(rows, confirm=[name.upper()]).blank.any()


def test_a_name_that_says_nothing_needs_the_whole_climate_to_match():
    check = checker(YEAR.rename(columns={"air_temp": "x1"}), ["x1", *ALONE[1:]])
    with pytest.raises(InputError, match=r"'x1'.*°F"):
        check(in_fahrenheit(NEXT).rename(columns={"air_temp": "x1"}))


@pytest.mark.parametrize("names", [NAMES, ALONE], ids=["with radiation", "alone"])
def test_july_is_forecast_and_marked_by_a_winter_model(names):
    check = checker(YEAR[YEAR["time"].dt.month <= 2], names)
    for rows in (JULY, JULY[:20], JULY[:1], JULY.drop(columns="time")):
        assert check(rows).beyond.mean() > 0.9
    with pytest.raises(InputError, match="°F"):
        check(in_fahrenheit(JULY))


def test_a_storm_and_a_wild_value_are_forecast_and_marked():
    check = checker(YEAR, NAMES)
    assert check(DAY.assign(wind=DAY["wind"] * 3.5)).beyond.any()
    wild = DAY.assign(air_temp=np.where(np.arange(20) == 3, 90, DAY["air_temp"]))
    assert check(wild).beyond[3] == 1


def slices(table, *keys):
    return [rows for key in keys for _, rows in list(table.groupby(key))[::10][:25]]


def test_real_gusts(real_data):
    table = pd.read_parquet(real_data / "tables/gust_germany.parquet").rename(columns={"station": "site"})
    table["time"] = pd.to_datetime(table["date"])
    check = checker(table[table["time"] < "2012"][::7], ["vmax", "vmean", "elev", "hsurf"])
    later = table[table["time"] >= "2012"]
    storms = [later[later["time"] == day] for day in later.groupby("time")["fx"].mean().nlargest(10).index]
    for rows in (*storms, pd.concat(storms), *slices(later, "time", "site")):
        check(rows)
    with pytest.raises(InputError, match="knots in place of m/s"):
        check(later.assign(vmax=later["vmax"] * 1.944, vmean=later["vmean"] * 1.944))


def test_real_roads(real_data):
    table = pd.read_csv(real_data / "tables/road_surface_data.csv.gz", nrows=20_000)
    table["time"] = pd.to_datetime(table["date"])
    temperatures = ["temp2m", "dwpt2m", "sfc_temp"]
    check = checker(table[table["time"] < "2019"], [*temperatures, "uplwav_flux", "wind10m", "tot_cloud"])
    later = table[table["time"] >= "2019"]
    for rows in slices(later, later["time"].dt.date):
        check(rows)
        with pytest.raises(InputError, match="°F in place of °C"):
            check(in_fahrenheit(rows, temperatures))


@pytest.mark.parametrize(
    ("name", "low", "high", "new"),
    [
        ("elev", 203, 319, 54),
        ("altitude_m", 406, 565, 42),
        ("hsurf", 810, 2960, 1),
        ("terrain", 0, 98, 1486),
        ("date_marker", 71, 101, 10),
    ],
)
def test_another_site_or_season_is_no_other_unit(name, low, high, new):
    check = checker(YEAR.assign(**{name: low + YEAR["site"] / 19 * (high - low)}), [*NAMES, name])
    assert check(JULY.assign(**{name: new})).beyond.all()


@pytest.mark.parametrize(("learnt", "given"), [(0.3, 300), (300, 0.3)])
def test_metres_and_kilometres_of_height_are_told_apart(learnt, given):
    check = checker(YEAR.assign(elev=learnt * (1 + YEAR["site"] / 19)), [*NAMES, "elev"])
    with pytest.raises(InputError, match=r"'elev'.*thousand"):
        check(DAY.assign(elev=given * (1 + DAY["site"] / 19)))
