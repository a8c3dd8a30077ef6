"""One held-out time: its rows, the models that did not see them, and their values as layers of a map."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from ...explanation import Contributions, contributions
from ...forecasting import ForecastStep
from ...grids import Grid, nearest_point
from ...learn import Model
from ...report.figures.cases import Layer
from ...samples.places import GridPoints
from ...tables import Samples
from ..fold_work import with_neighbours

MOST_POINTS_EXPLAINED = 60_000


@dataclass(frozen=True)
class Scene:
    time: datetime
    samples: Samples
    rows: pd.DataFrame
    """The predictions for this time, indexed by their rows in the samples."""
    models: dict[str, Model]
    """By fold."""
    steps: list[ForecastStep] = field(default_factory=list)
    """For a model trained at sites, what each of `models` issues on the grid."""
    unmasked: dict[str, Layer] = field(default_factory=dict)
    """For rows on a grid, the contoured columns on all of it: a front may lie outside the domain."""

    @cached_property
    def parts(self) -> list[tuple[np.ndarray, Contributions]]:
        """For each fold, its positions in `rows` and their contributions."""
        found = []
        for fold, model in self.models.items():
            own = np.flatnonzero(self.rows["fold"] == fold)
            numbers = self.rows.index.to_numpy()[own]
            shown = with_neighbours(model, self.samples, numbers)
            matrix = model.matrix(self.samples.take(shown))[np.searchsorted(shown, numbers)]
            found.append((own, contributions(model, matrix)))
        return found

    def of_rows(self, values: np.ndarray) -> Layer:
        """Values of the rows: as a field if the rows are grid boxes, and otherwise at their sites."""
        if not (stored := self.samples.notes.get("grid")):
            return Layer(self.rows["latitude"].to_numpy(), self.rows["longitude"].to_numpy(), values)
        grid = Grid.from_json(stored)
        whole = np.full(grid.shape, np.nan, np.float32)
        whole[tuple(self.samples.column(name)[self.rows.index] for name in ("grid_row", "grid_column"))] = (
            values
        )
        return Layer(grid.latitude, grid.longitude, whole)

    @property
    def _places(self) -> GridPoints:
        places = self.steps[0].places
        assert isinstance(places, GridPoints)
        return places

    def _of_grid(self, values: np.ndarray, every: int = 1) -> Layer:
        grid = self._places.grid
        return Layer(
            *(each[::every, ::every] for each in (grid.latitude, grid.longitude, self._places.spread(values)))
        )

    @cached_property
    def _step_of_place(self) -> np.ndarray:
        """Where regions were held out, a grid point takes the model that did not see the nearest site."""
        places = self._places
        if len(self.steps) == 1:
            return np.zeros(len(places), int)
        _, nearest = nearest_point(
            places.latitude, places.longitude, self.rows["latitude"], self.rows["longitude"]
        )
        return pd.Index(list(self.models)).get_indexer(self.rows["fold"])[nearest]

    def forecast(self) -> Layer:
        if not self.steps:
            return self.of_rows(self.rows["forecast"].to_numpy())
        issued = np.array([step.outputs["forecast"] for step in self.steps])
        return self._of_grid(issued[self._step_of_place, np.arange(issued.shape[1])])

    def column(self, name: str) -> Layer:
        for step in self.steps:
            if name in step.features:
                return self._of_grid(np.where(step.inside, step.features[name], np.nan))
        return self.of_rows(np.asarray(self.samples.column(name)[self.rows.index], np.float32))

    def contribution_layers(self, tag: str) -> dict[str, Layer]:
        """Summed by a tag. A large grid is thinned."""
        parts, count, every = self.parts, len(self.rows), 1
        if self.steps:
            places, count = self._places, len(self._places)
            every = int(np.ceil(np.sqrt(count / MOST_POINTS_EXPLAINED)))
            kept = np.zeros(places.grid.shape, bool)
            kept[::every, ::every] = True
            parts = []
            for number, step in enumerate(self.steps):
                own = np.flatnonzero(places.take(kept) & step.inside & (self._step_of_place == number))
                parts += [(own, contributions(step.model, step.matrix(own)))] if len(own) else []
        blank = np.full(count, np.nan, np.float32)
        blank[np.concatenate([own for own, _ in parts])] = 0
        sums: dict[str, np.ndarray] = defaultdict(blank.copy)
        for own, each in parts:
            grouped = each.by(tag)
            for name, values in zip(grouped.names, grouped.values.T, strict=True):
                sums[name][own] = values
        return {
            name: self._of_grid(each, every) if self.steps else self.of_rows(each)
            for name, each in sums.items()
        }
