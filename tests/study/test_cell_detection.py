"""From scans of reflectivity to a table of cells, and from that to labels."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stormgrove as sg
from stormgrove.cli import main
from stormgrove.grids import Grid
from stormgrove.recipe.sampling import Sampling
from stormgrove.samples.labels import label_columns
from stormgrove.samples.places import GridPoints

LATITUDE, LONGITUDE = np.arange(50, 51, 0.01), np.arange(10, 11, 0.01)


def write_scans(path, times, *, units="dBZ", storm=True):
    """A cell of about 28 km² appears at 50.5°N 10.25°E at 16:20, and drifts east until 16:55."""
    values = np.zeros((len(times), 100, 100), np.float32)
    for scan, time in zip(values, times, strict=True):
        if storm and time.hour == 16 and time.minute >= 20:
            west = 22 + 4 * (time.minute - 20) // 5
            scan[47:53, west : west + 6] = 50
    scans = xr.DataArray(values, {"time": times, "latitude": LATITUDE, "longitude": LONGITUDE})
    scans.assign_attrs(units=units).to_dataset(name="DBZH").to_netcdf(path)
    return path


def scans_between(start, end):
    return pd.date_range(f"2020-07-01 {start}", f"2020-07-01 {end}", freq="5min")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_labels_mark_the_first_detection_and_leave_out_hours_without_radar(tmp_path, suffix):
    write_scans(tmp_path / "a.nc", scans_between("15:00", "16:25"))
    write_scans(tmp_path / "b.nc", scans_between("16:30", "17:30"))
    write_scans(tmp_path / "c.nc", scans_between("18:55", "19:55"))
    with pytest.raises(SystemExit, match="0"):
        main(["cells", str(tmp_path), "--out", str(out := tmp_path / f"new cells{suffix}")])
    cells = sg.read_observations(out)
    assert list(cells["time"]) == [datetime(2020, 7, 1, 16, 20)] and not any(cells.attrs["rejected"].values())

    sampling = Sampling(
        observations={"radar": {"path": out.name}},
        cases={"window": ["0 h", "1 h"]},
        labels={"cell": {"type": "cells"}},
    )
    places = GridPoints(Grid.from_axes(np.arange(50, 51.1, 0.25), np.arange(10, 11.1, 0.25)))
    hours = [datetime(2020, 7, 1, hour) for hour in range(15, 21)]
    labels = label_columns(sampling, {"radar": cells}, {"radar": {}}, hours, places)[0]["cell"]
    # The first scan of 15 UTC has none before it, 17 UTC is cut short, and 19 UTC is quiet.
    np.testing.assert_array_equal(labels.sum(axis=1), [np.nan, 1, np.nan, np.nan, 0, np.nan])
    assert (places.latitude[labels[1] == 1], places.longitude[labels[1] == 1]) == (50.5, 10.25)


@pytest.mark.parametrize("options", [{}, {"kind": "cell", "zone": "UTC"}])
def test_a_quiet_day_is_observed(tmp_path, options):
    path = write_scans(tmp_path / "a.nc", scans_between("15:55", "16:55"), storm=False)
    sg.detect_cells(path, out=tmp_path / "cells.csv")
    cells = sg.read_observations(tmp_path / "cells.csv", **options)
    assert cells.empty and cells.attrs["periods"] == {
        "cell": [("2020-07-01T16:00:00", "2020-07-01T17:00:00")]
    }


def test_a_span_in_the_wrong_order_is_refused(tmp_path):
    header = "time,north,south,east,west,observed_from,observed_until\n"
    (tmp_path / "cells.csv").write_text(header + "2020-07-01 16:20,51,50,11,10,2020-07-02,2020-07-01\n")
    with pytest.raises(sg.InputError, match=r"cells\.csv.*row 1.*in order"):
        sg.read_observations(tmp_path / "cells.csv", zone="UTC")


@pytest.mark.parametrize(
    ("end", "units", "options", "message"),
    [
        ("16:00", "dBZ", {}, "one scan"),
        ("16:30", "mm/h", {}, "nothing in dBZ"),
        ("16:30", "mm/h", {"field": "DBZH"}, "is in mm/h"),
        ("16:30", "dBZ", {"field": "DBZ"}, "DBZH"),
        ("16:30", "dBZ", {"max_gap_minutes": 2}, "within 2 minutes"),
        ("16:30", "dBZ", {"threshold": float("nan")}, "positive numbers"),
    ],
)
def test_refusals(tmp_path, end, units, options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.detect_cells(write_scans(tmp_path / "a.nc", scans_between("16:00", end), units=units), **options)


def test_real_hrrr_reflectivity_after_a_scan_that_lacks_its_southern_half(real_data, tmp_path):
    import eccodes
    from scipy import ndimage

    path = real_data / "grib" / "hrrr_2022101401_subh_refc_vbdsf.grib2"
    with path.open("rb") as file:
        message = eccodes.codes_grib_new_from_file(file)
    values = eccodes.codes_get_values(message).reshape(1059, 1799)
    eccodes.codes_set(message, "packingType", "grid_simple")
    eccodes.codes_set(message, "forecastTime", 10)
    eccodes.codes_set_values(message, np.where(np.arange(1059)[:, None] < 500, -10, values).ravel())
    (tmp_path / "before.grib2").write_bytes(eccodes.codes_get_message(message))
    eccodes.codes_release(message)

    cells = sg.detect_cells([tmp_path / "before.grib2", path])
    # Two pixels of about 9 km² make a cell, and one does not.
    pixels = np.bincount(ndimage.label(values[:500] >= 46, np.ones((3, 3)))[0].ravel())[1:]
    assert len(cells) == (pixels >= 2).sum() > 30
    assert set(cells["time_utc"]) == {datetime(2022, 10, 14, 1, 15)}
    # ecCodes puts the field's maximum, 73 dBZ, at 23.39°N 80.63°W.
    peak = cells.loc[cells["max_reflectivity"].idxmax()]
    assert peak["south"] < 23.39 < peak["north"] and peak["west"] < -80.63 < peak["east"]
