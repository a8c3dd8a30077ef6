"""A recipe's features, spelt out as one definition for each column."""

import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import product
from typing import Any

from ..errors import InputError, suggestion
from ..recipe.base import format_duration
from ..recipe.sampling import Sampling
from ..recipe.sampling_features import FeatureSteps, single_features
from ..recipe.sampling_inputs import HOUR
from ..recipe.sampling_labels import SiteLabel
from ..recipe.thresholds import Threshold
from ..tables.sample_table import KEYS, Feature
from .counters import Counter
from .expressions import Expression, Resolver
from .registry import COLUMNS
from .sources import Feed, feeds_of

MOST_COLUMNS = 20_000


@dataclass(frozen=True, eq=False)
class Summary:
    """What is made of one member's hours. Columns that share it share that work."""

    expression: Expression
    over: str | None = None
    peak: Expression | None = None
    window: tuple[timedelta, timedelta] | None = None
    remap: str | None = None

    @cached_property
    def stored(self) -> tuple[Expression, ...]:
        return self.expression.stored + (self.peak.stored if self.peak else ())


@dataclass(frozen=True)
class Column:
    feature: Feature
    summary: Summary
    feeds: tuple[Feed | None, ...]
    """The members that it reads; `(None,)` if it needs no file."""
    statistic: str = "mean"
    shift: timedelta = timedelta(0)
    conversion: tuple[float, float] = (1.0, 0.0)
    threshold: Threshold | None = None
    smooth_km: float = 0.0
    offset: tuple[int, int] = (0, 0)
    counter: Counter | None = None
    predictor: bool = True
    optional: bool = False

    @property
    def name(self) -> str:
        return self.feature.name

    @property
    def spatial(self) -> bool:
        return bool(self.smooth_km) or self.offset != (0, 0)


@dataclass(frozen=True)
class Plan:
    sampling: Sampling
    columns: tuple[Column, ...]
    """Those made from model output, the calendar and positions."""
    observed: tuple[FeatureSteps, ...] = ()
    """Those made from a site's own latest reading."""

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def predictors(self) -> list[bool]:
        """For each of `columns`, then of `observed`, whether models may learn from it."""
        return [each.predictor for each in self.columns] + [each.predictor for each in self.observed]

    @cached_property
    def feeds(self) -> list[Feed]:
        return list(dict.fromkeys(feed for column in self.columns for feed in column.feeds if feed))

    @cached_property
    def counted(self) -> list[int]:
        """The positions of the columns that count hours."""
        return [position for position, column in enumerate(self.columns) if column.counter]

    @cached_property
    def counters(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.counter)

    @cached_property
    def step(self) -> timedelta:
        return max((feed.source.step for feed in self.feeds), default=HOUR)

    def terms(self) -> list[Expression]:
        summaries = {column.summary: None for column in self.columns}
        roots = [root for each in summaries for root in (each.expression, each.peak) if root]
        return list(dict.fromkeys(term for root in roots for term in root.terms()))

    def only(self, names: Iterable[str]) -> "Plan":
        """The plan for these columns, in this order, then for those that bound the domain."""
        wanted = list(dict.fromkeys([*names, *self.sampling.domain.where]))
        columns = {column.name: column for column in self.columns}
        observed = tuple(steps for steps in self.observed if steps.name in wanted)
        if absent := [name for name in wanted if name not in {*columns, *(each.name for each in observed)}]:
            raise InputError(
                f"Nothing says how to make {', '.join(map(repr, absent))} from model output. Define each "
                "under [[features]] in the recipe, or leave it out, and train again."
            )
        return Plan(self.sampling, tuple(columns[name] for name in wanted if name in columns), observed)


def make_plan(sampling: Sampling) -> Plan:
    resolver, feeds = Resolver(sampling), feeds_of(sampling)
    columns: dict[str, Column] = {}
    summaries: dict[Any, Summary] = {}
    singles = single_features(sampling.features)
    for steps in singles:
        if steps.observed:
            continue
        try:
            for column in _columns(steps, _summary(steps, sampling, resolver, summaries), sampling, feeds):
                # A box with its neighbours may repeat the box alone.
                earlier = columns.get(column.name, column)
                if replace(earlier, feature=column.feature) != column:
                    raise InputError(f"Another feature is named {column.name!r}. Give one of them a `name`.")
                columns[column.name] = column
                if len(columns) > MOST_COLUMNS:
                    raise InputError(f"The recipe has more than {MOST_COLUMNS:,} columns. Ask for fewer.")
        except InputError as error:
            raise InputError(f"Feature {steps.name!r}: {error}") from error
    plan = Plan(sampling, tuple(columns.values()), tuple(steps for steps in singles if steps.observed))
    _check_names(plan)
    return plan


def _check_names(plan: Plan) -> None:
    made = [*plan.names, *(str(steps.name) for steps in plan.observed)]
    labels = plan.sampling.labels
    taken = {*labels, *(f"{name}_{end}" for name in labels for end in ("disagree", "spread", "perfect"))}
    counts = collections.Counter(made)
    for name in made:
        if name in taken or counts[name] > 1 or name in {*KEYS} - {"latitude", "longitude"}:
            raise InputError(f"The name {name!r} is taken by a label, a key or another feature. Change it.")
    for name in labels.keys() & KEYS:
        raise InputError(f"A label cannot be named {name!r}, which is a key of every row. Rename it.")
    for name in plan.sampling.domain.where.keys() - plan.names:
        raise InputError(f"domain.where names {name!r}, which is no feature. {suggestion(name, plan.names)}")
    for column in plan.columns:
        for limit in plan.sampling.domain.where.get(column.name, ()):
            limit.to(column.feature.unit)
    on_grid = plan.sampling.places.grid is not None
    for name, label in labels.items():
        if on_grid and isinstance(label, SiteLabel):
            raise InputError(
                f"The label {name!r} is measured at sites. Remove places.grid, or give its type."
            )
        if label.type in ("reports", "cells") and not (on_grid and plan.sampling.cases.window):
            raise InputError(
                f"The label {name!r} marks grid boxes over a period. Set places.grid and cases.window."
            )


def _summary(
    steps: FeatureSteps, sampling: Sampling, resolver: Resolver, known: dict[Any, Summary]
) -> Summary:
    expression = resolver.feature(steps)
    if expression.name in ("time", "grid", COLUMNS):
        raise InputError(f"{expression.name!r} is only an input for formulas.")
    peak = resolver.named(steps.at_largest) if steps.at_largest else None
    window = (steps.window or sampling.cases.window) if steps.over or peak else None
    if window and window[0] == window[1]:
        raise InputError("Its window is empty. Give it a length.")
    averaged = (
        steps.over == "mean" or steps.remap in ("mean", "budget") or (steps.smooth and not steps.threshold)
    )
    if expression.circular and averaged:
        raise InputError("Directions cannot be averaged. Use their sine and cosine.")
    if steps.over == "total" and not any(each.statistic == "sum" for each in expression.stored):
        raise InputError("Only an accumulated field, such as precipitation, has a total. Use over = 'sum'.")
    remap = steps.remap or (steps.over if steps.over in ("max", "min") else None)
    if steps.over == "total" and window:
        expression = expression.totalled(window[1] - window[0])
    parts = expression, steps.over, peak, window, remap
    return known.setdefault(parts, Summary(*parts))


def _feeds(steps: FeatureSteps, summary: Summary, feeds: list[Feed]) -> list[Feed]:
    roots = filter(None, (summary.expression, summary.peak))
    needs = {
        steps.name,
        *steps.field,
        steps.at_largest,
        *(each.name for root in roots for each in root.terms()),
    }
    chosen = [feed for feed in feeds if not steps.source or feed.source_name in steps.source]
    if not (having := [feed for feed in chosen if not needs & feed.lacks]):
        raise InputError("Every member lacks it. Remove the feature.")
    return having


def _over_members(steps: FeatureSteps, base: Column, feeds: list[Feed]) -> Iterator[Column]:
    if not base.summary.stored:
        yield base
        return
    having = _feeds(steps, base.summary, feeds)
    for statistic in steps.members:
        if statistic == "each":
            for feed in having:
                tags = {"member": feed.name, "model": feed.source_name, "lag": feed.member.lag / HOUR}
                feature = replace(base.feature, name=f"{base.name}_{feed.name}", **tags)  # type: ignore[arg-type]
                yield replace(base, feature=feature, feeds=(feed,), statistic=statistic)
            continue
        if not (pooled := tuple(feed for feed in having if feed.member.in_statistics)):
            raise InputError("None of its members is `in_statistics`.")
        if base.summary.expression.circular and len(pooled) > 1 and not steps.threshold:
            raise InputError("Directions have no mean over members. Use sine and cosine, or 'each'.")
        several = len(set(steps.members) - {"each"}) > 1
        feature = replace(base.feature, name=f"{base.name}_{statistic}" if several else base.name)
        yield replace(base, feature=feature, feeds=pooled, statistic=statistic)


def _columns(
    steps: FeatureSteps, summary: Summary, sampling: Sampling, feeds: list[Feed]
) -> Iterator[Column]:
    expression = summary.expression
    if (steps.smooth or steps.neighbours) and not summary.stored and not sampling.places.grid:
        raise InputError("At sites, only model output has neighbours.")
    counter = None
    if steps.hours_in_a_row:
        limit = steps.hours_in_a_row
        limit = limit.to("1") if steps.threshold else expression.threshold(limit, steps.unit)
        counter = Counter(replace(limit, unit=None), steps.longest_gap, steps.warm_up)
    unit = (
        "h"
        if counter
        else "1"
        if steps.threshold or steps.remap == "count"
        else steps.unit or expression.unit
    )
    name = str(steps.name)
    base = Column(
        Feature(name, unit, field=name if steps.minus or steps.times else steps.field[0], group=steps.group),
        summary,
        (None,),
        conversion=expression.conversion(steps.unit),
        threshold=steps.threshold and expression.threshold(steps.threshold, steps.unit),
        smooth_km=steps.smooth.to("km") if steps.smooth else 0.0,
        counter=counter,
        predictor=steps.predictor,
        optional=steps.optional,
    )
    reach = range(-steps.neighbours, steps.neighbours + 1)
    shifts = steps.shift or (timedelta(0),)
    for column, shift, offset in product(_over_members(steps, base, feeds), shifts, product(reach, reach)):
        feature = replace(
            column.feature,
            name=column.name + _shift_suffix(shift, steps) + _offset_suffix(*offset),
            lag=(column.feature.lag or 0) - shift / HOUR if shift else column.feature.lag,
            offset=offset if steps.neighbours else None,
        )
        yield replace(column, feature=feature, shift=shift, offset=offset)


def _shift_suffix(shift: timedelta, steps: FeatureSteps) -> str:
    if not shift or (len(steps.shift) == 1 and not steps.like and steps.name != steps.field[0]):
        return ""
    return f"_{format_duration(abs(shift)).replace(' ', '')}_{'before' if shift < timedelta(0) else 'after'}"


def _offset_suffix(north: int, east: int) -> str:
    text = "".join(
        f"{letters[steps < 0]}{abs(steps)}" for letters, steps in (("ns", north), ("ew", east)) if steps
    )
    return text and f"_{text}"
