"""Times from files that may not state their zone."""

import numpy as np
import pyarrow as pa

from ..tables.times import read_times
from .reports import Reports
from .source import UnstatedError

ASK_FOR_ZONE = 'its time zone, as in zone="UTC" or zone="America/Chicago"'


def utc_times(reports: Reports, text: pa.Array, name: str, stated_zone: str | None = None) -> np.ndarray:
    """Times in UTC. What the file states wins over the `zone` option; with neither, the error asks."""
    source = reports.source
    zone = stated_zone or source.options.zone
    times, unzoned = read_times(text, name, zone=zone, day_first=source.options.day_first)
    if zone is None and unzoned.any():
        raise UnstatedError(f"{source.path} has times with no zone. Give {ASK_FOR_ZONE}.", ("zone",))
    reports.reject("local time that a clock change skips or repeats", unzoned & np.isnat(times))
    return times
