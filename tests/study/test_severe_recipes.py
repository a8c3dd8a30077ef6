import shutil
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyproj import Proj

from stormgrove.archives.inventory import read_inventory, stored_as
from stormgrove.fields import load_catalogue, scan
from stormgrove.grids import boxes, named_grid
from stormgrove.learn import choose_features, make_folds
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import changed
from stormgrove.samples import needed_inputs, planned_columns
from stormgrove.study.checking import check
from stormgrove.study.templates import shipped_recipes
from stormgrove.study.variants import variants_of
from tests.builders.sampling import HOUR, build, sampling, write_output

CONE = Proj(proj="lcc", lat_0=25, lat_1=25, lon_0=-95, R=6371229)


def shipped(name, **changes):
    return changed(load_recipe(shipped_recipes()[name]), changes)


def one_day(name, day, **changes):
    return shipped(name, cases={"start": day, "end": day}, **changes)


def box_of(latitude, longitude):
    """Rows and columns of grid 211, by pyproj alone."""
    x, y = (np.array(CONE(longitude, latitude)).T - CONE(-133.459, 12.19)).T / 81270.5
    return np.rint(y).astype(int), np.rint(x).astype(int)


def test_designs_and_subsets_have_the_columns_that_the_papers_counts_give():
    recipe = shipped("severe")
    features = planned_columns(recipe.sample_side()).features
    variants = variants_of(recipe, recipe.targets[0])
    counts = {each.name: len(choose_features(features, each.learner)) for each in variants}
    assert (counts["forecast"], counts["EM1"], counts["IM"]) == (34 * 9, 34, 32 * 10 - 8 + 2)
    subsets = {"storm only": 7, "environment only": 18, "index only": 7, "no storm": 25, "no index": 25}
    for subset, fields in (subsets | {"no environment": 14}).items():
        assert (counts[f"EM {subset}"], counts[f"EM1 {subset}"]) == (9 * (fields + 2), fields + 2)
    assert (counts["IM storm only"], counts["IM no lagged HRRR"]) == (7 * 10 - 4 + 2, 314 - 32)


@pytest.mark.parametrize(("method", "unused_days"), [("sound", 2), ("paper", 0)])
def test_the_papers_days_fall_into_its_sixteen_folds(method, unused_days):
    recipe = shipped("severe", method=method).as_run()
    split = variants_of(recipe, recipe.targets[0])[0].split
    folds = make_folds(pd.DataFrame({"time": pd.date_range("2018-04-01 12:00", periods=653)}), split, 0).folds
    assert [len(fold.test) for fold in folds] == [41] * 13 + [40] * 3
    assert folds[0].train[0] == 41 + unused_days


def test_members_give_the_hours_of_the_convective_day():
    leads = {}
    for each in needed_inputs(one_day("severe", date(2020, 5, 23))):
        leads.setdefault(each.member, []).append(each.lead // HOUR)
    assert len(leads) == 10
    assert (leads["nssl"], leads["nssl_lagged"]) == ([*range(13, 37)], [*range(25, 49)])
    assert leads["hrrr_lagged"] == [*range(25, 37)]


@pytest.mark.parametrize(
    ("name", "inventory", "run", "lead"),
    [
        ("severe", "hrrr_2025080100_wrfsfcf24.idx", datetime(2025, 8, 1), 24),
        ("severe-hrrr", "hrrr_2025080100_wrfsfcf24.idx", datetime(2025, 8, 1), 24),
        ("severe-hrrr", "hrrr_2022101409_wrfsfcf05.idx", datetime(2022, 10, 14, 9), 5),
        ("severe-rrfs", "rrfs_2024020118_prslevf04.inv", datetime(2024, 2, 1, 18), 4),
    ],
)
def test_real_inventories_hold_every_field(real_data, name, inventory, run, lead):
    offered = read_inventory((real_data / "idx" / inventory).read_text(), run, lead * HOUR, load_catalogue())
    wanted = {field for each in needed_inputs(one_day(name, run.date())) for field in each.fields}
    assert len(wanted) > 25
    assert [field for field in wanted if not stored_as(field, offered)] == []


def test_rrfs_members_are_not_asked_for_what_they_do_not_publish():
    wanted = " ".join(needed_inputs(one_day("severe-rrfs", date(2026, 9, 20)))[0].fields)
    assert not [word for word in ("most_unstable", "storm_motion", "lifted", "_1000m") if word in wanted]


@pytest.mark.parametrize(("name", "members"), [("severe-hrrr", 3), ("severe-rrfs", 5)])
def test_check_says_what_will_be_downloaded(tmp_path, name, members):
    found = check(one_day(name, date(2026, 9, 20)), data=tmp_path)
    assert found.estimates["files"] == 24 * members
    # Some thirty fields of about a megabyte in every file.
    size, unit = found.estimates["download"].split()[1:]
    assert unit == "GB" and 25e-3 < float(size) / (24 * members) < 60e-3


def still_day(folder, day):
    """`severe-hrrr` on a whole day of the same weather everywhere, with the day's own report files."""
    recipe = one_day("severe-hrrr", day, sources={"hrrr": {"step": "24 h", "members": ["00z"]}})
    air = {
        "temperature_2m": 300,
        "dewpoint_2m": 294,
        "temperature_700hPa": 280.05,
        "temperature_500hPa": 261.15,
        "height_700hPa": 3000,
        "height_500hPa": 5700,
        "surface_pressure": 100_000,
        "most_unstable_cape": 2000,
        "surface_cape": 1500,
        "most_unstable_cin": -80,
        "surface_cin": -125,
        "storm_relative_helicity_0_1km": 150,
        "storm_relative_helicity_0_3km": 200,
        "u_wind_500hPa": 20,
        "v_wind_925hPa": 8,
        "u_storm_motion": 10,
        "reflectivity_1000m": 30,
        "echo_top": -999,
    }
    (needed,) = needed_inputs(recipe)
    values = {name: 270 if "hPa" in name and name[0] in "td" else 0 for name in needed.fields} | air
    for is_extreme, window in (False, None), (True, 24 * HOUR):
        own = {name: each for name, each in values.items() if name.startswith("max_") == is_extreme}
        part = write_output(
            folder / "part", needed.run, needed.valid, own, named_grid("ncep212"), window=window
        )
        (path := folder / needed.paths[0]).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(part.read_bytes())
    return build(recipe.sample_side(), folder)


def test_the_indices_by_hand(tmp_path):
    (tmp_path / "spc").mkdir()
    for name, size in {"hail": "Size", "wind": "Speed", "torn": "F_Scale"}.items():
        (tmp_path / f"spc/240426_rpts_{name}.csv").write_text(
            f"Time,{size},Location,County,State,Lat,Lon,Comments\n"
        )
    samples = still_day(tmp_path, date(2024, 4, 26))
    expected = {
        "lapse_rate_700hPa_500hPa": 7,
        "supercell_composite": 2 * 4 * 1 * 40 / 80,
        "significant_tornado": 1 * 1 * 1 * 1 * 75 / 150,
        "significant_hail": 2000 * 13.6 * 7 * 12 * 20 / 42e6,
        "energy_helicity_0_1km": 1500 * 150 / 160_000,
        "energy_helicity_0_3km": 1500 * 200 / 160_000,
        "cape_shear": 40_000,
        "cape_ratio": 0.75,
        "critical_angle": 90,
        "echo_top": 0,
    }
    for name, value in expected.items():
        assert_allclose(samples.column(name), value, rtol=1e-4, err_msg=name)
    assert samples.column("n30dbz").mean() == pytest.approx(4, rel=0.1)
    assert not samples.column("hail").any()


def test_labels_of_the_real_reports_of_31_may_2013(real_data, tmp_path):
    (tmp_path / "spc").mkdir()
    lists = {}
    for name in "hail", "wind", "torn":
        path = shutil.copyfile(real_data / f"spc/0531_{name}.csv", tmp_path / f"spc/130531_rpts_{name}.csv")
        rows = pd.DataFrame([line.split(",")[:7] for line in path.read_text().splitlines()[1:]])
        lists[name] = rows[[1, 5, 6]].apply(pd.to_numeric, errors="coerce").to_numpy()
    samples = still_day(tmp_path, date(2013, 5, 31))
    hail, wind = lists["hail"], lists["wind"]
    expected = {
        "hail": hail[hail[:, 0] >= 100],
        "wind": wind[~(wind[:, 0] < 58)],
        "tornado": lists["torn"],
        "hail_significant": hail[hail[:, 0] >= 200],
        "wind_significant": wind[wind[:, 0] >= 74],
    }
    for name, reports in expected.items():
        marked = samples.columns.query(f"{name} == 1")
        hit = set(zip(*box_of(reports[:, 1], reports[:, 2]), strict=True))
        assert set(zip(marked["grid_row"], marked["grid_column"], strict=True)) == hit != set(), name


def test_real_hrrr_fields_reach_80_km_as_pyproj_and_pandas_say(real_data, tmp_path):
    path = real_data / "grib/hrrr_2023072206_f01_tsfc.grib2"
    settings = sampling(
        sources={"hrrr": {"path": str(path), "lead": "1 h"}},
        cases={"start": date(2023, 7, 22), "hours": [7], "issued": "0 h"},
        places={"grid": "ncep211"},
        domain={"region": "conus"},
        features=[
            {"name": how, "field": "skin_temperature", "remap": how} for how in ("max", "min", "budget")
        ],
    )
    samples = build(settings, tmp_path)
    row, column = samples.column("grid_row"), samples.column("grid_column")
    (skin,) = scan(path)
    values, latitude, longitude = skin.read(), skin.grid.latitude.ravel(), skin.grid.longitude.ravel()
    box = np.dot([1000, 1], box_of(latitude, longitude))
    found = pd.Series(values.ravel()).groupby(box).agg(["max", "min"]).loc[1000 * row + column]
    assert_allclose(samples.values[:, :2], found)

    hrrr = Proj(proj="lcc", lat_0=38.5, lat_1=38.5, lon_0=-97.5, R=6371229)
    north, east = np.mgrid[-2:3, -2:3].reshape(2, 25, 1) / 5
    x0, y0 = CONE(-133.459, 12.19)
    x, y = hrrr(*CONE(x0 + 81270.5 * (column + east), y0 + 81270.5 * (row + north), inverse=True))
    x0, y0 = hrrr(-122.719528, 21.138123)
    nearest = values[np.rint((y - y0) / 3000).astype(int), np.rint((x - x0) / 3000).astype(int)]
    assert_allclose(samples.column("budget"), nearest.mean(axis=0), atol=0.02)

    records = scan(real_data / "grib/hrrr_2022101401_subh_refc_vbdsf.grib2")
    echo = next(each for each in records if each.name == "composite_reflectivity").read()
    counts = boxes(skin.grid, named_grid("ncep211")).count(echo, at_least=30)[row, column]
    assert_allclose(counts, pd.Series(echo.ravel() >= 30).groupby(box).sum().loc[1000 * row + column])
    assert counts.max() > 30
