"""Rankings of features: by the skill lost on shuffling them, and by their gain in training."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tasks import map_threads
from ..trees.form import LEAF, Trees
from ..verification.scores import Score, score_named
from .form import Explainable
from .models import explainable
from .tags import Grouping, groups_of, partition

Scorer = Callable[[np.ndarray, np.ndarray], float]
DEFAULT_SCORE = {"event": "bss", "amount": "rmse"}
SCIKIT_LEARN_NAMES = {
    "roc_auc": "auc",
    "average_precision": "pr_auc",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
}
MOST_FORECASTS = 16_000_000
"""Groups are shuffled in batches that hold at most this many forecasts at once."""


def ranking_score(name: str, kind: str) -> Score:
    score = score_named(SCIKIT_LEARN_NAMES.get(name, name), kind)
    if not score.direction:
        raise InputError(
            f"{name!r} is neither better high nor better low. Rank by {DEFAULT_SCORE[kind]!r}, say."
        )
    return score


def directed_score(score: str | Scorer | None, kind: str, observed: np.ndarray) -> tuple[Scorer, int]:
    """A function of (forecast, observed), and 1 if more is better or −1 if less is."""
    if not callable(score):
        score = ranking_score(score or DEFAULT_SCORE[kind], kind)
    if isinstance(score, Score) and score.direction:
        return score, score.direction
    given = score
    if next(iter(inspect.signature(given).parameters), None) in ("y_true", "observed"):
        score = lambda forecast, observed: given(observed, forecast)  # noqa: E731
    perfect, backwards = (
        score(observed, observed),
        score(observed.max() + observed.min() - observed, observed),
    )
    if not (perfect > backwards or perfect < backwards):
        raise InputError("The score cannot tell right forecasts from wrong ones on these rows. Use another.")
    return score, 1 if perfect > backwards else -1


def _shuffles(rows: int, repeats: int, seed: int) -> list[np.ndarray]:
    """The orders that scikit-learn draws for the same seed, so that the two can be compared exactly."""
    random = np.random.RandomState(np.random.RandomState(seed).randint(2**31))
    step, orders = np.arange(rows), [np.arange(rows)]
    for _ in range(repeats):
        random.shuffle(step)
        orders.append(orders[-1][step])
    return orders[1:]


def _batches(groups: Sequence[Sequence[int]], size: int) -> list[list[int]]:
    """Positions of the groups, in batches within which no two share a feature."""
    batches: list[tuple[list[int], set[int]]] = []
    for at, members in enumerate(groups):
        batch = next((each for each in batches if len(each[0]) < size and each[1].isdisjoint(members)), None)
        if batch is None:
            batches.append(batch := ([], set()))
        batch[0].append(at)
        batch[1].update(members)
    return [batch for batch, _ in batches]


class Shuffler:
    """Scores of a model with groups of features shuffled. Scores that agree on a ranking share the work."""

    def __init__(
        self,
        model: Explainable,
        X: np.ndarray,
        observed: np.ndarray,
        groups: Mapping[str, Sequence[int]],
        scores: Sequence[str | Scorer | None],
        *,
        repeats: int,
        seed: int,
    ) -> None:
        self.model, self.X, self.observed, self.groups = model, X, observed, groups
        self.scores = [directed_score(score, model.kind, observed) for score in scores]
        self.orders = _shuffles(len(X), repeats, seed)
        self.intact = self._score(model.issue(X))
        self._passes: dict[frozenset[str], dict[str, np.ndarray]] = {}

    def _score(self, forecast: np.ndarray) -> list[float]:
        return [float(score(forecast, self.observed)) for score, _ in self.scores]

    def _pass(self, shuffled: frozenset[str]) -> dict[str, np.ndarray]:
        """For each other group, scores by repeats with it shuffled as well."""
        if shuffled not in self._passes:
            names = [name for name in self.groups if name not in shuffled]
            members = [self.groups[name] for name in names]
            already = np.zeros(self.X.shape[1], bool)
            already[[at for name in shuffled for at in self.groups[name]]] = True
            found = np.empty((len(names), len(self.scores), len(self.orders)))
            for repeat, order in enumerate(self.orders):
                donor = self.X.take(order, axis=0)
                X = np.where(already, donor, self.X) if shuffled else self.X
                for batch in _batches(members, max(1, MOST_FORECASTS // len(X))):
                    forecasts = self.model.swapped(X, donor, [members[at] for at in batch])
                    found[batch, :, repeat] = map_threads(self._score, forecasts)
            self._passes[shuffled] = dict(zip(names, found, strict=True))
        return self._passes[shuffled]

    def ranking(self, passes: int, which: int = 0) -> pd.DataFrame:
        """The table of `permutation_importance`, under one of the scores."""
        direction, passes = self.scores[which][1], min(passes, len(self.groups))
        before = [np.full(len(self.orders), self.intact[which])]
        chosen: list[str] = []
        for _ in range(passes):
            scores = {name: each[which] for name, each in self._pass(frozenset(chosen)).items()}
            # A score that shuffling leaves undefined, as when the forecast becomes constant, is the worst.
            skill = {
                name: np.nan_to_num(direction * each.mean(), nan=-np.inf) for name, each in scores.items()
            }
            worst_first = sorted(skill, key=skill.__getitem__)
            chosen.append(worst_first[0])
            before.append(scores[worst_first[0]])
        others = worst_first[1:]
        start = np.array([*before[:-1], *[before[-2]] * len(others)])
        after = np.array([*before[1:], *(scores[name] for name in others)])
        end = np.array([*[before[-1]] * passes, *after[passes:]])
        importance = direction * (start - end)
        ranking = {
            "feature": chosen + others,
            "rank": np.arange(1, len(start) + 1),
            "importance": importance.mean(axis=1),
            "spread": importance.std(axis=1),
            "loss": direction * (start - after).mean(axis=1),
            "score": after.mean(axis=1),
        }
        return pd.DataFrame(ranking | {f"repeat_{at + 1}": each for at, each in enumerate(importance.T)})


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    score: str | Scorer | None = None,
    passes: int = 1,
    repeats: int = 5,
    *,
    by: Grouping = "feature",
    seed: int = 0,
) -> pd.DataFrame:
    """Features in order of the skill lost when their values are shuffled among rows. Give held-out rows.

    Single-pass (Breiman 2001) shuffles one at a time. Multipass (Lakshmanan et al. 2015,
    doi:10.1175/JTECH-D-13-00205.1) leaves each pass's most damaging feature shuffled and tries the rest.

    Args:
        model: Any model that `contributions` takes.
        X: The rows. Those whose outcome `y` is missing are left out.
        score: A name in `verify.SCORES`, a function of (forecast, observed), or a scikit-learn metric.
            By default Brier skill for an event, RMSE for an amount.
        by: A tag, or named groups (which may overlap), whose features are shuffled together.

    Returns:
        One row for each `feature`, by `rank`. `importance` is the skill lost, so more is more important
        under every score; with several passes, the skill lost from this feature's pass to the last.
        `spread` is its standard deviation over `repeat_1`, `repeat_2`, …; `loss` is the skill lost in
        its own pass, and `score` what then remains. `.attrs["score"]` is the score before any shuffle.
    """
    for name, value, least in (("passes", passes, 1), ("repeats", repeats, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name} is {value!r}, but must be a whole number of at least {least}.")
    model = explainable(model, X)
    X = model.matrix(X)
    observed = model.outcomes(y, len(X))
    if not (known := ~np.isnan(observed)).all():
        X, observed = X[known], observed[known]
    if len(X) < 2:
        raise InputError(f"Shuffling needs at least two rows with a known outcome, and there are {len(X)}.")
    shuffler = Shuffler(
        model, X, observed, groups_of(model.features, by), [score], repeats=repeats, seed=seed
    )
    if not np.isfinite(shuffler.intact[0]):
        raise InputError(
            "The score is undefined on these rows. Give rows whose outcomes differ, or use another."
        )
    ranking = shuffler.ranking(passes)
    ranking.attrs["score"] = shuffler.intact[0]
    return ranking


def gain_importance(model: Any, *, by: Grouping = "feature", per_split: bool = False) -> pd.DataFrame:
    """Each feature's share of the fall in impurity (forests) or loss (boosting) during training.

    `per_split` takes the mean over a feature's splits in place of the sum, as XGBoost does by default.
    Linear components have no splits and are left out. Shares sum to 1, unless no tree has a split.
    """
    model = explainable(model)
    groups = partition(model.features, by)
    shares, splits = np.zeros(len(groups)), np.zeros(len(groups), np.int64)
    for term in model.terms:
        if isinstance(trees := term.component.predictor, Trees):
            at = np.flatnonzero(trees.feature != LEAF)
            feature, gain = trees.feature[at], trees.gain[at].astype(np.float64)
            if term.is_forest:  # as in scikit-learn, each tree has an equal say
                for own in np.split(gain, np.searchsorted(at, trees.starts[1:-1])):
                    own /= own.sum() or 1
            totals = (np.bincount(feature, weights, trees.n_features) for weights in (gain, None))
            gain, count = (np.array([each[members].sum() for members in groups.values()]) for each in totals)
            gain = gain / np.maximum(count, 1) if per_split else gain
            shares += abs(term.component.weight) * gain / (gain.sum() or 1)
            splits += count
    ranking = pd.DataFrame(
        {"feature": list(groups), "importance": shares / (shares.sum() or 1), "splits": splits}
    )
    return ranking.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
