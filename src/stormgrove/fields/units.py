"""Units as model files spell them, turned into the catalogue's."""

import re
from functools import cache

from ..recipe.units import conversion
from ..weather.constants import GRAVITY

_SAME = {
    "(0-1)": "1",
    "0-1": "1",
    "fraction": "1",
    "proportion": "1",
    "percent": "%",
    "gpm": "m",
    "db": "dbz",
}
# Pairs that differ by a constant of nature or the density of water, which no unit library assumes,
# and the commonest others, since loading one takes longer than reading a small file.
_FACTORS = {
    ("m2s-2", "m"): 1 / GRAVITY,
    ("kgm-2", "mm"): 1.0,
    ("kgm-2s-1", "mms-1"): 1.0,
    ("mofwaterequivalent", "mm"): 1e3,
    ("m", "mm"): 1e3,
    ("1", "%"): 100.0,
    ("1", "kgkg-1"): 1.0,
    ("hpa", "pa"): 100.0,
    ("hours", "s"): 3600.0,
}


def _plain(unit: str) -> str:
    """One spelling for "m s**-1", "m s-1" and "m/s"."""
    unit = re.sub(r"\*\*|\^|[\s.]", "", unit).lower()
    unit = re.sub(r"/([a-z]+)(\d?)", lambda found: f"{found[1]}-{found[2] or 1}", unit)
    return _SAME.get(unit, unit)


def is_energy(unit: str) -> bool:
    """Whether this is a flux summed over time."""
    return _plain(unit) in ("jm-2", "wm-2s")


@cache
def scale_and_shift(source: str, target: str) -> tuple[float, float]:
    """What turns `source` into `target`. An unstated unit is taken to be the target."""
    pair = _plain(source), _plain(target)
    if pair[0] in (pair[1], "", "-", "~", "unknown"):
        return 1.0, 0.0
    if pair in _FACTORS:
        return _FACTORS[pair], 0.0
    return conversion(source, target)
