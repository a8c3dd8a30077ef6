"""Scripts for a table: pandas, with scikit-learn, XGBoost, scores or shap."""

from . import study


def read(path):
    import pandas as pd

    return pd.read_csv(path, dtype={"station": str})


def features(table):
    import pandas as pd

    return pd.get_dummies(table.drop(columns=["date", "station", "lat", "lon", "road"]), dtype="float32")


def froze(table):
    return (table["road"] <= 0).to_numpy()


def train_forest(path, out):
    table = read(path)
    study.train(study.forest(), table, features(table), froze(table), out)


def train_amount(path, out):
    table = read(path)
    study.train(study.forest(False), table, features(table), table["road"].to_numpy(), out, False)


def train_linear(path, out):
    from sklearn import impute, linear_model, pipeline

    table = read(path)
    model = pipeline.make_pipeline(impute.SimpleImputer(add_indicator=True), linear_model.LinearRegression())
    study.train(model, table, features(table), table["road"].to_numpy(), out, False)


def train_booster(path, out):
    from xgboost import XGBClassifier

    table = read(path)
    study.train(
        XGBClassifier(n_estimators=300, learning_rate=0.05), table, features(table), froze(table), out
    )


def predict(folder, path, out):
    (model, calibrator, _), table = study.saved(folder), read(path)
    table.assign(forecast=calibrator.predict(model.predict_proba(features(table))[:, 1])).to_csv(out)


def verify(path):
    import xarray
    from scores.probability import brier_score

    table = read(path)
    observed, forecast = froze(table).astype(float), table["forecast"].to_numpy()
    print(float(brier_score(xarray.DataArray(forecast), xarray.DataArray(observed))))
    study.print_scores(observed, forecast, study.days_of(table))


def explain(folder, path, out, rows):
    import shap
    from matplotlib import pyplot

    X = features(read(path)).sample(int(rows), random_state=0)
    parts = shap.TreeExplainer(study.saved(folder)[0])(X)[..., 1]
    for plot, shown in (
        (shap.plots.bar, parts),
        (shap.plots.beeswarm, parts),
        (shap.plots.waterfall, parts[0]),
    ):
        pyplot.figure()
        plot(shown, show=False)
    study.save_figures(out)


def adapt(folder, path, out):
    """Shifts of the quartiles, a trial on the later half, and a new calibration."""
    import joblib
    from sklearn.isotonic import IsotonicRegression

    (model, old, trained), table = study.saved(folder), read(path).sort_values("date")
    X, y, half = features(table), froze(table), len(table) // 2
    study.print_shifts(trained, X)
    raw, new = model.predict_proba(X)[:, 1], IsotonicRegression(out_of_bounds="clip")
    for calibrator in old, new.fit(raw[:half], y[:half]):
        print(((calibrator.predict(raw[half:]) - y[half:]) ** 2).mean())
    joblib.dump((model, new.fit(raw, y), trained), out)


def describe(path):
    print(read(path).describe(include="all").T)


def describe_model(folder):
    print(study.saved(folder))
