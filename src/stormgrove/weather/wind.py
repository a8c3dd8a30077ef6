"""Wind speed, direction and shear, from eastward and northward components in m/s."""

import numpy as np

from .pointwise import Values, pointwise


@pointwise
def wind_speed(u: Values, v: Values) -> Values:
    return np.sqrt(u * u + v * v)


@pointwise
def wind_direction(u: Values, v: Values) -> Values:
    """Degrees that the wind blows from. As in station reports, north is 360 and calm is 0."""
    direction = 180 + np.arctan2(u, v) * (180 / np.pi)
    return (direction + np.float32(360) * (direction <= 0)) * ((u != 0) | (v != 0))


@pointwise
def wind_direction_sine(u: Values, v: Values) -> Values:
    """1 for an east wind; 0 in a calm."""
    return -u / np.maximum(np.sqrt(u * u + v * v), 1e-12)


@pointwise
def wind_direction_cosine(u: Values, v: Values) -> Values:
    """1 for a north wind; 0 in a calm."""
    return -v / np.maximum(np.sqrt(u * u + v * v), 1e-12)


@pointwise
def bulk_shear(lower_u: Values, lower_v: Values, upper_u: Values, upper_v: Values) -> Values:
    """The size of the difference between two winds."""
    u, v = upper_u - lower_u, upper_v - lower_v
    return np.sqrt(u * u + v * v)
