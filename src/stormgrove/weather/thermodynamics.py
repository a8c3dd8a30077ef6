"""Moisture and temperature. Temperatures are in K, pressures in Pa and humidities in kg/kg.

Saturation is over liquid water at all temperatures, after Bolton (1980, eq. 10),
doi:10.1175/1520-0493(1980)108<1046:TCOEPT>2.0.CO;2.
"""

import numpy as np

from .constants import DRY_GAS_CONSTANT, EPSILON, FREEZING, GRAVITY, KAPPA, REFERENCE_PRESSURE
from .pointwise import Values, pointwise

_DRIEST = 1e-3
"""The least vapour pressure in Pa. Packed files round dry air to zero or below, which has no logarithm."""


def _saturation(temperature: Values) -> Values:
    return 611.2 * np.exp(17.67 * (temperature - FREEZING) / (temperature - 29.65))


def _dewpoint(vapour_pressure: Values) -> Values:
    ratio = np.log(np.maximum(vapour_pressure, _DRIEST) / 611.2)
    return FREEZING + 243.5 * ratio / (17.67 - ratio)


def _vapour_pressure(specific_humidity: Values, pressure: Values) -> Values:
    return pressure * np.maximum(specific_humidity, 0) / (EPSILON + (1 - EPSILON) * specific_humidity)


def _virtual(temperature: Values, specific_humidity: Values) -> Values:
    return temperature * (1 + (1 / EPSILON - 1) * specific_humidity)


@pointwise
def relative_humidity_from_dewpoint(temperature: Values, dewpoint: Values) -> Values:
    """In percent."""
    return 100 * _saturation(dewpoint) / _saturation(temperature)


@pointwise
def dewpoint_from_relative_humidity(temperature: Values, relative_humidity: Values) -> Values:
    """From percent."""
    return _dewpoint(relative_humidity / 100 * _saturation(temperature))


@pointwise
def dewpoint_from_specific_humidity(specific_humidity: Values, pressure: Values) -> Values:
    return _dewpoint(_vapour_pressure(specific_humidity, pressure))


@pointwise
def specific_humidity_from_dewpoint(dewpoint: Values, pressure: Values) -> Values:
    vapour_pressure = _saturation(dewpoint)
    return EPSILON * vapour_pressure / (pressure - (1 - EPSILON) * vapour_pressure)


@pointwise
def specific_humidity_from_mixing_ratio(mixing_ratio: Values) -> Values:
    return mixing_ratio / (1 + mixing_ratio)


@pointwise
def mixing_ratio_from_specific_humidity(specific_humidity: Values) -> Values:
    return specific_humidity / (1 - specific_humidity)


@pointwise
def mixing_ratio_from_dewpoint(dewpoint: Values, pressure: Values) -> Values:
    vapour_pressure = _saturation(dewpoint)
    return EPSILON * vapour_pressure / (pressure - vapour_pressure)


@pointwise
def virtual_temperature(temperature: Values, specific_humidity: Values) -> Values:
    """Given potential temperature, this is virtual potential temperature."""
    return _virtual(temperature, specific_humidity)


@pointwise
def potential_temperature(temperature: Values, pressure: Values) -> Values:
    return temperature * (REFERENCE_PRESSURE / pressure) ** KAPPA


@pointwise
def temperature_from_potential_temperature(potential_temperature: Values, pressure: Values) -> Values:
    return potential_temperature * (pressure / REFERENCE_PRESSURE) ** KAPPA


@pointwise
def equivalent_potential_temperature(
    temperature: Values, specific_humidity: Values, pressure: Values
) -> Values:
    """θe in K, by Bolton's equations 21 and 43."""
    ratio = np.maximum(specific_humidity, 0) / (1 - specific_humidity)
    hectopascals = np.maximum(_vapour_pressure(specific_humidity, pressure), _DRIEST) / 100
    condensation = 2840 / (3.5 * np.log(temperature) - np.log(hectopascals) - 4.805) + 55
    dry = 0.2854 * (1 - 0.28 * ratio) * np.log(REFERENCE_PRESSURE / pressure)
    return temperature * np.exp(dry + (3376 / condensation - 2.54) * ratio * (1 + 0.81 * ratio))


@pointwise
def vertical_velocity(
    omega: Values, temperature: Values, pressure: Values, specific_humidity: Values = 0.0
) -> Values:
    """Upward m/s from ω in Pa/s, in hydrostatic balance: −ω R T_v / (p g)."""
    return omega * _virtual(temperature, specific_humidity) / pressure * (-DRY_GAS_CONSTANT / GRAVITY)


@pointwise
def lapse_rate(
    lower_temperature: Values, upper_temperature: Values, lower_height: Values, upper_height: Values
) -> Values:
    """K/km, positive where it is colder aloft. Missing unless the upper height (m) is the greater."""
    depth = upper_height - lower_height
    return 1000 * (lower_temperature - upper_temperature) * (depth > 0) / (depth * (depth > 0))


@pointwise
def condensation_height(temperature: Values, dewpoint: Values) -> Values:
    """The lifting condensation level in m above the parcel, by Espy's 125 m for each kelvin."""
    return 125 * np.maximum(temperature - dewpoint, 0)
