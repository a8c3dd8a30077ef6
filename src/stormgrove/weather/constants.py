"""Physical constants, in SI units."""

GRAVITY = 9.80665
DRY_GAS_CONSTANT = 287.04749
EPSILON = 0.621957
"""The molar mass of water over that of dry air."""
KAPPA = 2 / 7
FREEZING = 273.15
REFERENCE_PRESSURE = 100_000.0
EARTH_ROTATION = 7.292115e-5
