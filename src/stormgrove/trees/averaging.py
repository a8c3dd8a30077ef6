"""The values of branches, which explanations need and boosters do not keep."""

import numpy as np

from .form import LEAF
from .lanes import kernel


@kernel
def average_upwards(left: np.ndarray, value: np.ndarray, cover: np.ndarray) -> None:
    """Give each branch the cover-weighted mean of the leaves below it."""
    for at in range(len(left) - 1, -1, -1):
        child = left[at]
        if child != LEAF:
            both = cover[child] + cover[child + 1]
            share = cover[child] / both if both > 0 else 0.5
            value[at] = share * value[child] + (1 - share) * value[child + 1]
