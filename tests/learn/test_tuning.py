import numpy as np
import pytest

from stormgrove import learn
from stormgrove.learn import planning, tuning
from stormgrove.recipe.learning import Learner, Range, Split
from stormgrove.tasks import StageCache, open_executor
from tests.builders.learning import AMOUNT, EVENT, as_data, fit, panel

FRAME = panel()
ROWS = np.arange(len(FRAME))
QUICK = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 2}


def tuned(frame=FRAME, method="tpe", trials=10, **options):
    search = {
        "method": method,
        "trials": trials,
        "space": {"penalty": {"low": 1e-3, "high": 1e6, "log": True}},
    }
    learner = Learner(name="glm-identity", tuning=search, quantiles=False)
    return learn.fit_model(as_data(frame), AMOUNT, learner, ROWS, split=Split(), **options)


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_the_search_is_the_same_on_workers_and_fits_its_winner(method, tmp_path):
    model = tuned(method=method)
    with open_executor(2) as executor:
        assert tuned(method=method, cache=StageCache(tmp_path), executor=executor).history == model.history
    winner = min(model.history["tuning"]["trials"], key=lambda trial: trial["value"])
    assert model.learner["settings"] == winner["settings"]
    assert winner["settings"]["penalty"] < 300


def test_a_search_resumes_but_never_serves_trials_of_other_data(tmp_path, monkeypatch):
    cache, calls, plain = StageCache(tmp_path), [], tuning._cross_validate
    monkeypatch.setattr(tuning, "_cross_validate", lambda *given: calls.append(1) or plain(*given))
    tuned(trials=6, cache=cache)
    resumed = tuned(trials=10, cache=cache)
    assert len(calls) == 10
    tuned(FRAME.assign(y=FRAME.y * 2), cache=cache)
    assert len(calls) == 20
    assert resumed.history == tuned().history


def test_each_group_of_storms_is_tuned_without_its_own_storms(monkeypatch):
    frame = FRAME.assign(storm=(FRAME.index // 120).astype(str))
    data, split, seen = as_data(frame, group="storm"), Split(method="leave-one-out"), []
    folds = learn.make_folds(data.keys, split)

    def tune(problem, learner, tuning, rows, **_):
        seen.append(rows)
        return {"best": {"penalty": float(len(seen))}}

    monkeypatch.setattr(planning, "tune", tune)
    for average, expected in ((False, [1] * 4 + [2] * 4 + [3] * 4), (True, [2] * 12)):
        seen.clear()
        learner = Learner(name="glm-log", tuning={"groups": 3, "average": average})
        plan = learn.plan_learners(data, AMOUNT, learner, folds, split=split)
        assert [each.options.penalty for each in plan.folds] == expected
        assert (plan.final.options.penalty, plan.final.tuning) == (2, None)
    assert not any(np.isin(fold.test, seen[number // 4]).any() for number, fold in enumerate(folds.folds))


def test_winners_are_averaged_or_put_to_a_vote():
    winners = [{"depth": depth, "rule": rule} for depth, rule in ((3, "sqrt"), (4, 1.0), (9, "sqrt"))]
    space = {"depth": Range(low=1, high=9), "rule": ["sqrt", 1.0]}
    assert planning.average_settings(winners, space) == {"depth": 5, "rule": "sqrt"}


@pytest.mark.parametrize("preset", ["road", "gust"])
def test_the_presets_ranges_give_valid_forests(preset):
    model = fit(FRAME[:360], EVENT, name="forest", preset=preset, tuning={"trials": 2, "score": "auc"})
    assert all(trial["value"] > 0.8 for trial in model.history["tuning"]["trials"])


def test_screening_drops_the_later_twin_and_the_idle():
    model = fit(FRAME, name="glm-identity", screening={"correlation": 0.95, "importance": 0.01})
    assert model.names == ["wind"]
    assert model.history["screening"]["dropped"][0] == {
        "feature": "twin",
        "like": "wind",
        "correlation": pytest.approx(FRAME.wind.corr(FRAME.twin)),
    }


@pytest.mark.parametrize(("name", "kept"), [("xgboost", 1), ("xgboost", 0.3), ("logistic", 1)])
def test_elimination_finds_the_planted_features(name, kept):
    X = np.random.default_rng(0).normal(size=(len(FRAME), 9))
    frame = FRAME[["time"]].assign(**{f"x{i}": X[:, i] for i in range(9)}, y=11 + X[:, [2, 5, 7]].sum(axis=1))
    selection = {"fewest": 2, "keep_negatives": kept}
    model = fit(frame, EVENT, name=name, settings=QUICK if name == "xgboost" else {}, selection=selection)
    record = model.history["selection"]
    assert {"x2", "x5", "x7"} <= {*model.names}
    assert record["curve"][3]["value"] > 0.95 > record["curve"][4]["value"]
    assert [point["count"] for point in record["curve"]] == [9, 7, 5, 3, 2]
    dropped = np.repeat(np.arange((9 - record["kept"]) // 2) + 2, 2).tolist()
    assert sorted(record["ranks"].values()) == [1] * len(model.names) + dropped
