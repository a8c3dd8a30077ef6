"""A model applied to new fields, one time after another."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..errors import InputError
from ..fields.times import as_time
from ..grids import named_grid
from ..learn import Model, load_model
from ..recipe.sampling import Sampling
from ..recipe.thresholds import Threshold
from ..samples.counting import Counting, within_domain
from ..samples.extraction import Extracted, Extraction
from ..samples.places import GridPoints, Places, Sites
from ..samples.plan import Plan, make_plan
from ..samples.readings import indented
from ..samples.sources import floor_time
from .given import GivenFiles
from .input_check import check_inputs
from .members import GivenPaths
from .state import load_state, save_state
from .step import ForecastStep, predicted


def plan_of(model: Model, sampling: Sampling | None = None) -> Plan:
    """The definitions of the columns that a model reads; by default those that it stores."""
    if sampling is None:
        if not (model.sampling or {}).get("features"):
            raise InputError(
                "This model was trained on a table, and nothing says how to make its columns from "
                "model output. Use `predict` on a table, or define the columns under [[features]] in a "
                "recipe and train again."
            )
        try:
            sampling = Sampling.model_validate(model.sampling)
        except ValidationError as error:
            raise InputError(
                f"The model's feature definitions cannot be read: {error.errors()[0]['msg']}"
            ) from error
    features = [*model.features, *(model.occurrence.features if model.occurrence else ())]
    plan = make_plan(sampling.sample_side()).only(each.name for each in features)
    units = {column.name: column.feature.unit for column in plan.columns}
    for each in features:
        if each.unit and units.get(each.name) not in (None, each.unit):
            raise InputError(
                f"The model learnt {each.name!r} in {each.unit}, but it is defined in {units[each.name]}."
            )
    if not plan.feeds:
        raise InputError("This model reads no model output. Use `predict` on a table of its features.")
    return plan


class Forecaster:
    """Iterate over it for each time's `ForecastStep`; of a large grid, few times are held.

    `times` chooses among the times that the files allow; the files' other hours then only warm the counters.
    `state` names a file that carries the counters from run to run, and is written when the iteration ends.
    `sampling` takes the place of the model's own definitions, to point it at another source.
    """

    def __init__(
        self,
        model: Model | str | Path,
        files: GivenPaths,
        *,
        times: Iterable[Any] | None = None,
        state: str | Path | None = None,
        exceedance: Iterable[Threshold | str] = (),
        sampling: Sampling | None = None,
        sites: Sites | None = None,
    ) -> None:
        self.model = (model if isinstance(model, Model) else load_model(model)).portable()
        self.plan = plan = plan_of(self.model, sampling)
        if plan.observed and sites is None:
            names = ", ".join(repr(steps.name) for steps in plan.observed)
            raise InputError(
                f"The model reads {names} from each site's own sensor, so it can forecast only at sites."
            )
        self.exceedance = list(self.model.thresholds(exceedance).values())
        self.files = GivenFiles(plan, files)
        self.times = (
            self.files.times()
            if times is None
            else sorted({as_time(each).astype(datetime) for each in times})
        )
        if not self.times:
            raise InputError("`times` is empty. Give at least one, or leave it out.")
        grid = plan.sampling.places.grid
        self.places: Places = (
            sites
            if sites is not None
            else GridPoints(self.files.grid if grid in (None, "native") else named_grid(str(grid))).within(
                plan.sampling.domain
            )
        )
        self.state = Path(state) if state and plan.counted else None
        self.observed: Mapping[str, np.ndarray] = {}
        """The features that come from observations, as times by sites."""
        self._warnings: dict[str, None] = {}
        if strays := self.files.strays:
            self._warn(
                f"{len(strays):,} of the files belong to no member and were not read, such as {strays[0]}."
            )

    @property
    def warnings(self) -> list[str]:
        """What was unusual in the times forecast so far."""
        return list(self._warnings)

    def _warn(self, *messages: str) -> None:
        self._warnings |= dict.fromkeys(messages)

    def __iter__(self) -> Iterator[ForecastStep]:
        return predicted(self.inputs(), self.exceedance)

    def inputs(self) -> Iterator[ForecastStep]:
        """Each time's step, checked but without `outputs`."""
        plan, places = self.plan, self.places
        history = self._history()
        wanted = dict.fromkeys(history, plan.counters) | dict.fromkeys(self.times, plan.columns)
        stored = load_state(self.state, plan, places) if self.state else {}
        counting, kept, last_kept, asked = Counting(plan), {}, self._last_time_to_keep(), set(self.times)
        for each in Extraction(plan, places, self.files, wanted):
            cold = np.zeros(len(places), dtype=bool)
            if history:
                # Hours before the stored state are counted afresh; from then on it knows more.
                if stored and each.time >= next(iter(stored.values())).time:
                    counting, stored = Counting(plan, stored), {}
                own = counting if each.time in history else Counting(plan, counting.states)
                counts, cold = own.advance(each.time, [each.values[at] for at in plan.counted])
                for at, values in zip(plan.counted, counts, strict=True):
                    each.values[at] = values
                if each.time <= last_kept and not stored:
                    kept = counting.states
            if each.time in asked:
                yield self._step(each, cold)
        if self.state and kept:
            save_state(self.state, kept, plan, places)

    def _history(self) -> set[datetime]:
        """The times that the counters run through. Files between the steps that training saw add nothing."""
        plan, hours = self.plan, self.plan.sampling.cases.hours
        times = {time for time in (*self.files.valid_times, *self.times) if time <= self.times[-1]}
        trained = {
            time
            for time in times
            if floor_time(time, plan.step) == time or (time.hour in hours and not time.minute)
        }
        return (trained or times) if plan.counters else set()

    def _last_time_to_keep(self) -> datetime:
        """The state stops where the next run will take over, as it does in training."""
        runs = {time: self.files.run_of(time) for time in self.times}
        newest, source = max(runs.values()), self.plan.feeds[0].source
        first = min(time for time, run in runs.items() if run == newest)
        return max(first, newest + (source.lead or timedelta(0)) + source.runs_every - source.step)

    def _step(self, extracted: Extracted, cold: np.ndarray) -> ForecastStep:
        plan, model, time = self.plan, self.model, extracted.time
        if extracted.lost:
            raise InputError(
                f"No forecast can be made for {time:%Y-%m-%d %H:%M} UTC:\n{indented(extracted.lost, 12)}"
            )
        features = dict(zip(plan.names, extracted.values, strict=True))
        features |= {
            name: values[self.times.index(time)].astype(np.float32) for name, values in self.observed.items()
        }
        columns = {column.name: column for column in plan.columns}
        findings = check_inputs(
            model, columns, features, extracted.inside & within_domain(plan, extracted.values)
        )
        inside = findings.inside
        marks = findings.beyond, findings.shares, cold & inside
        step = ForecastStep(time, self.files.run_of(time), self.places, model, features, inside, *marks)
        self._note(step, extracted, findings.warnings)
        return step

    def _note(self, step: ForecastStep, extracted: Extracted, faint: list[str]) -> None:
        said = {message.split(" ", 1)[0] for message in self._warnings}
        self._warn(*(message for message in faint if message.split(" ", 1)[0] not in said))
        for member, reasons in extracted.absent.items():
            self._warn(f"The member {member} was left out of some or all features. {reasons[0]}")
        if not step.inside.any():
            self._warn(
                "At some times no place lies in the model's domain, so the forecast is missing everywhere."
            )
        if step.cold.any():
            self._warn(
                "Some counters lack history; see `cold_start`. Give earlier hours, or keep a state file."
            )
        if step.out_of_range_shares:
            self._warn("Some inputs lie outside the range seen in training; see `out_of_range`.")
        if step.time.month not in (self.model.domain.get("months") or [step.time.month]):
            self._warn(f"The model was not trained on {step.time:%B}.")
        cases = self.plan.sampling.cases
        if cases.storms and step.time - step.run < cases.spin_up:
            self._warn("Some times lie in the run's spin-up, which the model was not trained on.")
        trained = [run for feed in self.plan.feeds if (run := feed.run_for(step.time))]
        if trained and step.run < max(trained):
            self._warn("Some times have a longer lead than the model was trained on.")
