"""One time's features, and what the model makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from ..learn import Model
from ..recipe.thresholds import Threshold
from ..samples.places import Places
from ..tasks import map_threads

_VALUES_IN_A_BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class ForecastStep:
    """The forecast for one time. Its arrays have an entry for each of `places`, and must not be changed."""

    time: datetime
    run: datetime
    places: Places
    model: Model
    """The model that `matrix` is for: on a grid, the one that reads no neighbouring sites."""
    exceedance: Sequence[Threshold]
    features: Mapping[str, np.ndarray]
    inside: np.ndarray
    """Where the model is valid. Elsewhere the outputs are missing."""
    out_of_range: np.ndarray
    """How many features lie outside their training range."""
    out_of_range_shares: dict[str, float]
    cold: np.ndarray
    """Where a counter lacks history."""

    def matrix(self, rows: np.ndarray | slice = slice(None), model: Model | None = None) -> np.ndarray:
        """What the model read at some of the places, ready for `explain.contributions`."""
        model = model or self.model
        values = np.array([self.features[name][rows] for name in model.names]).T
        if not model.derived:
            return values
        keys = {
            "time": self.time,
            "latitude": self.places.latitude[rows],
            "longitude": self.places.longitude[rows],
        }
        return model.extend(values, pd.DataFrame(keys))

    @cached_property
    def outputs(self) -> dict[str, np.ndarray]:
        model, rows, count = self.model, np.flatnonzero(self.inside), len(self.inside)
        occurrence = model.occurrence and model.occurrence.portable()
        outputs: dict[str, np.ndarray] = {}

        def predict(part: slice) -> None:
            block = part if len(rows) == count else rows[part]
            made = model.outputs(self.matrix(block), self.exceedance)
            if occurrence:
                made = model.with_occurrence(made, occurrence.issue(self.matrix(block, occurrence)))
            for name, values in made.items():
                if name not in outputs:
                    outputs[name] = np.full(count, np.nan, dtype=np.float32)
                outputs[name][block] = values

        size = max(1, _VALUES_IN_A_BLOCK // len(model.columns))
        # The first block goes alone: it makes the arrays, and loads whatever the model needs.
        predict(slice(size))
        map_threads(predict, (slice(start, start + size) for start in range(size, len(rows), size)))
        return outputs
