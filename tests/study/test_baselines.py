import pickle

import numpy as np
import pandas as pd

from stormgrove import learn
from stormgrove.recipe.study import Baseline
from stormgrove.recipe.thresholds import Threshold
from stormgrove.study.baselines import reference_forecast, references_of
from stormgrove.tables import Feature, Samples


def test_a_bare_threshold_keeps_the_targets_unit_on_a_baseline_in_another():
    skin = np.array([[270], [272], [275], [280]], dtype=np.float32)
    samples = Samples(pd.DataFrame({"road": [-4.0, -2, 3, 5]}), skin, (Feature("skin", unit="K"),))
    target = learn.Target("freezing", "road", "event", Threshold.parse("<= 0"), "degC")
    reference = references_of([Baseline(column="skin", fit="none")], samples, target)[-1]
    fold = learn.Fold("all", np.arange(4), np.arange(4), None)
    # A copy, such as a worker is sent, has to mean the same.
    copy = pickle.loads(pickle.dumps(reference))
    assert reference_forecast(copy, learn.TrainingData(samples), target, fold).tolist() == [1, 1, 0, 0]
