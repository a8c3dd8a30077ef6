"""Small simulated tables and models to explain."""

from functools import cache

import numpy as np

from stormgrove.learn import Calibrator, Component, Linear, Model
from stormgrove.tables import Feature
from stormgrove.trees import Trees, import_trees


def simulated(rows=400, *, seed=0, missing=0.0):
    """Five features, of which the first three matter; an amount, and an event."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)).astype(np.float32)
    amount = 2 * X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, amount, (amount > 0.5).astype(int)


@cache
def forest(kind="event", **settings):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    X, amount, event = simulated()
    build, y = (RandomForestClassifier, event) if kind == "event" else (RandomForestRegressor, amount)
    return build(**{"n_estimators": 6, "max_depth": 6, "random_state": 0} | settings).fit(X, y)


def small_trees(*trees, n_features=2):
    """Trees from nested (feature, threshold, left, right), with leaves of (value, cover)."""
    from stormgrove.trees.importing.layout import LooseTree, lay_out

    def loose(root):
        nodes, rows = [root], []
        for node in nodes:
            if len(node) == 2:
                rows.append((-1, -1, 0, 0.0, False, node[0], node[1], 0.0))
            else:
                rows.append((len(nodes), len(nodes) + 1, node[0], node[1], True, 0.0, cover(node), 1.0))
                nodes += node[2:]
        return LooseTree(*zip(*rows, strict=True))

    def cover(node):
        return node[1] if len(node) == 2 else cover(node[2]) + cover(node[3])

    return lay_out([loose(tree) for tree in trees], n_features)


def model_of(*components, kind="event", features=None, **more):
    components = tuple(Component(each) if isinstance(each, Trees) else each for each in components)
    first = components[0].predictor
    width = first.n_features if isinstance(first, Trees) else len(first.slope)
    return Model(
        kind, "y", features or tuple(Feature(name) for name in "abcdefgh"[:width]), components, **more
    )


def linear(slopes, base=0.0):
    slopes = np.array(slopes, np.float64)
    return Linear(base, np.zeros(len(slopes)), slopes, np.zeros(len(slopes)))


def calibrated_blend():
    """A forest and a logistic model under an isotonic calibrator with a flat part and a steep one."""
    calibrator = Calibrator(knots=np.array([0, 0.3, 0.5, 0.501, 1]), levels=np.array([0, 0.2, 0.2, 0.7, 1]))
    trees = Component(import_trees(forest())[0], weight=0.6)
    return model_of(
        trees, Component(linear([2, 0.2, -0.3, 0, 0], -0.5), "logistic", 0.4), calibrator=calibrator
    )
