"""The two cached pieces of a case: what it takes from model output, and what from observations."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..tasks import StageCache, fingerprint
from .cases import Case
from .extraction import Extraction
from .folder import CaseFiles, Stamped
from .formula_digest import formula_digest
from .labels import Units, label_columns, observed_columns
from .places import Places, Sites
from .plan import Plan
from .readings import Part, load_readings, reach_of


@dataclass(frozen=True)
class Work:
    case: Case
    places: Places
    parts: Mapping[str, list[Part]]
    """The observation files that bear on it."""
    shared: Stamped


@dataclass(frozen=True)
class Built:
    features: Path
    labels: Path


def build_case(plan: Plan, data: Path, cache: StageCache, units: Units, work: Work) -> Built:
    sampling, case, places = plan.sampling, work.case, work.places
    if isinstance(places, Sites):
        where: Any = places.names, places.latitude, places.longitude
    else:
        where = places.grid.to_json(), places.points
    files = CaseFiles(plan, data, case, work.shared)
    settings = sampling.model_dump(
        mode="json", include={"sources", "places", "fields", "derived", "features"}
    )
    # The names carry the order of the sources, which a fingerprint of the settings does not.
    columns = settings, plan.names, sampling.cases.window, sampling.cases.least_members
    formulas = [[term.name, formula_digest(term.formula)] for term in plan.terms() if term.formula]
    key = fingerprint(columns, formulas, case, where, files.stamps)
    features = cache.ensure("features", key, ".npz", lambda path: _write_features(path, plan, work, files))

    settings = sampling.model_dump(mode="json", include={"labels", "observations"})
    parts = {name: [part.key for part in own] for name, own in work.parts.items()}
    key = fingerprint(
        settings, plan.observed, sampling.cases.window, sampling.cases.issued, case, where, parts, units
    )
    return Built(
        features, cache.ensure("labels", key, ".npz", lambda path: _write_labels(path, plan, work, units))
    )


def _write_features(path: Path, plan: Plan, work: Work, files: CaseFiles) -> None:
    case, count = work.case, len(work.places)
    wanted, rows = case.wanted(plan), {time: row for row, time in enumerate(case.times)}
    values = np.empty((len(rows), len(plan.columns), count), dtype=np.float32)
    inside = np.empty((len(rows), count), dtype=bool)
    series, lost, absent = [], {}, dict[str, list[str]]()
    for each in Extraction(plan, work.places, files, wanted):
        series.append([each.values[at] for at in plan.counted])
        if (row := rows.get(each.time)) is None:
            continue
        values[row], inside[row] = each.values, each.inside
        if each.lost:
            lost[row] = each.lost
        for member, reasons in {} if each.lost else each.absent.items():
            absent[member] = list(dict.fromkeys([*absent.get(member, ()), *reasons]))
    notes = json.dumps({"lost": list(lost.items()), "absent": absent})
    np.savez(path, values=values, inside=inside, series=np.array(series), notes=notes)


def _write_labels(path: Path, plan: Plan, work: Work, units: Units) -> None:
    sampling, times = plan.sampling, work.case.times
    frames = {
        name: load_readings(parts, *reach_of(sampling, work.case)) for name, parts in work.parts.items()
    }
    columns, dropped = label_columns(sampling, frames, units, times, work.places)
    if isinstance(work.places, Sites):
        columns |= observed_columns(plan, frames, units, times, work.places)
    values = np.array(list(columns.values()), dtype=np.float32).reshape(
        len(columns), len(times), len(work.places)
    )
    np.savez(path, values=values, notes=json.dumps({"names": list(columns), "dropped": dropped}))
