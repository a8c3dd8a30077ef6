"""Files that follow the CF conventions: ERA5 in each of its layouts, THREDDS extracts and others."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ..canonical import GRID_RELATIVE, Conversion
from ..catalogue import Catalogue, Field
from ..layout import Layout
from ..levels import level_name, split_level
from ..record import Record, Values
from ..times import HOUR, TIMELESS, Period, as_time, window_seconds
from ..units import is_energy
from .coordinates import Labels, short_name, text_of
from .ecmwf import UnsaidWindows
from .placement import Placement, Placer
from .storage import MOST_RECORDS, Slices, read_part

_STATISTICS = {"accum": "sum", "sum": "sum", "avg": "mean", "average": "mean", "mean": "mean"}
_STATISTICS |= {"accumulation": "sum", "max": "max", "maximum": "max", "min": "min", "minimum": "min"}


def scan_cf(
    path: Path, dataset: xr.Dataset, catalogue: Catalogue, names: frozenset[str] | None, period: Period | None
) -> list[Record]:
    if "expver" in dataset.dims and "expver" in dataset.variables:
        dataset = dataset.isel(expver=np.argsort(dataset["expver"].values))
    if period is None and "valid_time_stop" in dataset.attrs:
        # The analysis-ready ERA5 store has room for times that it does not hold. Its limits are whole days.
        last = max(
            as_time(dataset.attrs[key])
            for key in ("valid_time_stop", "valid_time_stop_era5t")
            if key in dataset.attrs
        )
        period = as_time(dataset.attrs.get("valid_time_start", "1900-01-01")), last + 23 * HOUR
    placer = Placer(dataset)
    gridded = [
        _Variable(path, dataset, str(name), placement, catalogue)
        for name in dataset.data_vars
        if dataset[name].dtype.kind in "fiub" and name not in (*placer.latitudes, *placer.longitudes)
        if not re.search("_bo?u?nds$", str(name)) and (placement := placer.place(dataset.variables[name]))
    ]
    if not gridded:
        raise InputError(
            "its grid cannot be placed: no variable has latitudes and longitudes, or a grid mapping."
        )
    records: list[Record] = []
    for variable in gridded:
        records += variable.records(names, period, MOST_RECORDS - len(records))
    return records


class _Variable:
    def __init__(
        self, path: Path, dataset: xr.Dataset, name: str, placement: Placement, catalogue: Catalogue
    ) -> None:
        self.path, self.dataset, self.name = path, dataset, name
        self.placement, self.catalogue = placement, catalogue
        self.variable = dataset.variables[name]
        self.outer = tuple(each for each in self.variable.dims if each not in (*placement.across, "expver"))
        self.units = text_of(self.variable, "units")
        self.short_name = short_name(name, self.variable)
        self.from_ecmwf = dataset.attrs.get("GRIB_centre", "ecmf") == "ecmf"
        said = text_of(self.variable, "GRIB_stepType") or text_of(
            self.variable, "Grib_Statistical_Interval_Type"
        )
        # The Climate Data Store's daily statistics are named like hourly values, and say so only in passing.
        method = re.search(r"time\w*: *(\w+)", text_of(self.variable, "cell_methods")) or re.search(
            r"ly_reduce\(.*how=(\w+)", str(dataset.attrs.get("history"))
        )
        self.statistic = _STATISTICS.get(method[1] if method else said.lower())
        known_name = any(self.short_name in each.era5 for each in catalogue.definitions.values())
        self.as_ecmwf_wrote_it = (
            self.from_ecmwf and not method and (known_name or "GRIB_paramId" in self.variable.attrs)
        )

    def records(self, names: frozenset[str] | None, period: Period | None, room: int) -> Iterator[Record]:
        labels = Labels(self.dataset, self.variable, self.outer)
        levels = [None] if labels.level is None else labels.level.values.ravel()
        meanings = {level: self._meaning(level, catalogued=not labels.unexplained) for level in levels}
        if names is not None and not labels.unexplained:
            meanings = {level: meaning for level, meaning in meanings.items() if meaning[0] in names}
        if not meanings or not self.variable.size:
            return
        sizes = {each: self.variable.sizes[each] for each in self.outer}

        def spread(label: Any, otherwise: Any) -> np.ndarray:
            given = xr.Variable((), otherwise) if label is None else label
            return np.atleast_1d(given.set_dims(sizes).transpose(*self.outer).values)

        valid, start = labels.valid, None
        if labels.start is not None and self.statistic:
            # A window is known by its end, wherever in it the file puts its time.
            start, valid = labels.start[..., 0], labels.start[..., 1]
        ends, level_at = spread(valid, TIMELESS).astype("datetime64[s]"), spread(labels.level, None)
        runs = ends if labels.run is None else spread(labels.run, None).astype("datetime64[s]")
        chosen = ~np.isnat(ends)
        if len(meanings) < len(levels):
            chosen &= np.isin(level_at, np.array(list(meanings), object))
        if period and valid is not None:
            chosen &= (ends >= period[0]) & (ends <= period[1])
        if chosen.sum() > room:
            raise InputError(
                f"it holds over {MOST_RECORDS:,} fields. Ask for fewer `names` or a shorter `period`."
            )
        slices = Slices(
            self.path,
            self.variable,
            self.placement.across,
            valid.dims[-1] if valid is not None and valid.ndim else None,
        )
        statistic = next(iter(meanings.values()))[3]
        layout = self.placement.layout
        starts = None if start is None else spread(start, None)
        if statistic and starts is None and self.as_ecmwf_wrote_it and valid is not None and chosen.any():
            members = 1 if labels.member is None else max(2, labels.member.size)
            unsaid = UnsaidWindows(self.dataset, slices, layout.grid, ends, runs, members)
            starts = unsaid.starts(summed=statistic == "sum" or is_energy(self.units))
        rows = zip(
            np.argwhere(chosen).tolist(),
            ends[chosen],
            runs[chosen],
            [None] * chosen.sum() if starts is None else starts[chosen],
            level_at[chosen],
            spread(labels.member, None)[chosen].tolist(),
            strict=True,
        )
        description = text_of(self.variable, "long_name")
        for at, end, run, began, level, member in rows:
            name, units, level, statistic, conversion, along_grid = meanings[level]
            name += "".join(f"_{each}{at[self.outer.index(each)]}" for each in labels.unexplained)
            if names is not None and name not in names:
                continue
            if conversion.per_second and began is None:
                name, units, statistic, conversion = self.name, self.units, "sum", Conversion()
            seconds = window_seconds(began, end)
            load = partial(_read, slices, tuple(at[: len(self.outer)]), layout, conversion, seconds)
            about = name + GRID_RELATIVE * along_grid, units, level, run, end, began, statistic, member
            yield Record(*about, layout.grid, self.path, load, description=description)

    def _meaning(
        self, level: str | None, *, catalogued: bool
    ) -> tuple[str, str, str, str | None, Conversion, bool]:
        """The name, unit, level, statistic and conversion, and whether it is a grid-relative wind."""
        for field, sign in self._candidates(level) if catalogued else ():
            if not field or (field.name == "terrain_height" and not self._could_be_terrain()):
                continue
            try:
                unitless = field.definition.categorical or self.units.startswith("(Code")
                conversion = Conversion.of(field, "" if unitless else self.units, sign)
            except InputError:
                continue  # The same short name, but another quantity.
            along_grid = field.definition.vector and self.placement.is_projected and self._is_along_grid()
            return field.name, field.units, field.level, field.statistic, conversion, along_grid
        name = f"{self.name}_{level}" if level else self.name
        # A name of the catalogue promises its unit and meaning.
        name = f"{name}_as_stored" if name in self.catalogue else name
        return name, self.units, level or "surface", self.statistic, Conversion(), False

    def _candidates(self, level: str | None) -> Iterator[tuple[Field | None, int]]:
        """What the variable may be, by its most telling mark first, each with the sign of its values."""
        attributes = self.variable.attrs
        statistic = "sum" if is_energy(self.units) else self.statistic
        match = partial(self.catalogue.match, statistic=statistic)
        stated = text_of(self.variable, "Grib2_Level_Type")
        level = level or (level_name(int(stated)) if stated.isdigit() else None)
        aloft = bool(level and (level.endswith("hPa") or level.startswith("level")))
        places = [level] if level is None or aloft else [level, None]
        if "Grib2_Parameter" in attributes:
            yield match("grib", "/".join(map(str, np.ravel(attributes["Grib2_Parameter"]))), level), 1
        for scheme, code in (("ecmwf", attributes.get("GRIB_paramId")), ("era5", self.short_name)):
            for place in places if self.units else ():
                field = match(scheme, code, place)
                if field and self.from_ecmwf:
                    yield field, field.definition.ecmwf_sign
                # ecCodes gives other centres' fields ECMWF's names, but not always their meaning.
                elif field and (split_level(field.name) or attributes.get("GRIB_typeOfLevel") == field.level):
                    yield field, 1
        for code in (text_of(self.variable, "standard_name"), self.name):
            for place in places if self.units else ():
                yield match("cf", code, place), 1
        if self.units:
            yield self.catalogue.get(f"{self.name}_{level}" if aloft else self.name), 1

    def _is_along_grid(self) -> bool:
        attributes = self.variable.attrs
        if "GRIB_uvRelativeToGrid" in attributes:
            return bool(attributes["GRIB_uvRelativeToGrid"])
        # Converters drop the flag, and the projected models that they meet are nearly all grid-relative.
        converted = "Grib2_Parameter" in attributes or "GRIB_gridType" in attributes
        return converted or text_of(self.variable, "standard_name").startswith(("x_", "y_", "grid_"))

    def _could_be_terrain(self) -> bool:
        """Old ERA5 files of one pressure level do not state it, so its height looks like the ground's."""
        if text_of(self.variable, "GRIB_typeOfLevel") == "surface" or self.name not in ("z", "geopotential"):
            return True
        others = [self.dataset.variables.get(name) for name in "tuvqrw"]
        if any(each is not None and each.dims == self.variable.dims for each in others):
            return False
        first, last = (read_part(self.path, self.variable, dict.fromkeys(self.outer, at)) for at in (0, -1))
        return not (np.abs(first - last) > 1).any()


def _read(
    slices: Slices, index: tuple[int, ...], layout: Layout, conversion: Conversion, seconds: float | None
) -> Values:
    return conversion.apply(layout.arrange(slices.read(index).reshape(layout.grid.shape)), seconds)
