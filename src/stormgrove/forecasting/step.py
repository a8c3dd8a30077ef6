"""One time's features, and what the model makes of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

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
    features: Mapping[str, np.ndarray]
    inside: np.ndarray
    """Where the model is valid. Elsewhere the outputs are missing."""
    out_of_range: np.ndarray
    """How many features lie outside their training range."""
    out_of_range_shares: dict[str, float]
    cold: np.ndarray
    """Where a counter lacks history."""
    outputs: dict[str, np.ndarray] = field(default_factory=dict)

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


def predicted(steps: Iterable[ForecastStep], exceedance: Sequence[Threshold]) -> Iterator[ForecastStep]:
    """The steps with their `outputs`. The model is given blocks: part of a large grid, or many small ones."""
    waiting: list[ForecastStep] = []
    for step in steps:
        waiting.append(step)
        size = max(1, _VALUES_IN_A_BLOCK // len(step.model.columns))
        if len(waiting) * len(step.inside) >= size // 4:
            yield from _predict(waiting, size, exceedance)
            waiting = []
    if waiting:
        yield from _predict(waiting, size, exceedance)


def _predict(steps: list[ForecastStep], size: int, exceedance: Sequence[Threshold]) -> list[ForecastStep]:
    model, count = steps[0].model, len(steps[0].inside)
    occurrence = model.occurrence and model.occurrence.portable()
    outputs: dict[str, np.ndarray] = {}

    def predict(block: slice) -> None:
        inside = np.array([step.inside[block] for step in steps])

        def matrix(model: Model) -> np.ndarray:
            parts = [step.matrix(block, model) for step in steps]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            return joined if inside.all() else joined[inside.ravel()]

        made = model.outputs(matrix(model), exceedance)
        if occurrence:
            made = model.with_occurrence(made, occurrence.issue(matrix(occurrence)))
        for name, values in made.items():
            if name not in outputs:
                outputs[name] = np.full((len(steps), count), np.nan, dtype=np.float32)
            outputs[name][:, block][inside] = values

    # The first block goes alone: it makes the arrays, and loads whatever the model needs.
    predict(slice(size))
    map_threads(predict, (slice(start, start + size) for start in range(size, count, size)))
    for row, step in enumerate(steps):
        step.outputs.update({name: values[row] for name, values in outputs.items()})
    return steps
