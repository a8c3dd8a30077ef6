from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, Record
from stormgrove.grids import named_grid
from stormgrove.recipe.sampling import Sampling
from stormgrove.samples import formula, planned_columns, registry, stored_definitions
from tests.builders.sampling import (
    COLUMNS,
    HOUR,
    IOWA,
    ROWS,
    START,
    build,
    hourly,
    hourly_recipe,
    sampling,
    write_output,
    write_rwis,
)

NOON = {"hours": [12]}
WINDOW = {"hours": [12], "window": ["0 h", "3 h"]}


def one_run(folder, fields, leads=(3, 4, 5), grid=IOWA):
    run = START + 10 * HOUR
    for lead in leads:
        valid = run + lead * HOUR
        write_output(folder / f"{valid:%Y%m%d%H}.grib2", run, valid, fields(lead), grid)


def on_grid(samples, name):
    return samples.column(name).reshape(IOWA.shape)


@pytest.fixture
def own_formulas(monkeypatch):
    monkeypatch.setattr(registry, "_FORMULAS", dict(registry.known_formulas()))


def test_fields_differences_units_and_the_calendar(tmp_path):
    hourly(
        tmp_path,
        [12],
        lambda _: {"temperature_2m": 275, "skin_temperature": 270, "vegetation_type": 12 + ROWS},
    )
    features = [
        {"name": "air", "field": "temperature_2m", "unit": "degF"},
        {"name": "gap", "field": "temperature_2m", "minus": "skin_temperature", "unit": "degF"},
        {"name": "wide", "field": "temperature_2m", "minus": "skin_temperature", "threshold": "> 4 degC"},
        {"field": "days_from_date", "options": {"month": 1, "day": 1}},
        {"field": ["hour_of_day", "urban", "latitude"]},
    ]
    samples = build(hourly_recipe(features, cases=NOON), tmp_path)
    assert_allclose(samples.values[0, :5], [35.33, 9, 1, 9, 12], atol=1e-3)
    assert_array_equal(on_grid(samples, "urban"), ROWS == 1)
    assert_allclose(samples.values[:, -1], IOWA.latitude.ravel(), atol=1e-4)


def test_an_index_is_made_each_hour_before_the_window_is_summed_up(tmp_path):
    cape, helicity = {3: 3200, 4: 1600, 5: 0}, {3: 0, 4: 100, 5: 400}
    one_run(
        tmp_path, lambda lead: {"surface_cape": cape[lead], "storm_relative_helicity_0_1km": helicity[lead]}
    )
    features = [
        {"field": "energy_helicity_0_1km", "over": "max"},
        *({"name": over, "field": "surface_cape", "over": over} for over in ("min", "mean", "sum")),
        {"name": "then", "field": "surface_cape", "at_largest": "energy_helicity_0_1km"},
    ]
    assert_allclose(
        build(hourly_recipe(features, cases=WINDOW), tmp_path).values[0], [1, 0, 1600, 4800, 1600]
    )


def test_no_echo_enters_no_mean_unless_it_is_given_a_value(tmp_path):
    one_run(tmp_path, lambda lead: {"echo_top": {3: np.nan, 4: 3000, 5: 6000}[lead]})
    features = [
        {"field": "echo_top", "over": "mean"},
        {"name": "filled", "like": "echo_top", "if_missing": 0},
    ]
    assert_allclose(build(hourly_recipe(features, cases=WINDOW), tmp_path).values[0], [4500, 3000])


def test_running_totals_are_differenced(tmp_path):
    run = START + 10 * HOUR
    for lead, total in {1: 1, 2: 2, 3: 5, 4: 5, 5: 9}.items():
        valid = run + lead * HOUR
        write_output(
            tmp_path / f"{valid:%Y%m%d%H}.grib2", run, valid, {"precipitation": total}, window=lead * HOUR
        )
    features = [{"name": over, "field": "precipitation", "over": over} for over in ("total", "max")]
    samples = build(hourly_recipe([*features, {"field": "precipitation"}], cases=WINDOW), tmp_path)
    assert_allclose(samples.values[0], [7, 4, 1])


def test_boxes_take_their_peak_hour_and_point(tmp_path):
    fine, coarse = named_grid("hrrr").crop(slice(600, 690), slice(960, 1050)), named_grid("ncep211")
    rng = np.random.default_rng(0)
    updraft, echo = rng.uniform(0, 30, (2, 6, *fine.shape)).round(3) * [[[[1]]], [[[2]]]]
    one_run(
        tmp_path, lambda lead: {"max_updraft": updraft[lead], "reflectivity_1000m": echo[lead]}, grid=fine
    )
    index = FieldIndex(tmp_path)
    updraft, echo = (
        np.array([index.read(name, time) for time in index.valid_times()])
        for name in ("max_updraft", "reflectivity_1000m")
    )
    features = [
        {"field": "max_updraft", "over": "max"},
        {"name": "there", "field": "reflectivity_1000m", "at_largest": "max_updraft"},
        {"name": "n30", "field": "strong", "at_largest": "max_updraft", "remap": "count"},
        {"name": "mean", "field": "reflectivity_1000m", "over": "mean", "remap": "mean"},
    ]
    derived = {"strong": {"field": "reflectivity_1000m", "threshold": ">= 30 dBZ"}}
    samples = build(
        hourly_recipe(features, cases=WINDOW, places={"grid": "ncep211"}, derived=derived), tmp_path
    )
    box = coarse.box_index(fine.latitude, fine.longitude)
    assert 6 <= len(samples) <= 16
    for values, row, column in zip(
        samples.values, *map(samples.column, ("grid_row", "grid_column")), strict=True
    ):
        up, dbz = (each[:, box == row * 93 + column] for each in (updraft, echo))
        hour, point = np.unravel_index(up.argmax(), up.shape)
        assert_allclose(values, [up.max(), dbz[hour, point], (dbz[hour] >= 30).sum(), dbz.mean()], rtol=1e-5)


def test_neighbours_and_smoothing_come_before_the_mask(tmp_path):
    hourly(tmp_path, [12], lambda _: {"surface_cape": 100 * ROWS + COLUMNS})
    features = [{"name": "cape", "field": "surface_cape"}, {"like": "cape", "neighbours": 1}]
    features.append({"name": "smooth", "like": "cape", "smooth": "1.5 km"})
    north = {"latitude": [float(IOWA.latitude[2].max()) + 1e-3, 90]}
    samples = build(
        hourly_recipe(features, cases=NOON, domain=north, places={"grid": "native", "margin": 1}), tmp_path
    )
    assert set(samples.column("grid_row")) == {3, 4} and set(samples.column("grid_column")) == set(
        range(1, 7)
    )
    assert len(samples.features) == 10
    assert_allclose(samples.column("cape_s1e1") - samples.column("cape"), -99, atol=0.05)
    assert samples.features[samples.names.index("cape_s1e1")].offset == (-1, 1)
    assert_allclose(samples.column("smooth"), samples.column("cape"), atol=0.2)


def test_lags_reach_back_to_earlier_runs_and_each_field_is_decoded_once(tmp_path, monkeypatch):
    hourly(tmp_path, range(8, 15), lambda hour: {"temperature_2m": 260 + hour})
    reads, read = [], Record._read
    monkeypatch.setattr(Record, "_read", lambda self, known: reads.append(self) or read(self, known))
    features = [{"field": "temperature_2m", "shift": ["-3 h", "-2 h", "0 h"]}]
    samples = build(hourly_recipe(features, cases={"hours": [11, 12, 13]}), tmp_path)
    assert samples.names == ["temperature_2m_3h_before", "temperature_2m_2h_before", "temperature_2m"]
    assert [each.lag for each in samples.features] == [3, 2, None]
    assert_allclose(samples.values[:: IOWA.size], [[268, 269, 271], [269, 270, 272], [270, 271, 273]])
    assert len(reads) == 6


def ensemble(members, features, **cases):
    source = {"path": "{member}/{run:%H}_{lead:02}.grib2", "lead": "2 h", "members": members}
    return hourly_recipe(features, cases=NOON | cases, sources={"wrf": source})


def test_absent_members_are_named_and_never_zero(tmp_path):
    for member in range(8):
        fields = {"surface_cape": 2000 if member < 4 else 0}
        write_output(tmp_path / f"m{member}/10_02.grib2", START + 10 * HOUR, START + 12 * HOUR, fields)
    features = [
        {"name": "fraction", "field": "surface_cape", "threshold": "> 1000 J/kg"},
        {"name": "cape", "field": "surface_cape", "members": ["max", "spread", "each"]},
    ]
    samples = build(ensemble([f"m{each}" for each in range(10)], features), tmp_path)
    assert_array_equal(samples.values[0], [0.5, 2000, 1000, *[2000] * 4, *[0] * 4, np.nan, np.nan])
    assert list(samples.notes["absent_members"]) == ["m8", "m9"]
    with pytest.raises(InputError, match=r"m8.10_02\.grib2 is missing"):
        build(ensemble([f"m{each}" for each in range(10)], features, least_members=0.9), tmp_path)


def test_lagged_members_may_lack_hours_and_fields(tmp_path):
    for run, leads in {10: (3, 4, 5), 4: (9, 10)}.items():
        for lead in leads:
            fields = {"surface_cape": 100 * run + lead} | ({"gust": 9} if run == 10 else {})
            write_output(
                tmp_path / f"a/{run:02}_{lead:02}.grib2",
                START + run * HOUR,
                START + (run + lead) * HOUR,
                fields,
            )
    old = {
        "name": "old",
        "id": "a",
        "lag": "6 h",
        "last_lead": "10 h",
        "lacks": "gust",
        "in_statistics": False,
    }
    features = [{"field": ["surface_cape", "gust"], "over": "max", "members": ["mean", "each"]}]
    samples = build(ensemble(["a", old], features, **WINDOW), tmp_path)
    assert samples.names == ["surface_cape", "surface_cape_a", "surface_cape_old", "gust", "gust_a"]
    assert_allclose(samples.values[0], [1005, 1005, 410, 9, 9])
    assert (samples.features[2].member, samples.features[2].model, samples.features[2].lag) == (
        "old",
        "wrf",
        6,
    )
    assert not samples.notes["messages"]


def test_a_formula_from_python_sees_only_the_points_needed_and_is_never_stale(tmp_path, own_formulas):
    hourly(tmp_path, [12], lambda _: {"temperature_2m": 270 + COLUMNS})
    write_rwis(tmp_path / "rwis.csv", [("A", (2, 2.5), START + 12 * HOUR, [1])])
    sizes = []
    formula("frost", ["temperature_2m"], unit="K")(lambda air: sizes.append(air.size) or 273 - air)
    settings = hourly_recipe(
        [{"field": "frost"}],
        cases=NOON,
        places={"sample": "bilinear"},
        observations={"rwis": {"path": "rwis.csv", "options": {"zone": "UTC"}}},
        labels={"road_temperature": {}},
    )
    assert_allclose(build(settings, tmp_path).values, [[0.5]], atol=2e-3)
    assert sizes == [2]
    formula("frost", ["temperature_2m"], unit="K")(lambda air: 274 - air)
    assert_allclose(build(settings, tmp_path).values, [[1.5]], atol=2e-3)

    stored = Sampling.model_validate(stored_definitions(settings))
    formula("frost", ["temperature_2m"], version=2)(lambda air: air)
    with pytest.raises(InputError, match="Version 1 of the formula 'frost' is needed"):
        planned_columns(stored)
    del registry._FORMULAS["frost"]
    with pytest.raises(InputError, match="'frost' is not installed"):
        planned_columns(stored)


@pytest.mark.parametrize(
    "source",
    [
        "def frost(air, limit={}): return limit - air",
        "LIMIT = {}\ndef frost(air): return LIMIT - air",
        "def limit(): return {}\ndef frost(air): return limit() - air",
        "frost = (lambda limit: lambda air: limit - air)({})",
    ],
)
def test_editing_what_a_formula_uses_rebuilds_its_features(tmp_path, own_formulas, source):
    hourly(tmp_path, [12], lambda _: {"temperature_2m": 270})
    write_rwis(tmp_path / "rwis.csv", [("A", (2, 2), START + 12 * HOUR, [1])])
    for limit in (273, 275):
        exec(source.format(limit), module := {"__name__": "mine"})
        formula("frost", ["temperature_2m"], unit="K")(module["frost"])
        settings = hourly_recipe(
            [{"field": "frost"}],
            cases=NOON,
            places={},
            observations={"rwis": {"path": "rwis.csv", "options": {"zone": "UTC"}}},
            labels={"road_temperature": {}},
        )
        assert_allclose(build(settings, tmp_path).values, [[limit - 270]], atol=2e-3)


def test_formulas_come_from_entry_points(tmp_path, monkeypatch, own_formulas):
    (tmp_path / "my_formulas.py").write_text(
        "from stormgrove.samples import formula\n"
        "formula('twice_{level}', ['u_wind_{level}'], unit='m/s')(abs)\n"
    )
    (about := tmp_path / "mine-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[stormgrove.formulas]\nmine = my_formulas\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._load_entry_points.cache_clear()
    assert planned_columns(hourly_recipe([{"field": "twice_850hPa"}])).features[0].unit == "m/s"


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"field": "temprature_2m"}, "Did you mean 'temperature_2m'"),
        ({"field": "temperature_2m", "unit": "m/s"}, "cannot be converted"),
        ({"field": "gust", "threshold": "> 3 degC"}, "cannot be converted"),
        ({"field": "wind_direction_10m", "over": "mean"}, "Directions cannot be averaged"),
        ({"field": "gust", "over": "total"}, "Only an accumulated field"),
        ({"field": "urban", "options": {"cod": 1}}, "Did you mean 'code'"),
        ({"field": "cold_fronts", "options": {"min_gradient": -1}}, "min_gradient"),
        ({"field": "cape_ratio", "inputs": {"surface_cap": "gust"}}, "has no input"),
        ({"field": ["gust", "gust"], "name": "{}", "like": "x"}, "exactly one of"),
        ({"field": "gust", "name": "time"}, "is taken"),
    ],
)
def test_faulty_features_are_refused_by_name(feature, message):
    with pytest.raises(ValueError, match=message):
        planned_columns(hourly_recipe([feature], cases=WINDOW))


@pytest.mark.parametrize("path", ["{run.__class__}", "{lead:9999999999}", "{0}", "{run!r}"])
def test_paths_hold_only_our_placeholders(path):
    with pytest.raises(ValueError, match=r"placeholder|unknown form"):
        sampling(sources={"a": {"path": path}})


def test_wrf_storms_give_the_gust_features(real_data, tmp_path):
    """The expected values come from a separate script, at row 4 and column 5 of the third time."""
    path = real_data / "wrf" / "wrfout_tibet_2005092100_allvars.nc"
    time = FieldIndex(path).valid_times()[2].astype("datetime64[s]").item()
    (tmp_path / "storms.csv").write_text(f"Storm,Start,End\nTibet,{time - timedelta(hours=3)},{time}\n")
    names = ["wind_speed_10m", "wind_speed_850hPa", "surface_lapse_rate_1000m", "surface_lapse_rate_2000m"]
    settings = sampling(
        sources={"wrf": {"path": str(path), "step": "3 h"}},
        cases={"storms": "storms.csv", "spin_up": "3 h", "diagnosis": True},
        places={"grid": "native"},
        features=[
            {"field": [*names, "upp_gust", "boundary_layer_lapse_rate", "terrain_height", "upp_profile_gust"]}
        ],
    )
    samples = build(settings, tmp_path)
    assert set(samples.column("group")) == {"Tibet"} and len(set(samples.column("time"))) == 1
    row = samples.values[(samples.column("grid_row") == 4) & (samples.column("grid_column") == 5)][0]
    assert_allclose(row[:5], [2.759, 2.644, 12.245, 10.340, 2.99], atol=0.011)
    assert (samples.column("upp_profile_gust") >= samples.column("wind_speed_10m")).all()


def test_rows_are_kept_near_the_real_cold_front(real_data, tmp_path):
    settings = sampling(
        sources={"gfs": {"path": str(real_data / "netcdf" / "gfs_2010102612_coldfront_ncss.nc")}},
        cases={"start": "2010-10-26", "hours": [12], "diagnosis": True},
        places={"grid": "native"},
        domain={"region": "conus", "where": {"front_distance": [">= -500 km", "<= 500 km"]}},
        features=[{"field": ["front_distance", "q_convergence_700hPa", "convergence_850hPa"]}],
    )
    samples = build(settings, tmp_path)
    assert np.abs(samples.column("front_distance")).max() <= 500 and np.isfinite(samples.values).all()
    at = dict(
        zip(
            zip(*map(samples.column, ("latitude", "longitude")), strict=True),
            samples.values[:, 0],
            strict=True,
        )
    )
    # The grid points nearest Indianapolis (364 km ahead) and Kansas City (280 km behind).
    assert_allclose([at[40, -86], at[39, -95]], [364, -280], atol=60)


def test_sums_and_differences_of_temperatures_take_the_right_offset(tmp_path):
    one_run(tmp_path, lambda _: {"temperature_2m": 275.15, "dewpoint_2m": 270.15})
    features = [
        {"name": "degree_hours", "field": "temperature_2m", "over": "sum", "unit": "degC"},
        {
            "name": "dew",
            "field": "temperature_2m",
            "minus": "dewpoint_depression_2m",
            "over": "max",
            "unit": "degC",
        },
    ]
    assert_allclose(build(hourly_recipe(features, cases=WINDOW), tmp_path).values[0], [6, -3], atol=0.01)


def test_a_member_that_ends_early_has_a_maximum_but_no_sum(tmp_path):
    one_run(tmp_path, lambda lead: {"temperature_2m": 270 + lead})
    members = ["whole", {"name": "short", "last_lead": "4 h"}]
    sources = {"m": {"path": "{valid:%Y%m%d%H}.grib2", "lead": "2 h", "members": members}}
    features = [{"name": over, "field": "temperature_2m", "over": over} for over in ("max", "sum")]
    samples = build(hourly_recipe(features, cases=WINDOW, sources=sources), tmp_path)
    assert_allclose(samples.values[0], [(275 + 274) / 2, 273 + 274 + 275])
