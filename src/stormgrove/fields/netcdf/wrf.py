"""WRF history files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ...grids import Grid
from ..canonical import GRID_RELATIVE, Conversion
from ..catalogue import Catalogue, Field
from ..columns import FAMILIES, Columns
from ..derived import turned_pair
from ..record import Record, Values
from ..times import TIMELESS, as_time
from ..windows import over_window
from .coordinates import decode_times
from .storage import read_part

_EARTH_RADIUS = 6_370_000
_LISTED_LEVELS = (
    *(f"{level}hPa" for level in (1000, 950, 925, 900, 850, 700, 600, 500, 300, 250)),
    "80m",
    "100m",
    "1000m",
    "2000m",
)
_HORIZONTAL = ("south_north", "west_east")
_RAIN = {
    "precipitation": ("RAINNC", "RAINC", "RAINSH"),
    "convective_precipitation": ("RAINC",),
    "large_scale_precipitation": ("RAINNC",),
}


def scan_wrf(
    path: Path, dataset: xr.Dataset, catalogue: Catalogue, names: frozenset[str] | None
) -> list[Record]:
    file = _WrfFile(path, dataset, catalogue, names)
    return [record for step in range(len(file.times)) for record in file.records(step)]


class _WrfFile:
    def __init__(
        self, path: Path, dataset: xr.Dataset, catalogue: Catalogue, names: frozenset[str] | None
    ) -> None:
        self.path, self.catalogue, self.names, self.attributes = path, catalogue, names, dataset.attrs
        self.variables = _gridded_variables(dataset)
        self.levels = dataset.sizes.get("bottom_top", 0)
        self.times = _times(dataset)
        start = self.attributes.get("SIMULATION_START_DATE") or self.attributes.get("START_DATE")
        self.start_is_known = bool(start) and not str(start).startswith("000")
        self.run = _time(start) if self.start_is_known else self.times[0]
        self._grids: dict[bytes, Grid] = {}

    def stored(self, step: int, name: str, level: int | None = None) -> Values:
        """A variable at one time, moved to the mass points of each row and column."""
        variable = self.variables[name]
        layer = {each: level for each in variable.dims[:-2] if each != "Time" and level is not None}
        values = read_part(self.path, variable, {"Time": step, **layer})
        if variable.dims[-1] == "west_east_stag":
            values = (values[..., :-1] + values[..., 1:]) / 2
        if variable.dims[-2] == "south_north_stag":
            values = (values[..., :-1, :] + values[..., 1:, :]) / 2
        return values

    def grid(self, step: int) -> Grid:
        """Positions are taken at each time, since a nest may move."""
        suffix = next(
            (each for each in ("", "_M") if {f"XLAT{each}", f"XLONG{each}"} <= set(self.variables)), None
        )
        if suffix is None:
            raise InputError(
                "its grid cannot be placed, since it lacks XLAT and XLONG. Keep both in the file."
            )
        latitude, longitude = (self.stored(step, name + suffix) for name in ("XLAT", "XLONG"))
        key = latitude.tobytes() + longitude.tobytes()
        if key not in self._grids:
            self._grids[key] = _projected(self.attributes, latitude, longitude) or Grid.from_coordinates(
                latitude, longitude
            )
        return self._grids[key]

    def records(self, step: int) -> list[Record]:
        grid = self.grid(step)
        columns = Columns(self.path, grid, self.levels, self.variables, partial(self.stored, step))
        times = self.run, self.times[step], None
        like = Record("", "", "", *times, None, None, grid, self.path, np.empty, columns=columns)
        made = [record for name in self.variables for record in self._of_variable(name, step, like)]
        made = [*self._turned(made, columns), *self._rain(step, like)]
        if self.names is None:
            levels = (*_LISTED_LEVELS, *(f"level{number + 1}" for number in range(self.levels)))
            derived = [
                f"{family}_{level}"
                for family in FAMILIES
                for level in levels
                if not (family == "pressure" and "hPa" in level)
            ]
        else:
            derived = sorted(self.names)
        made += [record for name in derived if (record := columns.record(name, like))]
        # One record always stays, to lead to the columns.
        return [each for each in made if self.names is None or each.name in self.names] or made[:1]

    def _of_variable(self, name: str, step: int, like: Record) -> Iterator[Record]:
        variable = self.variables[name]
        if name in ("U", "V") or name.startswith(("XLAT", "XLONG")):
            return
        units, description = (str(variable.attrs.get(key, "")).strip() for key in ("units", "description"))
        layers = [size for dimension, size in variable.sizes.items() if dimension != "Time"][:-2]
        for layer in range(layers[0]) if layers else [None]:
            level = None if layer is None else f"level{layer + 1}"
            load = partial(self.stored, step, name, layer)
            field = self.catalogue.match("wrf", name, level)
            if (name, layer) == ("TSLB", 0):
                field = self.catalogue["top_soil_temperature"]
            if field:
                yield self._catalogued(field, name, step, replace(like, units=units, load=load))
            elif self.names is None or name in self.names or f"{name}_{level}" in self.names:
                own = f"{name}_{level}" if level else name
                yield replace(
                    like, name=own, units=units, level=level or "surface", load=load, description=description
                )

    def _catalogued(self, field: Field, variable: str, step: int, stored: Record) -> Record:
        start = None
        if field.statistic == "sum":
            start = self.run
        elif field.statistic and len(self.times) > 1:
            start = (
                self.times[step - 1]
                if step
                else max(self.run, self.times[0] - (self.times[1] - self.times[0]))
            )
        seconds = 0 if field.statistic and stored.valid_time == self.run else None
        conversion = Conversion.of(field, "" if field.definition.categorical else stored.units)
        return replace(
            stored,
            name=field.name + GRID_RELATIVE * (variable in ("U10", "V10")),
            units=field.units,
            level=field.level,
            window_start=start,
            statistic=field.statistic,
            load=partial(_converted, stored, conversion, seconds),
        )

    def _turned(self, records: list[Record], columns: Columns) -> list[Record]:
        """WRF stores its own angles, which hold for projections that the grid does not know."""
        pair = sorted((each for each in records if each.name.endswith(GRID_RELATIVE)), key=attrgetter("name"))
        turned = turned_pair(pair[0], pair[1], columns.earth_winds) if len(pair) == 2 else {}
        return [turned.get(each, each) for each in records]

    def _rain(self, step: int, like: Record) -> Iterator[Record]:
        for name, parts in _RAIN.items():
            if parts[0] not in self.variables:
                continue
            total = replace(
                like, name=name, units="mm", level="surface", window_start=self.run, statistic="sum"
            )
            now, first = (replace(total, load=partial(self._running_total, at, parts)) for at in (step, 0))
            if like.valid_time == self.run:
                yield replace(total, load=partial(np.full, like.grid.shape, np.nan, np.float32))
            elif self.start_is_known:
                yield now
            else:
                # The totals began at some unknown time, so they are counted from the file's first.
                yield over_window([(1, now), (-1, first)], self.run, like.valid_time)

    def _running_total(self, step: int, parts: tuple[str, ...]) -> Values:
        # Long runs empty their totals into buckets, and count those.
        bucket = max(float(self.attributes.get("BUCKET_MM", 0)), 0)
        weights = dict.fromkeys(parts, 1.0) | {f"I_{part}": bucket for part in parts}
        terms = [
            np.float32(weight) * self.stored(step, name)
            for name, weight in weights.items()
            if name in self.variables
        ]
        return np.sum(terms, axis=0)


def _converted(stored: Record, conversion: Conversion, seconds: float | None) -> Values:
    return conversion.apply(stored.read(), seconds)


def _gridded_variables(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    usual = {name: dataset.sizes[name] for name in ("Time", *_HORIZONTAL) if name in dataset.sizes}
    found = {}
    for name, variable in dataset.variables.items():
        if variable.shape == tuple(usual.values()) and all(
            str(each).startswith("ncl") for each in variable.dims
        ):
            # NCL drops the names of dimensions in its arithmetic.
            variable = variable.copy(deep=False)
            variable.dims = tuple(usual)
        last = tuple(str(each).removesuffix("_stag") for each in variable.dims[-2:])
        if last == _HORIZONTAL and variable.dtype.kind in "fiu" and len(set(variable.dims) - {"Time"}) <= 3:
            found[str(name)] = variable
    return found


def _time(text: Any) -> np.datetime64:
    text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    # Some writers spell the clock with underscores too.
    return as_time(f"{text[:10]}T{text[11:19].replace('_', ':')}")


def _times(dataset: xr.Dataset) -> list[np.datetime64]:
    if not dataset.sizes.get("Time", 1):
        raise InputError("it holds no times. The run may have stopped before its first output.")
    if "Times" in dataset.variables:
        stored = np.atleast_1d(dataset["Times"].values)
        texts = [b"".join(row) for row in stored] if stored.ndim == 2 else list(stored)
        return [TIMELESS if text[:4] in (b"0000", "0000") else _time(text) for text in texts]
    for name in ("XTIME", "Time"):
        if name in dataset.variables and (times := decode_times(dataset[name].variable)) is not None:
            return list(np.atleast_1d(times.values))
    lacking = "Times" if "XLAT" in dataset.variables else "XLAT, XLONG and Times"
    raise InputError(f"its fields cannot be placed, since it lacks {lacking}. Keep them in the file.")


def _projected(attributes: dict[Any, Any], latitude: Values, longitude: Values) -> Grid | None:
    """The projected grid that the attributes describe, if the points really lie on it."""
    try:
        first, second, meridian, dx, dy = (
            float(attributes[key]) for key in ("TRUELAT1", "TRUELAT2", "STAND_LON", "DX", "DY")
        )
        projections: dict[int, dict[str, Any]] = {
            1: {
                "proj": "lcc",
                "lat_1": first,
                "lat_2": second if abs(second) <= 90 else first,
                "lat_0": first,
            },
            2: {"proj": "stere", "lat_0": 90 if first >= 0 else -90, "lat_ts": first},
            3: {"proj": "merc", "lat_ts": first},
        }
        projection = projections[int(attributes["MAP_PROJ"])] | {"lon_0": meridian, "R": _EARTH_RADIUS}
        rows, columns = latitude.shape
        grid = Grid.from_projection(
            projection, shape=(rows, columns), first=(latitude[0, 0], longitude[0, 0]), dx=dx, dy=dy
        )
    except (KeyError, ValueError):
        return None
    corners = np.array([[0, rows - 1, rows - 1], [columns - 1, 0, columns - 1]])
    misses = np.array(grid.locate(latitude[*corners], longitude[*corners])) - corners
    return grid if (np.abs(misses) < 0.02).all() else None
