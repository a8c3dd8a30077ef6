import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from stormgrove.errors import InputError
from stormgrove.tables import (
    Feature,
    Samples,
    feature_matrix,
    is_sample_table,
    key_columns,
    load_samples,
    save_samples,
    table_keys,
    to_samples,
)


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "Valid": ["2024-01-01 06:00", "2024-01-02 06:00", "2024-01-03 06:00"],
            "Station": ["007", "010", "007"],
            "LAT": [50.0, 51.0, 50.0],
            "Lon (deg)": [350.0, 10.0, 350.0],
            "temp": [1.5, np.inf, -2.0],
            "surface": ["bridge", "NA", "Asphalt"],
            "salted": ["yes", "no", None],
            "Icy": ["No", "yes", ""],
        }
    )


def test_keys_targets_and_features_are_found(frame):
    samples = to_samples(frame, targets=["icy"], site="station", baselines=["TEMP"], units={"Temp": "degC"})
    assert samples.notes["keys"] == {
        "time": "Valid",
        "site": "Station",
        "latitude": "LAT",
        "longitude": "Lon (deg)",
    }
    assert samples.keys.iloc[0].tolist() == [pd.Timestamp("2024-01-01 06:00"), "007", 50, -10]
    assert samples.features == (
        Feature("temp", "degC"),
        Feature("surface", categories=("Asphalt", "bridge")),
        Feature("salted"),
    )
    assert_array_equal(samples.values, [[1.5, 1, 1], [np.nan, np.nan, 0], [-2, 0, np.nan]])
    assert_array_equal(samples.column("icy"), [0, 1, np.nan])
    assert samples.unit("TEMP") == "degC"
    pd.testing.assert_frame_equal(table_keys(frame, site="station"), samples.keys)


def test_keys_are_features_only_on_request_and_ignored_columns_are_kept(frame):
    samples = to_samples(frame, targets=["Icy"], site="Station", use=["lat", "valid"], ignore=["surface"])
    assert samples.names == ["Valid", "LAT", "temp", "salted"]
    assert samples.values[0, 0] == 24 * 365 + 6 + 0.25
    assert samples.columns["surface"][0] == "bridge"


def test_several_dates_are_an_error_and_ignoring_the_only_one_keeps_the_time(frame):
    assert "time" in to_samples(frame, targets=["Icy"], ignore=["Valid"]).keys
    frame["issued"] = "2023-12-31"
    with pytest.raises(InputError, match=r"several date columns: 'Valid' and 'issued'.*--time"):
        to_samples(frame, targets=["Icy"])
    for settled in ({"time": "valid"}, {"ignore": ["issued"]}):
        samples = to_samples(frame, targets=["Icy"], **settled)
        assert samples.notes["keys"]["time"] == "Valid"
        assert "issued" not in samples.names


def test_a_time_in_parts_is_a_time():
    frame = pd.DataFrame({"Year": [2020], "Month": [2], "Day": [29], "Hour": [6], "y": [1]})
    assert to_samples(frame, targets=["y"]).column("time")[0] == np.datetime64("2020-02-29T06")
    with pytest.raises(InputError, match="no column for the latitude"):
        key_columns(frame, {}, ["time", "latitude"])


def test_a_column_that_shares_a_keys_name_is_not_that_key(frame):
    assert "group" not in to_samples(frame.assign(group="a"), targets=["Icy"], ignore=["group"]).keys


@pytest.mark.parametrize(
    "values",
    [[*"123456789", "about 5"], [f"{each}.5 kt" for each in range(20)], [f"1,{each}00" for each in range(9)]],
)
def test_measurements_with_slips_never_pass_as_categories(values):
    with pytest.raises(InputError, match="Column 'wind' holds"):
        to_samples(pd.DataFrame({"wind": values, "y": 1}), targets=["y"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"targets": ["icey"]}, "Did you mean 'Icy'"),
        ({"targets": ["surface"]}, "holds words: 'Asphalt' and 'bridge'"),
        ({"targets": ["Icy"], "baselines": ["icy"]}, "is the target"),
        ({"targets": ["Icy"], "latitude": "Lon (deg)"}, "no latitude"),
        ({"targets": ["Icy"], "ignore": ["Station", "temp", "surface", "salted"]}, "No column is left"),
    ],
)
def test_wrong_roles_are_refused(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        to_samples(frame, **options)


def test_new_rows_are_encoded_as_in_training_whatever_a_spreadsheet_did(frame):
    features = to_samples(frame, targets=["Icy"]).features
    new = pd.DataFrame(
        {"SALTED": [True, False], "surface": ["BRIDGE", "ice road"], "Temp": ["1,5", "2"], "station": [10, 7]}
    )
    assert_array_equal(feature_matrix(new, features), [[1, 1.5, 1, 1], [0, 2, np.nan, 0]])
    assert feature_matrix(new[:0], features).shape == (0, 4)
    with pytest.raises(InputError, match="no column 'temp' or 'salted'"):
        feature_matrix(new[["surface", "station"]], features)


def test_stored_samples_come_back_whole_and_a_later_format_is_refused(tmp_path):
    features = (
        Feature("latitude", "degree", offset=(1, -1), lag=6.0),
        Feature("kind", categories=("a", "b")),
    )
    columns = pd.DataFrame({"time": np.array(["2020-01-01"], "M8[us]"), "site": ["007"], "latitude": [50.1]})
    samples, path = (
        Samples(columns, np.float32([[50.1, np.nan]]), features, {"y": "K"}, {"n": 2}),
        tmp_path / "s.parquet",
    )
    save_samples(samples, path)
    back = load_samples(path)
    assert is_sample_table(path)
    assert (back.features, back.units, back.notes) == (features, {"y": "K"}, {"n": 2})
    pd.testing.assert_frame_equal(back.columns, columns)
    assert_array_equal(back.values, samples.values)

    table = parquet.read_table(path)
    later = json.loads(table.schema.metadata[b"stormgrove.samples"]) | {"format": 99}
    parquet.write_table(table.replace_schema_metadata({"stormgrove.samples": json.dumps(later)}), path)
    with pytest.raises(InputError, match="format 99"):
        load_samples(path)
    columns.to_parquet(path)
    with pytest.raises(InputError, match="not a sample table"):
        load_samples(path)
