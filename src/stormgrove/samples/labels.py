"""Every column that one case takes from observations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ..observations import was_observed
from ..recipe.sampling import Sampling
from ..recipe.sampling_labels import CellLabel, ReportLabel, SiteLabel
from ..tables import Feature
from .area_labels import cell_label, outlook_label, report_label
from .places import GridPoints, Places, Sites
from .plan import Plan
from .site_labels import latest_reading, site_label

Units = Mapping[str, Mapping[str, str]]
"""For each entry of `[observations]`, the unit of each kind."""


def _unit(sampling: Sampling, units: Units, label: str) -> str | None:
    return units[sampling.observations_of(label)].get(sampling.kind_of(label))


def label_units(sampling: Sampling, units: Units) -> dict[str, str | None]:
    """The columns that the labels make, with their units."""
    columns: dict[str, str | None] = {}
    for name, label in sampling.labels.items():
        columns[name] = None
        if isinstance(label, SiteLabel) and not label.occurrence:
            columns[name] = label.unit or _unit(sampling, units, name)
            if label.disagree:
                columns |= {f"{name}_disagree": None, f"{name}_spread": None}
        elif isinstance(label, ReportLabel) and label.practically_perfect:
            columns[f"{name}_perfect"] = None
    return columns


def observed_features(plan: Plan, units: Units) -> list[Feature]:
    known = label_units(plan.sampling, units)
    return [
        Feature(
            str(steps.name),
            "1" if steps.threshold else steps.unit or known[str(steps.observed)],
            field=steps.observed,
            group=steps.group,
        )
        for steps in plan.observed
    ]


def observed_columns(
    plan: Plan, frames: Mapping[str, pd.DataFrame], units: Units, times: Sequence[datetime], sites: Sites
) -> dict[str, np.ndarray]:
    """The features that are a site's latest reading, as times by sites."""
    sampling, columns = plan.sampling, {}
    for steps in plan.observed:
        label = str(steps.observed)
        frame, unit = frames[sampling.observations_of(label)], _unit(sampling, units, label)
        columns[str(steps.name)] = latest_reading(frame, sampling, steps, unit, times, sites)
    return columns


def label_columns(
    sampling: Sampling,
    frames: Mapping[str, pd.DataFrame],
    units: Units,
    times: Sequence[datetime],
    places: Places,
) -> tuple[dict[str, np.ndarray], Counter[str]]:
    """Each column as times by places, and a count of the readings dropped, by reason."""
    columns = {name: np.full((len(times), len(places)), np.nan) for name in label_units(sampling, units)}
    dropped = Counter[str]()
    for name, label in sampling.labels.items():
        frame, kind = frames[sampling.observations_of(name)], sampling.kind_of(name)
        unit = _unit(sampling, units, name)
        if isinstance(label, SiteLabel):
            assert isinstance(places, Sites)
            own, faults = site_label(frame, sampling, name, unit, times, places)
            columns |= own
            dropped += faults
            continue
        rows = frame[frame["kind"] == kind]
        for row, time in enumerate(times):
            start, end = (time + offset for offset in sampling.cases.window or (timedelta(0),) * 2)
            if not was_observed(frame, kind, start, end):
                continue
            within = rows[(rows["time"] >= start) & (rows["time"] < end)]
            if isinstance(label, ReportLabel):
                assert isinstance(places, GridPoints)
                own = report_label(within, name, label, unit, places)
            elif isinstance(label, CellLabel):
                own = {name: cell_label(within, label, places)}
            else:
                own = {name: outlook_label(rows, start, end, places)}
            for column, values in own.items():
                columns[column][row] = values
    return columns, dropped
