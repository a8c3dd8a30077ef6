"""The grid that a CF variable lies on."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ...grids import Grid
from ..layout import Layout, along_axes, through_points
from .coordinates import LENGTHS, text_of


@dataclass(frozen=True)
class Placement:
    layout: Layout
    across: tuple[Hashable, ...]
    """The dimensions of rows and columns. A file cut to one row or point lacks one or both."""
    is_projected: bool = False


def _is_axis(name: Hashable, variable: xr.Variable, axis: str) -> bool:
    direction, standard = "n" if axis == "latitude" else "e", text_of(variable, "standard_name")
    if standard.startswith("grid_") or re.search("bo?u?nds|vertices", str(name)):
        return False
    by_unit = re.fullmatch(rf"degrees?_?{direction}\w*", text_of(variable, "units").lower())
    return bool(by_unit) or standard == axis or str(name).lower() in (axis, axis[:3], f"nav_{axis[:3]}")


def _degrees(variable: xr.Variable) -> np.ndarray:
    """Single precision holds 47.201 as 47.20100021, which would make equal grids differ."""
    return variable.values.astype(np.float64).round(4 if variable.dtype.itemsize == 4 else 9)


class Placer:
    """Finds the grid of each variable of a dataset, building each grid once."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self.variables = dataset.variables
        self.latitudes, self.longitudes = (
            [name for name, each in self.variables.items() if _is_axis(name, each, axis)]
            for axis in ("latitude", "longitude")
        )
        self._known: dict[Any, Placement | None] = {}

    def place(self, variable: xr.Variable) -> Placement | None:
        """None for a variable that lies on no grid."""
        mapping = self.variables.get(text_of(variable, "grid_mapping").split(":")[0])
        key = variable.dims, id(mapping)
        if key not in self._known:
            mapped = None if mapping is None else self._by_mapping(variable, mapping.attrs)
            self._known[key] = mapped or self._by_degrees(variable)
        return self._known[key]

    def _by_mapping(self, variable: xr.Variable, mapping: dict[Any, Any]) -> Placement | None:
        if mapping.get("grid_mapping_name", "latitude_longitude") == "latitude_longitude":
            return None
        across = []
        for axis, angle in (("y", "latitude"), ("x", "longitude")):
            marks = axis, f"r{angle[:3]}", f"projection_{axis}_coordinate", f"grid_{angle}"
            for name in (each for each in variable.dims if each in self.variables):
                said = (
                    str(name),
                    text_of(self.variables[name], "standard_name"),
                    text_of(self.variables[name], "axis"),
                )
                if any(each.lower() in marks for each in said):
                    across.append(name)
        if len(across) != 2:
            return None
        size = LENGTHS.get(text_of(self.variables[across[0]], "units").lower(), 1.0)
        y, x = (self.variables[name].values.astype(np.float64) * size for name in across)
        mapping = mapping | {
            key: mapping[key] * size for key in ("false_easting", "false_northing") if key in mapping
        }
        layout = Layout(Grid.from_cf(mapping, np.sort(x), np.sort(y)), bool(y[0] > y[-1]), bool(x[0] > x[-1]))
        return Placement(layout, tuple(across), is_projected=True)

    def _by_degrees(self, variable: xr.Variable) -> Placement | None:
        found = [
            max(
                (
                    self.variables[name]
                    for name in names
                    if set(self.variables[name].dims) <= set(variable.dims)
                ),
                key=lambda each: each.ndim,
                default=None,
            )
            for names in (self.latitudes, self.longitudes)
        ]
        latitude, longitude = found
        if latitude is None or longitude is None or not variable.ndim:
            return None
        if latitude.ndim == 2 and set(latitude.dims) == set(longitude.dims):
            layout = through_points(latitude.values, longitude.transpose(*latitude.dims).values)
            return Placement(layout, latitude.dims, is_projected=True)
        if max(latitude.ndim, longitude.ndim) > 1 or set(latitude.dims) & set(longitude.dims):
            raise InputError(
                f"its grid cannot be placed, since its points are listed along {latitude.dims[0]!r} "
                "and not in rows and columns. Regrid it to latitudes and longitudes, with CDO."
            )
        return Placement(
            along_axes(_degrees(latitude), _degrees(longitude)), (*latitude.dims, *longitude.dims)
        )
