from datetime import datetime, timedelta

import pytest

from stormgrove.archives import Era5File, download, still_to_fetch, utc_now
from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex

NOON = datetime(2020, 6, 30, 12)


def era5(*fields, times=(NOON,)):
    return [Era5File("era5.grib", frozenset(times), frozenset(fields), (56, 5, 47, 16))]


def test_surface_and_pressure_levels_end_in_one_file(server, tmp_path):
    fields = "temperature_2m", "wind_speed_500hPa", "vertical_velocity_500hPa"
    assert download(era5(*fields), tmp_path).downloaded
    common = {
        "product_type": ["reanalysis"],
        "year": ["2020"],
        "month": ["06"],
        "day": ["30"],
        "time": ["12:00"],
    }
    common |= {"area": [56, 5, 47, 16], "data_format": "grib", "download_format": "unarchived"}
    aloft = ["temperature", "u_component_of_wind", "v_component_of_wind", "vertical_velocity"]
    assert {dataset: request for dataset, request, _ in server.orders} == {
        "reanalysis-era5-single-levels": common | {"variable": ["2m_temperature"]},
        "reanalysis-era5-pressure-levels": common | {"variable": aloft, "pressure_level": ["500"]},
    }
    index = FieldIndex(tmp_path / "era5.grib")
    assert index.read("temperature_2m", NOON)[0, 0] == 270
    assert all(index.get(name, NOON) for name in fields)


def test_later_requests_ask_only_for_what_is_new(server, tmp_path):
    download(era5("temperature_2m"), tmp_path)
    more = era5("temperature_2m", "surface_pressure", times=[NOON, NOON + timedelta(days=1)])
    download(more, tmp_path)
    asked = sorted((*request["variable"], *request["month"]) for _, request, _ in server.orders[1:])
    assert asked == [("2m_temperature", "07"), ("surface_pressure", "06"), ("surface_pressure", "07")]
    assert len(FieldIndex(tmp_path / "era5.grib").records) == 4
    assert still_to_fetch(more, tmp_path) == {}


@pytest.mark.parametrize(
    ("fault", "message"), [(403, "licences not accepted"), ("apology", "no 2m_temperature")]
)
def test_a_refusal_or_an_apology_is_not_kept(server, tmp_path, fault, message):
    server.fail("execution", fault)
    assert message in download(era5("temperature_2m"), tmp_path).failed["era5.grib"]
    assert not (tmp_path / "era5.grib").exists()


def test_the_last_days_are_not_published(server, tmp_path):
    today = utc_now().replace(minute=0, second=0, microsecond=0)
    assert "days behind" in download(era5("temperature_2m", times=[today]), tmp_path).absent["era5.grib"]
    assert not server.asked


def test_what_is_missing_is_named(server, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="ERA5 has no temperature_810hPa"):
        still_to_fetch(era5("temperature_810hPa"), tmp_path)
    monkeypatch.delenv("CDSAPI_KEY")
    monkeypatch.setenv("CDSAPI_RC", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="cdsapirc"):
        download(era5("temperature_2m"), tmp_path)
