"""Scripts for model output: ecCodes or cfgrib, with scikit-learn, SciPy and xarray."""

import time
from pathlib import Path

import numpy as np

from . import Part, grib, study

FREEZING = 273.15


def _hours_in_a_row(holds):
    counts = holds.astype(np.float32)
    for hour in range(1, len(counts)):
        counts[hour] *= counts[hour - 1] + 1
    return counts


def _table(columns):
    import pandas as pd

    return pd.DataFrame({name: np.float32(values).ravel() for name, values in columns.items()}, copy=False)


def _few_features(fields):
    skin = fields["t"] - FREEZING
    columns = {"skin": skin, "air": fields["2t"] - FREEZING, "longwave": fields["sdlwrf"]}
    return _table(columns | {"hours_frozen": _hours_in_a_row(skin <= 0)})


def _road_features(fields, times):
    """Those of the road demo, in its order."""
    skin, air, dew = (fields[name] - FREEZING for name in ("t", "2t", "2d"))
    short, down, up, sensible, ground = (
        fields[name] for name in ("sdswrf", "sdlwrf", "sulwrf", "ishf", "gflux")
    )
    urban, days = fields["vgtyp"] == 13, np.abs(times.dayofyear.to_numpy() - 10)
    columns = [skin, air, dew, air - skin]
    columns += [_hours_in_a_row(each) for each in (skin <= 0, skin > 0, air <= 0, air > 0)]
    columns += [
        short,
        down,
        up,
        short - down,
        short - up,
        sensible,
        fields["slhtf"],
        ground,
        ground - sensible,
    ]
    columns += [fields["lcc"], fields["mcc"], fields["hcc"], np.hypot(fields["10u"], fields["10v"])]
    columns += [fields["fricv"], fields["fsr"], urban, ~urban, np.broadcast_to(days[:, None], skin.shape)]
    return np.stack(columns, dtype=np.float32).reshape(len(columns), -1).T


def _readings(folder, place):
    """Each with its nearest point."""
    import pandas as pd
    from scipy.spatial import KDTree

    table = pd.concat(map(pd.read_csv, sorted(Path(folder).glob("*.csv"))), ignore_index=True)
    table = table.rename(columns={"obtime": "date", "latitude": "lat", "longitude": "lon"})
    points = KDTree(np.column_stack([each.ravel() for each in place])).query(table[["lat", "lon"]])[1]
    return table.assign(
        date=pd.to_datetime(table["date"]).dt.tz_localize(None), point=points, froze=table["tfs0"] <= 32
    )


def _write_netcdf(chance, times, place, out):
    """Not compressed, which is the quickest."""
    import xarray

    dimensions, shape = ("time", "y", "x"), (len(times), *place[0].shape)
    where = {name: (("y", "x"), np.float32(each)) for name, each in zip(("lat", "lon"), place, strict=True)}
    forecast = dimensions, np.float32(chance).reshape(shape)
    xarray.Dataset({"forecast": forecast}, {"time": times} | where).to_netcdf(out)


def run(library, folder, sensors, out):
    times, fields, place, part = grib.read_folder(folder, library)
    table = _readings(sensors, place)
    points, column = np.unique(table["point"], return_inverse=True)
    X = _few_features({name: values[:, points] for name, values in fields.items()})
    X = X.iloc[times.get_indexer(table["date"]) * len(points) + column]
    study.train(study.forest(), table, X, table["froze"].to_numpy(), out)
    return part


def forecast(library, model, folder, out):
    forest, calibrator, _ = study.saved(model)
    times, fields, place, part = grib.read_folder(folder, library)
    _write_netcdf(calibrator.predict(forest.predict_proba(_few_features(fields))[:, 1]), times, place, out)
    return part


def forecast_roads(library, model, trees, folder, out):
    """The saved forest has fewer than `trees` trees, so its prediction is scaled."""
    import joblib
    import sklearn

    forest = joblib.load(model)
    times, fields, place, _ = read = grib.read_folder(folder, library)
    X, start = np.ascontiguousarray(_road_features(fields, times)), time.perf_counter()
    with sklearn.config_context(assume_finite=True):
        chance = forest.predict_proba(X)[:, 1]
    left = (time.perf_counter() - start) * (int(trees) / forest.n_estimators - 1)
    _write_netcdf(chance, times, place, out)
    return Part(left + read[-1].seconds_left, f"its prediction is scaled from {forest.n_estimators} trees")


def adapt(library, model, folder):
    _, fields, _, part = grib.read_folder(folder, library)
    study.print_shifts(study.saved(model)[2], _few_features(fields))
    return part


def verify(path, sensors):
    import xarray

    with xarray.open_dataset(path) as forecasts:
        table = _readings(sensors, (forecasts["lat"].values, forecasts["lon"].values))
        hours = forecasts.get_index("time").get_indexer(table["date"])
        chance = forecasts["forecast"].values.reshape(forecasts.sizes["time"], -1)[hours, table["point"]]
    study.print_scores(table["froze"].to_numpy(), chance, study.days_of(table))


def cells(folder, out):
    """Areas of two points at 46 dBZ that overlap none in the scan before."""
    import pandas as pd
    from scipy import ndimage

    paths, before, rows = sorted(Path(folder).glob("*.grib2")), None, []
    north, east = grib.coordinates(paths[0])
    for path in paths:
        valid, fields = grib.by_eccodes(path)
        strong = (field := fields["refc"].reshape(north.shape)) >= 46
        labels, _ = ndimage.label(strong, np.ones((3, 3)))
        points = {"cell": labels[strong], "lat": north[strong], "lon": east[strong], "dbz": field[strong]}
        points = pd.DataFrame(points | {"old": True if before is None else before[strong]})
        summary = {
            "lat": ("lat", "mean"),
            "lon": ("lon", "mean"),
            "dbz": ("dbz", "max"),
            "old": ("old", "any"),
        }
        found = points.groupby("cell").agg(**summary, points=("dbz", "size"))
        rows.append(found[(found["points"] >= 2) & ~found["old"]].assign(time=valid))
        before = np.zeros_like(strong)
        before[strong] = found["points"].to_numpy()[labels[strong] - 1] >= 2
    pd.concat(rows).to_csv(out)


def describe(library, path):
    """Each field's value at 43° N, 115° W."""
    if library == "cfgrib":
        for each in grib.datasets_of(path):
            print(each.isel(((each.latitude - 43) ** 2 + (each.longitude - 245) ** 2).argmin(...)).load())
        return
    (_, fields), (north, east) = grib.by_eccodes(path), grib.coordinates(path)
    nearest = ((north - 43) ** 2 + (east + 115) ** 2).argmin()
    print({name: values[nearest] for name, values in fields.items()})
