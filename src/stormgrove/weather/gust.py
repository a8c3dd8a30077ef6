"""The gust diagnosed by NCEP's Unified Post Processor (UPP).

Columns are (levels, …) from the ground up. Heights are in m above ground and winds in m/s.
"""

import numpy as np

from .columns import at_level, find_surface
from .constants import GRAVITY
from .pointwise import Values, as_singles, pointwise
from .wind import wind_speed


def bulk_richardson_height(
    height: Values, virtual_potential_temperature: Values, u: Values, v: Values, *, critical: float = 0.25
) -> np.ndarray:
    """Where the bulk Richardson number from the lowest level first reaches `critical`; else missing."""
    height, theta, u, v = (as_singles(each) for each in (height, virtual_potential_temperature, u, v))
    buoyancy = GRAVITY / theta[0] * (theta - theta[0]) * (height - height[0])
    return find_surface(buoyancy / ((u - u[0]) ** 2 + (v - v[0]) ** 2 + 1), critical)(height)


@pointwise
def mixed_down_gust(speed_10m: Values, speed_aloft: Values, height: Values) -> Values:
    """V₁₀ + (V − V₁₀)(1 − min(0.5, Z / 2000)). It is below V₁₀ where the wind aloft is."""
    return speed_10m + (speed_aloft - speed_10m) * (1 - np.minimum(height / 2000, 0.5))


def upp_gust(
    speed_10m: Values,
    height: Values,
    u: Values,
    v: Values,
    boundary_layer_height: Values,
    interfaces: Values = None,
) -> np.ndarray:
    """UPP's gust for WRF and NAM, which mixes down the wind of one level near the boundary layer's top.

    UPP's own top is `bulk_richardson_height`, and it reads the level under the layer that holds it.
    `interfaces` (levels + 1, …) bound the layers; without them, the bounds lie midway between levels.
    Unlike in UPP, a missing 10-m wind gives no gust.
    """
    height, top = as_singles(height), as_singles(boundary_layer_height)
    bounds = (height[1:] + height[:-1]) / 2 if interfaces is None else as_singles(interfaces)[1:-1]
    level = np.maximum((bounds <= top).sum(axis=0) - 1, 0)
    return mixed_down_gust(
        speed_10m, wind_speed(*(at_level(as_singles(each), level) for each in (u, v))), top
    )


def upp_profile_gust(
    speed_10m: Values, height: Values, u: Values, v: Values, boundary_layer_height: Values
) -> np.ndarray:
    """UPP's gust for HRRR, RAP, RRFS and GFS, never below the 10-m wind.

    It is the strongest mixed down from the second level up to the first above the boundary layer.
    """
    height, top = as_singles(height), as_singles(boundary_layer_height)
    gust = as_singles(speed_10m) + 0 * top
    for level in range(1, len(height)):
        within = ~(height[level - 1] > top) & np.isfinite(top) | (level == 1)
        if not within.any():
            break
        mixed = mixed_down_gust(speed_10m, wind_speed(u[level], v[level]), height[level])
        gust = np.where(within, np.maximum(gust, mixed), gust)
    return gust


@pointwise
def friction_gust(speed_10m: Values, friction_velocity: Values, factor: Values = 7.71) -> Values:
    """The turbulent gust in ECMWF's form: V₁₀ + 7.71 u*."""
    return speed_10m + factor * friction_velocity
