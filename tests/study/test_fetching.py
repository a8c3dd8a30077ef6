import tomllib

import pytest
import tomli_w

import stormgrove as sg
from stormgrove.cli import main
from stormgrove.errors import InputError, NotPublishedError
from stormgrove.fields import scan
from stormgrove.recipe.files import open_recipe
from stormgrove.study.fetching import planned_downloads
from tests.builders.sampling import PACKAGE, build

RECIPE = """
data = "data"
features = [{ field = "skin_temperature" }, { field = "wind_speed_10m" }]
cases = { start = 2024-01-31, end = 2024-02-01, hours = [0, 12], issued = "1 h" }
sources.hrrr = { archive = "hrrr", path = "hrrr/{run:%Y%m%d%H}_f{lead:02}.grib2", lead = "2 h" }
observations.roads = { archive = "iem_rwis", path = "rwis/*_{valid:%Y%m}.csv", request.networks = "IA_RWIS" }
labels.road_temperature = { unit = "degC" }
targets = [{ column = "road_temperature" }]
"""
ERA5 = {"archive": "era5", "path": "era5/{valid:%Y%m}.grib", "lead": None, "address": None}


@pytest.fixture
def recipe(server, tmp_path):
    def write(source=None, **sections):
        given = tomllib.loads(RECIPE) | sections
        hrrr = given["sources"]["hrrr"] | {"address": server.address} | (source or {})
        given["sources"]["hrrr"] = {key: value for key, value in hrrr.items() if value is not None}
        given["observations"]["roads"]["address"] = server.address
        (path := tmp_path / "recipe.toml").write_text(tomli_w.dumps(given))
        return path

    return write


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(map(str, arguments)))
    return exit.value.code, "".join(capsys.readouterr())


def test_check_then_fetch_then_build(recipe, server, tmp_path, capsys):
    before = sg.check(path := recipe())
    # Four outputs of three fields at 1.3 MB, and two days of 60 stations at 20 kB.
    assert before.estimates["download"] == "about 18.1 MB"
    assert before.problems[0].startswith("Run `stormgrove fetch`")
    assert not server.asked and not (tmp_path / "data").exists()

    assert command(capsys, "fetch", path) == (0, "Files fetched: 6 (0.0 MB). Already there: 0.\n")
    after = sg.check(path)
    assert (after.problems, after.warnings, after.estimates.get("download")) == ([], [], None)
    samples = build(open_recipe(path).sample_side(), tmp_path / "data")
    assert len(samples) == 8
    assert samples.columns["road_temperature"][0] == pytest.approx((28 - 32) / 1.8, abs=1e-3)
    spans = sorted((each.query["sts"][0], each.query["ets"][0]) for each in server.asked if each.query)
    assert (spans[0][1], spans[1][0]) == ("2024-01-31T23:59:59Z", "2024-02-01T00:00:00Z")

    server.asked.clear()
    assert len(sg.fetch(path).cached) == 6 and not server.asked


def test_a_new_feature_is_noticed_and_fetched(recipe):
    sg.fetch(recipe())
    path = recipe(features=[{"field": "skin_temperature"}, {"field": "gust"}])
    assert "complete 4 of its files (about 5.2 MB)" in sg.check(path).problems[0]
    assert len(sg.fetch(path).downloaded) == 4
    assert not sg.check(path).problems


def test_lagged_members_share_files(recipe, tmp_path):
    members = [{"name": "new", "lacks": "gust"}, {"name": "old", "lag": "12 h"}]
    source = {"members": members, "runs_every": "12 h", "lead": "12 h"}
    features = [{"field": "skin_temperature", "shift": ["0 h", "12 h"]}, {"field": "gust"}]
    sg.fetch(recipe(source, features=features))
    held = sorted(each.name for each in scan(tmp_path / "data/hrrr/2024013012_f24.grib2"))
    assert held == ["gust", "skin_temperature"]


def test_exit_codes_tell_gaps_from_absence_and_failure(recipe, server, capsys):
    server.fail("grib2", 404)
    with pytest.raises(NotPublishedError, match="do not hold 4 of the 6"):
        sg.fetch(recipe())
    assert command(capsys, "fetch", recipe())[0] == 75
    server.faults.clear()
    server.fail("20240130", 503)
    status, text = command(capsys, "fetch", recipe())
    assert status == 1 and "2024013022_f02.grib2" in text and "permissions" not in text
    server.faults[0].kind = 404
    status, text = command(capsys, "fetch", recipe())
    assert status == 0 and "do not hold these" in text and "Already there: 5" in text


def test_era5_is_asked_for_the_domain_with_a_margin(recipe, server):
    domain = {"latitude": [47.2, 55], "longitude": [6, 15.1]}
    fetched = sg.fetch(recipe(ERA5, domain=domain))
    assert fetched.downloaded[:2] == ["era5/202401.grib", "era5/202402.grib"]
    assert {tuple(request["area"]) for _, request, _ in server.orders} == {(60, 1, 42, 21)}
    north, west, south, east = planned_downloads(open_recipe(recipe(ERA5, domain={"region": "Germany"})))[
        0
    ].area
    assert (north, west, south, east) == pytest.approx((60, 1, 42, 20), abs=1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"archive": "HRR"}, "Did you mean 'hrrr'"),
        ({"path": "hrrr/*.grib2"}, r"take the `\*` out"),
        ({"path": "hrrr/{run:%Y%m%d}.grib2"}, "would hold both"),
        ({"lead": None}, "which run"),
        ({"archive": "nam"}, "multiple of 6 h"),
        (ERA5, "does not bound an area"),
        (ERA5 | {"request": {"area": [40, 5, 50, 15]}}, "area cannot be"),
        (ERA5 | {"address": "http://127.0.0.1:9"}, "beside your key"),
    ],
)
def test_a_recipe_that_cannot_be_fetched_says_why(recipe, server, source, message):
    with pytest.raises(InputError, match=message):
        sg.fetch(recipe(source))
    assert not server.asked


def test_a_recipe_on_a_table_has_nothing_to_fetch(server):
    with pytest.raises(InputError, match="reads a table"):
        sg.fetch(PACKAGE / "demos" / "road.toml")
