"""The built-in kinds of observation."""

from typing import NamedTuple

COLUMNS = ("time", "latitude", "longitude", "site", "sensor", "kind", "value")
STORM_REPORTS = ("tornado", "wind_report", "hail")


class Kind(NamedTuple):
    unit: str
    low: float
    high: float
    """Values outside these limits, which lie just past the world records, are rejected."""


KINDS = {
    "gust": Kind("m/s", 0, 120),
    "wind_speed": Kind("m/s", 0, 120),
    "wind_report": Kind("m/s", 0, 120),
    "hail": Kind("mm", 0, 250),
    "tornado": Kind("EF", 0, 5),
    "road_temperature": Kind("K", 180, 370),
    "air_temperature": Kind("K", 180, 335),
}
KNOT, MILE_PER_HOUR, INCH = 1852 / 3600, 0.44704, 25.4
"""In m/s, m/s and mm."""
