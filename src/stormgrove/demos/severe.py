"""A simulated severe weather season, written as GRIB2 and SPC files for the recipe `severe`."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from ..fields import GribField, write_grib
from ..grids import gaussian_smooth
from ..recipe.recipe import Recipe, changed
from ..samples.sources import Feed, feeds_of, fill
from ..tasks import track, write_text
from .severe_weather import BOXES, PLAINS, PLANTED, Day, member_fields, simulated_day
from .simulation import simulated_recipe, write_once

START, DAYS, SEED = datetime(2021, 4, 1, 12), 64, 2022
HOUR, STEP_HOURS = timedelta(hours=1), 12
# For each model: the error of its storms' positions, in boxes, and the bias of its helicity.
MODELS = {"hrrr": (0.45, 0.7), "arw": (0.5, 1.0), "nssl": (0.35, 1.1), "nmmb": (0.55, 1.6), "nam": (0.6, 1.8)}
LAGGED_ERROR = 1.5
_SIZE_COLUMNS = {"hail": "Size", "wind": "Speed", "tornado": "F_Scale"}
_OUTLOOK_LEVELS = (0.05, 0.15, 0.3, 0.45, 0.6)


def simulate(folder: str | Path, *, days: int = DAYS) -> Recipe:
    """Write the season into `folder`, unless it is there, and return the shipped recipe cut to its size."""
    folder = Path(folder)
    recipe = _smaller(folder, days)
    write_once(folder, (START, days, SEED, STEP_HOURS), lambda: _write_season(folder, recipe, days))
    return recipe


def weather_of(number: int) -> Day:
    """The truth of one day, counted from the first."""
    return simulated_day(np.random.default_rng([SEED, number]))


def _smaller(folder: Path, days: int) -> Recipe:
    recipe = simulated_recipe(
        "severe",
        folder,
        {
            "name": "Severe weather, simulated",
            "description": "Simulated storms give hail by their 2–5 km updraft helicity, wind by their "
            "downdraft and tornadoes by their 0–3 km helicity. The outlooks are simulated too.",
            "cases": {"start": START.date(), "end": START.date() + timedelta(days - 1)},
            "sources": {name: {"step": f"{STEP_HOURS} h"} for name in MODELS},
            "split": {"folds": 6},
            "learner": {"settings": {"n_estimators": 50}},
            "verification": {"resamples": 500},
        },
    )
    sweeps = {
        "EM forest": {"n_estimators": [10, 50], "max_depth": [3, 15], "min_samples_leaf": [5, 20, 50]},
        "EM folds": {"split.folds": [3, 6]},
        "IM folds": {"split.folds": [3, 6]},
    }
    # Every hazard compares the designs and the main design's subsets. Hail alone has the rest.
    experiments = [
        {"name": name, "targets": ["hail"], "sweep": sweeps.get(name, {})}
        for name in (each.name for each in recipe.experiments)
        if name in sweeps or name.startswith(("EM1 ", "IM "))
    ]
    cases = [{"name": each.name, "times": [], "most_eventful": 1} for each in recipe.case_studies]
    return changed(recipe, {"experiments": experiments, "case_studies": cases})


def _write_season(folder: Path, recipe: Recipe, days: int) -> None:
    outlooks: list[dict[str, Any]] = []
    for number in track(range(days), "Simulating days", days):
        day, time = weather_of(number), START + timedelta(number)
        random = np.random.default_rng([SEED, number, 1])
        for feed in feeds_of(recipe):
            _write_member(folder, feed, day, time, random)
        for hazard, template in zip(PLANTED, recipe.observations["reports"].path, strict=True):
            write_text(folder / fill(template, valid=time), "".join(_report_lines(day, hazard, random)))
        outlooks += _outlooks(day, time, random)
    collection = {"type": "FeatureCollection", "features": outlooks}
    write_text(folder / "outlooks" / "simulated.geojson", json.dumps(collection))


def _write_member(folder: Path, feed: Feed, day: Day, time: datetime, random: np.random.Generator) -> None:
    error, spin = MODELS[feed.source_name]
    error *= LAGGED_ERROR if feed.member.lag else 1
    run, ends = feed.run_for(time), np.arange(STEP_HOURS, 25, STEP_HOURS)
    assert run
    for end, fields in zip(
        ends, member_fields(day, ends, error=error, spin=spin, random=random), strict=True
    ):
        if not feed.reaches(run, valid := time + int(end) * HOUR):
            continue
        messages = (
            GribField(
                name, values, PLAINS, run, valid, STEP_HOURS * HOUR if name.startswith("max_") else None
            )
            for name, values in fields.items()
            if name not in feed.lacks
        )
        write_grib(folder / feed.patterns(run, valid, "", time)[0], messages)


def _report_lines(day: Day, hazard: str, random: np.random.Generator) -> Iterator[str]:
    """One of SPC's daily lists. Hail is in hundredths of an inch, and wind in mph."""
    yield f"Time,{_SIZE_COLUMNS[hazard]},Location,County,State,Lat,Lon,Comments\n"
    sizes = {
        "hail": [100, 100, 125, 175, 200, 275],
        "wind": ["UNK", "UNK", 58, 60, 70, 80],
        "tornado": ["UNK"],
    }
    hours, positions = day.reports(hazard, random)
    for hour, latitude, longitude in sorted(zip(hours, *BOXES.position(*positions.T), strict=True)):
        clock, size = START + float(hour) * HOUR, random.choice(np.array(sizes[hazard]))
        yield f"{clock:%H%M},{size},Nowhere,None,XX,{latitude:.2f},{longitude:.2f},Simulated report.\n"


def _outlooks(day: Day, time: datetime, random: np.random.Generator) -> Iterator[dict[str, Any]]:
    """The truth as a forecaster might draw it: a box out of place, smoothed, and in SPC's levels."""
    import shapely
    from contourpy import contour_generator

    times = {"ISSUE": time - 6 * HOUR, "VALID": time, "EXPIRE": time + 24 * HOUR}
    stamps = {key: f"{each:%Y%m%d%H%M}" for key, each in times.items()}
    for hazard, truth in day.probabilities().items():
        drawn = gaussian_smooth(np.roll(truth, random.integers(-1, 2, 2), (0, 1)), BOXES, 80)
        contours: Any = contour_generator(BOXES.longitude, BOXES.latitude, drawn)
        for level in _OUTLOOK_LEVELS:
            area = shapely.union_all([shapely.Polygon(np.round(ring, 2)) for ring in contours.lines(level)])
            # A quiet day still has an outlook, with no area.
            if area or level == _OUTLOOK_LEVELS[0]:
                about = {
                    "DN": round(100 * level),
                    "LABEL": f"{level:.2f}",
                    "LABEL2": f"Simulated {hazard} risk",
                }
                yield {"type": "Feature", "geometry": area.__geo_interface__, "properties": about | stamps}
