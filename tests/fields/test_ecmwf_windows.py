"""ERA5, ERA5-Land and ECMWF's forecasts share their names, and none states its windows in NetCDF."""

import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.fields import scan
from tests.builders.model_files import eccodes_message, era5, hours

SHOWERS = [1, 3, 2, 1, 4, 0, 2, 1, 3, 1, 2, 5]
TOTALS = np.cumsum(SHOWERS)


def rain(amounts, *, step=1, first=1, spacing=0.25, from_store=False, **others):
    """Millimetres at each time, the first of which is `first` hours after 12 UTC."""
    variables = {"tp": ("m", np.array(amounts)[:, None, None] / 1000)} | others
    dataset = era5(variables, times=len(amounts)).assign_coords(
        valid_time=[hours(first + step * at) for at in range(len(amounts))],
        latitude=40 - spacing * np.arange(3),
        longitude=5 + spacing * np.arange(4),
    )
    return dataset if from_store else dataset.drop_vars("expver")


def with_run(dataset, run):
    return dataset.assign_coords(time=((), run, {"standard_name": "forecast_reference_time"}))


def with_steps(dataset):
    leads = (dataset["valid_time"].values - hours(0)) / np.timedelta64(1, "h")
    return dataset.assign_coords(step=("valid_time", leads, {"units": "hours"}))


def with_sea(dataset):
    return dataset.where(dataset["longitude"] > 5)


TOLD_APART = {
    "ERA5": rain(SHOWERS, from_store=True),
    "ERA5 without its marks": rain(SHOWERS),
    "ERA5 on the grid of ERA5-Land": rain(SHOWERS, spacing=0.1, from_store=True),
    "ERA5 named by its user": rain([1, 3]).assign_attrs(source="ERA5"),
    "ERA5 from GRIB": with_run(rain(SHOWERS, first=7), hours(6)),
    "ERA5-Land": rain(TOTALS, spacing=0.1, from_store=True),
    "ERA5-Land on a coast": with_sea(rain(TOTALS[:2], spacing=0.1, from_store=True)),
    "ERA5-Land named by its user": rain(TOTALS[:2]).assign_attrs(source="ERA5-Land"),
    "a forecast": with_run(rain(TOTALS[:2]), hours(0)),
    "a forecast from 18 UTC": with_run(rain(TOTALS, first=7), hours(6)),
    "a forecast with only its steps": with_steps(rain(TOTALS[:2])),
}
AMBIGUOUS = {
    "an hourly forecast without its run": rain(TOTALS),
    "a three-hourly one": rain(TOTALS, step=3),
    "one on the grid of ERA5-Land": rain(TOTALS, spacing=0.1),
    "two in a row": rain([*TOTALS[:6], *TOTALS[:6]]),
    "one step": rain([4]),
    "one step from 18 UTC": with_run(rain([4], first=9), hours(6)),
    "daily sums": rain(SHOWERS, step=24, first=12),
    "monthly means": rain([4], first=25 * 24 + 12, from_store=True),
    "running totals on ERA5's grid": rain(TOTALS, from_store=True),
    "one inland time on ERA5-Land's grid": rain([4], spacing=0.1, from_store=True),
    "the ensemble's mean, or every third hour": rain(SHOWERS, step=3, first=3, spacing=0.5, from_store=True),
    "a seasonal ensemble": rain(SHOWERS, from_store=True).drop_vars("number").expand_dims(number=range(25)),
}


@pytest.mark.parametrize("kind", TOLD_APART)
def test_the_second_hour_has_three_millimetres(index_of, kind):
    index = index_of(TOLD_APART[kind])
    assert index.read("precipitation", index.valid_times()[1], window="1 h")[0, -1] == pytest.approx(3)


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_an_ambiguous_window_is_refused(index_of, kind):
    index = index_of(AMBIGUOUS[kind])
    with pytest.raises(InputError, match=r"a\.nc does not say what span of time its precipitation covers"):
        index.find("precipitation", index.valid_times()[-1], window="1 h")


def test_radiation_and_gusts_of_an_unknown_window_are_refused_and_the_rest_is_read(index_of):
    others = {"ssrd": ("J m**-2", 3.6e6), "fg10": ("m s**-1", 20), "t2m": ("K", 280)}
    names = ["mean_downward_shortwave", "max_gust", "temperature_2m"]
    index = index_of(rain(TOTALS, step=3, first=3, **others), names=names)
    assert index.read("temperature_2m", hours(6))[0, 0] == 280
    for name in names[:2]:
        with pytest.raises(InputError, match="does not say what span of time"):
            index.find(name, hours(6), window="1 h")


def test_signed_fluxes_follow_the_rain(index_of):
    heat = "J m**-2", -36_000 * np.arange(1, 13)[:, None, None]
    index = index_of(rain(TOTALS, spacing=0.1, from_store=True, sshf=heat))
    assert index.read("mean_sensible_heat_flux", hours(5), window="1 h")[0, 0] == pytest.approx(10, 1e-4)


def test_daily_statistics_are_not_instants(index_of):
    history = "earthkit.transforms.aggregate.temporal.daily_reduce(2m_temperature_stream-oper, how=max, **{})"
    (record,) = index_of(era5({"t2m": ("K", 280)}, times=1).assign_attrs(history=history)).records
    assert (record.name, record.window) == ("max_temperature_2m", None)


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ({"paramId": 228, "marsClass": "l5", "stepType": "accum", "stepRange": "5-6"}, hours(0)),
        ({"paramId": 228, "marsClass": "od", "timeRangeIndicator": 0, "P1": 6}, hours(0)),
        ({"paramId": 49, "marsClass": "od", "timeRangeIndicator": 0, "P1": 6}, None),
    ],
)
def test_windows_that_grib1_misstates(tmp_path, keys, start):
    (tmp_path / "a").write_bytes(eccodes_message(1, "GRIB1", centre=98, typeOfLevel="surface", **keys))
    (record,) = scan(tmp_path / "a")
    assert (record.window_start, record.valid_time) == (start, hours(6))
