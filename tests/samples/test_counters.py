from datetime import timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stormgrove.recipe.thresholds import Threshold
from stormgrove.samples.counters import Counter, step
from tests.builders.sampling import HOUR, START

FROZEN = Counter(Threshold("<=", 0), timedelta(hours=3), timedelta(hours=3))
GAP = np.nan


def run(series):
    """The counts and cold marks of {hour: value}."""
    state, results = None, []
    for hour, value in series.items() if isinstance(series, dict) else series:
        count, cold, state = step(FROZEN, state, START + hour * HOUR, np.array([value], np.float32))
        results.append((count[0], cold[0]))
    return tuple(map(list, zip(*results, strict=True)))


def test_the_present_hour_counts_and_only_a_run_without_a_known_start_is_cold():
    counts, cold = run(enumerate([-1, 0, -1, 2, -1]))
    assert counts == [1, 2, 3, 0, 1]
    assert cold == [True, True, False, False, False]


def test_three_missing_hours_are_bridged_and_four_are_not():
    assert run({0: -1, 4: -1, 9: -1}) == ([1, 5, 1], [True, False, True])
    assert_array_equal(run(enumerate([-1, GAP, GAP, GAP, -1]))[0], [1, GAP, GAP, GAP, 5])


def test_repeating_an_hour_changes_nothing():
    assert run([(0, -1), (1, -1), (1, -1), (2, -1)])[0] == [1, 2, 2, 3]


@given(
    st.lists(st.sampled_from([-1, 1, GAP]), min_size=1, max_size=30).filter(lambda each: each[-1] is not GAP)
)
def test_an_absent_hour_and_a_missing_value_are_the_same(values):
    present = {hour: value for hour, value in enumerate(values) if value is not GAP}
    assert [each[-1] for each in run(present)] == [each[-1] for each in run(enumerate(values))]
