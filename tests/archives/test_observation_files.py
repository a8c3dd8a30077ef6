from datetime import datetime, timedelta

import pytest

from stormgrove.archives import Slot, download, observation_files, utc_now
from stormgrove.errors import InputError
from stormgrove.observations import read_observations
from tests.builders.archive_server import SPC_HEADER

DAY, JANUARY_5 = timedelta(days=1), datetime(2024, 1, 5)


def wanted(server, archive, path, day=JANUARY_5, days=1, **request):
    slot = Slot(path, day, day + (days - 1) * DAY, day, day + days * DAY)
    return observation_files(archive, [slot], request, server.address)


@pytest.mark.parametrize(
    ("archive", "path", "asked", "key", "kind", "first"),
    [
        ("spc_daily", "240105_rpts.csv", {}, "/climo/reports/240105_rpts.csv", "hail", 44.45),
        (
            "spc_daily",
            "20240105_wind_filtered.csv",
            {},
            "/climo/reports/240105_rpts_filtered_wind.csv",
            "wind_report",
            31.29,
        ),
        ("spc_database", "1955-2024_hail.csv.zip", {}, "/wcm/data/1955-2024_hail.csv.zip", "hail", 44.45),
        ("isd", "*.csv", {"stations": "725090-14739"}, "/2024/72509014739.csv", "gust", 11.8),
        (
            "ghcnh",
            "a.psv",
            {"stations": ["USW00014739"]},
            "/hourly/access/by-year/2024/psv/GHCNh_USW00014739_2024.psv",
            "gust",
            11.8,
        ),
        ("iem_asos", "*.csv", {"stations": ["bos"]}, "/cgi-bin/request/asos.py", "gust", 14.40),
        (
            "iem_rwis",
            "*.csv",
            {"networks": ["IA_RWIS"]},
            "/cgi-bin/request/rwis.py",
            "road_temperature",
            270.93,
        ),
    ],
)
def test_each_archive_gives_a_file_that_reads(server, tmp_path, archive, path, asked, key, kind, first):
    files = wanted(server, archive, path, **asked)
    fetched = download(files, tmp_path)
    assert not fetched.failed
    rows = read_observations(tmp_path / fetched.downloaded[0])
    assert rows.loc[rows["kind"] == kind, "value"].iloc[0] == pytest.approx(first, abs=0.01)
    assert download(files, tmp_path).cached
    assert [each.path for each in server.asked] == [key]


def test_iem_is_asked_in_utc_for_each_station(server, tmp_path):
    files = wanted(server, "iem_rwis", "*.csv", networks="MN_RWIS", stations=["MN001", "MN002"])
    assert download(files, tmp_path).downloaded == ["MN001.csv", "MN002.csv"]
    assert {
        key: value[0]
        for key, value in min(server.asked, key=lambda each: each.query["stations"]).query.items()
    } == {
        "network": "MN_RWIS",
        "stations": "MN001",
        "src": "atmos",
        "what": "txt",
        "tz": "UTC",
        "gis": "true",
        "sts": "2024-01-05T00:00:00Z",
        "ets": "2024-01-05T23:59:59Z",
    }


def test_a_longer_period_is_fetched_again_and_the_file_never_shrinks(server, tmp_path):
    for day in (JANUARY_5, JANUARY_5 + DAY, JANUARY_5):
        download(wanted(server, "iem_asos", "bos.csv", day, stations="BOS"), tmp_path)
    assert read_observations(tmp_path / "bos.csv")["time"].nunique() == 48
    assert len(server.asked) == 2


def test_a_file_that_is_still_growing_is_renewed(server, tmp_path, monkeypatch):
    files, counts = wanted(server, "ghcnh", "*.psv", stations="USW00014739"), []
    for days in (1, 1.01, 2, 30, 60):
        monkeypatch.setattr(
            "stormgrove.archives.observation_file.utc_now", lambda d=days: JANUARY_5 + d * DAY
        )
        download(files, tmp_path)
        counts.append(len(server.asked))
    assert counts == [1, 1, 2, 3, 3]


@pytest.mark.parametrize("fault", ["apology", "cut"])
@pytest.mark.parametrize(
    ("archive", "path", "asked"),
    [
        ("spc_daily", "240105_rpts.csv", {}),
        ("spc_database", "1955-2024_hail.csv.zip", {}),
        ("iem_asos", "a.csv", {"stations": "BOS"}),
    ],
)
def test_an_apology_or_half_a_file_is_not_cached(server, tmp_path, archive, path, asked, fault):
    server.fail("", fault)
    assert list(download(wanted(server, archive, path, **asked), tmp_path).failed) == [path]
    assert {each.name for each in tmp_path.iterdir()} <= {".fetch.lock"}


@pytest.mark.parametrize("service", ["asos", "rwis"])
def test_an_empty_result_is_absent(server, tmp_path, service):
    fetched = download(wanted(server, f"iem_{service}", "a.csv", networks=f"XX_{service}"), tmp_path)
    assert "no readings" in fetched.absent["a.csv"]
    assert not (tmp_path / "a.csv").exists()


def test_a_refusal_is_quoted_and_not_repeated(server, tmp_path):
    fetched = download(wanted(server, "iem_asos", "a.csv", days=500, networks="IA_ASOS"), tmp_path)
    assert "422 'Too many station-years" in fetched.failed["a.csv"]
    assert len(server.asked) == 1


def test_a_quiet_day_is_kept_but_an_unfinished_one_is_not(server, tmp_path):
    server.files["/climo/reports/240105_rpts_torn.csv"] = SPC_HEADER.format("F_Scale").encode()
    assert len(download(wanted(server, "spc_daily", "240105_rpts_*.csv"), tmp_path).downloaded) == 3
    assert (
        "not complete" in download(wanted(server, "spc_daily", "a.csv", utc_now()), tmp_path).absent["a.csv"]
    )


@pytest.mark.parametrize(
    ("archive", "path", "asked", "message"),
    [
        ("isd", "*.csv", {"day": datetime(2026, 1, 5), "stations": "72509014739"}, "GHCNh continues"),
        ("isd", "*.csv", {"days": 400, "stations": "72509014739"}, "each station and year"),
        ("isd", "*.csv", {"stations": "../../x"}, "72509014739"),
        ("isd", "*.csv", {"station": "72509014739"}, "Did you mean 'stations'"),
        ("iem_asos", "a.csv", {"stations": ["BOS", "ORD"]}, r"Put one `\*`"),
        ("iem_rwis", "a.csv", {"stations": "RAMI4"}, "needs networks"),
        ("spc_daily", "a.csv", {"days": 2}, "each day"),
        ("spc_database", "hail.csv", {}, "SPC's own name"),
        ("asos", "a.csv", {}, "Did you mean 'iem_asos'"),
    ],
)
def test_bad_requests_name_the_remedy(server, archive, path, asked, message):
    with pytest.raises(InputError, match=message):
        wanted(server, archive, path, **asked)
