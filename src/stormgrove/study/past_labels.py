"""What happened at a forecast's times, by the label rules that the forecast carries."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..explanation.words import unit_sign
from ..learn import Model
from ..recipe.files import checking
from ..recipe.sampling import Sampling
from ..recipe.sampling_labels import ReportLabel, SiteLabel
from ..recipe.thresholds import Threshold
from ..recipe.units import conversion, convert
from ..samples.area_labels import counted_reports
from ..samples.labels import label_columns, label_units
from ..samples.places import Places, Sites
from ..samples.readings import site_positions, with_site_names

ObservationPaths = str | Path | Iterable[str | Path]
_FILES = "given"


def label_rules(model: Model) -> str:
    """JSON that lets a forecast be verified without its model. It names no file or address."""
    sampling = Sampling.model_validate(model.sampling or {})
    column = model.provenance.get("column", model.target)
    rules: dict[str, Any] = {"column": column, "unit": model.unit, "event": model.event and str(model.event)}
    rules["seen"] = model.provenance.get("seen") or list(filter(None, [model.period]))
    rules["sampling"] = sampling.model_dump(
        mode="json",
        include={
            "cases": {"window"},
            "places": True,
            "domain": {"region", "buffer_km", "latitude", "longitude"},
        },
    )
    if label := sampling.labels.get(column):
        rules["label"] = label.model_dump(mode="json") | {
            "kind": sampling.kind_of(column),
            "observations": None,
        }
        options = sampling.observations[sampling.observations_of(column)].options
        rules["options"] = options.model_dump(mode="json", exclude_defaults=True, exclude={"period", "day"})
    return json.dumps(rules)


def listed_files(paths: ObservationPaths) -> list[Path]:
    """Files as given, and those in any folder."""
    given = map(Path, [paths] if isinstance(paths, str | Path) else paths)
    return [
        file
        for path in given
        for file in (
            sorted(each for each in path.glob("[!.]*") if each.is_file()) if path.is_dir() else [path]
        )
    ]


@dataclass(frozen=True, eq=False)
class Happened:
    """Observations, and the one label that is made from them."""

    frame: pd.DataFrame
    units: dict[str, str]
    sampling: Sampling
    column: str
    unit: str | None
    event: Threshold | None

    @classmethod
    def read(
        cls,
        rules: Mapping[str, Any],
        paths: ObservationPaths,
        options: Mapping[str, Any] | None = None,
        kind: str | None = None,
    ) -> "Happened":
        from ..observations import read_observations

        frame = read_observations(listed_files(paths), **{**rules.get("options", {}), **(options or {})})
        units, held = frame.attrs["units"], sorted(frame.attrs["periods"])
        label = dict(rules.get("label") or {"unit": rules["unit"]})
        label["kind"] = kind = kind or label.get("kind") or _fitting_kind(rules, held, units)
        if kind not in held and not label.get("occurrence"):
            hint = suggestion(kind, held) if held else "They hold nothing."
            raise InputError(f"The observations hold no {kind!r}. {hint}")
        inputs = {"observations": {_FILES: {"path": "*"}}, "labels": {rules["column"]: label}}
        with checking("The forecast's label rules"):
            sampling = Sampling.model_validate(rules["sampling"] | inputs)
        event = Threshold.parse(rules["event"]) if rules["event"] else None
        unit = rules["unit"] or label.get("unit") or units.get(kind)
        return cls(with_site_names(frame), units, sampling, rules["column"], unit, event)

    @property
    def kind(self) -> str:
        return self.sampling.kind_of(self.column)

    @property
    def sites(self) -> Sites | None:
        """None for a label of areas, such as storm reports."""
        if not isinstance(self.sampling.labels[self.column], SiteLabel):
            return None
        if not (positions := site_positions(self.frame)):
            raise InputError("The observations have no positions. Give the option stations=FILE.")
        return Sites.at(positions, self.sampling)

    def values(self, times: Sequence[datetime], places: Places) -> tuple[np.ndarray, Mapping[str, int]]:
        """The label as times by places, NaN where unobserved; and the readings dropped, by reason."""
        columns, dropped = label_columns(
            self.sampling, {_FILES: self.frame}, {_FILES: self.units}, times, places
        )
        # A model that was adapted to another recipe keeps its unit, whatever that recipe's label has.
        own = label_units(self.sampling, {_FILES: self.units})[self.column]
        values = columns[self.column]
        return convert(values, own, self.unit).round(9) if own and self.unit else values, dropped

    def events(self, values: np.ndarray) -> np.ndarray:
        return (
            np.where(np.isnan(values), np.nan, self.event.holds(values, self.unit)) if self.event else values
        )

    def points(self, times: Sequence[datetime], is_event: bool) -> pd.DataFrame:
        """What a map overlays at each time: the sites' values, or else the reports in its window."""
        if (sites := self.sites) is None:
            return pd.concat([self._reports(time) for time in times])
        values, _ = self.values(times, sites)
        when, where = np.nonzero(~np.isnan(values))
        values, unit = values[when, where], unit_sign(self.unit)
        return pd.DataFrame(
            {
                "time": np.array(times, "datetime64[ns]")[when],
                "latitude": sites.latitude[where],
                "longitude": sites.longitude[where],
                "event": self.events(values) if is_event else np.nan,
                "text": [
                    f"{name}: {value:.4g} {unit}"
                    for name, value in zip(sites.names[where], values, strict=True)
                ],
            }
        )

    def _reports(self, time: datetime) -> pd.DataFrame:
        label, unit = self.sampling.labels[self.column], self.units.get(self.kind)
        start, end = (time + offset for offset in self.sampling.cases.window or (timedelta(0),) * 2)
        rows = self.frame[(self.frame["kind"] == self.kind) & self.frame["time"].between(start, end, "left")]
        if isinstance(label, ReportLabel):
            rows = counted_reports(rows, label, unit)
        text = [
            f"{self.kind.replace('_', ' ')} at {moment:%H:%M} UTC"
            + f": {size:.3g} {unit or ''}" * (size == size)
            for moment, size in zip(rows["time"], rows["value"], strict=True)
        ]
        return rows[["latitude", "longitude"]].assign(time=pd.Timestamp(time), event=1.0, text=text)


def _fitting_kind(rules: Mapping[str, Any], held: list[str], units: Mapping[str, str]) -> str:
    """For a model trained on a table, whose target's name need not be that of any kind."""

    def fits(kind: str) -> bool:
        try:
            return not rules["unit"] or bool(conversion(units.get(kind, ""), rules["unit"]))
        except InputError:
            return False

    if rules["column"] in held:
        return rules["column"]
    if len(fitting := [kind for kind in held if fits(kind)]) == 1:
        return fitting[0]
    raise InputError(
        f"It is not clear which kind of observation {rules['column']!r} is. "
        f"Give --observed with one of: {', '.join(held) or 'none, for the files hold nothing'}."
    )
