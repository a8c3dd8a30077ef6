"""Tables at sites and districts: when a hazard starts, how long it lasts, and its peak."""

from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..forecasting import grid_of
from ..tables import write_table
from .choices import LIKELY, Choices, is_probability, window_of
from .marks import MARKS, marks
from .places import district_boxes

if TYPE_CHECKING:
    import xarray as xr

_COUNTED = "counted"
_HOUR = np.timedelta64(1, "h")


@dataclass(frozen=True, eq=False)
class _Series:
    places: pd.DataFrame
    times: np.ndarray
    columns: dict[str, np.ndarray]
    """Outputs and marks, as places by times."""
    attributes: dict[Any, Any]


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    write_table(place_table(forecast, choices), path)


def place_table(forecast: "xr.Dataset", choices: Choices) -> pd.DataFrame:
    """A site takes the value of its grid box, and a district the highest among its boxes."""
    grid = grid_of(forecast)
    fields = {str(name): each.values.reshape(len(each), -1) for name, each in forecast.data_vars.items()}
    fields = _with_counted(fields, forecast.attrs, choices)
    if choices.districts:
        places = pd.DataFrame({"district": list(choices.districts)})
        boxes = [district_boxes(shape, grid) for shape in choices.districts.values()]
        columns = {
            name: np.array(
                [np.fmax.reduce(values[:, own].astype(np.float32), axis=1, initial=np.nan) for own in boxes]
            )
            for name, values in fields.items()
        }
    elif choices.sites is not None:
        places = choices.sites
        box = grid.box_index(places["latitude"].to_numpy(), places["longitude"].to_numpy())
        columns = {
            name: np.where(box >= 0, values[:, box], np.float32("nan")).T for name, values in fields.items()
        }
    else:
        raise InputError("A table needs places. Give --sites or --districts.")
    return _table(_Series(places, forecast["time"].values, columns, forecast.attrs), choices)


def site_series_table(rows: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The same table from what `forecast_sites` gives: all sites for one time, then for the next."""
    times, keys = rows["time"].unique().to_numpy(), ["site", "latitude", "longitude"]
    columns = {
        name: rows[name].to_numpy().reshape(len(times), -1).T for name in rows.columns.drop(["time", *keys])
    }
    columns = _with_counted(columns, rows.attrs, choices)
    return _table(_Series(rows[keys].iloc[: len(rows) // len(times)], times, columns, rows.attrs), choices)


def _with_counted(
    columns: dict[str, np.ndarray], attributes: dict[Any, Any], choices: Choices
) -> dict[str, np.ndarray]:
    """Adds the values behind onsets and peaks. An amount that is unlikely to occur is below any other."""
    values = columns[choices.variable]
    if "occurrence" in columns and not is_probability(attributes["kind"], choices.variable):
        values = np.where(columns["occurrence"] < LIKELY, np.float32("-inf"), values)
    return columns | {_COUNTED: values}


def _local(times: np.ndarray, zone: tzinfo) -> np.ndarray:
    """Text with its offset, which stays unambiguous when the clocks change."""
    return np.array(
        [pd.Timestamp(each, tz=UTC).tz_convert(zone).isoformat(" ", "minutes") for each in times], object
    )


def _table(series: _Series, choices: Choices) -> pd.DataFrame:
    count = len(series.times) if choices.series else 1
    values = series.columns[_COUNTED]
    table = series.places.iloc[np.repeat(np.arange(len(values)), count)].reset_index(drop=True)
    flagged = {name: series.columns[name] > 0 for name in MARKS}
    if choices.series:
        table["time"] = np.tile(_local(series.times, choices.zone), len(values))
        table = table.assign(
            **{name: _tidy(each.ravel()) for name, each in series.columns.items() if name != _COUNTED}
        )
        missing = np.isnan(values).ravel()
    else:
        table = table.assign(**_summary(series, values, choices))
        table = table.assign(**{f"times_{name}": each.sum(axis=1) for name, each in flagged.items()})
        missing = np.isnan(values).all(axis=1)
    table["marks"] = _row_marks(missing, flagged, series.attributes)
    if not choices.series:
        table["warnings"] = " ".join(marks(series.attributes))
    return table


def _row_marks(missing: np.ndarray, flagged: dict[str, np.ndarray], attributes: dict[Any, Any]) -> np.ndarray:
    words: dict[str, Any] = {
        "SIMULATED": bool(attributes.get("simulated")),
        "Older cycle": "fallback" in attributes,
    }
    words |= {MARKS[name]: each.reshape(len(missing), -1).any(axis=1) for name, each in flagged.items()}
    said = np.full(len(missing), "", object)
    for word, rows in {**words, "Outside the grid or the model's domain": missing}.items():
        said[np.broadcast_to(rows, said.shape)] += f"{word}. "
    return np.array([each.strip() for each in said], object)


def _tidy(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float64).round(4)


def _summary(series: _Series, values: np.ndarray, choices: Choices) -> dict[str, Any]:
    times, zone, known = series.times, choices.zone, ~np.isnan(values).all(axis=1)
    columns: dict[str, Any] = {}
    if choices.above is not None:
        starts, ends = _periods(times, window_of(series.attributes), series.attributes.get("step_hours", 1))
        reached = values >= np.float32(choices.above)
        ever, last = reached.any(axis=1), len(times) - 1 - reached[:, ::-1].argmax(axis=1)
        columns["threshold"] = choices.above
        columns["onset"] = np.where(ever, _local(starts, zone)[reached.argmax(axis=1)], None)
        columns["end"] = np.where(ever, _local(ends, zone)[last], None)
        columns["duration_hours"] = np.where(known, _hours_covered(reached, starts, ends), np.nan)
    highest = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf).argmax(axis=1)
    peaks = values[np.arange(len(values)), highest]
    columns["peak"] = np.where(np.isfinite(peaks), _tidy(peaks), np.nan)
    columns["peak_time"] = np.where(np.isfinite(peaks), _local(times, zone)[highest], None)
    if "occurrence" in series.columns:
        columns["highest_occurrence"] = _tidy(np.fmax.reduce(series.columns["occurrence"], axis=1))
    return columns


def _periods(
    times: np.ndarray, window: tuple[timedelta, timedelta] | None, step_hours: float
) -> tuple[np.ndarray, np.ndarray]:
    """What each time stands for: its window, or else one step. Absent hours count for nothing."""
    if window:
        return times + np.timedelta64(window[0]), times + np.timedelta64(window[1])
    # A gap that comes twice in a row is a longer step, as late in a run. Any other gap is absent hours.
    gaps, least = np.diff(times), np.timedelta64(timedelta(hours=step_hours))
    steps = np.full(len(times), least).astype(gaps.dtype)
    if len(gaps):
        steady = np.flatnonzero(gaps[1:] == gaps[:-1])
        steps[:] = gaps.min()
        for after in range(3):
            steps[steady + after] = gaps[steady]
        steps[:-1] = np.minimum(steps[:-1], gaps)
    return times, times + steps


def _hours_covered(reached: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Windows may overlap, and an hour counts once."""
    hours, until = np.zeros(len(reached)), np.full(len(reached), starts[0])
    for now, start, end in zip(reached.T, starts, ends, strict=True):
        hours += now * ((end - np.maximum(until, start)) / _HOUR)
        until = np.where(now, end, until)
    return hours
