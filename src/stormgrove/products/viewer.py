"""A forecast as one static page. Its arrays are rounded, deflated, and opened by the browser as needed."""

import base64
import zlib
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..explanation.words import unit_sign
from ..forecasting import grid_of
from ..grids import OUTLINE_CREDIT, OUTLINE_LAYERS, Grid, outlines
from ..grids.geodesy import unit_vectors
from ..report.figures.maps import bounds_around
from ..tasks import map_threads, write_text
from ..verification.groups import round_width
from .choices import Choices, Shown, clock, leads_of, valid_text, value_range
from .marks import MARKS, marks
from .reasons import ReasonCollector

if TYPE_CHECKING:
    import xarray as xr

NO_VALUE = 255
_LATTICE = 65
_LINE_STEPS = 16_000
"""Borders are placed to this fraction of the grid's longer side."""
_VALUE_STEPS, _NO_FEATURE_VALUE = 4000, 65535
_PROBABILITIES = np.concatenate([np.arange(100) / 1000, np.arange(10, 101) / 100])


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    from jinja2 import Environment

    grid, shown = grid_of(forecast), Shown.of(forecast, choices)
    table = _PROBABILITIES if shown.probability else _amounts(shown.values)
    count, (between_rows, between_columns) = len(shown.values), grid.steps_km
    lattice = [np.linspace(0, size - 1, _LATTICE) for size in grid.shape]
    latitude, longitude = grid.position(lattice[0][:, None], lattice[1])
    line_step = max(grid.shape) / _LINE_STEPS
    about: dict[str, Any] = {
        "label": shown.label,
        "unit": shown.unit,
        "probability": shown.probability,
        "blank": "None likely, or no forecast" if shown.conditional else "No forecast",
        "table": table.round(10).tolist(),
        "levels": shown.levels,
        "shape": grid.shape,
        "aspect": float(between_columns[grid.shape[0] // 2] / between_rows),
        "spacing": between_rows,
        "lattice": _LATTICE,
        "lineStep": line_step,
        "marks": list(MARKS.values()),
        "times": [valid_text(forecast, at, at, choices.zone) for at in range(count)],
        "runs": [clock(run, choices.zone) for run in forecast["run"].values],
        "leads": leads_of(forecast).tolist(),
        "hours": ((forecast["time"].values - forecast["time"].values[0]) / np.timedelta64(1, "h")).tolist(),
        **_points(forecast, grid, choices),
    }
    arrays = {"places": [unit_vectors(latitude, longitude).astype("<f4")]}
    bounds = bounds_around(latitude, longitude.round(1), margin=0.25)
    arrays |= {layer: [_lines(layer, bounds, grid, line_step)] for layer in OUTLINE_LAYERS}
    chunks = {name: _packed(parts) for name, parts in arrays.items()}
    flags = [forecast[name].values for name in MARKS]

    def field(at: int) -> str:
        # Neighbours are alike, so their differences deflate better than they do.
        steps = np.diff(_coded(shown.values[at], table).ravel(), prepend=np.uint8(0))
        return _packed([steps, *(np.packbits(each[at] > 0) for each in flags)])

    chunks |= {f"field{at}": text for at, text in enumerate(map_threads(field, range(count)))}
    if choices.reasons:
        about["reasons"], stored = _reasons(choices.reasons, forecast, grid)
        about["reasons"]["same"] = choices.variable == "forecast"
        chunks |= {f"reasons{at}": text for at, text in enumerate(map_threads(_packed, stored))}

    def read(name: str) -> str:
        return (files(__package__) / "page" / name).read_text(encoding="utf-8")

    page = Environment(autoescape=True).from_string(read("viewer.html.jinja"))
    script = "\n".join(map(read, ("data.js", "map.js", "place.js", "controls.js")))
    said = {
        "marks": marks(forecast.attrs),
        "simulated": forecast.attrs["simulated"],
        "credit": OUTLINE_CREDIT,
    }
    said["fallback"] = forecast.attrs.get("fallback")
    write_text(path, page.render(about=about, chunks=chunks, style=read("viewer.css"), script=script, **said))


def _packed(parts: list[np.ndarray]) -> str:
    return base64.b64encode(zlib.compress(b"".join(part.tobytes() for part in parts), 4)).decode()


def _amounts(values: np.ndarray) -> np.ndarray:
    low, high = value_range(values)
    step = round_width(high - low, NO_VALUE - 3)
    return step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)


def _coded(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The position in the table of the nearest value, by arithmetic, which is far quicker than a search."""
    if table is _PROBABILITIES:
        codes = np.where(values < 0.1, values * 1000, values * 100 + 90)
    else:
        codes = (values - table[0]) / (table[1] - table[0])
    return np.nan_to_num(np.rint(codes), nan=NO_VALUE).astype(np.uint8)


def _lines(layer: str, bounds: Any, grid: Grid, step: float) -> np.ndarray:
    """Rows of (starts a line, step across, step up), for the borders on and near the grid."""
    if not (lines := outlines(layer, bounds)):
        return np.zeros(0, "<i4")
    longitude, latitude = np.concatenate(lines).T
    number = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    points, sizes = np.column_stack(grid.locate(latitude, longitude)[::-1]), np.array(grid.shape[::-1])
    near = (np.abs(points - sizes / 2) < sizes / 2 + sizes.max() * 0.6).all(axis=1)
    kept = np.flatnonzero(near | np.roll(near, 1) | np.roll(near, -1))
    kept = kept[(np.abs(points[kept]) < 50 * sizes.max()).all(axis=1)]
    steps = np.diff(np.rint(points[kept] / step), axis=0, prepend=0)
    starts = (np.diff(kept, prepend=-2) > 1) | (np.diff(number[kept], prepend=-1) > 0)
    starts |= grid.wraps & (np.abs(steps[:, 0]) * step > sizes[0] / 2)
    return np.column_stack([starts, steps])[starts | steps.any(axis=1)].astype("<i4").T


def _points(forecast: "xr.Dataset", grid: Grid, choices: Choices) -> dict[str, Any]:
    def placed(rows: Any, *names: str) -> list[Any]:
        rows = rows[grid.contains(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())]
        row, column = grid.locate(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())
        return list(
            zip(
                column.round(3).tolist(),
                row.round(3).tolist(),
                *(rows[name].tolist() for name in names),
                strict=True,
            )
        )

    found: dict[str, Any] = {"sites": [] if choices.sites is None else placed(choices.sites, "site")}
    if choices.observed is not None:
        rows = choices.observed.fillna({"event": -1})
        found["observed"] = [
            placed(rows[rows["time"] == time], "text", "event") for time in forecast["time"].values
        ]
    return found


def _reasons(
    reasons: ReasonCollector, forecast: "xr.Dataset", grid: Grid
) -> tuple[dict[str, Any], list[list[np.ndarray]]]:
    """Parts are counted in one step, and each feature's values in a power of ten of its own."""
    probability, side = forecast.attrs["kind"] == "event", reasons.square
    sizes = np.concatenate(
        [np.abs(step.layers[step.point >= 0]).max(axis=1) for step in reasons.steps] + [[0]]
    )
    largest = max(float(np.abs(step.parts).max()) for step in reasons.steps)
    unit = 0.001 if probability else 10 ** np.ceil(np.log10(max(largest, sizes.max(), 1e-9) / 3000))
    low, high = np.full((2, len(reasons.names)), np.nan, np.float32)
    for step in reasons.steps:
        known = step.point >= 0
        np.fmin.at(low, step.leading[known].ravel(), step.values[known].ravel())
        np.fmax.at(high, step.leading[known].ravel(), step.values[known].ravel())
    steps = 10 ** np.ceil(
        np.log10(np.fmax(np.fmax(high - low, np.abs(high) / 10), 1e-12).astype(float) / _VALUE_STEPS)
    )
    first = np.nan_to_num(np.floor(low / steps))
    stored = []
    for step, issued in zip(reasons.steps, forecast["forecast"].values, strict=True):
        row, column = np.divmod(step.point, grid.shape[1])
        values = np.nan_to_num(
            np.rint(step.values / steps[step.leading]) - first[step.leading], nan=_NO_FEATURE_VALUE
        )
        total = np.nan_to_num(issued.ravel()[step.point] - reasons.base)
        whole = (
            np.where(step.point < 0, _NO_FEATURE_VALUE, row % side),
            column % side,
            step.leading.T,
            values.T.clip(0),
        )
        signed = np.rint(np.vstack([total, step.parts.T, step.layers.T]) / unit).clip(-32000, 32000)
        stored.append([np.vstack(whole).astype("<u2"), signed.astype("<i2")])
    about = {name: getattr(reasons, name) for name in ("names", "units", "meanings", "base", "square")}
    about |= {
        "groups": list(reasons.groups),
        "top": reasons.steps[0].parts.shape[1],
        "probability": probability,
    }
    about |= {"step": float(unit), "valueSteps": steps.tolist(), "valueFirsts": first.tolist()}
    about |= {
        "reach": round_width(max(float(np.quantile(sizes, 0.99)), 10 * unit), 1),
        "unit": unit_sign(forecast["forecast"].attrs.get("units")),
    }
    return about, stored
