"""Checks on a table before anything is learned from it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .findings import Finding
from .giveaways import find_giveaways
from .names import folded, listed
from .sample_table import Samples

_SCREENED_ROWS = 2_000
_INDEX_NAME = re.compile(
    r"unnamed:.*|index|idx|level_0|_*index_level_\d_*|id|row|(row|record|sample)_?(id|no|number)|#"
)
MISSING_CODES = np.array(
    [-99999, -9999, -9999.9, -999.9, -999, -99.9, -99, 999, 999.9, 9999, 9999.9, 99999], np.float32
)


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(((one == other) | (np.isnan(one) & np.isnan(other))).all())


def _is_index(samples: Samples, place: int, screened: np.ndarray) -> bool:
    feature, rows = samples.features[place], len(samples)
    if feature.categories is not None:
        return rows >= 20 and len(feature.categories) > 0.9 * rows
    if not (screened == np.round(screened)).all():
        return False
    if _INDEX_NAME.fullmatch(folded(feature.name)):
        return feature.name.startswith("Unnamed:") or len(np.unique(screened)) > 0.5 * len(screened)
    if rows < 20 or len(np.unique(screened)) < len(screened):
        return False
    column = samples.values[:, place]
    counts_rows = np.ptp(column) == rows - 1 and len(np.unique(column)) == rows
    return bool(counts_rows or (rows >= 200 and (np.diff(column) > 0).all()))


def _idle_columns(samples: Samples, screened: np.ndarray) -> Iterator[Finding]:
    """Each column is screened on a few rows, and read whole only if those leave a doubt."""
    values, names = samples.values, samples.names
    flat = [place for place, column in enumerate(screened) if _same(column, column[:1])]
    for start in range(0, len(samples), 2**15):
        block, first = values[start : start + 2**15, flat], values[0, flat]
        still = ((block == first) | (np.isnan(block) & np.isnan(first))).all(axis=0)
        flat = [place for place, same in zip(flat, still, strict=True) if same]
    indexes = [at for at, column in enumerate(screened) if at not in flat and _is_index(samples, at, column)]
    if found := tuple(names[place] for place in indexes):
        yield Finding(
            "index", found, f"Row numbers or row names, not measurements: {listed(found)}.", leave_out=found
        )
    if found := tuple(names[place] for place in flat):
        yield Finding(
            "constant", found, f"The same in every row, or empty: {listed(found)}.", leave_out=found
        )

    alike: dict[bytes, list[int]] = {}
    # A baseline comes first, so that it is the copy that stays.
    for place in sorted(
        set(range(len(names))) - {*flat, *indexes}, key=lambda at: (names[at] not in samples.columns, at)
    ):
        alike.setdefault(np.nan_to_num(screened[place] + 0, nan=np.inf).tobytes(), []).append(place)
    for places in alike.values():
        if len(places) == 1:
            continue
        copies: dict[int, list[int]] = {}
        for place in places:
            copies.setdefault(hash(np.nan_to_num(values[:, place] + 0, nan=np.inf).tobytes()), []).append(
                place
            )
        for original, *others in copies.values():
            if found := tuple(names[place] for place in others):
                message = (
                    f"{listed(found)} {'is a copy' if len(found) == 1 else 'are copies'} of "
                    f"{names[original]!r}."
                )
                yield Finding("copy", (names[original], *found), message, leave_out=found)


def _repeated_rows(samples: Samples, observed: np.ndarray, indexes: set[str]) -> Iterator[Finding]:
    keys, places = samples.keys, [at for at, name in enumerate(samples.names) if name not in indexes]
    # Rows that differ in their keys or in a few features need no further look.
    few = pd.DataFrame(samples.values[:, places[:: max(1, len(places) // 4)]])
    rows = np.flatnonzero(
        pd.util.hash_pandas_object(pd.concat([keys, few], axis=1), index=False).duplicated(keep=False)
    )
    whole = pd.DataFrame(samples.values[rows][:, places]).assign(observed=observed[rows])
    whole = pd.concat([keys.iloc[rows].reset_index(drop=True), whole], axis=1)
    repeats = (
        rows[pd.util.hash_pandas_object(whole, index=False).duplicated().to_numpy()] if len(rows) else rows
    )
    if len(repeats):
        message = (
            f"{len(repeats):,} rows repeat an earlier row (the first is row {repeats[0] + 1:,}), so they "
            "count twice."
        )
        yield Finding("repeated_rows", (), message)
    where = ["site"] if "site" in keys else ["latitude", "longitude"]
    if {"time", *where} <= set(keys):
        shared = int(keys[["time", *where]].dropna().duplicated().sum())
        if shared > len(repeats):
            message = f"{shared:,} rows have the time and place of an earlier row."
            yield Finding("repeated_rows", ("time", *where), message)


def _far_values(values: np.ndarray) -> np.ndarray:
    """The few highest values, if a wide gap parts them from the rest."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    top = np.sort(values)[-max(2, len(values) // 200 + 1) :]
    apart = (np.diff(top) > 0.4 * (top[:-1] - middle)) & (top[1:] > middle + 10 * (high - low))
    return top[1:][np.argmax(apart) :] if apart.any() and high > low else top[:0]


def missing_codes(values: np.ndarray) -> list[float]:
    """Numbers such as -9999 that lie far outside all the others."""
    coded = np.isin(values.astype(np.float32), MISSING_CODES)
    if not coded.any() or not len(rest := values[~coded & ~np.isnan(values)]):
        return []
    low, high = rest.min(), rest.max()
    far = [code for code in np.unique(values[coded]) if not low - (high - low) <= code <= high + (high - low)]
    return [float(code) for code in far]


def _impossible_target(samples: Samples, target: str, observed: np.ndarray) -> Iterator[Finding]:
    known = observed[~np.isnan(observed)]
    if not len(known) or known.min() == known.max():
        state = f"is {known[0]:g} in every row" if len(known) else "is empty"
        if len(known) and target in samples.columns and samples.columns[target].nunique() > 1:
            low, high = samples.columns[target].agg(["min", "max"])
            state = f"runs from {low:g} to {high:g}, but {state} once the event and conditions are applied"
        message = (
            f"The target {target!r} {state}, so there is nothing to learn. Check the column and the event."
        )
        yield Finding("impossible_target", (target,), message, blocking=True)
        return
    amounts = np.asarray(samples.column(target), float) if target in samples.columns else known
    amounts = amounts[~np.isnan(amounts)]
    if codes := missing_codes(amounts):
        message = (
            f"The target {target!r} is {codes[0]:g} in {np.sum(amounts == codes[0]):,} rows, which looks "
            "like a "
            "code for a missing value. Empty those cells."
        )
        yield Finding("impossible_target", (target,), message, blocking=True)
    elif len(far := np.concatenate([-_far_values(-amounts)[::-1], _far_values(amounts)])):
        shown = ", ".join(f"{value:g}" for value in far[:8]) + (", …" if len(far) > 8 else "")
        message = (
            f"The target {target!r} lies far from all its other values in {len(far):,} rows ({shown}). "
            "Check that they are possible."
        )
        yield Finding("impossible_target", (target,), message)


def audit(samples: Samples, target: str, observed: np.ndarray, kind: str) -> list[Finding]:
    """What is wrong with `samples` for learning `observed`, an "event" or "amount" from the column `target`.

    Findings that stop a run come first. Rows where `observed` is NaN say nothing about the target.
    """
    observed = np.asarray(observed, np.float64)
    findings = list(_impossible_target(samples, target, observed))
    if not len(samples):
        return findings
    learnable = not any(finding.blocking for finding in findings)
    spread = np.unique(np.linspace(0, len(samples) - 1, _SCREENED_ROWS).astype(int))
    screened = np.ascontiguousarray(samples.values[spread].T)
    findings += _idle_columns(samples, screened)
    idle = {
        kind: {name for each in findings if each.kind == kind for name in each.columns}
        for kind in ("index", "constant")
    }
    findings += _repeated_rows(samples, observed, idle["index"])
    if learnable:
        findings += find_giveaways(samples, target, observed, kind, idle["index"] | idle["constant"])
    for feature, column in zip(samples.features, screened, strict=True):
        if (
            feature.categories is None
            and feature.name not in idle["index"]
            and (codes := missing_codes(column))
        ):
            message = (
                f"{feature.name!r} holds {codes[0]:g}, which looks like a code for a missing value but is "
                "used as a number."
            )
            findings.append(Finding("missing_code", (feature.name,), message))
    return sorted(findings, key=lambda finding: not finding.blocking)
