"""python -m benchmarks.skill [road] [gusts]: the skill of `best` and its rivals on held-out years."""

import argparse
from importlib.resources import files

import numpy as np
import pandas as pd

from stormgrove import learn, tables
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.thresholds import Threshold
from stormgrove.recipe.verification import Verification
from stormgrove.verification import verify

from .tables import real_file

STRONG_GUSTS = 17.5, 25.0
BOOSTING = Learner(
    name="xgboost",
    settings={
        "n_estimators": 1000,
        "subsample": 0.7,
        "colsample_bytree": 0.7,
        "min_child_weight": 10,
        "early_stopping_rounds": 40,
    },
    quantiles=False,
)


class Trial:
    """One table, trained before a date and tested from it on."""

    def __init__(self, frame, target, test_from, **roles):
        self.target, self.split = target, Split(method="date", test_from=test_from)
        self.data = learn.TrainingData(
            tables.to_samples(frame, targets=[target.column], time="date", **roles)
        )
        self.folds = learn.make_folds(self.data.keys, self.split)
        self.train, self.test = self.folds.folds[0].train, self.folds.folds[0].test
        self.held = self.data.samples.take(self.test)

    def fit(self, learner, rows=None, calibrate=None, target=None):
        rows = self.train if rows is None else rows
        return learn.fit_model(
            self.data, target or self.target, learner, rows, split=self.split, calibrate=calibrate
        )

    def at_unseen_sites(self, learner):
        """Each test row's forecast by a model that saw neither its site nor its time."""
        five = learn.Folds(self.folds.folds * 5, self.folds.final, "", "date")
        forecast = pd.Series(np.nan, index=self.test)
        for fold in learn.hold_out_sites(five, self.data.keys).folds:
            model = self.fit(learner, fold.train)
            forecast[fold.test] = model.predict(self.data.samples.take(fold.test)).forecast.to_numpy()
        return forecast.to_numpy()

    def show(self, title, forecasts, scores, observed=None):
        """Print each forecast's scores, and the first one's lead over it in the first score."""
        frame = pd.DataFrame({"time": self.held.columns.time})
        frame["observed"] = self.target.observed(self.held) if observed is None else observed
        for number, given in enumerate(forecasts.values()):
            given = (
                given if isinstance(given, pd.DataFrame) else pd.DataFrame({"forecast": np.asarray(given)})
            )
            for column in given.filter(regex=r"^(forecast|q\d\d)$"):
                rival = f"rival{number}" + ("" if column == "forecast" else f"_{column}")
                frame = frame.assign(**{rival if number else column: given[column].to_numpy()})
        rivals = [f"rival{number}" for number in range(1, len(forecasts))]
        settings = Verification(block="7 days", tail_from=STRONG_GUSTS[0])
        found = verify(frame, time="time", baselines=rivals, settings=settings)
        first = next(iter(scores))
        print(f"\n{title}: {found['n']:,} rows. {found['intervals']['note']}\n")
        print(f"| Forecast | {' | '.join(scores.values())} | `best` less this, in {scores[first]} |")
        print("|---" * (len(scores) + 2) + "|")
        for name, result in zip(forecasts, [found, *found["baselines"].values()], strict=True):
            lead = result.get("difference", {}).get(first)
            cells = [name, *(estimate(result["scores"][score]) for score in scores), estimate(lead)]
            print(f"| {' | '.join(cells)} |", flush=True)


def estimate(score):
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**score).replace("-", "−") if score else ""


def road():
    frame = pd.read_parquet(files("stormgrove.demos") / "road_surface.parquet")
    frost = learn.Target("frost", "obs_rt", "event", Threshold.parse("<= 0"))
    trial = Trial(frame, frost, "2018-07-01", ignore=["cat_rt", "vbd_flux", "vdd_flux"])
    first_winter = trial.data.keys["time"].to_numpy()[trial.train] < np.datetime64("2017-07-01")
    paper = Learner(name="forest", preset="road", train_where={"obs_rt": [">= -5", "<= 5"]})
    best = trial.fit(Learner())
    models = {
        "`best`": best,
        "`best` as on a grid": best.portable(),
        "`best` from 0 and 1 alone": Trial(
            frame,
            learn.Target("frost", "cat_rt", "event"),
            "2018-07-01",
            ignore=["obs_rt", "vbd_flux", "vdd_flux"],
        ).fit(Learner()),
        "XGBoost": trial.fit(BOOSTING),
        "The paper's method": trial.fit(paper, trial.train[first_winter], trial.train[~first_winter]),
        "Logistic regression on skin temperature": trial.fit(Learner(name="logistic", features=["sfc_temp"])),
    }
    forecasts = {name: model.predict(trial.held) for name, model in models.items()}
    forecasts["`best` at unseen sites"] = trial.at_unseen_sites(Learner())
    trial.show("Road frost in 2018/19", forecasts, {"bss": "Brier skill", "auc": "ROC area"})


def quantile_frame(mean, quantiles):
    return pd.DataFrame(quantiles, columns=[*learn.QUANTILES]).assign(forecast=mean)


def quantile_forest(X, y, new):
    from quantile_forest import RandomForestQuantileRegressor

    forest = RandomForestQuantileRegressor(
        100,
        min_samples_leaf=20,
        max_features=0.5,
        max_samples=0.5,
        max_samples_leaf=None,
        n_jobs=-1,
        random_state=0,
    )
    levels = [*learn.QUANTILES.values()]
    quantiles = forest.fit(X, y).predict(new, quantiles=levels)
    return quantile_frame(quantiles.mean(axis=1), quantiles)


def heteroscedastic_linear(X, y, new):
    """A Gaussian whose mean and log deviation are both linear in X, by maximum likelihood."""
    from scipy import optimize, stats

    known, new = (np.column_stack([np.ones(len(each)), (each - X.mean(0)) / X.std(0)]) for each in (X, new))

    def loss(coefficients):
        mean, log_deviation = coefficients.reshape(2, -1) @ known.T
        error = (y - mean) * np.exp(-log_deviation)
        slopes = np.array([-error * np.exp(-log_deviation), 1 - error**2]) @ known
        return np.mean(log_deviation + error**2 / 2), slopes.ravel() / len(y)

    start = np.append(np.linalg.lstsq(known, y)[0], np.zeros(known.shape[1]))
    mean, log_deviation = optimize.minimize(loss, start, jac=True).x.reshape(2, -1) @ new.T
    levels = np.array([*learn.QUANTILES.values()])
    return quantile_frame(mean, mean[:, None] + np.outer(np.exp(log_deviation), stats.norm.ppf(levels)))


def gusts():
    if (path := real_file("tables/gust_germany.parquet")) is None:
        print("\nThe German gust table is absent. Set STORMGROVE_TEST_DATA to the folder that holds it.")
        return
    frame, gust = pd.read_parquet(path).query("fx < 60"), learn.Target("gust", "fx", "amount")
    trial = Trial(frame, gust, "2015-01-01", site="station")
    # The rivals are given position as features, which `best` takes for itself.
    placed = Trial(frame, gust, "2015-01-01", site="station", use=["lat", "lon"])
    best = trial.fit(Learner(exceedance=[f">= {limit}" for limit in STRONG_GUSTS]))
    issued = best.predict(trial.held)
    forecasts = {
        "`best`": issued.forecast,
        "`best` as on a grid": best.portable().predict(trial.held).forecast,
    }
    rivals = {
        "XGBoost": BOOSTING,
        "Forest": Learner(name="forest"),
        "Linear model": Learner(name="glm-identity"),
    }
    forecasts |= {name: placed.fit(learner).predict(placed.held).forecast for name, learner in rivals.items()}
    forecasts["The reanalysis's own gust"] = trial.held.column("vmax")
    forecasts["`best` at unseen sites"] = trial.at_unseen_sites(Learner(quantiles=False))
    trial.show("German gusts in 2015–2018, m/s", forecasts, {"rmse": "RMSE", "bias": "Bias"})

    given = placed.data.samples.values[placed.train], gust.observed(placed.data.samples)[placed.train]
    distributions = {
        "`best`": issued,
        "Quantile regression forest": quantile_forest(*given, placed.held.values),
        "Heteroscedastic linear model": heteroscedastic_linear(*given, placed.held.values),
    }
    scores = {"crps": "CRPS", "twcrps": "CRPS above 17.5", "coverage": "5–95 % covers"}
    trial.show("Their distributions", distributions, scores | {"coverage_top": "In the top 5 %"})
    for column, threshold in best.thresholds().items():
        event = learn.Target("strong", "fx", "event", threshold)
        logistic = trial.fit(Learner(name="logistic", features=["vmax"]), target=event).predict(trial.held)
        forecasts = {"`best`": issued[column], "Logistic regression on the reanalysis's gust": logistic}
        trial.show(f"Gusts {threshold} m/s", forecasts, {"bss": "Brier skill"}, event.observed(trial.held))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="road, gusts, or by default both")
    studies = {"road": road, "gusts": gusts}
    chosen = parser.parse_args().tables or [*studies]
    if unknown := set(chosen) - set(studies):
        parser.error(f"no table is called {', '.join(unknown)}")
    for name in chosen:
        studies[name]()


if __name__ == "__main__":
    main()
