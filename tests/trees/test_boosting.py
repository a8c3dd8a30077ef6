import numpy as np
import pytest

from stormgrove import trees
from stormgrove.trees import BoostSettings, Ranked, grow_boosted


def ranked(X, n_train):
    return Ranked.of(trees.bin_features(X), np.arange(n_train), np.arange(n_train, len(X)))


@pytest.mark.parametrize(
    ("loss", "objective"),
    [("squared", "reg:squarederror"), ("logistic", "reg:logistic"), ("gamma", "reg:gamma")],
)
def test_it_equals_xgboost_where_nothing_is_drawn(loss, objective):
    import xgboost

    random = np.random.default_rng(0)
    X = random.integers(0, 31, (6000, 15)).astype(np.float32)
    amount = np.sin(X[:, 0] / 5) * X[:, 9] / 9 + X[:, 14] / 15 + random.normal(size=6000)
    y = {"squared": amount, "logistic": 1 / (1 + np.exp(-amount)), "gamma": np.exp(amount / 3)}[loss]
    X[random.random(6000) < 0.2, 9] = np.nan
    weight, start = random.uniform(0.5, 2, 5000), random.normal(0, 0.3, 6000)
    settings = {"n_estimators": 8, "max_depth": 3, "learning_rate": 0.3, "min_child_weight": 40}
    settings |= {"gamma": 0.5, "reg_lambda": 5, "reg_alpha": 1}
    theirs = xgboost.XGBRegressor(**settings, objective=objective, n_jobs=1)
    theirs.fit(X[:5000], y[:5000], sample_weight=weight, base_margin=start[:5000])
    ours = grow_boosted(ranked(X, 5000), y, start, BoostSettings(loss, **settings), weight=weight)
    expected = theirs.predict(X[5000:], output_margin=True, base_margin=start[5000:])
    np.testing.assert_allclose(ours.held, expected, atol=1e-5)
    gains = theirs.get_booster().get_score(importance_type="total_gain")
    assert ours.trees.gains() == pytest.approx([gains.get(f"f{i}", 0) for i in range(15)], rel=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_the_stored_trees_send_every_row_where_training_did(seed):
    random = np.random.default_rng(seed)
    n_train, width = int(10 ** random.uniform(0, 3.8)), random.integers(1, 20)
    X = (random.normal(size=(n_train + 70, width)) * 10.0 ** random.integers(-1, 4, width)).round()
    X = np.where(random.random(X.shape) < random.choice([0, 0.3, 1], width), np.nan, X).astype(np.float32)
    y = (np.nan_to_num(X[:, 0], nan=3) + random.normal(size=len(X)) > 0) * 1.0
    shares = random.uniform(0.3, 1, 4)
    settings = BoostSettings(
        "logistic", 12, 0.3, seed % 8 + 1, *shares, min_child_weight=0, reg_lambda=seed % 2
    )
    columns = np.flatnonzero((random.random(width) < 0.8) | (np.arange(width) == 0))
    grown, again = (
        grow_boosted(ranked(X, n_train), y, 0.5, settings, columns=columns, seed=seed) for _ in "ab"
    )
    grown.trees.check()
    np.testing.assert_allclose(
        0.5 + trees.predict(grown.trees, X[n_train:]), grown.held, rtol=1e-4, atol=1e-4
    )
    assert {*grown.trees.feature} <= {trees.LEAF, *columns}
    assert np.array_equal(grown.trees.value, again.trees.value)


def test_coarse_trees_together_find_a_step_between_any_two_bins():
    x = np.tile(np.arange(255, dtype=np.float32), 8)[:, None]
    for edge in (3, 100, 101, 251):
        y = (x[:, 0] > edge) * 1.0
        grown = grow_boosted(ranked(x, len(x)), y, 0.0, BoostSettings("squared", 300, 0.5, 2))
        assert abs(trees.predict(grown.trees, x) - y).max() < 0.2  # on one fixed set of bins, 0.5 or more


def test_it_stops_at_the_round_that_was_best_for_the_held_out_rows():
    random = np.random.default_rng(1)
    X = random.normal(size=(900, 4)).astype(np.float32)
    y, rows = X[:, 0] + random.normal(size=900), ranked(X, 500)
    whole = grow_boosted(rows, y, 0.0, BoostSettings("squared", 60, 0.2, 4)).trees
    errors = [np.mean((trees.predict(whole.part(0, n), X[500:]) - y[500:]) ** 2) for n in range(1, 61)]
    stopped = grow_boosted(rows, y, 0.0, BoostSettings("squared", 60, 0.2, 4, early_stopping_rounds=10))
    assert stopped.trees.n_trees == 1 + np.argmin(errors) < 40
    assert np.mean((stopped.held - y[500:]) ** 2) == pytest.approx(min(errors), rel=1e-5)


def test_each_tree_draws_its_share_of_the_rows():
    X = np.zeros((20_000, 1), np.float32)
    settings = BoostSettings("squared", 50, 0.1, 1, subsample=0.25)
    covers = grow_boosted(ranked(X, len(X)), np.ones(len(X)), 0.0, settings).trees.cover
    assert covers == pytest.approx(5000, abs=300)
    assert len(set(covers)) > 20
