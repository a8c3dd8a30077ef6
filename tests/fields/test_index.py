from datetime import timedelta
from itertools import permutations

import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.fields import (
    FieldIndex,
    FieldWarning,
    GribField,
    MissingFieldError,
    aggregate,
    ingredients,
    read_records,
    scan,
    write_grib,
)
from stormgrove.fields.grib import reader
from stormgrove.grids import Grid
from stormgrove.tasks import limit_threads
from tests.builders.model_files import RUN, hours, lambert_grid, small_grid


def field(name, value, start=None, end=0, *, run=RUN, grid=None, **more):
    grid = grid or small_grid()
    window = None if start is None else timedelta(hours=end - start)
    return GribField(name, np.broadcast_to(value, grid.shape), grid, run, hours(end), window, **more)


@pytest.fixture
def index_of(tmp_path):
    def build(*fields, **options):
        write_grib(tmp_path / "fields.grib2", fields)
        return FieldIndex(tmp_path / "fields.grib2", **options)

    return build


def test_accumulations_in_any_order(index_of):
    amounts = [field("precipitation", *each) for each in ((2, 0, 3), (5, 0, 6), (1, 6, 9), (6, 0, 9))]
    for order in permutations(amounts):
        index = index_of(*order)
        assert index.read("precipitation", hours(9), window="6 h")[0, 0] == 4
    with pytest.raises(MissingFieldError, match="window 5 h"):
        index.find("precipitation", hours(9), window="5 h")
    with pytest.raises(InputError, match=r"(?s)Several fields.*12:00 to .*18:00 to |18:00 to .*12:00 to "):
        index.find("precipitation", hours(9))


def test_a_falling_total_is_reported_and_never_negative(index_of):
    index = index_of(
        field("precipitation", 53.56, 0, 1), field("precipitation", [49.13, 53.55, 54.56, 54.56], 0, 2)
    )
    with pytest.warns(FieldWarning, match="falls by up to 4.43 mm"):
        rain = index.read("precipitation", hours(2), window="1 h")
    np.testing.assert_allclose(rain[0], [np.nan, 0, 1, 1], atol=1e-3)


def test_a_mean_is_weighted_by_its_window(index_of):
    index = index_of(field("mean_downward_shortwave", 100, 6, 7), field("mean_downward_shortwave", 200, 6, 9))
    assert index.read("mean_downward_shortwave", hours(9), window="2 h")[0, 0] == 250  # (600 − 100) / 2


def test_extremes_join_but_never_subtract_or_skip(index_of):
    hourly = [
        field("max_downdraft", value, end - 1, end) for end, value in ((1, -3), (2, -9), (3, -1), (5, -2))
    ]
    index = index_of(*hourly, field("max_gust", 9, 0, 1), field("max_gust", 9, 0, 2))
    assert index.read("max_downdraft", hours(3), window="3 h")[0, 0] == -9
    assert index.get("max_downdraft", hours(5), window="3 h") is None
    assert index.get("max_gust", hours(2), window="1 h") is None


def test_the_strongest_wind_comes_from_each_hours_components(index_of):
    parts = (("u", 3, 1), ("v", -4, 1), ("u", -1, 2), ("v", 1, 2))
    index = index_of(*(field(f"max_{axis}_wind_10m", value, end - 1, end) for axis, value, end in parts))
    assert index.read("max_wind_speed_10m", hours(2), window="2 h")[0, 0] == 5
    assert index.get("max_u_wind_10m", hours(2), window="2 h") is None


def test_first_hours_of_successive_runs_join(index_of):
    index = index_of(
        *(field("precipitation", step + 1, step, step + 1, run=hours(step)) for step in range(3))
    )
    assert index.read("precipitation", hours(3), window="3 h")[0, 0] == 6
    assert index.get("precipitation", hours(3), window="3 h", run=hours(2)) is None


def test_runs_and_members_must_be_chosen(index_of):
    index = index_of(
        *(field("gust", 10 * m + r, end=6, run=hours(r), member=m) for m in (1, 2) for r in (0, 3))
    )
    assert (index.members, index.runs) == ([1, 2], [RUN, hours(3)])
    assert index.read("gust", "2024-05-06T13:00-05:00", run=hours(3), member=2)[0, 0] == 23
    with pytest.raises(InputError, match=r"(?s)Several fields are gust.*member 1.*member 2"):
        index.find("gust", hours(6), run=RUN)
    with pytest.raises(MissingFieldError, match="Did you mean 'gust'"):
        index.find("gusts", hours(6))


def test_copies_must_agree(index_of):
    assert index_of(field("gust", 5), field("gust", 5)).read("gust")[0, 0] == 5
    with pytest.raises(InputError, match="Copies of gust differ"):
        index_of(field("gust", 5), field("gust", 6)).read("gust")


def test_terrain_serves_every_time(index_of):
    index = index_of(field("terrain_height", 300), field("terrain_height", 300, end=1))
    assert index.read("terrain_height", hours(30), run=hours(24))[0, 0] == 300


def test_humidity_is_derived_from_whatever_is_stored(index_of):
    wanted = ["dewpoint_850hPa", "specific_humidity_850hPa"]
    stored = field("temperature_850hPa", 293.15), field("relative_humidity_850hPa", 50), field("gust", 1)
    index = index_of(*stored, names=wanted)
    assert "gust" not in index.names
    # By hand: e = 0.5 × 23.37 hPa, so the dewpoint is 9.27 °C and q = 0.622 e / (850 − 0.378 e).
    assert [index.read(name)[0, 0] for name in wanted] == pytest.approx([282.42, 0.008595], rel=2e-4)
    assert ("relative_humidity_850hPa", "temperature_850hPa") in ingredients("dewpoint_850hPa")
    assert ingredients("v_shear_0_6km") == [("u_shear_0_6km", "v_shear_0_6km")]


def test_classes_are_not_interpolated_and_outside_is_missing(index_of):
    index = index_of(field("vegetation_type", [1, 13, 1, 1]), field("gust", [1, 13, 1, 1]))
    found = index.sample(index.names, RUN, [41, 10], [-99.25, 0], method="bilinear")
    np.testing.assert_array_equal(list(found.values()), [[13, np.nan], [10, np.nan]])


def test_only_what_is_asked_is_decoded_and_a_wind_once(index_of, monkeypatch):
    decoded = []
    unpack = reader.unpack
    monkeypatch.setattr(reader, "unpack", lambda message: decoded.append(message) or unpack(message))
    names = ["u_wind_10m", "v_wind_10m", "gust"]
    index = index_of(*(field(name, 1, grid=lambert_grid(), grid_relative=True) for name in names))
    assert not decoded
    read_records([index.find(name) for name in ("u_wind_10m", "v_wind_10m", "wind_speed_10m")])
    assert len(decoded) == 2


@pytest.mark.parametrize("how", ["max", "min", "mean", "sum"])
def test_aggregates_equal_numpy_on_any_number_of_threads(index_of, how):
    grid = Grid.from_axes(np.arange(250) / 10, np.arange(250) / 10)
    values = np.random.default_rng(1).integers(0, 50, (5, *grid.shape))
    records = index_of(
        *(field("gust", each, end=step, grid=grid) for step, each in enumerate(values))
    ).records
    for threads in (1, 3):
        with limit_threads(threads):
            np.testing.assert_array_equal(aggregate(records, how), getattr(values, how)(axis=0).astype("f4"))


def test_folders_and_patterns_skip_what_is_not_model_output(tmp_path):
    for name in ("a/one.grib2", "b/two [1]", "b/.partial"):
        write_grib(tmp_path / name, [field("gust", 1)])
    (tmp_path / "a/one.grib2.idx").write_text("1:0:d=2024050612:GUST:surface:anl:")
    assert [len(scan(each)) for each in (tmp_path, tmp_path / "a/one*", tmp_path / "b/two [1]")] == [2, 1, 1]
    with pytest.raises(InputError, match="does not exist"):
        scan(tmp_path / "absent*.grib2")
