"""For `best`: the training rows with their derived columns, and the outcome in the forms that it learns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import trees
from ..recipe.learner_options import BestOptions
from ..tables.sample_table import Feature
from .components import Linear, base_log_odds, sigmoid, widened
from .context import ensembles, time_and_place
from .data import Problem
from .derived import Derivation, with_derived
from .folds import Fold
from .linear import fit_linear, solve_glm
from .panel import find_neighbours
from .site_effects import SiteEffects, outline_site_effects
from .splits import inner_folds

LINEAR_ROWS = 60_000
SITE_FOLDS = 5
MOST_VALUES = 6_000_000
# The width of a soft label, as a share of the linear model's error.
SOFTNESS = 0.25
# The linear model is fitted as if each input could drift by this many deviations. It then cannot lean on
# the small difference of two near copies, which an upgrade of the weather model would upset.
DRIFT = 0.1
# The normal distribution as a table, since importing SciPy's takes as long as a small fit.
_SCORES = np.linspace(-6, 6, 601)
_CHANCES = [math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES]


@dataclass(frozen=True, eq=False)
class Start:
    """The linear forecast that boosting starts from, fitted to some of the rows."""

    linear: Linear
    """Over all columns of the lesson, the site effect among them."""
    raw: np.ndarray
    """Its forecast of every row."""
    site_effect: np.ndarray
    """For every row. On the rows fitted to, it is as fitted without their own fold."""
    sites: SiteEffects | None
    softness: float
    """For events with an amount behind them, the width of the soft label."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """Rows are numbered from 0 among the training rows."""

    problem: Problem
    X: np.ndarray
    """With a last column for the site effect if there are `sites`."""
    binned: "trees.Binned"
    features: tuple[Feature, ...]
    steps: tuple[Derivation, ...]
    keys: pd.DataFrame
    amounts: np.ndarray
    """The outcome as observed."""
    excess: np.ndarray | None
    """How far the amount behind an event lies past its threshold, in normal scores."""
    useful: np.ndarray
    """The columns worth learning from, but for the site effect."""
    sites: SiteEffects | None = None
    site_terms: np.ndarray | None = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def is_event(self) -> bool:
        return self.problem.is_event

    @cached_property
    def y(self) -> np.ndarray:
        """0 and 1, or the standardised amount."""
        return (self.amounts - self.centre) / self.scale

    def folds(self, rows: np.ndarray, **options: Any) -> list[Fold]:
        return inner_folds(self.keys, rows, self.problem.split, self.problem.seed, **options)

    def matrix(
        self, rows: np.ndarray, columns: np.ndarray | None = None, start: Start | None = None
    ) -> np.ndarray:
        X = self.X.take(rows, axis=0)
        if start and self.sites:
            X[:, -1] = start.site_effect[rows]
        return X if columns is None else X.take(columns, axis=1)

    def ranked(self, train: np.ndarray, test: np.ndarray, start: Start | None) -> "trees.Ranked":
        ranked = trees.Ranked.of(self.binned, train, test)
        if start and self.sites:
            own = trees.Ranked.of(trees.bin_features(start.site_effect[:, None], train), train, test)
            ranked.ranks[-1], ranked.edges[-1] = own.ranks[0], own.edges[0]
        return ranked

    def base(self, rows: np.ndarray) -> float:
        """The raw forecast that knows only these rows' mean."""
        return base_log_odds(self.y[rows]) if self.is_event else float(self.y[rows].mean())

    def labels(self, rows: np.ndarray, softness: float) -> np.ndarray:
        """A near miss teaches nearly as much as an event, so it is given a label near a half."""
        return self.y[rows] if self.excess is None or not softness else sigmoid(self.excess[rows] / softness)

    @cached_property
    def _site(self) -> np.ndarray:
        return self.sites.sites.codes(self.keys) if self.sites else np.empty(0, dtype=np.intp)

    def start(self, rows: np.ndarray) -> Start:
        """Fit the linear model, and each site's departure from it, on these rows alone."""
        outcome = self.y if self.excess is None else self.excess
        logistic = self.is_event and self.excess is None
        linear = self._linear(rows, outcome, logistic)
        general = linear.predict(self.X)
        raw = general[rows]
        noise = 1.0 if logistic else float(np.std(outcome[rows] - raw)) or 1.0
        sites, effect = None, np.zeros(len(self.y))
        if self.sites and self.site_terms is not None:
            from .site_ridge import fit_site_effects

            if logistic:
                # A unit of noise is about 1.8 in log-odds: the deviation of the logistic distribution.
                noise, chance = 1.8, sigmoid(raw)
                pull, weight = noise * (outcome[rows] - chance), noise**2 * chance * (1 - chance)
            else:
                pull, weight = np.clip((outcome[rows] - raw) / noise, -6, 6), np.ones(len(rows))
            folds = [
                Fold(fold.name, np.searchsorted(rows, fold.train), np.searchsorted(rows, fold.test))
                for fold in self.folds(rows, count=SITE_FOLDS)
            ]
            coefficients, held_out, gain = fit_site_effects(
                self.site_terms[rows], self._site[rows], len(self.sites.sites.names), pull, weight, folds
            )
            sites = replace(self.sites, coefficients=coefficients * np.float32(noise if gain > 0 else 0))
            effect = sites.effects(self.site_terms, self._site)
            effect[rows] = held_out * (noise if gain > 0 else 0)
            linear.slope[-1] = 1.0
        everywhere = general + np.nan_to_num(effect)
        if self.excess is not None:
            some = rows[:: 1 + len(rows) // (4 * LINEAR_ROWS)]
            shift, (slope,) = solve_glm(everywhere[some, None], self.y[some], "logistic", penalty=0.1)
            linear, everywhere = linear.scaled(slope, shift), slope * everywhere + shift
        softness = SOFTNESS * noise * (self.excess is not None)
        return Start(linear, everywhere, effect.astype(np.float32), sites, softness)

    def _linear(self, rows: np.ndarray, outcome: np.ndarray, logistic: bool) -> Linear:
        weight = None
        if len(rows) > LINEAR_ROWS:
            # Every event of a rare kind is kept, and the other rows stand for more.
            chance = np.full(len(rows), LINEAR_ROWS / len(rows))
            if logistic:
                chance[outcome[rows] > 0] = min(
                    1, max(chance[0], LINEAR_ROWS / 2 / max(outcome[rows].sum(), 1))
                )
            drawn = np.random.default_rng(self.problem.seed).random(len(rows)) < chance
            rows, weight = rows[drawn], chance.min() / chance[drawn]
        features = tuple(self.features[column] for column in self.useful)
        X, y = self.matrix(rows, self.useful), outcome[rows]
        if logistic and np.ptp(y) == 0:
            y = np.full(len(y), (y.sum() + 0.5) / (len(y) + 1))
        information = len(y) * (y.var() if logistic else 1)
        linear = fit_linear(
            X,
            y,
            features,
            "logistic" if logistic else "identity",
            weight=weight,
            penalty=len(features) / 3 + DRIFT**2 * information,
            bounded=True,
        )
        return widened(linear, self.useful, len(self.features))


def prepare(problem: Problem, options: BestOptions, rows: np.ndarray, columns: np.ndarray) -> Lesson:
    """`rows` may include some without an outcome. They complete a panel, and are then left out."""
    samples = problem.data.samples
    features = tuple(samples.features[column] for column in columns)
    values, keys = problem.data.matrix(rows, columns), problem.data.keys.iloc[rows].reset_index(drop=True)
    observed = problem.observed[rows]
    steps: list[Derivation] = []
    neighbours = None
    if options.derive:
        context = time_and_place(keys, [feature.name for feature in features])
        steps += [*ensembles(features, values), *filter(None, [context])]
        if options.neighbours and (neighbours := find_neighbours(features, values, keys, observed)):
            steps.append(neighbours)
    X = with_derived(values, keys, tuple(steps))
    features += tuple(feature for step in steps for feature in step.features)
    known = np.flatnonzero(~np.isnan(observed))
    y = observed[known]
    centre, scale = (0.0, 1.0) if problem.is_event else (float(y.mean()), float(y.std()) or 1.0)
    excess = _excess(problem, rows[known])
    useful = _ranked(X, known, y if excess is None else excess, problem.seed)
    sites, terms = None, None
    if options.derive and any(key in keys and keys[key].nunique() > 1 for key in ("time", "group")):
        numbers = np.array(
            [column for column in useful if features[column].categories is None], dtype=np.intp
        )
        sites = outline_site_effects(X, keys, numbers, neighbours.panel if neighbours else None)
    if sites:
        terms = sites.terms(X, keys)[known]
        X, features = np.column_stack([X, np.zeros(len(X), dtype=np.float32)]), features + sites.features
    known_keys = keys.iloc[known].reset_index(drop=True)
    X = X if len(known) == len(X) else X[known]
    return Lesson(
        problem,
        X,
        trees.bin_features(X),
        features,
        tuple(steps),
        known_keys,
        y,
        excess,
        np.sort(useful),
        sites,
        terms,
        centre,
        scale,
    )


def _excess(problem: Problem, rows: np.ndarray) -> np.ndarray | None:
    event, happened = problem.target.event, problem.observed[rows] > 0
    if event is None or event.comparison in ("==", "!=") or happened.all() or not happened.any():
        return None
    amounts = pd.Series(
        problem.target.values(problem.data.samples)[rows] * (1 if ">" in event.comparison else -1)
    )
    if amounts.nunique() < 5:
        return None
    scores = np.interp((amounts.rank().to_numpy() - 0.5) / len(rows), _CHANCES, _SCORES)
    return scores - (scores[happened].min() + scores[~happened].max()) / 2


def _ranked(X: np.ndarray, rows: np.ndarray, outcome: np.ndarray, seed: int) -> np.ndarray:
    """Columns in order of use. Of a table both wide and long, only the best, which bounds the time."""
    if X.shape[1] <= 48:
        return np.arange(X.shape[1])
    # Large outcomes are kept with a greater chance, so that rare events count.
    unusual = abs(outcome - outcome.mean()) + 1e-9
    chance = 10_000 / len(rows) * (1 + unusual / unusual.mean())
    drawn = np.random.default_rng(seed).random(len(rows)) < chance
    standard = (outcome[drawn] - outcome.mean()) / (outcome.std() or 1)
    ranked = trees.Ranked.of(trees.bin_features(X[rows[drawn]]), np.arange(len(standard)), rows[:0])
    settings = trees.BoostSettings("squared", 40, 0.15, 5, colsample_bynode=0.3, min_child_weight=10)
    pilot = trees.grow_boosted(ranked, standard, standard.mean(), settings, seed=seed).trees
    order = np.argsort(-pilot.gains(), kind="stable")
    return order[: max(64, MOST_VALUES // len(rows))]
