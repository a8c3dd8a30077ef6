"""Meteorological formulas. Arrays in, arrays out, and missing stays missing."""

from .calendar import day_of_year, days_from_date, hour_cosine, hour_of_day, sun_elevation
from .cells import Cells, find_cells, first_detections
from .columns import Surface, find_surface, interpolate_columns, surface_lapse_rate
from .dynamics import convergence, geostrophic_wind, gradient, q_vector, q_vector_convergence
from .front_distance import FrontDistance, front_distance
from .fronts import Front, Piece, find_cold_fronts
from .gust import bulk_richardson_height, friction_gust, mixed_down_gust, upp_gust, upp_profile_gust
from .severe import (
    cape_ratio,
    critical_angle,
    energy_helicity,
    maximum_updraft,
    significant_hail,
    significant_tornado,
    supercell_composite,
)
from .smoothing import synoptic_smooth
from .terrain import distance_to_high_ground
from .thermodynamics import (
    condensation_height,
    dewpoint_from_relative_humidity,
    dewpoint_from_specific_humidity,
    equivalent_potential_temperature,
    lapse_rate,
    mixing_ratio_from_dewpoint,
    mixing_ratio_from_specific_humidity,
    potential_temperature,
    relative_humidity_from_dewpoint,
    specific_humidity_from_dewpoint,
    specific_humidity_from_mixing_ratio,
    temperature_from_potential_temperature,
    vertical_velocity,
    virtual_temperature,
)
from .wind import bulk_shear, wind_direction, wind_direction_cosine, wind_direction_sine, wind_speed

__all__ = [
    "Cells",
    "Front",
    "FrontDistance",
    "Piece",
    "Surface",
    "bulk_richardson_height",
    "bulk_shear",
    "cape_ratio",
    "condensation_height",
    "convergence",
    "critical_angle",
    "day_of_year",
    "days_from_date",
    "dewpoint_from_relative_humidity",
    "dewpoint_from_specific_humidity",
    "distance_to_high_ground",
    "energy_helicity",
    "equivalent_potential_temperature",
    "find_cells",
    "find_cold_fronts",
    "find_surface",
    "first_detections",
    "friction_gust",
    "front_distance",
    "geostrophic_wind",
    "gradient",
    "hour_cosine",
    "hour_of_day",
    "interpolate_columns",
    "lapse_rate",
    "maximum_updraft",
    "mixed_down_gust",
    "mixing_ratio_from_dewpoint",
    "mixing_ratio_from_specific_humidity",
    "potential_temperature",
    "q_vector",
    "q_vector_convergence",
    "relative_humidity_from_dewpoint",
    "significant_hail",
    "significant_tornado",
    "specific_humidity_from_dewpoint",
    "specific_humidity_from_mixing_ratio",
    "sun_elevation",
    "supercell_composite",
    "surface_lapse_rate",
    "synoptic_smooth",
    "temperature_from_potential_temperature",
    "upp_gust",
    "upp_profile_gust",
    "vertical_velocity",
    "virtual_temperature",
    "wind_direction",
    "wind_direction_cosine",
    "wind_direction_sine",
    "wind_speed",
]
