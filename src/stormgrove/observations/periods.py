"""The spans of time that a file vouches for. Each includes its start and not its end."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

Span = tuple[np.datetime64, np.datetime64]
MINUTE, HOUR, DAY = (np.timedelta64(1, unit) for unit in ("m", "h", "D"))
_EVER = 10**6 * DAY


def runs_of(times: np.ndarray, longest_gap: np.timedelta64 = _EVER) -> list[Span]:
    """From the first time to the last, broken wherever nothing was heard for longer than `longest_gap`."""
    # Integers are quicker to sort and subtract, and NaT is the least of them.
    ticks = np.sort(np.asarray(times, "datetime64[us]").view(np.int64))
    ticks = ticks[np.searchsorted(ticks, np.iinfo(np.int64).min, "right") :]
    if not len(ticks):
        return []
    times, gap = ticks.view("datetime64[us]"), longest_gap // np.timedelta64(1, "us")
    breaks = np.flatnonzero(np.diff(ticks) > gap)
    return list(zip(times[np.append(0, breaks + 1)], times[np.append(breaks, -1)] + MINUTE, strict=True))


def whole_months(local_times: np.ndarray, behind_utc: np.timedelta64) -> list[Span]:
    """For archives published by month: from the first month with a report to the last, less empty years."""
    months = np.unique(local_times[~np.isnat(local_times)].astype("datetime64[M]"))
    spans = []
    for year in np.unique(months.astype("datetime64[Y]")):
        start, end = (
            max(year, months[0]),
            min(year + np.timedelta64(1, "Y"), months[-1] + np.timedelta64(1, "M")),
        )
        spans.append((start.astype("datetime64[m]") + behind_utc, end.astype("datetime64[m]") + behind_utc))
    return spans


def merged(spans: Iterable[Span]) -> list[tuple[str, str]]:
    """In order, joined where they touch, and as ISO text so that they can be stored with the rows."""
    joined: list[tuple[str, str]] = []
    for start, end in sorted(
        (str(start.astype("datetime64[s]")), str(end.astype("datetime64[s]"))) for start, end in spans
    ):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def was_observed(observations: pd.DataFrame, kind: str, start: Any, end: Any) -> np.ndarray:
    """Whether the files covered `kind` for the whole of each window, so that no report means no event."""
    spans = np.array(observations.attrs["periods"].get(kind, []), "datetime64[us]").reshape(-1, 2)
    start, end = (np.asarray(each, "datetime64[us]") for each in (start, end))
    # A window before the first span finds the NaT at the end.
    ends = np.append(spans[:, 1], np.datetime64("NaT", "us"))
    return np.asarray(end <= ends[np.searchsorted(spans[:, 0], start, side="right") - 1])
