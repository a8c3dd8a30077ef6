"""Which times a case study shows, and whether it can be drawn."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ...errors import InputError, suggestion
from ...grids import wrap_longitude
from ...learn import Folds
from ...recipe.case_studies import CaseStudy
from ...report.figures.cases import colour_options
from ...tables import Samples
from .series import site_names

APART = timedelta(days=2)


def check_case_studies(studies: list[CaseStudy], folds: Folds, samples: Samples) -> None:
    """Refuse, before anything is fitted, a case that could not be drawn."""
    tested = np.concatenate([fold.test for fold in folds.folds])
    for study in studies:
        if "time" not in samples.columns:
            raise InputError(f"The case study {study.name!r} needs times. Name the table's time column.")
        named_times(study, in_area(study, samples.keys.iloc[tested]))
        for colouring in (study.forecast, *study.maps):
            colour_options(colouring)
        for name in study.columns():
            if samples.column(name).dtype.kind not in "biuf":
                raise InputError(
                    f"The case study {study.name!r} cannot draw {name!r}. Name a column of numbers."
                )
        if not isinstance(study.sites, int):
            known = set(site_names(samples.keys.drop(columns="time").drop_duplicates()))
            for site in set(study.sites) - known:
                raise InputError(
                    f"The case study {study.name!r} has no site {site!r}. {suggestion(site, known)}"
                )


def in_area(study: CaseStudy, rows: pd.DataFrame) -> pd.DataFrame:
    if not study.area:
        return rows
    if "latitude" not in rows:
        raise InputError(f"The rows have no positions. Remove `area` from the case study {study.name!r}.")
    west, south, east, north = study.area
    across = wrap_longitude(rows["longitude"] - west, 180) <= ((east - west) % 360 or 360)
    if (rows := rows[rows["latitude"].between(south, north) & across]).empty:
        raise InputError(
            f"No held-out row lies in the `area` of the case study {study.name!r}. "
            "Write it as [west, south, east, north]."
        )
    return rows


def named_times(study: CaseStudy, held_out: pd.DataFrame) -> list[datetime]:
    tested, times = pd.DatetimeIndex(held_out["time"].dropna().unique()), set()
    for time in study.times:
        if len(that_day := tested[tested.normalize() == time]) == 1:
            time = that_day[0]
        if time not in tested:
            nearest = tested[np.abs(tested - time).argmin()]
            raise InputError(
                f"The case study {study.name!r} asks for {time:%Y-%m-%dT%H:%M:%S}, when no row is held out. "
                f"The nearest held-out time is {nearest:%Y-%m-%dT%H:%M:%S}."
            )
        times.add(pd.Timestamp(time).to_pydatetime())
    return sorted(times)


def eventful_times(study: CaseStudy, rows: pd.DataFrame, kind: str) -> list[datetime]:
    """The leading times, from the most eventful down. None lies near a greater one."""
    weight = rows["observed"]
    if study.rank_by == "errors":
        weight = (rows["forecast"] - weight) ** 2
    elif study.rank_by == "onsets":
        rows = rows.sort_values("time", kind="stable")
        places = [key for key in ("fold", "site", "latitude", "longitude") if key in rows]
        weight = rows.groupby(places, dropna=False)["observed"].diff().clip(lower=0)
    how = "mean" if kind == "amount" and study.rank_by == "events" else "sum"
    chosen: list[datetime] = []
    for time in weight.groupby(rows["time"]).agg(how).sort_values(ascending=False, kind="stable").index:
        if len(chosen) < study.most_eventful and all(abs(time - other) >= APART for other in chosen):
            chosen.append(time.to_pydatetime())
    return chosen
