"""Where points lie, and moving values between grids and sites. Arrays in, arrays out."""

from .boxes import Boxes, boxes
from .geodesy import distance_km, geodesic, nearest_point, wrap_longitude
from .grid import Grid
from .named import GRID_NAMES, named_grid
from .neighbourhood import NEIGHBOURHOOD_STATISTICS, gaussian_smooth, neighbourhood, shift
from .regions import OUTLINE_CREDIT, OUTLINE_LAYERS, outlines, region_mask, region_name
from .remapping import REMAP_METHODS, grid_sampler, remapper
from .sampling import SITE_METHODS, Sampler, site_sampler

__all__ = [
    "GRID_NAMES",
    "NEIGHBOURHOOD_STATISTICS",
    "OUTLINE_CREDIT",
    "OUTLINE_LAYERS",
    "REMAP_METHODS",
    "SITE_METHODS",
    "Boxes",
    "Grid",
    "Sampler",
    "boxes",
    "distance_km",
    "gaussian_smooth",
    "geodesic",
    "grid_sampler",
    "named_grid",
    "nearest_point",
    "neighbourhood",
    "outlines",
    "region_mask",
    "region_name",
    "remapper",
    "shift",
    "site_sampler",
    "wrap_longitude",
]
