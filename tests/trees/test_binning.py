import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stormgrove.errors import InputError
from stormgrove.trees import ForestSettings, bin_features, grow_forest, predict


def ranks(binned):
    return (binned.by_row >> 4) | (binned.by_row << 4)


@given(arrays(np.float32, st.tuples(st.integers(1, 60), st.integers(1, 3)), elements=st.floats(width=32)))
def test_any_float_falls_on_the_same_side_in_growth_and_in_prediction(X):
    binned = bin_features(X)
    groups = np.unique(binned.by_row, axis=0, return_inverse=True)[1].ravel()
    tree = grow_forest(binned, groups, ForestSettings(1, "squared_error", bootstrap=False))
    np.testing.assert_array_equal(predict(tree, X), groups)


def test_ranks_rise_with_values_and_both_layouts_agree():
    X = np.random.default_rng(0).lognormal(size=(60_000, 19)).astype(np.float32)
    X[::50, 3] = np.nan
    binned = bin_features(np.asfortranarray(X))
    np.testing.assert_array_equal(binned.by_row, binned.by_feature.T)
    np.testing.assert_array_equal(ranks(binned) == 255, np.isnan(X))
    assert (np.diff(np.take_along_axis(ranks(binned), X.argsort(axis=0), 0).astype(int), axis=0) >= 0).all()


def test_few_values_get_a_bin_each():
    values = np.repeat(np.arange(255), np.arange(255) % 7 * 20 + 1)
    np.testing.assert_array_equal(ranks(bin_features(values[:, None]))[:, 0], values)


def test_a_mostly_zero_field_spends_its_bins_on_the_tail():
    rng = np.random.default_rng(0)
    helicity = rng.lognormal(3, 1, 40_000) * (rng.random(40_000) < 0.05)
    rank = ranks(bin_features(helicity[:, None]))[:, 0]
    assert not set(rank[helicity == 0]) & set(rank[helicity > 0])
    assert len(set(rank[helicity > 0])) > 240
    assert len(set(rank[helicity > np.quantile(helicity[helicity > 0], 0.99)])) > 8


def test_other_rows_do_not_move_the_bins():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[1000:] *= 50
    np.testing.assert_array_equal(bin_features(X, np.arange(1000)).high, bin_features(X[:1000]).high)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3,)])
def test_what_is_not_a_table_is_refused(shape):
    with pytest.raises(InputError, match="rows and features"):
        bin_features(np.zeros(shape))
