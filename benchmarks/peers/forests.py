"""Other libraries' forests, each set as near as it allows to the same scikit-learn settings.

Each function takes a table and the settings, and gives a function that fits. That in turn gives a function
that predicts: an event's probability, or an amount.
"""

from importlib.util import find_spec

import numpy as np

import stormgrove as sg
from stormgrove.tasks import thread_count
from stormgrove.trees import ForestSettings


def _estimator(classifier, regressor, table, settings):
    model = (classifier if table.kind == "event" else regressor)(n_jobs=thread_count(), **settings)
    predict = (lambda X: model.predict_proba(X)[:, 1]) if table.kind == "event" else model.predict
    return lambda: (model.fit(table.X, table.y), predict)[1]


def stormgrove(table, settings):
    return _estimator(sg.ForestClassifier, sg.ForestRegressor, table, settings)


def scikit_learn(table, settings):
    from sklearn import ensemble

    return _estimator(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, table, settings)


def intelex(table, settings):
    """Always with the Gini criterion: asked for entropy, it hands the job to scikit-learn."""
    from sklearnex import ensemble

    settings = {name: value for name, value in settings.items() if name != "criterion"}
    return _estimator(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, table, settings)


def _common(table, settings):
    """Rows drawn as a share, features drawn, depth, and rows in a leaf."""
    default = "sqrt" if table.kind == "event" else None
    drawn = ForestSettings(max_features=settings.get("max_features", default)).features_drawn(
        table.X.shape[1]
    )
    return (
        settings.get("max_samples", 1.0),
        drawn,
        settings.get("max_depth"),
        settings.get("min_samples_leaf", 1),
    )


def _weights(table, settings):
    from sklearn.utils import compute_sample_weight

    return compute_sample_weight("balanced", table.y) if "class_weight" in settings else None


def xgboost(table, settings):
    import xgboost

    share, drawn, depth, leaf = _common(table, settings)
    options = {
        "num_parallel_tree": settings["n_estimators"],
        "subsample": 1 - np.exp(-share),
        "colsample_bynode": min(1, (drawn + 0.01) / table.X.shape[1]),
        "max_depth": depth or 0,
        "min_child_weight": leaf,
        "eta": 1,
        "lambda": 0,
        "nthread": thread_count(),
    }
    weight = _weights(table, settings)
    return lambda: (
        xgboost.train(options, xgboost.QuantileDMatrix(table.X, table.y, weight=weight), 1).inplace_predict
    )


def lightgbm(table, settings):
    import lightgbm

    share, drawn, depth, leaf = _common(table, settings)
    options = {
        "boosting": "rf",
        "bagging_freq": 1,
        "bagging_fraction": 1 - np.exp(-share),
        "feature_fraction_bynode": drawn / table.X.shape[1],
        "max_depth": depth or -1,
        "num_leaves": min(2 ** (depth or 17), max(2, len(table.y) // leaf), 2**17),
        "min_data_in_leaf": leaf,
        "num_threads": thread_count(),
        "verbose": -1,
    }
    weight, trees = _weights(table, settings), settings["n_estimators"]
    return lambda: lightgbm.train(options, lightgbm.Dataset(table.X, table.y, weight=weight), trees).predict


def ydf(table, settings):
    import ydf

    ydf.verbose(0)
    share, drawn, depth, leaf = _common(table, settings)
    is_event, weight = table.kind == "event", _weights(table, settings)
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if is_event else ydf.Task.REGRESSION,
        weights=None if weight is None else "weight",
        num_trees=settings["n_estimators"],
        max_depth=depth + 1 if depth else -1,
        min_examples=leaf,
        num_candidate_attributes=drawn,
        bootstrap_size_ratio=share,
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=thread_count(),
    )

    def columns(X):
        return {f"x{i}": column for i, column in enumerate(X.T)}

    def fit():
        known = {"y": table.y.astype(int) if is_event else table.y} | (
            {} if weight is None else {"weight": weight}
        )
        model = learner.train(columns(table.X) | known)
        return lambda X: model.predict(columns(X), num_threads=thread_count())

    return fit


def installed():
    peers = {
        "scikit-learn": ("sklearn", scikit_learn),
        "scikit-learn-intelex": ("sklearnex", intelex),
        "XGBoost": ("xgboost", xgboost),
        "LightGBM": ("lightgbm", lightgbm),
        "YDF": ("ydf", ydf),
    }
    return {name: peer for name, (module, peer) in peers.items() if find_spec(module)}
