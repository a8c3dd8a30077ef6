"""The steps that the training scripts share: folds in time, scores with intervals, and figures."""

from pathlib import Path

import numpy as np

GAP_DAYS = 3


def days_of(table):
    import pandas as pd

    times = pd.to_datetime(table["date"])
    return (times - times.min()).dt.days.to_numpy()


def folds(days, count=5):
    """Masks of the rows to train and to test on."""
    for block in np.array_split(np.unique(days), count):
        yield (days < block[0] - GAP_DAYS) | (days > block[-1] + GAP_DAYS), np.isin(days, block)


def print_scores(observed, forecast, days, is_event=True):
    """Two scores to our fifteen, with a tenth of our resamples, in blocks of three days."""
    from sklearn.metrics import mean_absolute_error, roc_auc_score

    second = roc_auc_score if is_event else mean_absolute_error
    blocks = [np.flatnonzero(days // 3 == each) for each in np.unique(days // 3)]
    scores = []
    for drawn in np.random.default_rng(0).integers(len(blocks), size=(200, len(blocks))):
        rows = np.concatenate([blocks[at] for at in drawn])
        scores.append(
            [((forecast[rows] - observed[rows]) ** 2).mean(), second(observed[rows], forecast[rows])]
        )
    print(np.percentile(scores, [2.5, 97.5], axis=0))


def save_figures(out):
    from matplotlib import pyplot

    Path(out).mkdir(exist_ok=True)
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(Path(out, f"{number}.png"), dpi=200)
    pyplot.close("all")


def draw_figures(table, observed, forecast, importance, out, is_event=True):
    """Six figures, or five for an amount."""
    from matplotlib import pyplot
    from sklearn import calibration, metrics

    if is_event:
        for each in (metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration.CalibrationDisplay):
            each.from_predictions(observed, forecast)
    else:
        for kind in ("actual_vs_predicted", "residual_vs_predicted"):
            metrics.PredictionErrorDisplay.from_predictions(observed, forecast, kind=kind)
    errors = table[["station", "lat", "lon"]].assign(error=(forecast - observed) ** 2)
    errors.groupby(days_of(table) // 30)["error"].mean().plot(ax=pyplot.figure().gca())
    errors.groupby("station").mean().plot.scatter("lon", "lat", c="error")
    importance.nlargest(20).plot.barh(ax=pyplot.figure().gca())
    save_figures(out)


def train(model, table, X, y, out, is_event=True):
    """Five blocks of time, calibration, intervals, importance, figures, and a saved model."""
    import joblib
    import pandas as pd
    from sklearn import inspection, isotonic

    days, forecast = days_of(table), np.zeros(len(y))
    for far, test in folds(days):
        model.fit(X[far], y[far])
        forecast[test] = model.predict_proba(X[test])[:, 1] if is_event else model.predict(X[test])
    shuffled = inspection.permutation_importance(model, X[test][:2000], y[test][:2000], n_repeats=1)
    raw, calibrator = forecast.copy(), isotonic.IsotonicRegression(out_of_bounds="clip")
    if is_event:
        for far, test in folds(days):
            forecast[test] = calibrator.fit(raw[far], y[far]).predict(raw[test])
        calibrator.fit(raw, y)
    print_scores(y, forecast, days, is_event)
    draw_figures(table, y, forecast, pd.Series(shuffled.importances_mean, X.columns), out, is_event)
    np.save(Path(out, "held_out.npy"), forecast)
    joblib.dump((model.fit(X, y), calibrator, X.describe()), Path(out, "model.joblib"))


def forest(is_event=True):
    """With the settings of `--learner forest`."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind, drawn = (RandomForestClassifier, "sqrt") if is_event else (RandomForestRegressor, 1 / 3)
    return kind(200, max_depth=15, min_samples_leaf=20, max_features=drawn, n_jobs=-1)


def saved(folder):
    """The model, its calibrator, and a summary of its features in training."""
    import joblib

    return joblib.load(Path(folder, "model.joblib"))


def print_shifts(trained, X):
    print(((X.describe() - trained) / trained.loc["std"]).loc[["25%", "50%", "75%"]].T)
