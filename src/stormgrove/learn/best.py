"""The learner `best`: a blend of a linear model and boosted trees, which sets itself on inner folds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..recipe.learning import Learner
from ..tasks import map_threads
from .blending import blend_weights, finish
from .calibration import fewer_class
from .components import Component, sigmoid
from .data import Problem
from .folds import Fold, Folds, UnsplittableError
from .lessons import Lesson, prepare
from .linear import constant
from .members import Member, affordable_rounds, grow
from .model import Fallback, Model
from .place_splits import hold_out_sites
from .places import site_codes

if TYPE_CHECKING:
    from ..trees import Boosted

ENOUGH_ROWS, ENOUGH_EVENTS = 50_000, 1500
# The trial at unseen sites wants only a comparison and a calibration, so it trains on about this many rows.
TRIAL_ROWS = 80_000
STANDARD_ERRORS = 2


def fit_best(
    problem: Problem,
    learner: Learner,
    rows: np.ndarray,
    columns: np.ndarray,
    floor: float | None,
    *,
    portable: bool = False,
) -> Model:
    """Inner folds set each member's rounds and weight, and the calibration or the distribution.

    If `portable`, what serves only the training sites is not fitted.
    """
    lesson = prepare(problem, learner.options, rows, columns)
    everything = np.arange(len(lesson.y))
    folds = _enough(lesson, lesson.folds(everything))
    members, unseen, history = _members(lesson, folds)
    bare = Model(problem.target.kind, problem.target.name, lesson.features[: len(columns)], ())
    if portable and unseen is not None:
        (plain,) = _paced(members[-1:], [grow(lesson, members[-1:], None, f.train, f.test) for f in folds])
        (booster,) = grow(lesson, [plain], None, everything)
        only = _fallback(lesson, learner, plain, Component(booster.trees, name=plain.name), unseen, floor)
        steps = lesson.steps + ((lesson.sites,) if lesson.sites else ())
        return replace(bare, derived=steps, fallback=only, history={"best": history}).portable()
    held, forecasts, members, held_X = _cross_validate(lesson, members, folds)
    weights, shift = blend_weights(forecasts, lesson.y[held], lesson.is_event)

    start, width = lesson.start(everything), len(lesson.features)
    base, scale = lesson.base(everything), lesson.scale

    wanted = [member for member, weight in zip(members, weights[1:], strict=True) if weight]
    wanted += [members[-1]] * (unseen is not None and not weights[-1])
    grown = {
        member: Component(booster.trees, name=member.name)
        for member, booster in zip(wanted, grow(lesson, wanted, start, everything), strict=True)
    }
    # Each booster adds to the linear model or to a constant; those starts are gathered in one component.
    from_linear = np.array([True, *(member.from_linear for member in members)])
    level = lesson.centre + scale * (shift + base * weights[~from_linear].sum())
    components = [Component(start.linear.scaled(scale * weights[from_linear].sum(), level), name="linear")]
    for member, weight in zip(members, weights[1:].tolist(), strict=True):
        components += [replace(grown[member], weight=scale * weight)] if weight else []
    blend = forecasts @ weights + shift
    calibrator, distribution = finish(lesson, learner, held, blend, held_X, np.arange(width), floor)
    plain = members[-1]
    fallback = None if unseen is None else _fallback(lesson, learner, plain, grown[plain], unseen, floor)
    history["members"] = [{"name": "linear", "weight": float(weights[0])}] + [
        {"name": member.name, "weight": float(weight), "rounds": member.rounds, "learning_rate": member.rate}
        for member, weight in zip(members, weights[1:], strict=True)
    ]
    return replace(
        bare,
        components=tuple(components),
        calibrator=calibrator,
        distribution=distribution,
        derived=lesson.steps + ((start.sites,) if start.sites else ()),
        fallback=fallback,
        history={"best": history},
    )


def _fallback(
    lesson: Lesson,
    learner: Learner,
    member: Member,
    grown: Component,
    unseen: tuple[np.ndarray, np.ndarray],
    floor: float | None,
) -> Fallback:
    (far, blend), width = unseen, len(lesson.features)
    level = lesson.centre + lesson.scale * lesson.base(np.arange(len(lesson.y)))
    return Fallback(
        (Component(constant(level, width), name="constant"), replace(grown, weight=lesson.scale)),
        *finish(lesson, learner, far, blend, lesson.matrix(far), member.columns, floor),
        gate=width - 1,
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


def _members(
    lesson: Lesson, folds: list[Fold]
) -> tuple[list[Member], tuple[np.ndarray, np.ndarray] | None, dict[str, Any]]:
    """The boosters; rows at unseen sites with the last one's forecasts, if there are sites; and a record."""
    bound = _site_bound(lesson)
    every = np.append(lesson.useful, [len(bound) - 1] * bool(lesson.sites)).astype(np.intp)
    members = [Member("boosted from linear", every, True, 7, 0.4)]
    if lesson.is_event or affordable_rounds(lesson, every) >= 350:
        depth = 3 if lesson.is_event else 4
        members.append(Member("shallow from linear", every, True, depth, 0.5, soft=False))
    anywhere = every[~bound[every]]
    if not len(anywhere):
        anywhere = np.flatnonzero(~bound)
    plain = Member("boosted", anywhere, False, 7, 0.5, coarse=True)
    members = [member.paced(lesson) for member in [*members, plain]]
    if not bound.any():
        return members, None, {}
    members[-1], unseen, record = _at_unseen_sites(lesson, members[-1], folds)
    return members, unseen, record


def _at_unseen_sites(
    lesson: Lesson, member: Member, folds: list[Fold]
) -> tuple[Member, tuple[np.ndarray, np.ndarray], dict[str, Any]]:
    """Keep position only if it helps, site by site and beyond chance, where both site and time are new."""
    apart = _at_other_sites(lesson, folds)
    blind = member.columns[[lesson.features[column].field != "position" for column in member.columns]]
    options = [member] + [replace(member, columns=blind)] * (0 < len(blind) < len(member.columns))
    rows = np.concatenate([fold.test for fold in apart])
    quick = [replace(option, rate=0.15, rounds=150) for option in options]
    forecasts = np.hstack([[each.held for each in grow(lesson, quick, None, f.train, f.test)] for f in apart])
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


def _at_other_sites(lesson: Lesson, folds: list[Fold]) -> list[Fold]:
    with suppress(UnsplittableError):
        in_time = Folds(tuple(folds), folds[0], "", "blocks")
        folds = [*hold_out_sites(in_time, lesson.keys, lesson.problem.seed, parts=3).folds]
    step = 1 + sum(len(fold.train) for fold in folds) // TRIAL_ROWS
    thinned = (np.sort(np.random.default_rng(0).permutation(fold.train)[::step]) for fold in folds)
    return [replace(fold, train=train) for fold, train in zip(folds, thinned, strict=True)]


def _cross_validate(
    lesson: Lesson, members: list[Member], folds: list[Fold]
) -> tuple[np.ndarray, np.ndarray, list[Member], np.ndarray]:
    """Held-out rows, their raw forecasts (the linear one first), the members' final pace, and the matrix."""

    def tried(fold: Fold) -> "tuple[np.ndarray, np.ndarray, list[Boosted]]":
        start = lesson.start(fold.train)
        grown = grow(lesson, members, start, fold.train, fold.test)
        forecasts = np.column_stack([start.raw[fold.test], *(each.held for each in grown)])
        return forecasts, lesson.matrix(fold.test, start=start), grown

    forecasts, matrices, grown = zip(*map_threads(tried, folds), strict=True)
    held = np.concatenate([fold.test for fold in folds])
    return held, np.vstack(forecasts), _paced(members, grown), np.vstack(matrices)


def _paced(members: list[Member], grown: "Sequence[list[Boosted]]") -> list[Member]:
    """For all rows, from where the members stopped in each fold."""
    stops = np.mean([[each.trees.n_trees for each in fold] for fold in grown], axis=0)
    return [member.for_all_rows(stop) for member, stop in zip(members, stops, strict=True)]
