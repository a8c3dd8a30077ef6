"""Severe weather indices. CAPE and CIN are in J/kg, helicity in m²/s², shear in m/s, heights in m.

CIN may have either sign, since models differ. Any missing ingredient makes an index missing.
"""

import numpy as np

from .constants import FREEZING
from .pointwise import Values, pointwise


@pointwise
def supercell_composite(cape: Values, helicity: Values, shear: Values, cin: Values = None) -> Values:
    """SCP (Thompson et al. 2004), from most-unstable CAPE. With `cin`, weakened beyond 40 J/kg."""
    index = cape * helicity * np.minimum(shear, 20) * (shear >= 10) / (1000 * 50 * 20)
    return index if cin is None else index * 40 / np.maximum(np.abs(cin), 40)


@pointwise
def significant_tornado(
    cape: Values, condensation_height: Values, helicity: Values, shear: Values, cin: Values = None
) -> Values:
    """Fixed-layer STP (Thompson et al. 2012), never below zero.

    It takes surface-based CAPE, the condensation level above ground, 0–1 km helicity and deep
    shear. With `cin` it fades to zero between 50 and 200 J/kg.
    """
    index = cape * helicity * np.clip(2000 - condensation_height, 0, 1000) * np.minimum(shear, 30)
    index = np.maximum(index * (shear >= 12.5), 0) / (1500 * 150 * 1000 * 20)
    return index if cin is None else index * np.clip(200 - np.abs(cin), 0, 150) / 150


@pointwise
def significant_hail(
    cape: Values,
    mixing_ratio: Values,
    lapse_rate: Values,
    temperature_500hpa: Values,
    shear: Values,
    freezing_height: Values = None,
) -> Values:
    """SHIP, from most-unstable CAPE, the parcel's kg/kg, the 700–500 hPa K/km, kelvins and deep shear.

    It is zero where the lapse rate is not positive. With `freezing_height` above ground, it is
    weakened below 2400 m.
    """
    lapse_rate = np.maximum(lapse_rate, 0)
    index = cape * np.minimum(cape, 1300) * lapse_rate * np.minimum(lapse_rate, 5.8)
    index = index * np.clip(mixing_ratio, 0.011, 0.0136) * np.maximum(FREEZING - temperature_500hpa, 5.5)
    index = index * np.clip(shear, 7, 27) / (42_000 * 1300 * 5.8)
    return index if freezing_height is None else index * np.clip(freezing_height, 0, 2400) / 2400


@pointwise
def energy_helicity(cape: Values, helicity: Values) -> Values:
    """EHI: CAPE × helicity / 160,000."""
    return cape * helicity / 160_000


@pointwise
def cape_ratio(surface_cape: Values, most_unstable_cape: Values) -> Values:
    """Surface-based over most-unstable CAPE, and 1 where there is none.

    It is capped at 1: only rounding, or a model's layer-mean parcels, put the surface above that.
    """
    stable = most_unstable_cape <= 0
    return np.minimum((surface_cape + stable) / (most_unstable_cape * ~stable + stable), 1)


@pointwise
def critical_angle(
    surface_u: Values, surface_v: Values, upper_u: Values, upper_v: Values, storm_u: Values, storm_v: Values
) -> Values:
    """Degrees from 0 to 180 between the low-level shear and storm motion minus the 10-m wind.

    After Esterheld and Giuliano (2008). Where either vector is zero the angle is 0.
    """
    shear_u, shear_v = upper_u - surface_u, upper_v - surface_v
    inflow_u, inflow_v = storm_u - surface_u, storm_v - surface_v
    cross, dot = shear_u * inflow_v - shear_v * inflow_u, shear_u * inflow_u + shear_v * inflow_v
    return np.arctan2(np.abs(cross), dot + 0.0) * (180 / np.pi)  # adding zero turns −0 into 0


@pointwise
def maximum_updraft(cape: Values) -> Values:
    """The parcel-theory limit √(2 CAPE), in m/s."""
    return np.sqrt(2 * np.maximum(cape, 0))
