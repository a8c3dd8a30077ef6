"""`verify` after the fact: a folder of past forecasts against observation files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..forecasting import grid_of
from ..grids import Grid, site_sampler
from ..learn import QUANTILES
from ..products import open_forecast
from ..products.marks import SIMULATED
from ..recipe.verification import Verification
from ..samples.places import GridPoints, Places, Sites
from ..tables import table_writer, write_table
from ..tasks import track
from ..verification import verify
from .past_labels import Happened, ObservationPaths

MOST_ROWS = 30_000_000
_VALUES_AT_ONCE = 4_000_000
_MARKS = ("out_of_range", "cold_start")
_SUBJECT = ("column", "unit", "event")


@dataclass(frozen=True)
class _Past:
    """One file, and its times that no other file has given for the same run."""

    path: Path
    attributes: dict[Any, Any]
    grid: Grid
    issued: pd.DataFrame


def verify_forecasts(
    folder: str | Path,
    observations: ObservationPaths,
    *,
    observed: str | None = None,
    observation_options: Mapping[str, Any] | None = None,
    event: str | None = None,
    by: Sequence[str] = (),
    out: str | Path | None = None,
    settings: Verification | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Score the NetCDF forecasts in a folder and those below it, overall and by `lead` in hours.

    Observations become labels by the rules that the model was trained with. For a model trained on a table,
    a site's reading nearest each time counts, within 15 minutes, and `observed` names its kind. `event` makes
    an event of an amount. `out` takes the matched rows. The result is that of `verify.verify`.
    """
    if out is not None:
        table_writer(out)
    files = _listed(Path(folder))
    attributes = files[0].attributes
    rules, kind = json.loads(attributes["label_rules"]), attributes["kind"]
    if event and rules["event"]:
        raise InputError(f"These are forecasts of {rules['column']} {rules['event']}. Leave out --event.")
    if kind == "event" and not (rules["event"] or event or "label" in rules):
        raise InputError(f"The model does not say what makes {rules['column']!r} an event. Give --event.")
    if kind == "event" and event:
        rules["event"], event = event, None
    happened = Happened.read(rules, observations, observation_options, observed)
    rows, notes = _matched(files, happened)
    if out is not None:
        write_table(rows, out)
    result = verify(
        rows,
        time="time",
        site="site" if "site" in rows else None,
        event=event,
        kind=None if event else kind,
        forecast_is="probability" if kind == "event" else "amount",
        unit=happened.unit if kind == "amount" else None,
        by=list(dict.fromkeys(["lead", *by])),
        settings=settings,
        seed=seed,
    )
    if seen := sum(int(rows["time"].between(*span).sum()) for span in rules["seen"]):
        notes.append(f"{seen:,} rows lie in the model's training period, so their scores flatter it.")
    simulated = any(each.attributes["simulated"] for each in files)
    return result | {"simulated": simulated, "notes": [SIMULATED] * simulated + notes + result["notes"]}


def _listed(folder: Path) -> list[_Past]:
    """Where a run was written twice, the later file counts."""
    paths = [path for path in folder.rglob("[!.]*") if path.suffix.lower() in (".nc", ".nc4")]
    paths = [folder] if folder.is_file() else sorted(paths, key=lambda path: (-path.stat().st_mtime, path))
    if not paths:
        raise InputError(f"There are no .nc forecasts in {folder}. Write them with `stormgrove forecast`.")
    files, subjects, taken = [], {}, set[Any]()
    for path in paths:
        with open_forecast(path) as forecast:
            issued = pd.DataFrame({name: forecast[name].values for name in ("time", "run", "lead")})
            keys = [
                (forecast.attrs["grid"], *pair) for pair in zip(issued["run"], issued["time"], strict=True)
            ]
            files.append(
                _Past(path, forecast.attrs, grid_of(forecast), issued[[key not in taken for key in keys]])
            )
            taken.update(keys)
        rules = json.loads(forecast.attrs["label_rules"])
        subjects[forecast.attrs["kind"], *map(rules.get, _SUBJECT)] = (
            f"{path} holds {forecast.attrs['title']}"
        )
        if len(subjects) > 1:
            raise InputError(f"{', but '.join(subjects.values())}. Keep each target in a folder of its own.")
    return files


def _matched(files: list[_Past], happened: Happened) -> tuple[pd.DataFrame, list[str]]:
    times = pd.DatetimeIndex(pd.concat([each.issued["time"] for each in files]).unique()).sort_values()
    sites, parts, count, notes = happened.sites, [], 0, []
    if sites is not None:
        at_sites, dropped = happened.values(list(times.to_pydatetime()), sites)
        notes += [f"{number:,} readings were dropped ({reason})." for reason, number in dropped.items()]
        away = ~np.any(
            [grid.contains(sites.latitude, sites.longitude) for grid in {each.grid for each in files}], axis=0
        )
        notes += [f"{away.sum():,} of the {len(sites):,} sites lie outside the grid."] * bool(away.any())
    unobserved = 0
    for past in track(files, "Matching forecasts", len(files)):
        places = GridPoints(past.grid) if sites is None else sites
        size = max(1, _VALUES_AT_ONCE // past.grid.size)
        with open_forecast(past.path) as forecast:
            for start in range(0, len(past.issued), size):
                issued = past.issued[start : start + size]
                if sites is None:
                    values = happened.values(list(issued["time"]), places)[0]
                else:
                    values = at_sites[times.get_indexer(issued["time"])]
                known = ~np.isnan(values).all(axis=1)
                unobserved += int((~known).sum())
                if not known.any():
                    continue
                observed = happened.events(values) if past.attributes["kind"] == "event" else values
                parts.append(_rows(forecast, issued[known], past.grid, places, observed[known], happened))
                if (count := count + len(parts[-1])) > MOST_ROWS:
                    raise InputError(
                        f"There are over {MOST_ROWS:,} rows to score. Verify fewer files at once."
                    )
    if not count:
        raise InputError(
            f"No {happened.kind} observation meets a forecast, which run from {times[0]} to {times[-1]} UTC. "
            "Check the observations' dates, time zone and positions."
        )
    notes += [f"{unobserved:,} forecast times have no observations, and are left out."] * bool(unobserved)
    notes += [
        f"{number:,} rows were rejected ({why})."
        for why, number in happened.frame.attrs.get("rejected", {}).items()
    ]
    opening = f"The forecasts were scored against {happened.kind}. Files read: {len(files):,}."
    return pd.concat(parts, ignore_index=True), [opening, *notes]


def _rows(
    forecast: Any, issued: pd.DataFrame, grid: Grid, places: Places, observed: np.ndarray, happened: Happened
) -> pd.DataFrame:
    """`observed` is times by places, for the file's times in `issued`."""
    columns: dict[str, np.ndarray] = {}
    for name in filter(forecast.variables.__contains__, ("forecast", *QUANTILES, *_MARKS)):
        values = forecast.variables[name][issued.index.to_numpy()].values
        if isinstance(places, Sites):
            method = "nearest" if name in _MARKS else happened.sampling.places.sample
            values = site_sampler(grid, places.latitude, places.longitude, method)(values)
        columns[name] = (values > 0 if name in _MARKS else values).reshape(observed.shape)
    time, place = np.nonzero(~np.isnan(observed) & ~np.isnan(columns["forecast"]))
    keys = {"latitude": places.latitude, "longitude": places.longitude}
    keys |= {"site": places.names} if isinstance(places, Sites) else {}
    return pd.DataFrame(
        {name: values[place] for name, values in keys.items()}
        | {name: values[time, place] for name, values in (columns | {"observed": observed}).items()}
        | {name: values.to_numpy()[time] for name, values in issued.items()}
    )
