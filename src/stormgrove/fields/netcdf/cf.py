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
from .coordinates import Labels, Placement, Placer, text_of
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
        self.path, self.dataset, self.name, self.placement, self.catalogue = (
            path,
            dataset,
            name,
            placement,
            catalogue,
        )
        self.variable = dataset.variables[name]
        self.outer = tuple(each for each in self.variable.dims if each not in (*placement.across, "expver"))
        self.units = text_of(self.variable, "units")
        # NCAR's copy of ERA5 renames its variables, and keeps ECMWF's name in an attribute.
        self.short_name = text_of(self.variable, "short_name") or name
        self.from_ecmwf = dataset.attrs.get("GRIB_centre", "ecmf") == "ecmf"
        said = text_of(self.variable, "GRIB_stepType") or text_of(
            self.variable, "Grib_Statistical_Interval_Type"
        )
        method = re.search(r"time\w*: *(\w+)", text_of(self.variable, "cell_methods"))
        self.statistic = _STATISTICS.get(method[1] if method else said.lower())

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
        ends, level_at = spread(valid, TIMELESS), spread(labels.level, None)
        chosen = ~np.isnat(ends)
        if len(meanings) < len(levels):
            chosen &= np.isin(level_at, np.array(list(meanings), object))
        if period and valid is not None:
            chosen &= (ends >= period[0]) & (ends <= period[1])
        if chosen.sum() > room:
            raise InputError(
                f"it holds over {MOST_RECORDS:,} fields. Ask for fewer `names` or a shorter `period`."
            )
        ends = ends[chosen].astype("datetime64[s]")
        runs = ends if labels.run is None else spread(labels.run, None)[chosen].astype("datetime64[s]")
        slices = Slices(
            self.path,
            self.variable,
            self.placement.across,
            valid.dims[-1] if valid is not None and valid.ndim else None,
        )
        statistic = next(iter(meanings.values()))[3]
        starts: Any = None if start is None else spread(start, None)[chosen].astype("datetime64[s]")
        if statistic and starts is None and ends.size:
            starts = self._ecmwf_starts(ends, runs, statistic, labels, slices)
        layout = self.placement.layout
        rows = zip(
            np.argwhere(chosen).tolist(),
            ends,
            runs,
            level_at[chosen],
            spread(labels.member, None)[chosen].tolist(),
            strict=True,
        )
        description = text_of(self.variable, "long_name")
        for number, (at, end, run, level, member) in enumerate(rows):
            name, units, level, statistic, conversion, along_grid = meanings[level]
            name += "".join(f"_{each}{at[self.outer.index(each)]}" for each in labels.unexplained)
            began = None if starts is None else starts[number]
            if conversion.per_second and began is None:
                name, units, statistic, conversion = self.name, self.units, "sum", Conversion()
            if names is None or name in names:
                seconds = window_seconds(began, end)
                load = partial(_read, slices, tuple(at[: len(self.outer)]), layout, conversion, seconds)
                name += GRID_RELATIVE * along_grid
                yield Record(
                    name,
                    units,
                    level,
                    run,
                    end,
                    began,
                    statistic,
                    member,
                    layout.grid,
                    self.path,
                    load,
                    (),
                    description,
                )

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

    def _ecmwf_starts(
        self, ends: np.ndarray, runs: np.ndarray, statistic: str, labels: Labels, slices: Slices
    ) -> np.ndarray | None:
        """ECMWF's files leave their windows unsaid. Those of anyone else are then unknown."""
        known_name = any(self.short_name in each.era5 for each in self.catalogue.definitions.values())
        if not (self.from_ecmwf and (known_name or "GRIB_paramId" in self.variable.attrs)):
            return None
        summed = statistic == "sum" or is_energy(self.units)
        if (ends > runs).any():
            return runs if summed and not self._is_hourly_analysis(ends, runs) else ends - HOUR
        if text_of(self.variable, "GRIB_stepType") in ("avgad", "avgas") or _are_months(ends):
            return ends - 24 * HOUR
        if labels.member is not None:
            return ends - 3 * HOUR
        if summed and self._is_era5_land(ends, slices):
            return (ends - HOUR).astype("datetime64[D]").astype("datetime64[s]")
        return ends - HOUR

    def _is_hourly_analysis(self, ends: np.ndarray, runs: np.ndarray) -> bool:
        """ERA5, converted from GRIB: runs at 06 and 18 UTC of at most 12 hours, each hour summed alone."""
        hours = (runs - runs.astype("datetime64[D]")) // HOUR
        return bool(
            np.isin(hours, (6, 18)).all() and (ends - runs <= 12 * HOUR).all() and np.unique(runs).size > 1
        )

    def _is_era5_land(self, ends: np.ndarray, slices: Slices) -> bool:
        """ERA5-Land sums from midnight. ERA5 too may have 0.1° steps, but then its amounts can fall."""
        if abs(self.placement.layout.grid.spacing_km - 11.12) > 0.05:
            return False
        if len(self.outer) != 1 or self.variable.sizes[self.outer[0]] != len(ends):
            return True
        first = ends[:48]
        totals = np.abs([slices.read((step,)) for step in range(len(first))])
        same_day = np.diff((first - HOUR).astype("datetime64[D]")) == np.timedelta64(0)
        signed = self.catalogue.match("era5", self.short_name, None, "sum")
        if signed and signed.definition.ecmwf_sign < 0:
            return True
        return not (np.diff(totals, axis=0)[same_day] < -0.01 * np.nanmax(totals, initial=0)).any()


def _are_months(times: np.ndarray) -> bool:
    """Monthly means are stamped at the start of their month, and hold the amount of a mean day."""
    return np.unique(times).size > 2 and bool((times == times.astype("datetime64[M]")).all())


def _read(
    slices: Slices, index: tuple[int, ...], layout: Layout, conversion: Conversion, seconds: float | None
) -> Values:
    return conversion.apply(layout.arrange(slices.read(index).reshape(layout.grid.shape)), seconds)
