"""The cases' cached pieces, joined in order of time into one table."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, first_few
from ..tables import Samples
from .counting import Counting, within_domain
from .labels import label_units, observed_features
from .places import GridPoints, Places, Sites
from .plan import Plan
from .readings import Readings, indented
from .stages import Built, Work

COLD = "cold_start"
"""The column that is 1 where a counter lacked history."""


@dataclass
class _Log:
    """What was missing or rejected on the way."""

    times: int = 0
    lost_times: int = 0
    lost_cases: list[str] = field(default_factory=list)
    problems: dict[str, list[str]] = field(default_factory=dict)
    absent: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    unlabelled: dict[str, list[str]] = field(default_factory=dict)
    rejected: Counter[str] = field(default_factory=Counter)
    sites: set[str] = field(default_factory=set)
    sites_inside: set[str] = field(default_factory=set)


def assemble(
    plan: Plan, works: Sequence[Work], built: Sequence[Built], readings: Mapping[str, Readings]
) -> Samples:
    sampling, log = plan.sampling, _Log()
    known = {name: own.units for name, own in readings.items()}
    features = [*(column.feature for column in plan.columns), *observed_features(plan, known)]
    predictor = np.array(plan.predictors)
    # Pages that are never written to take no memory, so room for every labelled row costs nothing.
    values = np.empty(
        (sum(_labelled(plan, each)[1].sum() for each in built), predictor.sum()), dtype=np.float32
    )
    parts, filled, counting = [], 0, Counting(plan)
    for work, pieces in zip(works, built, strict=True):
        if sampling.cases.storms:
            counting = Counting(plan)
        rows, columns = _case_rows(plan, work, pieces, counting, log)
        values[filled : filled + len(rows)] = rows[:, predictor]
        others = {features[each].name: rows[:, each] for each in np.flatnonzero(~predictor)}
        parts.append(others | columns)
        filled += len(rows)
    _refuse_heavy_losses(plan, log, filled)
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    units = label_units(sampling, known) | {each.name: each.unit for each in features if each.name in table}
    return Samples(
        table,
        values[:filled],
        tuple(each for each, used in zip(features, predictor, strict=True) if used),
        {name: unit for name, unit in units.items() if unit},
        _notes(plan, works, log, readings),
    )


def _labelled(plan: Plan, pieces: Built) -> tuple[dict[str, np.ndarray], np.ndarray, dict[str, int]]:
    """A case's columns from observations, where any label has a value, and the readings dropped."""
    with np.load(pieces.labels) as stored:
        notes, values = json.loads(str(stored["notes"])), stored["values"]
    columns = dict(zip(notes["names"], values, strict=True))
    outcomes = [
        ~np.isnan(columns[name]) for name, label in plan.sampling.labels.items() if label.type != "outlook"
    ]
    return (
        columns,
        np.any(outcomes, axis=0) if outcomes else np.ones(values.shape[1:], bool),
        notes["dropped"],
    )


def _case_rows(
    plan: Plan, work: Work, pieces: Built, counting: Counting, log: _Log
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Rows by all features, and the rows' other columns."""
    case, places = work.case, work.places
    labels, kept, dropped = _labelled(plan, pieces)
    with np.load(pieces.features) as stored:
        values, inside, series = stored["values"], stored["inside"], stored["series"]
        notes = json.loads(str(stored["notes"]))
    cold, rows = np.zeros(kept.shape, dtype=bool), {time: row for row, time in enumerate(case.times)}
    if plan.counted:
        for hour, counted in zip(sorted(case.wanted(plan)), series, strict=True):
            counts, is_cold = counting.advance(hour, counted)
            if hour in rows:
                values[rows[hour], plan.counted], cold[rows[hour]] = counts, is_cold
    kept[[row for row, _ in notes["lost"]]] = False
    _record(plan, work, notes, labels, log)
    log.rejected.update(dropped)
    if isinstance(places, Sites):
        log.sites.update(places.names[kept.any(axis=0)])
        log.sites_inside.update(places.names[(kept & inside).any(axis=0)])
    time, place = np.nonzero(kept & inside & within_domain(plan, list(values.swapaxes(0, 1))))
    observed = [labels.pop(str(steps.name))[time, place] for steps in plan.observed]
    columns = {"time": np.array(case.times, dtype="datetime64[us]")[time], **_keys(places, place)}
    for key in ("group", "case") if plan.sampling.cases.storms else ("case",):
        columns[key] = np.full(len(time), case.name, dtype=object)
    columns |= {name: each[time, place] for name, each in labels.items()}
    if plan.counted:
        columns[COLD] = cold[time, place].astype(np.float32)
    return np.column_stack([values[time, :, place], *observed]), columns


def _keys(places: Places, place: np.ndarray) -> dict[str, np.ndarray]:
    position = {"latitude": places.latitude[place], "longitude": places.longitude[place]}
    if isinstance(places, Sites):
        return {"site": places.names[place], **position}
    row, column = np.divmod(place if places.points is None else places.points[place], places.grid.shape[1])
    return position | {"grid_row": row.astype(np.int32), "grid_column": column.astype(np.int32)}


def _record(plan: Plan, work: Work, notes: dict[str, Any], labels: dict[str, np.ndarray], log: _Log) -> None:
    case = work.case
    log.times += len(case.times)
    log.lost_times += len(notes["lost"])
    if notes["lost"]:
        log.problems[case.name] = list(dict.fromkeys(reason for _, own in notes["lost"] for reason in own))
    if len(notes["lost"]) == len(case.times):
        log.lost_cases.append(case.name)
    for member, reasons in notes["absent"].items():
        log.absent.setdefault(member, {})[case.name] = reasons
    for name in plan.sampling.labels:
        if np.isnan(labels[name]).all():
            log.unlabelled.setdefault(name, []).append(case.name)


def _reasons(log: _Log) -> list[str]:
    return list(dict.fromkeys(reason for own in log.problems.values() for reason in own))


def _refuse_heavy_losses(plan: Plan, log: _Log, rows: int) -> None:
    if log.lost_times > plan.sampling.cases.most_lost * log.times or log.lost_times == log.times:
        raise InputError(
            f"Missing or corrupt model output costs {log.lost_times:,} of the {log.times:,} times. "
            f"Fetch or mend the files, or raise cases.most_lost.\n{indented(_reasons(log))}"
        )
    if not rows:
        outside = len(log.sites - log.sites_inside)
        cause = f"All {outside:,} sites with a reading lie outside the model's grid." if outside else ""
        raise InputError(
            "No row has both a label and a place in the domain. "
            + (
                cause
                or "Check that the observations cover the cases' times, each label's `match`, and [domain]."
            )
        )


def _notes(plan: Plan, works: Sequence[Work], log: _Log, readings: Mapping[str, Readings]) -> dict[str, Any]:
    outside = sorted(log.sites - log.sites_inside)
    unread = [problem for own in readings.values() for problem in own.problems]
    rejected = sum((own.rejected for own in readings.values()), log.rejected)
    messages = []
    if plan.sampling.cases.diagnosis:
        messages.append("This is a diagnosis: its inputs would not be there in time for a forecast.")
    if log.lost_times:
        messages.append(
            f"Missing or corrupt model output cost {log.lost_times:,} of {log.times:,} times, in "
            f"{first_few(list(log.problems))}. {first_few(_reasons(log), 3)}"
        )
    messages += [
        f"The member {member} was left out of some or all features in {first_few(list(cases))}. "
        + next(iter(cases.values()))[0]
        for member, cases in log.absent.items()
    ]
    if unread:
        messages.append(f"{len(unread):,} observation files could not be used. {first_few(unread, 3)}")
    messages += [
        f"There are no observations of {name} for {first_few(cases)}."
        for name, cases in log.unlabelled.items()
    ]
    if outside:
        where = "outside the model's grid" + (" or in its margin" if plan.sampling.places.margin else "")
        messages.append(f"{len(outside):,} of {len(log.sites):,} sites lie {where}, and give no rows.")
    messages += [
        f"{count:,} observations were rejected: {reason}." for reason, count in rejected.most_common()
    ]
    places = works[0].places
    return {
        "messages": messages,
        "cases": len(works),
        "times": log.times,
        "lost_times": log.lost_times,
        "lost_cases": log.lost_cases,
        "problems": log.problems,
        "absent_members": log.absent,
        "unread_observations": unread,
        "unlabelled_cases": log.unlabelled,
        "sites_outside": outside,
        "rejected": dict(rejected),
        "diagnosis": plan.sampling.cases.diagnosis,
        "grid": places.grid.to_json() if isinstance(places, GridPoints) else None,
    }
