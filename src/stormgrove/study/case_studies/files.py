"""What a case study reads again from a recipe's raw files."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from ...forecasting import Forecaster, ForecastStep
from ...grids import Grid, nearest_point
from ...learn import Model
from ...recipe.case_studies import CaseStudy
from ...recipe.recipe import Recipe
from ...report.figures.cases import Layer
from ...samples.area_labels import counted_reports
from ...samples.cases import Case, list_cases
from ...samples.extraction import Extraction
from ...samples.folder import CaseFiles
from ...samples.places import GridPoints
from ...samples.plan import make_plan
from ...samples.readings import gather_readings, load_readings, observation_paths, read_file
from ...tasks import Executor, StageCache

PRECIPITATION_WITHIN_KM = 50


class RawFiles:
    def __init__(self, recipe: Recipe, cache: StageCache) -> None:
        self.sampling, self.data, self.cache = recipe.sample_side(), Path(recipe.data), cache
        self.plan = make_plan(self.sampling)
        self.cases = list_cases(self.plan, self.data)

    def _between(self, start: datetime, end: datetime) -> list[Case]:
        return [case for case in self.cases if case.times[0] <= end and case.times[-1] >= start]

    def readings(self, label: str, start: datetime, end: datetime) -> tuple[pd.DataFrame, str | None]:
        """The observations from which a label is made, and their unit."""
        # A file that is lost has been reported already, and must not stop the case.
        lenient = self.sampling.cases.model_copy(update={"most_lost": 1})
        sampling, kind = self.sampling.model_copy(update={"cases": lenient}), self.sampling.kind_of(label)
        name, cases = sampling.observations_of(label), self._between(start, end)
        found = gather_readings(sampling, name, self.data, cases, self.cache, Executor())
        frame = load_readings([part for part in found.parts if part.overlaps(start, end)], start, end)
        return frame[frame["kind"] == kind], found.units.get(kind)

    def reports(self, label: str, time: datetime) -> pd.DataFrame | None:
        """The storm reports that make a label at a time; None if it is not made of reports."""
        settings, window = self.sampling.labels.get(label), self.sampling.cases.window
        if settings is None or settings.type != "reports" or window is None:
            return None
        frame, unit = self.readings(
            label, time + min(window[0], timedelta(0)), time + max(window[1], timedelta(0))
        )
        return counted_reports(
            frame[frame["time"].between(time + window[0], time + window[1], "left")], settings, unit
        )

    def precipitation(
        self, name: str, position: tuple[float, float], start: datetime, end: datetime
    ) -> tuple[pd.Series | None, str]:
        """The types that the nearest station reported, and a sentence that says which station that is."""
        files = self.sampling.observations[name]
        if not (paths := observation_paths(files, self.data, self._between(start, end)).paths):
            return None, f"There is no file of {name!r} for these days, so precipitation is not marked."
        frame = read_file(files, self.data, paths)
        frame = frame[frame["time"].between(start, end)]
        stations = frame.dropna(subset="latitude").drop_duplicates("site")
        north, east = [position[0]], [position[1]]
        (distance,), (at,) = nearest_point(
            north, east, stations["latitude"], stations["longitude"], within_km=PRECIPITATION_WITHIN_KM
        )
        if at < 0:
            return None, f"No station within {PRECIPITATION_WITHIN_KM} km tells of precipitation."
        site = stations["site"].iloc[at]
        types = frame[(frame["site"] == site) & (frame["kind"] == "precipitation_type")]
        said = "gives the precipitation" if len(types) else "reported no type of precipitation"
        return types.set_index("time")["value"], f"{site}, {distance:.0f} km away, {said}."

    def on_whole_grid(self, names: list[str], time: datetime, case: str, grid: Grid) -> dict[str, Layer]:
        """Those of the columns that are read from model output, beyond the domain too."""
        wanted = [each for each in self.plan.columns if each.name in names and each not in self.plan.counters]
        if not wanted:
            return {}
        whole = next(each for each in self.cases if each.name == case)
        files = CaseFiles(self.plan, self.data, replace(whole, steps=(time,), times=(time,)))
        (found,) = Extraction(self.plan, GridPoints(grid), files, {time: wanted})
        values = dict(zip(self.plan.names, (each.reshape(grid.shape) for each in found.values), strict=True))
        return {each.name: Layer(grid.latitude, grid.longitude, values[each.name]) for each in wanted}

    def forecasts(
        self, models: Iterable[Model], time: datetime, case: str, study: CaseStudy
    ) -> list[ForecastStep]:
        """What each model issues on the whole grid, from the files that made the rows of this time."""
        whole = next(each for each in self.cases if each.name == case)
        step, sampling = self.plan.step, self.sampling
        earlier = [time - step * back for back in range(study.history // step, -1, -1)]
        steps = tuple(each for each in earlier if each >= whole.start or not sampling.cases.storms)
        paths = CaseFiles(self.plan, self.data, replace(whole, steps=steps, times=(time,))).paths
        if study.area:
            west, south, east, north = study.area
            # A margin, so that the boxes along the map's edge are whole.
            limits = {"latitude": (south - 0.5, north + 0.5), "longitude": (west - 0.5, east + 0.5)}
            unset = {key: each for key, each in limits.items() if getattr(sampling.domain, key) is None}
            sampling = sampling.model_copy(update={"domain": sampling.domain.model_copy(update=unset)})
        return [next(iter(Forecaster(model, paths, times=[time], sampling=sampling))) for model in models]
