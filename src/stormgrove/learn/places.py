"""Sites and distances, from the keys of rows."""

import numpy as np
import pandas as pd

EARTH_RADIUS_KM = 6371.0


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


def points_km(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Positions in space, rows by 3, between which a straight line is the chord in km."""
    north, east = (np.radians(np.asarray(each, dtype=np.float64)) for each in (latitude, longitude))
    unit = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS_KM * np.column_stack(unit)
