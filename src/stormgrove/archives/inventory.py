"""`.idx` inventories: where in a GRIB2 file each field lies."""

import re
from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from ..fields import Catalogue, ingredients
from .web import DamagedError, excerpt

_LINE = re.compile(r"\d+(?:\.\d+)?:(-?\d{1,15}):d=(\d{10})\d*:([^:]+):([^:]+):([^:]+):?(.*)")
_TIME = re.compile(r"(?:(\d{1,6})-)?(\d{1,6}) (min|hour|day) (?:\w+ )?fcst")
LARGEST_INVENTORY = 8 * 2**20
_MINUTES = {"min": 1, "hour": 60, "day": 1440}


class Entry(NamedTuple):
    """A catalogued field, and the bytes of its message. The last message has no known `end`."""

    name: str
    window_minutes: int
    start: int
    end: int | None


def _minutes(wording: str) -> tuple[int, int] | None:
    """The start and end of a line's time, from the run's."""
    if wording == "anl":
        return 0, 0
    found = _TIME.fullmatch(wording)
    return found and (int(found[1] or found[2]) * _MINUTES[found[3]], int(found[2]) * _MINUTES[found[3]])


def read_inventory(text: str, run: datetime, lead: timedelta, catalogue: Catalogue) -> dict[str, list[Entry]]:
    """The fields valid at `lead`, by name, with one entry for each window that ends there."""
    lines = [_LINE.fullmatch(line.strip()) for line in text.splitlines() if line.strip()]
    if not lines or not all(lines):
        raise DamagedError(f"its inventory is unreadable, and begins {excerpt(text.encode())}")
    rows = [line.groups() for line in lines if line]
    if others := {row[1] for row in rows} - {f"{run:%Y%m%d%H}"}:
        raise DamagedError(f"its inventory is that of the run {min(others)}")
    starts = [0]
    for row in rows:
        # Some inventories count in 32 bits, and wrap round in a large file.
        starts.append(starts[-1] + (int(row[0]) - starts[-1]) % 2**32)
    # Two fields may share a message, which runs to the next different offset.
    ends = dict(pairwise(dict.fromkeys(starts)))
    best: dict[tuple[str, int], tuple[int, Entry]] = {}
    for start, (_, _, abbreviation, level, time, extra) in zip(starts[1:], rows, strict=True):
        span = _minutes(time)
        if (
            not span
            or not span[0] <= span[1] == lead / timedelta(minutes=1)
            or not re.fullmatch(r"(ENS=[^:]*:?)?", extra)
        ):
            continue
        if field := catalogue.match_inventory(abbreviation, level, time):
            levels = field.definition.levels
            rank = levels.index(field.level) if levels else 0
            entry = Entry(field.name, span[1] - span[0], start, ends.get(start))
            if entry[:2] not in best or rank < best[entry[:2]][0]:
                best[entry[:2]] = rank, entry
    found: dict[str, list[Entry]] = {}
    for _, entry in best.values():
        found.setdefault(entry.name, []).append(entry)
    return found


def stored_as(name: str, offered: Container[str]) -> tuple[str, ...]:
    """The fields on offer that make `name`, or none."""
    return next((way for way in ingredients(name) if all(each in offered for each in way)), ())


def adjoining(entries: Iterable[Entry]) -> list[list[Entry]]:
    """One entry for each message, in runs that a single request can fetch."""
    runs: list[list[Entry]] = []
    for _, entry in sorted({entry.start: entry for entry in entries}.items()):
        if runs and runs[-1][-1].end == entry.start:
            runs[-1].append(entry)
        else:
            runs.append([entry])
    return runs
