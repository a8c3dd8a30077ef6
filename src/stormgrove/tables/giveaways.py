"""Features that hold the answer, told apart from those that only predict it well."""

import re
from collections.abc import Iterator, Sequence
from math import lgamma, log

import numpy as np

from ..tasks import map_threads, some_of
from .findings import Finding
from .names import listed
from .sample_table import Feature, Samples

ROWS_OF_EACH_CLASS = 5_000
PAIRS = 20_000
# Errors of the best rule on one column, as a share of the rarer class. A leak errs only by rounding.
GIVEAWAY_ERRORS, SUSPECT_ERRORS = 0.03, 0.10
# Goodman and Kruskal's gamma. For normal values, these are errors of 2.4 % and 8 % of the spread.
GIVEAWAY_ORDER, SUSPECT_ORDER = 0.985, 0.95
_CHANCE = log(1e-6)


def _beyond_chance(rows: int, events: int) -> bool:
    """Whether a column of noise would hardly ever sort these events apart."""
    return lgamma(events + 1) + lgamma(rows - events + 1) - lgamma(rows + 1) < _CHANCE


def _rule_errors(
    values: np.ndarray, event: np.ndarray, weights: Sequence[float] = (1, 1), is_text: bool = False
) -> float:
    """Errors of the best threshold or choice of categories, over the weight of the rarer class.

    `weights` are those of one row without the event, and of one with it.
    """
    classes = values[~event], values[event]
    rarer = min(weight * len(each) for weight, each in zip(weights, classes, strict=True))
    if is_text:
        _, codes = np.unique(values, return_inverse=True)
        no, yes = weights[0] * np.bincount(codes, ~event), weights[1] * np.bincount(codes, event)
        # A category seen once or twice would be right by memory alone.
        seldom = np.bincount(codes) < 5
        return (np.minimum(yes, no)[~seldom].sum() + min(yes[seldom].sum(), no[seldom].sum())) / rarer
    no, yes = (np.sort(each[~np.isnan(each)]) for each in classes)
    # Missing values may go either way, and the best threshold lies just beside a value of each class.
    missing = min(weights[0] * (len(classes[0]) - len(no)), weights[1] * (len(classes[1]) - len(yes)))
    cuts, totals = min(no, yes, key=len), (weights[0] * len(no), weights[1] * len(yes))
    below = [np.append(each.searchsorted(cuts), each.searchsorted(cuts, "right")) for each in (no, yes)]
    lead = np.append(weights[1] * below[1] - weights[0] * below[0], [0, totals[1] - totals[0]])
    return (missing + min(totals[0] + lead.min(), totals[1] - lead.max())) / rarer


def _event_scores(
    values: np.ndarray, features: Sequence[Feature], event: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    classes = [rows[event[rows] == outcome] for outcome in (False, True)]
    if not _beyond_chance(len(rows), len(classes[1])):
        return np.ones(len(features))
    chosen = [some_of(each, ROWS_OF_EACH_CLASS) for each in classes]
    weights = [len(whole) / len(part) for part, whole in zip(chosen, classes, strict=True)]
    sample = np.concatenate(chosen)
    columns, outcome = np.ascontiguousarray(values[sample].T), event[sample]

    def score(place: int) -> float:
        is_text = features[place].categories is not None
        errors = _rule_errors(columns[place], outcome, weights, is_text)
        # A sample can miss a rare event's false alarms.
        if errors <= SUSPECT_ERRORS and len(sample) < len(rows):
            errors = _rule_errors(values[rows, place], event[rows], is_text=is_text)
        return errors

    return np.array(map_threads(score, range(len(features))))


def _order_scores(columns: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """How nearly each column puts pairs of rows in the order of the amount, or in its reverse."""
    levels, counts = np.unique(amount, return_counts=True)
    # Any good forecast of rain ranks wet days above the many dry ones, so the commonest value is left out.
    rows = np.flatnonzero(amount != levels[counts.argmax()])
    first, second = np.random.default_rng(0).choice(rows, (2, PAIRS))
    direction = np.sign(amount[first] - amount[second]).astype(np.float32)

    def score(column: np.ndarray) -> float:
        agreement = np.sign(column[first] - column[second]) * direction
        same, opposite = np.count_nonzero(agreement > 0), np.count_nonzero(agreement < 0)
        if same + opposite < PAIRS / 4 or len(rows) < 20 or len(np.unique(column[rows[:500]])) < 3:
            return 0.0
        return abs(same - opposite) / (same + opposite)

    return np.array(map_threads(score, columns))


def _flag_errors(column: np.ndarray, amount: np.ndarray) -> float:
    """For a column of two values, the errors of the best threshold of the amount at telling them apart."""
    known = ~np.isnan(column)
    flag = column[known] == column[known].max(initial=-np.inf)
    if len(np.unique(column[known][~flag][:500])) != 1 or not _beyond_chance(len(flag), int(flag.sum())):
        return 1.0
    return _rule_errors(amount[known], flag)


def _summing_pair(columns: np.ndarray, amount: np.ndarray) -> tuple[int, int] | None:
    """Two columns whose sum or difference is the amount, such as a forecast and its error."""
    places = np.flatnonzero(~np.isnan(columns).any(axis=1))[:2000]
    if len(places) < 2 or len(amount) < 20:
        return None
    covariance = np.cov(np.vstack([columns[places, :2000], amount[:2000]]))
    between, shared, total = covariance[:-1, :-1], covariance[-1, :-1], covariance[-1, -1]
    for one, other in ((1, 1), (1, -1)):
        alone = [np.diag(between) - 2 * sign * shared for sign in (one, other)]
        left = total + alone[0][:, None] + alone[1][None, :] + 2 * one * other * between
        np.fill_diagonal(left, np.inf)
        if left.min() < 1e-4 * total:
            first, second = np.unravel_index(left.argmin(), left.shape)
            return int(places[first]), int(places[second])
    return None


def _sister_labels(
    samples: Samples, places: list[int], target: str, event: np.ndarray, rows: np.ndarray
) -> list[int]:
    """Yes/no columns named like the target, if one of them nests with it, as a narrower radius would."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z]{3,}", name.lower()))

    family, nested, event = [], False, event[rows]
    for place in places:
        if (
            words(samples.features[place].name) & words(target)
            and np.isin(samples.values[rows[:500], place], (0, 1)).all()
        ):
            flag = samples.values[rows, place] == 1
            family.append(place)
            inner, outer = sorted((flag, event), key=np.sum)
            nested |= inner.any() and outer[inner].all() and inner.sum() * log(outer.mean()) < _CHANCE
    # One such column may well be a forecast of the event; a set of them is the labels of other studies.
    return family if nested and len(family) > 1 else []


def find_giveaways(
    samples: Samples, target: str, observed: np.ndarray, kind: str, skip: set[str]
) -> Iterator[Finding]:
    names, rows = samples.names, np.flatnonzero(~np.isnan(observed))
    places = [place for place, name in enumerate(names) if name not in skip]
    errors, order, pair = np.ones(len(names)), np.zeros(len(names)), None
    if kind == "event":
        errors = _event_scores(samples.values, samples.features, observed == 1, rows)
    # An event may be a threshold of an amount, which other columns can give away too.
    amount = (
        np.asarray(samples.column(target), float)
        if kind == "event" and target in samples.columns
        else observed
    )
    sample = some_of(rows[~np.isnan(amount[rows])], 2 * ROWS_OF_EACH_CLASS)
    if len(np.unique(amount[sample])) > 2:
        columns = np.ascontiguousarray(samples.values[sample].T)
        order = _order_scores(columns, amount[sample])
        errors = np.minimum(errors, [_flag_errors(column, amount[sample]) for column in columns])
        pair = _summing_pair(columns, amount[sample])
    elif kind != "event":
        errors = _event_scores(samples.values, samples.features, observed == observed[rows].max(), rows)

    certain = [
        place for place in places if errors[place] <= GIVEAWAY_ERRORS or order[place] >= GIVEAWAY_ORDER
    ]
    for place in certain:
        message = (
            f"{names[place]!r} gives away the target {target!r}: either follows from the other in nearly "
            "every row."
        )
        yield Finding("giveaway", (names[place],), message, blocking=True)
    if pair and not set(pair) & set(certain):
        both = tuple(names[place] for place in pair)
        message = f"{listed(both)} give away the target {target!r}, which is their sum or difference."
        yield Finding("giveaway", both, message, blocking=True)
    sisters = _sister_labels(samples, places, target, observed == 1, rows) if kind == "event" else []
    if others := tuple(names[place] for place in sisters if place not in certain):
        message = f"{listed(others, most=60)} look like other labels of the same events as {target!r}."
        yield Finding("giveaway", others, message, blocking=True)
    for place in places:
        if place not in (*certain, *sisters) and (
            errors[place] <= SUSPECT_ERRORS or order[place] >= SUSPECT_ORDER
        ):
            message = (
                f"{names[place]!r} alone nearly settles {target!r}. Make sure that it is known beforehand."
            )
            yield Finding("suspect", (names[place],), message)
