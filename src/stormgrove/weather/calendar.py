"""The sun, the clock and the calendar. Times are UTC datetime64; NaT gives NaN."""

import numpy as np

from ..errors import InputError
from .pointwise import Values, as_singles, pointwise

_DAY = np.timedelta64(1, "D")


def _times(time: Values) -> np.ndarray:
    return np.asarray(time, dtype="datetime64[s]")


def hour_of_day(time: Values) -> np.ndarray:
    """From 0 up to 24, with its fraction."""
    time = _times(time)
    return as_singles((time - time.astype("datetime64[D]")) / np.timedelta64(1, "h"))


def day_of_year(time: Values) -> np.ndarray:
    """1 on 1 January."""
    date = _times(time).astype("datetime64[D]")
    return as_singles((date - date.astype("datetime64[Y]")) / _DAY + 1)


def hour_cosine(time: Values, peak_hour: float = 0.0) -> np.ndarray:
    """cos(2π (hour − peak) / 24). With the peak six hours later it is the sine."""
    return as_singles(np.cos(2 * np.pi / 24 * (hour_of_day(time).astype(np.float64) - peak_hour)).round(7))


def days_from_date(time: Values, month: int = 1, day: int = 10) -> np.ndarray:
    """Whole days to or from the nearest such date in any year; by default, from midwinter."""
    if not (1 <= month <= 12 and 1 <= day <= 31):
        raise InputError(f"Month {month}, day {day} is not a date. Give a month of 1–12 and a day of 1–31.")
    date = _times(time).astype("datetime64[D]")
    january = date.astype("datetime64[Y]").astype("datetime64[M]")
    months = (january + np.timedelta64(12 * years + month - 1, "M") for years in (-1, 0, 1))
    marks = [each.astype("datetime64[D]") + np.timedelta64(day - 1, "D") for each in months]
    return as_singles(np.min([np.abs((date - mark) / _DAY) for mark in marks], axis=0))


@pointwise
def _elevation(latitude: Values, longitude: Values, declination: Values, greenwich_angle: Values) -> Values:
    north, hour_angle = np.radians(latitude), np.radians(longitude) + greenwich_angle
    sine = np.sin(north) * np.sin(declination) + np.cos(north) * np.cos(declination) * np.cos(hour_angle)
    return np.degrees(np.arcsin(np.clip(sine, -1, 1)))


def sun_elevation(time: Values, latitude: Values, longitude: Values) -> np.ndarray:
    """Degrees above the horizon, without refraction, by the Astronomical Almanac's short formulas."""
    days = (_times(time) - np.datetime64("2000-01-01T12:00")) / _DAY
    anomaly = np.radians(357.528 + 0.9856003 * days)
    along = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    tilt = np.radians(23.439 - 4e-7 * days)
    ascension = np.arctan2(np.cos(tilt) * np.sin(along), np.cos(along))
    sidereal = np.radians((280.46061837 + 360.98564736629 * days) % 360)
    return _elevation(latitude, longitude, np.arcsin(np.sin(tilt) * np.sin(along)), sidereal - ascension)
