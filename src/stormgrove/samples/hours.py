"""The fields of one output, each decoded once, and the formulas worked out from them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from ..fields import Catalogue, Record, read_records
from ..grids import Grid
from .expressions import Expression
from .places import GridPoints, Places
from .plan import Summary
from .registry import COLUMNS, CONTEXT
from .schedule import Output
from .sources import Feed

Points = np.ndarray | None
_CHECKED_POINTS = 2000


class Files(Protocol):
    """Where fields come from: a recipe's data folder, or the files given to a forecast."""

    catalogue: Catalogue

    def run_for(self, feed: Feed, time: datetime) -> datetime | None: ...

    def find(self, output: Output, field: Expression) -> Any:
        """The field's `Record`, or the `Columns` of the model's levels. Raises `InputError` if absent."""


class _LevelsAt:
    """A model's levels at some points: each attribute is levels by points."""

    def __init__(self, columns: Any, points: Points) -> None:
        self._columns, self._points = columns, points

    def __getattr__(self, name: str) -> np.ndarray:
        values = getattr(self._columns, name)
        return _take(values.reshape(len(values), -1), self._points)


def _take(values: Any, points: Points) -> Any:
    return values if points is None or not isinstance(values, np.ndarray) else values.take(points, axis=-1)


class Hour:
    """Use `find` and `expect` for all that will be wanted, then `decode`, then `values`."""

    def __init__(self, output: Output, files: Files, places: Places, constants: dict[Any, Any]) -> None:
        self.output, self.files, self.places, self.constants = output, files, places, constants
        self.grid: Grid | None = places.grid if isinstance(places, GridPoints) and not output.feed else None
        self._found: dict[Expression, Any] = {}
        self._uses: dict[Expression, dict[int, Points]] = defaultdict(dict)
        self._known: dict[tuple[Expression, int], tuple[Any, Points]] = {}

    def find(self, fields: Iterable[Expression]) -> None:
        for field in fields:
            if field in self._found:
                continue
            found = self.files.find(self.output, field)
            if self.grid is not None and found.grid != self.grid:
                raise InputError(
                    f"{field.name} lies on another grid ({found.grid}) than the other fields ({self.grid})."
                )
            self.grid, self._found[field] = found.grid, found

    def expect(self, summary: Summary, points: Points) -> None:
        for expression in filter(None, (summary.expression, summary.peak)):
            self._expect(expression, points)

    def _expect(self, expression: Expression, points: Points) -> None:
        if expression.formula:
            if self._constant(expression) not in self.constants:
                for part in expression.inputs:
                    self._expect(part, None if expression.formula.whole_grid else points)
        elif expression.name not in (*CONTEXT, COLUMNS):
            self._uses[expression][id(points)] = points

    def _constant(self, expression: Expression) -> Any:
        """The key of a costly result that is the same at every hour, such as the distance to high ground."""
        costly = expression.static and expression.formula and expression.formula.whole_grid
        return (expression, self.output.feed, self.grid) if costly else None

    def decode(self) -> None:
        """A field that is wanted at one set of points is dropped as soon as those are taken."""
        fields = defaultdict(list)
        for field in self._uses:
            fields[self._found[field]].append(field)

        def keep(record: Record, values: np.ndarray) -> None:
            for field in fields[record]:
                uses = list(self._uses[field].values())
                points = uses[0] if len(uses) == 1 else None
                self._known[field, id(points)] = _take(values.reshape(-1), points), points
            try:
                self._check(record, values.reshape(-1))
            except InputError as error:
                self._refuse(fields[record], error)

        try:
            read_records(list(fields), keep)
        except InputError as error:
            self._refuse(self._uses, error)

    def _refuse(self, fields: Iterable[Expression], error: InputError) -> None:
        for field in fields:
            self._found[field] = error

    def _check(self, record: Record, values: np.ndarray) -> None:
        """Refuses a field that is empty, or mostly beyond what weather can give. A few wild values pass."""
        entry = self.files.catalogue[record.name]
        sample = values[:: len(values) // _CHECKED_POINTS | 1]
        if not len(sample := sample[~np.isnan(sample)]):
            sample = values[~np.isnan(values)][:_CHECKED_POINTS]
        if not len(sample):
            if entry.definition.missing_below is None and record.window != np.timedelta64(0, "s"):
                raise InputError(f"{record.name} has no values in {record.path}. Get that file again.")
            return
        low, high = entry.range or (-np.inf, np.inf)
        slack = 0.01 * (high - low)
        beyond = (sample < low - slack) | (sample > high + slack)
        # Zero is zero in any unit, so it says nothing for a field such as sunlight or rain.
        if beyond.sum() > max(0.5 * np.count_nonzero(beyond | (sample != 0)), 0.01 * len(sample)):
            raise InputError(
                f"{record.name} in {record.path} is about {np.median(sample[beyond]):.4g}, but weather gives "
                f"{low:g} to {high:g} {entry.units}. It is corrupt or in other units; replace the file."
            )

    def values(self, expression: Expression, points: Points) -> np.ndarray:
        """Flat float32 values at some native points, or at all."""
        values = self._value(expression, points)
        if not isinstance(values, np.ndarray | np.generic | float | int):
            raise InputError(
                f"{expression.name!r} gives no numbers, so it is only an input for other formulas."
            )
        count = len(points) if points is not None else self.grid.size if self.grid else len(self.places)
        return np.broadcast_to(np.asarray(values, dtype=np.float32), count)

    def _value(self, expression: Expression, points: Points) -> Any:
        if isinstance(refusal := self._found.get(expression), InputError):
            raise refusal
        if (key := (expression, id(points))) not in self._known:
            whole = self._known.get((expression, id(None)))
            # The points are kept beside the value, so that their id is not given to other points.
            self._known[key] = _take(whole[0], points) if whole else self._compute(expression, points), points
        return self._known[key][0]

    def _compute(self, expression: Expression, points: Points) -> Any:
        formula = expression.formula
        if formula is None:
            return self._context(expression, points)
        if formula.whole_grid and points is not None:
            return _take(self._value(expression, None), points)
        if (constant := self._constant(expression)) in self.constants:
            return self.constants[constant]
        parts = [self._value(part, points) for part in expression.inputs]
        if formula.whole_grid:
            if self.grid is None:
                raise InputError(f"The formula {expression.name!r} needs a grid, so it must read some field.")
            parts = [part.reshape(self.grid.shape) if _is_field(part) else part for part in parts]
        result = formula.function(*parts, **dict(expression.options))
        if isinstance(result, np.ndarray | np.generic):
            result = np.asarray(result, dtype=np.float32)
            result = result.reshape(-1) if result.ndim else result[()]
        if constant:
            self.constants[constant] = result
        return result

    def _context(self, expression: Expression, points: Points) -> Any:
        name, grid = expression.name, self.grid
        if name == COLUMNS:
            return _LevelsAt(self._found[expression], points)
        if name in ("time", "grid"):
            return grid if name == "grid" else np.datetime64(self.output.valid, "s")
        if grid is None or points is None:
            return getattr(grid or self.places, name).reshape(-1)
        return grid.position(*np.divmod(points, grid.shape[1]))[name == "longitude"]


def _is_field(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1
