"""Where the high ground is."""

import numpy as np

from ..grids import Grid, nearest_point
from .pointwise import Values


def distance_to_high_ground(terrain_height: Values, grid: Grid, above: float) -> np.ndarray:
    """Kilometres from each point to the nearest of the grid that is more than `above` m high.

    It is zero on such ground, and missing everywhere if the grid holds none.
    """
    from scipy.ndimage import binary_erosion

    height = grid.field(terrain_height)
    high, low = height > above, height <= above
    rim = high & ~binary_erosion(high)
    distance = np.where(high, np.float32(0), np.float32(np.nan))
    latitude, longitude = grid.latitude, grid.longitude
    distance[low] = nearest_point(latitude[low], longitude[low], latitude[rim], longitude[rim])[0]
    return distance
