"""The reasons behind a forecast, gathered while its features are at hand and kept small."""

from dataclasses import dataclass

import numpy as np

from ..explanation import contributions
from ..explanation.tags import partition, sum_columns, telling_tags
from ..explanation.words import group_values, unit_sign
from ..forecasting import ForecastStep
from ..learn import Model
from ..samples.places import GridPoints

TOP = 5
MOST_POINTS, MOST_POINTS_IN_ALL = 40_000, 200_000
_MOST_FEATURES_LISTED, _MOST_LAYERS = 60, 12


@dataclass(frozen=True, eq=False)
class StepReasons:
    """Arrays with a row for each square of boxes. Squares without a forecast have `point` −1."""

    point: np.ndarray
    """The flat index of the box that is explained."""
    leading: np.ndarray
    """Positions in `names` of the largest parts."""
    parts: np.ndarray
    values: np.ndarray
    """Of the features behind those parts."""
    layers: np.ndarray
    """The sum of the parts in each group."""


class ReasonCollector:
    """Call it with each `ForecastStep`. On a large grid it explains the highest box of each square."""

    def __init__(self, model: Model, times: int) -> None:
        self._most = min(MOST_POINTS, MOST_POINTS_IN_ALL / times)
        columns = model.portable().columns
        self._listed = partition(columns, "feature" if len(columns) <= _MOST_FEATURES_LISTED else "field")
        self.names = list(self._listed)
        self.units = [unit_sign(columns[members[0]].unit) for members in self._listed.values()]
        self.meanings = [
            (columns[members[0]].field or "").replace("_", " ") for members in self._listed.values()
        ]
        tags = sorted(telling_tags(columns), key=lambda tag: tag != "group")
        groupings = [partition(columns, tag) for tag in [*tags, "feature"]]
        self.groups = next((each for each in groupings if len(each) <= _MOST_LAYERS), groupings[0])
        self.base, self.square = 0.0, 1
        self.steps: list[StepReasons] = []

    def __call__(self, step: ForecastStep) -> None:
        places = step.places
        assert isinstance(places, GridPoints)
        self.square = int(np.ceil(np.sqrt(places.grid.size / self._most)))
        point = highest_in_squares(places.spread(step.outputs["forecast"]), self.square)
        known, top = point >= 0, min(TOP, len(self.names))
        found = StepReasons(
            point,
            np.zeros((len(point), top), np.uint16),
            *(np.zeros((len(point), width), np.float32) for width in (top, top, len(self.groups))),
        )
        self.steps.append(found)
        if not known.any():
            return
        X = step.matrix(
            point[known] if places.points is None else np.searchsorted(places.points, point[known])
        )
        split = contributions(step.model, X)
        self.base, parts = split.base, sum_columns(split.values, self._listed)
        values = [group_values(X, split.features, members) for members in self._listed.values()]
        table = np.column_stack([np.full(len(X), np.nan) if each is None else each for each in values])
        found.leading[known] = leading = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :top]
        found.parts[known] = np.take_along_axis(parts, leading, axis=1)
        found.values[known] = np.take_along_axis(table, leading, axis=1)
        found.layers[known] = sum_columns(split.values, self.groups)


def highest_in_squares(field: np.ndarray, side: int) -> np.ndarray:
    """For each square, row by row, the flat index of its highest value; −1 if all are missing."""
    padding = [(0, -size % side) for size in field.shape]
    padded = np.pad(np.nan_to_num(field, nan=-np.inf), padding, constant_values=-np.inf)
    rows, columns = (size // side for size in padded.shape)
    squares = padded.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
    up, across = np.divmod(squares.argmax(axis=2), side)
    point = (np.arange(rows)[:, None] * side + up) * field.shape[1] + np.arange(columns) * side + across
    return np.where(squares.max(axis=2) > -np.inf, point, -1).ravel()
