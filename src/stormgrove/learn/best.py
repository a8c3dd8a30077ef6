"""The learner `best`: a blend of a linear model and boosted trees, which sets itself on inner folds."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..recipe.learning import Learner
from .blending import blend_weights, finish
from .boosting import as_component, boost, quantise
from .calibration import fewer_class
from .components import Component, base_log_odds, sigmoid, widened
from .data import Problem
from .lessons import Lesson, Start, prepare
from .linear import constant
from .model import Fallback, Model
from .places import site_codes
from .splits import Fold, Folds, UnsplittableError, hold_out_sites

BINS = 128
STANDARD_ERRORS = 2
# Rows × (columns + 12) × rounds that one booster may cost: about three seconds of one core.
WORK = 1.6e9
ENOUGH_ROWS, ENOUGH_EVENTS, CHECK_ROWS = 50_000, 1500, 20_000


@dataclass(frozen=True, eq=False)
class Member:
    """One booster of the blend."""

    name: str
    columns: np.ndarray
    from_linear: bool
    depth: int
    column_share: float
    soft: bool = True
    coarse: bool = False
    """Whether leaves must hold many events, as they should where rows of one storm are near copies."""
    rate: float = 0.1
    rounds: int = 100


def fit_best(
    problem: Problem, learner: Learner, rows: np.ndarray, columns: np.ndarray, floor: float | None
) -> Model:
    """Inner folds set each member's rounds and weight, and the calibration or the distribution."""
    lesson = prepare(problem, learner.options, rows, columns)
    everything = np.arange(len(lesson.y))
    folds = _enough(lesson, lesson.folds(everything))
    members, unseen, history = _members(lesson, folds)
    held, forecasts, members, held_X = _cross_validate(lesson, members, folds)
    weights, shift = blend_weights(forecasts, lesson.y[held], lesson.is_event)

    start, width = lesson.start(everything), len(lesson.features)
    base, scale = _base(lesson, everything), lesson.scale

    @cache
    def grown(member: Member) -> Component:
        booster = as_component(_grow(lesson, member, start, everything)[0], member.name)
        return Component(widened(booster.predictor, member.columns, width), name=member.name)

    # Each booster adds to the linear model or to a constant; those starts are gathered in one component.
    from_linear = np.array([True, *(member.from_linear for member in members)])
    level = lesson.centre + scale * (shift + base * weights[~from_linear].sum())
    components = [Component(start.linear.scaled(scale * weights[from_linear].sum(), level), name="linear")]
    for member, weight in zip(members, weights[1:].tolist(), strict=True):
        components += [replace(grown(member), weight=scale * weight)] if weight else []
    blend = forecasts @ weights + shift
    calibrator, distribution = finish(lesson, learner, held, blend, held_X, np.arange(width), floor)
    fallback = None
    if unseen is not None:
        (far, blend), plain = unseen, members[-1]
        constant_start = Component(constant(lesson.centre + scale * base, width), name="constant")
        fallback = Fallback(
            (constant_start, replace(grown(plain), weight=scale)),
            *finish(lesson, learner, far, blend, lesson.matrix(far), plain.columns, floor),
            gate=width - 1,
        )
    history["members"] = [{"name": "linear", "weight": float(weights[0])}] + [
        {"name": member.name, "weight": float(weight), "rounds": member.rounds, "learning_rate": member.rate}
        for member, weight in zip(members, weights[1:], strict=True)
    ]
    return Model(
        problem.target.kind,
        problem.target.name,
        lesson.features[: len(columns)],
        tuple(components),
        calibrator=calibrator,
        distribution=distribution,
        derived=lesson.steps + ((start.sites,) if start.sites else ()),
        fallback=fallback,
        history={"best": history},
    )


def _enough(lesson: Lesson, folds: list[Fold]) -> list[Fold]:
    """As few of the folds as hold out enough rows and events."""
    for count in range(1, len(folds)):
        held = np.concatenate([fold.test for fold in folds[-count:]])
        if len(held) >= ENOUGH_ROWS and (not lesson.is_event or fewer_class(lesson.y[held]) >= ENOUGH_EVENTS):
            return folds[-count:]
    return folds


def _site_bound(lesson: Lesson) -> np.ndarray:
    """A mask of the columns that exist only at the training sites."""
    inputs = len(lesson.features) - sum(len(step.features) for step in lesson.steps) - bool(lesson.sites)
    return np.array(
        [at >= inputs and each.group in ("neighbours", "site") for at, each in enumerate(lesson.features)]
    )


def _most_rounds(lesson: Lesson, columns: np.ndarray) -> int:
    return int(np.clip(WORK / (len(lesson.y) * (len(columns) + 12)), 120, 420))


def _members(
    lesson: Lesson, folds: list[Fold]
) -> tuple[list[Member], tuple[np.ndarray, np.ndarray] | None, dict[str, Any]]:
    """The boosters; rows at unseen sites with the last one's forecasts, if there are sites; and a record."""
    bound = _site_bound(lesson)
    every = np.append(lesson.useful, [len(bound) - 1] * bool(lesson.sites)).astype(np.intp)
    members = [Member("boosted from linear", every, True, 7, 0.4)]
    if lesson.is_event or _most_rounds(lesson, every) >= 350:
        members.append(
            Member("shallow from linear", every, True, 3 if lesson.is_event else 4, 0.5, soft=False)
        )
    anywhere = every[~bound[every]]
    if not len(anywhere):
        anywhere = np.flatnonzero(~bound)
    plain = Member("boosted", anywhere, False, 7, 0.5, coarse=True)
    members = [_paced(lesson, member) for member in [*members, plain]]
    if not bound.any():
        return members, None, {}
    members[-1], unseen, record = _at_unseen_sites(lesson, members[-1], folds)
    return members, unseen, record


def _paced(lesson: Lesson, member: Member) -> Member:
    rounds = _most_rounds(lesson, member.columns)
    return replace(member, rate=float(np.clip(35 / rounds, 0.08, 0.25)), rounds=rounds)


def _at_unseen_sites(
    lesson: Lesson, member: Member, folds: list[Fold]
) -> tuple[Member, tuple[np.ndarray, np.ndarray], dict[str, Any]]:
    """Keep position only if it helps, site by site and beyond chance, where both site and time are new."""
    try:
        apart = list(
            hold_out_sites(
                Folds(tuple(folds), folds[0], "", ""), lesson.keys, lesson.problem.seed, parts=3
            ).folds
        )
    except UnsplittableError:
        apart = folds
    # Thinned, since only a comparison and a calibration are wanted.
    step = 1 + sum(len(fold.train) for fold in apart) // 80_000
    apart = [
        replace(fold, train=np.sort(np.random.default_rng(0).permutation(fold.train)[::step]))
        for fold in apart
    ]
    blind = member.columns[[lesson.features[column].field != "position" for column in member.columns]]
    options = [member] + [replace(member, columns=blind)] * (0 < len(blind) < len(member.columns))
    rows, forecasts = np.concatenate([fold.test for fold in apart]), []
    for option in options:
        quick = replace(option, rate=0.15, rounds=150)
        forecasts.append(np.concatenate([_grow(lesson, quick, None, f.train, f.test)[1] for f in apart]))
    best, record = 0, {}
    if len(options) > 1:
        with_it, without = (
            ((sigmoid(raw) if lesson.is_event else raw) - lesson.y[rows]) ** 2 for raw in forecasts
        )
        sites = site_codes(lesson.keys)
        assert sites
        gains = pd.Series(without - with_it).groupby(sites[0][rows]).mean()
        best = 0 if gains.mean() > STANDARD_ERRORS * gains.sem() else 1
        record["position"] = {"kept": best == 0, "gain": float(1 - with_it.mean() / (without.mean() or 1))}
    return replace(options[best], soft=False), (rows, forecasts[best]), record


def _cross_validate(
    lesson: Lesson, members: list[Member], folds: list[Fold]
) -> tuple[np.ndarray, np.ndarray, list[Member], np.ndarray]:
    """Held-out rows, their raw forecasts (the linear one first), the members' final pace, and the matrix."""
    matrices, forecasts, stops = [], [], []
    for fold in folds:
        start = lesson.start(fold.train)
        matrices.append(lesson.matrix(fold.test, start=start))
        grown = [_grow(lesson, member, start, fold.train, fold.test) for member in members]
        forecasts.append(np.column_stack([start.linear.predict(matrices[-1]), *(raw for _, raw in grown)]))
        stops.append([booster.num_boosted_rounds() for booster, _ in grown])
    paced = []
    for member, stop in zip(members, np.mean(stops, axis=0), strict=True):
        # More rows bear more rounds; what is left of the budget goes on shorter steps.
        distance = 1.25 * stop * member.rate
        rate = float(np.clip(distance / member.rounds, member.rate / 2.5, 1.25 * member.rate))
        paced.append(replace(member, rate=rate, rounds=max(1, round(distance / rate))))
    return np.concatenate([fold.test for fold in folds]), np.vstack(forecasts), paced, np.vstack(matrices)


def _base(lesson: Lesson, rows: np.ndarray) -> float:
    y = lesson.y[rows]
    return base_log_odds(y) if lesson.is_event else float(y.mean())


def _grow(
    lesson: Lesson, member: Member, start: Start | None, train: np.ndarray, test: np.ndarray | None = None
) -> tuple[Any, np.ndarray]:
    """A booster and, if there are `test` rows to stop it, its raw forecasts of them."""
    softness = start.softness if start and member.soft else 0.0

    def inputs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = lesson.matrix(rows, start=start)
        margin = (
            start.linear.predict(X) if start and member.from_linear else np.full(len(X), _base(lesson, train))
        )
        return X.take(member.columns, axis=1), margin

    def binned(rows: np.ndarray, like: Any = None) -> Any:
        X, margin = inputs(rows)
        matrix = quantise(X, like=like, bins=BINS)
        matrix.set_base_margin(margin)
        return matrix

    y = lesson.y[train]
    if not lesson.is_event:
        least_leaf = np.clip(len(y) / 3000, 4, 60)
    else:
        information = len(y) * y.var()
        least_leaf = (
            np.clip(information / 30, 1, 15) if member.coarse else np.clip(information / 3000, 0.5, 8)
        )
    parameters = {
        "objective": "binary:logistic" if lesson.is_event else "reg:squarederror",
        "base_score": 0.5 if lesson.is_event else 0.0,
        "eta": member.rate,
        "max_depth": member.depth,
        "subsample": 0.7,
        "colsample_bynode": max(member.column_share, min(1, 3 / len(member.columns))),
        "min_child_weight": float(least_leaf),
        "reg_lambda": 5 if lesson.is_event else 10,
        "max_bin": BINS,
        "seed": lesson.problem.seed + member.depth + member.from_linear,
    }
    matrix, labels = binned(train), lesson.labels(train, softness)
    if test is None:
        return boost(matrix, labels, parameters, member.rounds), np.empty(0)
    few = lesson.is_event and fewer_class(lesson.y[test]) < ENOUGH_EVENTS
    some = (
        test
        if few or len(test) <= CHECK_ROWS
        else np.sort(np.random.default_rng(0).choice(test, CHECK_ROWS, False))
    )
    check = binned(some, matrix), lesson.labels(some, softness)
    booster = boost(matrix, labels, parameters, member.rounds, check=check, patience=round(2 / member.rate))
    X, margin = inputs(test)
    return booster, booster.inplace_predict(X, base_margin=margin, predict_type="margin").astype(np.float64)
