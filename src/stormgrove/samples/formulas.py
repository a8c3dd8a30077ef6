"""Our formulas: the functions of `weather`, bound to the catalogue's fields."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import weather
from ..errors import InputError
from ..fields.levels import parse_level
from ..grids import Grid
from ..recipe.fronts import FrontDetection
from .registry import formula

URBAN = 13
"""The class of built-up land in the MODIS land use of HRRR, RRFS and NAM."""
_ISOBARIC, _ABOVE_GROUND = 100, 103


def _bind(name: str, function: Callable[..., Any], inputs: str, unit: str, **traits: Any) -> None:
    formula(name, inputs.split(), unit=unit, **traits)(function)


def _measure(level: str, kind: int) -> float:
    """The pascals or metres in a level's name."""
    found, size, _ = parse_level(level) or (None, None, None)
    if found != kind or size is None:
        raise InputError(
            f"The level {level!r} must be written like {'700hPa' if kind == _ISOBARIC else '1000m'}."
        )
    return size


# Clock, calendar and sun
_bind("hour_of_day", weather.hour_of_day, "time", "h")
_bind("hour_cosine", weather.hour_cosine, "time", "1")
_bind("day_of_year", weather.day_of_year, "time", "day")
_bind("days_from_date", weather.days_from_date, "time", "day")
_bind("sun_elevation", weather.sun_elevation, "time latitude longitude", "degree")


@formula("urban", ["vegetation_type"], unit="1")
def _urban(kind: np.ndarray, *, code: int = URBAN) -> np.ndarray:
    return np.where(np.isnan(kind), np.nan, kind == code)


@formula("rural", ["urban"], unit="1")
def _rural(urban: np.ndarray) -> np.ndarray:
    return 1 - urban


@formula("distance_to_ground_above_{level}", ["terrain_height", "grid"], unit="km", whole_grid=True)
def _distance_to_high_ground(terrain: np.ndarray, grid: Grid, *, level: str) -> np.ndarray:
    return weather.distance_to_high_ground(terrain, grid, _measure(level, _ABOVE_GROUND))


# Wind
_WIND = "u_wind_{level} v_wind_{level}"
_bind("wind_direction_{level}", weather.wind_direction, _WIND, "degree", circular=True)
_bind("wind_sine_{level}", weather.wind_direction_sine, _WIND, "1")
_bind("wind_cosine_{level}", weather.wind_direction_cosine, _WIND, "1")
_bind("convergence_{level}", weather.convergence, f"{_WIND} grid", "1/s", whole_grid=True)
_bind(
    "shear_{lower}_{upper}",
    weather.bulk_shear,
    "u_wind_{lower} v_wind_{lower} u_wind_{upper} v_wind_{upper}",
    "m/s",
)
_bind("shear_0_6km", weather.wind_speed, "u_shear_0_6km v_shear_0_6km", "m/s")
_bind("shear_0_1km", weather.wind_speed, "u_shear_0_1km v_shear_0_1km", "m/s")
_bind("peak_wind_speed_10m", weather.wind_speed, "max_u_wind_10m max_v_wind_10m", "m/s")
_bind("friction_gust", weather.friction_gust, "wind_speed_10m friction_velocity", "m/s")

# Temperature and moisture
_bind(
    "dewpoint_depression_{level}", np.subtract, "temperature_{level} dewpoint_{level}", "K", difference=True
)
_bind(
    "lapse_rate_{lower}_{upper}",
    weather.lapse_rate,
    "temperature_{lower} temperature_{upper} height_{lower} height_{upper}",
    "K/km",
)
_bind(
    "lapse_rate_from_ground_{level}",
    weather.lapse_rate,
    "temperature_2m temperature_{level} terrain_height height_{level}",
    "K/km",
)
_bind("parcel_mixing_ratio", weather.mixing_ratio_from_dewpoint, "dewpoint_2m surface_pressure", "kg/kg")
_bind("condensation_height", weather.condensation_height, "temperature_2m dewpoint_2m", "m")
_bind("maximum_updraft", weather.maximum_updraft, "most_unstable_cape", "m/s")


@formula("theta_e_{level}", ["temperature_{level}", "specific_humidity_{level}"], unit="K")
def _theta_e(temperature: np.ndarray, humidity: np.ndarray, *, level: str) -> np.ndarray:
    return weather.equivalent_potential_temperature(temperature, humidity, _measure(level, _ISOBARIC))


@formula(
    "mean_humidity_850_500hPa", [f"relative_humidity_{level}hPa" for level in (850, 700, 600, 500)], unit="%"
)
def _mean(*layers: np.ndarray) -> np.ndarray:
    return sum(layers[1:], layers[0]) / len(layers)


_LOW_LEVELS = [f"specific_humidity_{level}hPa" for level in (900, 850, 700)]
formula("mean_specific_humidity_900_700hPa", _LOW_LEVELS, unit="kg/kg")(_mean)

# Severe weather indices. Shear from 10 m to 500 hPa and fixed layers stand in for effective layers.
_SHEAR = "shear_10m_500hPa"
_bind(
    "supercell_composite",
    weather.supercell_composite,
    f"most_unstable_cape storm_relative_helicity_0_3km {_SHEAR} most_unstable_cin",
    "1",
)
_bind(
    "significant_tornado",
    weather.significant_tornado,
    f"surface_cape condensation_height storm_relative_helicity_0_1km {_SHEAR} surface_cin",
    "1",
)
_bind(
    "significant_hail",
    weather.significant_hail,
    f"most_unstable_cape parcel_mixing_ratio lapse_rate_700hPa_500hPa temperature_500hPa {_SHEAR}",
    "1",
)
_bind("energy_helicity_0_1km", weather.energy_helicity, "surface_cape storm_relative_helicity_0_1km", "1")
_bind("energy_helicity_0_3km", weather.energy_helicity, "surface_cape storm_relative_helicity_0_3km", "1")
_bind("cape_ratio", weather.cape_ratio, "surface_cape most_unstable_cape", "1")
_bind(
    "critical_angle",
    weather.critical_angle,
    "u_wind_10m v_wind_10m u_wind_925hPa v_wind_925hPa u_storm_motion v_storm_motion",
    "degree",
)


# Gusts, from a model's own levels
@formula("surface_lapse_rate_{level}", ["temperature_2m", "model_levels"], unit="K/km")
def _surface_lapse_rate(temperature_2m: np.ndarray, levels: Any, *, level: str) -> np.ndarray:
    top = _measure(level, _ABOVE_GROUND)
    return weather.surface_lapse_rate(temperature_2m, levels.temperature, levels.height, top)


@formula(
    "boundary_layer_lapse_rate", ["temperature_2m", "model_levels", "boundary_layer_height"], unit="K/km"
)
def _boundary_layer_lapse_rate(temperature_2m: np.ndarray, levels: Any, top: np.ndarray) -> np.ndarray:
    return weather.surface_lapse_rate(temperature_2m, levels.temperature, levels.height, top)


@formula("surface_theta_gradient_{level}", ["potential_temperature_2m", "model_levels"], unit="K/km")
def _surface_theta_gradient(theta_2m: np.ndarray, levels: Any, *, level: str) -> np.ndarray:
    return _theta_gradient(theta_2m, levels, _measure(level, _ABOVE_GROUND))


@formula(
    "boundary_layer_theta_gradient",
    ["potential_temperature_2m", "model_levels", "boundary_layer_height"],
    unit="K/km",
)
def _theta_gradient(theta_2m: np.ndarray, levels: Any, top: Any) -> np.ndarray:
    return -weather.surface_lapse_rate(theta_2m, levels.potential_temperature, levels.height, top)


@formula("richardson_height", ["model_levels"], unit="m")
def _richardson_height(levels: Any, *, critical: float = 0.25) -> np.ndarray:
    theta = weather.potential_temperature(levels.temperature, levels.pressure)
    virtual = weather.virtual_temperature(
        theta, weather.specific_humidity_from_mixing_ratio(levels.mixing_ratio)
    )
    return weather.bulk_richardson_height(levels.height, virtual, levels.u, levels.v, critical=critical)


@formula("upp_gust", ["wind_speed_10m", "model_levels", "richardson_height"], unit="m/s")
def _upp_gust(speed: np.ndarray, levels: Any, top: np.ndarray) -> np.ndarray:
    return weather.upp_gust(speed, levels.height, levels.u, levels.v, top, levels.interfaces)


@formula("upp_profile_gust", ["wind_speed_10m", "model_levels", "boundary_layer_height"], unit="m/s")
def _upp_profile_gust(speed: np.ndarray, levels: Any, top: np.ndarray) -> np.ndarray:
    return weather.upp_profile_gust(speed, levels.height, levels.u, levels.v, top)


# Fronts and forced ascent
@formula(
    "q_convergence_{level}",
    ["temperature_{level}", "height_{level}", "grid"],
    unit="m/kg/s",
    whole_grid=True,
)
def _q_convergence(
    temperature: np.ndarray, height: np.ndarray, grid: Grid, *, level: str, passes: int = 30
) -> np.ndarray:
    return weather.q_vector_convergence(temperature, height, _measure(level, _ISOBARIC), grid, passes=passes)


_Q_LEVELS = [f"q_convergence_{level}hPa" for level in (900, 850, 700, 500)]
formula("mean_q_convergence", _Q_LEVELS, unit="m/kg/s")(_mean)
formula("max_q_convergence", _Q_LEVELS, unit="m/kg/s")(lambda *layers: np.max(layers, axis=0))


@formula(
    "cold_fronts",
    ["theta_e_700hPa", "height_700hPa", "u_wind_700hPa", "v_wind_700hPa", "grid"],
    whole_grid=True,
    settings=FrontDetection,
)
def _cold_fronts(
    theta_e: np.ndarray,
    height: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    grid: Grid,
    *,
    settings: FrontDetection,
) -> Any:
    """Lines rather than values, and so only an input for the two formulas below."""
    return weather.find_cold_fronts(theta_e, grid, height=height, u=u, v=v, settings=settings)


@formula("front_distance", ["cold_fronts", "latitude", "longitude"], unit="km")
def _front_distance(fronts: Any, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    return weather.front_distance(fronts, latitude, longitude).km


@formula("beyond_front_end", ["cold_fronts", "latitude", "longitude"], unit="1")
def _beyond_front_end(fronts: Any, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    return weather.front_distance(fronts, latitude, longitude).beyond_end
