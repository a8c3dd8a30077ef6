import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import pytest
import xarray as xr

from stormgrove.cli import main
from stormgrove.errors import InputError, NotPublishedError
from stormgrove.learn import Model
from stormgrove.learn.components import Component
from stormgrove.samples import stored_definitions
from stormgrove.study import live
from stormgrove.study.forecasting import forecast
from stormgrove.tables import Feature
from tests.builders.archive_server import HOUR
from tests.builders.explained import linear
from tests.builders.sampling import PACKAGE, sampling

RUN = datetime(2024, 1, 5, 7)
HRRR = {"archive": "hrrr", "path": "/elsewhere/{run}_{lead}", "lead": "2 h", "delay": "1 h"}
FROZEN = {"name": "x", "field": "skin_temperature", "hours_in_a_row": "<= 0 degC", "warm_up": "3 h"}


def model_of(feature=FROZEN, source=HRRR, slope=1, **sections):
    """It forecasts its one feature. The server's ground is always frozen."""
    settings = sampling(features=[feature], sources={"model": source} if source else {}, **sections)
    components = (Component(linear([slope])),)
    return Model("amount", "y", (Feature("x"),), components, sampling=stored_definitions(settings))


@pytest.fixture
def issue(server, tmp_path):
    """Forecast `after` hours from RUN, when the server has the runs up to `newest` hours from it."""

    def issue(newest, after=None, model=None, out="road.nc", **options):
        server.is_published = lambda run, lead: run <= RUN + newest * HOUR or lead < 3
        now = RUN + (newest + 1.5 if after is None else after) * HOUR
        latest = {"address": server.address, "now": now, "last_lead": 4} | options
        return forecast(model or model_of(), latest=latest, out=tmp_path / out)

    return issue


def series(result):
    return result["forecast"][:, 0, 0].to_numpy().tolist()


def runs(result):
    return {each.to_pydatetime() for each in result["run"].to_series()}


def test_all_leads_of_the_newest_complete_run_with_warm_counters(issue, server, tmp_path):
    result = issue(0, last_lead=None)
    assert runs(result) == {RUN}
    assert list(result.indexes["time"]) == [RUN + lead * HOUR for lead in range(2, 19)]
    assert series(result) == list(range(4, 21))
    assert not result["cold_start"].any() and "fallback" not in result.attrs
    # The unfinished 08 UTC run cost one request. Each of 17 leads and 3 earlier hours cost one for its field.
    assert sum("t08z" in each.path for each in server.asked) == 1
    assert sum(bool(each.range) for each in server.asked) == 20
    assert sorted(each.name for each in tmp_path.iterdir()) == [".live", "road.nc"]


def test_later_runs_carry_the_state_and_the_folder_does_not_grow(issue, server, tmp_path):
    firsts, sizes = [], []
    for hour in (0, 1, 2, 5, 6, 7, 8, 9):
        server.asked.clear()
        firsts.append(series(issue(hour))[0])
        sizes.append(len(list((tmp_path / ".live").rglob("*"))))
    assert firsts == [4, 5, 6, 9, 10, 11, 12, 13]
    assert sum(bool(each.range) for each in server.asked) == 3
    assert sizes[-1] == sizes[-2]


def test_after_a_long_stop_the_counters_are_warmed_again(issue):
    issue(0)
    assert series(issue(24))[0] == 4


def test_a_rerun_does_nothing_until_something_changes(issue, server, tmp_path):
    issue(0)
    issue(1)
    written = (tmp_path / "road.nc").stat().st_mtime_ns
    server.asked.clear()
    assert issue(1) is None
    assert (len(server.asked), (tmp_path / "road.nc").stat().st_mtime_ns) == (1, written)
    (tmp_path / "road.nc").unlink()
    assert series(issue(1)) == [5, 6, 7]
    assert series(issue(1, model=model_of(slope=2))) == [10, 12, 14]


def test_a_late_run_falls_back_visibly_and_is_used_when_it_comes(issue, tmp_path):
    issue(0)
    with pytest.raises(NotPublishedError, match="2024-01-05 08 UTC is not complete"):
        issue(0, after=3.2, fall_back=0)
    assert series(issue(0, after=3.2)) == [4, 5, 6]
    with xr.open_dataset(tmp_path / "road.nc") as written:
        assert "08 UTC is late, so this forecast is from that of 2024-01-05 07" in written.attrs["fallback"]
    assert issue(0, after=3.4) is None
    with pytest.raises(NotPublishedError, match="nor is any back to 2024-01-05 08"):
        issue(0, after=4.2)
    arrived = issue(1, after=3.6)
    assert (series(arrived), arrived.attrs.get("fallback")) == ([5, 6, 7], None)


def test_a_run_with_a_hole_is_not_complete_but_history_may_have_one(issue, server):
    server.fail("t07z.wrfsfcf03|t05z", 404)
    result = issue(0)
    assert (runs(result), series(result)) == ({RUN - HOUR}, [4, 5, 6])


def test_a_failure_keeps_the_old_product_and_state(issue, server, tmp_path, monkeypatch):
    issue(0)
    before = (tmp_path / "road.nc").read_bytes()
    server.fail("t08z.wrfsfcf03.grib2$", "cut")
    with pytest.raises(ConnectionError, match="f003"):
        issue(1)
    server.faults.clear()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("stormgrove.products.write_product", lambda *_: 1 / 0)
        issue(1)
    assert (tmp_path / "road.nc").read_bytes() == before
    assert series(issue(1)) == [5, 6, 7]


def test_an_unreadable_state_is_replaced(issue, tmp_path):
    issue(0)
    next(tmp_path.rglob("state-*")).write_bytes(b"PK")
    with pytest.warns(UserWarning, match="unreadable"):
        assert series(issue(1))[0] == 4


def test_two_at_once_forecast_once(issue):
    with ThreadPoolExecutor(2) as pool:
        assert sorted(each is None for each in pool.map(issue, (0, 0))) == [False, True]


def test_waiting_too_long_for_another_forecast_means_later(issue, server, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_WAIT", 0.01)
    holding = live.latest_run(
        model_of(), [tmp_path / "road.nc"], address=server.address, now=RUN, last_lead=2
    )
    with holding, ThreadPoolExecutor(1) as pool, pytest.raises(NotPublishedError, match="Another forecast"):
        pool.submit(issue, 0).result()


def test_each_run_can_have_its_own_file(issue, tmp_path):
    for hour in (0, 1):
        result = issue(hour, out="past/{run:%Y%m%d}/road_{run:%H}.nc", folder=tmp_path / "kept")
    assert sorted(each.name for each in (tmp_path / "past/20240105").iterdir()) == [
        "road_07.nc",
        "road_08.nc",
    ]
    assert series(result)[0] == 5


def test_six_hourly_runs_of_another_model_carry_state_too(issue, server):
    first, second = (issue(hour, after=hour + 4, archive="rrfs", last_lead=9) for hour in (5, 11))
    assert (series(first), series(second)[0]) == (list(range(4, 12)), 10)
    assert all(each.path.startswith("/rrfs.") for each in server.asked)


def test_a_day_long_window_takes_its_own_runs(issue):
    feature = {"name": "x", "field": "precipitation", "over": "sum"}
    source = HRRR | {"lead": "12 h", "runs_every": "24 h"}
    result = issue(
        0, model=model_of(feature, source, cases={"hours": [12], "window": ["0 h", "24 h"]}), last_lead=None
    )
    assert (runs(result), series(result)) == ({datetime(2024, 1, 5)}, [24])


def test_an_ensemble_waits_for_its_members_until_it_is_overdue(issue, server):
    source = HRRR | {"archive": "rrfs_members", "runs_every": "6 h", "members": ["m001", "m002", "m003"]}
    model = model_of({"name": "x", "field": "gust"}, source)
    server.fail("/12/m002", 404)
    assert runs(issue(5, after=8, model=model)) == {RUN - HOUR}
    overdue = issue(5, after=9.5, model=model)
    assert (runs(overdue), series(overdue)) == ({RUN + 5 * HOUR}, [8, 8, 8])
    assert any("m002 was left out" in each for each in json.loads(overdue.attrs["warnings"]))


def test_sources_that_run_at_different_rates_give_the_trained_times(issue):
    sources = {"hrrr": HRRR, "rrfs": HRRR | {"archive": "rrfs", "runs_every": "6 h", "lead": "6 h"}}
    settings = sampling(features=[{"name": "x", "field": "gust"}], sources=sources)
    model = replace(model_of(), sampling=stored_definitions(settings))
    result = issue(0, model=model)
    # Only hour 2 of HRRR is read, and the unfinished 08 UTC run has that already.
    assert (list(result.indexes["time"]), series(result)) == ([RUN + 3 * HOUR], [8])


def test_lagged_members_end_with_the_oldest_run(issue):
    source = HRRR | {"members": ["new", {"name": "old", "lag": "3 h"}]}
    result = issue(0, model=model_of({"name": "x", "field": "gust"}, source), last_lead=None)
    assert (runs(result), series(result)) == ({RUN}, [8] * 14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"archive": "era5"}, "not a forecast model's archive"),
        ({"last_lead": 1}, "first lead is 2 h"),
        ({"fall_back": -1}, "from 0 to 48"),
        ({"out": "road_{day}.nc"}, "only placeholder"),
        ({"model": {"source": None}}, "--archive"),
        ({"model": {"feature": {"name": "x", "field": "echo_top"}}}, "echo_top"),
    ],
)
def test_bad_input_is_no_reason_to_try_later(issue, options, message):
    with pytest.raises(InputError, match=message) as caught:
        issue(0, **options | {"model": model_of(**options.get("model", {}))})
    assert not isinstance(caught.value, NotPublishedError)


def test_a_model_without_a_source_is_given_one(issue):
    assert series(issue(0, model=model_of(source=None), archive="hrrr")) == [4, 5, 6, 7]


def test_the_demos_features_from_the_command_line(server, tmp_path, capsys):
    settings = sampling(PACKAGE / "demos" / "road.toml")
    features = tuple(Feature(each.name) for each in settings.features)
    components = (Component(linear([1] + [0] * (len(features) - 1))),)
    Model("amount", "y", features, components, sampling=stored_definitions(settings)).save(
        tmp_path / "model.sgm"
    )

    def status():
        options = ["--latest", "--address", server.address, "--last-lead", "3", "--out", tmp_path / "road.nc"]
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, ["forecast", tmp_path / "model.sgm", *options])))
        return exit.value.code

    server.fail("", 404)
    assert status() == 75
    server.faults[0].kind = 503
    assert status() == 1
    server.faults.clear()
    assert status() == 0
    with xr.open_dataset(tmp_path / "road.nc") as written:
        assert series(written) == pytest.approx([271 - 273.15] * 2, abs=1e-3)
