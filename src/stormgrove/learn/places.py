"""Sites and distances, from the keys of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..tables.names import folded


def has_position(keys: pd.DataFrame) -> bool:
    return "latitude" in keys and "longitude" in keys


def site_codes(keys: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's site as a number, -1 if unknown, and the sites' names in order.

    Without a site column a position, to a thousandth of a degree, is a site.
    """
    if "site" in keys:
        codes, names = pd.factorize(keys["site"], sort=True)
        return codes, np.asarray(names, dtype=str)
    if not has_position(keys):
        return None
    # Through float32, so that a position names the same site however its table stored it.
    north, east = (keys[key].to_numpy(np.float32).astype(np.float64) for key in ("latitude", "longitude"))
    packed = np.round((north + 90) * 1000) * 1e6 + np.round(east % 360 * 1000)
    codes, places = pd.factorize(packed, sort=True)
    return codes, places.astype(np.int64).astype(str)


@dataclass(frozen=True, eq=False)
class Sites:
    """The sites that a model knows."""

    names: tuple[str, ...]
    by_position: bool

    @classmethod
    def among(cls, keys: pd.DataFrame) -> "Sites | None":
        found = site_codes(keys)
        return cls(tuple(found[1].tolist()), "site" not in keys) if found and len(found[1]) else None

    @property
    def keys(self) -> tuple[str, ...]:
        return ("latitude", "longitude") if self.by_position else ("site",)

    def fits(self) -> bool:
        return 0 < len(self.names) == len(set(self.names))

    def codes(self, keys: pd.DataFrame) -> np.ndarray:
        """Each row's position in `names`, or -1. A spreadsheet may have changed case or dropped zeros."""
        found = site_codes(keys[[*self.keys]])
        assert found
        exact = {name: code for code, name in enumerate(self.names)}
        given, loose = found[1].tolist(), dict[str, int]()
        if not exact.keys() >= set(given):
            for name, code in exact.items():
                loose[_loosely(name)] = -1 if _loosely(name) in loose else code
        known = [exact[name] if name in exact else loose.get(_loosely(name), -1) for name in given]
        return np.array([*known, -1])[found[0]]


def _loosely(name: str) -> str:
    return name.lstrip("0") if name.isdigit() else folded(name)


def points_km(latitude: Any, longitude: Any) -> np.ndarray:
    """Positions in space, rows by 3, between which a straight line is the chord in km."""
    from ..grids.geodesy import EARTH_RADIUS_KM, unit_vectors

    return EARTH_RADIUS_KM * unit_vectors(latitude, longitude)
