"""How cold fronts are found. Every default is reconstructed: the study does not print its own."""

from typing import Literal

from pydantic import Field

from .base import Settings


class FrontDetection(Settings):
    """Thresholds for finding cold fronts in equivalent potential temperature (θe). All are reconstructed."""

    smoothing_passes: int = Field(default=30, ge=0, le=1000)
    """Means of the four neighbours on a 0.25° grid. Other grids are smoothed over the same distance."""
    smoother: Literal["neighbours", "gaussian"] = "neighbours"
    """The repeated mean, or a Gaussian of the same width, which also damps a checkerboard."""
    min_gradient: float = Field(default=3.0, ge=0)
    """The θe gradient that a front must exceed, in K for each 100 km."""
    min_speed: float = 1.0
    """The wind from the cold side to the warm that a cold front must exceed, in m/s."""
    wind: Literal["geostrophic", "full"] = "geostrophic"
    """Which wind that is."""
    join_km: float = Field(default=100.0, ge=0)
    """Pieces closer than this are one front."""
    min_length_km: float = Field(default=1000.0, ge=0)
    """Shorter fronts are dropped."""
