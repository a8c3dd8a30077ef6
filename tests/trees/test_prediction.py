import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormgrove.errors import InputError
from stormgrove.trees import LEAF, Trees, find_leaves, join_trees, predict

AWKWARD = np.array([-np.inf, -3e38, -1, -1e-45, -0.0, 0.0, 1e-45, 1, 1.0000001, 3e38, np.inf], np.float32)


def random_trees(rng, splits, features=4):
    """Trees of any shape, with arbitrary covers and with thresholds at the edges of float32."""
    trees = []
    for size in splits:
        left, leaves = np.full(2 * size + 1, LEAF, np.int32), [0]
        for child in range(1, 2 * size, 2):
            left[leaves.pop(rng.integers(len(leaves)))] = child
            leaves += child, child + 1
        tree = Trees(
            starts=np.array([0, len(left)], np.int32),
            feature=np.where(left == LEAF, LEAF, rng.integers(features, size=len(left))).astype(np.int32),
            threshold=rng.choice(AWKWARD, len(left)),
            missing_left=rng.random(len(left)) < 0.5,
            left=left,
            value=rng.normal(size=len(left)),
            cover=(rng.random(len(left)) ** 8).astype(np.float32),
            gain=np.zeros(len(left), np.float32),
            n_features=features,
            base=0.25,
        )
        trees.append(tree)
    return join_trees(trees)


def leaves_by_the_definition(trees, X):
    at = np.repeat(trees.starts[:-1, None], len(X), axis=1)
    while (trees.feature[at] != LEAF).any():
        x = X[np.arange(len(X)), trees.feature[at]]
        goes_left = np.where(np.isnan(x), trees.missing_left[at], x <= trees.threshold[at])
        at = np.where(trees.feature[at] == LEAF, at, trees.left[at] + ~goes_left)
    return at


@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from([0, 1, 7, 60, 400]), min_size=1, max_size=4),
    st.sampled_from([0, 1, 15, 129, 2048, 2500]),
    st.sampled_from([0, 0.001, 0.3]),
)
def test_prediction_follows_the_definition_of_the_flat_form(seed, splits, rows, missing):
    rng = np.random.default_rng(seed)
    trees, X = random_trees(rng, splits), rng.choice(AWKWARD, (rows, 4))
    X[rng.random(X.shape) < missing] = rng.choice([np.nan, -np.nan])
    trees.check()
    leaves = leaves_by_the_definition(trees, X)
    np.testing.assert_array_equal(find_leaves(trees, X), leaves)
    np.testing.assert_allclose(predict(trees, X), trees.base + trees.value[leaves].sum(axis=0), atol=1e-12)


@pytest.mark.parametrize(("features", "alike"), [(4, False), (4, True), (700, False)])
def test_many_rows_and_many_distinct_cuts_give_the_exact_sum_in_the_order_of_the_trees(features, alike):
    rng = np.random.default_rng(features)
    trees, X = random_trees(rng, [400] * 60, features), rng.normal(size=(4500, features)).astype(np.float32)
    trees.threshold[:] = rng.normal(size=len(trees.left)) / 4
    X = np.cumsum(X / 50, axis=0) if alike else X
    X[::1500, 1] = np.nan
    expected = np.full(len(X), trees.base)
    for values in trees.value[leaves_by_the_definition(trees, X)]:
        expected += values
    np.testing.assert_array_equal(predict(trees, X), expected)
    np.testing.assert_array_equal(predict(trees, np.asfortranarray(X)[::-1]), expected[::-1])


def test_the_layout_of_the_input_does_not_matter():
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, [50, 50]), rng.choice(AWKWARD, (300, 4))
    for variant in np.asfortranarray(X), X.astype(float), X.astype(">f4"), np.repeat(X, 2, axis=1)[:, ::2]:
        np.testing.assert_array_equal(predict(trees, variant), predict(trees, X))
    np.testing.assert_array_equal(predict(pickle.loads(pickle.dumps(trees)), X), predict(trees, X))


def test_parts_add_up_to_the_whole():
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, [5, 0, 9]), rng.choice(AWKWARD, (50, 4))
    trees.part(1, 3).check()
    parts = predict(trees.part(0, 1), X) + predict(trees.part(1, 3), X)
    np.testing.assert_allclose(parts - trees.base, predict(trees, X))


def test_a_table_of_another_width_is_refused():
    with pytest.raises(InputError, match=r"4 features, not a table of shape \(2, 3\)"):
        predict(random_trees(np.random.default_rng(0), [3]), np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("name", "position", "value", "message"),
    [
        ("left", 0, 0, "before its parent"),
        ("left", 0, 7, "outside its tree"),
        ("left", 0, 2**31 - 1, "outside its tree"),
        ("left", 0, 3, "no parent, or two"),
        ("feature", 0, 4, "a feature outside"),
        ("feature", 0, -2, "a feature outside"),
        ("starts", 1, 0, "does not divide"),
        ("starts", 2, 99, "does not divide"),
        ("threshold", 0, np.nan, "threshold is missing"),
        ("value", 3, np.inf, "not finite"),
        ("cover", 3, -1, "negative"),
    ],
)
def test_damaged_nodes_are_refused(name, position, value, message):
    trees = random_trees(np.random.default_rng(0), [3, 3])
    getattr(trees, name)[position] = value
    with pytest.raises(InputError, match=message):
        trees.check()


@pytest.mark.parametrize(
    "change",
    [{"value": np.zeros(3)}, {"left": np.zeros(7)}, {"gain": None}, {"n_features": "4"}, {"base": np.nan}],
    ids=lambda change: next(iter(change)),
)
def test_damaged_arrays_are_refused(change):
    with pytest.raises(InputError, match="damaged"):
        replace(random_trees(np.random.default_rng(0), [3]), **change).check()
