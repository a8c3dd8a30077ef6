"""Pieces of text, a column at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.numbers import distinct_text, parse_numbers


def pieces(text: pa.Array, pattern: str) -> list[pa.Array]:
    """The pattern's named groups, empty where it does not match. Each distinct text is searched once."""
    distinct, rows = distinct_text(text)
    return [group.fill_null("").take(rows) for group in pc.extract_regex(distinct, pattern).flatten()]


def numbers_in(text: pa.Array, pattern: str) -> list[np.ndarray]:
    return [parse_numbers(group)[0] for group in pieces(text, pattern)]


def looked_up(text: pa.Array, table: dict[str, object], default: object) -> np.ndarray:
    """The entry for each text, whatever its case."""
    places = pc.index_in(pc.utf8_upper(text), pa.array(list(table))).fill_null(-1).to_numpy()
    return np.array([*table.values(), default])[places]


def clock(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Hours and minutes from 1405, 5, 14:05:00 or 2:05 PM."""
    colon = r"(?i)^(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)?\s*(?P<half>[ap]m)?$"
    hours, minutes, half = pieces(text, colon)
    hour, minute = parse_numbers(hours)[0], parse_numbers(minutes)[0]
    afternoon = looked_up(half, {"AM": 0, "PM": 12}, -1)
    hour = np.where(afternoon < 0, hour, hour % 12 + afternoon)
    (packed,) = numbers_in(text, r"^(?P<packed>\d{1,4})(?:\.0+)?$")
    return np.where(np.isnan(hour), packed // 100, hour), np.where(np.isnan(hour), packed % 100, minute)
