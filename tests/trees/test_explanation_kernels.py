from itertools import combinations
from math import comb

import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.tasks import limit_threads
from stormgrove.trees import LEAF, import_trees, predict
from stormgrove.trees.paths import expected_output, path_contributions
from stormgrove.trees.permutation import swapped_outputs
from stormgrove.trees.shap import shap_contributions
from tests.builders.explained import forest, simulated, small_trees

# Lundberg et al. (2018), figure 1: 80 where both features are on, and equal cover everywhere.
BOTH_ON = (0, 0.5, (1, 0.5, (0, 1), (0, 1)), (1, 0.5, (0, 1), (80, 1)))


def test_the_published_example():
    trees, row = small_trees(BOTH_ON), np.ones((1, 2), np.float32)
    assert expected_output(trees) == 20
    assert path_contributions(trees, row).tolist() == [[20, 40]]
    assert shap_contributions(trees, row)[0] == pytest.approx([30, 30])


def expectation(trees, node, row, known):
    if trees.feature[node] == LEAF:
        return trees.value[node]
    left, x = trees.left[node], row[trees.feature[node]]
    if trees.feature[node] in known:
        goes_left = trees.missing_left[node] if np.isnan(x) else x <= trees.threshold[node]
        return expectation(trees, left + (not goes_left), row, known)
    below = [expectation(trees, child, row, known) for child in (left, left + 1)]
    return np.average(below, weights=trees.cover[left : left + 2].astype(float))


def test_shap_equals_the_definition_with_missing_values():
    trees = import_trees(forest("amount", n_estimators=2))[0]
    X = simulated(3, seed=1, missing=0.3)[0]
    for row, found in zip(X, shap_contributions(trees, X), strict=True):
        sets = [frozenset(each) for size in range(6) for each in combinations(range(5), size)]
        worth = {s: sum(expectation(trees, root, row, s) for root in trees.starts[:-1]) for s in sets}
        shapley = [
            sum((worth[s | {i}] - worth[s]) / (5 * comb(4, len(s))) for s in sets if i not in s)
            for i in range(5)
        ]
        assert found == pytest.approx(shapley, abs=1e-12)


def test_shap_is_stable_on_a_very_deep_tree_of_mostly_zero_features():
    depth = 150
    tree = (1.0, 1000)
    for feature in range(depth):
        tree = (feature, 0.5, tree, (0.0, 1))
    trees = small_trees(tree, n_features=depth)
    X = (np.random.default_rng(0).random((40, depth)) < 0.01).astype(np.float32)
    parts = shap_contributions(trees, X)
    assert expected_output(trees) + parts.sum(axis=1) == pytest.approx(predict(trees, X), abs=1e-12)
    assert (parts[X == 0] >= 0).all() and (parts[X == 1] < 0).all()


@pytest.mark.parametrize("kernel", [path_contributions, shap_contributions])
@pytest.mark.parametrize(
    "given", [[(0.3, 5)], [(0.3, 5), BOTH_ON], [(0, 0.5, (1, 5), (0, 0.7, (2, 0), (3, 0)))]], ids=str
)
def test_single_leaves_and_empty_branches_still_add_up(kernel, given):
    trees = small_trees(*given)
    X = np.array([[0, 0], [1, 1], [0.6, np.nan], [np.inf, -np.inf]], np.float32)
    assert expected_output(trees) + kernel(trees, X).sum(axis=1) == pytest.approx(predict(trees, X))


@pytest.mark.parametrize("seed", range(4))
def test_swapping_equals_predicting_on_the_changed_rows(seed):
    trees = import_trees(forest("amount", max_depth=None))[0]
    X, donor = simulated(700, seed=seed, missing=0.1)[0], simulated(700, seed=seed + 9, missing=0.1)[0]
    group = np.random.default_rng(seed).permutation([0, 0, 1, 2, -1])
    for line, found in enumerate(swapped_outputs(trees, X, donor, group)):
        assert found == pytest.approx(predict(trees, np.where(group == line, donor, X)), abs=1e-12)


def test_threads_do_not_change_a_bit():
    trees, X = import_trees(forest())[0], simulated(2500)[0]
    results = []
    for count in (1, 3):
        with limit_threads(count):
            swapped = swapped_outputs(trees, X, X[::-1], np.arange(5)).T
            results.append(np.hstack([path_contributions(trees, X), shap_contributions(trees, X), swapped]))
    assert np.array_equal(*results)


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(InputError, match="read 2 features"):
        path_contributions(small_trees(BOTH_ON), np.zeros((3, 1), np.float32))
