"""Times as UTC `datetime64[s]`, from whatever callers hold."""

from datetime import UTC, datetime, timedelta

import numpy as np

from ..errors import InputError
from ..recipe.base import parse_duration

Time = np.datetime64 | datetime | str
Span = np.timedelta64 | timedelta | str
Period = tuple[np.datetime64, np.datetime64]

HOUR = np.timedelta64(3600, "s")
TIMELESS = np.datetime64(0, "s")
"""The time given to fields, such as terrain, whose file states none."""


def as_time(time: Time) -> np.datetime64:
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time)
        except ValueError as error:
            raise InputError(f"{time!r} is not a time. Write it like '2024-05-06T12:00'.") from error
    if isinstance(time, datetime) and time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    return time.astype("datetime64[s]") if isinstance(time, np.datetime64) else np.datetime64(time, "s")


def as_span(span: Span) -> np.timedelta64:
    try:
        return np.timedelta64(parse_duration(span) if isinstance(span, str) else span, "s")
    except ValueError as error:
        raise InputError(str(error)) from error


def window_seconds(start: np.datetime64 | None, end: np.datetime64) -> float | None:
    return None if start is None else float((end - start) / np.timedelta64(1, "s"))


def spoken(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, "m")).replace("T", " ")
