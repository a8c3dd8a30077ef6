"""python -m benchmarks.command_peers NAME ARGUMENTS: the scripts that a user would write for each command.

Each imports only what it needs, as a script of its own would.
"""

import sys
from pathlib import Path


def _features(table):
    import pandas as pd

    return pd.get_dummies(table.drop(columns=["date", "station", "lat", "lon", "road"]), dtype="float32")


def _read(path):
    import pandas as pd

    return pd.read_csv(path, dtype={"station": str})


def _interval(score, days, resamples):
    """From blocks of three days."""
    import numpy as np

    blocks = [np.flatnonzero(days // 3 == each) for each in np.unique(days // 3)]
    draws = np.random.default_rng(0).integers(len(blocks), size=(resamples, len(blocks)))
    return np.percentile([score(np.concatenate([blocks[at] for at in each])) for each in draws], [2.5, 97.5])


def _days(table):
    import pandas as pd

    times = pd.to_datetime(table["date"])
    return (times - times.min()).dt.days.to_numpy()


def _scores(observed, forecast, days):
    """With a tenth of our resamples, and two scores to our fifteen."""
    from sklearn.metrics import roc_auc_score

    print(_interval(lambda rows: ((forecast[rows] - observed[rows]) ** 2).mean(), days, 200))
    print(_interval(lambda rows: roc_auc_score(observed[rows], forecast[rows]), days, 200))


def _save_figures(out):
    from matplotlib import pyplot

    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(Path(out, f"{number}.png"), dpi=200)


def train(path, out, learner):
    """Five blocks of time, calibration, intervals, importance, six figures and a saved model."""
    import joblib
    import numpy as np
    from matplotlib import pyplot
    from sklearn import calibration, inspection, isotonic, metrics

    if learner == "forest":
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(200, max_depth=15, min_samples_leaf=20, n_jobs=-1)
    else:
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=300, learning_rate=0.05)
    table = _read(path)
    X, y, days = _features(table), (table["road"] <= 0).to_numpy(), _days(table)
    raw = np.zeros(len(y))
    for block in np.array_split(np.unique(days), 5):
        test, far = np.isin(days, block), (days < block[0] - 3) | (days > block[-1] + 3)
        raw[test] = model.fit(X[far], y[far]).predict_proba(X[test])[:, 1]
    shown = X[test][:2000]
    importance = inspection.permutation_importance(model, shown, y[test][:2000], n_repeats=1)
    calibrator = isotonic.IsotonicRegression(out_of_bounds="clip").fit(raw, y)
    forecast = calibrator.predict(raw)
    _scores(y, forecast, days)
    Path(out).mkdir(exist_ok=True)
    joblib.dump((model.fit(X, y), calibrator), Path(out, "model.joblib"))
    for display in (metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration.CalibrationDisplay):
        display.from_predictions(y, forecast)
    errors = table.assign(brier=(forecast - y) ** 2)
    errors.groupby(days // 30)["brier"].mean().plot(ax=pyplot.figure().gca())
    errors.groupby("station")[["lat", "lon", "brier"]].mean().plot.scatter("lon", "lat", c="brier")
    pyplot.figure().gca().barh(X.columns, importance.importances_mean)
    _save_figures(out)


def predict(folder, path, out):
    import joblib

    (model, calibrator), table = joblib.load(Path(folder, "model.joblib")), _read(path)
    table.assign(forecast=calibrator.predict(model.predict_proba(_features(table))[:, 1])).to_csv(out)


def verify(path):
    import xarray
    from scores.probability import brier_score

    table = _read(path)
    observed, forecast = (table["road"] <= 0).to_numpy(float), table["forecast"].to_numpy()
    print(float(brier_score(xarray.DataArray(forecast), xarray.DataArray(observed))))
    _scores(observed, forecast, _days(table))


def explain(folder, path, out, rows):
    import joblib
    import shap
    from matplotlib import pyplot

    model, _ = joblib.load(Path(folder, "model.joblib"))
    parts = shap.TreeExplainer(model)(_features(_read(path)).sample(int(rows), random_state=0))[..., 1]
    Path(out).mkdir(exist_ok=True)
    for plot, shown in (
        (shap.plots.bar, parts),
        (shap.plots.beeswarm, parts),
        (shap.plots.waterfall, parts[0]),
    ):
        pyplot.figure()
        plot(shown, show=False)
    _save_figures(out)


def describe(path):
    print(_read(path).describe(include="all").T)


def describe_model(folder):
    import joblib

    print(joblib.load(Path(folder, "model.joblib")))


def describe_grib(path):
    import cfgrib

    for dataset in cfgrib.open_datasets(path, backend_kwargs={"indexpath": ""}):
        nearest = ((dataset.latitude - 43) ** 2 + (dataset.longitude - 245) ** 2).argmin(...)
        print(dataset.isel(nearest).load())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
