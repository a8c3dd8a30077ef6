"""Applying a model to new fields, after checking them."""

from .forecaster import Forecaster, plan_of
from .results import forecast_fields, forecast_sites, grid_of
from .state import state_time
from .step import ForecastStep

__all__ = [
    "ForecastStep",
    "Forecaster",
    "forecast_fields",
    "forecast_sites",
    "grid_of",
    "plan_of",
    "state_time",
]
