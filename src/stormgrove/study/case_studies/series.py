"""A case's series at single sites."""

from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from ... import learn
from ...errors import InputError
from ...recipe.case_studies import CaseStudy
from ...recipe.units import convert
from ...report import Picture
from ...report.figures.cases import Panel, site_series
from ...tables import Samples
from .files import RawFiles
from .maps import with_unit


def site_names(keys: pd.DataFrame) -> pd.Series:
    """Each row's site, or else its position as "44.1, -93.25"."""
    if "site" in keys:
        return keys["site"].astype(str)
    if "latitude" not in keys:
        return pd.Series("The site", keys.index)
    return keys["latitude"].map("{:.6g}".format) + ", " + keys["longitude"].map("{:.6g}".format)


def sensor_lines(
    files: RawFiles | None, samples: Samples, column: str, site: str, start: datetime, end: datetime
) -> dict[str, pd.Series]:
    """Each sensor's readings in the column's unit, before quality control; none if it is not made of them."""
    label = files.sampling.labels.get(column) if files else None
    if files is None or label is None or label.type != "site" or label.occurrence:
        return {}
    try:
        frame, unit = files.readings(column, start, end)
    except InputError:
        return {}
    frame, wanted = frame[frame["site"] == site], samples.unit(column)
    values = convert(frame["value"], unit, wanted) if unit and wanted else frame["value"]
    by_sensor = values.groupby([frame["sensor"].astype(object).fillna("Observed"), frame["time"]]).mean()
    return {str(name): line.droplevel(0) for name, line in by_sensor.groupby(level=0)}


def case_series(
    study: CaseStudy,
    times: list[datetime],
    target: learn.Target,
    predictions: pd.DataFrame,
    samples: Samples,
    files: RawFiles | None,
) -> list[Picture | str]:
    start, end = times[0] + study.span[0], times[-1] + study.span[1]
    near = samples.keys[samples.columns["time"].between(start, end)]
    near = near.assign(site=site_names(near), forecast=predictions["forecast"].reindex(near.index))
    sites = study.sites
    if isinstance(sites, int):
        by_site = near.groupby("site")["forecast"]
        sites = tuple((by_site.max() - by_site.min()).dropna().nlargest(sites).index)
    parts: list[Picture | str] = []
    for site in sites:
        if (rows := near[near["site"] == site].drop_duplicates("time").sort_values("time")).empty:
            parts.append(f"{site} has no rows from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC.")
            continue
        sensors = sensor_lines(files, samples, target.column, site, start, end)
        caption = f"{site}: {'every reading of each sensor' if sensors else 'what was observed'}, "
        caption += "and the forecast at the held-out times. Dashes mark the times of the maps."
        types = None
        if files and study.precipitation:
            position = rows["latitude"].iloc[0], rows["longitude"].iloc[0]
            types, said = files.precipitation(study.precipitation, position, start, end)
            caption += f" {said}"
        panels = _panels(study, target, samples, rows, sensors)
        draw = partial(site_series, panels, title=site, marked=times, precipitation=types)
        parts.append(Picture(f"case-{target.name}-{times[0]:%Y%m%dT%H%M}-{site}", draw, caption))
    return parts


def _panels(
    study: CaseStudy,
    target: learn.Target,
    samples: Samples,
    rows: pd.DataFrame,
    sensors: dict[str, pd.Series],
) -> list[Panel]:
    own, when = samples.take(rows.index.to_numpy()), pd.DatetimeIndex(rows["time"])
    level = target.event.to(target.unit).value if target.event else None
    observed = sensors or {"Observed": pd.Series(target.values(own), when)}
    forecast = {"Forecast": pd.Series(rows["forecast"].to_numpy(), when)}
    label, middle = with_unit("Observed", target.unit), []
    for names in study.series:
        units = {samples.unit(name) for name in names}
        unit = units.pop() if len(units) == 1 else None
        lines = {name: pd.Series(np.asarray(own.column(name), float), when) for name in names}
        middle.append(Panel(with_unit("Model", unit), lines, level if unit and unit == target.unit else None))
    if target.kind == "event":
        return [Panel(label, observed, level), *middle, Panel("Probability", forecast, limits=(-0.04, 1.04))]
    return [Panel(with_unit(target.name, target.unit), forecast | observed), *middle]
